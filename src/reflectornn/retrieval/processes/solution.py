"""A solution is the likeliest fit of a process, with its rivals. It describes the run as a whole."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion.mixture import SHARE
from reflectornn.model.dispersion.stated_mixture import MixedFilm
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.thickness import StatedThickness
from reflectornn.retrieval.budget import bands, trust
from reflectornn.retrieval.budget.causes import WIDENING
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.first_doubts import NAMES, baseline_doubts, instrument_doubts
from reflectornn.retrieval.budget.readouts import Readouts
from reflectornn.retrieval.calibration.calibration import scatter
from reflectornn.retrieval.processes.amounts import AmountTable
from reflectornn.retrieval.processes.key_frames import Key
from reflectornn.retrieval.processes.process import SWELLING
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.result import Parameter
from reflectornn.retrieval.setup import Setup

VAGUEST = 0.03  # of an unknown film's n + ik. Beyond it, the posterior is a curved valley and no Gaussian.
LARGEST_DRIFT, USUAL_REFLECTANCE = 0.06, 0.3
MOST_MISSED = 0.34  # of the key frames
TOO_THIN = (
    "The spectra do not fix n and k yet: the film is still too thin, or its thickness has changed too "
    "little. Go on, or give a baseline."
)


class Solution:
    """`odds` are those of the rivals against the best fit. All must be fits to the same key frames.

    `inherited` is a deviation of n + ik that the fit does not include, and `of_change` is one that grows with
    the amount.
    """

    refusal = "it was not trained on films that grow, swell or switch"
    method = "physics"

    def __init__(
        self,
        setup: Setup,
        best: SeriesFit,
        rivals: Sequence[SeriesFit] = (),
        odds: Sequence[float] | Array = (),
        inherited: Array | float = 0.0,
        inherited_doubts: Sequence[str] = (),
        of_change: Array | float = 0.0,
    ) -> None:
        self.setup, self.best, self.process, self.model = setup, best, best.process, best.process.model
        self.rivals, self.odds, self.inherited = rivals, np.append(1, odds), inherited
        self._inherited_doubts, self._of_change = inherited_doubts, of_change
        self._root = best.cautious_root()
        self.readouts = Readouts(self.model.layout, self.model.readouts(best.keys[best.starting].frame))
        self.point, self.starting_place = best.points[best.starting], best.keys[best.starting].place
        self.good = [at for at in range(len(best.keys)) if not self._misses(at)]
        self.other_thickness = ""  # in words, if one fits the starting frame as well

    def on(self, keys: Sequence[Key], starting: int) -> Solution:
        """Refit a film of one n and k on more key frames. The rivals remain only as a part of the bands."""
        inherited = np.hypot(self.inherited, self.rival_scatter(0.0)[0])
        fit = self.best.with_keys(keys, starting).finished()
        return Solution(self.setup, fit, inherited=inherited, inherited_doubts=self._inherited_doubts)

    def root_of(self, at: int) -> Array:
        """Return a square root of the covariance of a key frame's unknowns."""
        return self.best.series.root_of(at, self._root)

    def nearest(self, place: int) -> int:
        """Return the index of the key frame that is nearest in time, among those that fit."""
        return min(self.good or [self.best.starting], key=lambda at: abs(self.best.keys[at].place - place))

    @cached_property
    def table(self) -> AmountTable:
        return self.best.table()

    def rival_scatter(self, amount: float) -> tuple[Array, float]:
        """Return the rms distance to the rivals' n + ik and thickness, for a frame of this amount."""
        amounts = self.best.amounts
        at = int(abs(amounts - amount).argmin())
        fits = [self.best, *self.rivals]
        indices, nm = (
            np.array([x.indices[at] for x in fits]),
            np.array([x.points[at].number(THICKNESS) for x in fits]),
        )
        return scatter(indices - indices[0], self.odds), float(scatter(nm - nm[0], self.odds))

    def deviation(self, by_film: Array, root: Array, index: Array) -> Array:
        """Return the deviation of n + ik, from eps's derivatives and a root of the unknowns' covariance."""
        own = root[self.model.film_place]
        return WIDENING * bands.bands(bands.eps_moments(by_film, own @ own.T), index)

    def budget(self, point: Point, root: Array) -> dict[str, Array]:
        film, amount = self.model.film, self.process.amount(point)
        terms = {
            "noise": self.deviation(film.derivatives(point), root, film.index(point)),
            "calibration": bands.evenly(self.inherited + 0 * film.energy),
            "rival solutions": bands.evenly(
                np.hypot(self.rival_scatter(amount)[0], amount * self._of_change)
            ),
        }
        absorbs = film.absorbs | (self.setup.dispersion == "auto")
        return {name: x.real + 1j * x.imag * absorbs for name, x in terms.items()}

    @cached_property
    def film(self) -> tuple[Array, dict[str, Array]]:
        """Return n + ik in the starting frame, and its deviation by cause."""
        return self.model.film.index(self.point), self.budget(self.point, self.root_of(self.best.starting))

    @cached_property
    def phases(self) -> list[tuple[str, Array, Array]]:
        """Return each phase's name, n + ik and deviation."""
        if (mixture := self.process.mixture) is None:
            return []
        # For a solvent the amount is a log, so a large one is all solvent.
        ends = [
            self.point.moved({SHARE: mixture.share.transform.raw(np.array([x]))}) for x in (0.0, 1 - 1e-6)
        ]
        root = self.root_of(self.best.starting)
        return [
            (name, self.model.film.index(x), bands.in_quadrature(*self.budget(x, root).values()))
            for name, x in zip(mixture.names, ends, strict=True)
        ]

    @cached_property
    def doubts(self) -> list[str]:
        """Return the doubts that apply to every state."""
        best, model, point, setup = self.best, self.model, self.point, self.setup
        index, deviation = self.film[0], bands.in_quadrature(*self.film[1].values())
        if self.process.is_scale_free and trust.rms(deviation) > VAGUEST * trust.rms(index):
            return self._other_film(index) or [TOO_THIN]
        doubts = [
            *self._inherited_doubts,
            *[trust.UNCONVERGED] * (not best.fit.converged),
            *model.sample.doubts(point),
        ]
        doubts += instrument_doubts(model, point, setup)
        # A drift can stand in for a change of the film. In a vapour it is large and harmless.
        if self.process.name != SWELLING and (drift := self._drift_of_shape()) > LARGEST_DRIFT:
            doubts.append(
                f"The spectra need an instrument whose colour drifts by {drift:.0%}. Check "
                f"{setup.given}, and that the film is even and smooth."
            )
        measurement = best.series.each[best.starting]
        for name in measurement.frame:
            doubts += trust.gain_doubts(model.channels[name].exposure.scale(point), NAMES[name]) * (
                not setup.free_scale
            )
        if BARE in measurement.frame:
            doubts += trust.fit_doubts(
                measurement.frame[BARE], measurement.signal(point, channel=BARE).values, NAMES[BARE]
            )
        if (
            self.process.name != SWELLING
            and len(best.keys) > 2
            and len(self.good) < (1 - MOST_MISSED) * len(best.keys)
        ):
            doubts.append(
                "No one n and k explain these spectra at any thicknesses. Check the stack and its range of "
                "thickness. If the film itself changes, leave vary_index on."
            )
        if mixed := [x for x in model.film.terms if isinstance(x, MixedFilm)]:
            return doubts + mixed[0].doubts(point)
        if setup.baseline is not None:
            return doubts + baseline_doubts(setup.baseline, index, deviation, 0.0)
        return doubts + trust.highest_index_doubts(setup.wavelength, index)

    def range_doubts(self, nm: float, deviation: float) -> list[str]:
        """Return a doubt if the thickness is outside the stated range, which applies to every state."""
        stack = self.setup.stack
        if stack is None or not isinstance(ends := stack.stated_nm[stack.film_at or 0], tuple):
            return []
        is_within = ends[0] - 2 * deviation <= nm <= ends[1] + 2 * deviation
        return [] if is_within else StatedThickness(THICKNESS, ends).doubts(nm, "the film")

    def parameters(self, estimates: Sequence[Estimate], first: int) -> dict[str, Parameter]:
        readings, deviations = np.array([[x.readings, x.readings_std] for x in estimates]).swapaxes(0, 1)
        return self.readouts.parameters(readings, deviations, first)

    def findings(self, with_start: bool) -> dict[str, Any]:
        """Return what the fit chose. If `with_start`, add what a calibrated start would have reported."""
        found = {
            "process": self.process.name,
            "film": self.model.film.kind,
            "unstated": self.process.unstated or None,
        }
        # Several thicknesses of one film check a stack, as a bare spectrum does.
        is_checked = self.setup.baseline is not None or len(self.best.keys) > 2
        own = {"rival": self.other_thickness or None, "stack_checked": is_checked, "baseline_prior": None}
        return found | own if with_start else found

    def _other_film(self, index: Array) -> list[str]:
        """Return a doubt that names the main rival, if only the rivals make n and k uncertain."""
        if not self.rivals or trust.rms(self.film[1]["noise"]) > VAGUEST * trust.rms(index):
            return []
        rival = max(
            zip(self.rivals, self.odds[1:], strict=True),
            key=lambda x: x[1] * trust.rms(x[0].indices[0] - index) ** 2,
        )[0]
        return [
            f"A film of n = {rival.indices[0].real.mean():.2f} that reaches {rival.amounts.max():.4g} nm "
            "fits nearly as well. Go on, narrow the range of thickness, or give a baseline."
        ]

    def _drift_of_shape(self) -> float:
        """Return the largest drift of a key frame's colour and stray light from the start, ignoring level."""
        exposure, instrument = self.model.main.exposure, self.model.instrument
        shapes = [
            np.log(exposure.factor(x)) + instrument.stray_light(x)[0] / USUAL_REFLECTANCE
            for x in self.best.points
        ]
        return max((float(np.std(shapes[at] - shapes[self.best.starting])) for at in self.good), default=0.0)

    def _misses(self, at: int) -> bool:
        measurement = self.best.series.each[at]
        if self.best.misfits[at] < 1:
            return False
        return bool(
            trust.fit_doubts(
                measurement.spectrum,
                measurement.signal(self.best.points[at]).values,
                without_film=self.without_film,
            )
        )

    @cached_property
    def without_film(self) -> Array:
        return self.model.without_film(self.point)
