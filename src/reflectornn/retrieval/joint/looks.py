"""Says what each channel of a joint fit shares with the others, and builds one model of them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.measurement.binning import cubics
from reflectornn.model.channel import BARE
from reflectornn.model.companion import Companion, Scope
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.instrument.chain import BEND, ENDS
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import ANGLE, BACK_SIDE, EPS_FACTORS, WARMING, StatedStack
from reflectornn.model.sample.thickness import StatedThickness
from reflectornn.optics.materials import parts_of
from reflectornn.optics.mixtures import mixtures_in
from reflectornn.optics.sampled import SampledStack
from reflectornn.retrieval.calibration.candidates import with_sheet_fixed
from reflectornn.retrieval.calibration.omissions import back_side_is_unknown
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.thickness_scan import Unknowns

SAME_EPS = 0.01  # tables of one material, on other wavelengths, agree to this share


class Stated(NamedTuple):
    """A channel as the user stated it. `instrument` is equal for those that share their detector."""

    number: int
    sample: object
    instrument: object
    setup: Setup
    frame: Frame

    @property
    def stack(self) -> SampledStack:
        assert self.setup.stack is not None
        return self.setup.stack


@dataclass(frozen=True)
class Look:
    """`alone` is its own spectra, with a clear film in the film's place."""

    prefix: str
    setup: Setup
    alone: Measurement
    scopes: Mapping[str, Scope]
    repeats_bare: bool  # whether an earlier channel has the same bare spectrum, which must count once

    @cached_property
    def sample(self) -> StatedStack:
        assert isinstance(self.alone.model.sample, StatedStack)
        return self.alone.model.sample

    @cached_property
    def thickness(self) -> StatedThickness:
        """This is the film's thickness, under its name in the joint model."""
        own = next(x for x in self.sample.thicknesses if x.name == THICKNESS)
        return replace(own, name=self.scopes[THICKNESS].owner + THICKNESS)

    def in_joint(self, frame: Frame) -> Frame:
        return {self.prefix + name: x for name, x in frame.items() if name != BARE or not self.repeats_bare}

    def joint_unknowns(self, own: Mapping[str, Array]) -> Unknowns:
        """Return this look's unknowns under their names in the joint model, without the film's."""
        return {self.scopes[name].owner + name: x for name, x in own.items() if name in self.scopes}

    def own_point(self, joint: Mapping[str, Array]) -> Point:
        names = {name: scope.owner + name for name, scope in self.scopes.items()}
        return self.alone.model.layout.point({name: joint[x] for name, x in names.items() if x in joint})


def looks_of(channels: Sequence[Stated]) -> list[Look]:
    """Return a look for each channel. The first is followed, and its blocks keep their plain names."""
    prefixes = ["", *(f"channel {x.number} " for x in channels[1:])]

    def firsts(same: Callable[[Stated, Stated], bool]) -> list[str]:
        """Return, for each channel, the prefix of the first that is the same in this way."""
        pairs = list(zip(channels, prefixes, strict=True))
        return [next(prefix for other, prefix in pairs if other is x or same(x, other)) for x in channels]

    samples, wafers = firsts(lambda x, y: x.sample == y.sample), firsts(_same_wafer)
    instruments, lights = firsts(lambda x, y: x.instrument == y.instrument), firsts(_same_light)
    angles = firsts(lambda x, y: x.instrument == y.instrument and _beam(x) == _beam(y))
    back_sides = firsts(lambda x, y: x.sample == y.sample and x.instrument == y.instrument)
    bares, looks = firsts(_same_bare), []
    for at, (channel, prefix) in enumerate(zip(channels, prefixes, strict=True)):
        alone, instrument = _alone(channel), instruments[at]
        model, layers = alone.model, bares[prefixes.index(samples[at])]
        exposures = [x.exposure for x in model.channels.values()]
        of_detector = [*(x.name for x in model.instrument.spectrometer.blocks), BEND, *ENDS]
        of_spectra = [name for x in exposures for name in (x.gain, x.wobble, *[x.level] * x.free_scale)]
        assert isinstance(model.sample, StatedStack)
        scopes = {
            **{x: Scope(lights[at], instrument) for x in model.layout.blocks if x not in model.film_blocks},
            **dict.fromkeys(of_detector, Scope(instrument, instrument)),
            **dict.fromkeys(of_spectra, Scope(prefix, instrument)),
            **{x.name: Scope(layers, wafers[at]) for x in model.sample.stated},
            **dict.fromkeys((EPS_FACTORS, WARMING), Scope(wafers[at], wafers[at])),
            THICKNESS: Scope(samples[at]),
            ANGLE: Scope(angles[at], instrument),
            BACK_SIDE: Scope(back_sides[at]),
        }
        looks.append(Look(prefix, channel.setup, alone, scopes, bares[at] != prefix))
    return looks


