"""Seeks an unknown film whose thickness changes, outward from its thinnest frame, and fits what it finds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import RARE, Component
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import WARMING, StatedStack
from reflectornn.retrieval.budget.first_doubts import instrument_doubts
from reflectornn.retrieval.budget.trust import gain_doubts
from reflectornn.retrieval.calibration.candidates import Candidates
from reflectornn.retrieval.calibration.omissions import Omission
from reflectornn.retrieval.calibration.stacks import fit_bare
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.amounts import path
from reflectornn.retrieval.processes.key_frames import Key, KeyFrames, thinned
from reflectornn.retrieval.processes.process import GROWTH, Process
from reflectornn.retrieval.processes.rough_series import Films, Rough, RoughSeries, distinct
from reflectornn.retrieval.processes.series_fit import ITERATIONS, SeriesFit
from reflectornn.retrieval.processes.unknown_film import (
    NEARLY_CLEAR,
    Description,
    as_clear,
    as_splines,
    is_nearly_clear,
)
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.mishaps import SILICON_WARMS

MOST_KEYS, SKETCHED_KEYS = 24, 4
MOST_FRINGES = 3.5  # across the window
THIN_ARC = 0.25
INDICES = (1.35, 1.5, 1.65, 1.9, 2.3, 3.2, 1.9 + 0.4j, 2.8 + 0.6j, 4.2 + 1.2j)
FIRST_ARC, FEWEST_FIRST, WIDER = 0.6, 3, 1.7
PATH_FRAMES, PATH_NM = 5, np.geomspace(10, 220, 9)
THINNEST = 0.05  # nm, for a start: at nothing, a clear film has no slope
FIRST_NM, BARE_COST = 500.0, 4.0
BEAM, FINALISTS, WITHIN = 5, 3, 3.0  # the last is times the best cost
EXPLAINED = 1.5  # chi-squared for each point
HOT = 0.03  # the usual size of a substrate's warming, as a share of silicon's over 250 K


def _growing(eps: Array, nm: Array, _: Array) -> Films:
    return Films(eps, 1.0, 0.0, nm, 1.0)


class GrowthSearch:
    def __init__(self, setup: Setup, frames: KeyFrames, omission: Omission, most_keys: int) -> None:
        assert setup.stack is not None
        self._setup, self._frames, self._omission, self._keys = setup, frames, omission, frames.kept
        sample = omission.applied(StatedStack(setup.stack, setup.na, None))
        measurement = setup.measurement(frames.first.frame, sample, Clear(setup.energy).as_film())
        self._model, (self._point, self._weights) = measurement.model, fit_bare(measurement)
        if BARE not in measurement.frame and not setup.relative:
            self._point = _of_a_bare_end(setup, measurement, self._keys) or self._point
        self._rough = rough = RoughSeries(self._model, self._point, self._keys)
        bare = rough.misfits(
            sample.reflect(self._point, None).reflectance[None, rough.pixels], range(len(self._keys))
        )
        arcs, places = (np.array([getattr(x, name) for x in self._keys]) for name in ("arc", "place"))
        self.is_from_nothing = bare.min() < BARE_COST
        self._away = abs(arcs - arcs[bare.argmin()])
        self._most_keys, self.is_thin = most_keys, self.is_from_nothing and self._away.max() < THIN_ARC
        self._time = abs(places[:, None] - places[self._away == 0]).min(1)  # since it was thinnest
        self._order = np.argsort(self._away, kind="stable")
        self._count = max(int((self._away < FIRST_ARC).sum()), int((self._away == 0).sum()) + FEWEST_FIRST)

    def rough_films(self, known: Sequence[Array], widely: bool) -> list[Rough]:
        """Return rough fits of the film. The fastest searches are tried first."""
        every = list(range(len(self._keys)))
        found = distinct((self._refined(x, every) for x in known), FINALISTS, WITHIN)
        if not _explains(found):
            found = distinct([*found, *self._outward(self._from_flat_films(self._count))], FINALISTS, WITHIN)
        if not widely:
            return found
        if not (_explains(found) and (known or is_nearly_clear(found[0].eps))) and self._away.any():
            # The full fit judges films that fit roughly alike, so each way of searching has its say.
            found = distinct([*found[:2], *self._outward(self._along_paths())[:2]], 4, WITHIN)
        if not _explains(found) and not self.is_from_nothing:
            found = distinct(
                [*found, *(self._refined(x, every) for x in self._of_one_frame())], FINALISTS, WITHIN
            )
        return found

    def twins(self, rough: Rough, found: Sequence[Rough]) -> list[Rough]:
        """Fit a clear film's twin. On a substrate of index s, indices n and s / n give the same fringes."""
        assert self._setup.stack is not None
        index = np.sqrt(rough.eps)
        eps = (index * np.sqrt(self._setup.stack.substrate).real / index.real**2) ** 2
        if np.median(index.imag / index.real) > NEARLY_CLEAR or eps.real.min() < 1:
            return []
        twin = self._refined(eps, rough.frames)
        return [x for x in distinct([*found, twin], len(found) + 1, 2 * WITHIN) if x is twin]

    def fits(self, rough: Rough) -> list[SeriesFit]:
        """Return a full fit for each kind of film that the rough fit could be."""
        setup, found = self._setup, []
        if setup.dispersion == "clear" or (setup.dispersion == "auto" and is_nearly_clear(rough.eps)):
            found.append(self._fit(rough, as_clear(setup, rough.eps)))
        if setup.dispersion != "clear":
            found.append(self._fit(rough, as_splines(setup, rough.eps)))
        return found

    def sketch(self, rough: Rough) -> SeriesFit:
        """Return a short fit, with a few iterations on a few frames."""
        describe = as_clear if self._setup.dispersion == "clear" else as_splines
        return self._fit(rough, describe(self._setup, rough.eps), SKETCHED_KEYS, SKETCHED_KEYS)

    def _from_flat_films(self, count: int) -> Iterator[Rough]:
        ones, frames = np.ones(len(self._setup.energy), complex), sorted(self._order[:count])
        most = FIRST_NM * count / self._count if self.is_from_nothing else np.inf
        for index in (x for x in INDICES if not (self._setup.dispersion == "clear" and x.imag)):
            yield self._refined(index**2 * ones, frames, most)

    def _along_paths(self) -> Iterator[Rough]:
        """Yield rough fits that assume that the film grew from zero thickness at a constant rate."""
        frames = np.sort(self._order[: self._count])
        shares = self._time[frames] / self._time[frames].max()
        some = np.unique([abs(shares - x).argmin() for x in np.linspace(1, 0, PATH_FRAMES, endpoint=False)])
        for eps, nm in self._rough.paths(_growing, [x * shares[some] for x in PATH_NM], list(frames[some])):
            yield self._steady(eps, nm.max() / self._time[frames].max(), frames)

    def _outward(self, first: Iterable[Rough]) -> list[Rough]:
        """Extend the fits to thicker frames.

        Thin frames allow few thicknesses, and give n and k for the rest.
        """
        found, count, is_restarted = distinct(first, BEAM, WITHIN), self._count, False
        while (
            found
            and count < len(self._keys)
            and not (_explains(found) and is_thick(self._setup, found[0].eps, found[0].amounts))
        ):
            until, count = self._time[self._order[:count]].max(), int(WIDER * count)
            frames, most = np.sort(self._order[:count]), 4 * max(x.amounts.max() for x in found) + FIRST_NM
            onward = [self._refined(x.eps, list(frames), most) for x in found]
            if not _explains(onward) and not is_restarted:
                # With a wrong eps, a film seems to turn back where the spectrum does.
                onward += [self._steady(x.eps, x.amounts.max() / max(until, 1), frames) for x in found]
                onward, is_restarted = [*onward, *self._from_flat_films(count)], True
            found = distinct(onward, BEAM, WITHIN)
        return found

    def _steady(self, eps: Array, rate: float, frames: Array) -> Rough:
        nm = rate * self._time[frames] + THINNEST
        return self._rough.fit(_growing, eps, nm, nm.max() / 2, list(frames))

    def _of_one_frame(self) -> list[Array]:
        """Return guesses at eps from the fringes of one frame, for a film that is never thin."""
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
        self, rough: Rough, description: Description, most_keys: int = MOST_KEYS, iterations: int = ITERATIONS
    ) -> SeriesFit:
        setup, first, (film, components, start, _) = self._setup, self._frames.first, description
        assert setup.stack is not None
        amounts = {
            self._keys[at]: max(nm, THINNEST) for at, nm in zip(rough.frames, rough.amounts, strict=True)
        }
        first = first if first in amounts else min(amounts, key=amounts.__getitem__)
        keys = thinned(list(amounts), min(most_keys, self._most_keys), [first.place])
        thickest = max(amounts.values()) * self._time.max(initial=1) / self._time[rough.frames].max(initial=1)
        sample = StatedStack(setup.stack.with_film_nm(thickest), setup.na, rough.eps)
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
            iterations=iterations,
        )


def _of_a_bare_end(setup: Setup, measurement: Measurement, keys: Sequence[Key]) -> Point | None:
    """Fit the stack and the instrument to the first or last frame, if one could be of the bare stack."""
    found = []
    for key in dict.fromkeys([keys[0], keys[-1]]):
        as_bare = replace(measurement, frame=dict.fromkeys((SPECTRUM, BARE), key.spectrum))
        point, _ = fit_bare(as_bare)
        exposure = as_bare.model.channels[BARE].exposure
        if not (
            as_bare.model.sample.doubts(point)
            or gain_doubts(exposure.scale(point), "")
            or instrument_doubts(as_bare.model, point, setup)
        ):
            found.append((as_bare.misfit(point, BARE), point))
    misfit, best = min(found, key=lambda x: x[0], default=(np.inf, None))
    return best if misfit < 1 else None


def _explains(found: Sequence[Rough]) -> bool:
    return any(x.cost < EXPLAINED for x in found)


def is_thick(setup: Setup, eps: Array, nm: Array) -> bool:
    """Whether thicker frames would have more fringes than the rough likelihood's points can hold."""
    return 2 * abs(eps).mean() ** 0.5 * nm.max() * np.ptp(1 / setup.wavelength) > MOST_FRINGES
