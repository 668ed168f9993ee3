"""Chooses which states of a result are drawn, and gives them the same colours and names in every picture."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from reflectornn.arrays import Array
from reflectornn.output.drawing import add_legend
from reflectornn.output.plotted import unfitted
from reflectornn.output.trends import against
from reflectornn.retrieval.legs import directions, is_loop, turns
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.summary import state_spans

MOST_CURVES, MOST_NAMED_SPANS = 7, 5
COLOURS = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256)))
DOUBTED = "0.55"
WAVELENGTH_LABEL = "Wavelength (nm)"
ARROWS = {1: " ↑", -1: " ↓", 0: ""}


class States:
    def __init__(self, result: Result, among: Array | None = None) -> None:
        """`among` holds the states that may be shown; by default, all that were fitted."""
        self.trusted, self.unfitted = result.trusted, unfitted(result)
        self.labels, self.name = against(result)
        self.directions = directions(result.stimulus) * is_loop(result.stimulus)
        among = np.flatnonzero(~self.unfitted) if among is None else among
        self.shown = _some(among, result) if len(among) else []
        self._shade = Normalize(self.labels.min(), self.labels.max())
        self._are_most_trusted = 2 * self.trusted.sum() > (~self.unfitted).sum()

    def line(self, state: int) -> dict[str, Any]:
        """Return a state's line style: dotted on the way back, and dashed if it is not trusted."""
        colour = COLOURS(self._shade(self.labels[state]))
        if not self.trusted[state]:  # among trusted ones it is grey too
            return {
                "color": DOUBTED if self._are_most_trusted else colour,
                "linewidth": 1.0,
                "linestyle": "--",
                "zorder": 1.9,
            }
        if self.directions[state] != self.directions[0]:
            return {"color": colour, "linewidth": 2.0, "linestyle": ":"}
        return {"color": colour, "linewidth": 1.2, "linestyle": "-"}

    def sets_scale(self, state: int) -> bool:
        """Whether a state counts for the axis limits. A few untrusted states must not flatten the rest."""
        return bool(self.trusted[state] or not self._are_most_trusted)

    def plot(self, axes: Axes, state: int, x: Array, y: Array, **style: Any) -> None:
        line = Line2D(x, y, **self.line(state) | style)
        (axes.add_line if self.sets_scale(state) else axes.add_artist)(line)
        axes.autoscale(None)  # type: ignore[arg-type]  # unlike autoscale_view, it waits until it is needed

    def dots(self, axes: Axes, state: int, x: Array, y: Array, **style: Any) -> None:
        self.plot(axes, state, x, y, **{"linestyle": "", "marker": ".", "markersize": 2} | style)

    @property
    def counted(self) -> str:
        """Return text such as "7 of 40 states", or an empty string if all are shown."""
        return f"{len(self.shown)} of {len(self.labels):,} states" * (len(self.shown) < len(self.labels))

    def keys(self) -> dict[str, Line2D]:
        """Return the legend entries: each state that is shown, and then those that are not trusted."""
        keys = {self._name_of(state): Line2D([], [], **self.line(state)) for state in self.shown}
        for words, states in (
            ("Not trusted (dashed)", ~self.trusted & ~self.unfitted),
            ("Neither fitted nor trusted", self.unfitted),
        ):
            if states.any():
                named = f"state {state_spans(np.flatnonzero(states), MOST_NAMED_SPANS)}"
                keys[f"{fill(words, 20)}:\n{fill(named, 18)}"] = Line2D([], [], linestyle="")
        return keys

    def add_legend(self, figure: FigureBase, others: dict[str, Any] | None = None) -> None:
        if len(self.labels) > 1:
            add_legend(figure, self.keys() | (others or {}), f"{self.name}\n{self.counted}".strip())
        else:
            doubted = {} if self.trusted[0] else {"not trusted": Line2D([], [], **self.line(0))}
            add_legend(figure, doubted | (others or {}))

    def _name_of(self, state: int) -> str:
        if self.name == "State":
            return str(state)
        return f"{self.labels[state]:g}{ARROWS[self.directions[state]]} (state {state})"


def _some(among: Array, result: Result) -> list[int]:
    """Pick evenly spaced states and the starting one. A loop's turn replaces the state nearest to it."""
    some = among[np.linspace(0, len(among) - 1, MOST_CURVES).round().astype(int)]
    for turn in np.intersect1d(turns(result.stimulus)[1:2], among[1:-1]):
        some[1 + abs(some[1:-1] - turn).argmin()] = turn
    return np.union1d(some, np.intersect1d([result.settings["baseline_state"]], among)).tolist()
