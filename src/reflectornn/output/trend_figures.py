"""Draws one number for each state, against the stimulus or the time."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from reflectornn.arrays import Array
from reflectornn.output.drawing import add_legend
from reflectornn.output.states import DOUBTED, States
from reflectornn.output.trends import against, trends
from reflectornn.retrieval.result import Z_95, Result

MOST_MARKERS = 60  # more states than this get a line and a band
STYLES: dict[int, dict[str, Any]] = {
    0: {"color": "C0", "marker": "o"},
    1: {"color": "C3", "marker": "^", "label": "stimulus rising"},
    -1: {"color": "C0", "marker": "v", "label": "stimulus falling"},
}


def draw_trends(result: Result, figure: FigureBase) -> None:
    found, states = trends(result), States(result)
    for axes, trend in zip(figure.subplots(1, len(found), squeeze=False)[0], found, strict=True):
        x, label = against(result, trend.name)
        draw_against(axes, states, x, trend.values, Z_95 * trend.std)
        axes.set(xlabel=label, ylabel=trend.label, title=f"{trend.name.capitalize()}, with 95% bars")
    add_legend(figure, trend_keys(states))


def draw_against(axes: Axes, states: States, x: Array, values: Array, bars: Array) -> None:
    """Draw values with error bars, coloured by a loop's direction. An untrusted state is a grey line."""
    good, is_dense = np.flatnonzero(states.trusted & np.isfinite(values)), len(x) > MOST_MARKERS
    signs = states.directions[good]
    for start, end in pairwise([0, *1 + np.flatnonzero(np.diff(signs)), len(good)] if len(good) else []):
        own, joined, style = good[start:end], good[max(start - 1, 0) : end], STYLES[signs[start]]
        axes.plot(x[joined], values[joined], color=style["color"], linewidth=1)
        if is_dense and len(own) > 1:
            low, high = values[own] - bars[own], values[own] + bars[own]
            axes.fill_between(x[own], low, high, color=style["color"], alpha=0.25, linewidth=0)
        else:
            axes.errorbar(x[own], values[own], bars[own], linestyle="", markersize=4, elinewidth=0.8, **style)
    if len(doubted := np.flatnonzero(~states.trusted)):
        across = axes.get_xaxis_transform()
        axes.vlines(x[doubted], 0, 1, "0.8", linewidth=1, transform=across, zorder=0)
        axes.plot(x[doubted], np.ones(len(doubted)), "x", color=DOUBTED, transform=across, clip_on=False)
        if states.sets_scale(int(doubted[0])):
            axes.plot(x, np.where(states.trusted | states.unfitted, np.nan, values), ".--", color=DOUBTED)
    axes.ticklabel_format(useOffset=False)


def trend_keys(states: States) -> dict[str, Line2D]:
    keys = {STYLES[x]["label"]: Line2D([], [], **STYLES[x]) for x in (1, -1) if x in states.directions}
    if not states.trusted.all():
        keys["not trusted"] = Line2D([], [], color=DOUBTED, marker="x", linestyle="")
    return keys
