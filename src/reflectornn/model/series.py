"""Fits several frames of one film as one problem. Each frame's unknowns are the shared ones plus offsets."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Layout, Point
from reflectornn.estimation.prior import MOST_LOG_WEIGHT, Component
from reflectornn.estimation.problem import Piece, Trial
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model


class Offset(NamedTuple):
    """An offset is one way in which frames differ. Frame t adds moves (course[t] z), with z ~ N(0, I)."""

    name: str
    moves: Mapping[str, Array]  # by block, of shape (unknown, way)
    course: Array  # of shape (frame, term)
    spread: float = 0.0  # of its log weight; 0 if its size is known
    least: float = -MOST_LOG_WEIGHT
    most: float = MOST_LOG_WEIGHT

    def matrix(self, layout: Layout) -> Array:
        """Return the offset's moves as one matrix, with a row for every unknown of the layout."""
        whole = np.zeros((layout.size, next(iter(self.moves.values())).shape[1]))
        for name in self.moves.keys() & layout.places.keys():
            whole[layout.places[name]] = self.moves[name]
        return whole


class SeriesMeasurement:
    """`known` has a row for each frame: what it adds to the shared unknowns, before any offset."""

    def __init__(
        self, model: Model, frames: Sequence[Frame], known: Array, offsets: Sequence[Offset]
    ) -> None:
        self.model, self.each, self._known = model, [Measurement(model, x) for x in frames], known
        shared = model.layout
        self.offsets = [x for x in offsets if x.course.any() and x.matrix(shared).any()]
        matrices = [x.matrix(shared) for x in self.offsets]
        blocks = [
            Block(x.name, np.zeros(x.course.shape[1] * matrix.shape[1]), float(not x.spread))
            for x, matrix in zip(self.offsets, matrices, strict=True)
        ]
        self.layout = Layout([*shared.blocks.values(), *blocks])
        self._links = []  # for each frame: the unknowns of its offsets, and what they add to the shared ones
        for at in range(len(frames)):
            parts = [np.kron(x.course[at], matrix) for x, matrix in zip(self.offsets, matrices, strict=True)]
            link = np.hstack([np.zeros((shared.size, 0)), *parts])
            used = np.flatnonzero(link.any(0))
            self._links.append((shared.size + used, link[:, used]))

    def components(self) -> list[Component]:
        return [
            Component(
                x.name,
                (x.name,),
                np.eye(len(self.layout.blocks[x.name].mean)),
                x.spread,
                least=x.least,
                most=x.most,
            )
            for x in self.offsets
            if x.spread
        ]

    def point_of(self, at: int, unknowns: Array) -> Point:
        own, link = self._links[at]
        return self.model.layout.at(unknowns[: len(link)] + self._known[at] + link @ unknowns[own])

    def root_of(self, at: int, root: Array) -> Array:
        """Return a square root of one frame's covariance, given a square root of the whole covariance."""
        own, link = self._links[at]
        return root[: len(link)] + link @ root[own]

    def __call__(self, point: Point) -> Trial:
        trials = [x(self.point_of(at, point.vector)) for at, x in enumerate(self.each)]
        if not self.offsets and len(trials) == 1:
            return trials[0]

        def piece(at: int) -> Piece:
            (rows, jacobian), (own, link) = trials[at].jacobian(), self._links[at]
            return Piece(
                self._starts[at] + rows, np.r_[: len(link), own], np.hstack([jacobian, jacobian @ link])
            )

        def first() -> tuple[Array | slice, Array]:
            rows, columns, jacobian = piece(0)
            whole = np.zeros((len(jacobian), self.layout.size))
            whole[:, columns] = jacobian
            return rows, whole

        def others() -> Iterator[Piece]:
            return map(piece, range(1, len(trials)))

        return Trial(np.concatenate([x.residual for x in trials]), first, others)

    def noise(self, residual: Array) -> Array:
        parts = np.split(residual, self._starts[1:])
        return np.concatenate([x.noise(own) for x, own in zip(self.each, parts, strict=True)])

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(x.row_count for x in self.each[:-1])])
