"""Keeps the states that the page shows. They are thinned evenly, so that memory does not grow."""

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from reflectornn.analysis.resonance import Resonance
from reflectornn.arrays import Array
from reflectornn.live.clock import Clock
from reflectornn.output.plotted import has_change, plotted_quantity, plotted_spectra
from reflectornn.retrieval.legs import has_stimulus
from reflectornn.retrieval.result import Phase, Result
from reflectornn.retrieval.varying import index_varies

MOST_SNAPSHOTS = 1024
CURVES = ("measured", "fit", "n", "k", "n_std", "k_std")
AMOUNTS = ("thickness", "thickness_std", "rate", "rate_std", "share", "share_std")
NOTICE_LASTS = 15.0  # seconds, at the least
FINISHING, FINISHED, STOPPED = "Finishing", "Finished", "Stopped"


@dataclass(eq=False)
class Snapshot:
    """Holds what the page shows of one state. NaN means that a value is not known."""

    frame: int
    seconds: float
    stimulus: float
    trusted: bool
    reasons: str
    curves: Sequence[Array]  # one for each of CURVES
    resonance: Resonance | None = None  # its run's
    thickness: float = np.nan
    thickness_std: float = np.nan
    rate: float = np.nan
    rate_std: float = np.nan
    share: float = np.nan
    share_std: float = np.nan

    def curve(self, name: str) -> Array:
        return self.curves[CURVES.index(name)]

    @cached_property
    def exciton(self) -> float:
        """Return the exciton's energy in eV. It is fitted only on demand, since most states never need it."""
        if self.resonance is None or not self.trusted:
            return np.nan
        return self.resonance.energy(self.curve("n").astype(float) + 1j * self.curve("k"))


@dataclass
class Scene:
    """Holds one run's states. Another thread may read `snapshots`, which is replaced and never changed."""

    wavelength: Array
    baseline: Array | None  # n + ik in the starting state; None if no change may be measured from that
    quantity: str  # of the spectra as they are plotted
    stimulus_unit: str
    snapshots: list[Snapshot] = field(default_factory=list)
    index_varies: bool = True
    thickness_varies: bool = False
    rate_unit: str = ""  # empty if there are no rates
    phases: Sequence[Phase] = ()
    is_final: bool = False  # a result's states, in which later spectra have revised the earlier ones
    every: int = 1  # one frame in this many is kept
    revision: int = 0

    def __post_init__(self) -> None:
        self.resonance = None if self.baseline is None else Resonance.lowest(self.wavelength, self.baseline)

    @classmethod
    def of(cls, result: Result) -> Scene:
        settings, count = result.settings, len(result.n)
        first, varies = settings["baseline_state"], index_varies(result)
        scene = cls(
            result.wavelength,
            result.n[first] + 1j * result.k[first] if has_change(result) else None,
            plotted_quantity(settings["quantity"]),
            result.stimulus_unit,
            index_varies=varies,
            thickness_varies=bool(settings.get("vary_thickness")) or not varies,
            rate_unit="" if result.rate is None else result.rate_unit,
            phases=result.phases,
            is_final=True,
        )
        spectra = [
            plotted_spectra(x, settings["quantity"], result.bare) for x in (result.used_spectra, result.fit)
        ]
        curves = zip(*spectra, *(getattr(result, name) for name in CURVES[2:]), strict=True)
        columns = [
            result.time,
            result.stimulus if has_stimulus(result.stimulus, result.stimulus_unit) else None,
            result.thickness if result.thicknesses is None else result.thicknesses,
            result.thickness_std if result.thicknesses_std is None else result.thicknesses_std,
            *(getattr(result, name) for name in AMOUNTS[2:]),
        ]
        rows = np.transpose([np.broadcast_to(np.nan if x is None else x, count) for x in columns]).tolist()
        for at, (own, (seconds, stimulus, *amounts)) in enumerate(zip(curves, rows, strict=True)):
            trusted = bool(result.trusted[at])
            scene.snapshots.append(
                Snapshot(at, seconds, stimulus, trusted, result.reasons[at], own, scene.resonance, *amounts)
            )
        return scene

    @property
    def noun(self) -> str:
        """Return "frame", or "state" for a result, which may hold only some frames, or in another order."""
        return "state" if self.is_final else "frame"

    def start(self, part: str) -> Array:
        """Return the "n" or "k" from which the change is measured."""
        if self.baseline is None:
            return np.full(len(self.wavelength), np.nan)
        return self.baseline.real if part == "n" else self.baseline.imag

    def add(self, snapshot: Snapshot) -> None:
        """Insert a snapshot in frame order. It may correct an earlier one, or fill in a skipped frame."""
        states = self.snapshots
        at = bisect_left(states, snapshot.frame, key=lambda x: x.frame)
        low, high = max(at - 3, 0), at + 4  # so many hold all that share its stretch
        near = [*states[low:at], snapshot, *(x for x in states[at:high] if x.frame != snapshot.frame)]
        states = [*states[:low], *one_in(self.every, near), *states[high:]]
        while states[-1].frame - states[0].frame >= self.every * MOST_SNAPSHOTS:
            self.every *= 2
            states = one_in(self.every, states)
        self.snapshots, self.revision = states, self.revision + 1


def one_in(every: int, states: list[Snapshot]) -> list[Snapshot]:
    """Keep the first trusted and the first untrusted state of each `every` frames, and the newest."""
    firsts: dict[tuple[int, bool], Snapshot] = {}
    for state in states:
        firsts.setdefault((state.frame // every, state.trusted), state)
    kept = list(firsts.values())
    return kept if kept[-1] is states[-1] else [*kept, states[-1]]


@dataclass
class Board:
    """The board holds all that the page reads."""

    title: str
    scene: Scene | None = None
    recorded: int = 0
    notice: str = ""  # the latest thing that went wrong without stopping the run
    is_live: bool = True
    advice: str = ""  # what to do about a doubted start, or where the run's end has left things
    stage: str = ""  # FINISHING, FINISHED or STOPPED
    catching_up: int = 0  # how many frames are still to be gone through again, since some were skipped
    clock: Clock = field(default_factory=Clock)
    _noticed: float = 0.0

    @classmethod
    def of(cls, result: Result, title: str) -> Board:
        return cls(title, Scene.of(result), len(result.n), is_live=False)

    @property
    def has_ended(self) -> bool:
        return self.stage in (FINISHED, STOPPED)

    def warn(self, tell: Callable[[str], None], words: str) -> None:
        if words.partition(" ")[2] != self.notice.partition(" ")[2]:  # not the same fault in every file
            tell(words)
        self.notice, self._noticed = words, time.monotonic()

    def drop_old_notice(self) -> None:
        """Clear an old notice. Call this once a frame has been followed; until then the notice is current."""
        if time.monotonic() > self._noticed + NOTICE_LASTS:
            self.notice = ""
