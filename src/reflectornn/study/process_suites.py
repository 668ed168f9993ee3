"""These suites simulate films that grow, swell or switch, through flawed instruments.

The mixing rules here share no code with the retrieval's, and some are rules that it does not assume.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from reflectornn.api.optics import material, reflectance
from reflectornn.arrays import Array
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, Flaws, measure_flawed
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study.cases import Case
from reflectornn.study.splits import Split, pick

FRAMES = 40
SUBSTRATES = ("Si", "Si", "SiO2 {} / Si", "Si", "glass")
DEPTHS_SEEN = (1.5, 4.0)  # absorption lengths in the red, through which a growing film is followed


def thickness(split: Split, number: int) -> Case:
    """One spectrum is taken of a known film that is 3 nm to 9 um thick."""
    rng = split.rng(number, "thickness")
    truth, nm = material(pick(split.clear_films, number)).nk(WAVELENGTH)[None], 3 * 3000 ** rng.random(1)
    stated, real = _substrate(rng, number)
    spectra = _measured(rng, _clean(truth, nm, real), SPECTROPHOTOMETER)
    options = {"baseline": truth[0], "stack": f"film ? / {stated}", "na": 0.0, "vary_index": False}
    return Case(spectra, truth, options, 0, nm=nm)


def growth(split: Split, number: int) -> Case:
    """An unknown film grows from nothing at an uneven rate. One in four is etched away instead."""
    rng, index = split.rng(number, "growth"), material(pick(split.deposits, number)).nk(WAVELENGTH)
    seen = rng.uniform(*DEPTHS_SEEN) * (WAVELENGTH / (4 * np.pi * index.imag + 1e-9)).max()
    steps = 1 + 0.3 * np.sin(np.linspace(0, rng.uniform(3, 12), FRAMES) + rng.uniform(0, 6))
    steps[: rng.integers(1, 5)] = 0
    nm = np.cumsum(steps) / steps.sum() * min(80 * 12 ** rng.random(), seen)
    nm, truth = nm[:: -1 if rng.random() < 0.25 else 1], np.tile(index, (FRAMES, 1))
    (stated, real), focused = _substrate(rng, number), number % 3 == 2
    na = rng.uniform(0.1, 0.4) * focused
    spectra = _measured(rng, _clean(truth, nm, real, na), MICROSCOPE if focused else SPECTROPHOTOMETER)
    stack = f"film 0-{nm.max() * rng.uniform(1.2, 2):.0f} / {stated}"
    return Case(
        spectra, truth, {"stack": stack, "na": na, "vary_index": False, "vary_thickness": True}, 0, nm=nm
    )


def swelling(split: Split, number: int) -> Case:
    """A polymer swells up to threefold and dries in part, while the stray light drifts by up to 0.1.

    It mixes by the rule of Lorentz and Lorenz, and its volume is not quite the sum of its parts.
    """
    rng, (polymer, solvent) = split.rng(number, "swelling"), pick(split.gels, number)
    progress = np.linspace(0, 1, FRAMES)
    share = (1 - 1 / rng.uniform(1.2, 3)) * np.sin(rng.uniform(0.6, 1) * np.pi * progress) ** 2
    nm = 80 * 8 ** rng.random() / (1 - share) * (1 - rng.uniform(0, 0.08) * share * (1 - share))
    dry, wet = ((x**2 - 1) / (x**2 + 2) for x in (material(x).nk(WAVELENGTH) for x in (polymer, solvent)))
    polarisability = dry + share[:, None] * (wet - dry)
    truth = np.sqrt((1 + 2 * polarisability) / (1 - polarisability))
    stated, real = _substrate(rng, number % 4)
    course = (progress, share / share.max(), np.sqrt(progress))[number % 3]
    drift = rng.uniform(-0.1, 0.08) * np.outer(
        course, 1 + rng.normal(0, 0.1) * np.linspace(-1, 1, truth.shape[1])
    )
    spectra = _measured(rng, _clean(truth, nm, real), SPECTROPHOTOMETER) + drift
    options = {
        "baseline": truth[0],
        "stack": f"film {nm[0] * rng.uniform(0.95, 1.05):.0f} / {stated}",
        "na": 0.0,
        "vary_thickness": True,
        "solvent": solvent if number % 2 else None,
    }
    return Case(spectra, truth, options, nm=nm)


def transition(split: Split, number: int) -> Case:
    """One phase turns into another, and in half the runs it turns back with hysteresis.

    A third have grains that are not round, and a quarter shrink by up to 6% as they turn.
    """
    rng = split.rng(number, "transition")
    celsius: Array = np.linspace(30, 100, 16)
    first, second = (material(x).nk(WAVELENGTH) ** 2 for x in pick(split.phases, number))
    lag: Array = np.zeros(len(celsius))
    if rng.random() < 0.5:
        celsius = np.r_[np.linspace(30, 100, 11), np.linspace(93, 30, 10)]
        lag = rng.uniform(5, 15) * (np.arange(len(celsius)) > 10)
    share = expit((celsius + lag - rng.uniform(58, 72)) / rng.uniform(3, 7))
    share = ((share - share[0]) / (share.max() - share[0])).clip(0)
    truth = np.sqrt(_grains(first, second, share, rng.uniform(0.2, 0.5) if number % 3 == 2 else 1 / 3))
    nm = 12 * 6 ** rng.random() * (1 - (rng.random() < 0.25) * rng.uniform(0, 0.06) * share)
    oxide, na = rng.choice([90, 285]), rng.uniform(0.1, 0.4)
    real = f"SiO2 {oxide * rng.uniform(0.97, 1.03)} / Si"
    clean = np.vstack([reflectance(WAVELENGTH, real, na=na), _clean(truth, nm, real, na)])
    rows = _measured(rng, clean, MICROSCOPE if number % 2 else replace(MICROSCOPE, window_share=0.0))
    stack = f"film {nm[0] * rng.uniform(0.97, 1.03):.1f} / SiO2 {oxide} / Si"
    options = {"baseline": truth[0], "bare": rows[0], "stack": stack, "na": na, "stimulus": celsius}
    return Case(rows[1:], truth, options, nm=nm)


def _grains(first: Array, second: Array, share: Array, depolarisation: float) -> Array:
    """Return Bruggeman's eps, which is the more absorbing root of its quadratic equation."""
    f, q = share[:, None], depolarisation
    linear, constant = (1 - f - q) * first + (f - q) * second, q * first * second
    root = np.sqrt(linear**2 + 4 * (1 - q) * constant)
    one, other = ((linear + way * root) / (2 * (1 - q)) for way in (1, -1))
    eps = np.where(one.imag + 1e-9 * one.real > other.imag + 1e-9 * other.real, one, other)
    return eps.real + 1j * abs(eps.imag)


def _substrate(rng: np.random.Generator, number: int) -> tuple[str, str]:
    """Return what lies under the film as the user states it, and as it really is."""
    pattern = pick(SUBSTRATES, number)
    return pattern.format(285), pattern.format(285 * rng.uniform(0.97, 1.03))


def _clean(truth: Array, nm: Array, under: str, na: float = 0.0) -> Array:
    return np.array(
        [reflectance(WAVELENGTH, f"film {x} / {under}", y, na) for x, y in zip(nm, truth, strict=True)]
    )


def _measured(rng: np.random.Generator, clean: Array, flaws: Flaws) -> Array:
    calm, progress = 0.5 if flaws is SPECTROPHOTOMETER else 1, np.linspace(0, 1, len(clean))
    return measure_flawed(
        clean, WAVELENGTH, progress, rng, flaws, 0.02 * calm, rng.uniform(0.001, 0.003) * calm
    )
