"""Writes a map's results to `map.zarr` a tile at a time, so that a stopped run can go on."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray
import zarr

from reflectornn.api.fingerprint import Fingerprint, differences
from reflectornn.errors import InputError
from reflectornn.files import write_together, writing
from reflectornn.maps.cube import Tile
from reflectornn.maps.fields import FAILED, FIELDS, PENDING, STATUSES, WORKERS_DIED, Fields

# Version 1 lacks the attributes inputs and method; and 2, process and all that a process adds.
FORMAT_VERSION = 3
ATTRIBUTES: dict[str, dict[str, Any]] = {
    **{name: {"units": "nm"} for name in FIELDS if "thickness" in name},
    "exciton": {"units": "eV"},
    "status": {"flag_values": list(range(len(STATUSES))), "flag_meanings": " ".join(STATUSES)},
}


class Store:
    """The map of these `inputs`, which may be whole, begun or not yet on disk."""

    def __init__(self, path: Path, inputs: Fingerprint, overwrite: bool) -> None:
        """Any other map at `path` is refused, unless `overwrite`. Even so, it stays until `begin`."""
        self.path, self._inputs = path, inputs
        self._arrays: dict[str, Any] = {}
        if not path.exists():
            return
        try:
            self._check_same()
            self._open()
        except InputError as error:
            if not overwrite:
                raise InputError(f"{error} Choose another folder, or ask to overwrite.") from None

    def is_done(self, tile: Tile) -> bool:
        if not self._arrays or (self._status[tile] == PENDING).any():
            return False
        return (self._status[tile] != FAILED).any() or self._arrays["reasons"][tile].flat[0] != WORKERS_DIED

    def begin(self, axes: xarray.Dataset, names: Iterable[str], side: int, outdated: Iterable[str]) -> None:
        """Prepare to `write` the fields with these `names`, and remove the `outdated` files beside it."""
        if self._arrays:
            for path in (self.path.with_name(name) for name in outdated):
                with writing(path):
                    path.unlink(missing_ok=True)
            return
        about = {"format_version": FORMAT_VERSION, "inputs": json.dumps(self._inputs)}
        create = partial(_create, axes.assign_attrs(about), names, side)
        write_together(self.path.parent, {self.path.name: create}, outdated)
        self._open()

    def write(self, tile: Tile, fields: Fields) -> None:
        with writing(self.path, "The same command goes on from here."):
            for name, values in fields.items():
                self._arrays[name][tile] = values

    def _check_same(self) -> None:
        about = open_map(self.path).attrs
        if "inputs" not in about:
            raise InputError(f"{self.path} is from an earlier reflectornn, which did not note its inputs.")
        if changed := differences(self._inputs, json.loads(about["inputs"])):
            raise InputError(
                f"{self.path} holds a map of other data or settings: it differs in {', '.join(changed)}."
            )
        if about["format_version"] < FORMAT_VERSION:
            raise InputError(f"{self.path} is from an earlier reflectornn.")

    def _open(self) -> None:
        group: Any = zarr.open_group(self.path, mode="r+")
        try:
            arrays = {name: group[name] for name in FIELDS if name in group}
            self._status = arrays["status"][:]
        except (OSError, ValueError, LookupError, RuntimeError) as error:
            raise InputError(f"{self.path} is damaged: {error}.") from None
        self._arrays = arrays


def open_map(path: Path) -> xarray.Dataset:
    try:
        found = xarray.open_dataset(path, engine="zarr", cache=False)
        if found.attrs["format_version"] > FORMAT_VERSION:
            raise ValueError("it comes from a newer reflectornn; upgrade to open it")
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not a map that reflectornn can open: {error}.") from None
    return found


def _create(axes: xarray.Dataset, names: Iterable[str], side: int, path: Path) -> None:
    """Create the empty map in Zarr's format 2, which more programs read."""
    axes.to_zarr(path, mode="w", zarr_format=2, consolidated=False)
    group = zarr.open_group(path, mode="r+")
    for name in names:
        dimensions, kind, nothing = FIELDS[name]
        about = {"units": axes.attrs["rate_unit"]} if name.startswith("rate") else ATTRIBUTES.get(name, {})
        shape = [axes.sizes[x] for x in ("y", "x", *dimensions)]
        group.create_array(
            name,
            shape=tuple(shape),
            chunks=(side, side, *shape[2:]),
            dtype=str if kind is object else kind,
            fill_value=nothing if kind is np.float32 else None,  # xarray would take any other for missing
            attributes={"_ARRAY_DIMENSIONS": ["y", "x", *dimensions], **about},
        )
    zarr.consolidate_metadata(path)
