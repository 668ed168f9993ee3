"""Fits a process to all its key frames at once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.solver import Fit, finished, infer
from reflectornn.model.channel import BARE
from reflectornn.model.sample.stated import EPS_FACTORS
from reflectornn.model.series import Offset, SeriesMeasurement
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import fit_from, or_with_faded_ends
from reflectornn.retrieval.calibration.thickness_bars import raised
from reflectornn.retrieval.processes.amounts import AmountTable
from reflectornn.retrieval.processes.key_frames import Key
from reflectornn.retrieval.processes.process import Process, Variation, of_instrument

AMOUNTS, SCALE_SPREAD, LEAST_SCALE = "amounts", 3.0, -0.7  # the last two are of its log weight
ITERATIONS, REPLACINGS = 20, 2
MOST_EPS_FACTORS = 2.0  # a log weight
LOST = 4.0  # a misfit, over the noise and over that of the frames that fit


@dataclass(frozen=True)
class SeriesFit:
    process: Process
    keys: Sequence[Key]
    starting: int  # the key frame in which every offset is nothing
    pinned: Collection[int]
    variations: Sequence[Variation]
    series: SeriesMeasurement
    fit: Fit

    @classmethod
    def of(
        cls,
        process: Process,
        keys: Sequence[Key],
        amounts: Array,
        start: Mapping[str, Array],
        weights: Mapping[str, float],
        starting: int = 0,
        pinned: Collection[int] = (),
        iterations: int = ITERATIONS,
    ) -> SeriesFit:
        """The amounts of the `pinned` key frames are not fitted."""
        model, with_bare = process.model, sum(BARE in x.frame for x in keys) > 1
        variations = [*of_instrument(with_bare), *process.variations]
        own = {name: x for name, x in start.items() if name in model.layout and name != process.moved[-1]}
        amounts = amounts - amounts[starting] * (process.mixture is not None)
        reach, spread, known = process.reach, 0.0, np.outer(amounts, process.direction)
        if process.is_scale_free:
            # An unknown film's prior pulls toward a small eps, and so a thick film. This one pulls back.
            reach, spread, known = max(rms(amounts), 1.0), SCALE_SPREAD, 0 * known
            own[AMOUNTS] = amounts / reach
        moves = {name: np.array([[reach]]) for name in process.moved}
        offsets = [Offset(AMOUNTS, moves, np.delete(np.eye(len(keys)), list(pinned), 1), spread, LEAST_SCALE)]
        offsets += [x.over(keys, amounts, starting) for x in variations if len(keys) > 1]
        series = SeriesMeasurement(model, [x.frame for x in keys], known, offsets)
        components = [*model.components(process.model_error), *process.components, *series.components()]
        if len(keys) > 1:  # many frames would bend a table without end, to fit what the model lacks
            most = max(weights.get(EPS_FACTORS, 0.0), MOST_EPS_FACTORS)
            components = [x._replace(most=most) if x.name == EPS_FACTORS else x for x in components]
        prior = Prior.of(series.layout, components, process.expected)
        fit = fit_from(series, prior, own, iterations, {**weights, AMOUNTS: 0.0})
        return cls(process, keys, starting, pinned, variations, series, fit)

    def placed(self) -> SeriesFit:
        """Move each key frame to its right fringe. One at a wrong fringe can make the right film lose."""
        best = self
        for _ in range(REPLACINGS):
            if (other := best._replaced()) is None or not other.fit < best.fit:
                break
            best = other
        return best

    def finished(self) -> SeriesFit:
        best = self.placed()
        fit = finished(best.series, or_with_faded_ends(best.series, best.fit))
        return best if fit is best.fit else replace(best, fit=fit)

    def table(self) -> AmountTable:
        return AmountTable(self.process, self.points[self.starting], self.keys[self.starting].frame)

    def with_keys(self, keys: Sequence[Key], starting: int) -> SeriesFit:
        """Refit on other key frames. Each starts at the amount that this fit finds for it."""
        start, amounts = self.points[self.starting], self.table().along([x.frame for x in keys], False)
        return SeriesFit.of(self.process, keys, amounts, start.named(), self.fit.weights, starting)

    def _replaced(self) -> SeriesFit | None:
        """Refit with new amounts for key frames that fit far worse than the others, or return None.

        Such a frame may be at the wrong fringe, and the other frames now show the right one.
        """
        if len(self.keys) < 3 or self.fit.factors is None:
            return None
        is_lost = self.misfits > max(LOST * np.quantile(self.misfits, 0.25), LOST)
        is_lost[[*self.pinned]] = False
        if not is_lost.any():
            return None
        start, amounts, placed = self.points[self.starting], self.amounts, np.flatnonzero(~is_lost)
        table = self.table()
        for at in np.flatnonzero(is_lost).tolist():
            amounts[at] = table.likeliest(
                self.keys[at].frame, self.points[placed[abs(placed - at).argmin()]]
            )[0]
        return SeriesFit.of(
            self.process, self.keys, amounts, start.named(), self.fit.weights, self.starting, self.pinned
        )

    @cached_property
    def points(self) -> list[Point]:
        return [self.series.point_of(at, self.fit.unknowns) for at in range(len(self.keys))]

    @property
    def amounts(self) -> Array:
        return np.array([self.process.amount(x) for x in self.points])

    @cached_property
    def indices(self) -> Array:
        return np.array([self.process.model.film.index(x) for x in self.points])

    @cached_property
    def misfits(self) -> Array:
        """Return each key frame's misfit beyond its noise, divided by that noise."""
        return np.array([x.misfit(point) for x, point in zip(self.series.each, self.points, strict=True)])

    def deviance_of_starting_frame(self) -> float:
        key, start = self.keys[self.starting], self.points[self.starting].named()
        alone = SeriesFit.of(
            self.process, [key], self.amounts[[self.starting]], start, self.fit.weights, pinned=[0]
        )
        return alone.fit.deviance

    def raised_weights(self) -> Array:
        least = [self.process.least.get(x.name, -np.inf) for x in self.fit.prior.components]
        return np.maximum(raised(self.fit), least)

    def cautious_root(self) -> Array:
        """Return a square root of the covariance at the raised weights, plus how far they move the answer."""
        wider = infer(self.series, self.fit.prior.fixed(self.raised_weights()), self.fit.unknowns, 1)
        return np.column_stack([wider.root, wider.unknowns - self.fit.unknowns])
