"""Draws the change of n or k as a colour at each wavelength and state."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from reflectornn.arrays import Array
from reflectornn.output.plotted import thinned
from reflectornn.output.states import ARROWS, States
from reflectornn.retrieval.result import Z_95, Result

MOST_ROWS = 500


def draw_change_map(axes: Axes, result: Result, x: Array, name: str) -> None:
    states, values, std = States(result), getattr(result, f"d{name}"), getattr(result, f"d{name}_std")
    y, label, steps = states.labels, states.name, np.diff(states.labels)
    if not (np.all(steps > 0) or np.all(steps < 0)):  # a stimulus that turns back can only name the rows
        y, label = np.arange(len(y)), f"{label}, in the order measured"
        names = [f"{at:.4g}{ARROWS[way]}" for at, way in zip(states.labels, states.directions, strict=True)]
        axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda at, _: names[int(at)] if at in y else ""))
    elif label == "State":
        axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
    # A doubted state that stood for a whole stretch would hide the trusted ones. It gets a line instead.
    rows = thinned(~result.trusted, MOST_ROWS)
    change = np.where(result.trusted[rows, None], values[rows], np.nan)
    limit = max(np.abs(np.nan_to_num(change)).max(), 1e-6)
    mesh = axes.pcolormesh(x, y[rows], change, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
    if (within := abs(change) < Z_95 * std[rows]).any():
        veil = np.where(within, 0.0, np.nan)
        axes.pcolormesh(x, y[rows], veil, cmap="gray_r", vmin=0, vmax=1, alpha=0.6, rasterized=True)
    if len(doubted := y[(some := thinned(result.trusted, MOST_ROWS))[~result.trusted[some]]]):
        axes.hlines(doubted, x.min(), x.max(), "0.6", linewidth=1)
        across = axes.get_yaxis_transform()
        axes.plot(np.ones(len(doubted)), doubted, "x", color="0.3", transform=across, clip_on=False)
    grey = "; grey: not trusted" * (not result.trusted.all())
    axes.set(
        title=f"Change of {name} from the starting state\n(pale: within its 95% band{grey})",
        ylabel=label,
        facecolor="0.6",
    )
    axes.figure.colorbar(mesh, ax=axes, label=f"Δ{name}")
