"""`reflectornn evaluate`: accuracy and honesty on runs whose truth is known."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def evaluate(
    suites: Annotated[
        list[str] | None, Argument(help="The suites, such as paper, heated or gated. By default all.")
    ] = None,
    method: Annotated[str, Option(help="The method: hybrid, physics, network or tauc-lorentz.")] = "hybrid",
    model: Annotated[Path | None, Option(help="A network from `train`, in place of the shipped one.")] = None,
    runs: Annotated[int | None, Option(min=1, help="Score only this many runs of each suite.")] = None,
    tuning: Annotated[
        bool, Option("--tuning", help="Use the seeds and materials that the priors were tuned on.")
    ] = False,
) -> None:
    """Score a method on simulated runs, beside the control. It prints a Markdown table."""
    from reflectornn.api.options import METHODS
    from reflectornn.measurement.quantities import choose
    from reflectornn.networks.inference import Network
    from reflectornn.study import evaluation
    from reflectornn.study.splits import REPORTING, TUNING
    from reflectornn.study.suites import SUITES

    names = [choose(name, list(SUITES), "A suite") for name in suites or SUITES]
    Network.load(model)  # or a bad file would count as a refusal of every run
    method, split = choose(method, METHODS, "method"), TUNING if tuning else REPORTING
    for at, row in enumerate(evaluation.evaluate(names, method, model, runs, split)):
        if not at:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)
