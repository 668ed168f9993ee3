"""When each state was measured, from which a thickness gets its rate in nm/s."""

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
    """None if it is no unit of time."""
    return SECONDS.get(unit) or SECONDS.get(unit.lower().removesuffix("s") if len(unit) > 2 else "")


def time_of(stimulus: Array | None, unit: str) -> Array | None:
    """In seconds, if the stimulus is a clock."""
    seconds = seconds_in(unit)
    if stimulus is None or not seconds or not (np.isfinite(stimulus).all() and np.all(np.diff(stimulus) > 0)):
        return None
    return stimulus * seconds


def runs_well(stalls: int, steps: int) -> bool:
    """A coarse clock or a file that is saved again stalls now and then, and does the rate no harm."""
    return stalls <= MOST_STALLS * steps


def chosen_time(stimulus: Array | None, unit: str, recorded: Array | None) -> tuple[Array | None, list[str]]:
    """A stimulus that is a time says it best, and otherwise the `recorded` seconds do. Also notes on that."""
    if recorded is None or seconds_in(unit) or not np.isfinite(recorded).all():
        return time_of(stimulus, unit), []
    if not runs_well(int(np.sum(np.diff(recorded) <= 0)), len(recorded) - 1):
        return None, [UNTIMED]
    span = f"{np.ptp(recorded):.4g} s"
    return recorded, [f"Rates are by when the frames were saved or recorded, over {span} in all."]
