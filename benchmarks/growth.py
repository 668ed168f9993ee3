"""Times thickness, growth, swelling and transitions, and thickness beside SciPy's usual fit."""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit
from timing import (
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
    swollen,
    timed,
    write,
)

import reflectornn as rr
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, measure_flawed

FILM, RUNS = "Ta2O5:Gao", 21  # in no test suite
KNOWN = {"stack": "film ? / Si", "na": 0, "vary_index": False}
GEL, PHASES = ("polystyrene:Zhang", "water"), ("SnS2:Ermolaev", "PtSe2:Ermolaev")
HEADS = "Work", "Measured", "Peer"


def measured(nm: np.ndarray, seed: int, pixels: int = 400) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each seed has its own wavelengths, so that no cache helps."""
    rng = np.random.default_rng([77, seed])
    wavelength = np.linspace(400 + rng.random(), 799, pixels)
    index, silicon = (rr.material(x).nk(wavelength) for x in (FILM, "Si"))
    clean, progress = airy(wavelength, index, silicon, nm[:, None]), np.linspace(0, 1, len(nm))
    return wavelength, index, measure_flawed(clean, wavelength, progress, rng, SPECTROPHOTOMETER, 0.01, 0.001)


def airy(wavelength: np.ndarray, index: np.ndarray, under: np.ndarray, nm: np.ndarray) -> np.ndarray:
    top, echo = (
        (1 - index) / (1 + index),
        (index - under) / (index + under) * np.exp(4j * np.pi * index * nm / wavelength),
    )
    return abs((top + echo) / (1 + top * echo)) ** 2


def by_scipy(wavelength: np.ndarray, index: np.ndarray, spectrum: np.ndarray) -> float:
    """A scan of one layer's closed form, then a fit with a gain. It has no instrument, bar or verdict."""
    silicon, grid = rr.material("Si").nk(wavelength), np.arange(0, 10_000, 15.0)
    start = grid[((airy(wavelength, index, silicon, grid[:, None]) - spectrum) ** 2).sum(1).argmin()]
    return least_squares(lambda x: x[1] * airy(wavelength, index, silicon, x[0]) - spectrum, [start, 1]).x[0]


@one_core()
def thickness() -> None:
    """Time one thickness from scratch, beside SciPy."""
    heads(*HEADS)
    by_us(*(x.squeeze() for x in measured(np.array([100.0]), 999)))  # loads the library
    for pixels in (400, 4000):
        times, errors = [], []
        for seed, nm in enumerate(np.geomspace(15, 8000, RUNS)):
            wavelength, index, (spectrum,) = measured(np.array([nm]), seed, pixels)
            taken, found = np.transpose(
                [timed(way, wavelength, index, spectrum) for way in (by_us, by_scipy)]
            )
            times.append(taken)
            errors.append(abs(found / nm - 1))
        (own, peer), (of_ours, of_peer) = 1e3 * np.median(times, 0), np.median(errors, 0)
        row(
            f"A thickness of 15 nm to 8 um from scratch, {pixels:,} pixels",
            f"median {own:.0f} ms, longest {1e3 * np.max(times, 0)[0]:.0f} ms; error {of_ours:.3%}",
            f"SciPy {peer:.0f} ms; error {of_peer:.3%}",
        )


def by_us(wavelength: np.ndarray, index: np.ndarray, spectrum: np.ndarray) -> float:
    return rr.retrieve(wavelength, spectrum, baseline=index, **KNOWN).thickness


@one_core()
def frames() -> None:
    """Time the live frames of a known film that grows."""
    heads(*HEADS)
    for pixels in (400, 2048):
        wavelength, index, spectra = measured(np.linspace(100, 600, 2000), 100, pixels)
        tracker = rr.Tracker(wavelength, spectra[0], baseline=index, vary_thickness=True, **KNOWN)
        times = 1e3 * np.array([seconds(tracker.update, x) for x in spectra[1:]])
        work = f"A live frame of a known film that grows by 0.25 nm, {pixels:,} pixels"
        row(work, f"median {np.median(times):.2f} ms, mean {times.mean():.2f} ms", "")


