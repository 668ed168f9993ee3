"""Guesses a hidden stack's effective reflection and the film's thickness, from the physics alone."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.sample.hidden import ECHOES, TYPICAL_SURFACE, USUAL_DEPTH, HiddenStack
from reflectornn.model.sample.sample import THICKNESS

THIN_NM = np.r_[0.5, 1, 2, 3.5, np.arange(5, 112, 3.0), np.arange(114, 200, 6.0)]
STEPS_A_FRINGE = 7
OPAQUE = 0.01  # what is left of a wave that has been through the film and back
ROUNDS = 12


def all_thicknesses(stack: HiddenStack, index: Array) -> Array:
    """Return trial thicknesses until the film is opaque, or passes the deepest echo that could mimic it."""
    wavelength, n = stack.wavelength / stack.scale, index.real.clip(1)
    opaque = np.log(1 / OPAQUE) / (4 * np.pi * (index.imag / wavelength).min() + 1e-12)
    step = float(np.median(wavelength / n)) * 0.7 / (2 * STEPS_A_FRINGE)
    return np.r_[THIN_NM, np.arange(THIN_NM[-1] + step, min(USUAL_DEPTH / n.mean(), opaque), step)]


def search_reflections(
    stack: HiddenStack, index: Array, spectrum: Array, bare: Array, trial_nm: Array
) -> list[tuple[float, dict[str, Array]]]:
    """Return the misfit and the unknowns at each trial thickness.

    At one wavelength and thickness, R0 and R each confine the reflection to a circle, and the circles
    cross twice. So alternate between the nearer crossing and the nearest causal reflection.
    """
    every = slice(None, None, max(1, len(bare) // 100))
    wavelength, index, spectrum, bare = (x[every] for x in (stack.wavelength, index, spectrum, bare))
    nm, size = trial_nm * stack.scale, np.sqrt(np.clip(bare, 1e-6, 0.999))
    trip, top = np.exp(4j * np.pi * index * nm[:, None] / wavelength), (1 - index) / (1 + index)
    # The film turns a reflection x into the reflection (a + b x) / (c - a x).
    a, b, c = top * (1 - trip), trip - top**2, 1 - top**2 * trip
    cross = b * a.conj() + spectrum * a * c.conj()
    excess = spectrum * (abs(c) ** 2 + abs(a * size) ** 2) - abs(a) ** 2 - abs(b * size) ** 2
    turn = np.arccos(np.clip(excess / (2 * size * abs(cross) + 1e-12), -1, 1))
    left, right = (size * np.exp(1j * (sign * turn - np.angle(cross))) for sign in (1, -1))

    modes, surface = stack.modes[every], TYPICAL_SURFACE
    flat = np.ascontiguousarray(modes.T).view(float)  # real and imaginary parts side by side
    to_amplitudes = np.linalg.solve(flat @ flat.T + 1e-4 * len(bare) * np.eye(len(flat)), flat).T
    reflection, middle, apart = (
        np.stack([left, right, (left + right) / 2, -size + 0 * left]),
        left + right,
        left - right,
    )
    for _ in range(ROUNDS):
        amplitudes = (reflection - surface).view(float) @ to_amplitudes
        causal = surface + (amplitudes @ flat).view(complex)
        reflection = np.where(((2 * causal - middle) * apart.conj()).real > 0, left, right)
    with_film = abs((a + b * causal) / (c - a * causal)) ** 2
    misfit = ((with_film - spectrum) ** 2 + (abs(causal) ** 2 - bare) ** 2).mean(-1)
    return [
        (misfit[way, at], {THICKNESS: np.log(nm[[at]]), ECHOES: amplitudes[way, at]})
        for at, way in enumerate(misfit.argmin(0))
    ]
