"""`reflectornn retrieve`: from files to a folder of results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import Console
from typer import Argument, Option

import reflectornn as rr
from reflectornn.cli.experiment_options import gathered, with_experiment
from reflectornn.cli.options import Axis, Format, Overwrite

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Result


@with_experiment()
def retrieve(
    series: Annotated[
        list[Path], Argument(help="A table, a folder or a pattern of spectra; or an experiment's TOML file.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder for the results.", show_default="results")
    ] = None,
    format: Format = None,
    axis: Axis = None,
    report: Annotated[
        bool | None,
        Option("--report/--no-report", help="Write report.html. This is the default.", show_default=False),
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Retrieve n and k from a series of spectra. Give --bare and --baseline, or --stack, or all three.

    With --stack, a file of psi and delta or of R and T is fitted jointly. So are flakes, with --thicknesses.
    """
    from reflectornn.measurement.file_sets import check_limits

    options, where = gathered(series, output=output, format=format, axis=axis, report=report, **options)
    if options.get("series") is series:
        check_limits(series)  # before the slow imports
    from reflectornn.api.files import run_experiment
    from reflectornn.api.fingerprint import input_paths
    from reflectornn.api.preparation import input_files
    from reflectornn.from_files import open_experiment
    from reflectornn.measurement.quantities import choose
    from reflectornn.output.choices import AXES, STYLE
    from reflectornn.output.folder import check_inputs_kept, files_of, reserving, result_files

    folder = Path(options.pop("output", "results"))
    style = {name: options.pop(name, default) for name, default in STYLE.items()}
    experiment = open_experiment(options, where)
    names = result_files(style["format"], style["report"], bool(experiment.channel or experiment.thicknesses))
    choose(style["axis"], AXES, "axis")
    inputs = input_files(experiment)
    sources = [*inputs["series"], *input_paths(experiment)]
    with reserving(folder, names, overwrite, sources), Console(stderr=True).status("Retrieving"):
        result = run_experiment(experiment, inputs)
        names = files_of(result, style["format"], style["report"])
        check_inputs_kept(folder, names, sources)
        rr.save(result, folder, overwrite=overwrite, **style)
    print_summary(result)
    print(f"Wrote {', '.join(names)} to {folder}")


def print_summary(result: Result) -> None:
    from reflectornn.api.planning import advice
    from reflectornn.measurement.bad_pixels import in_words
    from reflectornn.retrieval.summary import MOST_DOUBTS, doubts, facts, parameter_lines

    left_out = [f"Left out as {line}" for line in in_words(result.left_out, result.wavelength)]
    doubted = [f"  {states}: {reason}" for states, reason in doubts(result)]
    rest = ["  The other reasons are in states.csv."] * (len(doubted) > MOST_DOUBTS)
    stated = [f"{name}: {value}" for name, value in facts(result)]
    head = "Fitted, in the starting state:" if len(result.n) > 1 else "Fitted:"
    fitted = [head, *parameter_lines(result)] * bool(result.parameters)
    print(
        *result.settings["preparation"], *left_out, *fitted, *stated, *doubted[:MOST_DOUBTS], *rest, sep="\n"
    )
    if words := advice(result):
        print(f"What to measure next: {words}")
