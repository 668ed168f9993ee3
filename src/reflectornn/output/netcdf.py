"""Writes and reads `result.nc`, a netCDF-4 file with a whole result, its inputs, settings and versions."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5netcdf
import h5py
import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.stack import Stack
from reflectornn.output.stored_channels import channel_variables, read_channels
from reflectornn.output.stored_stacks import pack_stack, unpack_stack
from reflectornn.retrieval.result import Parameter, Phase, Result

if TYPE_CHECKING:
    import xarray

# Version 5 lacks the time, the rate, the share and the phases; 4 also the channels and the bands of the
# change; 3 also the parameters, the budget and the noise; 2 also each state's thickness; and 1 also the stack
# and the pixels left out.
FORMAT_VERSION = 6
CHUNK = 2**17  # values
_INDICES = {"baseline": ("baseline_n", "baseline_k"), "baseline_std": ("baseline_n_std", "baseline_k_std")}
_OF_PHASES = ("n", "k", "n_std", "k_std")
_BY_STATE = {"thicknesses": "nm", "thicknesses_std": "nm", "time": "s", "share": "1", "share_std": "1"}
_RATES = (
    "rate",
    "rate_std",
)  # their unit may hold a user's text, which xarray must not take for CF's `units`
# Channels mostly repeat their wavelengths and materials.
_DEFLATED = {"compression": "gzip", "compression_opts": 4, "shuffle": True}
_BY_STATE_AND_WAVELENGTH = {
    "n": "refractive index",
    "k": "extinction coefficient",
    "n_std": "standard deviation of n",
    "k_std": "standard deviation of k",
    "dn_std": "standard deviation of the change of n from the starting state",
    "dk_std": "standard deviation of the change of k from the starting state",
    "fit": "modelled spectra",
    "spectra": "measured spectra",
}


def write_netcdf(result: Result, path: Path) -> None:
    variables: dict[str, Any] = {
        name: (("state", "wavelength"), getattr(result, name), {"long_name": meaning})
        for name, meaning in _BY_STATE_AND_WAVELENGTH.items()
    }
    variables["trusted"] = ("state", result.trusted)
    variables["reasons"] = ("state", np.array(result.reasons, object))
    variables["thickness"] = ((), result.thickness, {"units": "nm"})
    variables["thickness_std"] = ((), result.thickness_std, {"units": "nm"})
    for name, unit in (_BY_STATE | dict.fromkeys(_RATES, result.rate_unit)).items():
        if (values := getattr(result, name)) is not None:
            variables[name] = ("state", values, {"unit" if name in _RATES else "units": unit})
    if result.phases:
        variables["phase_name"] = ("phase", np.array([x.name for x in result.phases], object))
        for name in _OF_PHASES:
            variables[f"phase_{name}"] = (("phase", "wavelength"), [getattr(x, name) for x in result.phases])
    if result.bare is not None:
        variables["bare"] = (("bare_state", "wavelength"), result.bare)
    for name, (of_n, of_k) in _INDICES.items():
        if (index := getattr(result, name)) is not None:
            variables |= {of_n: ("wavelength", index.real), of_k: ("wavelength", index.imag)}
    if result.stack is not None:
        variables.update(_stack_variables(result.stack, result.wavelength))
    if result.left_out:
        variables["left_out_because"] = ("cause", np.array(list(result.left_out), object))
        variables["left_out"] = (("cause", "state", "wavelength"), np.array(list(result.left_out.values())))
    if result.noise is not None:
        variables["noise"] = (("noise_state", "wavelength"), result.noise)
    if result.budget:
        variables["budget_cause"] = ("budget_term", np.array(list(result.budget), object))
        variables["budget"] = (("budget_term", "state"), np.array(list(result.budget.values())))
    if found := result.parameters:
        variables["parameter_name"] = ("parameter", np.array(list(found), object))
        variables["parameter_unit"] = ("parameter", np.array([x.unit for x in found.values()], object))
        variables["parameter_value"] = (("parameter", "state"), np.array([x.values for x in found.values()]))
        variables["parameter_std"] = (("parameter", "state"), np.array([x.stds for x in found.values()]))
    if result.channels:
        variables |= channel_variables(result.channels)
    coordinates = {
        "wavelength": ("wavelength", result.wavelength, {"units": "nm"}),
        "stimulus": ("state", result.stimulus, {"unit": result.stimulus_unit}),
    }
    about = {
        "format_version": FORMAT_VERSION,
        "method": result.method,
        "settings": json.dumps(result.settings),
    }
    image = io.BytesIO()  # HDF5 crashes the process if a write of its own fails, as on a full disk
    with h5netcdf.File(image, "w") as file:  # importing xarray would add 0.4 s to the command
        file.attrs.update(about, coordinates="stimulus")
        for name, variable in (coordinates | variables).items():
            _write_variable(file, name, *variable)
    path.write_bytes(image.getbuffer())


def _write_variable(file: Any, name: str, dimensions: Any, values: Any, about: Any = ()) -> None:
    dimensions, values = (dimensions,) if isinstance(dimensions, str) else dimensions, np.asarray(values)
    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.dimensions[dimension] = size
    kind = {"b": np.int8, "O": h5py.string_dtype(), "U": h5py.string_dtype()}.get(
        values.dtype.kind, values.dtype
    )
    is_deflated = name.startswith("channel_") and values.dtype == float
    storage = {**_DEFLATED, "chunks": (min(values.size, CHUNK),)} if is_deflated else {}
    variable = file.create_variable(name, dimensions, kind, data=values.astype(kind), **storage)
    variable.attrs.update(about, **({"dtype": "bool"} if values.dtype == bool else {}))  # as xarray marks it


def read_netcdf(path: Path) -> Result:
    import xarray

    try:
        data = xarray.load_dataset(path, engine="h5netcdf")
        if data.attrs["format_version"] > FORMAT_VERSION:
            raise ValueError("it comes from a newer reflectornn; upgrade to open it")
        settings = json.loads(data.attrs["settings"])
        if data.attrs["format_version"] < 5:
            _add_bands_of_change(data, settings["baseline_state"])
        names = [*_BY_STATE_AND_WAVELENGTH, "wavelength", "stimulus", "trusted"]
        names += [name for name in (*_BY_STATE, *_RATES) if name in data]
        arrays: dict[str, Any] = {name: data[name].values for name in names}
        return Result(
            **arrays,
            reasons=[str(reason) for reason in data["reasons"].values],
            thickness=float(data["thickness"]),
            thickness_std=float(data["thickness_std"]),
            method=data.attrs["method"],
            bare=data["bare"].values if "bare" in data else None,
            baseline=_index(data, "baseline"),
            baseline_std=_index(data, "baseline_std"),
            settings=settings,
            noise=data["noise"].values if "noise" in data else None,
            budget=_by_name(data, "budget_cause", "budget"),
            parameters=_read_parameters(data, settings["baseline_state"]) if "parameter_name" in data else {},
            stimulus_unit=data["stimulus"].attrs["unit"],
            stack=_read_stack(data) if "stack" in data else None,
            left_out=_by_name(data, "left_out_because", "left_out"),
            channels=read_channels(data) if "channel_name" in data else [],
            rate_unit=data["rate"].attrs["unit"] if "rate" in data else "",
            phases=_read_phases(data) if "phase_name" in data else [],
        )
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a result that reflectornn can open: {error}.") from None


def _add_bands_of_change(data: xarray.Dataset, first: int) -> None:
    """Add the bands of the change to an old file, assuming that the states' errors are independent."""
    for name in ("n_std", "k_std"):
        deviation = np.hypot(data[name].values, data[name].values[first])
        deviation[first] = 0
        data[f"d{name}"] = data[name].dims, deviation


