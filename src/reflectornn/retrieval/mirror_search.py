"""First guesses at a hidden mirror and the film's thickness, from the physics alone."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.hidden import TYPICAL_SURFACE, HiddenStack

TRIAL_NM = np.r_[0.5, 1, 2, 3.5, np.arange(5, 112, 3.0), np.arange(114, 320, 6.0)]
ROUNDS = 12


def search_mirrors(stack: HiddenStack, index: Array, spectrum: Array, bare: Array, keep: int) -> list[Array]:
    """The `keep` likeliest sets of unknowns, the best first.

    At one wavelength and thickness, R0 and R each confine the mirror to a circle, and the circles
    cross twice. So alternate between the nearer crossing and the nearest causal mirror.
    """
    every = slice(None, None, max(1, len(bare) // 100))
    wavelength, index, spectrum, bare = (x[every] for x in (stack.wavelength, index, spectrum, bare))
    nm, size = TRIAL_NM * stack.scale, np.sqrt(np.clip(bare, 1e-6, 0.999))
    trip, top = np.exp(4j * np.pi * index * nm[:, None] / wavelength), (1 - index) / (1 + index)
    # The film turns a mirror x into the reflection (a + b x) / (c - a x).
    a, b, c = top * (1 - trip), trip - top**2, 1 - top**2 * trip
    cross = b * a.conj() + spectrum * a * c.conj()
    excess = spectrum * (abs(c) ** 2 + abs(a * size) ** 2) - abs(a) ** 2 - abs(b * size) ** 2
    turn = np.arccos(np.clip(excess / (2 * size * abs(cross) + 1e-12), -1, 1))
    left, right = (size * np.exp(1j * (sign * turn - np.angle(cross))) for sign in (1, -1))

    modes, surface = stack.modes[every], TYPICAL_SURFACE
    flat = np.ascontiguousarray(modes.T).view(float)  # real and imaginary parts side by side
    to_amplitudes = np.linalg.solve(flat @ flat.T + 1e-4 * len(bare) * np.eye(len(flat)), flat).T
    mirror, middle, apart = (
        np.stack([left, right, (left + right) / 2, -size + 0 * left]),
        left + right,
        left - right,
    )
    for _ in range(ROUNDS):
        amplitudes = (mirror - surface).view(float) @ to_amplitudes
        causal = surface + (amplitudes @ flat).view(complex)
        mirror = np.where(((2 * causal - middle) * apart.conj()).real > 0, left, right)
    with_film = abs((a + b * causal) / (c - a * causal)) ** 2
    misfit = ((with_film - spectrum) ** 2 + (abs(causal) ** 2 - bare) ** 2).mean(-1)
    best = misfit.min(0)
    order = np.argsort(best)[:keep]
    return [stack.unknowns(nm[at], amplitudes[misfit[:, at].argmin(), at]) for at in order]
