"""The experiment file: `reflectornn init` and the app write one, and `reflectornn retrieve` runs it."""

import json
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError, suggest
from reflectornn.tables.settings import read_toml

FORMAT_VERSION = 1
TEMPLATE = Path(__file__).with_name("experiment.toml")
OUTPUT_KEYS: dict[str, type] = {"output": str, "format": str, "axis": str, "report": bool}


def read_experiment(path: Path) -> dict[str, Any]:
    """The file's options, with its paths made to start from its folder."""
    return {"output": path.parent / "results", **placed(read_as_written(path), path.parent)}


def read_as_written(path: Path) -> dict[str, Any]:
    """Its keys are checked, but not yet their values."""
    options = read_toml(path)
    if str(options.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise InputError(f"In {path}, format_version is not {FORMAT_VERSION}. Upgrade reflectornn to run it.")
    _check_keys({key: x for key, x in options.items() if key != "channel"}, str(path))
    tables = options.get("channel", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"In {path}, each channel starts with a line [[channel]], in double brackets.")
    if astray := [key for table in tables for key in table if key in (*OUTPUT_KEYS, "format_version")]:
        raise InputError(f"In {path}, {astray[0]} is for all channels. Move it above the first [[channel]].")
    for at, table in enumerate(tables, 1):
        _check_keys(table, f"channel {at} of {path}")
    return options


def as_text(options: dict[str, Any]) -> str:
    """Text, numbers, truth values and lists of them are spelt in TOML as they are in JSON."""

    def lines(table: dict[str, Any]) -> str:
        own = {key: x for key, x in table.items() if key != "channel"}
        return "".join(f"{key} = {json.dumps(x, ensure_ascii=False)}\n" for key, x in own.items())

    heading = TEMPLATE.read_text("utf-8").partition("\n")[0]
    tables = [{"format_version": FORMAT_VERSION, **options}, *options.get("channel", ())]
    return f"{heading}\n" + "\n[[channel]]\n".join(map(lines, tables))


def placed(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With its paths, and those of its channels, made to start from `folder`."""
    from reflectornn.api.experiment import PATH_FIELDS
    from reflectornn.api.fingerprint import MATERIAL_FIELDS
    from reflectornn.api.mixture_text import parse_mixture
    from reflectornn.api.optics import is_path
    from reflectornn.api.saved_baseline import saved_at
    from reflectornn.api.stack_text import parse_stack
    from reflectornn.optics.materials import parts_of
    from reflectornn.optics.mixtures import with_parts

    def beside(given: Any) -> Any:
        if isinstance(given, list):
            return [beside(one) for one in given]
        return folder / given.replace("\\", "/") if isinstance(given, str) else given

    def material(given: Any) -> Any:
        return beside(given) if is_path(given) else given

    options = dict(table)
    for key, value in table.items():
        if key in (*PATH_FIELDS, "output"):
            options[key] = beside(value)
        elif key == "baseline" and (saved := saved_at(value, folder)):
            options[key] = saved
        elif key in MATERIAL_FIELDS:
            whole = parse_mixture(value)
            options[key] = with_parts(whole, material) if any(map(is_path, parts_of(whole))) else value
        elif key == "stack" and isinstance(value, str):
            options[key] = parse_stack(value).with_materials(material)
        elif key == "channel" and isinstance(value, list):
            options[key] = [placed(x, folder) if isinstance(x, dict) else x for x in value]
    return options


def _check_keys(table: dict[str, Any], where: str) -> None:
    from reflectornn.api.experiment import Experiment

    known = [*Experiment.model_fields, *OUTPUT_KEYS]
    for key, value in table.items():
        if isinstance(value, dict):
            raise InputError(
                f"In {where}, [{key}] starts a section, but an experiment has none but [[channel]]. Remove "
                "that line."
            )
        if key not in known:
            raise InputError(f"In {where}, {key!r} is not a known key.{suggest(key, known)}")
        if not isinstance(value, OUTPUT_KEYS.get(key, object)):
            raise InputError(
                f"In {where}, {key} must be {'true or false' if key == 'report' else 'text'}, not {value!r}."
            )
