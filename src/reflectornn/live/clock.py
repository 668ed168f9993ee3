"""When each frame was measured, from which a thickness gets its rate in nm/s."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from reflectornn.api.files import seconds_in
from reflectornn.arrays import Array
from reflectornn.measurement.readings import Reading

MOST_STALLS = 0.1  # the share of frames that may be no later than the one before
UNTIMED = (
    "Too many frames are no later than the one before, as when files are copied, so rates are not in nm/s."
)


@dataclass(frozen=True)
class Clock:
    is_replay: bool = False  # whose frames are recorded at a pace that says nothing of the experiment's
    stimulus_unit: str | None = None  # as the user gave it

    def between(self, first: Reading, reading: Reading) -> float:
        """In seconds; NaN if it is not known. A stimulus that is a time says it best."""
        if scale := seconds_in(self.stimulus_unit or first.stimulus_unit):
            return scale * float(np.diff(np.array([first.stimulus, reading.stimulus], float))[0])
        return np.nan if self.is_replay else (reading.time or np.nan) - (first.time or np.nan)

    def recorded(self, readings: Iterable[Reading], unit: str) -> Array | None:
        """The times of a series, from its first frame; None if they are not the experiment's."""
        if self.is_replay or seconds_in(self.stimulus_unit or unit):
            return None
        moments = np.array([x.time for x in readings])
        return moments - moments[0]


def runs_well(stalls: int, steps: int) -> bool:
    """A coarse clock or a file that is saved again stalls now and then, and does the rate no harm."""
    return stalls <= MOST_STALLS * steps
