"""Chooses the picture for each kind of finding, and writes it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from reflectornn.analysis.bose_einstein import BoseEinstein
from reflectornn.analysis.causality import KramersKronig
from reflectornn.analysis.excitons import Excitons
from reflectornn.analysis.scores import Scores
from reflectornn.analysis.sensitivity import Correlation, Sensitivity
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.spectra import Spectra
from reflectornn.optics.materials import Material
from reflectornn.output import analysis_figures as figures
from reflectornn.output.channel_inputs import draw_channel_spectra
from reflectornn.output.choices import AXES
from reflectornn.output.drawing import any_script
from reflectornn.output.input_figures import draw_materials, draw_spectra
from reflectornn.output.layout import OnePassLayout
from reflectornn.output.lettering import set_fonts
from reflectornn.output.png import write_png
from reflectornn.output.result_figures import KINDS, Panels
from reflectornn.retrieval.result import Result

Analysis = Excitons | BoseEinstein | KramersKronig | Sensitivity | Correlation | Scores
Drawable = Result | Analysis | Spectra | Material | list[Material]
SCREEN_DPI, PRINT_DPI = 110, 300

PICTURES: dict[type, tuple[Callable[[Any, Figure], None], tuple[float, float]]] = {
    Excitons: (figures.draw_excitons, (11, 9)),
    BoseEinstein: (figures.draw_bose_einstein, (10, 6.5)),
    KramersKronig: (figures.draw_kramers_kronig, (9.5, 6.5)),
    Sensitivity: (figures.draw_sensitivity, (12, 7.5)),
    Correlation: (figures.draw_correlation, (7.5, 6.3)),
    Scores: (figures.draw_scores, (12, 7)),
    Spectra: (draw_spectra, (9, 5)),
    tuple: (draw_channel_spectra, (9, 6.5)),
    list: (draw_materials, (9, 6.5)),
}
MEMBERS: dict[type, type] = {list: Material, tuple: Spectra}


def plot(finding: Drawable, kind: str = "overview", axis: str = "nm") -> Figure:
    """Draw a result, an analysis, spectra or a material in a new Matplotlib figure, and return it.

    For a result, `kind` is "overview", "fit", "nk", "eps", "conductivity" or "change"; or, if it has them,
    "trends" (thickness, rate and share), "phases" or "channels". `axis` is "nm" or "eV".
    """
    from matplotlib import pyplot

    return draw(finding, kind, axis, pyplot.figure)


def draw(
    finding: Drawable,
    kind: str = "overview",
    axis: str = "nm",
    new: Callable[..., Figure] = Figure,
    keep_letters: bool = False,
) -> Figure:
    subject: Any = [finding] if isinstance(finding, Material) else finding
    if isinstance(finding, Result):
        (paint, size), subject = (
            KINDS[choose(kind, list(KINDS), "kind")],
            Panels(finding, choose(axis, AXES, "axis")),
        )
    elif type(subject) in PICTURES and (
        type(subject) not in MEMBERS or (subject and isinstance(subject[0], MEMBERS[type(subject)]))
    ):
        paint, size = PICTURES[type(subject)]
    else:
        raise InputError(
            f"plot takes a result, an analysis, spectra or a material, not a {type(finding).__name__}."
        )
    is_written = new is Figure and isinstance(finding, Result | Excitons)
    paint(subject, figure := new(figsize=size, layout=OnePassLayout() if is_written else "constrained"))
    set_fonts(figure, keep_letters)
    return figure


def write_picture(
    finding: Drawable, path: Path, kind: str = "overview", axis: str = "nm", dpi: int = SCREEN_DPI
) -> None:
    """Write in the format that the suffix names. In SVG and PDF, text stays text, as journals ask."""
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}), any_script():
        figure = draw(finding, kind, axis, keep_letters=path.suffix.lower() == ".svg")
        if path.suffix.lower() == ".png":
            write_png(figure, path, dpi)
        else:
            figure.savefig(path, dpi=PRINT_DPI)
