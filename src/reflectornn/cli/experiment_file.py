"""The experiment file: `reflectornn init` writes one, and `reflectornn retrieve` runs it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from reflectornn.errors import InputError, suggest
from reflectornn.files import check_new, replacing
from reflectornn.tables.settings import read_toml

FORMAT_VERSION = 1
TEMPLATE = Path(__file__).with_name("experiment.toml")
OUTPUT_KEYS: dict[str, type] = {"output": str, "format": str, "axis": str, "report": bool}


def init(
    path: Annotated[Path, Argument(help="The file to write, or its folder.")] = Path(TEMPLATE.name),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented experiment file, to fill in and run with `reflectornn retrieve`."""
    path = path if path.suffix.lower() == ".toml" else path / TEMPLATE.name
    check_new(path, overwrite)
    with replacing(path) as partial:
        partial.write_bytes(TEMPLATE.read_bytes())
    print(f"Wrote {path}. Fill it in, then run: reflectornn retrieve {path}")


def read_experiment(path: Path) -> dict[str, Any]:
    """The file's options, with its paths made to start from its folder."""
    options = read_toml(path)
    if str(options.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise InputError(f"In {path}, format_version is not {FORMAT_VERSION}. Upgrade reflectornn to run it.")
    tables = options.pop("channel", None)
    options = {"output": path.parent / "results", **_placed(options, path.parent, str(path))}
    if tables is None:
        return options
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"In {path}, each channel starts with a line [[channel]], in double brackets.")
    if astray := [key for table in tables for key in table if key in (*OUTPUT_KEYS, "format_version")]:
        raise InputError(f"In {path}, {astray[0]} is for all channels. Move it above the first [[channel]].")
    channels = [_placed(x, path.parent, f"channel {at} of {path}") for at, x in enumerate(tables, 1)]
    return options | {"channel": channels}


def _placed(table: dict[str, Any], folder: Path, where: str) -> dict[str, Any]:
    from reflectornn.api.experiment import FILE_FIELDS, Experiment
    from reflectornn.api.optics import is_path
    from reflectornn.api.saved_baseline import saved_at
    from reflectornn.api.stack_text import parse_stack

    options, known = dict(table), [*Experiment.model_fields, *OUTPUT_KEYS]

    def beside(given: Any) -> Any:
        if isinstance(given, list):
            return [beside(one) for one in given]
        return folder / given.replace("\\", "/") if isinstance(given, str) else given

    def material(given: Any) -> Any:
        return beside(given) if is_path(given) else given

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
        if key in (*FILE_FIELDS, "thicknesses", "model", "output"):
            options[key] = beside(value)
        elif key == "baseline" and (saved := saved_at(value, folder)):
            options[key] = saved
        elif key in ("baseline", "mirror_reflectance"):
            options[key] = material(value)
        elif key == "stack" and isinstance(value, str):
            options[key] = parse_stack(value).with_materials(material)
    return options
