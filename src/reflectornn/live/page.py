"""One browser tab: its controls, and when its plots are redrawn. It only reads the board."""

import re
import time
from html import escape
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.layouts import column, row
from bokeh.models import CustomJS, Div, NumericInput, RadioButtonGroup, Slider, TextInput, Toggle
from bokeh.themes import Theme

from reflectornn.live.history import Board, Scene, Snapshot
from reflectornn.live.plots import (
    BLUE,
    FAINT,
    GREEN,
    GRID,
    INK,
    ORANGE,
    PANEL,
    PAPER,
    PROBE_COLOURS,
    RED,
    THEME,
    Plots,
)
from reflectornn.optics.oscillators import HC

POLL_MS = 15
CURVES_EVERY, HISTORY_EVERY, UNANSWERED = 0.08, 0.5, 3.0  # seconds, at the least
TEMPLATE = f"""{{% block postamble %}}<link rel="icon" href="data:,"><style>
html, body {{ background: {PAPER}; color: {INK}; height: 100%; margin: 0; font-family: sans-serif }}
</style>{{% endblock %}}"""
WIDGETS = f"""
:host {{ color: {INK}; font-size: 14px; align-self: center }}
a {{ color: {BLUE} }}
.bk-btn.bk-btn-default, .bk-input {{
    background: {PANEL}; color: {INK}; border-color: {GRID}
}}
.bk-btn.bk-btn-default:hover, .bk-btn.bk-btn-default.bk-active {{ background: #33507a }}
.noUi-target, .noUi-connects {{ background: {GRID}; border: none; box-shadow: none }}
"""
STATUS = f"""<div style="font-size:19px;font-variant-numeric:tabular-nums">
<span style="background:{{colour}};color:{PAPER};border-radius:1em;padding:3px 14px">{{verdict}}</span>
&ensp;<b>{{title}}</b>&emsp;<span style="color:{FAINT}">{{facts}}</span></div>
<div style="margin-top:7px;font-size:15px">{{reason}} <span style="color:{ORANGE}">{{notice}}</span></div>"""


