"""The page's six plots, and how states become their data."""

from typing import Any

import numpy as np
from bokeh.models import ColorBar, ColumnDataSource, DataRange1d, Legend, LinearColorMapper, Span
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from reflectornn.arrays import Array
from reflectornn.live.history import Scene, Snapshot
from reflectornn.optics.oscillators import HC
from reflectornn.output.choices import QUANTITY_LABELS

PAPER, PANEL, INK, FAINT, GRID = "#11151c", "#181e28", "#e4e8ef", "#8d98aa", "#273040"
ORANGE, BLUE, GREEN, RED = "#ffab4a", "#56b9ff", "#5ad6a0", "#ff6b6b"
PROBE_COLOURS = (BLUE, ORANGE, GREEN, "#d99bff")
DIVERGING = interp_palette(["#bfe6ff", "#2f8fe0", PANEL, "#e0702f", "#ffe2b0"], 255)
MOST_POINTS, MAP_SIZE = 1200, 256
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
        "Title": {"text_color": INK, "text_font_size": "15px", "text_font_style": "normal"},
        "Legend": {
            "label_text_color": INK,
            "background_fill_alpha": 0,
            "border_line_color": None,
            "padding": 4,
            "spacing": 14,
        },
        "BaseColorBar": {"background_fill_color": PAPER, "major_label_text_color": FAINT, "width": 10},
    }
}


