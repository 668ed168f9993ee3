"""From the retrieval's estimates to what the user gets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reflectornn.api.inputs import Run
from reflectornn.api.series import Series
from reflectornn.arrays import Array
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.rates import rate_axis, rates
from reflectornn.retrieval.result import Parameter, Phase, Result, State


def result_of(
    series: Series,
    start: Start | None,
    solution: Solution | None,
    estimates: Sequence[Estimate],
    first: int,
    stimulus: Array | None,
    unit: str,
    time: Array | None = None,
) -> Result:
    """The estimates are of the `solution` if there is one, and otherwise were tracked from the `start`."""
    run, labels = series.run, np.arange(len(estimates), dtype=float) if stimulus is None else stimulus
    origin, source = run.on_pixels(estimates[first].index, estimates[first].deviation)[0], solution or start
    assert source is not None
    states = [
        state_of(run, start, source.method, x, origin, series.bare_at(place), labels[place])
        for place, x in enumerate(estimates)
    ]
    nm, nm_std = (np.array([getattr(x, name) for x in states]) for name in ("thickness", "thickness_std"))
    parameters = source.parameters(estimates, first)
    if THICKNESS in parameters:
        parameters[THICKNESS] = Parameter.of(nm, nm_std, "nm", first)
    phases = phases_of(run, solution)
    causes = dict.fromkeys(name for x in estimates for name in x.budget)
    by_state: dict[str, Any] = {
        name: np.array([getattr(x, name) for x in states])
        for name in (
            "n",
            "k",
            "n_std",
            "k_std",
            "dn_std",
            "dk_std",
            "fit",
            "trusted",
            *("share", "share_std") * bool(phases),
        )
    }
    return Result(
        wavelength=run.wavelength,
        stimulus=labels,
        **by_state,
        reasons=[state.reasons for state in states],
        thickness=states[first].thickness,
        thickness_std=states[first].thickness_std,
        thicknesses=nm,
        thicknesses_std=nm_std,
        parameters=parameters,
        budget={name: np.array([x.budget.get(name, np.nan) for x in estimates]) for name in causes},
        method=source.method,
        spectra=series.given,
        bare=series.given_bare,
        noise=run.noise,
        baseline=run.baseline,
        baseline_std=run.baseline_std,
        settings={
            **run.settings(),
            "baseline_state": first,
            "process": None,
            **({} if start is None else start.findings(estimates)),
            **({} if solution is None else solution.findings(start is None)),
            "network_unused_because": source.refusal or None,
        },
        stimulus_unit=str(unit),
        left_out=series.left_out(),
        stack=None if run.stack is None else run.stack.tabulated,
        time=time,
        **_rates(estimates, by_state["trusted"], *rate_axis(time, stimulus, str(unit), len(states)))
        if run.setup.vary_thickness
        else {},
        phases=phases,
    )


def _rates(estimates: Sequence[Estimate], trusted: Array, axis: Array, unit: str) -> dict[str, Any]:
    rows = np.array([rate_row(place, x) for place, x in zip(axis, estimates, strict=True)])
    found = np.full((2, len(rows)), np.nan)
    found[:, trusted] = rates(rows[trusted])
    return {"rate": found[0], "rate_std": found[1], "rate_unit": unit}


def rate_row(place: float, estimate: Estimate) -> Array:
    """Free tracking does not say what part of a thickness's deviation is noise, so all of it counts."""
    return np.array(
        [
            place,
            estimate.thickness,
            np.fmin(estimate.thickness_noise, estimate.thickness_std),
            estimate.thickness_std,
        ]
    )


def phases_of(run: Run, solution: Solution | None) -> list[Phase]:
    found = []
    for at, (name, *own) in enumerate([] if solution is None else solution.phases):
        index, deviation = run.on_pixels(own[0], own[1], like_baseline=not at)
        found.append(Phase(name, index.real, index.imag, deviation.real, deviation.imag))
    return found


def state_of(
    run: Run,
    start: Start | None,
    method: str,
    estimate: Estimate,
    origin: Array,
    bare: Array | None,
    label: float,
) -> State:
    """`origin` is the starting state's n + ik."""
    doubts, bins = (
        list(dict.fromkeys((start.doubts if start else []) + estimate.doubts)),
        run.setup.detector.bins,
    )
    index, deviation = run.on_pixels(estimate.index, estimate.deviation)
    origin = origin if run.setup.vary_index else index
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
        method=method,
        stimulus=float(label),
        share=estimate.share,
        share_std=estimate.share_std,
    )
