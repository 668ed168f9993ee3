"""Lists a joint result's channels, one per row: as text for the report, and as columns for `channels.csv`."""

from typing import Any

import numpy as np

from reflectornn.analysis.residuals import fitted_channels, in_trusted_states, residual_of, rms
from reflectornn.api.optics import sample_stack
from reflectornn.arrays import Array
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.optics.stack import thickness_text
from reflectornn.retrieval.result import ChannelResult, Result
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.summary import film_of, light, starting_thickness

HEADS = ("Channel", "Stack", "Light", "Stated (nm)", "Fitted (nm)", "Residual (rms)")


def channel_rows(result: Result) -> list[tuple[str, ...]]:
    return [
        (
            x.name,
            _stack(x),
            light(vars(x))
            + (f", NA {x.na:g}" if x.na else "")
            + (f", on {x.instrument}" if x.instrument else ""),
            thickness_text(film_of(x.stack).nm),
            with_deviation(*starting_thickness(result, x))
            .replace(" ", "\N{NO-BREAK SPACE}")
            .replace("+-", "±"),
            f"{rms(residual_of(x)):.2g}" + "°" * (x.quantity in ELLIPSOMETRIC),
        )
        for x in _as_judged(result)
    ]


def channel_columns(result: Result) -> dict[str, Array]:
    rows = [_cells(result, channel) for channel in _as_judged(result)]
    return {name: np.array([row[name] for row in rows], object) for name in rows[0]}


def _as_judged(result: Result) -> list[ChannelResult]:
    return [in_trusted_states(x, result) for x in fitted_channels(result)]


def _cells(result: Result, channel: ChannelResult) -> dict[str, Any]:
    low, high = np.broadcast_to(film_of(channel.stack).nm, 2)  # a spreadsheet would take "10-12" for a date
    nm, nm_std = starting_thickness(result, channel)
    return {
        "channel": channel.name,
        **{name: getattr(channel, name) for name in ("sample", "instrument", "quantity")},
        "angle_deg": channel.angle,
        "polarisation": channel.polarisation,
        "na": channel.na,
        "stack": _stack(channel),
        "stated_low_nm": float(low),
        "stated_high_nm": float(high),
        "thickness_nm": nm,
        "thickness_std_nm": nm_std,
        "residual_rms": float(rms(residual_of(channel))),
        "disagreement": channel.disagreement,
    }


def _stack(channel: ChannelResult) -> str:
    return sample_stack(channel.stack, channel.wavelength).description
