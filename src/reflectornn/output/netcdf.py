"""`result.nc`: a whole result, with its inputs, settings and versions, as netCDF-4."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from reflectornn.errors import InputError
from reflectornn.retrieval.result import Result

FORMAT_VERSION = 1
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
        )
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a result that reflectornn can open: {error}.") from None
