"""Measures how far the stimulus moved in each step."""

from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array

SLOWEST, FASTEST = 0.05, 50.0  # rates, as shares of the typical one


@dataclass(frozen=True)
class Course:
    """Holds the last value of the stimulus and its typical step. NaN means that a value is not known."""

    at: float = np.nan  # the stimulus at the last full fit
    typical: float = np.nan  # its change in a frame

    @classmethod
    def of(cls, first: float, series: Array) -> Course:
        """Start at the value `first`. `series` holds all values that are known in advance."""
        steps = abs(np.diff(series[np.isfinite(series)]))
        return cls(first, float(steps.mean()) if steps.any() else np.nan)

    def rate(self, stimulus: float, frames: int, last: float) -> float:
        """Return the stimulus's rate relative to the typical one, or `last` if that is not known."""
        rate = (stimulus - self.at) / (frames * self.typical)
        if not np.isfinite(rate):
            return last
        return float(np.copysign(np.clip(abs(rate), SLOWEST, FASTEST), rate or last))

    def moved(self, stimulus: float, frames: int, rate: float) -> Course:
        """Return the course after a step that was taken at `rate`."""
        change = (stimulus - self.at) / (frames * rate)
        return replace(
            self, at=stimulus, typical=change if np.isnan(self.typical) and change else self.typical
        )
