"""Finds when each frame was measured, so that the rate of a thickness can be given in nm/s."""

from dataclasses import dataclass

import numpy as np

from reflectornn.api.times import seconds_in
from reflectornn.measurement.readings import Reading


@dataclass(frozen=True)
class Clock:
    is_replay: bool = False  # whose frames are recorded at a pace that says nothing of the experiment's
    stimulus_unit: str | None = None  # as the user gave it

    def between(self, first: Reading, reading: Reading) -> float:
        """Return the seconds between two readings, or NaN. A stimulus that is a time is used first."""
        if scale := seconds_in(self.stimulus_unit or first.stimulus_unit):
            return scale * float(np.diff(np.array([first.stimulus, reading.stimulus], float))[0])
        return np.nan if self.is_replay else (reading.time or np.nan) - (first.time or np.nan)
