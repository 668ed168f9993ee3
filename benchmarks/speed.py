"""Prints the table of docs/performance.md: python benchmarks/speed.py"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import tmm
from suites import SUITES, WAVELENGTH

import reflectornn as rr
from reflectornn.simulation.heating import heat
from reflectornn.simulation.instrument import measure
from reflectornn.simulation.samples import draw_samples

STACK = "film 18 / SiO2 285 / Si"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def row(name: str, figure: str) -> None:
    print(f"| {name} | {figure} |", flush=True)


def command(*words: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "reflectornn", *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        if not hasattr(os, "wait4"):  # Windows
            process.wait()
            return f"{time.perf_counter() - start:.2f} s"
        megabytes = os.wait4(process.pid, 0)[2].ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return f"{time.perf_counter() - start:.2f} s, {megabytes:.0f} MB"


def heating_run(states: int, pixels: int) -> tuple[np.ndarray, np.ndarray, dict]:
    wavelength = np.linspace(400, 799, pixels)
    truth = heat(rr.material("WSe2"), np.linspace(20, 140, states), wavelength)
    clean = np.vstack([rr.reflectance(wavelength, STACK, film) for film in (truth, None)])
    measured = measure(clean, np.random.default_rng(0))
    return wavelength, measured[:-1], {"bare": measured[-1], "baseline": truth[0]}


def time_retrieval() -> None:
    rr.retrieve(*heating_run(2, 400)[:2], stack=STACK, baseline="WSe2")  # loads everything
    for suite, method in (
        ("paper", "hybrid"),
        ("paper", "physics"),
        ("paper", "network"),
        ("heated, hidden", "hybrid"),
        ("heated, stated", "hybrid"),
        ("heated, stated", "tauc-lorentz"),
        ("no baseline", "hybrid"),
    ):
        cases = islice(SUITES[suite](), 20)
        times = [
            seconds(partial(rr.retrieve, WAVELENGTH, x.spectra, method=method, **x.options)) for x in cases
        ]
        row(f"`retrieve`, 5 x 400, {suite}, {method}", f"{np.median(times):.2f} s (slowest {max(times):.2f})")
    for states, pixels in ((50, 400), (500, 400), (5, 4000)):
        wavelength, spectra, options = heating_run(states, pixels)
        row(
            f"`retrieve`, {states} x {pixels}",
            f"{seconds(partial(rr.retrieve, wavelength, spectra, **options)):.1f} s",
        )
    wavelength, spectra, options = heating_run(100, 400)
    for method in ("hybrid", "network"):
        tracker = rr.Tracker(wavelength, spectra[0], method=method, **options)
        times = [seconds(partial(tracker.update, spectrum)) for spectrum in spectra[1:]]
        row(f"`Tracker.update`, 400 pixels, {method}", f"{1e3 * np.median(times):.1f} ms")


def time_analyses() -> None:
    results = [
        rr.retrieve(x, spectra, **options) for x, spectra, options in (heating_run(n, 400) for n in (5, 50))
    ]
    with tempfile.TemporaryDirectory() as folder:
        works: dict[str, Callable] = {
            **{f"`{name}`": getattr(rr, name) for name in ("excitons", "kramers_kronig", "sensitivity")},
            "`save`, with the report": partial(rr.save, folder=folder, report=True, overwrite=True),
        }
        works["`save`, with the report"](results[0])  # loads everything
        for name, work in works.items():
            row(
                f"{name}, 5 and 50 x 400",
                " and ".join(f"{seconds(partial(work, x)):.2f}" for x in results) + " s",
            )


def time_the_rest() -> None:
    films = draw_samples(0, 1000).nk
    row("Generating the paper's samples", f"{1000 / seconds(partial(draw_samples, 1, 1000)):,.0f} a second")
    row(
        "`reflectance`, 400 pixels, batched",
        f"{5000 / seconds(partial(rr.reflectance, WAVELENGTH, STACK, films)):,.0f} spectra a second",
    )
    media = np.transpose(
        [np.ones(400), films[0, 0], *(rr.material(x).nk(WAVELENGTH) for x in ("SiO2", "Si"))]
    )
    peer = seconds(
        lambda: [
            tmm.coh_tmm("s", n, [np.inf, 18, 285, np.inf], 0, w)
            for n, w in zip(media, WAVELENGTH, strict=True)
        ]
    )
    row("The same with `tmm`", f"{1 / peer:,.0f} spectra a second")
    with tempfile.TemporaryDirectory() as folder:
        axis, counts = np.linspace(350, 1000, 2048), np.random.default_rng(0).uniform(0, 6e4, 2048)
        for number in range(1000):
            header = "Integration Time (sec): 0.1\n>>>>>Begin Spectral Data<<<<<"
            np.savetxt(
                Path(folder, f"flake_{number}K.txt"),
                np.c_[axis, counts + number],
                "%.3f",
                "\t",
                header=header,
                comments="",
            )
        for pattern, files in (("flake_1??K.txt", 100), ("", 1000)):
            row(
                f"`read_spectra`, {files:,} files of 2,048 pixels",
                f"{seconds(partial(rr.read_spectra, Path(folder, pattern))):.2f} s",
            )
        with (huge := Path(folder, "huge.csv")).open("wb") as file:
            file.truncate(101_000_000)
        row(
            "`reflectornn retrieve`, refusing a file past the limit",
            command("retrieve", str(huge), "--stack", STACK).partition(",")[0],
        )
        for states in (100, 1000):
            path = Path(folder, "series.csv")
            np.savetxt(
                path,
                np.c_[np.linspace(400, 800, 1024), np.random.default_rng(0).random((1024, states))],
                "%.7g",
                ",",
            )
            row(f"`read_spectra`, {states} x 1024", f"{seconds(partial(rr.read_spectra, path)):.2f} s")


if __name__ == "__main__":
    print("| Work | Measured |\n|---|---|")
    row("`reflectornn --help`", command("--help"))
    row("`reflectornn demo`", command("demo"))
    time_retrieval()
    time_analyses()
    time_the_rest()
