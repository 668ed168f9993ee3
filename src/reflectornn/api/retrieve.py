"""`retrieve` for a finished series, and `Tracker` for one that is still being measured."""

from copy import copy
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.inputs import Baseline, Run, state_number
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.bad_pixels import MISSING, SPIKE
from reflectornn.optics.stack import Stack
from reflectornn.retrieval.estimates import Estimate
from reflectornn.retrieval.film_search import clearest_state
from reflectornn.retrieval.result import Result, State
from reflectornn.retrieval.series import follow, numerics, run_series
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.start import Start

BRIGHTEST_FRAME = 3  # times a possible reflectance. Below this a frame is a glitch to flag, not bad input.


def retrieve(
    wavelength: ArrayLike,
    spectra: ArrayLike,
    *,
    bare: ArrayLike | None = None,
    baseline: Baseline | None = None,
    stack: Stack | str | None = None,
    na: float | None = None,
    quantity: str = "reflectance",
    baseline_state: int = 0,
    stimulus: ArrayLike | None = None,
    stimulus_unit: str = "",
    method: str = "hybrid",
    model: str | Path | None = None,
    despike: bool = True,
    vary_thickness: bool = False,
) -> Result:
    """The film's n and k, with error bands, in each state of a series.

    Args:
        wavelength: In nm, in any order.
        spectra: Of shape (state, wavelength), in the order measured. NaN marks a bad pixel.
        bare: The spectrum without the film: one, or one for each state.
        baseline: The film's n + ik in one state: a library name, a path, a number or a Material.
        stack: The layers. Without it, `bare` and `baseline` are both needed; with it, neither.
        na: The objective's numerical aperture. With a stack and no `na`, it is fitted.
        quantity: "reflectance" (a fraction), "ratio" R/R0, "contrast" (R-R0)/R0 or "counts".
        baseline_state: The row of `spectra` to which `baseline` belongs.
        stimulus: A number for each state, such as its temperature, to label the result.
        stimulus_unit: Its unit.
        method: "hybrid", "physics", "network" or "tauc-lorentz".
        model: A file from `reflectornn train`, in place of the shipped network.
        despike: Whether to leave out cosmic spikes.
        vary_thickness: Whether the film may swell or shrink by much. It needs `baseline` and `stack`.
    """
    run = Run(
        wavelength, bare is not None, baseline, stack, na, quantity, method, model, despike, vary_thickness
    )
    given = run.rows(spectra, "spectra")
    count, given_bare = len(given), run.bare_rows(bare, len(given))
    bare_rows = None if given_bare is None else run.without_spikes(given_bare)
    rows = run.without_spikes(given, bare_rows)
    first = state_number(baseline_state, count)
    labels = np.arange(count, dtype=float) if stimulus is None else as_numbers(stimulus, "stimulus")
    if labels.shape != (count,):
        raise InputError(
            f"stimulus must hold one number for each of the {count} states, but it has shape {labels.shape}."
        )

    def bare_at(place: int) -> Array | None:
        return None if bare_rows is None else bare_rows[place % len(bare_rows)]

    def frame_at(place: int) -> Frame:
        return run.frame(rows[place], bare_at(place), fit_bare=bare_rows is not None and len(bare_rows) > 1)

    with numerics():
        run.check_level(rows, bare_rows)
        if baseline is None:
            first = clearest_state(run.frame(row, bare_at(at), False).spectrum for at, row in enumerate(rows))
        onward = max(range(first + 1, count), range(first - 1, -1, -1), key=len)
        start = Start(run.setup, run.first_frame(rows[first], bare_at(first)), map(frame_at, onward))
        found = {
            place: _state(run, start, estimate, bare_at(place), labels[place])
            for place, estimate in run_series(start, frame_at, first, count)
        }
    states = [found[place] for place in range(count)]
    return Result(
        wavelength=run.wavelength,
        stimulus=labels,
        **{
            name: np.array([getattr(x, name) for x in states])
            for name in ("n", "k", "n_std", "k_std", "fit", "trusted")
        },
        reasons=[state.reasons for state in states],
        thickness=states[first].thickness,
        thickness_std=states[first].thickness_std,
        thicknesses=np.array([state.thickness for state in states]),
        thicknesses_std=np.array([state.thickness_std for state in states]),
        method=start.method,
        spectra=given,
        bare=given_bare,
        baseline=run.setup.baseline,
        settings={**run.settings(), "baseline_state": first, "network_unused_because": start.refusal or None},
        stimulus_unit=str(stimulus_unit),
        left_out=_left_out(run, given, given_bare, rows, bare_rows),
        stack=None if run.setup.stack is None else run.setup.stack.tabulated,
    )


