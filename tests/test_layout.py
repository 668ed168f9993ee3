"""The layout of written pictures cuts no text off, and lays none over another panel."""

from dataclasses import replace
from itertools import combinations

import planted_results
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from planted_results import blocked, heating

import reflectornn as rr
from reflectornn.output.pictures import draw

LOOP = [20, 80, 140, 80, 20]


def faint():
    """Its residuals need an offset text, and its labels are long."""
    result = heating([1e-7, 2e-7, 3e-7], "a very long unit")
    return replace(result, fit=result.fit * 1e-6, spectra=result.spectra * 1e-6)


CASES = {
    "a loop": lambda: (heating(LOOP), "overview"),
    "two colour bars": lambda: (heating(LOOP), "change"),
    "offsets": lambda: (faint(), "overview"),
    "unequal rows": lambda: (faint(), "fit"),
    "subfigures and doubts": lambda: (blocked(planted_results.transition(), 3), "overview"),
    "trends": lambda: (planted_results.growth(), "trends"),
    "named lines": lambda: (rr.excitons(heating(LOOP)),),
}


@pytest.mark.parametrize("case", CASES)
def test_all_text_is_inside_the_picture_and_clear_of_other_panels(case):
    FigureCanvasAgg(figure := draw(*CASES[case]()))
    figure.draw_without_rendering()
    titles = [x for part in (figure, *figure.subfigs) for x in (*part.texts, *part.legends)]
    boxes = [x.get_tightbbox() for x in (*figure.axes, *titles)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not [pair for pair in combinations(boxes, 2) if pair[0].overlaps(pair[1])]
    assert (
        sum(x.bbox.width * x.bbox.height for x in figure.axes) > 0.5 * figure.bbox.width * figure.bbox.height
    )


def test_a_title_stands_above_an_offset():
    FigureCanvasAgg(figure := draw(faint(), "fit"))
    figure.draw_without_rendering()
    offset, title = figure.axes[0].yaxis.get_offset_text(), figure.axes[0].title
    assert offset.get_text()
    assert title.get_window_extent().y0 > offset.get_window_extent().y1


def test_drawing_again_moves_nothing():
    def places():
        figure.draw_without_rendering()
        return [
            x for text in figure.findobj(Text) if text.get_text() for x in text.get_window_extent().extents
        ]

    FigureCanvasAgg(figure := draw(planted_results.transition()))
    assert places() == pytest.approx(places(), abs=1)
