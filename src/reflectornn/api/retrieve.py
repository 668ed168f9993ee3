"""`retrieve` for a finished series, and `Tracker` for one that is still being measured."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.inputs import Run, state_number
from reflectornn.api.options import Options, with_options
from reflectornn.api.results import result_of, state_of
from reflectornn.api.series import Series, stimulus_of
from reflectornn.api.starting import started
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.model.channel import SPECTRUM
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.result import Result, State
from reflectornn.retrieval.starts.random_lines import clearest_state
from reflectornn.retrieval.tracking.series import follow, numerics
from reflectornn.retrieval.tracking.stimulus import Course

BRIGHTEST_FRAME = 3  # times a possible reflectance. Below this a frame is a glitch to flag, not bad input.


@with_options
def retrieve(
    wavelength: ArrayLike,
    spectra: ArrayLike,
    *,
    bare: ArrayLike | None = None,
    baseline_state: int = 0,
    stimulus: ArrayLike | None = None,
    stimulus_unit: str = "",
    time: ArrayLike | None = None,
    **options: Any,
) -> Result:
    """The film's n and k, with error bands, in each state of a series.

    Args:
        wavelength: In nm, in any order.
        spectra: Of shape (state, wavelength), in the order measured. NaN marks a bad pixel.
        bare: The spectrum without the film: one, or one for each state.
        baseline_state: The row of `spectra` to which `baseline` belongs.
        stimulus: A number for each state, such as its temperature. The film is expected to follow it.
        stimulus_unit: Its unit.
        time: Of each state, in seconds. The thickness's rate is then in nm/s.
    """
    series = Series(Run(wavelength, bare is not None, Options(**options)), spectra, bare)
    run, count = series.run, len(series.given)
    first, labels = state_number(baseline_state, count), stimulus_of(stimulus, count)
    with numerics():
        run.adapt(series.given, series.given_bare)
        series.clean()
        if run.baseline is None:
            first = clearest_state(series.frame_at(place)[SPECTRUM] for place in range(count))
        onward = max(range(first + 1, count), range(first - 1, -1, -1), key=len)
        start = started(run, series.rows[first], series.bare_at(first), first, map(series.frame_at, onward))
        estimates = series.followed(start, series.frame_at, first, labels)
    return result_of(series, start, estimates, first, labels, stimulus_unit)


class Tracker:
    """The same retrieval as `retrieve`, with the same keywords, a spectrum at a time.

    `latest` is the newest state, at first that of `baseline_spectrum`. While the film changes slowly, most
    spectra reuse the last full fit, unless `coasts` is set to False.
    """

    coasts = True

    @with_options
    def __init__(
        self,
        wavelength: ArrayLike,
        baseline_spectrum: ArrayLike,
        *,
        bare: ArrayLike | None = None,
        baseline_state: int = 0,
        stimulus: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        """Calibrates on `baseline_spectrum`.

        Args:
            bare: The spectrum without the film. If it has several rows, `baseline_state` says which.
            stimulus: A number for each state, in the order that they come, as far as they are known.
        """
        self._run = run = Run(wavelength, bare is not None, Options(**options))
        self.baseline = run.baseline  # n + ik, in ascending wavelength
        run.check_noise(1)
        values, rows = _only(run.rows(baseline_spectrum, "baseline_spectrum")), run.bare_rows(bare)
        if rows is not None:
            rows = rows[[state_number(baseline_state, len(rows)) if len(rows) > 1 else 0]]
        self._labels, self._count = as_numbers([] if stimulus is None else stimulus, "stimulus").ravel(), 0
        with numerics():
            run.adapt(values[None], rows)
            self._bare = None if rows is None else _only(run.without_spikes(rows))
            run.check_level(values, self._bare)
            self._earlier, values = [values], run.one_without_spikes(values, self._bare, [])
            self._start = started(run, values, self._bare)
            self._follower = follow(self._start, Course.of(self._stimulus(None), self._labels))
            self._origin = run.on_pixels(self._follower.latest)[0]
            self.latest = self._report(self._follower.latest, self._bare, self._stimulus(None))

    def update(
        self,
        spectrum: ArrayLike,
        bare: ArrayLike | None = None,
        *,
        stimulus: float | None = None,
        noise: ArrayLike | None = None,
        time: float | None = None,
    ) -> State:
        """The state for the next spectrum, with its own bare spectrum, stimulus and noise if they are
        known. `time` is in seconds since the first spectrum.
        """
        run, label = self._run, self._stimulus(stimulus)
        values, rows = _only(run.rows(spectrum, "spectrum")), run.bare_rows(bare)
        reference = self._bare if rows is None else _only(run.without_spikes(rows))
        deviations = run.noise_at(0) if (own := run.noise_rows(noise)) is None else _only(own)
        with numerics():
            raw = run.frame(values, reference, False, deviations)[SPECTRUM]
            estimate = self._follower.fixed_gain_update(raw) if self.coasts else None
            if estimate is None:
                run.check_level(values / BRIGHTEST_FRAME, reference)
                cleaned = run.one_without_spikes(values, reference, self._earlier)
                estimate = self._follower.update(
                    run.frame(cleaned, reference, rows is not None, deviations), label
                )
            self._earlier = [values, self._earlier[0]]
            self.latest = self._report(estimate, reference, label)
        return self.latest

    def __copy__(self) -> "Tracker":
        """A tracker that goes on from here, and leaves this one as it is."""
        twin = object.__new__(Tracker)
        vars(twin).update(vars(self), _follower=copy(self._follower))
        return twin

    def _stimulus(self, given: float | None) -> float:
        """NaN if it is not known."""
        if given is None:
            return float(self._labels[self._count]) if self._count < len(self._labels) else np.nan
        if (value := as_numbers(given, "stimulus")).size != 1:
            raise InputError(f"A spectrum has one stimulus, not {value.size}.")
        return value.item()

    def _report(self, estimate: Estimate, bare: Array | None, stimulus: float) -> State:
        label = self._count if np.isnan(stimulus) else stimulus
        self._count += 1
        return state_of(self._run, self._start, estimate, self._origin, bare, label)


def _only(rows: Array) -> Array:
    if len(rows) != 1:
        raise InputError(f"A Tracker takes one spectrum at a time, not {len(rows)}.")
    return rows[0]
