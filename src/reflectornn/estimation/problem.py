"""Defines what the solver needs to know about a model and its data."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point


class Piece(NamedTuple):
    """Holds the derivatives of rows that depend on only some of the unknowns."""

    rows: Array | slice
    columns: Array
    jacobian: Array


class Trial(NamedTuple):
    """A trial is a model evaluated at one point. Rows that depend on few unknowns are `pieces`, for speed."""

    residual: Array  # data minus model
    jacobian: Callable[[], tuple[Array | slice, Array]]  # the other rows that can move, and their derivatives
    pieces: Callable[[], Iterable[Piece]] = tuple


class Problem(Protocol):
    def __call__(self, point: Point) -> Trial: ...

    def noise(self, residual: Array) -> Array:
        """Return each row's standard deviation, including what the model fails to fit."""
