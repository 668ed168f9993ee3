"""A Gaussian prior whose covariance is a weighted sum, C = C0 + sum exp(w_j) C_j, with Gaussian w."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.factors import cholesky
from reflectornn.estimation.parameters import Layout

HELD_SPREAD = 0.05
FAMILY_SPREAD = 3.0  # how far the log weights of one family may move together
MOST_LOG_WEIGHT = 14.0
RARE = 3.5  # the spread of the log weight of a component that is mostly absent, but sometimes large


class Component(NamedTuple):
    """A variance component: one way in which some blocks may differ from their expected values."""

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
    """A component in which each of a block's unknowns moves on its own."""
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
        """From the blocks' own means and spreads."""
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
        """-2 log of the weights' own prior, but for a constant."""
        apart = log_weights - self.centre
        return float(apart @ self.stiffness @ apart) if self.components else 0.0

    def root(self, log_weights: Array) -> Array:
        """The lower Cholesky factor of the whole covariance."""
        return cholesky(self.add_components(self.covariance.copy(), np.exp(log_weights)).T)

    def fixed(self, log_weights: Array) -> Prior:
        """The same prior with its weights settled."""
        return Prior(self.layout, self.mean, self.add_components(self.covariance.copy(), np.exp(log_weights)))

    def add_components(self, total: Array, weights: Array) -> Array:
        for _, square, members, stacked in self._by_place:
            total[square] += (weights[members] @ stacked).reshape(math.isqrt(stacked.shape[1]), -1)
        return total

    def traces(self, pull: Array, precision: Array) -> Array:
        """g' C_j g and tr(H C_j) for each component."""
        sums = np.zeros((2, len(self.components)))
        for place, square, members, stacked in self._by_place:
            sums[0, members] = stacked @ (pull[place, None] * pull[place]).ravel()
            sums[1, members] = stacked @ precision[square].ravel()
        return sums.clip(0)

    def responses(self, pull: Array, precision: Array) -> tuple[Array, Array]:
        """C_j g and tr(H C_j H C_j) for each component."""
        moves, squares = np.zeros((len(self.components), len(pull))), np.zeros(len(self.components))
        for place, square, members, stacked in self._by_place:
            covariances = stacked.reshape(len(members), -1, len(pull[place]))
            products = covariances @ precision[square]
            moves[np.ix_(members, np.r_[place])] = covariances @ pull[place]
            squares[members] = np.einsum("jab,jba->j", products, products)
        return moves, squares

    @cached_property
    def stiffness(self) -> Array:
        """The precision of the log weights."""
        if self.held:
            return np.diag(
                [(HELD_SPREAD if x.name in self.expected else x.spread) ** -2 for x in self.components]
            )
        family = np.array([x.family for x in self.components])
        related = (family[:, None] == family) & (family != "")
        return np.linalg.inv(np.diag([x.spread**2 for x in self.components]) + FAMILY_SPREAD**2 * related)

    @cached_property
    def _by_place(self) -> list[tuple[slice | Array, Any, list[int], Array]]:
        """The components that share their blocks, with their covariances as the rows of one matrix."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for at, component in enumerate(self.components):
            groups.setdefault(component.blocks, []).append(at)
        return [
            (
                place := self.layout.place(*blocks),
                (place, place) if isinstance(place, slice) else np.ix_(place, place),
                members,
                np.array([self.components[at].covariance.ravel() for at in members]),
            )
            for blocks, members in groups.items()
        ]
