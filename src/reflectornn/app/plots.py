"""Builds the page's own plots. Each is an empty Bokeh figure, which the page fills with lines and bands."""

from typing import Any

import numpy as np
from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure
from bokeh.themes import Theme

from reflectornn.arrays import Array
from reflectornn.live.panel import MOST_POINTS, THEME

Line = dict[str, Any]


def empty_plot() -> Any:
    plot = figure(
        name="plot",
        sizing_mode="stretch_both",
        tools="box_zoom,reset,save",
        x_axis_label="Wavelength (nm)",
        y_axis_label="Value",
    )
    plot.toolbar.logo, plot.x_range.range_padding = None, 0
    bands, lines = (
        ColumnDataSource({key: [] for key in line(np.empty(0), np.empty(0), "", "")}, name=name)
        for name in ("bands", "lines")
    )
    plot.patches("x", "y", source=bands, fill_color="colour", fill_alpha=0.25, line_color=None)
    drawn = plot.multi_line("x", "y", source=lines, line_color="colour", line_width="width")
    frame = ColumnDataSource({"x": [], "y": []}, name="frame")
    plot.y_range.renderers = [plot.scatter("x", "y", source=frame, alpha=0)]
    plot.add_tools(
        HoverTool(renderers=[drawn], tooltips="@name: $snap_y{0.0000} at $snap_x{0.0} nm", visible=False)
    )
    return json_item(plot, theme=Theme(json=THEME))


def thinned(count: int) -> slice:
    return slice(None, None, count // MOST_POINTS + 1)


def line(x: Array, y: Array, name: str, colour: str, width: float = 1.5) -> Line:
    some = thinned(len(x))
    return {"x": _numbers(x[some]), "y": _numbers(y[some]), "name": name, "colour": colour, "width": width}


def band(x: Array, low: Array, high: Array, colour: str) -> Line:
    lower, upper = (line(x, y, "", colour) for y in (low, high))
    return lower | {key: lower[key] + upper[key][::-1] for key in "xy"}


def _numbers(values: Array) -> list[float | None]:
    """Return rounded numbers with None for NaN, which JSON does not have."""
    return np.where(np.isfinite(values), np.round(values, 6), None).tolist()
