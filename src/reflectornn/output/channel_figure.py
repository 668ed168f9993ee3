"""Draws each channel of a joint result against its fit, above its residual."""

from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from reflectornn.analysis.residuals import fitted_channels, in_trusted_states, misfit, residual_of
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.output.drawing import broken, shortened
from reflectornn.output.plotted import plotted_quantity, plotted_spectra
from reflectornn.retrieval.result import ChannelResult, Result
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.summary import starting_thickness, state_spans, tilt

if TYPE_CHECKING:
    from reflectornn.output.result_figures import Panels

MOST_CHANNELS, MOST_DOTS = 48, 400  # more dots than this would merge into a line anyway
# In inches. The layout is fixed, since Matplotlib takes many seconds to find one for a hundred axes.
WIDTH, HEAD, FOOT, LEFT, RIGHT, BETWEEN_ROWS = 12.0, 1.0, 0.55, 0.9, 0.2, 0.72
BY_COLUMNS = {
    1: (4.6, 10),
    2: (4.2, 10),
    3: (2.6, 9),
    4: (1.5, 8),
}  # a panel's height, and its points of type
ALARM, ALARM_TINT = "#c00000", "#fff1ee"


def shown_channels(result: Result) -> list[ChannelResult]:
    """Return the channels to draw, in order. Of too many, keep those that disagree, then the worst fits."""
    if len(channels := fitted_channels(result)) <= MOST_CHANNELS:
        return channels
    worst = sorted(channels, key=lambda x: (not x.disagreement, -misfit(in_trusted_states(x, result))))[
        :MOST_CHANNELS
    ]
    return [x for x in channels if x in worst]


def _as_plotted(channel: ChannelResult) -> ChannelResult:
    spectra, fit = (
        plotted_spectra(x, channel.quantity, channel.bare) for x in (channel.spectra, channel.fit)
    )
    return replace(channel, spectra=spectra, fit=fit, quantity=plotted_quantity(channel.quantity))


def draw_channels(panels: Panels, figure: Figure) -> None:
    if not (shown := list(map(_as_plotted, shown_channels(panels.result)))):
        raise InputError("Only a joint result has channels to draw. For this one, choose the kind 'fit'.")
    columns = 2 if len(shown) == 4 else min(len(shown), 3) if len(shown) <= 9 else 4
    rows, (tall, points) = ceil(len(shown) / columns), BY_COLUMNS[columns]
    wide, height = (
        (WIDTH - RIGHT) / columns - LEFT,
        HEAD + FOOT + rows * (tall + BETWEEN_ROWS) - BETWEEN_ROWS / 2,
    )
    figure.set_layout_engine("none")
    figure.set_size_inches(WIDTH, height)
    reaches = _residual_reaches([in_trusted_states(x, panels.result) for x in shown])
    for place, channel in enumerate(shown):
        row, column = divmod(place, columns)
        left, bottom = LEFT + column * (wide + LEFT), FOOT + (rows - 1 - row) * (tall + BETWEEN_ROWS)
        above, below = (
            figure.add_axes(
                (left / WIDTH, (bottom + tall * start) / height, wide / WIDTH, tall * share / height)
            )
            for start, share in ((0.34, 0.66), (0, 0.3))
        )
        _draw_curves(panels, channel, above, below)
        below.set_ylim(-reaches[place], reaches[place])
        _label(panels.result, channel, above, below, points, letters=int(wide * 125 / points))
        if place + columns >= len(shown):
            below.set_xlabel(panels.label, fontsize=points)
    _head(panels, shown, figure, height)


