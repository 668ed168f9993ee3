"""A model is a film and the channels that measure it. The channels share their blocks by name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.parameters import Layout, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.model.channel import BARE, SPECTRUM, Channel, FilmAt
from reflectornn.model.companion import Companion, pooled
from reflectornn.model.dispersion.cropped import CroppedFilm
from reflectornn.model.dispersion.film import Film
from reflectornn.model.instrument.signal import Signal
from reflectornn.model.sample.sample import THICKNESS, Sample


class Member(NamedTuple):
    """Holds a companion and its own model, whose unknowns lie at `columns` of the joint model's."""

    companion: Companion
    model: Model
    columns: Array

    def point(self, joint: Point) -> Point:
        return self.model.layout.at(joint.vector[self.columns])


class Model:
    """`fixed` holds blocks at these unknowns. `sample` and `instrument` are the first channel's.

    With `companions`, the `whole` film may have more wavelengths, of which that channel's are `pixels`.
    """

    def __init__(
        self,
        whole: Film,
        channels: Mapping[str, Channel],
        fixed: Mapping[str, Array] | None = None,
        companions: Sequence[Companion] = (),
        pixels: Array | None = None,
    ) -> None:
        self.whole, self.film = whole, whole if pixels is None else CroppedFilm.of(whole, pixels)
        self.channels, self.fixed, self._joint = channels, fixed or {}, (companions, pixels)
        self.main = channels[SPECTRUM]
        self.sample, self.instrument = self.main.sample, self.main.instrument
        parts = [part for x in channels.values() for part in (x.sample, x.instrument, x.exposure)]
        blocks = {block.name: block for part in parts for block in part.blocks}
        self.film_blocks = tuple(block.name for block in whole.blocks)
        models = [(x, Model(whole, x.channels)) for x in companions]
        for companion, model in models:
            for name in (name for name in model.layout.blocks if name not in self.film_blocks):
                joint = companion.joint_name(name)
                blocks.setdefault(joint, replace(model.layout.blocks[name], name=joint))
        self.thickness_blocks = [THICKNESS, *(x.joint_name(THICKNESS) for x in companions)]
        # What never changes comes first, where the solver can eliminate it, and all that moves comes last.
        ordered = sorted(blocks.values(), key=lambda block: block.dynamics.value)
        self.layout: Layout = Layout([*ordered, *whole.blocks]).frozen(self.fixed)
        self.film_place = self.layout.span(*self.film_blocks)
        self.members = [
            Member(x, model, np.r_[self.layout.place(*map(x.joint_name, model.layout.places))])
            for x, model in models
        ]
        # By its name in a frame, a companion's channel
        self.others = {
            x.companion.prefix + name: (x, name) for x in self.members for name in x.model.channels
        }
        self._memos = {name: Memo() for name in (*channels, *self.others)}

    def with_film(self, whole: Film) -> Model:
        return Model(whole, self.channels, self.fixed, *self._joint)

    def with_sample(self, sample: Sample) -> Model:
        channels = {name: replace(x, sample=sample) for name, x in self.channels.items()}
        return Model(self.whole, channels, self.fixed, *self._joint)

    def signal(self, channel: str, point: Point, eps: Array) -> Signal:
        film = FilmAt(eps, self.film_place, lambda: self.film.derivatives(point))
        return self._memos[channel](lambda *_: self.channels[channel].signal(point, film), point.vector, eps)

    def signal_of_other(self, name: str, point: Point) -> Signal:
        """Return a companion channel's signal. Its derivatives are by that member's own unknowns."""
        (member, channel), whole = self.others[name], self.whole

        def work(_: Array) -> Signal:
            eps, onto = whole.permittivity(point), member.companion.resampling

            def derivatives() -> Array:
                parts = whole.derivatives(point)
                return parts if onto is None else np.array([onto @ part for part in parts])

            film = FilmAt(eps if onto is None else onto @ eps, member.model.film_place, derivatives)
            return member.model.channels[channel].signal(member.point(point), film)

        return self._memos[name](work, point.vector)

    def without_film(self, point: Point) -> Array:
        """Return the spectrum that the first channel would measure on the bare stack."""
        return self.main.signal(point, None).values

    def components(self, model_error: float = 1.5) -> list[Component]:
        """Return the first state's variance components, for everything except the film."""

        def of(model: Model, _: str) -> list[Component]:
            exposures = [one for x in model.channels.values() for one in x.exposure.components()]
            return [*model.sample.components(), *model.instrument.components(model_error), *exposures]

        return self._pooled(of)

    def changes(self, seen: Collection[str]) -> list[Component]:
        """Return a later state's variance components, except the film's. `seen` names its channels."""

        def of(model: Model, prefix: str) -> list[Component]:
            exposure, with_bare = model.main.exposure, prefix + BARE in seen
            if prefix + SPECTRUM not in seen:
                return []
            found = [*exposure.changes(), exposure.drift(with_bare), *model.instrument.drift()]
            return found + (
                [*model.channels[BARE].exposure.changes(), *model.sample.drift()] if with_bare else []
            )

        return self._pooled(of)

    def readouts(self, seen: Collection[str]) -> list[Readout]:
        """Return the readouts of everything that is fitted when the channels in `seen` are measured."""
        exposures = [x.exposure for name, x in self.channels.items() if name in seen]
        parts: list[Any] = [self.sample, *exposures, self.instrument, *self.film.terms]
        found = [x for part in parts for x in part.readouts() if x.block in self.layout]
        for companion, model, _ in self.members:
            found += [
                x._replace(name=companion.scopes[x.block].owner + x.name, block=companion.joint_name(x.block))
                for x in model.readouts([name for name in model.channels if companion.prefix + name in seen])
                if x.block in companion.scopes
            ]
        return list({x.name: x for x in found}.values())

    def _pooled(self, of: Callable[[Model, str], list[Component]]) -> list[Component]:
        models = [(self, "", {}), *((x.model, x.companion.prefix, x.companion.scopes) for x in self.members)]
        return pooled(
            (component, scopes)
            for model, prefix, scopes in models
            for component in of(model, prefix)
            if all(name in model.layout for name in component.blocks)
        )
