"""How the states of a result are labelled and coloured, the same in every picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from reflectornn.retrieval.result import Result

MOST_CURVES = 7
COLOURS = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256)))
WAVELENGTH_LABEL = "Wavelength (nm)"


class States:
    def __init__(self, result: Result) -> None:
        count, self._trusted = len(result.n), result.trusted
        self.labels = result.stimulus if np.isfinite(result.stimulus).all() else np.arange(count)
        self.name = f"Stimulus ({result.stimulus_unit})" if result.stimulus_unit else "State"
        evenly = np.linspace(0, count - 1, MOST_CURVES).round().astype(int)
        self.shown = np.union1d(evenly, [result.settings["baseline_state"]])
        self._shades = ScalarMappable(Normalize(self.labels.min(), self.labels.max()), COLOURS)

    def line(self, state: int) -> dict[str, Any]:
        """A state's style, dashed if it is not trusted."""
        colour = self._shades.to_rgba(self.labels[state])
        return {"color": colour, "linewidth": 1.2, "linestyle": "-" if self._trusted[state] else "--"}

    def add_colour_bar(self, beside: Axes | Sequence[Axes]) -> None:
        figure = (beside if isinstance(beside, Axes) else beside[0]).figure
        if len(self.labels) > 1:
            figure.colorbar(self._shades, ax=beside, aspect=40).set_label(self.name, parse_math=False)
