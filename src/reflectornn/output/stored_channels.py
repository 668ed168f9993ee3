"""Stores the channels in `result.nc`, as the contiguous ragged arrays of the CF conventions.

`channel_fit` holds each channel's fit in turn, flattened, and `channel_fit_count` how many values each has.
So the number of variables, which sets the time to write and to open, does not grow with the channels.
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from reflectornn.output.stored_stacks import pack_stack, unpack_stack
from reflectornn.retrieval.result import ChannelResult

if TYPE_CHECKING:
    import xarray

_TEXTS = ("name", "disagreement", "settings", "stack")
_SETTINGS = ("sample", "instrument", "quantity", "na", "angle", "polarisation")
_BY_ROW_AND_WAVELENGTH = ("spectra", "fit", "left_out", "bare", "noise", "medium_n", "medium_k")
_RAGGED = ("wavelength", "thicknesses", "thicknesses_std", "medium_name", *_BY_ROW_AND_WAVELENGTH)


def channel_variables(channels: list[ChannelResult]) -> dict[str, Any]:
    each = [_packed(channel) for channel in channels]
    variables: dict[str, Any] = {
        f"channel_{name}": ("channel", np.array([x[name] for x in each], object)) for name in _TEXTS
    }
    for name in _RAGGED:
        pieces, dimension = [np.ravel([] if x[name] is None else x[name]) for x in each], f"{name}_value"
        if any(counts := [len(piece) for piece in pieces]):
            variables[f"channel_{name}"] = (dimension, np.concatenate(pieces))
            variables[f"channel_{name}_count"] = ("channel", counts, {"sample_dimension": dimension})
    return variables


def read_channels(data: xarray.Dataset) -> list[ChannelResult]:
    columns = {name: list(map(str, data[f"channel_{name}"].values)) for name in _TEXTS} | {
        name: np.split(data[f"channel_{name}"].values, data[f"channel_{name}_count"].values.cumsum()[:-1])
        for name in _RAGGED
        if f"channel_{name}" in data
    }
    return [_unpacked(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def _packed(channel: ChannelResult) -> dict[str, Any]:
    layout, names, index = pack_stack(channel.stack, channel.wavelength)
    return vars(channel) | {
        "settings": json.dumps({name: getattr(channel, name) for name in _SETTINGS}, default=float),
        "stack": layout,
        "medium_name": np.array(names, object),
        "medium_n": index.real,
        "medium_k": index.imag,
    }


def _unpacked(own: dict[str, Any]) -> ChannelResult:
    wavelength = own["wavelength"]
    for name in _BY_ROW_AND_WAVELENGTH:
        own[name] = own[name].reshape(-1, len(wavelength)) if len(own.get(name, ())) else None
    index = own.pop("medium_n") + 1j * own.pop("medium_k")
    own["stack"] = unpack_stack(own["stack"], own.pop("medium_name"), index, wavelength)
    return ChannelResult(**json.loads(own.pop("settings")), **own)
