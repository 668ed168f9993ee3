"""Finds which channels of a joint fit disagree with the rest, and whether the rest can do without them."""

from collections.abc import Sequence

from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.first_doubts import NAMES, instrument_doubts
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.joint.looks import Look

OUTVOTED = 0.2  # the share of the channels that may disagree


def disagreements(looks: Sequence[Look], calibration: Calibration) -> list[str]:
    """Say how each channel disagrees. The text is empty for one that agrees."""
    measurement, point, model = calibration.measurement, calibration.fit.point, calibration.model
    owns = [(model, point), *((x.model, x.point(point)) for x in model.members)]
    found = []
    for look, (own, at) in zip(looks, owns, strict=True):
        doubts = own.sample.doubts(at) + instrument_doubts(own, at, look.setup)
        for name in look.alone.frame:
            if look.prefix + name in measurement.frame:
                modelled = measurement.signal(point, channel=look.prefix + name).values
                doubts += trust.fit_doubts(look.alone.frame[name], modelled, NAMES[name])
                if not look.setup.free_scale:
                    doubts += trust.gain_doubts(own.channels[name].exposure.scale(at), NAMES[name])
        found.append(" ".join(doubts))
    return found


def is_outvoted(found: Sequence[str]) -> bool:
    """A channel that misses counts for less, by its misfit. So a few among many leave the film as it is."""
    return sum(map(bool, found)) <= OUTVOTED * len(found)