def film_wavelength(setups: Sequence[Setup]) -> Array:
    """Return the first channel's wavelengths, and the others' where those reach farther or lie closer."""
    known = setups[0].wavelength
    for own in (x.wavelength for x in setups[1:]):
        above = np.searchsorted(known, own).clip(1, len(known) - 1)
        gap = np.minimum(abs(own - known[above - 1]), abs(own - known[above]))
        known = np.union1d(known, own[gap > np.gradient(own)])
    return known


def joined(looks: Sequence[Look], wavelength: Array, film: Film) -> Measurement:
    """Return one measurement of a film on these wavelengths. The first look must be the followed one."""
    first, *others = looks
    companions = [
        Companion(
            x.prefix,
            {name: x.alone.model.channels[name] for name in x.alone.frame},
            x.scopes,
            None
            if np.array_equal(x.setup.wavelength, wavelength)
            else cubics(wavelength, x.setup.wavelength),
        )
        for x in others
    ]
    own = first.setup.wavelength
    pixels = None if len(own) == len(wavelength) else np.searchsorted(wavelength, own)
    frame = {name: spectrum for x in looks for name, spectrum in x.in_joint(x.alone.frame).items()}
    return Measurement(Model(film, first.alone.model.channels, None, companions, pixels), frame)


def _alone(channel: Stated) -> Measurement:
    setup = channel.setup
    stack = channel.stack if setup.baseline is not None else with_sheet_fixed(channel.stack)
    sample = StatedStack(stack, setup.na, None, loose=True, back_side=back_side_is_unknown(setup))
    return setup.measurement(channel.frame, sample, Clear(setup.energy).as_film())


def _beam(channel: Stated) -> tuple[float, str | None]:
    """Psi and delta are of one beam, but turning a polariser may move it."""
    return channel.stack.view.angle, channel.stack.view.polarisation


def _same_light(one: Stated, other: Stated) -> bool:
    first, second = ((x.instrument, x.stack.view, x.setup.na, x.setup.relative) for x in (one, other))
    return first == second


def _same_bare(one: Stated, other: Stated) -> bool:
    if BARE not in one.frame or BARE not in other.frame or not _same_light(one, other):
        return False
    return np.array_equal(one.frame[BARE].values, other.frame[BARE].values) and _same_wafer(one, other)


def _same_wafer(one: Stated, other: Stated) -> bool:
    """Whether their stacks state the same but for the film's thickness."""
    first, second = one.stack, other.stack
    layers = [[x for at, x in enumerate(y.stated_nm) if at != y.film_at] for y in (first, second)]
    return layers[0] == layers[1] and same_materials(first, second)


def same_materials(first: SampledStack, second: SampledStack) -> bool:
    """Whether the same materials lie in the same order, at the wavelengths that the stacks share."""
    if first.film_at != second.film_at or [x is None for x in first.eps] != [x is None for x in second.eps]:
        return False
    if _mixing(first) != _mixing(second):
        return False
    shared = (first.wavelength >= second.wavelength[0]) & (first.wavelength <= second.wavelength[-1])
    return shared.any() and all(
        np.median(abs(np.interp(first.wavelength, second.wavelength, its) / own - 1)[shared]) < SAME_EPS
        for own, its in zip(_plain_eps(first), _plain_eps(second), strict=True)
    )


def _mixing(stack: SampledStack) -> list[dict[str, tuple]]:
    """Return the rules and the stated shares of the mixtures at each place."""
    return [{where: (x.rule, x.share) for where, x in mixtures_in(one).items()} for one in stack.materials]


def _plain_eps(stack: SampledStack) -> list[Array]:
    return [part.nk(stack.wavelength) ** 2 for x in stack.materials if x for part in parts_of(x)]
