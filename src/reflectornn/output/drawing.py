"""Holds what the pictures share: curves that wrap around, legends, and the user's own text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from reflectornn.analysis.residuals import TURN
from reflectornn.arrays import Array


def broken(x: Array, values: Array, quantity: str) -> tuple[Array, Array]:
    """Return the curve with a gap wherever delta wraps around by a whole turn."""
    jumps = 1 + np.flatnonzero((abs(np.diff(values)) > TURN / 2) & (quantity == "delta"))
    return np.insert(x, jumps, np.nan), np.insert(values, jumps, np.nan)


def shortened(words: str, letters: int) -> str:
    """Shorten text to one line by cutting its middle, since names often differ only at their ends."""
    words = " ".join(words.split())
    return words if len(words) <= letters else f"{words[: letters // 2]}…{words[1 - letters // 2 :]}"


def add_legend(figure: FigureBase, keys: dict[str, Any], title: str | None = None) -> None:
    """Add a legend beside the panels, where it hides no data."""
    if keys:
        figure.legend(keys.values(), keys, title=title, loc="outside right center", frameon=False, fontsize=9)


def keys_of(*panels: Axes) -> dict[str, Any]:
    """Return the legend handles of these panels, by label."""
    return {name: key for x in panels for key, name in zip(*x.get_legend_handles_labels(), strict=True)}


@contextmanager
def any_script() -> Iterator[None]:
    """Silence the warnings about letters that no installed font has. An SVG still keeps those letters."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield
