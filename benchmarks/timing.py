"""The benchmarks share these clocks, tables and command line, and a run that nothing was tuned to."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from threadpoolctl import threadpool_limits

import reflectornn as rr
from reflectornn.simulation.heating import heat
from reflectornn.simulation.instrument import measure

FILM = "WSe2:Zotev-o"  # in no test suite
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass(frozen=True)
class Heating:
    wavelength: np.ndarray
    truth: np.ndarray
    spectra: np.ndarray
    bare: np.ndarray
    nm: float
    oxide_nm: float

    @classmethod
    def of(cls, states: int, pixels: int = 400, seed: int = 0, na: float = 0.0) -> Heating:
        """From 20 to 140 C. Each seed has its own thicknesses and wavelengths, so that no cache helps."""
        rng, celsius = np.random.default_rng([99, seed]), np.linspace(20, 140, 9)
        wavelength, nm, oxide_nm = (
            np.linspace(400 + rng.random(), 799, pixels),
            *rng.uniform([8, 80], [55, 300]),
        )
        truth = CubicSpline(celsius, heat(rr.material(FILM), celsius, wavelength))(
            np.linspace(20, 140, states)
        )
        truth = truth.real + 1j * truth.imag.clip(0)
        stack = f"film {nm} / SiO2 {oxide_nm} / Si"
        measured = measure(np.vstack([rr.reflectance(wavelength, stack, x, na) for x in (truth, None)]), rng)
        return cls(wavelength, truth, measured[:-1], measured[-1], nm, oxide_nm)

    @property
    def hidden(self) -> dict:
        return {"bare": self.bare, "baseline": self.truth[0]}

    @property
    def stack(self) -> str:
        return f"film {self.nm:.0f} / SiO2 {self.oxide_nm:.0f} / Si"

    def files(self, folder: Path) -> tuple[Path, Path]:
        """Write the series and the bare spectrum."""
        states = ",".join(f"{x:g} C" for x in np.linspace(20, 140, len(self.spectra)))
        series = write(folder / "series.csv", f"nm,{states}", self.wavelength, *self.spectra)
        return series, write(folder / "bare.csv", "nm,R", self.wavelength, self.bare)

    def retrieve(self, **options: object) -> rr.Result:
        return rr.retrieve(self.wavelength, self.spectra, **{**self.hidden, **options})


@dataclass
class Settings:
    clock: Callable[[], float] = time.perf_counter
    heads: tuple[str, ...] = ()  # of the table that is being printed


SETTINGS = Settings()


def main(about: str, usual: Sequence[Callable[[], None]], slow: Sequence[Callable[[], None]] = ()) -> None:
    """Run the sections that the command line names, or else the `usual` ones."""
    sections = {x.__name__.replace("_", "-"): x for x in (*usual, *slow)}
    listed = (f"  {name:<14}{x.__doc__}{' Only if named.' * (x in slow)}" for name, x in sections.items())
    parser = argparse.ArgumentParser(
        description=about,
        epilog="sections:\n" + "\n".join(listed),
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", choices=sections, metavar="section")
    parser.add_argument("--cpu", action="store_true", help="time calls by CPU time, for a busy machine")
    given = parser.parse_args()
    SETTINGS.clock = time.process_time if given.cpu else time.perf_counter
    for section in [sections[name] for name in given.sections] or usual:
        section()


def timed[Answer](work: Callable[..., Answer], *arguments: Any, **options: Any) -> tuple[float, Answer]:
    start = SETTINGS.clock()
    answer = work(*arguments, **options)
    return SETTINGS.clock() - start, answer


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    return timed(work, *arguments, **options)[0]


def allocated(work: Callable[..., object], *arguments: object, **options: object) -> float:
    """Return the peak of the megabytes that it allocates. Tracing slows it, so it is timed on its own."""
    tracemalloc.start()
    try:
        work(*arguments, **options)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def error(index: np.ndarray, truth: np.ndarray) -> float:
    """Return the rms error of n + ik, as a share of its size."""
    return float(np.linalg.norm(index - truth) / np.linalg.norm(truth + 0 * index))


def cover(result: Any, truth: np.ndarray) -> float:
    """Return the share of the true values that lie within the 95% bands."""
    misses = abs(result.n - truth.real), abs(result.k - truth.imag)
    return float(np.mean(misses <= 1.96 * np.array([result.n_std, result.k_std])))


def swollen(polymer: np.ndarray, solvent: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Return eps for each share of the solvent, by the rule of Lorentz and Lorenz."""
    dry, wet = ((x - 1) / (x + 2) for x in (polymer, solvent))
    mixed = dry + share[:, None] * (wet - dry)
    return (1 + 2 * mixed) / (1 - mixed)


def write(path: Path, names: str, *columns: np.ndarray) -> Path:
    np.savetxt(path, np.column_stack(columns), "%.9g", ",", header=names, comments="")
    return path


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def chromium() -> Iterator[Any]:
    """Yield a tab of a headless Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET_BROWSER
        ).new_page()


@contextmanager
def serving(folder: Path, *words: str) -> Iterator[str]:
    """Run a command that serves a page, and yield the page's address."""
    own = [sys.executable, "-m", "reflectornn", *words, "--no-browser", "--port", "0"]
    with subprocess.Popen(own, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heads(*names: str) -> None:
    """Start a table, unless it is the one that is being printed."""
    if names != SETTINGS.heads:
        print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
    SETTINGS.heads = names


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    with threadpool_limits(1):
        if cores:
            os.sched_setaffinity(0, {min(cores)})
        yield
        if cores:
            os.sched_setaffinity(0, cores)


def command(*words: object) -> tuple[float, float]:
    """Return the seconds that a command takes, and the megabytes of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # A new process, since a child's peak memory starts from that of its parent.
        report = (
            "import subprocess, sys; code = subprocess.call(sys.argv[2:])\n"
            "try: import resource; peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
            "except ImportError: peak = 'nan'\n"
            "open(sys.argv[1], 'w').write(str(peak)); sys.exit(code)"
        )
        own = [sys.executable, "-m", "reflectornn", *map(str, words)]
        subprocess.run([sys.executable, "-S", "-c", report, "peak", *own], cwd=folder, check=True, **quiet)
        taken = time.perf_counter() - start
        return taken, float(np.loadtxt(f"{folder}/peak")) / (1e6 if sys.platform == "darwin" else 1e3)
