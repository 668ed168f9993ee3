"""A case is a simulated test run whose true n and k are known."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reflectornn.api.channel import Channel
from reflectornn.api.optics import reflectance
from reflectornn.arrays import Array
from reflectornn.simulation.instrument import Flaws, measure, measure_flawed
from reflectornn.simulation.samples import WAVELENGTH


@dataclass(frozen=True)
class Case:
    spectra: Array
    truth: Array
    options: dict[str, Any]
    first_scored: int = 1  # the baseline state counts only where it was not given exactly
    wavelength: Array = field(default_factory=WAVELENGTH.copy)
    nm: Array | float = np.nan  # the film's true thickness
    channels: Sequence[Channel] = ()  # of a joint retrieval, whose keywords the options then are

    def given(self, **options: Any) -> Case:
        return replace(self, options={**self.options, **options})


def measured(
    rng: np.random.Generator,
    wavelength: Array,
    truth: Array,
    stack: str,
    na: float,
    gain: float,
    noise: float,
) -> Case:
    stated, nm, clean, bare = built(rng, wavelength, truth, stack, na)
    *spectra, bare = measure(np.vstack([clean, bare]), rng, gain, noise)
    options = {"bare": bare, "baseline": truth[0], "stack": stated, "na": na}
    return Case(np.array(spectra), truth, options, wavelength=wavelength, nm=nm)


def through(
    flaws: Flaws, rng: np.random.Generator, truth: Array, stack: str, na: float, bare_rows: int
) -> Case:
    """Simulate a case through a flawed instrument. One with no objective has less noise and flicker."""
    stated, nm, clean, bare = built(rng, WAVELENGTH, truth, stack, na)
    progress, calm = np.linspace(0, 1, len(truth)), 1 if na else 0.5
    rows = np.vstack([clean, *[bare] * bare_rows])
    rows = measure_flawed(
        rows,
        WAVELENGTH,
        np.r_[progress, progress[:bare_rows]],
        rng,
        flaws,
        0.02 * calm,
        rng.uniform(0.001, 0.003) * calm,
    )
    options = {
        "bare": rows[len(truth) :] if bare_rows else None,
        "baseline": truth[0],
        "stack": stated,
        "na": na,
    }
    return Case(rows[: len(truth)], truth, options, nm=nm)


def built(
    rng: np.random.Generator, wavelength: Array, truth: Array, stack: str, na: float
) -> tuple[str, float, Array, Array]:
    """Return the stated stack, the film's true thickness, R and R0.

    Each thickness in braces in `stack` differs from its true value by up to 3%.
    """
    parts = stack.replace("}", "{").split("{")
    stated = "".join(parts)
    parts[1::2] = [str(float(nm) * rng.uniform(0.97, 1.03)) for nm in parts[1::2]]
    real = "".join(parts)
    nm = float(real.split("film ")[1].split()[0])
    return stated, nm, reflectance(wavelength, real, truth, na), reflectance(wavelength, real, None, na)
