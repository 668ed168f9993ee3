"""This is how an expert would fit several channels with SciPy: oscillators, and a global search.

The expert is told the true stack under the film, the range of each thickness, and roughly where the gap and
each oscillator lie. Each intensity has a gain, and all share a level of stray light. Differential evolution
runs with its default settings on every fourth pixel, with a whole generation in each call of a NumPy model.
Least squares then refines its answer on all the pixels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution, least_squares

import reflectornn as rr
from reflectornn.optics.oscillators import HC, tauc_lorentz

EVERY = 4  # pixels, in the global search
BACKGROUND, AMPLITUDE, WIDTH, GAIN = (1, 8), (0.3, 500), (0.02, 4), (0.95, 1.05)  # the middle two in eV
ANGLES = ("psi", "delta")


class Oscillators(NamedTuple):
    """These are ranges in eV, for Tauc-Lorentz oscillators that share one gap."""

    gap: tuple[float, float]
    centres: list[tuple[float, float]]


class Look(NamedTuple):
    quantity: str
    values: np.ndarray
    sample: int = 0
    angle: float = 0.0
    noise: float = 0.002


@dataclass(frozen=True)
class Expert:
    wavelength: np.ndarray
    looks: list[Look]
    oscillators: Oscillators
    ranges: list[tuple[float, float]]  # of each sample's thickness
    layers: list[tuple[str, float]]
    substrate: str
    stray: float = 0.0  # the most that it may be

    def fit(self, seed: int) -> np.ndarray:
        """Return n + ik."""
        lines = [x for own in self.oscillators.centres for x in (np.log(AMPLITUDE), own, np.log(WIDTH))]
        of_light = [*[GAIN] * len(self.looks), (-0.01, self.stray)] * bool(self.stray)
        bounds = np.array([BACKGROUND, self.oscillators.gap, *lines, *self.ranges, *of_light])
        rough, exact = self._residuals(slice(None, None, EVERY)), self._residuals(slice(None))
        found = differential_evolution(
            lambda x: np.sum(rough(x[..., None]) ** 2, -1),
            bounds,
            rng=seed,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
        best = least_squares(exact, found.x, bounds=bounds.T, x_scale=np.ptp(bounds, 1), max_nfev=200).x
        return np.sqrt(self._permittivity(best, HC / self.wavelength))

    def _permittivity(self, x: np.ndarray, energy: np.ndarray) -> np.ndarray:
        lines = x[2 : 2 + 3 * len(self.oscillators.centres)].reshape(-1, 3, *x.shape[1:])
        return x[0] + sum(tauc_lorentz(energy, np.exp(a), centre, np.exp(c), x[1]) for a, centre, c in lines)

    def _residuals(self, pixels: slice):
        axis, first = self.wavelength[pixels], 2 + 3 * len(self.oscillators.centres)
        layers = [(rr.material(name).nk(axis) ** 2, nm) for name, nm in self.layers]
        substrate = rr.material(self.substrate).nk(axis) ** 2
        lights = {(x.angle, p) for x in self.looks for p in (False, True)[: 1 + bool(x.angle)]}
        under = {light: admittance(axis, layers, substrate, *light) for light in lights}

        def residuals(x: np.ndarray) -> np.ndarray:
            eps, known, parts = self._permittivity(x, HC / axis), {}, []
            nm, gains = np.split(x[first:], [len(self.ranges)])
            for at, look in enumerate(self.looks):
                if (key := (look.sample, look.angle)) not in known:
                    known[key] = seen(axis, eps, nm[look.sample], under, look)
                miss = known[key][look.quantity] - look.values[pixels]
                if look.quantity == "delta":
                    miss = (miss + 180) % 360 - 180
                elif look.quantity != "psi":
                    miss = miss + (gains[at] - 1) * known[key][look.quantity] + gains[-1]
                parts.append(miss / look.noise)
            return np.concatenate(parts, -1)

        return residuals


def medium(eps: np.ndarray, angle: float, is_p: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal wave number and the admittance."""
    normal = np.sqrt(eps - np.sin(np.radians(angle)) ** 2)
    return normal, eps / normal if is_p else normal


def across(axis: np.ndarray, eps: np.ndarray, nm: np.ndarray, below: np.ndarray, *light) -> np.ndarray:
    normal, own = medium(eps, *light)
    echo = (own - below) / (own + below) * np.exp(4j * np.pi * normal * nm / axis)
    return own * (1 - echo) / (1 + echo)


def admittance(axis: np.ndarray, layers: list, substrate: np.ndarray, *light) -> np.ndarray:
    below = medium(substrate, *light)[1]
    for eps, nm in reversed(layers):
        below = across(axis, eps, nm, below, *light)
    return below


def seen(axis: np.ndarray, eps: np.ndarray, nm: np.ndarray, under: dict, look: Look) -> dict[str, np.ndarray]:
    """Return this look's quantity by name, with the other that the same light gives."""

    def reflection(*light) -> np.ndarray:
        air, top = medium(1.0, *light)[1], across(axis, eps, nm, under[light], *light)
        return (air - top) / (air + top)

    if look.quantity == "R":
        return {"R": abs(reflection(0, False)) ** 2}
    if look.quantity in ANGLES:
        ratio = np.conj(-reflection(look.angle, True) / reflection(look.angle, False))
        return {"psi": np.degrees(np.arctan(abs(ratio))), "delta": np.angle(ratio, deg=True)}
    index, glass = np.sqrt(eps), under[0, False].real
    top, bottom, crossing = (
        (1 - index) / (1 + index),
        (index - glass) / (index + glass),
        np.exp(2j * np.pi * index * nm / axis),
    )
    echoes, back = 1 + top * bottom * crossing**2, ((glass - 1) / (glass + 1)) ** 2
    from_air, from_glass = (
        abs((x + y * crossing**2) / echoes) ** 2 for x, y in ((top, bottom), (bottom, top))
    )
    passed = glass * abs((1 + top) * (1 + bottom) * crossing / echoes) ** 2
    inside = passed / (1 - from_glass * back)
    return {"R of a slide": from_air + inside * back * passed, "T of a slide": inside * (1 - back)}
