"""Chooses which of the page's plots a run needs, and gives each its data."""

from bisect import bisect_left
from typing import Any

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import CustomJS, DataRange1d

from reflectornn.arrays import Array
from reflectornn.live.history import MOST_SNAPSHOTS, Scene, Snapshot, one_in
from reflectornn.live.panel import BLUE, GREEN, ORANGE, PROBE_COLOURS, VIOLET, table
from reflectornn.live.spectral import COLUMNS, IndexPanel, MapPanel, SpectrumPanel, curves_of
from reflectornn.live.trend import Abscissa, Trend
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.legs import directions, is_loop

AXIS_LABELS = ("Wavelength (nm)", "Energy (eV)")


class Plots:
    """`layout` holds the plots that the scene needs."""

    def __init__(self) -> None:
        self._curves = table("curves", *COLUMNS)
        self._along = along = DataRange1d(range_padding=0)
        self._of_state: list[SpectrumPanel | IndexPanel] = [
            SpectrumPanel(self._curves, along),
            IndexPanel("n", BLUE, self._curves, along),
            IndexPanel("k", ORANGE, self._curves, along),
        ]
        self._map, course = MapPanel(along), DataRange1d(range_padding=0.05)
        self._probes = Trend("probes", PROBE_COLOURS, course)
        colours = {"thickness": BLUE, "rate": ORANGE, "share": VIOLET, "exciton": GREEN}
        self._trends = {name: Trend(name, [x], course) for name, x in colours.items()}
        self.spectrum = self._of_state[0].plot
        self._rows = [row(sizing_mode="stretch_both") for _ in range(2)]
        self.layout = column(*self._rows, sizing_mode="stretch_both")
        self._arrange([])

    def follow(self, unit: Any, part: Any, against: Any, typed: Any) -> None:
        """Make these controls convert or reset the zoom in the browser, since they change an axis's units."""
        code = f"along.setv({{start: {HC} / along.end, end: {HC} / along.start}})"
        unit.js_on_change("active", CustomJS(args={"along": self._along}, code=code))
        for control, name in ((part, "active"), (against, "active"), (typed, "value")):
            code = (
                "for (const plot of layout.children[1].children) if (plot.x_range != along) plot.reset.emit()"
            )
            control.js_on_change(
                name, CustomJS(args={"layout": self.layout, "along": self._along}, code=code)
            )

    def show_state(self, scene: Scene, state: Snapshot, in_ev: bool) -> None:
        self._curves.data = curves_of(scene, state, _axis(scene, in_ev))
        for panel in self._of_state:
            panel.show(scene, state.trusted, AXIS_LABELS[in_ev])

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
        if scene.is_final and len(states) == 1:
            return self._arrange([])
        along = _abscissa(scene, states, now, against)
        self._map.show(scene, along.states, now, _axis(scene, in_ev), AXIS_LABELS[in_ev], part)
        titles = _titles(scene)
        for name, title in titles.items():
            values, stds = np.array(
                [[getattr(x, name), getattr(x, f"{name}_std", np.nan)] for x in along.states]
            ).T
            self._trends[name].show(title, along, values, stds)
        shown = [self._map, *(self._trends[name] for name in titles)]
        if has_probes(scene):
            self._show_probes(scene, along, in_ev, part, probes)
        self._arrange(shown + [self._probes] * has_probes(scene))

    def _show_probes(
        self, scene: Scene, along: Abscissa, in_ev: bool, part: str, probes: list[float]
    ) -> None:
        pixels = [int(abs(scene.wavelength - nm).argmin()) for nm in probes]
        names = [f"{x:.3f} eV" if in_ev else f"{x:.0f} nm" for x in _axis(scene, in_ev)[pixels]]
        values = np.array([x.curve(part)[pixels] for x in along.states])
        if scene.index_varies:
            change = values - scene.start(part)[pixels]
            change[[not x.trusted for x in along.states]] = np.nan
            self._probes.show(f"Change of {part} at chosen wavelengths", along, change, names=names)
        else:
            stds = np.array([x.curve(f"{part}_std")[pixels] for x in along.states])
            self._probes.show(f"{part} as known so far", along, values, stds, names)

    def _arrange(self, of_history: list[Any]) -> None:
        plots = [x.plot for x in (*self._of_state, *of_history)]
        above = max(len(self._of_state), len(plots) // 2)
        for each, some in zip(self._rows, (plots[:above], plots[above:]), strict=True):
            each.update(children=some, visible=bool(some))


def has_probes(scene: Scene) -> bool:
    """Whether to show probes: the change from a trusted start, or a live run's estimate of one n and k."""
    return scene.baseline is not None or not (scene.index_varies or scene.is_final)


def _titles(scene: Scene) -> dict[str, str]:
    """Return the titles of the trends that the scene has."""
    titles = {
        "thickness": "Thickness (nm)" if scene.thickness_varies else "",
        "rate": f"Rate ({scene.rate_unit})" if scene.rate_unit else "",
        "share": f"Share of the {scene.phases[1].name}" if scene.phases else "",
        "exciton": "Lowest exciton (eV)" if scene.resonance else "",
    }
    return {name: title for name, title in titles.items() if title}


def _abscissa(scene: Scene, states: list[Snapshot], now: Snapshot, against: str) -> Abscissa:
    every = -(-len(states) // MOST_SNAPSHOTS) if scene.is_final else scene.every
    states = one_in(every, states)
    at = bisect_left(states, now.frame, key=lambda x: x.frame)
    if states[at] is not now:
        states.insert(at, now)
    values = np.array([getattr(x, against) for x in states], float)
    unit = f" ({scene.stimulus_unit})" if scene.stimulus_unit else ""
    label = {"frame": scene.noun.capitalize(), "seconds": "Time (s)", "stimulus": f"Stimulus{unit}"}[against]
    is_falling = (directions(values) < 0) & (against == "stimulus" and is_loop(values))
    return Abscissa(states, values, label, scene.noun, every, at, is_falling)


def _axis(scene: Scene, in_ev: bool) -> Array:
    return HC / scene.wavelength if in_ev else scene.wavelength
