"""`retrieve` for a finished series, and `Tracker` for one that is still being measured."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.inputs import Run, state_number
from reflectornn.api.options import Options, with_options
from reflectornn.api.results import phases_of, rate_row, result_of, state_of
from reflectornn.api.series import Series, for_each_state
from reflectornn.api.starting import started
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.model.channel import SPECTRUM
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.processes.live_run import LiveRun
from reflectornn.retrieval.rates import TrailingRate
from reflectornn.retrieval.result import Phase, Result, State
from reflectornn.retrieval.starts.random_lines import clearest_state
from reflectornn.retrieval.tracking.series import numerics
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
    progress: Callable[[int, int], object] = lambda done, total: None,
    **options: Any,
) -> Result:
    """Retrieve the film's n and k, with error bands, in each state of a series.

    Args:
        wavelength: In nm, in any order.
        spectra: Of shape (state, wavelength), in the order measured. NaN marks a bad pixel.
        bare: The spectrum without the film: one, or one for each state.
        baseline_state: The row of `spectra` to which `baseline` belongs.
        stimulus: A number for each state, such as its temperature. The film is expected to follow it.
        stimulus_unit: Its unit.
        time: The time of each state, in seconds. The thickness's rate is then in nm/s.
        progress: Gets the number of states that are done, and of all states. It may start again from 1.
    """
    series = Series(Run(wavelength, bare is not None, Options(**options)), spectra, bare)
    run, count = series.run, len(series.given)
    first, labels = state_number(baseline_state, count), for_each_state(stimulus, count)
    if (seconds := for_each_state(time, count, "time")) is not None and not np.isfinite(seconds).all():
        raise InputError("time must be a number of seconds for each state.")
    with numerics():
        run.adapt(series.given, series.given_bare, is_whole=True)
        series.clean()
        if not run.setup.vary_index and run.setup.vary_thickness:
            first = series.lit_near(first)
        elif run.baseline is None and not run.setup.vary_thickness:
            first = clearest_state(series.frame_at(place)[SPECTRUM] for place in range(count))
        starting = run.first_frame(series.rows[first], series.bare_at(first), place=first)
        whole = series.whole(
            lambda place: starting if place == first else series.frame_at(place), first, labels
        )
        whole, start = whole._replace(progress=progress), None
        if run.setup.vary_index:
            longer = max(range(first + 1, count), range(first - 1, -1, -1), key=len)
            onward = map(series.frame_at, longer)
            start = started(
                run,
                series.rows[first],
                series.bare_at(first),
                first,
                () if run.setup.vary_thickness else onward,
            )
        solution, estimates = whole.with_one_index(run.setup) if start is None else whole.from_start(start)
        return result_of(
            series,
            start,
            solution,
            series.with_level_doubts(estimates),
            first,
            labels,
            stimulus_unit,
            seconds,
        )


class Tracker:
    """Retrieves n and k one spectrum at a time. It takes the keywords of `retrieve`.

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
            self._start = started(run, values, self._bare) if run.setup.vary_index else None
            course = Course.of(self._stimulus(None), self._labels)
            self._live = LiveRun(run.setup, run.first_frame(values, self._bare), self._start, course)
            first, self._rate, self.rate_unit = self._live.first, TrailingRate(np.zeros((0, 4))), ""
            self._origin = run.on_pixels(first.index, first.deviation)[0]
            self.latest = self._report(first, self._bare, self._stimulus(None), 0.0)

    @property
    def phases(self) -> list[Phase]:
        """As in a Result, as far as they are known yet."""
        with numerics():
            return phases_of(self._run, self._live.solution)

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
        unit = "nm/state" if time is None else "nm/s"
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise InputError(f"time must be a number of seconds, not {time!r}.")
        if run.setup.vary_thickness and self.rate_unit not in ("", unit):
            raise InputError(
                "Give a time with every spectrum or with none, since the rate is taken along it."
            )
        self.rate_unit = unit if run.setup.vary_thickness else ""
        values, rows = _only(run.rows(spectrum, "spectrum")), run.bare_rows(bare)
        reference = self._bare if rows is None else _only(run.without_spikes(rows))
        deviations = run.noise_at(0) if (own := run.noise_rows(noise)) is None else _only(own)
        with numerics():
            raw = run.frame(values, reference, False, deviations)[SPECTRUM]
            estimate = self._live.quickly(raw) if self.coasts else None
            if estimate is None:
                run.check_level(values / BRIGHTEST_FRAME, reference)
                cleaned = run.one_without_spikes(values, reference, self._earlier)
                estimate = self._live.fully(
                    run.frame(cleaned, reference, rows is not None, deviations), label
                )
            self._earlier = [values, self._earlier[0]]
            self.latest = self._report(estimate, reference, label, time)
        return self.latest

    def __copy__(self) -> Tracker:
        """A tracker that goes on from here, and leaves this one as it is."""
        twin = object.__new__(Tracker)
        vars(twin).update(vars(self), _live=copy(self._live))
        return twin

    def _stimulus(self, given: float | None) -> float:
        """NaN if it is not known."""
        if given is None:
            return float(self._labels[self._count]) if self._count < len(self._labels) else np.nan
        if (value := as_numbers(given, "stimulus")).size != 1:
            raise InputError(f"A spectrum has one stimulus, not {value.size}.")
        return value.item()

    def _report(self, estimate: Estimate, bare: Array | None, stimulus: float, time: float | None) -> State:
        label, source = self._count if np.isnan(stimulus) else stimulus, self._live.solution or self._start
        assert source is not None
        state = state_of(self._run, self._start, source.method, estimate, self._origin, bare, label)
        if self._run.setup.vary_thickness and state.trusted:
            self._rate = self._rate.after(rate_row(self._count if time is None else time, estimate))
            state = replace(state, rate=self._rate.rate, rate_std=self._rate.deviation)
        self._count += 1
        return state


def _only(rows: Array) -> Array:
    if len(rows) != 1:
        raise InputError(f"A Tracker takes one spectrum at a time, not {len(rows)}.")
    return rows[0]
