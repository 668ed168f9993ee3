"""What a joint result has beyond that of the channel that was followed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reflectornn.api.channel_set import ChannelSet
from reflectornn.arrays import Array
from reflectornn.measurement.bad_pixels import any_of
from reflectornn.model.channel import SPECTRUM
from reflectornn.optics.materials import Material
from reflectornn.optics.view import DELTA
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.result import ChannelResult, Parameter, Result

SMOOTH = ("n", "k", "n_std", "k_std", "dn_std", "dk_std", "baseline", "baseline_std")
MEASURED = ("spectra", "fit", "bare", "noise")  # interpolation would smear their spikes and a delta's jumps


def with_channels(
    result: Result,
    stated: ChannelSet,
    start: Start,
    estimates: Sequence[Estimate],
    disagreements: Sequence[str],
) -> Result:
    parameters, channels = dict(result.parameters), {}
    for name, apart in start.calibration.rival_nms.items():
        if (known := parameters.get(name)) is not None:
            parameters[name] = Parameter.of(known.values, np.hypot(known.stds, apart), "nm", stated.first)
    for at, look, disagreement in zip(stated.order, stated.looks, disagreements, strict=True):
        given, series = stated.given[at], stated.series[at]
        run, states = series.run, range(stated.states) if len(series.given) > 1 else [stated.first]
        modelled = [estimates[x].others.get(look.prefix + SPECTRUM, estimates[x].modelled) for x in states]
        on_pixels = [run.setup.detector.bins.on_pixels(x) for x in modelled]
        fit = np.array(
            [run.conversion.to_measured(x, series.bare_at(row)) for row, x in enumerate(on_pixels)]
        )
        nm = parameters.get(look.thickness.name)
        assert run.stack is not None
        channels[at] = ChannelResult(
            name=stated.names[at],
            sample=given.sample,
            instrument=given.instrument,
            quantity=run.conversion.quantity,
            na=run.settings()["na"],
            angle=float(run.view.angle),
            polarisation=run.view.polarisation,
            stack=run.stack.tabulated,
            wavelength=run.wavelength,
            spectra=series.given,
            bare=series.given_bare,
            noise=run.noise,
            fit=_on_turn_of(series.given, fit) if run.view.measured == DELTA else fit,
            left_out=any_of(series.left_out(), fit.shape),
            thicknesses=np.full(len(fit), run.stack.film_nm) if nm is None else nm.values[list(states)],
            thicknesses_std=np.zeros(len(fit)) if nm is None else nm.stds[list(states)],
            disagreement=disagreement,
        )
    fit = channels[stated.order[0]].fit
    return replace(result, fit=fit, parameters=parameters, channels=[channels[at] for at in sorted(channels)])


def on_first_channel(result: Result, followed: int) -> Result:
    """With its thicknesses, and on those of its wavelengths that the followed channel covers."""
    if not followed:
        return result
    first, known, states = result.channels[0], result.wavelength, len(result.n)
    wanted = first.wavelength[(first.wavelength >= known[0]) & (first.wavelength <= known[-1])]
    nm, nm_std = (np.resize(x, states) for x in (first.thicknesses, first.thicknesses_std))
    start, moved = result.settings["baseline_state"], dict[str, Any]()
    if len(wanted) > 1 and not np.array_equal(wanted, known):
        nearest = np.rint(np.interp(wanted, known, np.arange(len(known)))).astype(int)
        moved = {
            "wavelength": wanted,
            "left_out": {name: x[:, nearest] for name, x in result.left_out.items()},
        }
        moved |= {name: x[:, nearest] for name in MEASURED if (x := getattr(result, name)) is not None}
        for name in SMOOTH:
            if (values := getattr(result, name)) is not None:
                moved[name] = np.apply_along_axis(lambda row: np.interp(wanted, known, row), -1, values)
        assert result.stack is not None
        moved["stack"] = result.stack.with_materials(lambda x: Material(wanted, x.nk(wanted), x.name))
    return replace(
        result,
        thickness=float(nm[start]),
        thickness_std=float(nm_std[start]),
        thicknesses=nm,
        thicknesses_std=nm_std,
        **moved,
    )


def _on_turn_of(measured: Array, delta: Array) -> Array:
    return delta - 360 * np.rint((delta - np.where(np.isnan(measured), 180, measured)) / 360)
