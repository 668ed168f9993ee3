"""Fits an unknown second phase that grows in the first. The most changed state counts as all second phase."""

from collections.abc import Iterator

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Readout
from reflectornn.estimation.prior import RARE, independent
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.mixture import SCREENING, SHARE, Depolarisation, Mixture
from reflectornn.model.sample.hidden import BRIGHTENING
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import WARMING
from reflectornn.optics.mixing import bruggeman
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.key_frames import KeyFrames, distance, thinned
from reflectornn.retrieval.processes.process import TRANSITION, Course, Process, Variation, one
from reflectornn.retrieval.processes.rough_series import Films, Rough, RoughSeries, distinct
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.unknown_film import as_splines
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.mishaps import SILICON_WARMS, per_share

MOST_KEYS = 14
GRID, REACH = np.linspace(-0.1, 1.3, 57), 0.3
INDICES = (1.6, 2.4, 1.9 + 0.8j, 3.2 + 0.6j, 4.6 + 0.5j, 4.5 + 2.2j, 2.8 + 1.8j, 2.4 + 3.6j, 0.5 + 2.6j)
FACTORS = (1.0, 0.7, 1.4)  # on the first phase's eps
PATH_FRAMES, LAGS = 5, (0.6, 1.0, 1.6)
FINALISTS, WITHIN = 3, 1.6
HOPELESS = 6.0  # chi-squared for each point
SCREENING_SPREAD = 0.1  # of its log
MAY_SCREEN = 2.0  # its least log weight in the bands
SHRINKING = "shrinking"
SHRINKS, ASKED_SHRINKS, MAY_SHRINK = (
    0.008,
    0.05,
    0.035,
)  # the share of its thickness, from one phase to the other; the last is for the bands


class Transition:
    def __init__(self, setup: Setup, calibration: Calibration, frames: KeyFrames) -> None:
        self._setup, self._calibration, self._model = (
            setup,
            calibration,
            films.without_spot(calibration.model),
        )
        far = max(frames.kept, key=lambda x: distance(x, frames.first))
        self.keys = keys = thinned(frames.kept, MOST_KEYS, [frames.starting, far.place])
        self._first, self._last = keys.index(frames.first), keys.index(far)
        point = self._model.layout.point(calibration.fit.point.named())
        self._rough = RoughSeries(self._model, point, keys, drift=0.002)
        self._host, self._nm = calibration.index**2, point[THICKNESS]

    def fits(self, known: Array) -> list[SeriesFit]:
        """`known` is a guess at the second phase's eps."""
        ones = np.ones(len(self._host), complex)
        starts = [known, *(x * self._host for x in FACTORS), *(x**2 * ones for x in INDICES)]
        away = np.array([distance(x, self.keys[self._first]) for x in self.keys])
        away[self._first] = 0
        away /= away[self._last]
        found = [*(self._refined(x, away) for x in starts), *self._along_paths(away)]
        found = distinct(found, 2 * FINALISTS, 2 * WITHIN)
        # The spectrum may turn back before the film does.
        again = [self._refined(x.eps, x.amounts / x.amounts.max()) for x in found if x.amounts.max() > 1.05]
        return [self._fit(x) for x in distinct([*found, *again], FINALISTS, WITHIN) if x.cost < HOPELESS]

    def _mixed(self, guest: Array, share: Array, pixels: Array) -> Films:
        mixture = bruggeman(self._host[pixels], guest, share)
        return Films(mixture.eps, mixture.by_guest, mixture.by_share, self._nm, 0.0)

    def _along_paths(self, away: Array) -> Iterator[Rough]:
        """Yield rough fits in which the share leads the spectrum's change, follows it, or lags behind it."""
        some = np.unique([abs(away - x).argmin() for x in np.linspace(1, 0, PATH_FRAMES, endpoint=False)])
        trials = [away**x for x in LAGS]
        for eps, shares in self._rough.paths(self._mixed, [x[some] for x in trials], list(some)):
            yield self._refined(eps, next(x for x in trials if np.array_equal(x[some], shares)))

    def _refined(self, eps: Array, shares: Array) -> Rough:
        size = float(abs(self._host).mean() + abs(eps).mean()) / 2
        return self._rough.fit(
            self._mixed, eps, shares, REACH, range(len(self.keys)), (self._first, int(shares.argmax())), size
        )

    def _fit(self, rough: Rough) -> SeriesFit:
        setup, calibration = self._setup, self._calibration
        guest, components, start, _ = as_splines(setup, rough.eps)
        shown = (Readout("depolarisation factor", SCREENING, transform=Depolarisation()),)
        names = "first phase", "second phase"
        mixture = Mixture(
            films.as_calibrated(calibration), guest, Block(SHARE, np.zeros(1)), names, shown=shown
        )
        model = self._model.with_film(Film(setup.energy, [mixture]))
        point, shrinks = calibration.fit.point, ASKED_SHRINKS if setup.vary_thickness else SHRINKS
        variations = [
            Variation(
                "the substrate warms",
                {WARMING: 0.1 * np.array(SILICON_WARMS)[:, None], **one(BRIGHTENING, 0.0015)},
                Course.WITH_STIMULUS,
                RARE,
            ),
        ]
        if THICKNESS in model.layout:
            variations.append(
                Variation(
                    SHRINKING,
                    one(THICKNESS, shrinks * per_share(point, THICKNESS)),
                    Course.WITH_AMOUNT,
                    RARE,
                )
            )
        components = [*components, independent(SCREENING, SCREENING, SCREENING_SPREAD, 2.5)]
        process = Process(
            TRANSITION,
            model,
            (SHARE,),
            GRID,
            REACH,
            components,
            variations,
            {SHRINKING: 2 * np.log(MAY_SHRINK / shrinks), SCREENING: MAY_SCREEN},
            model_error=0.5,
            unstated=calibration.omission.name,
        )
        last = int(rough.amounts.argmax())
        start = films.around_the_film(calibration) | dict(start)
        return SeriesFit.of(
            process,
            self.keys,
            rough.amounts / rough.amounts[last],
            start,
            calibration.fit.weights,
            self._first,
            (self._first, last),
        )
