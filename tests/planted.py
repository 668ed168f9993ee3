"""Runs with a known truth. Their spectra come from `tmm`, and their films from closed forms."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import tmm

import reflectornn as rr

WAVELENGTH = np.linspace(420, 780, 240)
STACK = "film 25 / SiO2 287 / Si"
PROGRESS = (0, 0.25, 0.5, 0.75, 1)


def film(progress, wavelength=WAVELENGTH):
    """Two excitons that shift to the red and broaden, under a fixed ultraviolet band."""
    energy = 1239.841984 / wavelength
    lines = [
        (0.35, 1.88 - 0.04 * progress, 0.08 + 0.03 * progress),
        (0.6, 2.08 - 0.03 * progress, 0.16 + 0.02 * progress),
        (6.0, 3.1, 0.7),
    ]
    return np.sqrt(6 + sum(f * e0**2 / (e0**2 - energy**2 - 1j * c * energy) for f, e0, c in lines))


def by_tmm(wavelength, layers, substrate="Si", polarisation="s", degrees=0):
    """R of (n + ik or library name, nm) layers."""
    media = [1.0, *(medium for medium, _ in layers), substrate]
    indices = [rr.material(m).nk(wavelength) if isinstance(m, str) else m + 0 * wavelength for m in media]
    nm = [np.inf, *(thickness for _, thickness in layers), np.inf]
    return np.array(
        [
            tmm.coh_tmm(polarisation, n, nm, np.radians(degrees), w)["R"]
            for n, w in zip(np.transpose(indices), wavelength, strict=True)
        ]
    )


@dataclass(frozen=True)
class Run:
    truth: np.ndarray
    spectra: np.ndarray
    bare: np.ndarray

    @property
    def hidden(self):
        return {"bare": self.bare, "baseline": rr.Material(WAVELENGTH, self.truth[0])}

    @property
    def stated(self):
        return {**self.hidden, "stack": STACK, "na": 0}


@cache
def run(progress=PROGRESS, above=(), nm=25):
    truth = np.array([film(step) for step in progress])
    below = [("SiO2", 287)]
    clean = np.array(
        [by_tmm(WAVELENGTH, [*above, (nk, nm), *below]) for nk in truth]
        + [by_tmm(WAVELENGTH, [*above, *below])]
    )
    rng = np.random.default_rng(7)
    measured = clean * rng.uniform(0.98, 1.02, (len(clean), 1)) + rng.normal(0, 0.001, clean.shape)
    measured.flags.writeable = False  # so that any test fails if the caller's array is changed
    return Run(truth, measured[:-1], measured[-1])


def error(result, truth):
    """The rms error of n + ik, as a share of its size."""
    return np.linalg.norm(result.n + 1j * result.k - truth) / np.linalg.norm(truth + 0 * result.n)


def cover(result, truth):
    """The share of the true values that lie within the 95% bands."""
    return np.mean(
        [abs(result.n - truth.real) <= 1.96 * result.n_std, abs(result.k - truth.imag) <= 1.96 * result.k_std]
    )


def noisy(clean, noise=0.001):
    rng = np.random.default_rng(3)
    return np.array(clean) * rng.uniform(0.98, 1.02, (len(clean), 1)) + rng.normal(0, noise, np.shape(clean))


def assert_honest(result, truth, or_doubted=None):
    """Every state is trusted, or has the reason `or_doubted`; and those that are trusted are right."""
    for trusted, reason in zip(result.trusted, result.reasons, strict=True):
        assert trusted or (or_doubted and re.search(or_doubted, reason)), reason
    if result.trusted.any():
        miss = (result.n + 1j * result.k - truth)[result.trusted]
        errors = np.hstack([miss.real, miss.imag])
        stated = np.hstack([result.n_std, result.k_std])[result.trusted]
        assert np.mean(abs(errors) <= 1.96 * stated) >= 0.9
        assert np.all(np.linalg.norm(errors, axis=1) < 2.5 * np.linalg.norm(stated, axis=1))
