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
    from reflectornn.api.experiment import FILE_FIELDS, Experiment
    from reflectornn.api.optics import is_path
    from reflectornn.api.stack_text import parse_stack

    options, known = read_toml(path), [*Experiment.model_fields, *OUTPUT_KEYS]
    if str(options.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise InputError(f"In {path}, format_version is not {FORMAT_VERSION}. Upgrade reflectornn to run it.")

    def beside(given: Any) -> Any:
        if isinstance(given, list):
            return [beside(one) for one in given]
        return path.parent / given.replace("\\", "/") if isinstance(given, str) else given

    def material(given: Any) -> Any:
        return beside(given) if is_path(given) else given

    for key, value in options.items():
        if isinstance(value, dict):
            raise InputError(
                f"In {path}, [{key}] starts a section, but an experiment has none. Remove that line."
            )
        if key not in known:
            raise InputError(f"In {path}, {key!r} is not a known key.{suggest(key, known)}")
        if not isinstance(value, OUTPUT_KEYS.get(key, object)):
            raise InputError(
                f"In {path}, {key} must be {'true or false' if key == 'report' else 'text'}, not {value!r}."
            )
        if key in (*FILE_FIELDS, "model", "output"):
            options[key] = beside(value)
        elif key in ("baseline", "mirror_reflectance"):
            options[key] = material(value)
        elif key == "stack" and isinstance(value, str):
            options[key] = parse_stack(value).with_materials(material)
    return {"output": path.parent / "results", **options}
