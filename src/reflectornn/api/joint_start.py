"""Starts a joint run. If it starts badly, this asks whether its delta follows another convention."""

import math
from collections.abc import Callable

from reflectornn.api.channel_set import ChannelSet
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.view import DELTA
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.joint.calibration import calibrate_jointly
from reflectornn.retrieval.joint.candidates import JointCandidates
from reflectornn.retrieval.joint.disagreement import disagreements, is_outvoted

MOST_NAMED = 3
CONVENTIONS: dict[str, Callable[[Array], Array]] = {
    "360 - delta": lambda delta: 360 - delta,
    "180 - delta": lambda delta: 180 - delta,
    "delta + 180": lambda delta: delta + 180,
}
FAR_BETTER, FAR_LIKELIER = 0.7, 30.0  # a share of the rough chi-squared; in deviance


def started_jointly(stated: ChannelSet) -> tuple[Start, list[str]]:
    """And how each look disagrees with the rest."""
    start, found = _started(stated)
    # At one angle, some absorbing film fits nearly any psi and delta.
    is_unchecked = len({x.setup.view.angle for x in stated.looks}) == 1 and start.model.film.kind != "clear"
    if (start.doubts or any(found) or is_unchecked) and any(
        x.setup.view.measured == DELTA for x in stated.looks
    ):
        _check_convention(stated, start)
    return start, found


def _check_convention(stated: ChannelSet, start: Start) -> None:
    others = {name: stated.with_delta(change) for name, change in CONVENTIONS.items()}
    own, *theirs = (_rough_cost(x) for x in (stated, *others.values()))
    cost, name = min(zip(theirs, others, strict=True))
    if cost > FAR_BETTER * own:
        return
    rival, found = _started(others[name])
    if not any(found) and rival.calibration.deviance < start.calibration.deviance - FAR_LIKELIER:
        raise InputError(
            f"This delta follows another convention: the channels fit far better with {name}. Give that. "
            "Delta is read as Woollam writes it: at 70 degrees, native oxide on silicon has about 175."
        )


def _rough_cost(stated: ChannelSet) -> float:
    found = JointCandidates(stated.looks, stated.film_setup()).search.along_paths
    return found[0].cost if found else math.inf


def _started(stated: ChannelSet) -> tuple[Start, list[str]]:
    """And how each look disagrees with the rest."""
    try:
        calibration = calibrate_jointly(stated.looks, stated.film_setup())
    except ArithmeticError as error:
        raise InputError(f"The channels cannot be fitted: {error}. Check them and their stacks.") from None
    start = Start(stated.looks[0].setup, calibration.measurement.frame, calibration=calibration)
    found = disagreements(stated.looks, calibration)
    if not is_outvoted(found):
        named = [
            f"Channel {stated.names[at]}: {x}" for at, x in sorted(zip(stated.order, found, strict=True)) if x
        ]
        start.doubts = [*named[:MOST_NAMED], *(x for x in start.doubts if x not in found[0])]
    return start, found