class Page:
    def __init__(self, board: Board, document: Document) -> None:
        self._board, self._document, self._plots = board, document, Plots()
        self._held: list[Snapshot] | None = None  # while paused
        self._shown: tuple = ()
        self._drawn = self._history_drawn = self._asked = 0.0
        self._history_is_stale, self._newest = False, 0
        style: dict[str, Any] = {"stylesheets": [WIDGETS]}
        self._status = Div(name="status", sizing_mode="stretch_width", height=58)
        self._pause = Toggle(label="Pause", visible=board.is_live, width=80, **style)
        self._slider = Slider(
            start=0, end=1, value=0, show_value=False, sizing_mode="stretch_width", bar_color=BLUE, **style
        )
        self._unit = RadioButtonGroup(labels=["nm", "eV"], active=0, **style)
        self._part = RadioButtonGroup(labels=["Δn", "Δk"], active=1, **style)
        self._against = RadioButtonGroup(
            labels=["Time" if board.is_live else "State", "Stimulus"], active=0, **style
        )
        self._probes = TextInput(placeholder="Wavelengths, in nm or eV", width=190, **style)
        files = {"nk": "n and k", "trends": "trends", **({"spectra": "spectra"} if board.is_live else {})}
        links = " · ".join(f'<a href="{name}.csv" download>{words}</a>' for name, words in files.items())
        # The browser answers each redraw, so that a slow one gets fewer and never falls behind.
        self._answers = NumericInput(value=0, visible=False)
        self._status.js_on_change(
            "text", CustomJS(args={"x": self._answers}, code="requestAnimationFrame(() => { x.value += 1 })")
        )
        self._answers.on_change("value", self._answered)
        self._pause.on_change("active", self._paused)
        self._slider.on_change("value", self._scrubbed)
        for widget, name in (
            (self._unit, "active"),
            (self._part, "active"),
            (self._against, "active"),
            (self._probes, "value"),
        ):
            widget.on_change(name, lambda attr, old, new: self._draw(everything=True))
        controls = [self._pause, self._slider, self._unit, self._part, self._against, self._probes]
        document.theme, document.template, document.title = (
            Theme(json=THEME),
            TEMPLATE,
            f"{board.title} - reflectornn",
        )
        document.add_root(
            column(
                self._status,
                row(
                    *controls,
                    Div(text=f"Download {links}", **style),
                    self._answers,
                    sizing_mode="stretch_width",
                ),
                *(row(plots, sizing_mode="stretch_both") for plots in self._plots.rows),
                sizing_mode="stretch_both",
                styles={"padding": "8px 14px"},
            )
        )
        self._draw(everything=True)
        self._asked = 0.0
        document.add_periodic_callback(self._poll, POLL_MS)

    def _poll(self) -> None:
        now = time.monotonic()
        if now < self._drawn + CURVES_EVERY or now < self._asked + UNANSWERED:
            return
        due = now > self._history_drawn + HISTORY_EVERY
        if self._news() != self._shown or (due and self._history_is_stale):
            self._draw(everything=due)

    def _news(self) -> tuple:
        board, states = self._board, self._states()
        newest = states and (states[-1].frame, id(states[-1]))  # a frame comes again if it is corrected
        return board.recorded, board.notice, board.is_live, id(board.scene), newest

    def _states(self) -> list[Snapshot]:
        scene = self._board.scene
        return [] if scene is None else self._held or scene.snapshots

    def _draw(self, everything: bool) -> None:
        self._shown, scene, states = self._news(), self._board.scene, self._states()
        self._document.hold("combine")
        state = None
        if scene is not None and states:
            if self._held is None:
                self._newest = len(states) - 1
                self._slider.update(end=max(self._newest, 1), value=self._newest)
            state, in_ev = states[min(int(self._slider.value), len(states) - 1)], bool(self._unit.active)
            self._plots.show_state(scene, state, in_ev)
            if everything:
                by_stimulus = self._against.active and np.isfinite(state.stimulus)
                against = "stimulus" if by_stimulus else "seconds" if np.isfinite(state.seconds) else "frame"
                part = "k" if self._part.active else "n"
                self._plots.show_history(scene, states, state, in_ev, part, against, self._chosen(scene))
                self._history_drawn = time.monotonic()
            self._history_is_stale = not everything
        self._drawn = time.monotonic()
        if (text := _status(self._board, state, self._held is not None)) != self._status.text:
            self._status.text, self._asked = text, self._drawn
        self._document.unhold()

    def _chosen(self, scene: Scene) -> list[float]:
        """In nm. By default, the two flanks of the exciton, where a shift shows most."""
        typed = [
            float(x.replace(",", "."))
            for x in re.findall(r"\d{3,}(?:\.\d+)?|\d+(?:[.,]\d+)?", self._probes.value)
        ]
        low, high = scene.wavelength[[0, -1]]
        if chosen := [nm for x in typed if x and low <= (nm := HC / x if x < 50 else x) <= high]:
            return chosen[: len(PROBE_COLOURS)]
        if scene.resonance is None:
            return list(np.linspace(low, high, 4)[1:3])
        return list(HC / np.quantile(scene.resonance.places, [0.65, 0.3]))

    def _answered(self, attr: str, old: int, new: int) -> None:
        self._asked = 0.0

    def _paused(self, attr: str, old: bool, new: bool) -> None:
        self._held, self._pause.label = (self._states() if new else None), ("Resume" if new else "Pause")
        self._history_is_stale, self._shown, self._history_drawn = True, (), 0.0

    def _scrubbed(self, attr: str, old: float, new: float) -> None:
        if new != self._newest or self._held is not None:  # and so the user moved it
            self._pause.active = True
            self._history_is_stale, self._shown, self._history_drawn = True, (), 0.0


def _status(board: Board, state: Snapshot | None, paused: bool) -> str:
    if state is None or board.scene is None:
        verdict, colour, reason, facts = "Waiting", FAINT, "No spectrum has been followed yet.", []
    else:
        verdict, colour = ("Trusted", GREEN) if state.trusted else ("Not trusted", RED)
        unit, reason = board.scene.stimulus_unit, state.reasons
        facts = [
            f"frame {state.frame:,}",
            *[f"{state.stimulus:.4g} {unit}"] * bool(np.isfinite(state.stimulus) and (unit or board.is_live)),
            *[f"exciton {state.exciton:.4f} eV"] * bool(np.isfinite(state.exciton)),
            f"film {state.thickness:.4g} ± {state.thickness_std:.2g} nm",
        ]
    facts += [
        f"{board.recorded:,} {'recorded' if board.is_live else 'states'}",
        *["paused"] * (paused and board.is_live),
    ]
    words = {"title": board.title, "facts": " · ".join(facts), "reason": reason, "notice": board.notice}
    return STATUS.format(colour=colour, verdict=verdict, **{name: escape(x) for name, x in words.items()})
