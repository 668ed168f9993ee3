"""Plots a few numbers for each state, against time or the stimulus."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.live.history import Snapshot
from reflectornn.live.panel import FAINT, INK, Doubts, Key, Panel, table
from reflectornn.retrieval.result import Z_95

FEW = 40  # up to so many states, each has a dot
MOST_KEYS = 3  # that fit above a narrow plot, with their longer words


class Abscissa(NamedTuple):
    states: list[Snapshot]
    values: Array
    label: str
    noun: str  # what a state is called
    every: int  # one in this many is shown
    now: int  # the place of the state that the other plots show
    is_falling: Array  # for each state, whether it is on a falling leg of a loop


class Trend(Panel):
    """Thousands of bars are drawn as one broken line, since the browser styles each row of a source anew."""

    def __init__(self, name: str, colours: Sequence[str], along: Any) -> None:
        super().__init__(name, x_range=along)
        plot, self._colours = self.plot, colours
        self._points = table(name, "x", "y", "std", "frame")
        self._bars, self._dots, self._now = (
            table(f"{name} {x}", "x", "y", "colour") for x in ("bars", "dots", "now")
        )
        self._legs = table(f"{name} legs", "x", "y", "colour", "dash")
        self._extent = table(f"{name} extent", "x", "y")
        self._doubts = Doubts(plot.vstrip, name)
        plot.multi_line("x", "y", source=self._bars, color="colour", alpha=0.35, width=2)
        self._lines = plot.multi_line(
            "x", "y", source=self._legs, color="colour", line_dash="dash", width=1.6
        )
        plot.scatter("x", "y", source=self._dots, fill_color="colour", line_color=None, size=6)
        self._marker = plot.scatter("x", "y", source=self._now, fill_color="colour", size=9, line_color=INK)
        plot.y_range.renderers = [plot.scatter("x", "y", source=self._extent, color=None)]
        self.hover_over(
            plot.rect(
                "x", "y", 12, 24, source=self._points, color=None, width_units="screen", height_units="screen"
            )
        )

    def show(
        self,
        title: str,
        along: Abscissa,
        values: Array,
        stds: Array | float = np.nan,
        names: Sequence[str] = (),
    ) -> None:
        """`values` are of shape (state,) or (state, series). Those that are not trusted become grey dots."""
        values = np.where(np.isfinite(along.values), values.reshape(len(along.states), -1).T, np.nan)
        x, bars, frames = np.broadcast_arrays(
            along.values, np.transpose(stds), [x.frame for x in along.states], values
        )[:3]
        trusted, known = np.array([x.trusted for x in along.states]), np.isfinite(values)
        good = np.where(trusted, values, np.nan)
        colours = np.where(trusted, np.array(self._colours)[: len(values), None], FAINT)
        joined = np.isfinite(np.pad(np.diff(good), [(0, 0), (1, 1)], constant_values=np.nan))
        has_dot = ~(joined[:, 1:] | joined[:, :-1]) | (len(trusted) <= FEW)  # no line shows a lone state
        is_now = np.arange(len(trusted)) == along.now
        for source, some in ((self._dots, known & has_dot), (self._now, known & is_now)):
            source.data = {"x": x[some], "y": values[some], "colour": colours[some].tolist()}
        self._points.data = {
            "x": x[known],
            "y": values[known],
            "std": bars[known],
            "frame": frames[known].astype(float),
        }
        ends = _extent(values, bars, np.isfinite(good))
        self._extent.data = {"x": np.full(2, np.fmax.reduce(along.values)), "y": ends}
        has_bar = known & np.isfinite(bars)
        groups = {str(colour): has_bar & (colours == colour) for colour in np.unique(colours[has_bar])}
        self._bars.data = {
            "x": [x[some].repeat(3) for some in groups.values()],
            "y": [
                np.ravel(values[some, None] + bars[some, None] * [-Z_95, Z_95, np.nan])
                for some in groups.values()
            ],
            "colour": list(groups),
        }
        self._show_legs(along, good)
        self._show_words(title, along, names, bool(groups))

    def _show_words(self, title: str, along: Abscissa, names: Sequence[str], has_bars: bool) -> None:
        is_loop = bool(along.is_falling.any())
        keys: list[Key] = [(name, [self._lines], 2 * at) for at, name in enumerate(names)]
        if not keys:
            loop: list[Key] = [("rising", [self._lines], 0), ("falling", [self._lines], 1)]
            keys = loop if is_loop else [(f"this {along.noun}", [self._marker], None)]
        self.show_keys([*keys, *self._doubts.show(along.states, along.values)][: max(len(keys), MOST_KEYS)])
        self.plot.title.text = title + ", 95% bars" * has_bars
        thinning = f", 1 {along.noun} in {along.every:,}" * (along.every > 1)
        self.plot.xaxis.axis_label = along.label + thinning + "; dashed as it falls" * bool(is_loop and names)
        self.show_tips(
            {along.noun.capitalize(): "@frame", along.label: "@x", title: "@y" + " ± @std" * has_bars}
        )

    def _show_legs(self, along: Abscissa, good: Array) -> None:
        """Draw a rising and a falling line for each series. A step counts with the state that it reaches."""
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
    """Return the limits of the axis, ignoring an outlying state and an early, wide error bar."""
    known = np.isfinite(values)
    if not known.any():
        return np.array([0.0, 1.0])  # or else no axes are drawn
    if not is_good.any():
        is_good = known
    bar = Z_95 * np.median(np.nan_to_num(stds[is_good]))
    low, high = values[is_good].min() - bar, values[is_good].max() + bar
    near = values[known & (abs(values - (low + high) / 2) <= high - low)]
    return np.array([near.min(initial=low), near.max(initial=high)])
