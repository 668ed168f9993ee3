"""When each frame was measured, from which a thickness gets its rate in nm/s."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.stimulus import UNITS

SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0}


@dataclass(frozen=True)
class Clock:
    is_replay: bool = False  # whose frames are recorded at a pace that says nothing of the experiment's
    stimulus_unit: str | None = None  # as the user gave it

    def moment(self, reading: Reading) -> float:
        """In seconds, from any origin; NaN if it is not known. A stimulus that is a time says it best."""
        if scale := self._scale(reading.stimulus_unit):
            return np.nan if reading.stimulus is None else scale * reading.stimulus
        return np.nan if self.is_replay or reading.time is None else reading.time

    def times(self, readings: list[Reading], stimulus: Array | None, unit: str) -> Array | None:
        """Of a whole series, from its first frame; None unless each frame is later than the last."""
        scale = self._scale(unit)
        moments = (
            scale * stimulus if scale and stimulus is not None else np.array([*map(self.moment, readings)])
        )
        return moments - moments[0] if np.isfinite(moments).all() and (np.diff(moments) > 0).all() else None

    def _scale(self, unit: str) -> float | None:
        return SECONDS.get(UNITS.get((self.stimulus_unit or unit).lower(), ("",))[0])
