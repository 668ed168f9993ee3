"""A film's eps is a fixed table, plus terms whose blocks are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.optics.oscillators import refractive_index

DISPERSIONS = ("auto", "clear", "gapped", "conductor")
CHANGE = "change"  # the family of the components by which a film changes
CHANGE_SPREAD = 2.8  # of each of their log weights about the family's
SHIFT = 0.008  # of a line's energy, in a typical step
SHARP = 0.5  # the most that such a shift may change eps at any energy, as a share of its mean


class FilmState(NamedTuple):
    """Holds all that the expected size of a film's change may depend on."""

    film: Film
    point: Point
    eps: Array
    reach: float  # below 1 for a film with sharp lines, which can be followed only under a gentle stimulus
    last_step: Point | None


class Term(Protocol):
    @property
    def blocks(self) -> list[Block]: ...

    def permittivity(self, point: Point) -> Array: ...

    def derivatives(self, point: Point) -> Array:
        """Return the derivatives of eps by the unknowns, of shape (real or imaginary, energy, unknown)."""

    def changes(self, state: FilmState) -> list[Component]:
        """Return the variance components by which the term may change, each at the size of a typical step."""

    def readouts(self) -> list[Readout]: ...


def change(name: str, blocks: tuple[str, ...], covariance: Array) -> Component:
    return Component(name, blocks, covariance, CHANGE_SPREAD, CHANGE)


@dataclass(frozen=True)
class Film:
    energy: Array
    terms: Sequence[Term] = ()
    table: Array | float = 0.0  # of eps
    kind: str = "free"  # or one of DISPERSIONS
    gap: float = 0.0  # in eV; below it, k = 0
    _memos: tuple[Memo, Memo] = field(default_factory=lambda: (Memo(), Memo()), init=False)

    @property
    def blocks(self) -> list[Block]:
        return [block for term in self.terms for block in term.blocks]

    @property
    def absorbs(self) -> Array:
        """Return a mask of the energies at which k may be above zero."""
        return self.energy >= self.gap

    def permittivity(self, point: Point) -> Array:
        return self._memos[0](lambda _: self._permittivity(point), point.vector)

    def derivatives(self, point: Point) -> Array:
        """Return the derivatives of eps by the unknowns, of shape (real or imaginary, energy, unknown)."""
        return self._memos[1](lambda _: self._derivatives(point), point.vector)

    def index(self, point: Point) -> Array:
        return refractive_index(self.permittivity(point))

    def changes(self, point: Point, last_step: Point | None = None) -> list[Component]:
        eps = self.permittivity(point)
        steepest = abs(self.slope(eps) * self.energy).max()
        state = FilmState(
            self, point, eps, min(1.0, SHARP * abs(eps).mean() / (SHIFT * steepest + 1e-30)), last_step
        )
        return [component for term in self.terms for component in term.changes(state)]

    def slope(self, values: Array) -> Array:
        """Return the derivative by energy of values that are given on the film's pixels."""
        return _differences(values) / _differences(self.energy)

    def _permittivity(self, point: Point) -> Array:
        eps = sum((term.permittivity(point) for term in self.terms), self.table + 0j * self.energy)
        return np.where(self.absorbs, eps, eps.real) if self.gap else eps

    def _derivatives(self, point: Point) -> Array:
        parts = [term.derivatives(point) for term in self.terms]
        joined = np.concatenate([np.zeros((2, len(self.energy), 0)), *parts], -1)
        if self.gap:
            joined[1, ~self.absorbs] = 0
        return joined


def _differences(values: Array) -> Array:
    """Return the same as np.gradient, which at this size spends most of its time on overhead."""
    return np.concatenate(
        [values[1:2] - values[:1], (values[2:] - values[:-2]) / 2, values[-1:] - values[-2:-1]]
    )


def as_parts(matrix: Array) -> Array:
    """Split a complex matrix into its real and imaginary parts, on which products are faster."""
    return np.array([matrix.real, matrix.imag])


def applied(parts: Array, values: Array) -> Array:
    """Multiply a matrix from `as_parts` by real values, and return the complex product."""
    real, imaginary = parts @ values
    return real + 1j * imaginary


def of_index(parts: Array, index: Array) -> Array:
    """Convert derivatives of eps to derivatives of n, with those of k stacked below them."""
    return np.vstack([real_product(way / (2 * index), parts) for way in (1, -1j)])


def real_product(factor: Array, parts: Array) -> Array:
    """Multiply each row of a matrix from `as_parts` by its complex `factor`, and return the real part."""
    return (np.stack([factor.real, -factor.imag], 1)[:, None] @ parts.swapaxes(0, 1))[:, 0]
