"""Thickness, growth, swelling and transitions, beside SciPy's usual fit. python benchmarks/growth.py"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares
from timing import command, heads, one_core, row, seconds

import reflectornn as rr
from reflectornn.simulation.instrument import SPECTROPHOTOMETER, measure_flawed

FILM, RUNS = "Ta2O5:Gao", 21  # in no test suite
KNOWN = {"stack": "film ? / Si", "na": 0, "vary_index": False}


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


def thickness() -> None:
    for pixels in (400, 4000):
        times, errors = [], []
        for seed, nm in enumerate(np.geomspace(15, 8000, RUNS)):
            wavelength, index, (spectrum,) = measured(np.array([nm]), seed, pixels)
            found, given = [], (wavelength, index, spectrum)
            times.append(
                [seconds(lambda x=way, y=given, z=found: z.append(x(*y))) for way in (by_us, by_scipy)]
            )
            errors.append(abs(np.array(found) / nm - 1))
        (own, peer), (error, of_peer) = 1e3 * np.median(times, 0), np.median(errors, 0)
        row(
            f"A thickness of 15 nm to 8 um from scratch, {pixels:,} pixels",
            f"median {own:.0f} ms, longest {1e3 * np.max(times, 0)[0]:.0f} ms; error {error:.3%}",
            f"SciPy {peer:.0f} ms; error {of_peer:.3%}",
        )


def by_us(wavelength: np.ndarray, index: np.ndarray, spectrum: np.ndarray) -> float:
    return rr.retrieve(wavelength, spectrum, baseline=index, **KNOWN).thickness


def live_frames() -> None:
    for pixels in (400, 2048):
        wavelength, index, spectra = measured(np.linspace(100, 600, 2000), 100, pixels)
        tracker = rr.Tracker(wavelength, spectra[0], baseline=index, vary_thickness=True, **KNOWN)
        times = 1e3 * np.array([seconds(tracker.update, x) for x in spectra[1:]])
        work = f"A live frame of a known film that grows by 0.25 nm, {pixels:,} pixels"
        row(work, f"median {np.median(times):.2f} ms, mean {times.mean():.2f} ms", "")


def runs() -> None:
    for frames in (40, 400, 4000):
        wavelength, _, spectra = measured(np.linspace(0, 500, frames), frames)
        taken = seconds(rr.retrieve, wavelength, spectra, vary_thickness=True, **KNOWN)
        tracemalloc.start()
        rr.retrieve(wavelength, spectra, vary_thickness=True, **KNOWN)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        row(
            f"`retrieve`, growth of an unknown film, {frames:,} x 400",
            f"{taken:.1f} s, {peak:.0f} MB allocated",
            "",
        )


def through_the_command() -> None:
    wavelength, _, spectra = measured(np.array([850.0]), 200)
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(
            path := Path(folder) / "film.csv", np.c_[wavelength, spectra.T], delimiter=",", header="nm,R"
        )
        taken, peak = command(
            "retrieve", path, "--baseline", FILM, "--no-vary-index", "--stack", "film ? / Si", "-o", "out"
        )
    row("`reflectornn retrieve` of one thickness, cold, with its report", f"{taken:.1f} s, {peak:.0f} MB", "")


if __name__ == "__main__":
    heads("Work", "Measured", "Peer")
    with one_core():
        by_us(*(x.squeeze() for x in measured(np.array([100.0]), 999)))  # loads the library
        thickness()
        live_frames()
        runs()
        through_the_command()
