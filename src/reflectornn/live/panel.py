"""Holds what the page's plots share: their colours, tools, legends and marks for untrusted states."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from bokeh.models import ColumnDataSource, HoverTool, Legend, LegendItem
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from reflectornn.arrays import Array
from reflectornn.live.history import Snapshot

PAPER, PANEL, INK, FAINT, GRID = "#11151c", "#181e28", "#e4e8ef", "#8d98aa", "#273040"
ORANGE, BLUE, GREEN, RED, VIOLET = "#ffab4a", "#56b9ff", "#5ad6a0", "#ff6b6b", "#d99bff"
PROBE_COLOURS = (BLUE, ORANGE, GREEN, VIOLET)
DIVERGING = interp_palette(["#bfe6ff", "#2f8fe0", PANEL, "#e0702f", "#ffe2b0"], 255)
_AXIS = {
    "axis_label_text_color": FAINT,
    "axis_label_text_font_style": "normal",
    "major_label_text_color": FAINT,
    "major_label_text_font_size": "12px",
    "axis_line_color": GRID,
    "major_tick_line_color": FAINT,
    "minor_tick_line_color": None,
}
THEME = {
    "attrs": {
        "Plot": {"background_fill_color": PANEL, "border_fill_color": PAPER, "outline_line_color": GRID},
        "Grid": {"grid_line_color": GRID},
        "Axis": _AXIS,
        "BasicTickFormatter": {"power_limit_low": -6, "power_limit_high": 7},
        "Title": {"text_color": INK, "text_font_size": "15px", "text_font_style": "normal", "standoff": 2},
        "Legend": {
            "label_text_color": INK,
            "background_fill_alpha": 0,
            "border_line_color": None,
            "label_text_font_size": "12px",
            "label_standoff": 3,
            "label_height": 14,
            "glyph_height": 14,
            "glyph_width": 16,
            "padding": 0,
            "margin": 0,
            "spacing": 6,
        },
        "BaseColorBar": {"background_fill_color": PAPER, "major_label_text_color": FAINT, "width": 10},
    }
}
# It lies over the newest states, and must neither hide them nor keep the pointer from them.
TOOLBAR = ":host(.bk-inner) { background: none; pointer-events: none } :host > * { pointer-events: auto }"
MOST_POINTS = 1200
FIELD = re.compile(r"[@$]\w+")
Key = tuple[str, Sequence[Any], int | None]  # a legend's words, its renderers, and which of their rows


def table(name: str, *columns: str) -> ColumnDataSource:
    return ColumnDataSource({x: [] for x in columns}, name=name)


class Panel:
    def __init__(self, name: str, **options: Any) -> None:
        self.plot = plot = figure(
            name=f"{name} panel",
            title=name,
            sizing_mode="stretch_both",
            tools="box_zoom,reset,save",
            min_height=220,
            **options,
        )
        plot.toolbar.update(logo=None, autohide=True, stylesheets=[TOOLBAR])
        plot.toolbar_inner = True
        self._legend, self._keys = Legend(location="left", orientation="horizontal"), list[Key]()
        plot.add_layout(self._legend, "above")  # outside the frame, where it covers no data

    def hover_over(self, renderer: Any, **options: Any) -> None:
        self._hover = HoverTool(renderers=[renderer], limit=1, visible=False, **options)
        self.plot.add_tools(self._hover)

    def show_tips(self, tips: dict[str, str]) -> None:
        """Set the tooltips by label. "@column" stands for a column, and "$x" for the pointer's position."""
        self._hover.formatters = dict.fromkeys(FIELD.findall(" ".join(tips.values())), "printf")
        self._hover.tooltips = [
            (label, FIELD.sub(lambda x: x[0] + ("{%.2g}" if "std" in x[0] else "{%.6g}"), tip))
            for label, tip in tips.items()
        ]

    def show_keys(self, keys: list[Key]) -> None:
        if keys != self._keys:  # a new legend makes the browser lay the page out again
            self._keys = keys
            self._legend.items = [LegendItem(label=x, renderers=list(some), index=at) for x, some, at in keys]


class Doubts:
    """Draws a red stripe, at least a pixel wide, over each stretch of states that are not trusted."""

    def __init__(self, strip: Any, name: str) -> None:
        """`strip` is a plot's `vstrip` or `hstrip`."""
        self._source = table(f"{name} doubts", "low", "high")
        self._renderer = strip("low", "high", source=self._source, color=RED, fill_alpha=0.15, line_alpha=0.7)

    def show(self, states: list[Snapshot], along: Array, margin: float = 0.0) -> list[Key]:
        pairs = groupby(zip(states, along.tolist(), strict=True), lambda pair: pair[0].trusted)
        runs = [run for trusted, some in pairs if not trusted and (run := [x for _, x in some if x == x])]
        self._source.data = {"low": [min(x) - margin for x in runs], "high": [max(x) + margin for x in runs]}
        return [("not trusted", [self._renderer], 0)] if runs else []
