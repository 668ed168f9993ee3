"""Checks the channels of a joint retrieval against each other, and puts them in the retrieval's terms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.channel import Channel
from reflectornn.api.inputs import Run, state_number
from reflectornn.api.options import Options
from reflectornn.api.series import Series
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.binning import ENOUGH_BINS, FEWEST_BINS, Bins
from reflectornn.model.detector import Detector
from reflectornn.model.measurement import Frame
from reflectornn.optics.stack import Stack
from reflectornn.optics.view import DELTA
from reflectornn.retrieval.joint.looks import Stated, film_wavelength, looks_of, same_materials
from reflectornn.retrieval.setup import Setup

MOST_CHANNELS, MANY_CHANNELS = 200, 8  # from the second on, each is binned as far as it loses nothing
SYMBOLS = {"reflectance": "R", "transmittance": "T"}


class ChannelSet:
    """Its lists are in the order given. `order` starts with the channel that is followed, as `looks` does."""

    def __init__(self, channels: Sequence[Channel], options: Options, baseline_state: int) -> None:
        _check_kind(channels)
        self._settings = options, baseline_state
        self.given, self.names, self.series = channels, [_name(at, x) for at, x in enumerate(channels)], []
        for at, channel in enumerate(channels):
            with self.blaming(at):
                own = {
                    name: getattr(channel, name)
                    for name in ("quantity", "na", "angle", "polarisation", "noise")
                }
                stated = replace(options, stack=_stack_of(channel, channels), **own)
                run = Run(channel.wavelength, channel.bare is not None, stated, is_channel=True)
                self.series.append(Series(run, channel.spectra, channel.bare))
        counts = [len(x.given) for x in self.series]
        self.states = max(counts)
        if odd := [at for at, count in enumerate(counts) if count not in (1, self.states)]:
            raise InputError(
                f"Channel {self.names[odd[0]]} has {counts[odd[0]]} states, but channel "
                f"{self.names[counts.index(self.states)]} has {self.states}. A channel has every state, or "
                "one spectrum, of the starting state."
            )
        self.first = state_number(baseline_state, self.states)
        # The checks of a frame are made for a spectrum that does not wrap.
        followed = min(
            range(len(counts)), key=lambda at: (-counts[at], self.series[at].run.view.measured == DELTA)
        )
        self.order = [followed, *(at for at in range(len(counts)) if at != followed)]
        self._check_together()
        self._adapt()
        self.looks = looks_of([self._stated(at) for at in self.order])

    @property
    def followed(self) -> Series:
        return self.series[self.order[0]]

    def with_delta(self, change: Callable[[Array], Array]) -> ChannelSet:
        """The same, with every delta passed through `change`."""

        def changed(values: ArrayLike | None) -> Any:
            return None if values is None else change(as_numbers(values, "delta")) % 360

        channels = [
            replace(x, spectra=changed(x.spectra), bare=changed(x.bare))
            if y.run.view.measured == DELTA
            else x
            for x, y in zip(self.given, self.series, strict=True)
        ]
        return ChannelSet(channels, *self._settings)

    @contextmanager
    def blaming(self, at: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"Channel {self.names[at]}: {error}") from None

    def frame_at(self, place: int) -> Frame:
        """Of the channels that have every state."""
        pairs = [(x, self.series[at]) for x, at in zip(self.looks, self.order, strict=True)]
        frames = [x.in_joint(y.frame_at(place)) for x, y in pairs if len(y.given) == self.states]
        return {name: x for frame in frames for name, x in frame.items()}

    def film_setup(self) -> Setup:
        """The followed channel's, on the film's wavelengths."""
        setups = [x.setup for x in self.looks]
        wavelength, tables = film_wavelength(setups), {}
        if len(wavelength) == len(setups[0].wavelength):
            return setups[0]
        known, places = np.unique(np.concatenate([x.wavelength for x in setups]), return_index=True)
        for name in ("baseline", "baseline_std"):
            if getattr(setups[0], name) is not None:
                values = np.concatenate([getattr(x, name) for x in setups])[places]
                tables[name] = np.interp(wavelength, known, values)
        return replace(setups[0], detector=Detector(Bins.of(wavelength)), stack=None, **tables)

    def _check_together(self) -> None:
        first, firsts = self.series[self.order[0]].run, dict[str, int]()
        for at, (channel, run) in enumerate(zip(self.given, (x.run for x in self.series), strict=True)):
            own, its = run.wavelength, first.wavelength
            if own[0] >= its[-1] or own[-1] <= its[0]:
                raise InputError(
                    f"Channel {self.names[at]} ({own[0]:g}-{own[-1]:g} nm) and channel "
                    f"{self.names[self.order[0]]} ({its[0]:g}-{its[-1]:g} nm) have no wavelengths in common. "
                    "Retrieve them apart."
                )
            other = at if channel.sample is None else firsts.setdefault(channel.sample, at)
            stack, others = run.stack, self.series[other].run.stack
            assert stack is not None and others is not None
            if other != at and not (stack.stated_nm == others.stated_nm and same_materials(stack, others)):
                raise InputError(
                    f"Channels {self.names[other]} and {self.names[at]} are of one sample, but their stacks "
                    f"differ: '{others.description}' and '{stack.description}'."
                )

    def _instrument(self, at: int) -> tuple[object, ...]:
        """Other wavelengths mean another spectrometer, and an ellipsometer is no reflectometer."""
        run = self.series[at].run
        return self.given[at].instrument, run.view.is_ellipsometric, run.wavelength.tobytes()

    def _adapt(self) -> None:
        """The channels of one instrument get the finest bins that any needs, and the median smoothing."""
        enough = FEWEST_BINS if len(self.series) >= MANY_CHANNELS else ENOUGH_BINS
        found: dict[object, list[Detector]] = {}
        for at, x in enumerate(self.series):
            found.setdefault(self._instrument(at), []).append(
                x.run.detector_for(x.given, x.given_bare, enough)
            )
        for at, x in enumerate(self.series):
            detectors = sorted(found[self._instrument(at)], key=lambda one: one.smoothing.length)
            bins = max((one.bins for one in detectors), key=lambda one: len(one.starts))
            x.run.use(Detector(bins, detectors[len(detectors) // 2].smoothing))
            with self.blaming(at):
                x.clean()

    def _stated(self, at: int) -> Stated:
        series, sample = self.series[at], self.given[at].sample
        place = self.first % len(series.given)
        with self.blaming(at):
            frame = series.run.first_frame(series.rows[place], series.bare_at(place), place=place)
        return Stated(at + 1, at if sample is None else sample, self._instrument(at), series.run.setup, frame)


def _check_kind(channels: object) -> None:
    if (
        not isinstance(channels, Sequence)
        or not channels
        or not all(isinstance(x, Channel) for x in channels)
    ):
        raise InputError("channels must be a list of Channel(wavelength, spectra, stack=...).")
    if len(channels) > MOST_CHANNELS:
        raise InputError(f"There are {len(channels):,} channels; the limit is {MOST_CHANNELS}.")
    for name in (x for one in channels for x in (one.sample, one.instrument)):
        if not isinstance(name, str | None):
            raise InputError(f"The name of a sample or an instrument must be text, not {name!r}.")


def _stack_of(channel: Channel, channels: Sequence[Channel]) -> Stack | str:
    same = [channel, *(x for x in channels if x.sample == channel.sample is not None)]
    if (stack := next((x.stack for x in same if x.stack is not None), None)) is None:
        raise InputError(
            f"it needs a stack, such as {EXAMPLE}. If its layers are not known, retrieve the other channels "
            "first, and give that result to `retrieve` as the baseline."
        )
    return stack


def _name(at: int, channel: Channel) -> str:
    quantity = str(channel.quantity).strip().lower()
    light = f"{channel.polarisation or ''} at {channel.angle} degrees" if channel.angle else ""
    words = " ".join(f"{SYMBOLS.get(quantity, quantity)} {light}".replace(".0 ", " ").split())
    return f"{at + 1} ({', '.join(filter(None, [channel.sample, words]))})"
