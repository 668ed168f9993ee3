"""Draws a result: the data against the fit, the optical constants with their bands, and their change."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from reflectornn.analysis.residuals import difference
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.optics.oscillators import HC
from reflectornn.output.change_maps import draw_change_map
from reflectornn.output.channel_figure import draw_channels
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.output.drawing import add_legend, broken, keys_of, shortened
from reflectornn.output.plotted import NO_ORIGIN, has_change, plotted_fit, plotted_quantity
from reflectornn.output.states import DOUBTED, WAVELENGTH_LABEL, States
from reflectornn.output.trend_figures import draw_trends
from reflectornn.output.trends import trends
from reflectornn.retrieval.result import Z_95, Result
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.summary import doubts, followed, tilt
from reflectornn.retrieval.varying import index_varies, last_good, thickness_varies, trusted_range

PHASE_COLOURS = ("#009e73", "#56b4e9")  # apart from the states' colours
FAINT_K, CLEAR_K = 0.05, 0.05  # a change of k, as a share of that of n; k itself


class Panels:
    """Draws parts of a result into any axes, against wavelength or energy."""

    def __init__(self, result: Result, axis: str) -> None:
        self.result, self.states, self._axis = result, States(result), axis
        self.x, self._quantity = self.x_of(result.wavelength), plotted_quantity(result.settings["quantity"])
        self.label = "Energy (eV)" if axis == "ev" else WAVELENGTH_LABEL

    def x_of(self, wavelength: Array) -> Array:
        return HC / wavelength if self._axis == "ev" else wavelength

    def fit(self, axes: Axes) -> None:
        result, (wavelength, used, fit) = self.result, plotted_fit(self.result)
        x = self.x_of(wavelength)
        for state in self.states.shown:
            self.states.dots(axes, state, x, used[state], alpha=0.35)
            self.states.plot(axes, state, *broken(x, fit[state], self._quantity))
        axes.set_ylabel(", ".join([QUANTITY_LABELS[self._quantity], *tilt(result.settings)]))
        whose = f"\nChannel {shortened(followed(result).name, 40)}" if result.channels else ""
        axes.set_title(f"Measured (dots) and modelled (lines){whose}")

    def residual(self, axes: Axes) -> None:
        wavelength, used, fit = plotted_fit(self.result)
        x, residual = self.x_of(wavelength), difference(used, fit, self._quantity)
        for state in self.states.shown:
            self.states.dots(axes, state, x, residual[state])
        axes.set(ylabel="Measured - modelled" + " (°)" * (self._quantity in ELLIPSOMETRIC))

    def curves(self, axes: Axes, label: str, values: Array, std: Array, least: float = -np.inf) -> None:
        for state in (shown := self.states.shown):
            self.states.plot(axes, state, self.x, values[state])
            if self.result.trusted[state]:
                colour = self.states.line(state)["color"]
                self._band(axes, values[state], std[state], least, colour, 0.5 / (len(shown) + 1))
        axes.set_ylabel(label)

    def constants(self, axes: Axes, label: str, values: Array, std: Array, least: float) -> None:
        """Draw an optical constant of the film, as one curve if all states share it."""
        if index_varies(self.result):
            return self.curves(axes, label, values, std, least)
        state = last_good(self.result)
        if self.result.trusted[state]:
            axes.plot(self.x, values[state], color="0.1", linewidth=1.4)
            self._band(axes, values[state], std[state], least, "0.1", 0.2)
        else:
            axes.plot(self.x, values[state], "--", color=DOUBTED)
        axes.set_ylabel(label)

    def phases(self, axes: Axes, name: str) -> None:
        trusted = self.result.trusted.any()
        for phase, colour in zip(self.result.phases, PHASE_COLOURS, strict=True):
            values, label = getattr(phase, name), phase.name + " (not trusted)" * (not trusted)
            axes.plot(
                self.x, values, "-" if trusted else "--", color=colour, linewidth=3, label=label, zorder=1.8
            )
            if trusted:
                self._band(axes, values, getattr(phase, f"{name}_std"), 0, colour, 0.2)
        axes.set_ylabel(name)

    def finish(self, bottom: list[Axes]) -> None:
        for axes in bottom:
            axes.set(xlabel=self.label, xlim=(self.x.min(), self.x.max()))

    def _band(self, axes: Axes, values: Array, std: Array, least: float, colour: Any, alpha: float) -> None:
        low, high = values - Z_95 * std, values + Z_95 * std
        axes.fill_between(self.x, low.clip(least), high, color=colour, alpha=alpha, linewidth=0)


def draw_overview(panels: Panels, figure: Figure) -> None:
    result = panels.result
    below: Any = figure
    if trends(result):
        figure.set_figheight(1.35 * figure.get_figheight())
        halves: Any = figure.subfigures(2, 1, height_ratios=(1, 2.1))
        above, below = halves
        draw_trends(result, above)
    _draw_spectral(panels, below)
    figure.suptitle(_title(result), fontsize=11)


def _draw_spectral(panels: Panels, figure: FigureBase) -> None:
    result = panels.result
    (spectra, n), (change, k) = figure.subplots(2, 2, sharex=True)
    panels.fit(spectra)
    for axes, name in ((n, "n"), (k, "k")):
        panels.constants(axes, name, getattr(result, name), getattr(result, f"{name}_std"), least=0)
        if result.phases:
            panels.phases(axes, name)
    whose = "" if index_varies(result) or len(result.n) == 1 else " of all states,"
    whose = " of the given film," if result.settings.get("process") == "thickness" else whose
    n.set_title(f"Optical constants{whose} with 95% bands")
    if k.get_ylim()[1] < CLEAR_K:  # or a clear film's band would fill the panel
        k.set_ylim(-0.05 * CLEAR_K, CLEAR_K)
    if has_change(result):
        dn, dk = (abs(x[result.trusted]).max() for x in (result.dn, result.dk))
        draw_change_map(change, result, panels.x, "k" if dk > FAINT_K * dn else "n")
    else:
        panels.residual(change)
    panels.finish([change, k])
    panels.states.add_legend(figure, keys_of(n))


def draw_fit(panels: Panels, figure: Figure) -> None:
    spectra, residual = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    panels.fit(spectra)
    panels.residual(residual)
    panels.finish([residual])
    panels.states.add_legend(figure)


def draw_change(panels: Panels, figure: Figure) -> None:
    if not index_varies(result := panels.result):
        raise InputError("n and k do not change in this result. For its thickness, choose the kind 'trends'.")
    if not result.trusted[result.settings["baseline_state"]]:
        figure.text(0.5, 0.5, NO_ORIGIN, ha="center")
        return
    curves, maps = figure.subplots(2, 2, sharex=True)
    for name, above, below in zip("nk", curves, maps, strict=True):
        panels.curves(
            above, f"Δ{name}, with 95% bands", getattr(result, f"d{name}"), getattr(result, f"d{name}_std")
        )
        draw_change_map(below, result, panels.x, name)
    panels.finish(list(maps))
    panels.states.add_legend(figure)


def draw_phases(panels: Panels, figure: Figure) -> None:
    if not panels.result.phases:
        raise InputError("Only a film that swelled or changed phase has phases. Choose the kind 'nk'.")
    both = list(figure.subplots(1, 2, sharex=True))
    for axes, name in zip(both, "nk", strict=True):
        panels.phases(axes, name)
    panels.finish(both)
    add_legend(figure, keys_of(*both))


def _draw_trends(panels: Panels, figure: Figure) -> None:
    if not trends(panels.result):
        raise InputError("No thickness, rate or share varies in this result, so it has no trends to draw.")
    draw_trends(panels.result, figure)


def _pair(
    labels: tuple[str, str], quantity: Callable[[Result], tuple[Array, Array]], least: tuple[float, float]
) -> Callable[[Panels, Figure], None]:
    """Return a function that draws the real and imaginary parts of a quantity, with their bands."""

    def draw(panels: Panels, figure: Figure) -> None:
        both, (values, std) = list(figure.subplots(1, 2, sharex=True)), quantity(result := panels.result)
        for axes, label, part, lowest in zip(both, labels, (np.real, np.imag), least, strict=True):
            panels.constants(axes, label, part(values), part(std), lowest)
        panels.finish(both)
        if index_varies(result):
            panels.states.add_legend(figure)
        elif not result.trusted.any():
            add_legend(figure, {"not trusted": both[0].lines[0]})

    return draw


def _draw_conductivity(panels: Panels, figure: Figure) -> None:
    if not index_varies(panels.result):
        raise InputError("This film's sheet conductivity only follows its thickness. Choose the kind 'eps'.")
    _pair(
        ("Sheet conductivity, real part (mS)", "Imaginary part (mS)"),
        lambda x: (1e3 * x.sheet_conductivity, 1e3 * x.sheet_conductivity_std),
        (0, -np.inf),
    )(panels, figure)


WIDE = (11.0, 4.2)
KINDS: dict[str, tuple[Callable[[Panels, Figure], None], tuple[float, float]]] = {
    "overview": (draw_overview, (13, 8)),
    "fit": (draw_fit, (11, 6)),
    "nk": (_pair(("n", "k"), lambda x: (x.n + 1j * x.k, x.n_std + 1j * x.k_std), (0, 0)), WIDE),
    "eps": (_pair(("ε₁", "ε₂"), lambda x: (x.eps, x.eps_std), (-np.inf, 0)), WIDE),
    "conductivity": (_draw_conductivity, WIDE),
    "change": (draw_change, (13, 7.5)),
    "trends": (_draw_trends, WIDE),
    "phases": (draw_phases, WIDE),
    "channels": (draw_channels, WIDE),  # it sets its own size
}


def _title(result: Result) -> str:
    note = f"{result.settings['note']}: " if result.settings.get("note") else ""
    film = f"film {with_deviation(result.thickness, result.thickness_std, 'nm')}".replace("+-", "±")
    if len(result.channels) > 1:
        odd = sum(bool(x.disagreement) for x in result.channels)
        film = f"{len(result.channels)} channels{f' ({odd} disagreeing)' * bool(odd)}, {film} in the first"
    elif thickness_varies(result):
        film = f"film {trusted_range(result, result.thicknesses)} nm"
    title = (
        f"{note}{film}, method {result.method}, "
        f"{result.trusted.sum()} of {len(result.trusted)} states trusted"
    )
    rival = f"Also fits: {words}" if (words := result.settings.get("rival")) else ""
    doubt = next((f"{states}: {reason}" for states, reason in doubts(result)), "")
    lines = [x for words in (rival, doubt) for x in textwrap.wrap(words, 140, max_lines=2)]
    return "\n".join([title[0].upper() + title[1:], *lines])
