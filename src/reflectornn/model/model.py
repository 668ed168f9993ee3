"""A film, seen through channels that share their blocks by name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.parameters import Layout, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.model.channel import SPECTRUM, Channel, FilmAt
from reflectornn.model.dispersion.film import Film
from reflectornn.model.instrument.signal import Signal
from reflectornn.model.sample.sample import Sample


class Model:
    """`fixed` holds blocks at these unknowns. `sample` and `instrument` are the first channel's."""

    def __init__(
        self, film: Film, channels: Mapping[str, Channel], fixed: Mapping[str, Array] | None = None
    ) -> None:
        self.film, self.channels, self.fixed = film, channels, fixed or {}
        self.main = channels[SPECTRUM]
        self.sample, self.instrument = self.main.sample, self.main.instrument
        parts = [part for x in channels.values() for part in (x.sample, x.instrument, x.exposure)]
        self.layout = Layout(block for part in (*parts, film) for block in part.blocks).frozen(self.fixed)
        self.film_blocks = tuple(block.name for block in film.blocks)
        self.film_place = self.layout.span(*self.film_blocks)
        self._memos = {name: Memo() for name in channels}

    def with_film(self, film: Film) -> "Model":
        return Model(film, self.channels, self.fixed)

    def with_sample(self, sample: Sample) -> "Model":
        channels = {name: replace(x, sample=sample) for name, x in self.channels.items()}
        return Model(self.film, channels, self.fixed)

    def signal(self, channel: str, point: Point, eps: Array) -> Signal:
        film = FilmAt(eps, self.film_place, lambda: self.film.derivatives(point))
        return self._memos[channel](lambda *_: self.channels[channel].signal(point, film), point.vector, eps)

    def without_film(self, point: Point) -> Array:
        """What the first channel would show of the bare stack."""
        return self.main.signal(point, None).values

    def components(self, model_error: float = 1.5) -> list[Component]:
        """Of all but the film, in the first state."""
        exposures = {one.name: one for x in self.channels.values() for one in x.exposure.components()}
        return [*self.sample.components(), *self.instrument.components(model_error), *exposures.values()]

    def readouts(self, channels: Iterable[str]) -> list[Readout]:
        """Of all that is fitted, with these channels."""
        exposures = [self.channels[name].exposure for name in channels]
        parts: list[Any] = [self.sample, *exposures, self.instrument, *self.film.terms]
        return list({x.name: x for part in parts for x in part.readouts() if x.block in self.layout}.values())
