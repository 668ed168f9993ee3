"""`reflectornn retrieve`: from files to a folder of results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import Console
from typer import Argument, Option

import reflectornn as rr

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Result

MOST_DOUBTS_SHOWN = 8


def retrieve(
    series: Annotated[Path, Argument(help="A table: wavelength, then a column for each state.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the results.")],
    bare: Annotated[Path | None, Option(help="The spectrum without the film: one, or one a state.")] = None,
    baseline: Annotated[
        str | None, Option(help="The film's n, k in one state: a file or a library name.")
    ] = None,
    stack: Annotated[
        str | None, Option(help='Top first, in nm: "hBN 10 / film 0.65 / SiO2 285 / Si".')
    ] = None,
    quantity: Annotated[str, Option(help="reflectance, percent, ratio, contrast or counts.")] = "reflectance",
    na: Annotated[
        float | None, Option(help="The objective's numerical aperture; fitted if left out.")
    ] = None,
    baseline_state: Annotated[int, Option(help="The state, from 0, to which the baseline belongs.")] = 0,
    method: Annotated[str, Option(help="hybrid, physics, network or tauc-lorentz.")] = "hybrid",
    model: Annotated[Path | None, Option(help="A model from `reflectornn train`.")] = None,
    unit: Annotated[
        str | None, Option(help="Of the spectra's axis, if unsaid: nm, um, angstrom or eV.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace results already in the folder.")] = False,
) -> None:
    """Retrieve n and k from a series of spectra. Give --bare and --baseline, or --stack, or all three."""
    from reflectornn.output.folder import FILES, check_free, check_inputs_kept

    check_free(output, overwrite)
    check_inputs_kept(output, FILES, (series, bare, baseline))
    options = {"baseline": baseline, "stack": stack, "na": na, "method": method, "model": model}
    result = retrieve_files(series, bare, quantity, unit, baseline_state=baseline_state, **options)
    save_and_report(result, output, overwrite)


def retrieve_files(
    series: Path, bare: Path | None, quantity: str = "reflectance", unit: str | None = None, **options: Any
) -> "Result":
    run = rr.read_spectra(series, unit=unit, quantity=quantity)
    if bare is not None:
        options["bare"] = rr.read_spectra(bare, unit=unit, quantity=quantity).on(run.wavelength, str(bare))
    labels: dict[str, Any] = {"stimulus": run.stimulus, "stimulus_unit": run.stimulus_unit}
    with Console(stderr=True).status(f"Retrieving {len(run.values)} states"):
        result = rr.retrieve(run.wavelength, run.values, quantity=run.quantity, **labels, **options)
    result.settings["files"] = {"series": series.name, "bare": bare.name if bare else None}
    return result


def save_and_report(result: "Result", folder: Path, overwrite: bool) -> None:
    from reflectornn.output.folder import FILES

    rr.save(result, folder, overwrite=overwrite)
    states, settings = len(result.trusted), result.settings
    unused = settings["network_unused_because"] if settings["method"] != result.method else None
    print(f"Method: {result.method}" + (f" (the network cannot serve: {unused})" if unused else ""))
    for name in ("stack", "baseline"):
        if settings[name]:
            print(f"{name.capitalize()}: {settings[name]}")
    print(f"Film thickness: {result.thickness:.4g} +- {result.thickness_std:.2g} nm")
    print(f"Trusted: {result.trusted.sum()} of {states} states")
    doubted: dict[str, list[str]] = {}
    for state, reason in enumerate(result.reasons):
        if reason:
            doubted.setdefault(reason, []).append(str(state))
    for reason, places in list(doubted.items())[:MOST_DOUBTS_SHOWN]:
        print(f"  {'All states' if len(places) == states else 'State ' + ', '.join(places)}: {reason}")
    if len(doubted) > MOST_DOUBTS_SHOWN:
        print("  The other reasons are in result.nc.")
    print(f"Wrote {', '.join(FILES)} to {folder}")
