"""Finds the right fringe: scans a stack's thicknesses and shares, with a known film, a clear one or none."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.omissions import NODE_WEIGHTS, NODES
from reflectornn.model.sample.stated import StatedStack
from reflectornn.model.sample.thickness import SEARCHED
from reflectornn.optics.oscillators import Value, refractive_index
from reflectornn.optics.stack import LONGEST_SEARCH
from reflectornn.retrieval.starts.screen import Screen

POINTS, ROUGHNESS = 160, 0.03
STEPS_A_FRINGE = 6  # at the shortest wavelength
FINEST_RATIO = 1.3  # of successive thicknesses, where they are too thin for fringes
MOST_CANDIDATES, MOST_UNDER_A_CLEAR_FILM, SWEEPS = 8000, 12, 2
FINEST_INDEX_STEP = 1e-3
FEWEST_SAMPLED = 12
AT_ONCE, FEWEST_AT_ONCE = 128, 16
FINE_SHARES, MOST_OF_A_MIXTURE, MOST_WITH_SHARES = 400, 30_000, 100_000
TRIAL_INDICES = (1.3, 1.6, 2.0, 2.6, 3.5)  # of a clear film, under which a mixture is sought
CLEAR_INDICES, INDEX_STEP = (1.08, 4.6), 0.055  # the step in the log
NEAREST_POLE, FARTHEST_POLE = 1.35, 5.0  # over the window's highest energy
MOST_POLES, POLE_STEP = 12, 0.5  # the step in fringes across the window
SAME_PATH, SAME_INDEX = 0.2, 0.15  # in fringes; in log(n - 1)
HOPELESS = 6.0  # times the best misfit
MOST_DIPS = 40  # in a narrow window many fit alike, and it is chance which lie on the grid
FINE_STEPS, NEARLY = np.linspace(-0.6, 0.6, 13), 3.0  # of the usual step; times the best misfit
POINTS_ON_COATINGS = 600  # their fringes are fine
MOST_ON_COATINGS = 500  # the film's thicknesses, times the layers down to it

Unknowns = dict[str, Array]  # unknowns by block


class ThicknessScan:
    """All else is held at `point`. A candidate is a row with each layer's thickness, and then each share.

    `spread` is the deviation of the film's thickness within the spot, over its mean.
    """

    def __init__(
        self, measurement: Measurement, point: Point, channel: str = SPECTRUM, spread: float = 0.0
    ) -> None:
        sample, pixels = measurement.model.sample, len(measurement.spectrum.values)
        assert isinstance(sample, StatedStack)
        starts = np.arange(0, pixels, -(-pixels // (POINTS_ON_COATINGS if sample.coatings else POINTS)))
        self._screen = Screen(measurement, point, starts, ROUGHNESS, channel)
        self._stack = stack = sample.refined(point).at(self._screen.pixels)
        self._cone = sample.cone(point, stack, 1)
        self._point, self._layers, self._at = point, sample.thicknesses, stack.film_at or 0
        self._mixtures, self._stated = sample.mixtures, sample.stated
        # By the place of each mixture, the columns of its shares
        self._columns = {at: list(map(self._stated.index, x.shares)) for at, x in self._mixtures.items()}
        self._held = np.array([point.number(x.name) for x in self._stated])
        self._coated = [at for x in sample.coatings for at in x.nominal]
        self._factors = (
            [(1 + spread * x, y) for x, y in zip(NODES, NODE_WEIGHTS, strict=True)] if spread else [(1, 1)]
        )
        # A bare spectrum has found the other layers already.
        self._others_known = channel == SPECTRUM and BARE in measurement.frame

    def starts(self, eps: Array | None, keep: int) -> list[Unknowns]:
        """Return the likeliest fringes, the best first, for a film of this eps or for the bare stack."""
        return list(
            map(self._start, self._likeliest(None if eps is None else eps[self._screen.pixels], keep))
        )

    def fine_starts(self, eps: Array, keep: int) -> list[Unknowns]:
        """Return starts at the bottom of their dips, which rules out more of the other fringes."""
        film, index = eps[self._screen.pixels], float(np.sqrt(abs(eps)).mean())
        rows = np.repeat(self._likeliest(film, MOST_DIPS), len(FINE_STEPS), 0)
        nm, step = rows[:, self._at], self._stack.wavelength[0] / (2 * index * STEPS_A_FRINGE)
        moves = np.resize(FINE_STEPS, len(nm)) * np.minimum(step, (FINEST_RATIO - 1) * nm)
        rows[:, self._at] = np.clip(nm + moves, *self._layers[self._at].ends)
        misfits = self._misfits(film, rows)
        kept = _distinct(misfits, self._places(rows, index), keep)
        return [self._start(rows[at]) for at in kept if misfits[at] < NEARLY * misfits.min() + POINTS / 4]

    def _likeliest(self, film: Array | None, keep: int, most_with_shares: int = MOST_WITH_SHARES) -> Array:
        index = 0.0 if film is None else float(np.sqrt(abs(film)).mean())
        grids = self._grids(index)
        most = most_with_shares if self._has_shares(grids) else MOST_CANDIDATES
        if self._coated and not self._others_known:
            rows, misfits = self._with_rates(film, grids, most)
        else:
            rows, misfits = self._scanned(film, grids, most)
        return rows[_distinct(misfits, self._places(rows, index), keep)]

    def _with_rates(self, film: Array | None, grids: list[Array], most: int) -> tuple[Array, Array]:
        """The coatings' common rate is scanned with the film's thickness, and in turn with all the rest."""
        film_nm = grids[self._at]
        if film is not None and np.ptp(ends := self._layers[self._at].ends) and len(film_nm) < FEWEST_SAMPLED:
            film_nm = np.linspace(*ends, FEWEST_SAMPLED)  # a rough one would shift the best rate by a fringe
        rows, misfits = self._at_each_rate(film, self._held, film_nm)
        if all(len(x) == 1 for at, x in enumerate(grids) if at != self._at):
            return rows, misfits
        for _ in range(SWEEPS):
            best = rows[misfits.argmin()]
            held = [best[[at]] if at in self._coated else x for at, x in enumerate(grids)]
            others, of_others = self._scanned(film, held, most)
            rows, misfits = self._at_each_rate(film, others[of_others.argmin()], film_nm)
        return np.vstack([rows, others]), np.append(misfits, of_others)

    def _at_each_rate(self, film: Array | None, row: Array, film_nm: Array) -> tuple[Array, Array]:
        """Return the best of these films at each dip, as all the coatings' layers grow by one factor."""
        scaled, path = np.isin(np.arange(len(row)), self._coated), self._coated_path()
        rates = thickness_grid((path / SEARCHED, path * SEARCHED), self._stack.wavelength[0], 1.0) / path
        rows = np.where(scaled, self._held * rates[:, None], row)
        # The layers under the film are worked out once for all its thicknesses, but not those above it.
        film_nm = film_nm[:: -(-len(film_nm) * (self._at + 1) // MOST_ON_COATINGS)]
        misfits = self._misfits(film, rows, film_nm[:, None, None]).reshape(-1, len(rows))
        rows[:, self._at] = film_nm[misfits.argmin(0)]
        least = misfits.min(0)
        is_dip = least == minimum_filter1d(least, 3)
        return rows[is_dip], least[is_dip]

    def _coated_path(self) -> float:
        """Return the optical path through all the coatings."""
        return float(self._held[self._coated] @ self._indices(self._held[None])[0, self._coated])

    def _scanned(self, film: Array | None, grids: list[Array], most: int) -> tuple[Array, Array]:
        """Return candidates from these grids, and their misfits."""
        rows, complete = combinations(grids, most)
        misfits = self._misfits(film, rows)
        for columns in self._sweeps(grids) * SWEEPS * (not complete):
            values = combinations([grids[at] for at in columns], MOST_OF_A_MIXTURE)[0]
            swept = np.repeat(rows[[misfits.argmin()]], len(values), 0)
            swept[:, columns] = values
            rows, misfits = np.vstack([rows, swept]), np.append(misfits, self._misfits(film, swept))
        return rows, misfits

    def clear_starts(self, term: Clear, keep: int) -> list[Unknowns]:
        """Return starts for a clear film, whose index and dispersion are scanned too."""
        top, found = term.energy.max(), []
        for under in self._under_a_clear_film():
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
        places = np.c_[self._places(rows, film_indices), np.log(film_indices - 1) / (2 * SAME_INDEX)]
        blocks = self._point.layout.blocks
        return [
            self._start(rows[at])
            | {INDEX: np.log(film_indices[[at]]), POLE: blocks[POLE].transform.raw(film_poles[[at]])}
            for at in _distinct(misfits, places, keep)
        ]

    def _under_a_clear_film(self) -> Array:
        grids = self._grids(0.0)
        rows, complete = combinations(grids, MOST_UNDER_A_CLEAR_FILM)
        if (complete or not self._has_shares(grids)) and (self._others_known or not self._coated):
            return rows
        films = (np.full(len(self._screen.pixels), index**2) for index in TRIAL_INDICES)
        keep = MOST_UNDER_A_CLEAR_FILM // len(TRIAL_INDICES)
        return np.vstack([self._likeliest(x, keep, MOST_CANDIDATES) for x in films])

    def _has_shares(self, grids: list[Array]) -> bool:
        return any(len(x) > 1 for x in grids[len(self._layers) :])

    def _clear_indices(self) -> Array:
        found = [CLEAR_INDICES[0]]
        while found[-1] < CLEAR_INDICES[1]:
            found.append(found[-1] * (1 + self._index_step(self._at, found[-1])))
        return np.array(found)

    def _index_step(self, at: int, index: float) -> float:
        """Return a relative step. Where the thickness has little room, the index must find the fringe."""
        low, high = self._layers[at].ends if at < len(self._layers) else (0.0, 0.0)
        if not 0 < high <= LONGEST_SEARCH and at != self._at:
            return INDEX_STEP
        of_fringes = self._stack.wavelength[0] / (2 * STEPS_A_FRINGE * high)
        return min(INDEX_STEP, max(1 - low / high, of_fringes / index, FINEST_INDEX_STEP))

    def _grids(self, film_index: float) -> list[Array]:
        """Return the values to try in each column. With an index of 0, the film is not scanned."""
        grids = [np.array([x]) for x in self._held]
        if not self._others_known:
            indices = self._indices(self._held[None])[0]
            for at, columns in self._columns.items():
                for column in columns:
                    grids[column], highest = self._share_grid(at, column)
                    indices[at] = max(indices[at], highest)
            for at in set(range(len(self._layers))) - {self._at, *self._coated}:
                grids[at] = self._grid(at, indices[at])
        if film_index:
            grids[self._at] = self._grid(self._at, film_index)
        return grids

    def _share_grid(self, at: int, column: int) -> tuple[Array, float]:
        """Return shares that miss no fringe and no resonance, and the highest index that they give."""
        rows = np.repeat(self._held[None], FINE_SHARES, 0)
        rows[:, column] = shares = np.linspace(*self._stated[column].ends, FINE_SHARES)
        index = np.broadcast_to(
            refractive_index(self._mixed(at, rows)), (FINE_SHARES, len(self._screen.pixels))
        )
        sizes = abs(index).mean(1)
        steps = abs(np.diff(index, axis=0)).max(1) / [x * self._index_step(at, x) for x in sizes[1:]]
        way = np.r_[0, steps.cumsum()]
        if way[-1] < 1:
            return self._held[[column]], sizes.max()
        count = int(way[-1]) + 1
        return np.interp((np.arange(count) + 0.5) * way[-1] / count, way, shares), sizes.max()

    def _sweeps(self, grids: list[Array]) -> list[list[int]]:
        """Return the columns that are swept together. A mixture's thickness trades against its shares."""
        places = range(count := len(self._layers) + 1)
        groups = [[at] * (at < count - 1) + self._columns.get(at, []) for at in places]
        return [columns for columns in groups if any(len(grids[at]) > 1 for at in columns)]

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

    def _mixed(self, at: int, rows: Array) -> Array:
        """Return a mixture's eps, with its fitted error, in each row; or once, if their shares agree."""
        mixture, columns = self._mixtures[at], self._columns[at]
        eps, held = (
            mixture.mixed(_by_row(x[:, columns]), self._screen.pixels)[0] for x in (rows, self._held[None])
        )
        return eps * (self._stack.media[at] / held)

    def _indices(self, rows: Array) -> Array:
        """Return the typical index of each layer and of the substrate, in each row."""
        typical = [1.5 if eps is None else np.sqrt(abs(eps)).mean() for eps in self._stack.media]
        indices = np.tile(typical, (len(rows), 1))
        for at, columns in self._columns.items():
            _, firsts, places = np.unique(rows[:, columns], True, True, axis=0)
            indices[:, at] = np.atleast_2d(np.sqrt(abs(self._mixed(at, rows[firsts])))).mean(1)[places]
        return indices

    def _places(self, rows: Array, film_index: Array | float) -> Array:
        """Candidates that lie over 1 apart along some axis are different solutions."""
        indices = self._indices(rows)
        indices[:, self._at] = film_index
        fringes = 2 * rows[:, : len(self._layers)] * indices[:, :-1] / self._stack.wavelength.mean()
        fringes = np.c_[fringes, fringes[:, self._coated].sum(1)]
        return np.c_[fringes / SAME_PATH, np.log(indices[:, list(self._columns)]) / SAME_INDEX]

    def _misfits(self, film: Array | None, rows: Array, film_nm: Array | None = None) -> Array:
        """Return each row's misfit. Several films, or several `film_nm`, add an axis in front."""
        return np.concatenate(list(self._some_misfits(film, rows, film_nm)), -1)

    def _some_misfits(self, film: Array | None, rows: Array, film_nm: Array | None) -> Iterator[Array]:
        at_once = AT_ONCE if film_nm is None else max(AT_ONCE // len(film_nm), FEWEST_AT_ONCE)
        for some in np.array_split(rows, -(-len(rows) // at_once)):
            stack = replace(self._stack, nm=_by_row(some[:, : len(self._layers)]))
            stack = stack if film_nm is None else stack.with_film_nm(film_nm)
            stack = stack.with_eps({at: self._mixed(at, some) for at in self._columns})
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
            x.name: blocks[x.name].transform.raw(row[[at]]) for at, x in enumerate(self._stated)
        }


def _by_row(rows: Array) -> list[Value]:
    """Return the columns, shaped to broadcast against wavelengths. A constant one becomes a number."""
    return [x[:, None] if np.ptp(x) else x[0] for x in rows.T]


def thickness_grid(
    ends: tuple[float, float], shortest: float, index: float, least: int = 1, fine: float = 1.0
) -> Array:
    """Return thicknesses that miss no fringe at the `shortest` wavelength. `fine` scales their steps."""
    (low, high), step, ratio = ends, fine * shortest / (2 * index * STEPS_A_FRINGE), FINEST_RATIO**fine
    knee = float(np.clip(step / (ratio - 1), low, high))
    thinnest = max(low, knee / 300)
    thin = np.geomspace(thinnest, knee, int(np.log(knee / thinnest) / np.log(ratio)) + least + 1)
    return np.unique(np.r_[thin, np.linspace(knee, high, int((high - knee) / step) + 2)])


def combinations(grids: list[Array], most: int) -> tuple[Array, bool]:
    """Return all combinations of the grids, or a sample if there are too many, and whether it is all."""
    sizes = np.array([len(grid) for grid in grids])
    if complete := math.prod(sizes.tolist()) <= most:
        picks = np.arange(sizes.prod())[:, None] // np.r_[1, sizes.cumprod()[:-1]] % sizes
    else:
        count = max(most // len(grids), min(most, FEWEST_SAMPLED))  # each costs more, the more layers it has
        picks = np.vstack([sizes // 2, np.random.default_rng(0).integers(0, sizes, (count, len(grids)))])
    return np.column_stack([grid[pick] for grid, pick in zip(grids, picks.T, strict=True)]), complete


def _distinct(misfits: Array, places: Array, keep: int) -> list[int]:
    """Return the best candidates. Each lies over 1 from all better ones along some axis of `places`."""
    misfits, chosen = np.nan_to_num(misfits, nan=np.inf), list[int]()
    left = misfits <= HOPELESS * misfits.min() + POINTS / 4
    while left.any() and len(chosen) < keep:
        chosen.append(best := int(np.flatnonzero(left)[misfits[left].argmin()]))
        left &= abs(places - places[best]).max(1) > 1
    return chosen
