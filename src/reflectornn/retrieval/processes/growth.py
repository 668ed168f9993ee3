"""An unknown film of one n and k, whose thickness changes. It is followed outward from its thinnest frame."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import RARE, Component
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import WARMING, StatedStack
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.candidates import Candidates
from reflectornn.retrieval.calibration.omissions import BACK_SIDE, NOTHING, Omission, back_side_is_unknown
from reflectornn.retrieval.calibration.stacks import fit_bare
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.amounts import path
from reflectornn.retrieval.processes.key_frames import KeyFrames, thinned
from reflectornn.retrieval.processes.process import GROWTH, Process
from reflectornn.retrieval.processes.rough_series import Films, Rough, RoughSeries, distinct
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.unknown_film import Description, as_clear, as_splines, likeliest
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.mishaps import SILICON_WARMS

MOST_KEYS = 24
INDICES = (1.35, 1.5, 1.65, 1.9, 2.3, 3.2, 1.9 + 0.4j, 2.8 + 0.6j, 4.2 + 1.2j)
FIRST_ARC, FEWEST_FIRST, WIDER = 0.6, 3, 1.7
PATH_FRAMES, PATH_NM = 5, np.geomspace(10, 220, 9)
THINNEST = 0.05  # nm, for a start: at nothing, a clear film has no slope
FIRST_NM, BARE_COST = 500.0, 4.0
BEAM, WITHIN, FINALISTS, FINAL_WITHIN = 5, 3.0, 3, 1.6
EXPLAINED = 1.5  # chi-squared for each point
NEARLY_CLEAR = 0.04  # k over n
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

    return Solution(setup, *likeliest(setup, fits))


def _growing(eps: Array, nm: Array, _: Array) -> Films:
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
        self._order = np.argsort(self._away, kind="stable")
        self._count = max(int((self._away < FIRST_ARC).sum()), int((self._away == 0).sum()) + FEWEST_FIRST)

    def rough_films(self, known: Sequence[Array]) -> list[Rough]:
        """The quickest ways are tried first."""
        every = range(len(self._keys))
        found = distinct((self._refined(x, every) for x in known), FINALISTS, WITHIN)
        if not _explains(found):
            found = distinct([*found, *self._outward(self._from_flat_films())], FINALISTS, WITHIN)
        if not (_explains(found) and (known or _is_nearly_clear(found[0].eps))) and self._away.any():
            found = distinct([*found, *self._outward(self._along_paths())], FINALISTS, WITHIN)
        if not _explains(found) and self._bare_costs.min() > BARE_COST:
            found = distinct(
                [*found, *(self._refined(x, every) for x in self._of_one_frame())], FINALISTS, WITHIN
            )
        return found

    def fits(self, rough: Rough) -> list[SeriesFit]:
        """Of each kind of film that it could be."""
        setup, found = self._setup, []
        if setup.dispersion == "clear" or (setup.dispersion == "auto" and _is_nearly_clear(rough.eps)):
            found.append(self._fit(rough, as_clear(setup, rough.eps)))
        if setup.dispersion != "clear":
            found.append(self._fit(rough, as_splines(setup, rough.eps)))
        return found

    def _from_flat_films(self) -> Iterator[Rough]:
        ones, frames = np.ones(len(self._setup.energy), complex), sorted(self._order[: self._count])
        most = FIRST_NM if self._bare_costs.min() < BARE_COST else np.inf
        for index in (x for x in INDICES if not (self._setup.dispersion == "clear" and x.imag)):
            yield self._refined(index**2 * ones, frames, most)

    def _along_paths(self) -> Iterator[Rough]:
        """As if it had started from nothing, and then kept a steady rate."""
        frames = np.sort(self._order[: self._count])
        places = np.array([self._keys[at].place for at in frames])
        time = abs(places[:, None] - places[self._away[frames] == 0]).min(1)
        shares = time / time.max()
        some = np.unique([abs(shares - x).argmin() for x in np.linspace(1, 0, PATH_FRAMES, endpoint=False)])
        for eps, nm in self._rough.paths(_growing, [x * shares[some] for x in PATH_NM], list(frames[some])):
            yield self._rough.fit(_growing, eps, nm.max() * shares + THINNEST, nm.max() / 2, list(frames))

    def _outward(self, first: Iterable[Rough]) -> list[Rough]:
        """Thin frames allow few thicknesses, and the n and k that they give then place thicker ones."""
        found, count = distinct(first, BEAM, WITHIN), self._count
        while found and count < len(self._keys):
            count, most = int(WIDER * count), 4 * max(x.amounts.max() for x in found) + FIRST_NM
            found = distinct(
                (self._refined(x.eps, sorted(self._order[:count]), most) for x in found), BEAM, WITHIN
            )
        return found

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

    def _fit(self, rough: Rough, description: Description) -> SeriesFit:
        setup, first, (film, components, start, _) = self._setup, self._frames.first, description
        assert setup.stack is not None
        amounts = dict(zip(self._keys, np.maximum(rough.amounts, THINNEST), strict=True))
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
            is_scale_free=True,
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


def _is_nearly_clear(eps: Array) -> bool:
    return rms(np.sqrt(eps).imag) < NEARLY_CLEAR * rms(np.sqrt(eps))
