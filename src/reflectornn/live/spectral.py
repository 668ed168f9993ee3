"""Draws the plots along the spectrum: one state's spectrum, n and k, and a map of all states."""

from typing import Any

import numpy as np
from bokeh.models import ColorBar, ColumnDataSource, LinearColorMapper, PrintfTickFormatter
from bokeh.palettes import Cividis256

from reflectornn.arrays import Array
from reflectornn.live.history import Scene, Snapshot
from reflectornn.live.panel import (
    DIVERGING,
    FAINT,
    GREEN,
    INK,
    MOST_POINTS,
    VIOLET,
    Doubts,
    Key,
    Panel,
    table,
)
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.retrieval.result import Z_95

MAP_SIZE = 256
PER_PART = ("", "_std", "_low", "_high", "_first", "_phase0", "_phase1")
COLUMNS = ("x", "measured", "fit", *(part + x for part in "nk" for x in PER_PART))
DOUBTED = {"line_color": FAINT, "line_dash": "dotted"}


def curves_of(scene: Scene, state: Snapshot, axis: Array) -> dict[str, Array]:
    """Return the data for COLUMNS, which the three plots of a state share."""
    data = dict.fromkeys(COLUMNS, axis + np.nan) | {"x": axis}
    data |= {name: state.curve(name) for name in ("measured", "fit")}
    for part in "nk":
        value, std = state.curve(part), state.curve(f"{part}_std")
        own = [value, std, (value - Z_95 * std).clip(0), value + Z_95 * std, scene.start(part)]
        if scene.phases:  # they take the start's place
            own[-1:] = [axis + np.nan, *(getattr(x, part) for x in scene.phases)]
        data |= {part + name: x for name, x in zip(PER_PART, own, strict=False)}
    return {name: x[:: len(axis) // MOST_POINTS + 1].astype(np.float32) for name, x in data.items()}


class SpectrumPanel(Panel):
    def __init__(self, source: ColumnDataSource, along: Any) -> None:
        super().__init__("spectrum", x_range=along)
        dots = self.plot.scatter("x", "measured", source=source, size=2.5, color=FAINT)
        self._fit = self.plot.line("x", "fit", source=source, color=GREEN, width=1.8)
        self.hover_over(self._fit, mode="vline")
        self.show_keys([("measured", [dots], None), ("fitted", [self._fit], None)])

    def show(self, scene: Scene, trusted: bool, label: str) -> None:
        self.plot.title.text, self.plot.xaxis.axis_label = QUANTITY_LABELS[scene.quantity], label
        self._fit.glyph.line_dash = "solid" if trusted else "dotted"
        self.show_tips({label: "@x", "Measured": "@measured", "Fitted": "@fit"})


class IndexPanel(Panel):
    def __init__(self, part: str, colour: str, source: ColumnDataSource, along: Any) -> None:
        super().__init__(part, x_range=along)
        plot, self._part, self._colour = self.plot, part, colour
        self._start = plot.line("x", f"{part}_first", source=source, color=FAINT, dash="dashed")
        self._phases = [
            plot.line("x", f"{part}_phase{at}", source=source, color=x)
            for at, x in enumerate((GREEN, VIOLET))
        ]
        self._band = plot.varea("x", f"{part}_low", f"{part}_high", source=source, color=colour, alpha=0.3)
        self._line = plot.line("x", part, source=source, color=colour, width=1.8)
        self.hover_over(self._line, mode="vline")

    def show(self, scene: Scene, trusted: bool, label: str) -> None:
        part = self._part
        self.plot.title.text, self.plot.xaxis.axis_label = part + ", not trusted" * (not trusted), label
        self.show_tips({label: "@x", part: f"@{part} ± @{part}_std"})
        self._line.glyph.update(**{"line_color": self._colour, "line_dash": "solid"} if trusted else DOUBTED)
        self._band.glyph.fill_color = self._colour if trusted else FAINT
        keys: list[Key] = [("95% band", [self._band, self._line], None)]
        keys += [("at the start", [self._start], None)] * (scene.baseline is not None and not scene.phases)
        self.show_keys(
            keys + [(x.name, [line], None) for x, line in zip(scene.phases, self._phases, strict=False)]
        )


class MapPanel(Panel):
    """Shows a map of the change, or of the measured spectra if no change can be shown."""

    def __init__(self, along: Any) -> None:
        super().__init__("map", x_range=along)
        plot = self.plot
        self._source = table("map", "image", "x", "y", "dw", "dh")
        self._colours = LinearColorMapper(palette=DIVERGING, low=-1, high=1, nan_color="#3a4252")
        image = plot.image("image", "x", "y", "dw", "dh", source=self._source, color_mapper=self._colours)
        plot.add_layout(
            ColorBar(color_mapper=self._colours, formatter=PrintfTickFormatter(format="%.3g")), "right"
        )
        plot.y_range.range_padding, plot.grid.visible = 0, False
        self._doubts = Doubts(plot.hstrip, "map")
        self._marker = plot.hspan([0], line_color=INK, line_dash="dotted")
        plot.xaxis.ticker.desired_num_ticks = 4
        self.hover_over(image)

    def show(
        self, scene: Scene, states: list[Snapshot], now: Snapshot, axis: Array, label: str, part: str
    ) -> None:
        """Draw the map. Its rows and columns are evenly spaced, whatever was skipped or thinned."""
        frames, order = np.array([x.frame for x in states]), np.argsort(axis)
        count, good = frames[-1] - frames[0] + 1, np.flatnonzero([x.trusted for x in states])
        height = min(count, MAP_SIZE)
        rows = np.searchsorted(frames, frames[0] + np.arange(height) * count / height, "right") - 1
        rows[(frames[good] - frames[0]) * height // count] = good  # a doubted frame has its stripe
        even = np.linspace(axis.min(), axis.max(), min(len(axis), 2 * MAP_SIZE))
        pixels = order[np.interp(even, axis[order], np.arange(len(axis))).round().astype(int)]
        name, trusted = "measured" if scene.baseline is None else part, np.isin(rows, good)
        image = np.array([states[at].curve(name)[pixels] for at in rows], np.float32)
        if scene.baseline is None:
            self.plot.title.text = f"{QUANTITY_LABELS[scene.quantity]}, as measured"
            low, high = _usual_span(image)
            self._colours.update(palette=Cividis256, low=low, high=high)
        else:
            self.plot.title.text = f"Change of {part} from the start"
            image -= scene.start(part)[pixels]
            image[~trusted] = np.nan
            largest = float(f"{1.05 * np.abs(np.nan_to_num(image)).max() + 1e-3:.2g}")
            self._colours.update(palette=DIVERGING, low=-largest, high=largest)
        self._source.data = {
            "image": [image],
            "x": [even[0]],
            "y": [frames[0] - 0.5],
            "dw": [np.ptp(even)],
            "dh": [count],
        }
        self._marker.data_source.data = {"y": [now.frame]}
        self.show_keys(
            [(f"this {scene.noun}", [self._marker], 0), *self._doubts.show(states, frames, margin=0.5)]
        )
        self.show_tips({label: "$x", self.plot.title.text: "@image"})
        self.plot.xaxis.axis_label = label
        every = round(count / height)
        self.plot.yaxis.axis_label = scene.noun.capitalize() + f", 1 in {every:,}" * bool(every > 1)


def _usual_span(image: Array) -> tuple[float, float]:
    """Return the range of most rows, so that a blocked frame or a spike does not set the colour scale."""
    if not (rows := [x[known] for x in image if (known := np.isfinite(x)).any()]):
        return 0.0, 1.0
    return float(np.quantile([x.min() for x in rows], 0.1)), float(np.quantile([x.max() for x in rows], 0.9))