@one_core()
def runs() -> None:
    """Time the whole growth of an unknown film."""
    heads(*HEADS)
    for count in (40, 400, 4000):
        wavelength, _, spectra = measured(np.linspace(0, 500, count), count)
        taken, peak = (
            x(rr.retrieve, wavelength, spectra, vary_thickness=True, **KNOWN) for x in (seconds, allocated)
        )
        row(
            f"`retrieve`, growth of an unknown film, {count:,} x 400",
            f"{taken:.1f} s, {peak:.0f} MB allocated",
            "",
        )


def through_the_command(axis: np.ndarray, spectra: np.ndarray, *words: str) -> tuple[str, rr.Result]:
    with scratch() as folder:
        path = write(folder / "film.csv", "nm" + ",R" * len(spectra), axis, *spectra)
        taken, peak = command("retrieve", path, *words, "-o", folder / "out")
        return f"{taken:.1f} s, {peak:.0f} MB", rr.load(folder / "out")


def of_a_process(work: str, spent: str, result: rr.Result, truth: np.ndarray, share: np.ndarray) -> None:
    of_share = (
        "no share" if result.share is None else f"error of the share {abs(result.share - share).max():.3f}"
    )
    row(
        f"`reflectornn retrieve`, {work}, {len(truth)} x 400, cold, with its report",
        f"{spent}; {result.trusted.mean():.0%} trusted; error of n + ik "
        f"{error(result.n + 1j * result.k, truth):.2%}, {cover(result, truth):.0%} within the bands; "
        f"{of_share}",
        "",
    )


@one_core()
def commands() -> None:
    """Time one thickness, a swelling and a transition through the command."""
    heads(*HEADS)
    axis, _, spectra = measured(np.array([850.0]), 200)
    spent, _ = through_the_command(
        axis, spectra, "--baseline", FILM, "--no-vary-index", "--stack", "film ? / Si"
    )
    row("`reflectornn retrieve` of one thickness, cold, with its report", spent, "")

    rng, progress, silicon = np.random.default_rng(78), np.linspace(0, 1, 40), rr.material("Si").nk(axis)
    share = 0.45 * np.sin(0.8 * np.pi * progress) ** 2
    truth = swollen(*(rr.material(x).nk(axis) ** 2 for x in GEL), share) ** 0.5
    clean = airy(axis, truth, silicon, 233 / (1 - share[:, None]))
    spectra = measure_flawed(clean, axis, progress, rng, SPECTROPHOTOMETER, 0.01, 0.001)
    words = "--baseline", GEL[0], "--solvent", GEL[1], "--stack", "film 240 / Si", "--na", "0"
    of_a_process("swelling", *through_the_command(axis, spectra, *words), truth, share)

    share = expit(np.linspace(-5, 5, 16))
    share = (share - share[0]) / np.ptp(share)
    first, second = (rr.material(x).nk(axis) ** 2 for x in PHASES)
    linear = (3 * share[:, None] - 1) * second + (2 - 3 * share[:, None]) * first
    roots = (linear + np.array([1, -1])[:, None, None] * np.sqrt(linear**2 + 8 * first * second)) / 4
    truth = np.where(roots[0].imag > roots[1].imag, *roots) ** 0.5  # by Bruggeman's rule
    clean = rr.reflectance(axis, "film 34 / SiO2 288 / Si", truth, 0.3)
    spectra = measure_flawed(clean, axis, np.linspace(0, 1, 16), rng, MICROSCOPE)
    words = "--baseline", PHASES[0], "--stack", "film 35 / SiO2 285 / Si", "--na", "0.3"
    of_a_process("a transition", *through_the_command(axis, spectra, *words), truth, share)


if __name__ == "__main__":
    main(__doc__, [thickness, frames, runs, commands])
