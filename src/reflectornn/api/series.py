"""One channel's spectra, checked and cleaned, as frames."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.inputs import Run
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.bad_pixels import MISSING, SPIKE
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.processes.key_frames import DARK
from reflectornn.retrieval.processes.whole_run import WholeRun

NEIGHBOURS = 9


class Series:
    """`rows` and `bare` are `given` and `given_bare` without their spikes, once it is cleaned."""

    def __init__(self, run: Run, spectra: ArrayLike, bare: ArrayLike | None) -> None:
        self.run = run
        self.rows = self.given = run.rows(spectra, "spectra")
        self.bare = self.given_bare = run.bare_rows(bare, len(self.given))
        run.check_noise(len(self.given))

    def clean(self) -> None:
        self.bare = None if self.given_bare is None else self.run.without_spikes(self.given_bare)
        self.rows = self.run.without_spikes(self.given, self.bare)
        self.run.check_level(self.rows, self.bare)

    def bare_at(self, place: int) -> Array | None:
        return None if self.bare is None else self.bare[place % len(self.bare)]

    def frame_at(self, place: int) -> Frame:
        fit_bare = self.bare is not None and len(self.bare) > 1
        return self.run.frame(self.rows[place], self.bare_at(place), fit_bare, self.run.noise_at(place))

    def lit_near(self, place: int) -> int:
        """This state, or if its beam was blocked, the nearest whose was not."""
        near = np.argsort(abs(np.arange(len(self.rows)) - place), kind="stable")[:NEIGHBOURS]
        levels = np.array([self.frame_at(at)[SPECTRUM].values.mean() for at in near.tolist()])
        return int(near[np.argmax(levels > DARK * np.median(levels))])

    def whole(self, frame_at: Callable[[int], Frame], first: int, stimulus: Array | None) -> WholeRun:
        return WholeRun(frame_at, first, np.full(len(self.rows), np.nan) if stimulus is None else stimulus)

    def with_level_doubts(self, estimates: Sequence[Estimate]) -> list[Estimate]:
        return [
            replace(x, doubts=x.doubts or self.run.level_doubts(self.rows[place], self.bare_at(place)))
            for place, x in enumerate(estimates)
        ]

    def left_out(self) -> dict[str, Array]:
        """The pixels of the spectra that the fit could not use, by reason."""
        pairs = (self.given, self.given_bare), (self.rows, self.bare)
        missing, unused = (np.isnan(self.run.conversion.to_model(*pair)) for pair in pairs)
        return {name: mask for name, mask in ((MISSING, missing), (SPIKE, unused & ~missing)) if mask.any()}


def for_each_state(given: ArrayLike | None, count: int, what: str = "stimulus") -> Array | None:
    labels = None if given is None else as_numbers(given, what)
    if labels is not None and labels.shape != (count,):
        raise InputError(
            f"{what} must hold one number for each of the {count} states, but it has shape {labels.shape}."
        )
    return labels
