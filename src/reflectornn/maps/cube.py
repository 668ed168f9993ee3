"""Reads a scan's spectra as (y, x, state, wavelength), a tile at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.maps.envi import cube_from_envi
from reflectornn.maps.recognition import NETCDF_SUFFIXES, envi_header
from reflectornn.maps.table import cube_from_table
from reflectornn.maps.variables import cube_from_variables
from reflectornn.measurement.axis import in_nm
from reflectornn.measurement.columns import Chosen
from reflectornn.measurement.heads import IN_PERCENT, SERIES_QUANTITIES
from reflectornn.measurement.quantities import QUANTITIES, choose
from reflectornn.measurement.spectra import Spectra
from reflectornn.tables.table import Table
from reflectornn.tables.transposed import NAMES_AXIS
from reflectornn.tables.variables import holds_variables, read_variables

DIMENSIONS = ("y", "x", "state", "wavelength")
SPECTRAL = re.compile(rf"wl\b|nm\b|ev\b|{NAMES_AXIS.pattern}", re.IGNORECASE)
MOST_PLACES, MOST_VALUES_A_PLACE = 4_000_000, 5_000_000
TILE_SIDE, TILE_VALUES, FEWEST_TILES = 32, 2_100_000, 8
FEWEST_QUICK_TILES = 4

Tile = tuple[slice, slice]


@dataclass(frozen=True)
class Cube:
    data: xarray.DataArray  # not loaded, if it is in a file
    wavelength: Array  # ascending, in nm
    order: Array  # that sorts the data so
    starts: Array  # of each wavelength in that order, since a wavelength may repeat
    quantity: str | None  # if it is known
    divisor: float
    is_quick: bool = False  # whether all places have one n and k, so that each is little work

    @property
    def tile_side(self) -> int:
        """A tile is small enough to keep all workers busy, and their memory low."""
        rows, columns, states, pixels = self.data.shape
        fewest = FEWEST_QUICK_TILES if self.is_quick else FEWEST_TILES
        return int(
            np.clip(np.sqrt(min(rows * columns / fewest, TILE_VALUES / states / pixels)), 1, TILE_SIDE)
        )

    def tiles(self) -> Iterator[Tile]:
        side = self.tile_side
        for row, column in np.ndindex(*(-(-size // side) for size in self.data.shape[:2])):
            yield slice(row * side, (row + 1) * side), slice(column * side, (column + 1) * side)

    def read(self, *place: slice | int) -> Array:
        try:
            stored = self.data[place].to_numpy()
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"The cube cannot be read: {error}.") from None
        # In place, since each copy of a tile takes megabytes.
        values = stored.astype(float)
        values[stored == self.data.attrs.get("blank", np.nan)] = np.nan
        del stored
        values[..., self.data.attrs.get("bad_bands", [])] = np.nan
        values = values[..., self.order]
        values /= self.divisor
        if len(self.order) == len(self.wavelength):
            return values
        return np.add.reduceat(values, self.starts, -1) / np.diff(self.starts, append=len(self.order))

    def as_spectra(self, values: Array) -> Spectra:
        known = self.quantity is not None
        return Spectra(self.wavelength, values, self.quantity or "reflectance", quantity_known=known)


def open_cube(
    source: Path | xarray.DataArray,
    variable: str | None,
    unit: str | None,
    quantity: str | None,
    columns: Chosen | None = None,
) -> Cube:
    data = source if isinstance(source, xarray.DataArray) else _from_file(source, variable, unit, columns)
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
    unheaded = Table(source if isinstance(source, Path) else Path("The cube"), [], np.empty(0), [])
    given = in_nm(unheaded, head, axis.to_numpy().astype(float), unit, "its axis")
    order = np.argsort(given, kind="stable")
    wavelength, starts = np.unique(given[order], return_index=True)
    said = str(data.attrs.get("quantity", data.name)).lower()
    if said == "absorbance" and not quantity:
        raise InputError(
            f"The cube says that it holds {said}. If it is mislabelled, give the option quantity."
        )
    named = (
        choose(quantity, SERIES_QUANTITIES, "quantity") if quantity else said if said in QUANTITIES else None
    )
    in_percent = named in IN_PERCENT or data.attrs.get("units") in ("%", "percent")
    return Cube(
        data,
        wavelength,
        order,
        starts,
        IN_PERCENT.get(named or "", named),
        data.attrs.get("divisor", 1.0) * (100.0 if in_percent else 1.0),
    )


def _from_file(
    path: Path, variable: str | None, unit: str | None, columns: Chosen | None
) -> xarray.DataArray:
    if not path.exists():
        raise InputError(f"There is no cube at {path}.")
    if header := envi_header(path):
        return cube_from_envi(path, header)
    if holds_variables(path):
        variables = read_variables(path)
        name = _chosen(path, {name: values.ndim for name, values in variables.items()}, variable)
        return cube_from_variables(path, variables, name)
    if not path.is_dir() and path.suffix.lower() not in NETCDF_SUFFIXES:
        return cube_from_table(path, unit, columns)
    try:
        zarr = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
        dataset = xarray.open_dataset(path, cache=False, decode_timedelta=False, **zarr)  # type: ignore[arg-type]
    except (OSError, ValueError, LookupError) as error:
        raise InputError(
            f"{path} cannot be opened as netCDF or Zarr: {str(error).partition('. ')[0]}."
        ) from None
    return dataset[_chosen(path, {str(name): x.ndim for name, x in dataset.data_vars.items()}, variable)]


def _chosen(path: Path, dimensions: dict[str, int], variable: str | None) -> str:
    """Return the `variable` that was asked for, or else the one with the most dimensions."""
    names = [name for name, count in dimensions.items() if count == max(dimensions.values()) >= 3]
    if variable is not None and variable not in dimensions:
        raise InputError(f"{path} has no variable {variable!r}.{suggest(variable, names)}")
    if variable is None and len(names) != 1:
        held = f"several cubes ({', '.join(names)}). Give the option variable" if names else "no cube"
        raise InputError(f"{path} holds {held}.")
    return variable or names[0]


def _arranged(data: xarray.DataArray) -> xarray.DataArray:
    """Give the dimensions their usual names and order. The one that is left over holds the states."""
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