class Tracker:
    """The same retrieval as `retrieve`, with the same keywords, a spectrum at a time.

    `latest` is the newest state, at first that of `baseline_spectrum`. If `bare` has several rows,
    row `baseline_state` belongs to it. `stimulus` labels the states in the order that they come.
    While the film changes slowly, most spectra reuse the last full fit, unless `coasts` is set to False.
    """

    coasts = True

    def __init__(
        self,
        wavelength: ArrayLike,
        baseline_spectrum: ArrayLike,
        *,
        bare: ArrayLike | None = None,
        baseline: Baseline | None = None,
        stack: Stack | str | None = None,
        na: float | None = None,
        quantity: str = "reflectance",
        baseline_state: int = 0,
        stimulus: ArrayLike | None = None,
        method: str = "hybrid",
        model: str | Path | None = None,
        despike: bool = True,
        vary_thickness: bool = False,
    ) -> None:
        self._run = run = Run(
            wavelength,
            bare is not None,
            baseline,
            stack,
            na,
            quantity,
            method,
            model,
            despike,
            vary_thickness,
        )
        self.baseline = run.setup.baseline  # n + ik, in ascending wavelength
        values, rows = _only(run.rows(baseline_spectrum, "baseline_spectrum")), run.bare_rows(bare)
        rows = None if rows is None else run.without_spikes(rows)
        self._bare = (
            None if rows is None else rows[state_number(baseline_state, len(rows)) if len(rows) > 1 else 0]
        )
        self._labels, self._count = as_numbers([] if stimulus is None else stimulus, "stimulus").ravel(), 0
        with numerics():
            run.check_level(values, self._bare)
            self._earlier, values = [values], run.one_without_spikes(values, self._bare, [])
            self._start = Start(run.setup, run.first_frame(values, self._bare))
            self._follower = follow(self._start)
            self.latest = self._report(self._follower.latest, self._bare)

    def update(self, spectrum: ArrayLike, bare: ArrayLike | None = None) -> State:
        """The state for the next spectrum. `bare` is the bare spectrum in that state, if it was measured."""
        values, rows = _only(self._run.rows(spectrum, "spectrum")), self._run.bare_rows(bare)
        reference = self._bare if rows is None else _only(self._run.without_spikes(rows))
        with numerics():
            raw = self._run.frame(values, reference, fit_bare=False).spectrum
            estimate = self._follower.coast(raw) if self.coasts else None
            if estimate is None:
                self._run.check_level(values / BRIGHTEST_FRAME, reference)
                cleaned = self._run.one_without_spikes(values, reference, self._earlier)
                estimate = self._follower.update(
                    self._run.frame(cleaned, reference, fit_bare=rows is not None)
                )
            self._earlier = [values, self._earlier[0]]
            self.latest = self._report(estimate, reference)
        return self.latest

    def __copy__(self) -> "Tracker":
        """A tracker that goes on from here, and leaves this one as it is."""
        twin = object.__new__(Tracker)
        vars(twin).update(vars(self), _follower=copy(self._follower))
        return twin

    def _report(self, estimate: Estimate, bare: Array | None) -> State:
        label = self._labels[self._count] if self._count < len(self._labels) else self._count
        self._count += 1
        return _state(self._run, self._start, estimate, bare, label)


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


def _state(run: Run, start: Start, estimate: Estimate, bare: Array | None, label: float) -> State:
    doubts = start.doubts + estimate.doubts
    return State(
        wavelength=run.wavelength.copy(),
        n=np.maximum(estimate.index.real, 0),
        k=np.maximum(estimate.index.imag, 0),
        n_std=estimate.deviation.real.copy(),
        k_std=estimate.deviation.imag.copy(),
        fit=run.conversion.to_measured(estimate.modelled, bare),
        trusted=not doubts,
        reasons=" ".join(doubts),
        thickness=estimate.thickness,
        thickness_std=estimate.thickness_std,
        method=start.method,
        stimulus=float(label),
    )
