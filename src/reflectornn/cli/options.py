"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Saved = Annotated[Path, Argument(metavar="RESULT", help="The folder of a result, or its result.nc.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Unit = Annotated[
    str | None, Option(help="Of the file's axis, if unsaid: nm, um, angstrom, m, eV, meV, cm-1 or THz.")
]
Layout = Annotated[str | None, Option(help="How each spectrum lies, if that is unclear: columns or rows.")]
Format = Annotated[str | None, Option(help="Of the picture: png (the default), svg or pdf.")]
Axis = Annotated[str | None, Option(help="Of the pictures: nm (the default) or eV.")]
