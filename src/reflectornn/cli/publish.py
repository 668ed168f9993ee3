"""`reflectornn plot` and `reflectornn export`: from a saved result to a figure, or to another program."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import reflectornn as rr
from reflectornn.cli.options import Axis, Overwrite, Saved
from reflectornn.files import replacing


def plot(
    saved: Saved,
    output: Annotated[Path, Option("--output", "-o", help="A .png, .svg or .pdf file.")],
    kind: Annotated[
        str,
        Option(help="The figure: overview, fit, nk, eps, conductivity, change, trends, phases or channels."),
    ] = "overview",
    axis: Axis = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a figure for a paper."""
    from reflectornn.output.pictures import PRINT_DPI

    write_figure(rr.load(saved), output, overwrite, [saved], kind=kind, axis=axis or "nm", dpi=PRINT_DPI)


def export(
    saved: Saved,
    output: Annotated[Path, Option("--output", "-o", help="A .yml, .mat, .txt or .csv file.")],
    state: Annotated[int | None, Option(help="The state's number, counted from 0.")] = None,
    stimulus: Annotated[float | None, Option(help="Choose the state by its stimulus instead.")] = None,
    phase: Annotated[
        str | None, Option(help="Write the n and k of phase 1 or 2, instead of a state's.")
    ] = None,
    format: Annotated[
        str | None,
        Option(help="The format: yaml, completeease, columns or table. By default the suffix decides."),
    ] = None,
    untrusted: Annotated[
        bool, Option("--untrusted", help="Export the state even if it is not trusted.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write one state's n and k for another program; as .csv, with eps and the sheet conductivity too."""
    from reflectornn.output.folder import check_inputs_kept

    check_inputs_kept(output.parent, [output.name], [saved, saved / "result.nc"])
    rr.export(
        rr.load(saved),
        output,
        state,
        stimulus=stimulus,
        phase=phase,
        format=format,
        untrusted=untrusted,
        overwrite=overwrite,
    )
    print(f"Wrote {output}")


def write_figure(
    subject: Any, path: Path, overwrite: bool, inputs: Sequence[Path] = (), **style: Any
) -> None:
    from reflectornn.output.choices import PICTURE_FORMATS
    from reflectornn.output.folder import check_inputs_kept
    from reflectornn.output.pictures import write_picture

    if path.suffix.lower()[1:] not in PICTURE_FORMATS:
        raise rr.InputError(f"A picture's name must end in .png, .svg or .pdf, and {path} does not.")
    check_inputs_kept(path.parent, [path.name], inputs)
    with replacing(path, overwrite) as partial:
        write_picture(subject, partial, **style)
    print(f"Wrote {path}")
