"""A draft is what the page edits: the keys of an experiment file, with their values as they were typed.

Its paths start from the workspace. With several channels, each has a whole table of its own.
"""

import os
import re
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

from reflectornn.api.experiment import FILE_FIELDS, MOST_CHANNELS, PATH_FIELDS, describe, with_defaults
from reflectornn.api.fingerprint import MATERIAL_FIELDS
from reflectornn.api.mixture_text import parse_mixture
from reflectornn.api.optics import is_path, material
from reflectornn.api.saved_baseline import saved_at
from reflectornn.api.stack_text import parse_stack
from reflectornn.app.fields import FOR_ALL, KEYS
from reflectornn.app.workspace import Workspace
from reflectornn.errors import InputError
from reflectornn.experiment_file import OUTPUT_KEYS, as_text, placed, read_as_written
from reflectornn.measurement.file_sets import check_limits
from reflectornn.networks.model_file import NAME
from reflectornn.optics.materials import Material, parts_of

Draft = dict[str, Any]


def filled(draft: Draft) -> Draft:
    """Return the draft without its empty fields, and with numeric text turned into numbers."""
    # Pasted text may hold tabs and odd spaces, which an experiment file may not.
    given: Draft = {
        key: re.sub(r"\s", " ", x).strip() if isinstance(x, str) and key not in PATH_FIELDS else x
        for key, x in draft.items()
    }
    return {
        key: [filled(table) for table in x] if key == "channel" else _as_number(key, x)
        for key, x in given.items()
        if x not in ("", None, [])
    }


def _as_number(key: str, given: Any) -> Any:
    if key in (*OUTPUT_KEYS, *PATH_FIELDS, *MATERIAL_FIELDS, "stack") or not isinstance(given, str):
        return given
    with suppress(InputError):  # it stays as it was typed, and the checks say what is wrong
        value = getattr(describe({"series": "", key: given}), key)
        return list(map(_shortest, value)) if isinstance(value, tuple | list) else _shortest(value)
    return given


def _shortest(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e9 else value


def tables_of(draft: Draft) -> list[Draft]:
    """Return each channel's keys, together with the keys that all channels share."""
    shared = {key: x for key, x in draft.items() if key != "channel"}
    if len(tables := draft.get("channel") or [{}]) > MOST_CHANNELS:
        raise InputError(f"There are {len(tables)} channels; the limit is {MOST_CHANNELS}.")
    return [with_defaults(table, tables, shared) for table in tables]


def check_inside(workspace: Workspace, key: str, value: Any) -> None:
    """Refuse a value that would read or write outside the workspace, before any such access."""
    if key not in (*KEYS, "channel"):
        raise InputError(f"{key!r} is not a known key.")
    if key == "baseline" and isinstance(value, str):
        workspace.inside(value.strip())
        if saved := saved_at(value, workspace.root):
            workspace.inside(saved)
    paths = workspace.all_inside(_paths(key, value))
    if key in FILE_FIELDS and paths:
        workspace.all_inside(check_limits(paths)[1])
    elif key == "model":
        workspace.all_inside(x / NAME for x in paths if x.is_dir())


def options_of(workspace: Workspace, draft: Draft) -> dict[str, Any]:
    """Return the options that the command would read from the draft's file."""
    for table in (draft, *draft.get("channel", ())):
        for key, value in table.items():
            check_inside(workspace, key, value)
    return placed(draft, workspace.root)


def material_in(workspace: Workspace, text: str) -> Material:
    """Read a material, with the same check of its paths as for a draft."""
    return material(options_of(workspace, {"solvent": text.strip()})["solvent"])


def opened(workspace: Workspace, name: str) -> Draft:
    """Open a file as a draft. Wrong values are left for the checks, which show them by their fields."""
    written = read_as_written(path := workspace.inside(name))
    for table in (written, *written.get("channel", ())):
        for key, value in table.items():
            if key != "channel" and not all(map(_fits_a_field, listed(value))):
                raise InputError(f"In {path}, {key} cannot be {value!r}.")
    if written.get("channel"):
        own = [{key: x for key, x in table.items() if key not in FOR_ALL} for table in tables_of(written)]
        if astray := [key for table in written["channel"] for key in table if key in FOR_ALL]:
            raise InputError(f"In {path}, {astray[0]} is for all channels. Move it above the first one.")
        written = {key: x for key, x in written.items() if key in FOR_ALL} | {"channel": own}
    return _moved(workspace, written, path.parent, workspace.root)


def _fits_a_field(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and isfinite(value))


def save(workspace: Workspace, draft: Draft, path: Path, overwrite: bool = False) -> None:
    text = as_text(_moved(workspace, draft, workspace.root, workspace.inside(path).parent))
    workspace.write_new(workspace.name_of(path), text.encode(), overwrite)


def _moved(workspace: Workspace, table: Draft, old: Path, new: Path) -> Draft:
    """Return the table with its relative paths changed to start from the folder `new` instead of `old`."""
    if (start := old.resolve()) == (end := new.resolve()):
        return table

    def path(given: Any) -> Any:
        if not isinstance(given, str) or Path(given).is_absolute():
            return given
        return Path(os.path.relpath(start / given.replace("\\", "/"), end)).as_posix()

    def table_file(found: re.Match[str]) -> str:
        return moved if is_path(moved := path(found[0])) else f"./{moved}"

    def value(key: str, given: Any) -> Any:
        if key == "channel":
            return [_moved(workspace, x, old, new) for x in given]
        if key in (*PATH_FIELDS, "output"):
            return list(map(path, given)) if isinstance(given, list) else path(given)
        with suppress(InputError):  # a stack that cannot be read stays as it is
            is_saved = key == "baseline" and workspace.holds(old / str(given)) and saved_at(given, old)
            if names := [given] if is_saved else _paths(key, given):
                longest_first = sorted(map(re.escape, names), key=len, reverse=True)
                return re.sub("|".join(longest_first), table_file, given)
        return given

    return {key: value(key, x) for key, x in table.items()}


def _paths(key: str, value: Any) -> list[str]:
    """Return the paths that a value names, as they are written in it."""
    if key in (*PATH_FIELDS, "output"):
        return [x for x in listed(value) if isinstance(x, str)]
    media = parts_of(parse_mixture(value)) if key in MATERIAL_FIELDS else []
    if key == "stack" and isinstance(value, str):
        parse_stack(value).with_materials(lambda x: media.append(x) or x)  # type: ignore[func-returns-value]
    return [x.strip() for x in media if is_path(x)]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