def _index(data: xarray.Dataset, name: str) -> Array | None:
    of_n, of_k = _INDICES[name]
    return data[of_n].values + 1j * data[of_k].values if of_n in data else None


def _by_name(data: xarray.Dataset, names: str, rows: str) -> dict[str, Array]:
    return dict(zip(map(str, data[names].values), data[rows].values, strict=True)) if rows in data else {}


def _read_parameters(data: xarray.Dataset, first: int) -> dict[str, Parameter]:
    columns = (data[f"parameter_{name}"].values for name in ("name", "unit", "value", "std"))
    return {
        str(name): Parameter.of(values, stds, str(unit), first)
        for name, unit, values, stds in zip(*columns, strict=True)
    }


def _read_phases(data: xarray.Dataset) -> list[Phase]:
    columns = (data[f"phase_{name}"].values for name in ("name", *_OF_PHASES))
    return [Phase(str(name), *constants) for name, *constants in zip(*columns, strict=True)]


def _stack_variables(stack: Stack, wavelength: Array) -> dict[str, Any]:
    layout, names, index = pack_stack(stack, wavelength)
    return {
        "stack": ((), layout),
        "medium_name": ("medium", np.array(names, object)),
        "medium_n": (("medium", "wavelength"), index.real),
        "medium_k": (("medium", "wavelength"), index.imag),
    }


def _read_stack(data: xarray.Dataset) -> Stack:
    index = data["medium_n"].values + 1j * data["medium_k"].values
    return unpack_stack(data["stack"].item(), data["medium_name"].values, index, data["wavelength"].values)
