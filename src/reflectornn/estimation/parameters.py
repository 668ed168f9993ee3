"""Maps named blocks of unknowns to their places in one vector. No other module knows an index."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.transforms import IDENTITY, Transform


class Dynamics(Enum):
    FIXED = auto()  # not fitted
    SHARED = auto()  # the same in every state, unless a variance component moves it
    PER_STATE = auto()  # drawn afresh from its prior
    DRIFTING = auto()  # tends to repeat its last step, as time passes
    DRIVEN = auto()  # likewise, as the stimulus moves


MOVING = (Dynamics.DRIFTING, Dynamics.DRIVEN)


@dataclass(frozen=True, eq=False)
class Block:
    """A block is a named group of unknowns. `mean`, `spread` and `leeway` apply before the transform."""

    name: str
    mean: Array
    spread: Array | float = 0.0  # the prior's deviation, beside its variance components
    dynamics: Dynamics = Dynamics.SHARED
    transform: Transform = IDENTITY
    leeway: float = np.inf  # how far it may still move once the first state is fitted


class Readout(NamedTuple):
    """A readout is a quantity to show the user: a transform of a weighted sum of one block's unknowns."""

    name: str
    block: str
    unit: str = ""
    weights: Array | float = 1.0
    transform: Transform | None = None  # by default the block's


def square(place: slice | Array) -> Any:
    """Return the index that selects these rows and columns of a matrix."""
    return (place, place) if isinstance(place, slice) else np.ix_(place, place)


class Layout:
    """Places the fitted blocks in one vector. Parts of a model that name the same block share it."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = {block.name: block for block in blocks}
        self.places: dict[str, slice] = {}
        self.size = 0
        for name, block in self.blocks.items():
            if block.dynamics is not Dynamics.FIXED:
                self.places[name] = slice(self.size, self.size + len(block.mean))
                self.size += len(block.mean)
        self.mean, self.spread, self.leeway = map(self._gathered, ("mean", "spread", "leeway"))

    def __contains__(self, name: str) -> bool:
        """Whether the block is fitted."""
        return name in self.places

    def place(self, *names: str) -> slice | Array:
        """Return the indices of these blocks. If they follow one another, return a slice, which is faster."""
        places = [self.places[name] for name in names]
        if any(one.stop != following.start for one, following in pairwise(places)):
            return np.r_[tuple(places)]
        return slice(places[0].start, places[-1].stop) if places else slice(0, 0)

    def span(self, *names: str) -> slice:
        """Return the slice of these blocks, which must follow one another."""
        if not isinstance(place := self.place(*names), slice):
            raise ValueError(f"The blocks {names} do not follow one another.")
        return place

    def indices(self, *kinds: Dynamics) -> Array:
        chosen = [place for name, place in self.places.items() if self.blocks[name].dynamics in kinds]
        return np.r_[tuple(chosen)] if chosen else np.zeros(0, int)

    @cached_property
    def moving(self) -> Array:
        """Return the indices of the unknowns whose last step the filter keeps."""
        return self.indices(*MOVING)

    @cached_property
    def moving_place(self) -> slice | Array:
        """Return the same indices as `moving`, but as a slice if they follow one another."""
        return self.place(*(name for name in self.places if self.blocks[name].dynamics in MOVING))

    @cached_property
    def driven(self) -> Array:
        """Return a mask of the unknowns in `moving` that follow the stimulus."""
        return np.isin(self.moving, self.indices(Dynamics.DRIVEN))

    @cached_property
    def fresh(self) -> Array:
        return self.indices(Dynamics.PER_STATE)

    def at(self, vector: Array) -> Point:
        return Point(self, vector[: self.size])

    def point(self, raw: Mapping[str, Array]) -> Point:
        """Return the point where these blocks have these unknowns, and all others are at their means."""
        return Point(self, self.vector(raw))

    def vector(self, raw: Mapping[str, Array]) -> Array:
        """Return the mean vector with these blocks replaced. Blocks that are not fitted here are ignored."""
        vector = self.mean.copy()
        for name in raw.keys() & self.places.keys():
            vector[self.places[name]] = raw[name]
        return vector

    def frozen(self, raw: Mapping[str, Array]) -> Layout:
        """Return a layout of the same blocks, in which these are fixed at these unknowns."""
        return Layout(
            replace(block, mean=raw[name], dynamics=Dynamics.FIXED) if name in raw else block
            for name, block in self.blocks.items()
        )

    def _gathered(self, field: str) -> Array:
        values = np.zeros(self.size)
        for name, place in self.places.items():
            values[place] = getattr(self.blocks[name], field)
        return values


@dataclass(frozen=True)
class Point:
    """A point holds a value for every block."""

    layout: Layout
    vector: Array

    def __getitem__(self, name: str) -> Array:
        """Return a block's values in their natural units, after the transform."""
        block, place = self.layout.blocks[name], self.layout.places.get(name)
        raw = block.mean if place is None else self.vector[place]
        return raw if block.transform is IDENTITY else block.transform.value(raw)

    def raw(self, name: str) -> Array:
        place = self.layout.places.get(name)
        return self.layout.blocks[name].mean if place is None else self.vector[place]

    def number(self, name: str) -> float:
        return self[name].item()

    def named(self) -> dict[str, Array]:
        """Return the unknowns by block name, as a start for another model that shares some blocks."""
        return {name: self.raw(name) for name in self.layout.blocks}

    def moved(self, raw: Mapping[str, Array]) -> Point:
        return self.layout.point(self.named() | dict(raw))

    def add_slopes(self, jacobian: Array, name: str, columns: Array) -> None:
        """Add the derivatives by a block's natural values to the Jacobian, unless the block is fixed."""
        if (place := self.layout.places.get(name)) is not None:
            transform, columns = self.layout.blocks[name].transform, columns.reshape(len(jacobian), -1)
            jacobian[:, place] += (
                columns if transform is IDENTITY else columns * transform.slope(self.vector[place])
            )
