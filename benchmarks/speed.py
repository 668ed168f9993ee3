"""Times the library and the command, each beside its peer on one core."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import (
    Heating,
    allocated,
    command,
    cover,
    error,
    heads,
    main,
    one_core,
    row,
    scratch,
    seconds,
    timed,
)

import reflectornn as rr
from reflectornn.metrics import ras
from reflectornn.simulation.instrument import SPECTROPHOTOMETER, measure, measure_flawed
from reflectornn.simulation.sets import draw_set
from reflectornn.workers import core_count, in_parallel

SAMPLES, PAPER_SAMPLES = 204_800, 800_000
BESIDE_A_PEER = "Work", "Measured", "Peer", "Times as fast"
OF_A_FIT = "Work", "Seconds", "Peak MB allocated", "Trusted", "Error of n + ik", "Within the bands"
MIRROR, MIRRORS = ("Ta2O5:Gao", "SiO2"), 3


def updates(states: int, pixels: int, na: float = 0.0, **options: object) -> np.ndarray:
    run = Heating.of(states, pixels, na=na)
    given = {**run.hidden, **({"stack": run.stack, "na": na} if na else {}), **options}
    tracker = rr.Tracker(run.wavelength, run.spectra[0], **given)
    return 1e3 * np.array([seconds(tracker.update, spectrum) for spectrum in run.spectra[1:]])


@one_core()
def fits() -> None:
    """Time `retrieve` and `Tracker.update`, beside pyElli."""
    from peers import pyelli_fit

    heads(*BESIDE_A_PEER)
    Heating.of(2, seed=99).retrieve()  # loads everything
    runs = [Heating.of(5, seed=seed) for seed in range(12)]
    peers = [pyelli_fit(run) for run in runs[:3]]
    a_state, a_run = np.median([x[1:] for _, x in peers]), np.median([sum(x) for _, x in peers])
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
    theirs = np.median([ras(found, run.truth) for (found, _), run in zip(peers, runs, strict=False)])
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


@one_core()
def reflectance() -> None:
    """Time `reflectance`, beside tmm-faster."""
    from peers import tmm_faster_spectra

    heads(*BESIDE_A_PEER)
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
    """Time the generator of training samples, on all cores."""
    heads(*BESIDE_A_PEER)
    jobs = [(first, 2048) for first in range(0, SAMPLES, 2048)]
    taken = seconds(lambda: sum(in_parallel(generate, jobs))) * PAPER_SAMPLES / SAMPLES
    row(
        f"The paper's 800,000 samples, on {core_count()} cores",
        f"{taken:.0f} s, scaled from {SAMPLES:,}",
        "",
        "",
    )


@one_core()
def commands() -> None:
    """Time the command from a cold start."""
    heads(*BESIDE_A_PEER)
    with scratch() as folder:
        cold_starts(*Heating.of(5).files(folder))


def cold_starts(series: Path, bare: Path) -> None:
    retrieve = ["retrieve", series, "--bare", bare, "--baseline", "WSe2"]
    for name, words in (
        ("`reflectornn --help`", ["--help"]),
        ("`reflectornn retrieve`, cold, with its picture", [*retrieve, "--no-report"]),
        ("The same with the report, as by default", retrieve),
    ):
        taken, megabytes = np.median([command(*words) for _ in range(3)], 0)
        row(name, f"{taken:.2f} s, {megabytes:.0f} MB", "", "")


def judged(work: str, truths: list[np.ndarray], retrievals: list[Callable[[], rr.Result]]) -> None:
    """Print the medians of several runs, and the share of all their states that is trusted."""
    times, results = zip(*map(timed, retrievals), strict=True)
    errors = [error(x.n + 1j * x.k, truth) for x, truth in zip(results, truths, strict=True)]
    row(
        work,
        f"{np.median(times):.2f}",
        f"{allocated(retrievals[0]):.0f}",
        f"{np.mean([x.trusted for x in results]):.0%}",
        f"{np.median(errors):.2%}",
        f"{np.mean(list(map(cover, results, truths, strict=True))):.1%}",
    )


def resampled(run: Heating, seed: int, own_pixels: int) -> Heating:
    """Return the run as software would save it that interpolates a spectrometer's own pixels."""
    coarse = Heating.of(len(run.spectra), own_pixels, seed)
    *spectra, bare = (np.interp(run.wavelength, coarse.wavelength, x) for x in (*coarse.spectra, coarse.bare))
    return replace(run, spectra=np.array(spectra), bare=bare)


