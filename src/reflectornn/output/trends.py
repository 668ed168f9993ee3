"""A trend is a quantity with one number for each state: the thickness, the rate or the share."""

from typing import NamedTuple

import numpy as np

from reflectornn.api.times import seconds_in
from reflectornn.arrays import Array
from reflectornn.output.plotted import stimulus_label
from reflectornn.retrieval.legs import has_stimulus
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.varying import thickness_varies


class Trend(NamedTuple):
    name: str
    label: str
    values: Array
    std: Array


def trends(result: Result) -> list[Trend]:
    """Return the trends that vary in this result."""
    share = f"Share of {result.phases[1].name} (%)" if result.phases else "Share (%)"
    found = [
        ("share", share, result.share, result.share_std, 100),
        ("thickness", "Thickness (nm)", result.thicknesses, result.thicknesses_std, 1),
        ("rate", f"Rate ({result.rate_unit})", result.rate, result.rate_std, 1),
    ]
    return [
        Trend(name, label, factor * values, factor * std)
        for name, label, values, std, factor in found
        if values is not None and std is not None and len(values) > 1 and np.isfinite(values).any()
        if name != "thickness" or thickness_varies(result)
    ]


def against(result: Result, trend: str = "") -> tuple[Array, str]:
    """Return the states' positions on an axis, and its label. Use the stimulus, the time, or their numbers.

    A rate in nm/s goes against time, unless the stimulus is itself a clock.
    """
    stimulus, unit, time = result.stimulus, result.stimulus_unit, result.time
    serves = has_stimulus(stimulus, unit) and np.isfinite(stimulus).all()
    if time is not None and np.isfinite(time).all() and np.ptp(time) > 0:
        varies = serves and np.ptp(stimulus) > 0
        if varies and seconds_in(unit):
            return stimulus, f"Time ({unit})"
        if trend == "rate" or not varies:
            return time, "Time (s)"
    if serves and (np.ptp(stimulus) > 0 or len(stimulus) == 1):
        return stimulus, stimulus_label(stimulus, unit)
    return np.arange(len(stimulus)), "State"
