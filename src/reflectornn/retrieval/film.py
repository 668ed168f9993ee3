"""The film's permittivity: lines, and a free-form term that obeys Kramers-Kronig."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline

from reflectornn.arrays import Array, Memo
from reflectornn.optics.kramers_kronig import kramers_kronig
from reflectornn.optics.oscillators import drude
from reflectornn.retrieval import lines

PIXELS_PER_KNOT, FEWEST_KNOTS, MOST_KNOTS = 6, 24, 200
KNOT_GROWTH = 1.8  # outside the window, each knot lies this much farther than the last
RIDGE = 2.5e-8
EXTRA_TERMS = 3  # after the splines: a constant and two Drude terms


@dataclass(frozen=True)
class FilmModel:
    """The unknowns are the parameters of the lines, then the free-form coefficients."""

    energy: Array
    first_lines: Array
    offset: Array  # what of the baseline the lines miss
    basis: Array  # (real or imaginary, energy, coefficient)
    centres: Array  # of the splines, in eV
    projector: Array  # from a change of eps, as its real and then its imaginary part, to coefficients
    _memos: tuple[Memo, Memo] = field(default_factory=lambda: (Memo(), Memo()))

    @classmethod
    def of(
        cls, energy: Array, first_lines: Array, baseline: Array | None, pixels_per_knot: int = PIXELS_PER_KNOT
    ) -> "FilmModel":
        offset = (
            np.zeros(len(energy)) if baseline is None else baseline - lines.permittivity(first_lines, energy)
        )
        return cls(energy, first_lines, offset, *_free_form_basis(energy.tobytes(), pixels_per_knot))

    @property
    def start(self) -> Array:
        return np.r_[self.first_lines, np.zeros(self.basis.shape[-1])]

    def slope(self, values: Array) -> Array:
        """The derivative by energy of values on its pixels."""
        return _differences(values) / _differences(self.energy)

    def permittivity(self, unknowns: Array) -> Array:
        return self._memos[0](self._permittivity, unknowns)

    def derivatives(self, unknowns: Array) -> Array:
        """Of eps, of shape (real or imaginary, energy, unknown)."""
        return self._memos[1](self._derivatives, unknowns)

    def _permittivity(self, unknowns: Array) -> Array:
        count = len(self.first_lines)
        of_lines = lines.permittivity(unknowns[:count], self.energy)
        return self.offset + of_lines + applied(self.basis, unknowns[count:])

    def _derivatives(self, unknowns: Array) -> Array:
        by_line = lines.derivatives(unknowns[: len(self.first_lines)], self.energy)
        return np.concatenate([[by_line.real, by_line.imag], self.basis], -1)


def _differences(values: Array) -> Array:
    """As np.gradient, whose overhead is most of its time at this size."""
    return np.concatenate(
        [values[1:2] - values[:1], (values[2:] - values[:-2]) / 2, values[-1:] - values[-2:-1]]
    )


def applied(parts: Array, values: Array) -> Array:
    """The product of a complex matrix, held as its real and imaginary parts, with real values."""
    real, imaginary = parts @ values
    return real + 1j * imaginary


def real_product(factor: Array, parts: Array) -> Array:
    """The real part of such a matrix, once each row is multiplied by its complex `factor`."""
    return (np.stack([factor.real, -factor.imag], 1)[:, None] @ parts.swapaxes(0, 1))[:, 0]


@lru_cache(maxsize=4)
def _free_form_basis(grid: bytes, pixels_per_knot: int) -> tuple[Array, Array, Array]:
    """Cubic B-splines for eps2, each with the eps1 that causality gives it."""
    energy = np.frombuffer(grid)
    count = int(np.clip(len(energy) // pixels_per_knot, FEWEST_KNOTS, MOST_KNOTS))
    low, high = energy.min(), energy.max()
    # Halfway between even in energy and even in pixels, so that neither a gap nor a crowd starves it.
    inside = (np.quantile(energy, np.linspace(0, 1, count + 1)) + np.linspace(low, high, count + 1)) / 2
    beyond = np.cumsum((high - low) / count * KNOT_GROWTH ** np.arange(1, 30))
    knots = np.r_[(low - beyond)[beyond < 0.97 * low][::-1], inside, high + beyond[beyond < 4 * high]]
    splines = BSpline(np.pad(knots, 3, mode="edge"), np.eye(len(knots) + 2)[:, 3:-3], 3)
    nodes = np.unique(np.linspace(knots[:-1], knots[1:], 9))
    causal = kramers_kronig(nodes, splines(nodes), energy) + 1j * splines(energy)
    carriers = drude(energy[:, None], low, low * np.array([0.03, 0.25]))
    basis = np.c_[causal, np.ones(len(energy)), carriers]
    flat = np.vstack([basis.real, basis.imag])
    projector = np.linalg.solve(flat.T @ flat + RIDGE * len(energy) * np.eye(flat.shape[1]), flat.T)
    return flat.reshape(2, len(energy), -1), knots[2:-2], projector
