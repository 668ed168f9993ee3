"""`reflectornn reproduce`: the paper's study, from training to a report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from reflectornn.errors import needing
from reflectornn.files import holding


def reproduce(
    output: Annotated[Path, Option("--output", "-o", help="The folder for report.html and figures.json.")],
    scale: Annotated[
        str,
        Option(help="Use smoke (2 minutes), cpu (under 2 hours) or full (the paper's schedule, for a GPU)."),
    ] = "smoke",
    model: Annotated[
        Path | None, Option(help="A model from `train --preset paper`, in place of training one.")
    ] = None,
    comparison_epochs: Annotated[
        int | None, Option(min=1, help="Train each comparison for this long, whatever the scale.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a report that is in the folder.")] = False,
) -> None:
    """Rerun the paper, and report its numbers beside ours. Run it again to resume after an interruption."""
    from reflectornn.measurement.quantities import choose
    from reflectornn.output.folder import check_free
    from reflectornn.study.scales import SCALES

    chosen = SCALES[choose(scale, list(SCALES), "scale")]
    if comparison_epochs is not None:
        epochs = {"epochs": comparison_epochs, "pretraining_epochs": 1, "steps": None}
        chosen = replace(chosen, comparisons={**chosen.comparisons, **epochs})
    with needing("train", "Training"):
        from reflectornn.study import reproduce as study
        from reflectornn.study.report import budget_in_words

    check_free(output, overwrite=True)
    with holding(output / study.FIGURES):
        check_free(output, overwrite, [study.REPORT, study.FIGURES])
        figures = study.reproduce(output, chosen, model)
    print(budget_in_words(figures["budget"]))
    for claim in figures["claims"]:
        print(f"  {claim['verdict']:14}{claim['claim']}")
    print(f"Wrote {study.REPORT} and {study.FIGURES} to {output}")
