"""Finds the right fringe: scans the thicknesses of a stated stack, with a known film, a clear one or none."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.omissions import NODE_WEIGHTS, NODES
from reflectornn.model.sample.stated import StatedStack
from reflectornn.optics.stack import LONGEST_SEARCH
from reflectornn.retrieval.starts.screen import Screen

POINTS, ROUGHNESS = 160, 0.03
STEPS_A_FRINGE = 6  # at the shortest wavelength
FINEST_RATIO = 1.3  # of successive thicknesses, where they are too thin for fringes
MOST_CANDIDATES, MOST_UNDER_A_CLEAR_FILM, SWEEPS = 8000, 12, 2
FINEST_INDEX_STEP = 1e-3
FEWEST_SAMPLED = 12
AT_ONCE = 64
CLEAR_INDICES, INDEX_STEP = (1.08, 4.6), 0.055  # the step in the log
NEAREST_POLE, FARTHEST_POLE = 1.35, 5.0  # over the window's highest energy
MOST_POLES, POLE_STEP = 12, 0.5  # the step in fringes across the window
SAME_PATH, SAME_INDEX = 0.2, 0.15  # in fringes; in log(n - 1)
HOPELESS = 6.0  # times the best misfit

Unknowns = dict[str, Array]  # unknowns by block


class ThicknessScan:
    """All else is held at `point`. A candidate is a row with each layer's thickness.

    `spread` is the deviation of the film's thickness within the spot, over its mean.
    """

    def __init__(
        self, measurement: Measurement, point: Point, channel: str = SPECTRUM, spread: float = 0.0
    ) -> None:
        sample, pixels = measurement.model.sample, len(measurement.spectrum.values)
        assert isinstance(sample, StatedStack)
        self._screen = Screen(
            measurement, point, np.arange(0, pixels, -(-pixels // POINTS)), ROUGHNESS, channel
        )
        self._stack = stack = sample.refined(point).at(self._screen.pixels)
        self._cone = sample.cone(point, stack, 1)
        self._point, self._layers, self._at = point, sample.thicknesses, stack.film_at or 0
        self._factors = (
            [(1 + spread * x, y) for x, y in zip(NODES, NODE_WEIGHTS, strict=True)] if spread else [(1, 1)]
        )
        # A bare spectrum has found the other layers already.
        self._others_known = channel == SPECTRUM and BARE in measurement.frame

    def starts(self, eps: Array | None, keep: int) -> list[Unknowns]:
        """The likeliest fringes, the best first, for a film of this eps or for the bare stack."""
        film = None if eps is None else eps[self._screen.pixels]
        grids, indices = self._grids(None if film is None else float(np.sqrt(abs(film)).mean()))
        rows, complete = combinations(grids, MOST_CANDIDATES)
        misfits = self._misfits(film, rows)
        for at in [at for at, grid in enumerate(grids) if len(grid) > 1 and not complete] * SWEEPS:
            swept = np.repeat(rows[[misfits.argmin()]], len(grids[at]), 0)
            swept[:, at] = grids[at]
            rows, misfits = np.vstack([rows, swept]), np.append(misfits, self._misfits(film, swept))
        return [
            self._start(rows[at])
            for at in _distinct(misfits, self._fringes(rows * indices) / SAME_PATH, keep)
        ]

    def clear_starts(self, term: Clear, keep: int) -> list[Unknowns]:
        """The same for a clear film, whose index and dispersion are scanned too."""
        grids, indices = self._grids(None)
        top, found = term.energy.max(), []
        for under in combinations(grids, MOST_UNDER_A_CLEAR_FILM)[0]:
            for index in self._clear_indices():
                nm = self._grid(self._at, index, least=3)
                # Dispersion crowds the fringes at the blue end, and a thicker film shows it more finely.
                crowding = (
                    2
                    * nm[-1]
                    * (np.sqrt(1 + (index**2 - 1) * term.shape(NEAREST_POLE * top).max()) - index)
                    / self._stack.wavelength[0]
                )
                poles = top / np.sqrt(
                    np.linspace(
                        FARTHEST_POLE**-2, NEAREST_POLE**-2, min(int(crowding / POLE_STEP) + 3, MOST_POLES)
                    )
                )
                shapes = term.shape(poles[:, None])[:, self._screen.pixels]
                rows = np.repeat(under[None], len(nm), 0)
                rows[:, self._at] = nm
                misfits = self._misfits(1 + (index**2 - 1) * shapes[:, None], rows)
                found.append(np.c_[misfits.min(0), np.full(len(nm), index), poles[misfits.argmin(0)], rows])
        misfits, film_indices, film_poles, *_ = (table := np.vstack(found)).T
        rows = table[:, 3:]
        paths = rows * np.where(np.arange(len(grids)) == self._at, film_indices[:, None], indices)
        places = np.c_[self._fringes(paths) / SAME_PATH, np.log(film_indices - 1) / (2 * SAME_INDEX)]
        blocks = self._point.layout.blocks
        return [
            self._start(rows[at])
            | {INDEX: np.log(film_indices[[at]]), POLE: blocks[POLE].transform.raw(film_poles[[at]])}
            for at in _distinct(misfits, places, keep)
        ]

    def _clear_indices(self) -> Array:
        """Where the thickness has little room, the index must find the fringe."""
        (low, high), found = self._layers[self._at].ends, [CLEAR_INDICES[0]]
        of_fringes = self._stack.wavelength[0] / (2 * STEPS_A_FRINGE * high)
        while found[-1] < CLEAR_INDICES[1]:
            found.append(
                found[-1]
                * (1 + min(INDEX_STEP, max(1 - low / high, of_fringes / found[-1], FINEST_INDEX_STEP)))
            )
        return np.array(found)

    def _grids(self, film_index: float | None) -> tuple[list[Array], Array]:
        """Each layer's thicknesses to try, and its typical index."""
        stack = self._stack
        indices = np.array([1.5 if eps is None else np.sqrt(abs(eps)).mean() for eps in stack.eps])
        indices[self._at] = film_index or 0.0
        searched = [
            film_index is not None if at == self._at else not self._others_known for at in range(len(indices))
        ]
        grids = [
            self._grid(at, index) if searched[at] else np.array([stack.nm[at]])
            for at, index in enumerate(indices)
        ]
        return grids, indices

    def _grid(self, at: int, index: float, least: int = 1) -> Array:
        low, high = self._layers[at].ends
        step = self._stack.wavelength[0] / (2 * index * STEPS_A_FRINGE)
        if (
            low == high
            or high > LONGEST_SEARCH
            or (least == 1 and high - low < step and not isinstance(self._layers[at].nm, tuple))
        ):
            return np.array([self._stack.nm[at]])
        return thickness_grid((low, high), self._stack.wavelength[0], index, least)

    def _fringes(self, paths: Array) -> Array:
        return 2 * paths / self._stack.wavelength.mean()

    def _misfits(self, film: Array | None, rows: Array) -> Array:
        """Of shape (film, row) for films of shape (film, 1, wavelength)."""
        return np.concatenate(list(self._some_misfits(film, rows)), -1)

    def _some_misfits(self, film: Array | None, rows: Array) -> Iterator[Array]:
        for some in np.array_split(rows, -(-len(rows) // AT_ONCE)):
            # A layer that is the same in all of them is worked out once.
            stack = replace(self._stack, nm=[nm[:, None] if np.ptp(nm) else nm[0] for nm in some.T])
            bare = stack.seen_through(self._cone, None) if self._screen.is_ratio else None
            seen = (
                share * stack.with_film_nm(factor * stack.film_nm).seen_through(self._cone, film)
                for factor, share in self._factors
            )
            reflectance = sum(seen, np.zeros((len(some), 1)))
            flat = [
                None
                if x is None
                else np.broadcast_to(x, reflectance.shape).reshape(-1, reflectance.shape[-1])
                for x in (reflectance, bare)
            ]
            yield self._screen.misfit(*flat).reshape(reflectance.shape[:-1])  # type: ignore[arg-type]

    def _start(self, row: Array) -> Unknowns:
        blocks = self._point.layout.blocks
        return self._point.named() | {
            x.name: blocks[x.name].transform.raw(row[[at]]) for at, x in enumerate(self._layers)
        }


def thickness_grid(
    ends: tuple[float, float], shortest: float, index: float, least: int = 1, fine: float = 1.0
) -> Array:
    """Thicknesses that miss no fringe at the `shortest` wavelength, in steps `fine` times the usual."""
    (low, high), step, ratio = ends, fine * shortest / (2 * index * STEPS_A_FRINGE), FINEST_RATIO**fine
    knee = float(np.clip(step / (ratio - 1), low, high))
    thinnest = max(low, knee / 300)
    thin = np.geomspace(thinnest, knee, int(np.log(knee / thinnest) / np.log(ratio)) + least + 1)
    return np.unique(np.r_[thin, np.linspace(knee, high, int((high - knee) / step) + 2)])


def combinations(grids: list[Array], most: int) -> tuple[Array, bool]:
    """All of them if they are few enough, or else a sample that starts with the middle one; and which."""
    sizes = np.array([len(grid) for grid in grids])
    if complete := math.prod(sizes.tolist()) <= most:
        picks = np.arange(sizes.prod())[:, None] // np.r_[1, sizes.cumprod()[:-1]] % sizes
    else:
        count = max(most // len(grids), min(most, FEWEST_SAMPLED))  # each costs more, the more layers it has
        picks = np.vstack([sizes // 2, np.random.default_rng(0).integers(0, sizes, (count, len(grids)))])
    return np.column_stack([grid[pick] for grid, pick in zip(grids, picks.T, strict=True)]), complete


def _distinct(misfits: Array, places: Array, keep: int) -> list[int]:
    """The best candidates, each of which lies over 1 from all better ones along some axis of `places`."""
    misfits, chosen = np.nan_to_num(misfits, nan=np.inf), list[int]()
    left = misfits <= HOPELESS * misfits.min() + POINTS / 4
    while left.any() and len(chosen) < keep:
        chosen.append(best := int(np.flatnonzero(left)[misfits[left].argmin()]))
        left &= abs(places - places[best]).max(1) > 1
    return chosen