@one_core()
def pixels() -> None:
    """Time 5 x 20,000 pixels, clean and resampled from a coarser spectrometer."""
    heads(*OF_A_FIT)
    Heating.of(2, seed=99).retrieve()  # loads everything
    for name, own_pixels in (("clean", 0), ("resampled from 2,048", 2048), ("resampled from 512", 512)):
        seeds = range(own_pixels + 30, own_pixels + 33)
        runs = [Heating.of(5, 20_000, seed) for seed in seeds]
        if own_pixels:
            runs = [resampled(run, seed, own_pixels) for run, seed in zip(runs, seeds, strict=True)]
        judged(f"`retrieve`, 5 x 20,000, {name}", [x.truth for x in runs], [x.retrieve for x in runs])


def on_a_mirror(
    count: int, seed: int, na: float, substrate: str
) -> tuple[np.ndarray, Callable[[], rr.Result]]:
    """Each material's rate of deposition is up to 3% off, its index up to 0.5%, and each layer 0.7% more."""
    run, rng = Heating.of(5, seed=40 + seed), np.random.default_rng([41, count, seed])
    axis, centre = run.wavelength, rng.uniform(520, 720, 1)
    stated = [
        rr.Layer(x, round(centre.item() / 4 / rr.material(x).nk(centre).real.item(), 1)) for x in MIRROR
    ]
    tables = [rr.Material(axis, rr.material(x).nk(axis) * rng.uniform(0.995, 1.005)) for x in MIRROR]
    nm = np.resize([x.nm for x in stated] * rng.uniform(0.97, 1.03, 2), count) * rng.normal(1, 0.007, count)
    real = rr.Stack([rr.Film(run.nm), *map(rr.Layer, cycle(tables), nm)], substrate)
    spectra = measure(rr.reflectance(axis, real, run.truth, na), rng)
    stack = rr.Stack([rr.Film(round(run.nm)), *islice(cycle(stated), count)], substrate)
    return run.truth, partial(rr.retrieve, axis, spectra, stack=stack, baseline=run.truth[0], na=na)


def mirrors(count: int, na: float = 0.0, substrate: str = "Si", runs: int = MIRRORS) -> None:
    heads(*OF_A_FIT)
    truths, retrievals = zip(*(on_a_mirror(count, x, na, substrate) for x in range(runs)), strict=True)
    work = f"`retrieve`, 5 x 400, on {count} stated layers on {substrate}" + f", NA {na}" * bool(na)
    judged(work, list(truths), list(retrievals))


@one_core()
def layers() -> None:
    """Time a film on a Bragg mirror of 25 to 200 stated layers, whose thicknesses are a little off."""
    Heating.of(2, seed=99).retrieve()
    for count in (25, 50, 100, 200):
        mirrors(count)


@one_core()
def hard_layers() -> None:
    """Time the same on a slide, whose back side is tried, and through an objective."""
    for count in (25, 100):
        mirrors(count, substrate="glass", runs=1)
        mirrors(count, na=0.3, runs=1)


@one_core()
def scaling() -> None:
    """Time each verb at its usual size and at ten times that."""
    with scratch() as folder:
        at_two_sizes(folder)


def at_two_sizes(folder: Path) -> None:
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
        times, peaks = ([meter(work, one) for one in inputs] for meter in (seconds, allocated))
        row(name, sizes, " and ".join(f"{x:.2f}" for x in times), " and ".join(f"{x:.0f}" for x in peaks))


if __name__ == "__main__":
    main(__doc__, [fits, reflectance, commands, pixels, layers], [scaling, hard_layers, generator])
