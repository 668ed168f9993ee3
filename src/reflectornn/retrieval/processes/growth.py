"""An unknown film of one n and k, whose thickness changes. It is followed outward from its thinnest frame."""

from collections.abc import Mapping, Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import RARE, Component
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import WARMING, StatedStack
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.candidates import Candidates
from reflectornn.retrieval.calibration.omissions import BACK_SIDE, NOTHING, Omission, back_side_is_unknown
from reflectornn.retrieval.calibration.stacks import fit_bare
from reflectornn.retrieval.calibration.without_baseline import HANDICAPS, implausibility
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.amounts import path
from reflectornn.retrieval.processes.key_frames import KeyFrames, thinned
from reflectornn.retrieval.processes.process import GROWTH, Process
from reflectornn.retrieval.processes.rough_series import Films, Rough, RoughSeries, distinct
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.mishaps import SILICON_WARMS

MOST_KEYS = 14
INDICES = (1.4, 1.8, 2.3, 3.2, 1.9 + 0.4j, 2.8 + 0.6j, 4.2 + 0.6j, 4 + 2j, 1.6 + 1.6j, 2.4 + 3.3j, 0.4 + 2.8j)
FIRST_ARC, FEWEST_FIRST, WIDER = 0.6, 5, 1.7
FIRST_NM, BARE_COST = 500.0, 4.0
BEAM, WITHIN, FINALISTS, FINAL_WITHIN = 5, 3.0, 3, 1.6
EXPLAINED, GLITCH = 1.5, 8.0  # chi-squared for each point; times the median
NEARLY_CLEAR = 0.04  # k over n
SLACK = 12.0  # in deviance
HOT = 0.03  # the usual size of a substrate's warming, as a share of silicon's over 250 K


def solve_growth(setup: Setup, frames: KeyFrames, earlier: Solution | None = None) -> Solution:
    """`earlier` is a solution for fewer of these frames."""
    setup = films.searching(setup)
    omissions = [NOTHING, *[BACK_SIDE] * back_side_is_unknown(setup)]
    searches = [_Search(setup, frames, x) for x in omissions]
    known = [] if earlier is None or earlier.doubts else [earlier.film[0] ** 2]
    rough = [(search, x) for search in searches for x in search.rough_films(known)]
    if not rough:
        raise ArithmeticError("no film explains the spectra")
    least = min(x.cost for _, x in rough)
    fits = [fit for search, x in rough if x.cost < FINAL_WITHIN * (least + 0.05) for fit in search.fits(x)]

    def price(fit: SeriesFit) -> float:
        return (
            fit.fit.deviance + HANDICAPS[fit.process.model.film.kind] + implausibility(setup, fit.indices[0])
        )

    best, *rivals = sorted(fits, key=price)
    return Solution(
        setup, best.finished(), rivals, [np.exp((price(best) - price(x)) / SLACK) for x in rivals]
    )


def _growing(eps: Array, nm: Array) -> Films:
    return Films(eps, 1.0, 0.0, nm, 1.0)


