"""Holds what all methods share. A state that is not trusted has no effect on the next."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking.steps import Step

DIVERGED = "The fit diverged. Check this spectrum."


class Follower(ABC):
    """Checks each frame, solves it, and remembers the last good one."""

    def __init__(self, start: Start) -> None:
        self.start, self.model, self.step = start, start.model, start.step
        self.latest = start.first
        self._spectrum = start.step.measurement.spectrum
        self._memory: Array | None = None

    def fixed_gain_update(self, spectrum: Spectrum) -> Estimate | None:
        """Return the next state without a full fit if that is safe. None means that it needs `update`."""
        return None

    def update(self, frame: Frame, stimulus: float = np.nan) -> Estimate:
        """Return the next state's estimate. `step` advances only if the smoother can revise the state."""
        if doubts := trust.frame_doubts(
            frame[SPECTRUM], self._spectrum, self.start.without_film, self.start.is_sheet
        ):
            return unknown(self.latest, doubts)
        try:
            estimate, step, memory = self._solve(frame, stimulus)
        except ArithmeticError:
            return unknown(self.latest, [DIVERGED])
        if not all(np.isfinite(x).all() for x in (estimate.index, estimate.deviation, estimate.modelled)):
            return unknown(self.latest, [DIVERGED])
        if not estimate.doubts:
            self.latest, self.step, self._spectrum, self._memory = estimate, step, frame[SPECTRUM], memory
        return estimate

    @abstractmethod
    def _solve(self, frame: Frame, stimulus: float) -> tuple[Estimate, Step, Array | None]:
        """Return the estimate, the filter's step, and the network's memory after this frame."""


def unknown(last_good: Estimate, doubts: list[str]) -> Estimate:
    """Return the last good estimate in place of a failed one, with bands as wide as its values."""
    wide = abs(last_good.index) * (1 + 1j)
    return replace(last_good, deviation=wide, change_deviation=wide, budget={}, doubts=doubts)
