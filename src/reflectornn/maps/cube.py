"""A scan's spectra as (y, x, state, wavelength), read a tile at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.maps.table import cube_from_table
from reflectornn.measurement.axis import split_axis
from reflectornn.measurement.quantities import QUANTITIES, choose
from reflectornn.measurement.spectra import Spectra
from reflectornn.tables.table import Table

DIMENSIONS = ("y", "x", "state", "wavelength")
SPECTRAL = re.compile(r"wave|lambda|wl\b|nm\b|energy|ev\b", re.IGNORECASE)
MOST_PLACES, MOST_VALUES_A_PLACE = 4_000_000, 5_000_000
TILE_SIDE, TILE_VALUES, FEWEST_TILES = 8, 1_000_000, 32

Tile = tuple[slice, slice]


@dataclass(frozen=True)
class Cube:
    data: xarray.DataArray  # not loaded, if it is in a file
    wavelength: Array  # ascending, in nm
    order: Array  # that sorts the data so
    quantity: str | None  # if it is known
    divisor: float

    @property
    def tile_side(self) -> int:
        """Small enough to keep all workers busy, and their memory low."""
        rows, columns, states, pixels = self.data.shape
        return int(
            np.clip(np.sqrt(min(rows * columns / FEWEST_TILES, TILE_VALUES / states / pixels)), 1, TILE_SIDE)
        )

    def tiles(self) -> Iterator[Tile]:
        side = self.tile_side
        for row, column in np.ndindex(*(-(-size // side) for size in self.data.shape[:2])):
            yield slice(row * side, (row + 1) * side), slice(column * side, (column + 1) * side)

    def read(self, *place: slice | int) -> Array:
        try:
            return self.data[place].to_numpy()[..., self.order].astype(float) / self.divisor
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"The cube cannot be read: {error}.") from None

    def as_spectra(self, values: Array) -> Spectra:
        known = self.quantity is not None
        return Spectra(self.wavelength, values, self.quantity or "reflectance", quantity_known=known)


def open_cube(
    source: Path | xarray.DataArray, variable: str | None, unit: str | None, quantity: str | None
) -> Cube:
    data = source if isinstance(source, xarray.DataArray) else _from_file(source, variable)
    data = _arranged(data)
    if data.shape[0] * data.shape[1] > MOST_PLACES or data.shape[2] * data.shape[3] > MOST_VALUES_A_PLACE:
        raise InputError(
            f"A cube may have {MOST_PLACES:,} places, each of {MOST_VALUES_A_PLACE:,} values; this has "
            f"shape {data.shape}."
        )
    if not data.size or data.dtype.kind not in "fiu":
        raise InputError(f"The cube must hold real numbers, but it is {data.dtype} of shape {data.shape}.")
    axis = data["wavelength"]
    head = " ".join(filter(None, [axis.attrs["given_as"], axis.attrs.get("units")]))
    places = np.c_[axis.to_numpy().astype(float), np.arange(axis.size)]
    wavelength, _, (order,) = split_axis(Table(Path("The cube"), [head, "place"], places, []), unit)
    said = str(data.attrs.get("quantity", data.name)).lower()
    named = (
        choose(quantity, (*QUANTITIES, "percent"), "quantity")
        if quantity
        else said
        if said in QUANTITIES
        else None
    )
    in_percent = named == "percent" or data.attrs.get("units") in ("%", "percent")
    return Cube(
        data,
        wavelength,
        order.astype(int),
        "reflectance" if named == "percent" else named,
        100.0 if in_percent else 1.0,
    )


def _from_file(path: Path, variable: str | None) -> xarray.DataArray:
    if not path.exists():
        raise InputError(f"There is no cube at {path}.")
    if not path.is_dir() and path.suffix.lower() not in (".nc", ".nc4", ".cdf", ".h5", ".hdf5"):
        return cube_from_table(path)
    try:
        zarr = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
        dataset = xarray.open_dataset(path, cache=False, decode_timedelta=False, **zarr)  # type: ignore[arg-type]
    except (OSError, ValueError, LookupError) as error:
        raise InputError(
            f"{path} cannot be opened as netCDF or Zarr: {str(error).partition('. ')[0]}."
        ) from None
    most = max((values.ndim for values in dataset.data_vars.values()), default=0)
    names = [str(name) for name, values in dataset.data_vars.items() if values.ndim == most >= 3]
    if variable is not None and variable not in dataset:
        raise InputError(f"{path} has no variable {variable!r}.{suggest(variable, names)}")
    if variable is None and len(names) != 1:
        held = f"several cubes ({', '.join(names)}). Give the option variable" if names else "no cube"
        raise InputError(f"{path} holds {held}.")
    return dataset[variable or names[0]]


def _arranged(data: xarray.DataArray) -> xarray.DataArray:
    """With the usual names, in the usual order. Whatever dimension is left over holds the states."""
    names: dict[str, str] = {}
    for given in map(str, data.dims):
        lateral = re.match(r"([xy])(?![a-z])", given, re.IGNORECASE)
        names[given] = lateral[1].lower() if lateral else "wavelength" if SPECTRAL.search(given) else "state"
    if sorted(names.values()) not in (sorted(DIMENSIONS), ["wavelength", "x", "y"]):
        raise InputError(
            "A cube needs the dimensions y, x and wavelength, and may have one more; this has "
            f"{', '.join(names)}."
        )
    spectral = next(given for given, name in names.items() if name == "wavelength")
    labels = [
        x for x in data.coords if data[x].dims == (spectral,) and (x == spectral or SPECTRAL.search(str(x)))
    ]
    if not labels:
        raise InputError(f"The cube gives no values for its dimension {spectral}.")
    axis = xarray.Variable(
        "wavelength", data[labels[0]].to_numpy(), {**data[labels[0]].attrs, "given_as": str(labels[0])}
    )
    stimulus = [x for x in data.coords if [names.get(str(dim)) for dim in data[x].dims] == ["state"]]
    states = (
        {"state": xarray.Variable("state", data[stimulus[-1]].to_numpy(), data[stimulus[-1]].attrs)}
        if stimulus
        else {}
    )
    data = data.reset_coords(drop=True).rename(names).assign_coords(wavelength=axis, **states)  # type: ignore[arg-type]
    return (data if "state" in data.dims else data.expand_dims("state")).transpose(*DIMENSIONS)
