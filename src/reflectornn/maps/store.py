"""`map.zarr`: a map's results, written a tile at a time so that a stopped run can go on."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import xarray
import zarr

from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.maps.cube import Tile
from reflectornn.maps.tiles import FIELDS, PENDING, STATUSES, Fields

FORMAT_VERSION = 1
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "thickness": {"units": "nm"},
    "thickness_std": {"units": "nm"},
    "exciton": {"units": "eV"},
    "status": {"flag_values": list(range(len(STATUSES))), "flag_meanings": " ".join(STATUSES)},
}


class Store:
    def __init__(
        self, path: Path, axes: xarray.Dataset, side: int, settings: dict[str, Any], overwrite: bool
    ) -> None:
        """It goes on with a map of the same `settings` that is there, unless `overwrite`."""
        self.path = path
        if path.exists() and not overwrite and json.loads(open_map(path).attrs["settings"]) != settings:
            raise InputError(
                f"{path} holds a map of other data or settings. Choose another folder, or ask to overwrite."
            )
        if overwrite or not path.exists():
            _create(
                path, axes.assign_attrs(format_version=FORMAT_VERSION, settings=json.dumps(settings)), side
            )
        group = zarr.open_group(path, mode="r+")
        self._arrays: dict[str, Any] = {name: group[name] for name in FIELDS}
        self._done = self._arrays["status"][:] != PENDING

    def is_done(self, tile: Tile) -> bool:
        return bool(self._done[tile].all())

    def write(self, tile: Tile, fields: Fields) -> None:
        try:
            for name, values in fields.items():
                self._arrays[name][tile] = values
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written: {error.strerror}. The same command goes on from here."
            ) from None


def open_map(path: Path) -> xarray.Dataset:
    try:
        found = xarray.open_dataset(path, engine="zarr", cache=False)
        if found.attrs["format_version"] > FORMAT_VERSION:
            raise ValueError("it comes from a newer reflectornn; upgrade to open it")
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not a map that reflectornn can open: {error}.") from None
    return found


def _create(path: Path, axes: xarray.Dataset, side: int) -> None:
    """In Zarr's format 2, which more programs read. It appears whole or not at all."""
    with replacing(path) as partial:
        axes.to_zarr(partial, mode="w", zarr_format=2, consolidated=False)
        group = zarr.open_group(partial, mode="r+")
        for name, (dimensions, kind, nothing) in FIELDS.items():
            shape = [axes.sizes[x] for x in ("y", "x", *dimensions)]
            group.create_array(
                name,
                shape=tuple(shape),
                chunks=(side, side, *shape[2:]),
                dtype=str if kind is object else kind,
                fill_value=nothing if kind is np.float32 else None,  # xarray would take any other for missing
                attributes={"_ARRAY_DIMENSIONS": ["y", "x", *dimensions], **ATTRIBUTES.get(name, {})},
            )
        zarr.consolidate_metadata(partial)
        shutil.rmtree(path, ignore_errors=True)
