"""Seeks rough films that explain several channels with no baseline. The quickest ways go first."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.dispersion.clear import INDEX, POLE, TYPICAL_POLE_EV, Clear
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.retrieval.calibration.candidates import Candidates
from reflectornn.retrieval.joint.looks import Look
from reflectornn.retrieval.joint.paths import THICKEST, shortest_paths
from reflectornn.retrieval.joint.rough_fits import ClearFilms, Found, causal_film, distinct
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.thickness_scan import ThicknessScan, Unknowns

PATH_POINTS, POINTS, POINTS_A_FRINGE = 28, 80, 12
PATH_ROUGHNESS, ROUGHNESS = 0.03, 0.008  # shares of the signal
EXPLAINED = 2.5  # chi-squared for each point
KNOTS, STARTS = 30, 5
CLEAR_INDICES, HIGH_INDICES = (1.3, 1.5, 1.75, 2.1, 2.6), (3.1, 3.7, 4.4)
NEAR_POLE = 1.7  # over the window's highest energy
MANY_FRINGES, MOST_SLIPS = 3.0, 6  # the first is the order at the blue end
LEFT_OUT = (
    0.55,
    0.42,
    0.3,
    0.2,
    0.1,
)  # shares of the window, from the blue, as a fit reaches into it


class RoughSearch:
    """All but the film and its thicknesses is held at `held`."""

    def __init__(self, looks: Sequence[Look], held: Unknowns, film: Setup) -> None:
        self._looks, self._held, self._wavelength = looks, held, film.wavelength
        self._term, self._splines = Clear(film.energy), FreeForm.of(film.energy, KNOTS)
        self.sights = self._sights(POINTS)
        self.clear = ClearFilms(self.sights, self._term)

    @cached_property
    def along_paths(self) -> list[Found]:
        sights, coarse = (
            self.sights,
            Sights(self._looks, self._held, self._wavelength, PATH_POINTS, PATH_ROUGHNESS),
        )
        starts = [
            (np.interp(sights.wavelength, coarse.wavelength, x) ** 2, nm) for x, nm in shortest_paths(coarse)
        ]
        starts += [(x.eps[sights.pixels], x.nm) for x in self._usual_clear_films[:1]]
        return distinct(causal_film(sights, self._splines, *start) for start in starts)

    def clear_films(self, others: Sequence[Found]) -> list[Found]:
        """`others` are films of any kind that were found."""
        indices = [float(np.sqrt(x.eps).real.mean()) for x in others[:1]]
        found = distinct(
            [*self._usual_clear_films, *(self.clear.near(max(x, 1.05), TYPICAL_POLE_EV) for x in indices)]
        )
        return found if _explains(found) or _explains(others) else distinct([*found, *self._scanned])

    def any_films(self) -> list[Found]:
        found = self._in_the_right_order(self.along_paths)
        if not _explains(found) and max(x.thickness.ends[1] for x in self._looks) > THICKEST / 2:
            found = self._in_the_right_order([*found, *self._from_the_red()])
        if _explains(found):
            return found
        # A film with sharp lines may be easier to find in one channel alone.
        look, sights = self._looks[0], self.sights
        for solution in sorted(Candidates(look.setup, look.alone.frame).all(), key=lambda x: x.deviance)[
            :STARTS
        ]:
            eps = np.interp(self._wavelength, look.setup.wavelength, solution.index**2)
            found.append(causal_film(sights, self._splines, eps[sights.pixels], sights.likeliest_nm(eps)))
        return self._in_the_right_order(found)

    @cached_property
    def _usual_clear_films(self) -> list[Found]:
        return distinct(self.clear.near(index, TYPICAL_POLE_EV) for index in CLEAR_INDICES)

    @cached_property
    def _scanned(self) -> list[Found]:
        """Many fringes need a finer scan of the index and its dispersion."""
        look = max(self._looks, key=lambda x: x.thickness.ends[1])
        scan = ThicknessScan(look.alone, look.own_point(self._held))
        points = map(look.alone.model.layout.point, scan.clear_starts(Clear(look.setup.energy), STARTS))
        return [self.clear.near(x.number(INDEX), x.number(POLE)) for x in points]

    def _from_the_red(self) -> list[Found]:
        """A thick film has fringes where it is clear. From there the fit reaches, in steps, into the blue."""
        red = ClearFilms(self._sights(POINTS, LEFT_OUT[0]), self._term)
        starts = product(
            (*CLEAR_INDICES, *HIGH_INDICES), (TYPICAL_POLE_EV, NEAR_POLE * self._term.energy.max())
        )
        return [self._into_the_blue(x) for x in distinct(red.near(*start) for start in starts)]

    def _into_the_blue(self, clear: Found) -> Found:
        film, points, n = clear, self._points_for(clear), np.sqrt(clear.eps).real
        for reached, left_out in pairwise((LEFT_OUT[0], *LEFT_OUT, 0.0)):
            # Splines say nothing beyond what they were fitted to. There n goes on as the clear film's does.
            sights, edge = self._sights(points, left_out), int(reached * len(n))
            own = np.sqrt(film.eps).real
            own = np.r_[n[:edge] + own[edge] - n[edge], own[edge:]][sights.pixels]
            film = causal_film(
                sights, self._splines, (own + 1j * sights.likeliest_k(own, film.nm)) ** 2, film.nm
            )
        return film

    def _in_the_right_order(self, found: Sequence[Found]) -> list[Found]:
        """A film of many fringes fits nearly as well with one more or one less, and another dispersion."""
        if not (found := distinct(found)) or self._orders(found[0]).max() < MANY_FRINGES:
            return found
        sights = self._sights(self._points_for(found[0]))
        found = [causal_film(sights, self._splines, x.eps[sights.pixels], x.nm) for x in found]
        first = min(found, key=lambda x: x.cost)
        for way in (1, -1):
            best = first
            for _ in range(MOST_SLIPS):
                index, nm = np.sqrt(best.eps), best.nm.max()
                other = nm + way * np.median(self._wavelength / (2 * index.real))
                eps = ((index * nm + way * self._wavelength / 2) / other) ** 2
                thicknesses = np.where(best.nm == nm, other, sights.likeliest_nm(eps))
                found.append(causal_film(sights, self._splines, eps[sights.pixels], thicknesses))
                if not found[-1].cost < best.cost:
                    break
                best = found[-1]
        return distinct(found)

    def _orders(self, film: Found) -> Array:
        return 2 * np.sqrt(film.eps).real * film.nm.max() / self._wavelength

    def _points_for(self, film: Found) -> int:
        return max(POINTS, int(POINTS_A_FRINGE * np.ptp(self._orders(film))))

    def _sights(self, count: int, left_out: float = 0.0) -> Sights:
        return Sights(self._looks, self._held, self._wavelength, count, ROUGHNESS, left_out)


def _explains(found: Sequence[Found]) -> bool:
    return any(x.cost < EXPLAINED for x in found)
