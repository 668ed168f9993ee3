"""Which picture each kind of finding gets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from reflectornn.analysis.bose_einstein import BoseEinstein
from reflectornn.analysis.causality import KramersKronig
from reflectornn.analysis.excitons import Excitons
from reflectornn.analysis.scores import Scores
from reflectornn.analysis.sensitivity import Correlation, Sensitivity
from reflectornn.errors import InputError
from reflectornn.output import analysis_figures as figures
from reflectornn.output.overview import draw_overview
from reflectornn.retrieval.result import Result

Analysis = Excitons | BoseEinstein | KramersKronig | Sensitivity | Correlation | Scores
DPI = 110


class Picture(NamedTuple):
    draw: Callable[[Any, Figure], None]
    size: tuple[float, float]


PICTURES = {
    Result: Picture(draw_overview, (12.5, 8)),
    Excitons: Picture(figures.draw_excitons, (11, 9)),
    BoseEinstein: Picture(figures.draw_bose_einstein, (8.5, 6.5)),
    KramersKronig: Picture(figures.draw_kramers_kronig, (9.5, 6.5)),
    Sensitivity: Picture(figures.draw_sensitivity, (12, 7.5)),
    Correlation: Picture(figures.draw_correlation, (7.5, 6.3)),
    Scores: Picture(figures.draw_scores, (12, 7)),
}


def plot(finding: Result | Analysis) -> Figure:
    """Draw a result's overview, or an analysis, in a new Matplotlib figure, and return it."""
    from matplotlib import pyplot

    return draw(finding, pyplot.figure)


def draw(finding: Result | Analysis, new_figure: Callable[..., Figure] = Figure) -> Figure:
    if type(finding) not in PICTURES:
        raise InputError(f"plot takes a result or an analysis of one, not a {type(finding).__name__}.")
    picture = PICTURES[type(finding)]
    figure = new_figure(figsize=picture.size, layout="constrained")
    picture.draw(finding, figure)
    return figure


def write_picture(finding: Result | Analysis, path: Path) -> None:
    draw(finding).savefig(path, dpi=DPI)
