"""What the solver needs to know of a model and its data."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point


class Piece(NamedTuple):
    """The derivatives of rows that only some of the unknowns move."""

    rows: Array | slice
    columns: Array
    jacobian: Array


class Trial(NamedTuple):
    """A model at one point. Rows that few unknowns move come in `pieces`, which is less work."""

    residual: Array  # data minus model
    jacobian: Callable[[], tuple[Array | slice, Array]]  # the other rows that can move, and their derivatives
    pieces: Callable[[], Iterable[Piece]] = tuple


class Problem(Protocol):
    def __call__(self, point: Point) -> Trial: ...

    def noise(self, residual: Array) -> Array:
        """Each row's standard deviation, counting what the model fails to fit."""
