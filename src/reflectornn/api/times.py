"""Finds when each state was measured, so that the rate of a thickness can be given in nm/s."""

import numpy as np

from reflectornn.arrays import Array

SECONDS = {
    "ms": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "second": 1.0,
    "min": 60.0,
    "minute": 60.0,
    "h": 3600.0,
    "hour": 3600.0,
}
MOST_STALLS = 0.1  # the share of frames that may be no later than the one before
UNTIMED = (
    "Too many frames are no later than the one before, as when files are copied, so rates are not in nm/s."
)


def seconds_in(unit: str) -> float | None:
    """Return the number of seconds in this unit, or None if it is not a unit of time."""
    return SECONDS.get(unit) or SECONDS.get(unit.lower().removesuffix("s") if len(unit) > 2 else "")


def time_of(stimulus: Array | None, unit: str) -> Array | None:
    """Return the stimulus in seconds if it is a time that always increases, and otherwise None."""
    seconds = seconds_in(unit)
    if stimulus is None or not seconds or not (np.isfinite(stimulus).all() and np.all(np.diff(stimulus) > 0)):
        return None
    return stimulus * seconds


def runs_well(stalls: int, steps: int) -> bool:
    """Whether the clock stalls rarely. A coarse clock or a file saved again does that, and it is harmless."""
    return stalls <= MOST_STALLS * steps


def chosen_time(stimulus: Array | None, unit: str, recorded: Array | None) -> tuple[Array | None, list[str]]:
    """Return each state's time, and notes on it. A stimulus that is a time wins over `recorded` seconds."""
    if recorded is None or seconds_in(unit) or not np.isfinite(recorded).all():
        return time_of(stimulus, unit), []
    if not runs_well(int(np.sum(np.diff(recorded) <= 0)), len(recorded) - 1):
        return None, [UNTIMED]
    span = f"{np.ptp(recorded):.4g} s"
    return recorded, [f"Rates are by when the frames were saved or recorded, over {span} in all."]
