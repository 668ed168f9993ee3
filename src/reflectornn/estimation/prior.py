"""The prior is Gaussian. Its covariance is a weighted sum, C = C0 + sum exp(w_j) C_j, with Gaussian w."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.factors import cholesky
from reflectornn.estimation.parameters import Layout, square

HELD_SPREAD = 0.05
FAMILY_SPREAD = 3.0  # how far the log weights of one family may move together
MOST_LOG_WEIGHT = 14.0
WORTH_ELIMINATING = 12  # unknowns
RARE = 3.5  # the spread of the log weight of a component that is mostly absent, but sometimes large


class Component(NamedTuple):
    """A variance component is one way in which some blocks may differ from their expected values."""

    name: str
    blocks: tuple[str, ...]
    covariance: Array
    spread: float  # of its log weight
    family: str = ""  # the components of one family tend to grow and shrink together
    least: float = -MOST_LOG_WEIGHT
    most: float = MOST_LOG_WEIGHT
    alike: bool = False  # whether its copies, in other channels, tend to take the same values


def independent(
    name: str,
    block: str,
    deviations: Array | float,
    spread: float,
    family: str = "",
    least: float = -MOST_LOG_WEIGHT,
    most: float = MOST_LOG_WEIGHT,
) -> Component:
    """Return a component in which a block's unknowns vary independently."""
    return Component(name, (block,), np.diag(np.atleast_1d(deviations) ** 2), spread, family, least, most)


