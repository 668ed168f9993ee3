"""A plot of a few numbers for each state, against time or the stimulus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource
from bokeh.transform import linear_cmap

from reflectornn.arrays import Array
from reflectornn.live.history import Snapshot
from reflectornn.live.panel import FAINT, INK, Z_95, Doubts, Key, Panel

FEW = 40  # up to so many states, each has a dot
POINTS = ("x", "y", "std", "low", "high", "frame", "shade", "alpha")


class Abscissa(NamedTuple):
    states: list[Snapshot]
    values: Array
    label: str
    now: int  # the place of the state that the other plots show
    is_falling: Array  # for each state, whether it is on a falling leg of a loop


class Trend(Panel):
    def __init__(self, name: str, colours: Sequence[str], has_bars: bool = True) -> None:
        super().__init__(name)
        plot, self._colours = self.plot, colours
        self._points = ColumnDataSource({x: [] for x in POINTS}, name=name)
        self._now = ColumnDataSource({x: [] for x in POINTS})
        self._legs = ColumnDataSource({x: [] for x in ("x", "y", "colour", "dash")}, name=f"{name} legs")
        self._extent = ColumnDataSource({"x": [], "y": []})
        self._doubts = Doubts(plot.vstrip, name)
        shade = linear_cmap("shade", [*colours, FAINT], -0.5, len(colours) + 0.5)
        self._bars = plot.segment(
            "x", "low", "x", "high", source=self._points, color=shade, alpha=0.35, width=2
        )
        self._lines = plot.multi_line(
            "x", "y", source=self._legs, color="colour", line_dash="dash", width=1.6
        )
        dots = plot.scatter("x", "y", source=self._points, color=shade, alpha="alpha", size=6, hit_dilation=2)
        plot.scatter("x", "y", source=self._now, color=shade, size=9, line_color=INK)
        plot.y_range.renderers = [plot.scatter("x", "y", source=self._extent, alpha=0)]
        self.hover(dots, {"number": "@frame", "at": "@x", "value": "@y ± @std" if has_bars else "@y"})

    def show(
        self,
        title: str,
        along: Abscissa,
        values: Array,
        stds: Array | float = np.nan,
        names: Sequence[str] = (),
    ) -> None:
        """`values` are of shape (state,) or (state, series). Those that are not trusted become grey dots."""
        values = values.reshape(len(along.states), -1).T
        stds = np.broadcast_to(np.transpose(stds), values.shape)
        trusted, placed = np.array([x.trusted for x in along.states]), np.isfinite(along.values)
        good = np.where(trusted & placed, values, np.nan)
        joined = np.isfinite(np.pad(np.diff(good), [(0, 0), (1, 1)], constant_values=np.nan))
        columns = {
            "x": along.values,
            "y": values,
            "std": stds,
            "low": values - Z_95 * stds,
            "high": values + Z_95 * stds,
            "frame": np.array([x.frame for x in along.states]),
            "shade": np.where(trusted, np.arange(len(values))[:, None], len(self._colours)),
            "alpha": ~(joined[:, 1:] | joined[:, :-1]) | (len(trusted) <= FEW),  # no line shows a lone state
        }
        for source, some in ((self._points, placed), (self._now, [along.now] * bool(placed[along.now]))):
            source.data = {
                name: np.broadcast_to(x, values.shape)[:, some].astype(float).ravel()
                for name, x in columns.items()
            }
        ends = _extent(values, stds, np.isfinite(good))
        self._extent.data = {"x": np.resize(along.values[placed], len(ends)), "y": ends}
        self._show_legs(along, good)

        is_loop, is_single = along.is_falling.any(), len(self._colours) == 1
        keys: list[Key] = [(name, [self._lines], 2 * at) for at, name in enumerate(names)]
        if is_single and is_loop:
            keys += [("rising", [self._lines], 0), ("falling", [self._lines], 1)]
        if is_single and np.isfinite(stds).any():
            keys.append(("95% bars", [self._bars], None))
        self.show_keys(keys + self._doubts.show(along.states, along.values))
        self.plot.title.text = title
        self.plot.xaxis.axis_label = along.label + "; dashed as it falls" * bool(is_loop and not is_single)

    def _show_legs(self, along: Abscissa, good: Array) -> None:
        """Two lines for each series. A step belongs to the leg of the state that it reaches."""
        x, falling = along.values[placed := np.isfinite(along.values)], along.is_falling[placed]
        legs = []
        for series, colour in zip(good[:, placed], self._colours, strict=False):
            back = INK if len(self._colours) == 1 else colour
            for own, style in ((~falling, (colour, "solid")), (falling, (back, "dashed"))):
                drawn = own | np.r_[own[1:], False][: len(own)]
                # A leg's last state and the start of its next may be neighbours, and must not be joined.
                gaps = np.flatnonzero(~own[1:]) + 1
                legs.append(
                    (
                        np.insert(x, gaps, np.nan),
                        np.insert(np.where(drawn, series, np.nan), gaps, np.nan),
                        *style,
                    )
                )
        self._legs.data = dict(zip(self._legs.data, map(list, zip(*legs, strict=True)), strict=True))


def _extent(values: Array, stds: Array, is_good: Array) -> Array:
    """The ends of the axis, which neither a wild state nor a first vague bar may set."""
    known = np.isfinite(values)
    if not known.any():
        return np.zeros(0)
    if not is_good.any():
        is_good = known
    bar = Z_95 * np.median(np.nan_to_num(stds[is_good]))
    low, high = values[is_good].min() - bar, values[is_good].max() + bar
    near = values[known & (abs(values - (low + high) / 2) <= high - low)]
    return np.array([near.min(initial=low), near.max(initial=high)])
