"""The library and the command, each beside its peer on one core: python benchmarks/speed.py"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from peers import pyelli_fit, tmm_faster_spectra
from timing import Heating, command, heads, one_core, row, seconds

import reflectornn as rr
from reflectornn.metrics import ras
from reflectornn.simulation.instrument import SPECTROPHOTOMETER, measure_flawed
from reflectornn.simulation.sets import draw_set
from reflectornn.workers import core_count, in_parallel

SAMPLES, PAPER_SAMPLES = 204_800, 800_000


def updates(states: int, pixels: int, na: float = 0.0, **options: object) -> np.ndarray:
    run = Heating.of(states, pixels, na=na)
    given = {**run.hidden, **({"stack": run.stack, "na": na} if na else {}), **options}
    tracker = rr.Tracker(run.wavelength, run.spectra[0], **given)
    return 1e3 * np.array([seconds(tracker.update, spectrum) for spectrum in run.spectra[1:]])


def against_conventional_fits() -> None:
    Heating.of(2, seed=99).retrieve()  # loads everything
    runs = [Heating.of(5, seed=seed) for seed in range(12)]
    fits = [pyelli_fit(run) for run in runs[:3]]
    a_state, a_run = np.median([x[1:] for _, x in fits]), np.median([sum(x) for _, x in fits])
    for name, times in (
        ("400 pixels, 1,000 steps of 0.12 K", updates(1000, 400)),
        ("400 pixels, 100 steps of 1.2 K", updates(100, 400)),
        ("400 pixels, 4 steps of 30 K", updates(5, 400)),
        ("400 pixels, `network`", updates(100, 400, method="network")),
        ("400 pixels, stated, NA 0.8, 1,000 steps", updates(1000, 400, 0.8)),
        ("2,048 pixels, stated, NA 0.8, 1,000 steps", updates(1000, 2048, 0.8)),
    ):
        ours, peer = f"median {np.median(times):.2f} ms, mean {times.mean():.2f} ms", ["", ""]
        if "NA" not in name:
            peer = [f"pyElli {a_state:.2f} s", f"{1e3 * a_state / times.mean():,.0f}"]
        row(f"`Tracker.update`, {name}", ours, *peer)
    hidden = np.median([seconds(run.retrieve) for run in runs])
    ours = np.median([ras((x := run.retrieve()).n + 1j * x.k, run.truth) for run in runs[:3]])
    theirs = np.median([ras(found, run.truth) for (found, _), run in zip(fits, runs, strict=False)])
    peer = f"pyElli {a_run:.1f} s, RAS {theirs:.3f}"
    row(
        "`retrieve`, 5 x 400, hidden", f"{1e3 * hidden:.0f} ms, RAS {ours:.3f}", peer, f"{a_run / hidden:.0f}"
    )
    for name, options in (("stated", {}), ("no baseline", {"baseline": None})):
        taken = np.median([seconds(run.retrieve, stack=run.stack, na=0, **options) for run in runs[:6]])
        row(f"`retrieve`, 5 x 400, {name}", f"{1e3 * taken:.0f} ms", "", "")
    for name, stated in (("12% off", 700), ("unknown", "?")):
        clean = rr.reflectance(axis := runs[0].wavelength, "Ta2O5:Gao 625 / Si")[None]
        spectra = [
            measure_flawed(clean, axis, np.zeros(1), np.random.default_rng(x), SPECTROPHOTOMETER)
            for x in range(5)
        ]
        taken = np.median([seconds(rr.retrieve, axis, x, stack=f"film {stated} / Si", na=0) for x in spectra])
        row(f"`retrieve`, 1 x 400, a clear film, its thickness {name}", f"{1e3 * taken:.0f} ms", "", "")


def against_transfer_matrices() -> None:
    run = Heating.of(2000)
    for names in (["SiO2"], ["TiO2", "SiO2"] * 4):
        nm = [run.nm, *np.linspace(60, 110, len(names))]
        stack = rr.Stack([rr.Film(nm[0]), *map(rr.Layer, names, nm[1:], strict=True)], "Si")
        peer = (run.wavelength, run.truth, nm, [rr.material(x).nk(run.wavelength) for x in (*names, "Si")])
        assert np.allclose(
            rr.reflectance(run.wavelength, stack, run.truth), tmm_faster_spectra(*peer), atol=1e-10
        )
        ours = 2000 / np.median([seconds(rr.reflectance, run.wavelength, stack, run.truth) for _ in range(7)])
        theirs = 2000 / seconds(tmm_faster_spectra, *peer)
        work = f"`reflectance`, 2,000 films x 400, {len(names) + 3} layers"
        row(work, f"{ours:,.0f} spectra/s", f"tmm-faster {theirs:,.0f}", f"{ours / theirs:.0f}")


def generate(first: int, count: int) -> int:
    return sum(len(chunk.nk) for chunk in draw_set("train", range(first, first + count)))


def generator() -> None:
    jobs = [(first, 2048) for first in range(0, SAMPLES, 2048)]
    taken = seconds(lambda: sum(in_parallel(generate, jobs))) * PAPER_SAMPLES / SAMPLES
    row(
        f"The paper's 800,000 samples, on {core_count()} cores",
        f"{taken:.0f} s, scaled from {SAMPLES:,}",
        "",
        "",
    )


def commands(folder: Path) -> None:
    run = Heating.of(5)
    np.savetxt(series := folder / "series.csv", np.c_[run.wavelength, run.spectra.T], delimiter=",")
    np.savetxt(bare := folder / "bare.csv", np.c_[run.wavelength, run.bare], delimiter=",")
    retrieve = ["retrieve", series, "--bare", bare, "--baseline", "WSe2"]
    for name, words in (
        ("`reflectornn --help`", ["--help"]),
        ("`reflectornn retrieve`, cold, with its picture", [*retrieve, "--no-report"]),
        ("The same with the report, as by default", retrieve),
    ):
        taken, megabytes = np.median([command(*words) for _ in range(3)], 0)
        row(name, f"{taken:.2f} s, {megabytes:.0f} MB", "", "")


def scaling(folder: Path) -> None:
    def table(states: int) -> Path:
        np.savetxt(
            path := folder / f"{states}.csv",
            np.c_[np.arange(400, 1424), np.random.default_rng(0).random((1024, states))],
            "%.7g",
            ",",
        )
        return path

    def files(count: int) -> Path:
        (place := folder / str(count)).mkdir()
        for number in range(count):
            np.savetxt(
                place / f"flake_{number}K.txt",
                np.c_[np.linspace(350, 1000, 2048), np.arange(2048) + number],
                "%.3f",
            )
        return place

    results = [Heating.of(states).retrieve() for states in (5, 50)]
    rr.save(results[0], folder / "warm", report=True)
    heads("Work", "Sizes", "Seconds", "Peak MB allocated")
    for name, sizes, work, inputs in (
        ("`retrieve`", "50 and 500 x 400", Heating.retrieve, [Heating.of(x) for x in (50, 500)]),
        ("`retrieve`", "5 x 400 and 4,000", Heating.retrieve, [Heating.of(5, x, 20) for x in (400, 4000)]),
        (
            "`retrieve`",
            "5 x 2,000 and 20,000",
            Heating.retrieve,
            [Heating.of(5, x, 21) for x in (2000, 20_000)],
        ),
        ("`read_spectra`, a table", "100 and 1,000 x 1,024", rr.read_spectra, [table(100), table(1000)]),
        ("`read_spectra`, files", "100 and 1,000 x 2,048", rr.read_spectra, [files(100), files(1000)]),
        (
            "`save`, with the report",
            "5 and 50 x 400",
            lambda x: rr.save(x, folder / "out", report=True, overwrite=True),
            results,
        ),
        *(
            (f"`{x}`", "5 and 50 x 400", getattr(rr, x), results)
            for x in ("excitons", "kramers_kronig", "sensitivity")
        ),
    ):
        times, peaks = [seconds(work, one) for one in inputs], []
        for one in inputs:
            tracemalloc.start()
            work(one)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        row(name, sizes, " and ".join(f"{x:.2f}" for x in times), " and ".join(f"{x:.0f}" for x in peaks))


if __name__ == "__main__":
    heads("Work", "Measured", "Peer", "Times as fast")
    with tempfile.TemporaryDirectory() as scratch:
        with one_core():
            against_conventional_fits()
            against_transfer_matrices()
            commands(Path(scratch))
        generator()
        with one_core():
            scaling(Path(scratch))