class Plots:
    def __init__(self) -> None:
        columns = (
            "x",
            "measured",
            "fit",
            "n",
            "k",
            "n_low",
            "n_high",
            "k_low",
            "k_high",
            "n_first",
            "k_first",
        )
        self._curves = ColumnDataSource({name: [] for name in columns}, name="curves")
        self._map = ColumnDataSource({name: [] for name in ("image", "x", "y", "dw", "dh")}, name="map")
        probes = [f"probe{at}" for at in range(len(PROBE_COLOURS))]
        self._trends = ColumnDataSource({name: [] for name in ("x", "exciton", *probes)}, name="trends")
        self._now = ColumnDataSource({name: [] for name in self._trends.data})
        along = DataRange1d(range_padding=0)
        self.spectrum, n, k, self.change = self._spectral = [
            _plot(x, x_range=along) for x in ("", "n", "k", "")
        ]
        self.exciton, self.probes = _plot("Lowest exciton (eV)"), _plot("")

        self.spectrum.scatter(
            "x", "measured", source=self._curves, size=2.5, color=FAINT, legend_label="measured"
        )
        self.spectrum.line("x", "fit", source=self._curves, color=GREEN, width=1.8, legend_label="fitted")
        for plot, name, colour in ((n, "n", BLUE), (k, "k", ORANGE)):
            plot.line(
                "x",
                f"{name}_first",
                source=self._curves,
                color=FAINT,
                dash="dashed",
                legend_label="at the start",
            )
            band = {"color": colour, "source": self._curves, "legend_label": "with its 95% band"}
            plot.varea("x", f"{name}_low", f"{name}_high", alpha=0.3, **band)
            plot.line("x", name, width=1.8, **band)
        self._colours = LinearColorMapper(palette=DIVERGING, low=-1, high=1, nan_color="#3a4252")
        self.change.image("image", "x", "y", "dw", "dh", source=self._map, color_mapper=self._colours)
        self.change.add_layout(ColorBar(color_mapper=self._colours), "right")
        self.change.y_range.range_padding, self.change.grid.visible = 0, False
        self._marker = Span(dimension="width", line_color=INK, line_dash="dotted")
        self.change.add_layout(self._marker)
        self._trend(self.exciton, "exciton", GREEN)
        self._probe_lines = [
            self._trend(self.probes, *pair) for pair in zip(probes, PROBE_COLOURS, strict=True)
        ]
        self.probes.add_layout(Legend(items=[]))
        self._probed: list[str] = []
        for plot in (self.spectrum, n, k, self.probes):
            plot.legend.orientation, plot.legend.location, plot.legend.margin = "horizontal", "top_right", 2
            plot.y_range.range_padding = 0.22
        self.rows = [[self.spectrum, n, k], [self.change, self.exciton, self.probes]]

    def show_state(self, scene: Scene, state: Snapshot, in_ev: bool) -> None:
        every = slice(None, None, len(scene.wavelength) // MOST_POINTS + 1)
        measured, fit, n, k, n_std, k_std = state.curves[:, every]
        x, first = _axis(scene, in_ev)[every], scene.baseline[every]
        data = {"x": x, "measured": measured, "fit": fit, "n_first": first.real, "k_first": first.imag}
        for name, value, deviation in (("n", n, n_std), ("k", k, k_std)):
            data |= {
                name: value,
                f"{name}_low": (value - 1.96 * deviation).clip(0),
                f"{name}_high": value + 1.96 * deviation,
            }
        self._curves.data = {name: values.astype(np.float32) for name, values in data.items()}
        self.spectrum.title.text = QUANTITY_LABELS[scene.quantity]
        for plot in self._spectral:
            plot.xaxis.axis_label = "Energy (eV)" if in_ev else "Wavelength (nm)"

    def show_history(
        self,
        scene: Scene,
        states: list[Snapshot],
        now: Snapshot,
        in_ev: bool,
        part: str,
        against: str,
        probes: list[float],
    ) -> None:
        """`part` is "n" or "k", `against` is a field of a snapshot, and `probes` are in nm."""
        self._show_map(scene, states, in_ev, part)
        self._marker.location = now.frame
        pixels = [int(abs(scene.wavelength - nm).argmin()) for nm in probes]
        first = (scene.baseline.real if part == "n" else scene.baseline.imag)[pixels]
        for source, some in ((self._trends, states[:: len(states) // MOST_POINTS + 1]), (self._now, [now])):
            values = np.full((len(some), len(PROBE_COLOURS)), np.nan, np.float32)
            values[:, : len(pixels)] = [
                x.curve(part)[pixels] - first if x.trusted else first + np.nan for x in some
            ]
            source.data = {
                "x": np.array([getattr(x, against) for x in some], float),
                "exciton": np.array([x.exciton for x in some]),
                **{f"probe{at}": column.copy() for at, column in enumerate(values.T)},
            }
        unit = f" ({scene.stimulus_unit})" if scene.stimulus_unit else ""
        label = {"frame": "Frame", "seconds": "Time (s)", "stimulus": f"Stimulus{unit}"}[against]
        self.exciton.xaxis.axis_label = self.probes.xaxis.axis_label = label
        self.exciton.title.text = "Lowest exciton (eV)" if scene.resonance else "No exciton in this range"
        self.probes.title.text = f"Change of {part} at chosen wavelengths"
        if (names := [f"{scene.wavelength[at]:.0f} nm" for at in pixels]) != self._probed:
            self._probed, self.probes.legend[0].items = (
                names,
                list(zip(names, self._probe_lines, strict=False)),
            )

    def _show_map(self, scene: Scene, states: list[Snapshot], in_ev: bool, part: str) -> None:
        """Rows are even in frames and columns in the axis, whatever was skipped or thinned."""
        frames, axis = np.array([x.frame for x in states]), _axis(scene, in_ev)
        count, order = frames[-1] - frames[0] + 1, np.argsort(axis)
        rows = np.searchsorted(frames, np.linspace(frames[0], frames[-1], min(count, MAP_SIZE)), "right") - 1
        even = np.linspace(axis.min(), axis.max(), min(len(axis), 2 * MAP_SIZE))
        pixels = order[np.interp(even, axis[order], np.arange(len(axis))).round().astype(int)]
        first = (scene.baseline.real if part == "n" else scene.baseline.imag)[pixels].astype(np.float32)
        image = np.array([states[at].curve(part)[pixels] for at in rows]) - first
        image[[not states[at].trusted for at in rows]] = np.nan
        largest = float(f"{1.05 * np.abs(np.nan_to_num(image)).max() + 1e-3:.1g}")
        self._colours.update(low=-largest, high=largest)
        self._map.data = {
            "image": [image],
            "x": [even[0]],
            "y": [frames[0] - 0.5],
            "dw": [np.ptp(even)],
            "dh": [count],
        }
        self.change.title.text, self.change.yaxis.axis_label = f"Change of {part} from the start", "Frame"

    def _trend(self, plot: Any, column: str, colour: str) -> list[Any]:
        line = plot.line("x", column, source=self._trends, color=colour, width=1.5)
        plot.scatter("x", column, source=self._now, color=colour, size=9, line_color=INK)
        return [line]


def _plot(title: str, **options: Any) -> Any:
    plot = figure(
        title=title, sizing_mode="stretch_both", tools="box_zoom,reset,save", min_height=220, **options
    )
    plot.toolbar.logo, plot.toolbar.autohide, plot.toolbar_inner = None, True, True
    return plot


def _axis(scene: Scene, in_ev: bool) -> Array:
    return HC / scene.wavelength if in_ev else scene.wavelength
