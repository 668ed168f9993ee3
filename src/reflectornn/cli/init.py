"""`reflectornn init`: an experiment file to fill in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reflectornn.experiment_file import TEMPLATE
from reflectornn.files import check_new, replacing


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
