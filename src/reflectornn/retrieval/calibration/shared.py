"""Shares one calibration among places on a sample, whose films differ in thickness and slightly in eps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reflectornn.estimation.solver import finished
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.dispersion.free_form import PIXELS_PER_KNOT
from reflectornn.model.dispersion.lines import LINES
from reflectornn.model.instrument.chain import MODEL_ERROR
from reflectornn.model.instrument.exposure import COLOUR, LEVEL
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.settled import SettledStack
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.calibration import RIVAL_MARGIN, Calibration, fit_from
from reflectornn.retrieval.calibration.families import around_baseline
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.calibration.with_baseline import GOOD_BASELINE, baseline_prior
from reflectornn.retrieval.starts.places import ThicknessTable

THINNEST = 0.15  # nm: half of any monolayer
# A film whose eps changes by less than this share from pixel to pixel gets fewer knots, for speed.
SMOOTH, WIDE_KNOTS = 0.05, 10
# Strain shifts a film's lines, and doping bleaches them. Log variances over those of a typical step:
LOCAL_DIFFERENCES = {
    "shift together": -0.5,
    "all shift": -1.5,
    "shift": -4.0,
    "bleach": -4.0,
    "broaden": -3.5,
}
LOCAL_COLOUR = -3.5  # the log weight of what the focus adds at a place to the reference's colour


class SharedCalibration:
    """The stack, the instrument and the film of one calibrated place are the start for all other places."""

    def __init__(self, reference: Start, most: float = 0.0) -> None:
        """The table of thicknesses reaches at least `most` nm."""
        model, point, first = reference.model, reference.calibration.fit.point, reference.first
        self.setup = replace(
            reference.setup,
            baseline=reference.index,
            baseline_std=None,
            is_borrowed=False,
            method="physics",
            network=None,
        )
        eps, lines = (
            reference.index**2,
            point[LINES] if LINES in model.layout and model.film.kind != "conductor" else None,
        )
        is_smooth = abs(np.diff(eps)).max() < SMOOTH * abs(eps).mean()
        film = around_baseline(self.setup, eps, lines, WIDE_KNOTS if is_smooth else PIXELS_PER_KNOT)
        fixed = {x.name: point.raw(x.name) for x in model.instrument.blocks if x.name != MODEL_ERROR}
        self._model = Model(
            film, {SPECTRUM: replace(model.main, sample=SettledStack(model.sample, point))}, fixed
        )
        # What the model missed at the reference, it misses everywhere.
        self._known = {name: point.raw(name) for name in (LEVEL, COLOUR, MODEL_ERROR)}
        self.table = ThicknessTable(self._model, self._model.layout.point(self._known), eps, most)
        self.thickness_share = (
            first.thickness_std / first.thickness
        )  # an error that all places have in common
        self._deviation, self._slope = abs(first.deviation), reference.calibration.rival_slope
        prior = baseline_prior(self._model, GOOD_BASELINE)
        components = [x._replace(spread=2.0) if x.name in LOCAL_DIFFERENCES else x for x in prior.components]
        self._prior = replace(
            prior,
            components=components,
            expected={**prior.expected, **LOCAL_DIFFERENCES, COLOUR: LOCAL_COLOUR},
        )

    def with_its_error(self, state: Estimate) -> Estimate:
        """Add the error of thickness that all places have in common to a state's bar."""
        deviation = float(np.hypot(state.thickness_std, self.thickness_share * state.thickness))
        return replace(state, thickness_std=deviation, thickness_noise=state.thickness_std)

    def start(self, frame: Frame, thicknesses: Sequence[float]) -> Start:
        """Calibrate one place. `thicknesses` are guesses from the table."""
        measurement, fits = Measurement(self._model, frame), []
        for nm in thicknesses:
            known = self._known | {THICKNESS: np.log([nm])}
            fits.append(
                fit_from(measurement, replace(self._prior, mean=self._model.layout.vector(known)), known, 15)
            )
        best, worst = finished(measurement, min(fits)), max(fits)
        start = Start(
            self.setup, frame, calibration=Calibration(measurement, best, self._deviation, self._slope)
        )
        nm, other = (fit.point.number(THICKNESS) for fit in (best, worst))
        if abs(other - nm) > 0.1 * nm and worst.deviance < best.deviance + RIVAL_MARGIN:
            start.doubts.append(
                f"A film of {other:.3g} nm fits this place as well. A wider range would tell."
            )
        return start
