"""The commands that analyse a saved result. Each writes a picture and a table, beside it by default."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from typer import Argument, Option

import reflectornn as rr
from reflectornn.cli.options import Format, Overwrite, Saved
from reflectornn.files import PATIENCE

Output = Annotated[
    Path | None, Option("--output", "-o", help="The folder to write to; by default the result's.")
]
Window = Annotated[
    tuple[float, float] | None, Option(help="Look for lines only between two energies, in eV.")
]


def excitons(
    saved: Saved,
    window: Window = None,
    output: Output = None,
    format: Format = None,
    overwrite: Overwrite = False,
) -> None:
    """Find exciton lines and follow their energy, width and strength through the states."""
    _analyse("excitons", lambda result: rr.excitons(result, window), saved, output, format, overwrite)


def bose_einstein(
    saved: Saved,
    line: Annotated[str, Option(help="The line's name, as `reflectornn excitons` gives it.")] = "A",
    kelvin: Annotated[
        str | None, Option(help='Each state\'s temperature, if the result lacks them: "10 50 100 200 300".')
    ] = None,
    window: Window = None,
    output: Output = None,
    format: Format = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the Bose-Einstein law to an exciton's energy against temperature."""
    from reflectornn.api.experiment import numbers_in

    words = numbers_in(kelvin)
    _analyse(
        "bose-einstein",
        lambda result: rr.bose_einstein(result, line, words, window),
        saved,
        output,
        format,
        overwrite,
    )


def kramers_kronig(
    saved: Saved, output: Output = None, format: Format = None, overwrite: Overwrite = False
) -> None:
    """Check that n and k are causal, by rebuilding k from n."""
    _analyse("kramers-kronig", rr.kramers_kronig, saved, output, format, overwrite)


def sensitivity(
    saved: Saved,
    state: Annotated[
        int | None, Option(help="The state, counted from 0. By default, the one that has changed most.")
    ] = None,
    model: Annotated[Path | None, Option(help="The model that made the result, if it was your own.")] = None,
    output: Output = None,
    format: Format = None,
    overwrite: Overwrite = False,
) -> None:
    """Show how n responds to a 2% change of the spectrum at each wavelength."""
    _analyse(
        "sensitivity", lambda result: rr.sensitivity(result, state, model), saved, output, format, overwrite
    )


def correlation(
    saved: Annotated[list[Path], Argument(metavar="RESULTS", help="One result, or many.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder to write to; by default the first result's.")
    ] = None,
    format: Format = None,
    overwrite: Overwrite = False,
) -> None:
    """Correlate the spectra with n, wavelength by wavelength, over a set of samples."""
    _analyse(
        "correlation",
        lambda first: rr.correlation([first, *map(rr.load, saved[1:])]),
        saved[0],
        output,
        format,
        overwrite,
    )


def scores(
    saved: Saved,
    truth: Annotated[
        list[str], Argument(help="The true n, k of each state, in order: files or library names.")
    ],
    output: Output = None,
    format: Format = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a result by PCC and RAS against known n and k, and compare it with the unchanged baseline."""
    _analyse(
        "scores", lambda result: rr.scores(result, truth), saved, output, format, overwrite, tuple(truth)
    )


def _analyse(
    name: str,
    analyse: Callable[[Any], Any],
    saved: Path,
    output: Path | None,
    format: str | None,
    overwrite: bool,
    inputs: tuple[str, ...] = (),
) -> None:
    from reflectornn.output.folder import analysis_files, reserving

    names = analysis_files(name, format or "png")
    folder = output or (saved if saved.is_dir() else saved.parent)
    # Held from the loading on, or the analysis could land beside a result that has replaced its own.
    with (
        reserving(folder, names, overwrite, [saved, *inputs], PATIENCE),
        Console(stderr=True).status("Analysing"),
    ):
        finding = analyse(rr.load(saved))
        rr.save(finding, folder, overwrite=overwrite, format=format or "png")
    print(f"{finding}\nWrote {' and '.join(names)} to {folder}")


COMMANDS = (excitons, bose_einstein, kramers_kronig, sensitivity, correlation, scores)