@dataclass
class Prior:
    layout: Layout
    mean: Array
    covariance: Array  # the part that is not weighed
    components: Sequence[Component] = ()  # those of fixed blocks are dropped
    expected: Mapping[str, float] = field(default_factory=dict)  # log weights; 0 where absent
    held: bool = False  # whether the expected weights are known to be right

    def __post_init__(self) -> None:
        self.components = [x for x in self.components if all(name in self.layout for name in x.blocks)]
        if len({x.name for x in self.components}) < len(self.components):
            raise ValueError("Two components share a name, by which their weights are known.")

    @classmethod
    def of(
        cls, layout: Layout, components: Sequence[Component] = (), expected: Mapping[str, float] | None = None
    ) -> Prior:
        """Build a prior from the blocks' own means and spreads."""
        return cls(layout, layout.mean, np.diag(layout.spread**2), components, expected or {})

    @cached_property
    def centre(self) -> Array:
        return np.array([self.expected.get(x.name, 0.0) for x in self.components])

    def members(self, family: str) -> Array:
        return np.array([x.family == family for x in self.components], bool)

    def named(self, log_weights: Array) -> dict[str, float]:
        return {x.name: float(weight) for x, weight in zip(self.components, log_weights, strict=True)}

    def weights_from(self, named: Mapping[str, float]) -> Array:
        return np.array([named.get(x.name, own) for x, own in zip(self.components, self.centre, strict=True)])

    def deviance(self, log_weights: Array) -> float:
        """Return -2 log of the prior density of the log weights, up to a constant."""
        apart = log_weights - self.centre
        return float(apart @ self.stiffness @ apart) if self.components else 0.0

    def root(self, log_weights: Array) -> Array:
        """Return the lower Cholesky factor of the whole covariance."""
        return cholesky(self.add_components(self.covariance.copy(), np.exp(log_weights)).T)

    def fixed(self, log_weights: Array) -> Prior:
        """Return the same prior with its weights fixed at these values."""
        return Prior(self.layout, self.mean, self.add_components(self.covariance.copy(), np.exp(log_weights)))

    @cached_property
    def first_weighted(self) -> int:
        """Return an index before which no component affects any unknown.

        The methods below take arrays over all unknowns, or over those from here on.
        """
        starts = [self.layout.places[name].start for x in self.components for name in x.blocks]
        return first if (first := min(starts, default=0)) >= WORTH_ELIMINATING else 0

    def add_components(self, total: Array, weights: Array) -> Array:
        corner, (members, variances) = total[self._weighted, self._weighted], self._diagonals
        np.einsum("ii->i", corner)[...] += weights[members] @ variances
        for _, block, members, stacked in self._by_place:
            corner[block] += (weights[members] @ stacked).reshape(math.isqrt(stacked.shape[1]), -1)
        return total

    def traces(self, pull: Array, precision: Array) -> Array:
        """Return g' C_j g and tr(H C_j) for each component, where g is `pull` and H is `precision`."""
        pull, precision = pull[self._weighted], precision[self._weighted, self._weighted]
        sums, (members, variances) = np.empty((2, len(self.components))), self._diagonals
        sums[:, members] = np.array([pull * pull, precision.diagonal()]) @ variances.T
        for place, block, members, stacked in self._by_place:
            own = pull[place]
            sums[0, members] = (stacked.reshape(-1, len(own)) @ own).reshape(len(members), -1) @ own
            sums[1, members] = stacked @ precision[block].ravel()
        return np.maximum(sums, 0)

    def responses(self, pull: Array, precision: Array) -> tuple[Array, Array]:
        """Return C_j g and tr(H C_j H C_j) for each component, over the weighted unknowns only."""
        moves, squares = np.zeros((len(self.components), len(pull))), np.zeros(len(self.components))
        (members, variances), unknowns = self._diagonals, np.arange(len(pull))
        moves[members], squares[members] = variances * pull, np.vecdot(variances @ precision**2, variances)
        for place, block, members, stacked in self._by_place:
            size = math.isqrt(stacked.shape[1])
            products = (stacked.reshape(-1, size) @ precision[block]).reshape(-1, size, size)
            moves[members[:, None], unknowns[place]] = (stacked.reshape(-1, size) @ pull[place]).reshape(
                -1, size
            )
            squares[members] = np.einsum("jab,jba->j", products, products)
        return moves, squares

    @cached_property
    def stiffness(self) -> Array:
        """Return the precision matrix of the log weights."""
        if self.held:
            return np.diag(
                [(HELD_SPREAD if x.name in self.expected else x.spread) ** -2 for x in self.components]
            )
        family = np.array([x.family for x in self.components])
        related = (family[:, None] == family) & (family != "")
        return np.linalg.inv(np.diag([x.spread**2 for x in self.components]) + FAMILY_SPREAD**2 * related)

    @property
    def _weighted(self) -> slice:
        return slice(self.first_weighted - self.layout.size, None)

    def _place(self, blocks: tuple[str, ...]) -> slice | Array:
        """Return the indices of these blocks among the weighted unknowns."""
        place, first = self.layout.place(*blocks), self.first_weighted
        return slice(place.start - first, place.stop - first) if isinstance(place, slice) else place - first

    @cached_property
    def _diagonals(self) -> tuple[Array, Array]:
        """Return the indices of the components whose covariance is diagonal, and their variances."""
        members = [at for at, x in enumerate(self.components) if _is_diagonal(x.covariance)]
        variances = np.zeros((len(members), self.layout.size - self.first_weighted))
        for row, at in zip(variances, members, strict=True):
            row[self._place(self.components[at].blocks)] = self.components[at].covariance.diagonal()
        return np.array(members, int), variances

    @cached_property
    def _by_place(self) -> list[tuple[slice | Array, Any, Array, Array]]:
        """Group the non-diagonal components by their blocks. A group's covariances are rows of one matrix."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for at in sorted(set(range(len(self.components))) - set(self._diagonals[0].tolist())):
            groups.setdefault(self.components[at].blocks, []).append(at)
        return [
            (
                place := self._place(blocks),
                square(place),
                np.array(members),
                np.array([self.components[at].covariance.ravel() for at in members]),
            )
            for blocks, members in groups.items()
        ]


def _is_diagonal(matrix: Array) -> bool:
    return not matrix.diagonal(1).any() and np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal())
