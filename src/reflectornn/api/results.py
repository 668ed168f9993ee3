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
from reflectornn.retrieval.result import Parameter, Result, State


def result_of(
    series: Series, start: Start, estimates: Sequence[Estimate], first: int, stimulus: Array | None, unit: str
) -> Result:
    run, labels = series.run, np.arange(len(estimates), dtype=float) if stimulus is None else stimulus
    origin = run.on_pixels(estimates[first])[0]
    states = [
        state_of(run, start, x, origin, series.bare_at(place), labels[place])
        for place, x in enumerate(estimates)
    ]
    nm, nm_std = (np.array([getattr(x, name) for x in states]) for name in ("thickness", "thickness_std"))
    parameters = start.parameters(estimates, first)
    if THICKNESS in parameters:
        parameters[THICKNESS] = Parameter.of(nm, nm_std, "nm", first)
    causes = dict.fromkeys(name for x in estimates for name in x.budget)
    by_state: dict[str, Any] = {
        name: np.array([getattr(x, name) for x in states])
        for name in ("n", "k", "n_std", "k_std", "dn_std", "dk_std", "fit", "trusted")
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
        method=start.method,
        spectra=series.given,
        bare=series.given_bare,
        noise=run.noise,
        baseline=run.baseline,
        baseline_std=run.baseline_std,
        settings={
            **run.settings(),
            "baseline_state": first,
            **start.findings(estimates),
            "network_unused_because": start.refusal or None,
        },
        stimulus_unit=str(unit),
        left_out=series.left_out(),
        stack=None if run.stack is None else run.stack.tabulated,
    )


def state_of(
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
