"""Starts a run. If it starts badly, this asks whether its contrast is defined another way."""

from collections.abc import Iterable
from contextlib import suppress

from reflectornn.api.inputs import Run
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import CONTRASTS
from reflectornn.model.measurement import Frame
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.calibration.without_baseline import MANY_LINES

CORRECTED, FAR_LESS = 0.04, 0.3  # a share of the baseline; a share of that
FAR_LIKELIER = 30.0  # in deviance
NEGATED = "(R0-R)/R0"


def started(
    run: Run, values: Array, bare: Array | None, place: int = 0, onward: Iterable[Frame] = ()
) -> Start:
    start = Start(run.setup, run.first_frame(values, bare, place=place), onward)
    stated = run.conversion.quantity
    if stated not in CONTRASTS or not _is_odd(start):
        return start
    others = [name for name in CONTRASTS if name != stated]
    if run.baseline is None:  # an unknown film can take up any scale, so only the sign can be told
        others = ["contrast" if stated == NEGATED else NEGATED]
    better = {}
    for quantity in others:
        with suppress(InputError):
            (other := run.read_as(quantity)).check_level(values, bare)
            rival = Start(run.setup, other.first_frame(values, bare, place=place))
            if _is_far_better(rival, start):
                better[quantity] = _correction(rival)
    if better:
        name = min(better, key=better.__getitem__)
        formula = "(R-R0)/R0" if name == "contrast" else name
        start.doubts.insert(
            0,
            f"The spectra fit far better as {formula}. If that is how you defined them, give the "
            f"quantity '{name}'.",
        )
    return start


def _is_odd(start: Start) -> bool:
    if start.setup.baseline is None:
        is_metal = (start.index**2).real.mean() < 1  # as a sheet seems to be whose contrast is negated
        return bool(start.doubts or is_metal or start.calibration.line_count >= MANY_LINES)
    return bool(start.doubts) or _correction(start) > CORRECTED


def _is_far_better(rival: Start, start: Start) -> bool:
    if start.setup.baseline is None:  # a change of sign leaves the noise as it is, so deviances compare
        return rival.calibration.deviance < start.calibration.deviance - FAR_LIKELIER
    return not rival.doubts and (bool(start.doubts) or _correction(rival) < FAR_LESS * _correction(start))


def _correction(start: Start) -> float:
    """By what share the baseline had to be corrected."""
    baseline = start.setup.baseline
    return 0.0 if baseline is None else rms(start.index - baseline) / rms(baseline)
