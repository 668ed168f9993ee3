"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Saved = Annotated[Path, Argument(metavar="RESULT", help="The folder of a result, or its result.nc.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Unit = Annotated[
    str | None, Option(help="The axis unit, if the file has none: nm, um, angstrom, m, eV, meV, cm-1 or THz.")
]
Layout = Annotated[str | None, Option(help="Whether the spectra are in columns or rows, if that is unclear.")]
Format = Annotated[str | None, Option(help="The picture's format: png (the default), svg or pdf.")]
Axis = Annotated[str | None, Option(help="The pictures' axis: nm (the default) or eV.")]
