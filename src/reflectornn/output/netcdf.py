"""`result.nc`: a whole result, with its inputs, settings and versions, as netCDF-4."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.materials import Material
from reflectornn.optics.stack import Film, Layer, Stack
from reflectornn.retrieval.result import Result

FORMAT_VERSION = 2  # version 1 lacks the stack's tables
_BY_STATE_AND_WAVELENGTH = {
    "n": "refractive index",
    "k": "extinction coefficient",
    "n_std": "standard deviation of n",
    "k_std": "standard deviation of k",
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
    if result.bare is not None:
        variables["bare"] = (("bare_state", "wavelength"), result.bare)
    if result.baseline is not None:
        variables["baseline_n"] = ("wavelength", result.baseline.real)
        variables["baseline_k"] = ("wavelength", result.baseline.imag)
    if result.stack is not None:
        variables.update(_stack_variables(result.stack, result.wavelength))
    coordinates = {
        "wavelength": ("wavelength", result.wavelength, {"units": "nm"}),
        "stimulus": ("state", result.stimulus, {"unit": result.stimulus_unit}),
    }
    about = {
        "format_version": FORMAT_VERSION,
        "method": result.method,
        "settings": json.dumps(result.settings),
    }
    xarray.Dataset(variables, coordinates, about).to_netcdf(path, engine="h5netcdf")


def read_netcdf(path: Path) -> Result:
    try:
        data = xarray.load_dataset(path, engine="h5netcdf")
        if data.attrs["format_version"] > FORMAT_VERSION:
            raise ValueError("it comes from a newer reflectornn; upgrade to open it")
        return Result(
            **{
                name: data[name].values
                for name in (*_BY_STATE_AND_WAVELENGTH, "wavelength", "stimulus", "trusted")
            },
            reasons=[str(reason) for reason in data["reasons"].values],
            thickness=float(data["thickness"]),
            thickness_std=float(data["thickness_std"]),
            method=data.attrs["method"],
            bare=data["bare"].values if "bare" in data else None,
            baseline=data["baseline_n"].values + 1j * data["baseline_k"].values
            if "baseline_n" in data
            else None,
            settings=json.loads(data.attrs["settings"]),
            stimulus_unit=data["stimulus"].attrs["unit"],
            stack=_read_stack(data) if "medium_n" in data else None,
        )
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a result that reflectornn can open: {error}.") from None


def _stack_variables(stack: Stack, wavelength: Array) -> dict[str, Any]:
    """Every medium from the top down. The film's row is NaN, as are the thicknesses of the outer two."""
    media: list[Any] = [
        stack.immersion,
        *(getattr(x, "material", None) for x in stack.layers),
        stack.substrate,
    ]
    index = np.array([x.nk(wavelength) if x else wavelength * complex(np.nan, np.nan) for x in media])
    return {
        "medium_name": ("medium", np.array([x.name if x else "film" for x in media], object)),
        "medium_nm": ("medium", [np.nan, *(float(layer.nm) for layer in stack.layers), np.nan]),
        "medium_n": (("medium", "wavelength"), index.real),
        "medium_k": (("medium", "wavelength"), index.imag),
    }


def _read_stack(data: xarray.Dataset) -> Stack:
    index = data["medium_n"].values + 1j * data["medium_k"].values
    media: list[Any] = [
        None if np.isnan(row).all() else Material(data["wavelength"].values, row, str(name))
        for row, name in zip(index, data["medium_name"].values, strict=True)
    ]
    inner = zip(media[1:-1], data["medium_nm"].values[1:-1].tolist(), strict=True)
    return Stack(
        [Layer(material, nm) if material else Film(nm) for material, nm in inner], media[-1], media[0]
    )
