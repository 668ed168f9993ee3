"""`reflectornn retrieve`: from files to a folder of results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import Console
from typer import Argument, Option

import reflectornn as rr
from reflectornn.cli.experiment_file import read_experiment
from reflectornn.cli.options import Axis, Format, Layout, Overwrite, Unit

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Result

MOST_DOUBTS_SHOWN = 8


def _option(panel: str, words: str, *names: str) -> Any:
    return Option(*names, help=words, rich_help_panel=panel, show_default=False)


SAMPLE, SPECTRA, COUNTS = "The sample", "The spectra", "Raw counts"


def retrieve(
    series: Annotated[
        list[Path], Argument(help="A table, a folder or a pattern of spectra; or an experiment's TOML file.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder for the results.", show_default="results")
    ] = None,
    bare: Annotated[
        Path | None, _option(SAMPLE, "The spectrum without the film: one, or one a state.")
    ] = None,
    baseline: Annotated[
        str | None, _option(SAMPLE, "The film's n, k in one state: a file or a library name.")
    ] = None,
    baseline_state: Annotated[
        int | None, _option(SAMPLE, "The state, from 0, to which the baseline belongs.")
    ] = None,
    baseline_unit: Annotated[str | None, _option(SAMPLE, "Of its file's axis, if unsaid.")] = None,
    baseline_quantity: Annotated[
        str | None, _option(SAMPLE, "What its file holds, if unsaid: nk or eps.")
    ] = None,
    stack: Annotated[
        str | None, _option(SAMPLE, 'Top first, in nm: "hBN 10 / film 0.65 / SiO2 285 / Si".')
    ] = None,
    vary_thickness: Annotated[
        bool | None,
        _option(SAMPLE, "Let the film swell or shrink. It needs a baseline and a stack.", "--vary-thickness"),
    ] = None,
    backside: Annotated[
        float | None, _option(SAMPLE, "The share collected from a clear substrate's back side.")
    ] = None,
    quantity: Annotated[
        str | None, _option(SPECTRA, "If unsaid: reflectance, percent, ratio, contrast or counts.")
    ] = None,
    range: Annotated[str | None, _option(SPECTRA, "The wavelengths to keep, in nm: 420-780.")] = None,
    stimulus: Annotated[
        str | None, _option(SPECTRA, 'If heads or file names do not give it: "20 50 80".')
    ] = None,
    stimulus_unit: Annotated[
        str | None, _option(SPECTRA, "Its unit; or which of those in the names to take.")
    ] = None,
    na: Annotated[
        float | None, _option(SPECTRA, "The objective's numerical aperture; fitted if left out.")
    ] = None,
    resolution: Annotated[
        float | None, _option(SPECTRA, "The spectrometer's, as a full width in nm.")
    ] = None,
    despike: Annotated[
        bool | None, _option(SPECTRA, "Leave out cosmic spikes, as by default.", "--despike/--no-despike")
    ] = None,
    mirror: Annotated[Path | None, _option(COUNTS, "A mirror's counts.")] = None,
    mirror_reflectance: Annotated[
        str | None, _option(COUNTS, "Its own: a material (Ag by default), a fraction or a file.")
    ] = None,
    dark: Annotated[
        Path | None, _option(COUNTS, "The dark frame of the series, and by default of the others.")
    ] = None,
    bare_dark: Annotated[Path | None, _option(COUNTS, "The bare spectrum's own dark frame.")] = None,
    mirror_dark: Annotated[Path | None, _option(COUNTS, "The mirror's own dark frame.")] = None,
    exposure: Annotated[
        float | None, _option(COUNTS, "Of the series, in seconds, if the files do not say.")
    ] = None,
    bare_exposure: Annotated[float | None, _option(COUNTS, "If it differs.")] = None,
    mirror_exposure: Annotated[float | None, _option(COUNTS, "If it differs.")] = None,
    dark_scaling: Annotated[
        str | None, _option(COUNTS, "For one dark frame and several exposures: constant or proportional.")
    ] = None,
    saturation: Annotated[
        float | None, _option(COUNTS, "The counts at which the detector saturates.")
    ] = None,
    unit: Unit = None,
    layout: Layout = None,
    method: Annotated[
        str | None, Option(help="hybrid (the default), physics, network or tauc-lorentz.")
    ] = None,
    model: Annotated[Path | None, Option(help="A model from `reflectornn train`.")] = None,
    format: Format = None,
    axis: Axis = None,
    report: Annotated[
        bool | None,
        Option("--report/--no-report", help="Write report.html, as by default.", show_default=False),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Retrieve n and k from a series of spectra. Give --bare and --baseline, or --stack, or all three."""
    options = {name: value for name, value in locals().items() if value is not None and name != "overwrite"}
    where = "the options"
    if len(series) == 1 and series[0].suffix.lower() == ".toml":
        options, where = read_experiment(options.pop("series")[0]) | options, str(series[0])
    else:
        from reflectornn.measurement.file_sets import check_limits

        check_limits(series)  # before the slow imports
    from reflectornn.api.experiment import describe
    from reflectornn.api.files import run_experiment
    from reflectornn.api.preparation import input_files
    from reflectornn.measurement.quantities import choose
    from reflectornn.output.choices import AXES
    from reflectornn.output.folder import check_free, check_inputs_kept, result_files

    folder = Path(options.pop("output", "results"))
    style = {
        name: options.pop(name, default)
        for name, default in (("format", "png"), ("axis", "nm"), ("report", True))
    }
    experiment, names = describe(options, where), result_files(style["format"], style["report"])
    choose(style["axis"], AXES, "axis")
    check_free(folder, overwrite, names)
    check_inputs_kept(folder, names, [file for files in input_files(experiment).values() for file in files])
    with Console(stderr=True).status("Retrieving"):
        result = run_experiment(experiment)
        rr.save(result, folder, overwrite=overwrite, **style)
    print_summary(result)
    print(f"Wrote {', '.join(names)} to {folder}")


def print_summary(result: "Result") -> None:
    from reflectornn.measurement.bad_pixels import in_words
    from reflectornn.output.summary import doubts, facts

    left_out = [f"Left out as {line}" for line in in_words(result.left_out, result.wavelength)]
    doubted = [f"  {states}: {reason}" for states, reason in doubts(result)]
    rest = ["  The other reasons are in states.csv."] * (len(doubted) > MOST_DOUBTS_SHOWN)
    stated = [f"{name}: {value}" for name, value in facts(result)]
    print(*result.settings["preparation"], *left_out, *stated, *doubted[:MOST_DOUBTS_SHOWN], *rest, sep="\n")
