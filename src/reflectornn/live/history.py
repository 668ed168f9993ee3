"""What the page shows: the states so far, thinned evenly so that memory stays flat."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reflectornn.analysis.resonance import Resonance
from reflectornn.arrays import Array
from reflectornn.retrieval.result import Result

MOST_SNAPSHOTS = 1024
CURVES = ("measured", "fit", "n", "k", "n_std", "k_std")


class Snapshot(NamedTuple):
    frame: int
    seconds: float
    stimulus: float
    trusted: bool
    reasons: str
    thickness: float
    thickness_std: float
    exciton: float  # in eV
    curves: Array  # a row for each of CURVES

    def curve(self, name: str) -> Array:
        return self.curves[CURVES.index(name)]


@dataclass
class Scene:
    """One tracker's states. Another thread may read `snapshots`, which is replaced and never changed."""

    wavelength: Array
    baseline: Array  # n + ik: in the starting state
    quantity: str
    stimulus_unit: str
    snapshots: list[Snapshot] = field(default_factory=list)
    _added: int = 0
    _every: int = 1

    def __post_init__(self) -> None:
        self.resonance = Resonance.lowest(self.wavelength, self.baseline)

    def exciton(self, index: Array, trusted: bool) -> float:
        return self.resonance.energy(index) if self.resonance and trusted else np.nan

    def add(self, snapshot: Snapshot) -> None:
        """The newest is always there, but stays only if it falls on the present spacing."""
        if self.snapshots and self.snapshots[-1].frame == snapshot.frame:  # it has been corrected
            self.snapshots = [*self.snapshots[:-1], snapshot]
            return
        kept = self.snapshots if (self._added - 1) % self._every == 0 else self.snapshots[:-1]
        if len(kept) >= MOST_SNAPSHOTS:
            kept, self._every = kept[::2], 2 * self._every
        self.snapshots, self._added = [*kept, snapshot], self._added + 1


@dataclass
class Board:
    """All that the page reads."""

    title: str
    scene: Scene | None = None
    recorded: int = 0
    notice: str = ""  # the latest thing that went wrong without stopping the run
    is_live: bool = True

    @classmethod
    def of(cls, result: Result, title: str) -> "Board":
        index, count = result.n + 1j * result.k, len(result.n)
        baseline = index[result.settings["baseline_state"]]
        scene = Scene(result.wavelength, baseline, result.settings["quantity"], result.stimulus_unit)
        nm = np.broadcast_to(result.thickness if result.thicknesses is None else result.thicknesses, count)
        nm_std = np.broadcast_to(
            result.thickness_std if result.thicknesses_std is None else result.thicknesses_std, count
        )
        curves = np.stack(
            [result.used_spectra, *(getattr(result, name) for name in CURVES[1:])], 1, dtype=np.float32
        )
        scene.snapshots = [
            Snapshot(
                at,
                np.nan,
                result.stimulus[at],
                trusted,
                result.reasons[at],
                nm[at],
                nm_std[at],
                scene.exciton(index[at], trusted),
                curves[at],
            )
            for at, trusted in enumerate(result.trusted.tolist())
        ]
        return cls(title, scene, count, is_live=False)
