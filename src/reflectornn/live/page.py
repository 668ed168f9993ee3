"""Runs one browser tab: its controls, and when its plots are redrawn. It only reads the board."""

import time
from html import escape
from typing import Any
from urllib.parse import quote

import numpy as np
from bokeh.document import Document
from bokeh.layouts import column, row
from bokeh.models import CustomJS, Div, NumericInput, RadioButtonGroup, Slider, TextInput, Toggle
from bokeh.themes import Theme

from reflectornn.api.times import seconds_in
from reflectornn.live.connection import FADING, WHILE_CONNECTED, Heartbeat
from reflectornn.live.history import Board, Scene, Snapshot
from reflectornn.live.panel import BLUE, GRID, INK, ORANGE, PANEL, PAPER, THEME
from reflectornn.live.plots import Plots, has_probes
from reflectornn.live.probes import LONGEST_TEXT, probes
from reflectornn.live.status import status

POLL_MS = 15
CLEAR = 0.02  # below this k, the change of n is shown first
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


class Page:
    def __init__(self, board: Board, document: Document) -> None:
        self._board, self._document, self._plots = board, document, Plots()
        self._held: tuple[Scene | None, list[Snapshot]] | None = None  # while paused
        self._shown: tuple = ()
        self._drawn = self._history_drawn = self._asked = 0.0
        self._history_is_stale = self._has_begun = self._has_ended = False
        self._newest = 0
        style: dict[str, Any] = {"stylesheets": [WIDGETS]}
        wide: dict[str, Any] = {"sizing_mode": "stretch_width"}
        self._status = Div(name="status", min_height=50, styles={"flex": "none"}, **wide)
        self._pause = Toggle(label="Pause", visible=board.is_live, width=80, **style)
        self._slider = Slider(start=0, end=1, value=0, show_value=False, bar_color=BLUE, **wide, **style)
        self._unit = RadioButtonGroup(labels=["nm", "eV"], active=0, **style)
        self._part = RadioButtonGroup(labels=["Δn", "Δk"], active=1, **style)
        self._against = RadioButtonGroup(labels=["Time", "Stimulus"], active=int(not board.is_live), **style)
        self._probes = TextInput(
            placeholder="Wavelengths, in nm or eV", max_length=LONGEST_TEXT, width=215, **style
        )
        self._links = Div(**style)
        self._complaint = Div(visible=False, align="end", styles={"color": ORANGE, "font-size": "15px"})
        # The browser answers each redraw, so that a slow one gets fewer and never falls behind.
        self._answers = NumericInput(value=0, visible=False)
        self._status.js_on_change(
            "text", CustomJS(args={"x": self._answers}, code="requestAnimationFrame(() => { x.value += 1 })")
        )
        self._answers.on_change("value", self._answered)
        self._pause.on_change("active", self._paused)
        self._slider.on_change("value", self._scrubbed)
        choices = [self._unit, self._part, self._against, self._probes]
        for widget in choices:
            widget.on_change("value" if widget is self._probes else "active", self._chose)
        self._plots.follow(*choices)
        self._plots.layout.styles = FADING
        document.theme, document.template, document.title = (
            Theme(json=THEME),
            TEMPLATE,
            f"{board.title} - reflectornn",
        )
        controls = [self._pause, self._slider, *choices, self._links, self._answers]
        document.add_root(
            column(
                self._status,
                row(*controls, styles=WHILE_CONNECTED, **wide),
                self._complaint,
                self._plots.layout,
                sizing_mode="stretch_both",
                styles={"padding": "4px 14px"},
            )
        )
        self._heartbeat = Heartbeat(document, self._answers)
        self._draw(everything=True)
        self._asked = 0.0
        document.add_periodic_callback(self._poll, POLL_MS)

    def _poll(self) -> None:
        now = time.monotonic()
        if self._board.has_ended and not self._has_ended:  # the server is about to go
            self._has_ended, self._pause.active = True, False
            self._heartbeat.expect_silence()
            return self._draw(everything=True)
        if now < self._drawn + CURVES_EVERY or now < self._asked + UNANSWERED:
            return
        due = now > self._history_drawn + HISTORY_EVERY
        if self._news() != self._shown or (due and self._history_is_stale):
            self._draw(everything=due)

    def _news(self) -> tuple:
        board, scene = self._board, self._board.scene
        states = None if self._held or scene is None else (id(scene), scene.revision)
        return board.recorded, board.notice, board.advice, board.stage, board.catching_up, states

    def _states(self) -> tuple[Scene | None, list[Snapshot]]:
        scene = self._board.scene
        return self._held or (scene, [] if scene is None else scene.snapshots)

    def _draw(self, everything: bool) -> None:
        self._shown, (scene, states) = self._news(), self._states()
        self._document.hold("combine")
        state = None
        if scene is not None and states:
            if self._held is None:
                self._newest = len(states) - 1
                self._slider.update(end=max(self._newest, 1), value=self._newest)
            state = states[min(int(self._slider.value), len(states) - 1)]
            self._plots.show_state(scene, state, bool(self._unit.active))
            if everything:
                self._draw_history(scene, states, state)
            self._history_is_stale = not everything
        self._drawn = time.monotonic()
        if (text := status(self._board, scene, state, self._held is not None)) != self._status.text:
            self._status.text, self._asked = text, self._drawn
        self._document.unhold()

    def _draw_history(self, scene: Scene, states: list[Snapshot], state: Snapshot) -> None:
        """Draw the history, and update the controls. Each control shows only if it offers a choice."""
        has_time, has_stimulus = (
            any(np.isfinite(getattr(x, name)) for x in states) for name in ("seconds", "stimulus")
        )
        has_stimulus &= not (has_time and seconds_in(scene.stimulus_unit))  # it would be the same axis
        has_history = len(states) > 1 or not scene.is_final
        self._against.update(
            labels=["Time" if has_time else scene.noun.capitalize(), "Stimulus"],
            visible=has_stimulus and has_history,
        )
        if not self._has_begun:
            absorbs = bool((scene.start("k") > CLEAR).any())
            self._part.update(labels=["Δn", "Δk"] if scene.index_varies else ["n", "k"], active=int(absorbs))
            self._has_begun = True
        self._part.visible = self._probes.visible = has_probes(scene) and has_history
        self._slider.visible = has_history
        pixels, complaint = probes(self._probes.value, scene)
        self._complaint.update(text=escape(complaint), visible=bool(complaint))
        files = {"nk.csv": "n and k", f"trends.csv?at={quote(self._probes.value, '')}": "trends"}
        files |= {"spectra.csv": "spectra"} if self._board.is_live else {}
        self._links.text = "Download " + " · ".join(f'<a href="{x}" download>{files[x]}</a>' for x in files)
        against = "stimulus" if self._against.active and has_stimulus else "seconds" if has_time else "frame"
        chosen, part = list(scene.wavelength[pixels]), "nk"[self._part.active]
        self._plots.show_history(scene, states, state, bool(self._unit.active), part, against, chosen)
        self._history_drawn = time.monotonic()

    def _answered(self, attr: str, old: int, new: int) -> None:
        self._asked = 0.0

    def _chose(self, attr: str, old: object, new: object) -> None:
        self._redraw_soon()

    def _paused(self, attr: str, old: bool, new: bool) -> None:
        self._held, self._pause.label = (self._states() if new else None), ("Resume" if new else "Pause")
        self._redraw_soon()

    def _scrubbed(self, attr: str, old: float, new: float) -> None:
        if new != self._newest or self._held is not None:  # and so the user moved it
            self._pause.active = True
            self._redraw_soon()

    def _redraw_soon(self) -> None:
        self._history_is_stale, self._shown, self._history_drawn = True, (), 0.0
