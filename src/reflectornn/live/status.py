"""Writes the text at the top of the page: the verdict, the state's numbers, and any problem."""

from html import escape

import numpy as np

from reflectornn.live.connection import ONCE_STALE, WHILE_CURRENT
from reflectornn.live.history import STOPPED, Board, Scene, Snapshot
from reflectornn.live.panel import BLUE, FAINT, GREEN, INK, ORANGE, PAPER, RED
from reflectornn.retrieval.rounding import with_deviation

STALE = (
    "reflectornn has stopped answering, so this is only what it last sent. The page reloads by itself once "
    "the command is run again; if that prints another address, open that."
)


def status(board: Board, scene: Scene | None, state: Snapshot | None, paused: bool) -> str:
    pills = [(board.stage, RED if board.stage == STOPPED else BLUE)] * bool(board.stage)
    if scene is None or state is None:
        pills, reason, facts = pills or [("Waiting", FAINT)], "No spectrum has been followed yet.", []
    else:
        pills.append(("Trusted", GREEN) if state.trusted else ("Not trusted", RED))
        reason, facts = state.reasons, _facts(scene, state)
    counted = "state" + "s" * (board.recorded > 1) if scene and scene.is_final else "recorded"
    facts += [
        f"{board.recorded:,} {counted}",
        *[f"filling in the last {board.catching_up:,}"] * bool(board.catching_up and board.is_live),
        *["paused"] * (paused and board.is_live),
    ]
    lines = [(reason, INK), (board.advice, BLUE), (board.notice, ORANGE)]
    said = " ".join(f'<span style="color:{colour}">{escape(x)}</span>' for x, colour in lines if x)
    return f"""<div style="font-size:18px;line-height:28px;font-variant-numeric:tabular-nums">
{_either(" ".join(_pill(*x) for x in pills), _pill("Stale", ORANGE))}
&ensp;<b>{escape(board.title)}</b>&emsp;<span style="color:{FAINT}">{escape(" · ".join(facts))}</span></div>
<div style="margin-top:3px;font-size:15px;overflow-wrap:anywhere">{_either(said, STALE)}</div>"""


def _facts(scene: Scene, state: Snapshot) -> list[str]:
    """List a state's numbers. Omit an untrusted state's amounts, which may repeat the last good ones."""
    facts = [f"{scene.noun} {state.frame:,}"]
    if np.isfinite(state.stimulus):
        unit = scene.stimulus_unit
        facts.append(f"{state.stimulus:.4g} {unit}" if unit else f"stimulus {state.stimulus:.4g}")
    if np.isfinite(state.exciton):
        facts.append(f"exciton {state.exciton:.4f} eV")
    amounts = [("film", state.thickness, state.thickness_std, "nm")]
    amounts += [("rate", state.rate, state.rate_std, scene.rate_unit)] * bool(scene.rate_unit)
    amounts += [(x.name, 100 * state.share, 100 * state.share_std, "%") for x in scene.phases[1:]]
    return facts + [
        f"{name} {with_deviation(value, std).replace('+-', '±')} {unit}"
        for name, value, std, unit in amounts
        if state.trusted and np.isfinite(value)
    ]


def _pill(words: str, colour: str) -> str:
    return (
        f'<span style="background:{colour};color:{PAPER};border-radius:1em;padding:3px 14px">{words}</span>'
    )


def _either(current: str, stale: str) -> str:
    """Return both texts. The browser shows `stale` when the server no longer answers."""
    return f'<span style="{WHILE_CURRENT}">{current}</span><span style="{ONCE_STALE}">{stale}</span>'
