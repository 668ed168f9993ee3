"""Follows a solution from frame to frame, by quick fits where they will do."""

from dataclasses import replace

import numpy as np

from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.processes.frame_estimates import estimate_of, other_thickness
from reflectornn.retrieval.processes.frame_fits import FrameFit, fit_frame, of_starting_frame
from reflectornn.retrieval.processes.process import THICKNESS_ALONE
from reflectornn.retrieval.processes.quick_fits import QuickFits
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.tracking.follower import DIVERGED, unknown

MEMORY = 0.8  # of the typical step
JUMP, LEAST_JUMP, LEAST_JUMP_NM = 4.0, 0.3, 10.0  # in typical steps; a share of the thickness


class Frames:
    """`longest_stride` is the most frames from one full fit to the next."""

    def __init__(self, solution: Solution, longest_stride: int) -> None:
        self.solution, self._longest_stride = solution, longest_stride
        self._quick: QuickFits | None = None
        self._since_fit = self._followed = 0
        self._amount = self._step = self._typical_step = 0.0  # of the last good frame
        self._jump = 0.0  # of the last frame, if it was doubted for that
        self.latest: Estimate | None = None  # the last good one

    def under(self, solution: Solution) -> None:
        self.solution, self._quick = solution, None

    def quickly(self, spectrum: Spectrum, place: int) -> Estimate | None:
        """Return the next state without a full fit if that is safe, and otherwise None."""
        if (
            self._quick is None
            or self._since_fit + 1 >= self._longest_stride
            or place == self.solution.starting_place
        ):
            return None
        if (found := self._quick.follow(spectrum, self._amount + self._step)) is None:
            return None
        self._since_fit += 1
        return self._taken(*found)

    def fully(self, frame: Frame, place: int) -> Estimate:
        solution = self.solution
        if frame[SPECTRUM].known.mean() < trust.FEWEST_KNOWN:
            return self._unknown([trust.MOSTLY_MISSING])
        try:
            fitted = self._fit(frame, place)
            estimate = estimate_of(solution, fitted)
            if not np.isfinite(
                [estimate.thickness_std, estimate.deviation.sum(), estimate.modelled.sum()]
            ).all():
                return self._unknown([DIVERGED])
            has_no_rate = solution.process.name == THICKNESS_ALONE and self._longest_stride <= 1
            quick = None if has_no_rate else QuickFits(solution, fitted, estimate)
        except ArithmeticError, np.linalg.LinAlgError:
            return self._unknown([DIVERGED])
        # A film may rightly dim the light by much, so this is asked only of a frame that fits badly.
        if (
            estimate.doubts
            and self.latest
            and (dark := trust.brightness_doubts(frame[SPECTRUM].values, self.latest.modelled))
        ):
            return self._unknown(dark)
        if place == solution.starting_place:
            solution.other_thickness = other_thickness(fitted)
        estimate = estimate if quick is None else quick.estimate
        if doubts := estimate.doubts or self._jump_doubts(estimate.thickness):
            return replace(estimate, doubts=doubts)
        self._quick, self._since_fit = quick, 0
        return self._taken(solution.process.amount(fitted.point), estimate)

    def _fit(self, frame: Frame, place: int) -> FrameFit:
        solution = self.solution
        if place == solution.starting_place:
            return of_starting_frame(solution)
        is_foretold = self._followed > 1 and solution.process.name != THICKNESS_ALONE
        typical = self._typical_step + float(np.median(np.diff(solution.process.grid)))
        weights = self._quick.weights if self._quick and self._since_fit else None
        return fit_frame(
            solution, frame, place, (self._amount + self._step, typical) if is_foretold else None, weights
        )

    def _jump_doubts(self, nm: float) -> list[str]:
        """Return a doubt if the thickness jumps. The jump is trusted once the next frame agrees."""
        process, earlier, self._jump = self.solution.process, self._jump, 0.0
        if self._followed < 3 or self.latest is None or process.name == THICKNESS_ALONE:
            return []
        before = self.latest.thickness
        largest = max(JUMP * self._typical_step * (before if process.mixture else 1), LEAST_JUMP * before)
        if before < LEAST_JUMP_NM or abs(nm - before) < largest or earlier * (nm - before) > 0:
            return []
        self._jump = nm - before
        return [f"The thickness jumps from {before:.4g} to {nm:.4g} nm here. Did the beam slip off the film?"]

    def _taken(self, amount: float, estimate: Estimate) -> Estimate:
        if self._followed:
            step = amount - self._amount
            self._step = (self._step + step) / 2
            self._typical_step = max(MEMORY * self._typical_step, abs(step))
        self._amount, self._followed, self.latest, self._jump = amount, self._followed + 1, estimate, 0.0
        return estimate

    def _unknown(self, doubts: list[str]) -> Estimate:
        return unknown(self.latest or estimate_of(self.solution, of_starting_frame(self.solution)), doubts)
