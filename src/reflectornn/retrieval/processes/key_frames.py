"""Selects the few key frames that represent a run, however long it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget.trust import FEWEST_KNOWN, rms, unlike

MOST_KEPT = 48
DISTINCT, LEAP = 0.006, 0.08  # shares of the signal
DARK = 0.05  # of the last key frame
IN_TIME = 0.2  # the weight of a gap in time, against one along the arc
DETOUR = 0.3  # a frame is a glitch if its neighbours lie this much nearer to each other than to it


@dataclass(frozen=True, eq=False)
class Key:
    frame: Frame
    place: int  # its number in the run
    stimulus: float = np.nan
    arc: float = 0.0  # how far the spectrum has travelled

    @property
    def spectrum(self) -> Spectrum:
        return self.frame[SPECTRUM]


@dataclass(frozen=True)
class KeyFrames:
    """Holds key frames in the order measured. It always keeps the `starting` one, that of the baseline."""

    starting: int
    kept: tuple[Key, ...] = ()
    added: int = 0  # frames that showed something new
    anchor: Key | None = None  # the last of those

    @property
    def first(self) -> Key:
        return next(x for x in self.kept if x.place == self.starting)

    def offered(self, key: Key) -> KeyFrames:
        """Return the key frames with this one, unless it is dark. A short run also keeps unchanged frames."""
        spectrum, kept, is_needed = key.spectrum, list(self.kept), key.place == self.starting
        is_dim = bool(kept) and spectrum.values.mean() < DARK * kept[-1].spectrum.values.mean()
        if not is_needed and (spectrum.known.mean() < FEWEST_KNOWN or is_dim or not spectrum.is_lit):
            return self
        if len(kept) > 1 and kept[-1].place != self.starting and _is_glitch(kept[-2], kept[-1], key):
            kept.pop()
        anchor = kept[-1] if len(kept) < len(self.kept) else self.anchor
        step = 0.0 if anchor is None else distance(key, anchor)
        is_new = anchor is None or step > DISTINCT
        kept.append(replace(key, arc=0.0 if anchor is None else anchor.arc + step * is_new))
        return KeyFrames(
            self.starting,
            tuple(thinned(kept, MOST_KEPT, [self.starting])),
            self.added + is_new,
            kept[-1] if is_new else anchor,
        )


def thinned(keys: Sequence[Key], most: int, needed: Sequence[int] = ()) -> list[Key]:
    """Keep at most `most` key frames, including those at the `needed` places.

    They lie evenly along the arc, but closer together at its ends, where a film may be thinnest.
    """
    kept = list(keys)
    while len(kept) > most:
        arc: Array = np.array([x.arc for x in kept])
        inward = np.minimum(arc - arc[0], arc[-1] - arc)[1:-1]
        places = np.array([x.place for x in kept])
        gaps = (arc[2:] - arc[:-2]) / np.sqrt(inward + 3 * LEAP)
        gaps += IN_TIME * (arc[-1] + DISTINCT) * (places[2:] - places[:-2]) / places[-1]
        gaps[[x.place in needed for x in kept[1:-1]]] = np.inf
        del kept[1 + int(gaps.argmin())]
    return kept


def distance(one: Key, other: Key) -> float:
    """Return how much two spectra differ beyond the noise and a gain, as a fraction of the signal."""
    values = one.spectrum.values, other.spectrum.values
    apart = unlike(one.spectrum, values[1]) ** 2 - float(np.median(other.spectrum.noise)) ** 2
    return float(np.sqrt(max(apart, 0)) / (rms(values[0]) + 1e-12))


def _is_glitch(before: Key, key: Key, after: Key) -> bool:
    away = min(distance(key, before), distance(key, after))
    return away > LEAP and distance(after, before) < DETOUR * away