class _Search:
    def __init__(self, setup: Setup, frames: KeyFrames, omission: Omission) -> None:
        assert setup.stack is not None
        self._setup, self._frames, self._omission, self._keys = setup, frames, omission, frames.kept
        sample = omission.applied(StatedStack(setup.stack, setup.na, None))
        measurement = setup.measurement(frames.first.frame, sample, Clear(setup.energy).as_film())
        self._model, (self._point, self._weights) = measurement.model, fit_bare(measurement)
        self._rough = rough = RoughSeries(self._model, self._point, self._keys)
        bare = rough.misfits(
            sample.reflect(self._point, None).reflectance[None, rough.pixels], range(len(self._keys))
        )
        self._bare_costs, arcs = bare[:, 0], np.array([x.arc for x in self._keys])
        self._away = abs(arcs - arcs[bare.argmin()])

    def rough_films(self, known: Sequence[Array]) -> list[Rough]:
        """The quickest ways are tried first."""
        every = range(len(self._keys))
        found = distinct((self._refined(x, every) for x in known), FINALISTS, WITHIN)
        if not _explains(found):
            found = distinct([*found, *self._outward()], FINALISTS, WITHIN)
        if not _explains(found) and self._bare_costs.min() > BARE_COST:
            found = distinct(
                [*found, *(self._refined(x, every) for x in self._of_one_frame())], FINALISTS, WITHIN
            )
        return found

    def fits(self, rough: Rough) -> list[SeriesFit]:
        """Of each kind of film that it could be."""
        setup, index, found = self._setup, np.sqrt(rough.eps), []
        if setup.dispersion == "clear" or (
            setup.dispersion == "auto" and rms(index.imag) < NEARLY_CLEAR * rms(index)
        ):
            term = Clear(setup.energy)
            start = {x.name: x.mean for x in Clear.like(setup.energy, rough.eps.real).blocks}
            found.append(self._fit(rough, term.as_film(), term.components(), start))
        if setup.dispersion != "clear" and not (
            found and found[0].misfits.max() == 0 and len(self._keys) < 3
        ):
            found.append(self._fit(rough, *films.of_splines(setup, rough.eps)))
        return found

    def _outward(self) -> list[Rough]:
        """Thin frames allow few thicknesses, and the n and k that they give then place thicker ones."""
        order, count = (
            np.argsort(self._away, kind="stable"),
            max(int((self._away < FIRST_ARC).sum()), FEWEST_FIRST),
        )
        ones, is_clear = np.ones(len(self._setup.energy), complex), self._setup.dispersion == "clear"
        starts = [x**2 * ones for x in INDICES if not (is_clear and x.imag)]
        most = FIRST_NM if self._bare_costs.min() < BARE_COST else np.inf
        while True:
            found = distinct((self._refined(x, sorted(order[:count]), most) for x in starts), BEAM, WITHIN)
            if count >= len(order) or not found:
                return found
            count, starts = int(WIDER * count), [x.eps for x in found]
            most = 4 * max(x.amounts.max() for x in found) + FIRST_NM

    def _of_one_frame(self) -> list[Array]:
        """For a film that is never thin: what its fringes say in one frame."""
        solutions = sorted(
            Candidates(self._setup, self._keys[len(self._keys) // 2].frame).all(), key=lambda x: x.deviance
        )
        return [x.index**2 for x in solutions[:BEAM]]

    def _refined(self, eps: Array, frames: Sequence[int], most: float = np.inf) -> Rough:
        rough, grid = self._rough, films.thicknesses(self._setup, eps, most)
        own = eps[rough.pixels]
        nm = path(
            grid, rough.misfits(rough.respond(own.real + 1j * own.imag.clip(0), grid[:, None])[0], frames)
        )
        return rough.fit(_growing, eps, nm, max(nm.max(), 10) / 2, frames)

    def _fit(
        self, rough: Rough, film: Film, components: Sequence[Component], start: Mapping[str, Array]
    ) -> SeriesFit:
        setup, first = self._setup, self._frames.first
        assert setup.stack is not None
        amounts = dict(zip(self._keys, np.maximum(rough.amounts, 0.05), strict=True))
        keys = thinned(self._keys, MOST_KEYS, [first.place])
        sample = StatedStack(setup.stack.with_film_nm(max(amounts.values())), setup.na, rough.eps)
        model = setup.measurement(first.frame, self._omission.applied(sample), film).model
        # A film is often grown hot, on a substrate whose table is of a cold one.
        hot = Component("warm substrate", (WARMING,), HOT**2 * np.outer(SILICON_WARMS, SILICON_WARMS), RARE)
        grid = films.thicknesses(setup, rough.eps)
        process = Process(
            GROWTH,
            films.of_any_thickness(model),
            (THICKNESS,),
            grid,
            grid[-1],
            [*components, hot],
            model_error=0.5,
            unstated=self._omission.name,
        )
        known = {name: x for name, x in self._point.named().items() if name not in self._model.film_blocks}
        return SeriesFit.of(
            process,
            keys,
            np.array([amounts[x] for x in keys]),
            known | dict(start),
            self._weights,
            keys.index(first),
        )


def _explains(found: Sequence[Rough]) -> bool:
    return any(x.cost < EXPLAINED for x in found)
