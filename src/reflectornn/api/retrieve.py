"""`retrieve` for a finished series, and `Tracker` for one that is still being measured."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.inputs import Run, state_number
from reflectornn.api.options import Options, with_options
from reflectornn.api.starting import started
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.bad_pixels import MISSING, SPIKE
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.result import Parameter, Result, State
from reflectornn.retrieval.starts.random_lines import clearest_state
from reflectornn.retrieval.tracking.series import follow, numerics, run_series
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
    """
    run = Run(wavelength, bare is not None, Options(**options))
    given = run.rows(spectra, "spectra")
    count, given_bare = len(given), run.bare_rows(bare, len(given))
    run.check_noise(count)
    first = state_number(baseline_state, count)
    labels = np.arange(count, dtype=float) if stimulus is None else as_numbers(stimulus, "stimulus")
    if labels.shape != (count,):
        raise InputError(
            f"stimulus must hold one number for each of the {count} states, but it has shape {labels.shape}."
        )

    def bare_at(place: int) -> Array | None:
        return None if bare_rows is None else bare_rows[place % len(bare_rows)]

    def frame_at(place: int) -> Frame:
        fit_bare = bare_rows is not None and len(bare_rows) > 1
        return run.frame(rows[place], bare_at(place), fit_bare, run.noise_at(place))

    with numerics():
        run.adapt(given, given_bare)
        bare_rows = None if given_bare is None else run.without_spikes(given_bare)
        rows = run.without_spikes(given, bare_rows)
        run.check_level(rows, bare_rows)
        if run.baseline is None:
            first = clearest_state(frame_at(place)[SPECTRUM] for place in range(count))
        onward = max(range(first + 1, count), range(first - 1, -1, -1), key=len)
        start = started(run, rows[first], bare_at(first), first, map(frame_at, onward))
        found = dict(
            run_series(start, frame_at, first, np.full(count, np.nan) if stimulus is None else labels)
        )
        estimates = [
            replace(x, doubts=x.doubts or run.level_doubts(rows[place], bare_at(place)))
            for place, x in sorted(found.items())
        ]
    origin = run.on_pixels(estimates[first])[0]
    states = [
        _state(run, start, x, origin, bare_at(place), labels[place]) for place, x in enumerate(estimates)
    ]
    nm, nm_std = (np.array([getattr(x, name) for x in states]) for name in ("thickness", "thickness_std"))
    parameters = start.parameters(estimates, first)
    if THICKNESS in parameters:
        parameters[THICKNESS] = Parameter.of(nm, nm_std, "nm", first)
    causes = dict.fromkeys(name for x in estimates for name in x.budget)
    return Result(
        wavelength=run.wavelength,
        stimulus=labels,
        **{
            name: np.array([getattr(x, name) for x in states])
            for name in ("n", "k", "n_std", "k_std", "dn_std", "dk_std", "fit", "trusted")
        },
        reasons=[state.reasons for state in states],
        thickness=states[first].thickness,
        thickness_std=states[first].thickness_std,
        thicknesses=nm,
        thicknesses_std=nm_std,
        parameters=parameters,
        budget={name: np.array([x.budget.get(name, np.nan) for x in estimates]) for name in causes},
        method=start.method,
        spectra=given,
        bare=given_bare,
        noise=run.noise,
        baseline=run.baseline,
        settings={
            **run.settings(),
            "baseline_state": first,
            **start.findings(estimates),
            "network_unused_because": start.refusal or None,
        },
        stimulus_unit=str(stimulus_unit),
        left_out=_left_out(run, given, given_bare, rows, bare_rows),
        stack=None if run.stack is None else run.stack.tabulated,
    )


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
    ) -> State:
        """The state for the next spectrum, with its own bare spectrum, stimulus and noise if they are
        known.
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
        return _state(self._run, self._start, estimate, self._origin, bare, label)


def _left_out(
    run: Run, given: Array, given_bare: Array | None, rows: Array, bare: Array | None
) -> dict[str, Array]:
    """The pixels of the spectra that the fit could not use, by reason."""
    missing, unused = (
        np.isnan(run.conversion.to_model(*pair)) for pair in ((given, given_bare), (rows, bare))
    )
    return {name: mask for name, mask in ((MISSING, missing), (SPIKE, unused & ~missing)) if mask.any()}


def _only(rows: Array) -> Array:
    if len(rows) != 1:
        raise InputError(f"A Tracker takes one spectrum at a time, not {len(rows)}.")
    return rows[0]


def _state(
    run: Run, start: Start, estimate: Estimate, origin: Array, bare: Array | None, label: float
) -> State:
    """`origin` is the starting state's n + ik."""
    doubts, bins = list(dict.fromkeys(start.doubts + estimate.doubts)), run.setup.detector.bins
    index, deviation = run.on_pixels(estimate)
    of_change = bins.bands_on_pixels(estimate.change_deviation)
    return State(
        wavelength=run.wavelength.copy(),
        n=index.real.copy(),
        k=index.imag.copy(),
        n_std=deviation.real.copy(),
        k_std=deviation.imag.copy(),
        dn=index.real - origin.real,
        dk=index.imag - origin.imag,
        dn_std=of_change.real.copy(),
        dk_std=of_change.imag.copy(),
        fit=run.conversion.to_measured(bins.on_pixels(estimate.modelled), bare),
        trusted=not doubts,
        reasons=" ".join(doubts),
        thickness=estimate.thickness,
        thickness_std=estimate.thickness_std,
        method=start.method,
        stimulus=float(label),
    )
