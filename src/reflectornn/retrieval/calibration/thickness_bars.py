"""Widens a thickness's error bar. It depends on too many uncertain weights to average over them in turn."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.solver import Fit, infer
from reflectornn.estimation.tangent import Tangent
from reflectornn.model.dispersion.film import CHANGE
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.calibration.calibration import Calibration

LEAST_WEIGHT, RAISED_WEIGHTS = -3.0, 1.0  # log weights


def raised(fit: Fit) -> Array:
    """Return raised log weights, with which the sample and the instrument are less simple than they seem."""
    return np.maximum(fit.log_weights, fit.prior.centre + LEAST_WEIGHT) + RAISED_WEIGHTS


def nm_of_weights(calibration: Calibration) -> dict[str, float]:
    """Return the deviation that each thickness gains if the stack and the instrument have raised weights."""
    fit, layout = calibration.fit, calibration.model.layout
    gained, prior = dict.fromkeys(calibration.model.thickness_blocks, 0.0), fit.prior
    if not any(name in layout for name in gained):
        return gained
    weights = np.where(
        prior.members(CHANGE) | [x.name == THICKNESS for x in prior.components], fit.log_weights, raised(fit)
    )
    other, counted = (
        infer(Tangent(calibration.measurement, fit.point), prior.fixed(weights), fit.unknowns, 1),
        fit.covariance_of_weights,
    )
    for name, place in ((name, layout.places[name]) for name in gained if name in layout):
        wider = np.sum(other.root[place] ** 2) - np.sum(fit.root[place] ** 2) - counted[place, place].item()
        slope = layout.blocks[name].transform.slope(fit.point.raw(name)).item()
        moved = other.point.number(name) - fit.point.number(name)
        gained[name] = float(np.hypot(moved, slope * np.sqrt(max(wider, 0))))
    return gained