def _draw_curves(panels: Panels, channel: ChannelResult, above: Axes, below: Axes) -> None:
    states, x, residual = panels.states, panels.x_of(channel.wavelength), residual_of(channel)
    style: dict[str, Any] = {"linestyle": "-"} if len(x) > MOST_DOTS else {"linestyle": "", "marker": "."}
    first = panels.result.settings["baseline_state"]
    for state in states.shown if len(residual) > 1 else [first]:
        row = state % len(residual)
        measured = broken(x, channel.spectra[row], channel.quantity)
        states.plot(
            above, state, *measured, **style, alpha=0.3, linewidth=2.5, markersize=7, markeredgewidth=0
        )
        states.plot(above, state, *broken(x, channel.fit[row], channel.quantity), linewidth=0.9)
        states.plot(
            below, state, *broken(x, residual[row], channel.quantity), **style, linewidth=0.5, markersize=1.5
        )
    below.axhline(0, color="0.5", linewidth=0.5)
    for axes in (above, below):
        axes.set_xlim(x.min(), x.max())


def _residual_reaches(channels: list[ChannelResult]) -> list[float]:
    """Return each residual axis's limit. Channels of one quantity share it, unless one needs more."""
    own = np.array([1.1 * abs(np.nan_to_num(residual_of(x))).max() + 1e-9 for x in channels])
    quantities = np.array([x.quantity for x in channels])
    return [
        max(reach, np.quantile(own[quantities == quantity], 0.75, method="lower"))
        for reach, quantity in zip(own, quantities, strict=True)
    ]


def _label(
    result: Result, channel: ChannelResult, above: Axes, below: Axes, points: int, letters: int
) -> None:
    verdict = " disagrees" * bool(channel.disagreement)
    film = with_deviation(*starting_thickness(result, channel), "nm").replace("+-", "±")
    about = ", ".join([film, *tilt(vars(channel))])
    above.set_title(
        f"{shortened(channel.name, letters - len(verdict))}{verdict}\n{about}",
        fontsize=points,
        color=ALARM if verdict else "black",
        fontweight="bold" if verdict else "normal",
        y=1,  # or Matplotlib measures every tick label to place it
        pad=4,
    )
    above.set_ylabel(QUANTITY_LABELS[channel.quantity].removeprefix("Contrast "), fontsize=points)
    below.set_ylabel("Residual" + " (°)" * (channel.quantity in ELLIPSOMETRIC), fontsize=points - 1)
    above.tick_params(labelbottom=False)
    above.ticklabel_format(axis="y", useOffset=False)
    below.yaxis.set_major_formatter("{x:g}")
    for axes, ticks in (
        (above, MaxNLocator(4, steps=[1, 2, 5, 10])),
        (below, MaxNLocator(3, symmetric=True)),
    ):
        axes.yaxis.set_major_locator(ticks)
        axes.locator_params("x", nbins=5)
        axes.tick_params(labelsize=points - 1)
        if verdict:
            axes.set_facecolor(ALARM_TINT)
            axes.spines[:].set(color=ALARM, linewidth=1.6)


def _head(panels: Panels, shown: list[ChannelResult], figure: Figure, height: float) -> None:
    result, states = panels.result, panels.states
    title = "Each channel against its fit"
    if len(shown) < len(result.channels):
        title = f"The {len(shown)} channels of {len(result.channels)} that fit worst, for their noise"
    if any(x.disagreement for x in shown):
        title += ". Red: disagrees with the rest"
    if states.counted:
        title += f". {states.counted}"
    if not result.trusted.all():
        title += f". Not trusted: state {state_spans(np.flatnonzero(~result.trusted), 3)}"
    figure.suptitle(title, y=1 - 0.15 / height, fontsize=12)
    keys = {
        "measured": Line2D([], [], color="0.2", alpha=0.3, linewidth=3),
        "modelled": Line2D([], [], color="0.2", linewidth=0.9),
    }
    if len(result.n) > 1:
        keys |= {f"state {result.name_of(x)}": Line2D([], [], **states.line(x)) for x in states.shown}
    figure.legend(
        keys.values(),
        [shortened(words, 24) for words in keys],
        loc="upper center",
        bbox_to_anchor=(0.5, 1 - 0.38 / height),
        ncols=len(keys) if len(keys) <= 7 else ceil(len(keys) / 2),
        frameon=False,
        fontsize=9,
    )
