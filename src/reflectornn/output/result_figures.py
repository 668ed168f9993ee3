"""The pictures of a result: data against fit, optical constants with their bands, and their change."""

import textwrap
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reflectornn.analysis.residuals import difference, measured_and_modelled
from reflectornn.arrays import Array
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.optics.oscillators import HC
from reflectornn.output.channel_figure import draw_channels
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.output.drawing import broken, shortened
from reflectornn.output.states import WAVELENGTH_LABEL, States
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.summary import followed, tilt

MOST_ROWS = 500  # of a map


class Panels:
    """Draws into any axes, against wavelength or energy."""

    def __init__(self, result: Result, axis: str) -> None:
        self.result, self.states, self._axis = result, States(result), axis
        self.x, self._quantity = self.x_of(result.wavelength), result.settings["quantity"]
        self.label = "Energy (eV)" if axis == "ev" else WAVELENGTH_LABEL

    def x_of(self, wavelength: Array) -> Array:
        return HC / wavelength if self._axis == "ev" else wavelength

    def fit(self, axes: Axes) -> None:
        result, (wavelength, used, fit) = self.result, measured_and_modelled(self.result)
        x = self.x_of(wavelength)
        for state in self.states.shown:
            line = self.states.line(state)
            axes.plot(x, used[state], ".", color=line["color"], markersize=2, alpha=0.35)
            axes.plot(*broken(x, fit[state], self._quantity), **line)
        axes.set_ylabel(", ".join([QUANTITY_LABELS[self._quantity], *tilt(result.settings)]))
        whose = f"\nChannel {shortened(followed(result).name, 40)}" if result.channels else ""
        axes.set_title(f"Measured (dots) and modelled (lines){whose}", parse_math=False)

    def residual(self, axes: Axes) -> None:
        wavelength, used, fit = measured_and_modelled(self.result)
        x, residual = self.x_of(wavelength), difference(used, fit, self._quantity)
        for state in self.states.shown:
            axes.plot(x, residual[state], ".", color=self.states.line(state)["color"], markersize=2)
        axes.set(ylabel="Measured - modelled" + " (°)" * (self._quantity in ELLIPSOMETRIC))

    def curves(self, axes: Axes, label: str, values: Array, std: Array, least: float = -np.inf) -> None:
        for state in (shown := self.states.shown):
            axes.plot(self.x, values[state], **(line := self.states.line(state)))
            if self.result.trusted[state]:
                low, high = values[state] - 1.96 * std[state], values[state] + 1.96 * std[state]
                axes.fill_between(
                    self.x,
                    low.clip(least),
                    high,
                    color=line["color"],
                    alpha=0.5 / (len(shown) + 1),
                    linewidth=0,
                )
        axes.set_ylabel(label)

    def change(self, axes: Axes, name: str) -> None:
        result, labels, label = self.result, self.states.labels, self.states.name
        steps, values, std = np.diff(labels), getattr(result, f"d{name}"), getattr(result, f"d{name}_std")
        if not (np.all(steps > 0) or np.all(steps < 0)):  # a stimulus that turns back cannot be an axis
            labels, label = np.arange(len(labels)), "State"
        every = np.s_[:: len(labels) // MOST_ROWS + 1]
        change = np.where(result.trusted[every, None], values[every], np.nan)
        limit = max(np.abs(np.nan_to_num(change)).max(), 1e-6)
        mesh = axes.pcolormesh(
            self.x, labels[every], change, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
        )
        if (within := abs(change) < 1.96 * std[every]).any():
            veil = np.where(within, 0.0, np.nan)
            axes.pcolormesh(
                self.x, labels[every], veil, cmap="gray_r", vmin=0, vmax=1, alpha=0.6, rasterized=True
            )
        grey = "; grey: not trusted" * (not result.trusted.all())
        axes.set(
            title=f"Change of {name} from the starting state\n(pale: within its 95% band{grey})",
            facecolor="0.75",
        )
        axes.set_ylabel(label, parse_math=False)
        axes.figure.colorbar(mesh, ax=axes, label=f"Δ{name}")

    def finish(self, bottom: list[Axes], coloured: list[Axes]) -> None:
        for axes in bottom:
            axes.set(xlabel=self.label, xlim=(self.x.min(), self.x.max()))
        if coloured:
            self.states.add_colour_bar(coloured)
            if not self.result.trusted[self.states.shown].all():
                coloured[0].legend(
                    [Line2D([], [], color="grey", linestyle="--")], ["not trusted"], frameon=False
                )


def draw_overview(panels: Panels, figure: Figure) -> None:
    result = panels.result
    (spectra, n), (change, k) = figure.subplots(2, 2, sharex=True)
    panels.fit(spectra)
    panels.curves(n, "n", result.n, result.n_std, least=0)
    panels.curves(k, "k", result.k, result.k_std, least=0)
    n.set_title("Optical constants with 95% bands")
    if len(result.n) > 1:
        panels.change(change, "k")
    else:
        panels.residual(change)
    panels.finish([change, k], [n, k])
    figure.suptitle(_title(result), parse_math=False, fontsize=11)


def draw_fit(panels: Panels, figure: Figure) -> None:
    spectra, residual = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    panels.fit(spectra)
    panels.residual(residual)
    panels.finish([residual], [spectra, residual])


def draw_change(panels: Panels, figure: Figure) -> None:
    result, (curves, maps) = panels.result, figure.subplots(2, 2, sharex=True)
    for name, above, below in zip("nk", curves, maps, strict=True):
        panels.curves(
            above, f"Δ{name}, with 95% bands", getattr(result, f"d{name}"), getattr(result, f"d{name}_std")
        )
        panels.change(below, name)
    panels.finish(list(maps), list(curves[1:]))


def _pair(
    labels: tuple[str, str], quantity: Callable[[Result], tuple[Array, Array]], least: tuple[float, float]
) -> Callable[[Panels, Figure], None]:
    """Draws the two parts of a complex quantity, given with its deviations."""

    def draw(panels: Panels, figure: Figure) -> None:
        both, (values, std) = list(figure.subplots(1, 2, sharex=True)), quantity(panels.result)
        for axes, label, part, lowest in zip(both, labels, (np.real, np.imag), least, strict=True):
            panels.curves(axes, label, part(values), part(std), lowest)
        panels.finish(both, both)

    return draw


WIDE = (11.0, 4.2)
KINDS: dict[str, tuple[Callable[[Panels, Figure], None], tuple[float, float]]] = {
    "overview": (draw_overview, (12.5, 8)),
    "fit": (draw_fit, (11, 6)),
    "nk": (_pair(("n", "k"), lambda x: (x.n + 1j * x.k, x.n_std + 1j * x.k_std), (0, 0)), WIDE),
    "eps": (_pair(("ε₁", "ε₂"), lambda x: (x.eps, x.eps_std), (-np.inf, 0)), WIDE),
    "conductivity": (
        _pair(
            ("Sheet conductivity, real part (mS)", "Imaginary part (mS)"),
            lambda x: (1e3 * x.sheet_conductivity, 1e3 * x.sheet_conductivity_std),
            (0, -np.inf),
        ),
        WIDE,
    ),
    "change": (draw_change, (11, 7.5)),
    "channels": (draw_channels, WIDE),  # it sets its own size
}


def _title(result: Result) -> str:
    bar = f" ± {result.thickness_std:.2g}" if result.thickness_std else ""
    note = f"{result.settings['note']}: " if result.settings.get("note") else ""
    film = f"film {result.thickness:.3g}{bar} nm"
    if len(result.channels) > 1:
        odd = sum(bool(x.disagreement) for x in result.channels)
        film = f"{len(result.channels)} channels{f' ({odd} disagreeing)' * bool(odd)}, {film} in the first"
    title = (
        f"{note}{film}, method {result.method}, "
        f"{result.trusted.sum()} of {len(result.trusted)} states trusted"
    )
    doubt = next((reason for reason in result.reasons if reason), "")
    return "\n".join([title[0].upper() + title[1:], *textwrap.wrap(doubt, 150, max_lines=2)])
