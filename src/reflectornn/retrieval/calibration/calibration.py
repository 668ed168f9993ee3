"""A calibration is a fit of the first state, with the uncertainty that rival fits add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Component, Prior
from reflectornn.estimation.problem import Problem
from reflectornn.estimation.solver import Fit, infer
from reflectornn.model.dispersion.carriers import CARRIER_DENSITY
from reflectornn.model.dispersion.film import CHANGE, Film
from reflectornn.model.dispersion.lines import LINES, split
from reflectornn.model.instrument.chain import ENDS, MODEL_ERROR, STRAY
from reflectornn.model.instrument.exposure import COLOUR
from reflectornn.model.measurement import Measurement
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.spot import Spot
from reflectornn.model.sample.stated import StatedStack
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval.budget.bands import bands, eps_moments
from reflectornn.retrieval.calibration.omissions import NOTHING, Omission
from reflectornn.retrieval.starts.line_search import MOST_LINES

RIVAL_MARGIN = 12.0  # in deviance: a solution this near the best cannot be ruled out
MISSES = 0.4  # a misfit beyond the noise, as a share of it
NEGLIGIBLE = 1e-6  # odds
# Log weights:
LARGE_FLAWS, LEADING_ENDS = {MODEL_ERROR: 1.0, COLOUR: 3.0, **dict.fromkeys(ENDS, 7.0)}, 10.0


@dataclass(frozen=True)
class Calibration:
    measurement: Measurement
    fit: Fit
    rival_index: Array | float = 0.0  # how far rival films lie from this one
    rival_slope: float = 0.0  # by what share rival stacks would read a change differently
    rival_nm: float = 0.0  # how far their thicknesses lie
    passed_over: str = ""  # a film that fits as well, but is less plausible
    other_fringe_nm: float = 0.0  # how far off a thickness lies that would read a change quite differently
    may_mimic: bool = False  # whether its lines and flaws may draw the spectrum of quite another film
    omission: Omission = NOTHING  # what the model has that the stack does not state
    rival_nms: Mapping[str, float] = field(default_factory=dict)  # `rival_nm` of other samples, by block

    @property
    def model(self) -> Model:
        return self.measurement.model

    @property
    def index(self) -> Array:
        return self.model.film.index(self.fit.point)

    @property
    def deviation(self) -> Array:
        """Return n_std + i k_std from this fit's posterior alone."""
        place, by_film = self.model.film_place, self.model.film.derivatives(self.fit.point)
        return bands(eps_moments(by_film, self.fit.covariance[place, place]), self.index)

    @property
    def deviance(self) -> float:
        return self.fit.deviance + self.omission.deviance

    @property
    def line_count(self) -> int:
        return len(split(self.fit.point[LINES])) if LINES in self.model.layout else 0

    @property
    def is_strained(self) -> bool:
        """Whether the fit needs large flaws, or still misses the spectrum with the most lines allowed."""
        misses = self.measurement.misfit(self.fit.point) > MISSES
        return needs_large_flaws(self.fit) or (self.line_count >= MOST_LINES and misses)

    def sensitivity(self, point: Point | None = None, eps: Array | None = None) -> Array:
        """Return the spectrum's complex derivative by n + ik, by default at the fitted point."""
        eps = self.index**2 if eps is None else eps
        return 2 * refractive_index(eps) * self.measurement.signal(point or self.fit.point, eps).by_eps

    def among(self, rivals: Sequence[Calibration], odds: Array) -> Calibration:
        """Return this calibration with its rms distance to the rivals. Its own odds are 1."""
        solutions, odds = [self, *compress(rivals, odds > NEGLIGIBLE)], np.append(1, odds[odds > NEGLIGIBLE])
        indices = np.array([x.index for x in solutions])
        nm = {
            name: np.array([x.fit.point.number(name) for x in solutions])
            for name in self.model.thickness_blocks
        }
        apart = {name: float(scatter(x - x[0], odds)) for name, x in nm.items()}
        slopes = np.array([x.sensitivity() for x in solutions])
        misread = np.linalg.norm(slopes - slopes[0], axis=1) / (np.linalg.norm(slopes[0]) + 1e-30)
        return replace(
            self,
            rival_index=scatter(indices - indices[0], odds),
            rival_slope=min(float(scatter(misread, odds)), 1.0),
            rival_nm=apart.pop(THICKNESS),
            rival_nms=apart,
        )

    def no_surer_than(self, least: Mapping[str, float]) -> Calibration:
        """Return the same answer, with the covariance that it has at log weights of at least `least`."""
        fit = self.fit
        weights = np.maximum(fit.log_weights, [least.get(x.name, -np.inf) for x in fit.prior.components])
        wider = infer(self.measurement, fit.prior.fixed(weights), fit.unknowns, 1)
        if wider.factors is None:
            return self
        expected = {**fit.prior.expected, **{x: y for x, y in fit.prior.named(weights).items() if x in least}}
        prior = replace(fit.prior, expected=expected)
        # The weights must be judged by the pull that is left under the wider prior, not by the old one.
        pull, covariance = fit.likelihood_slopes[0], wider.prior.covariance
        pull = pull - wider.likelihood_slopes[1] @ (covariance @ pull - (fit.unknowns - prior.mean))
        peak = prior.mean + covariance @ pull
        return replace(
            self, fit=replace(fit, prior=prior, log_weights=weights, factors=wider.factors, peak=peak)
        )

    def under_a_spot(self) -> Calibration:
        """Return this calibration in a model where the spot can move off the film and ice can grow."""
        model = self.model.with_sample(Spot(self.model.sample, self.fit.point))
        measurement = replace(self.measurement, model=model)
        return replace(self, measurement=measurement, fit=self.fit.within(model.layout))


def scatter(apart: Array, odds: Array) -> Array:
    """Return the rms distance of the solutions from the chosen one, weighted by their odds."""
    return np.sqrt(np.average(abs(apart) ** 2, 0, odds))


def first_prior(
    model: Model,
    of_film: Sequence[Component] = (),
    expected: Mapping[str, float] | None = None,
    model_error: float = 1.5,
) -> Prior:
    """Return the prior of the first state, before any spectrum is seen."""
    return Prior.of(model.layout, [*model.components(model_error), *of_film], expected)


def errors_of_film(film: Film, point: Point, log_weight: float) -> tuple[list[Component], dict[str, float]]:
    """Return components for the error of a film's description, and their log weights.

    They are the ways in which the film may change. `log_weight` is relative to a typical step.
    """
    changes = film.changes(point)
    # Carriers come and go by far more than a description of them is wrong.
    components = [x._replace(spread=1.0) for x in changes if x.name != CARRIER_DENSITY]
    return components, {x.name: log_weight for x in components}


def fit_from(
    measurement: Problem,
    prior: Prior,
    start: Mapping[str, Array],
    iterations: int,
    weights: Mapping[str, float] | None = None,
) -> Fit:
    """Fit from unknowns and weights that are given by name. They may come from another model."""
    return infer(
        measurement, prior, prior.layout.vector(start), iterations, prior.weights_from(weights or {})
    )


def with_omission(
    plain: Calibration, omission: Omission, start: Mapping[str, Array] | None = None
) -> Calibration:
    """Repeat a fit on a stated stack, as if the stack had left something out.

    It starts from that fit, or else from `start` and the prior's mean.
    """
    fit, sample = plain.fit, plain.model.sample
    assert isinstance(sample, StatedStack)
    measurement = replace(plain.measurement, model=plain.model.with_sample(omission.applied(sample)))
    prior = Prior.of(measurement.model.layout, fit.prior.components, fit.prior.expected)
    of_film = {x.name for x in prior.components if x.family == CHANGE}
    # Flaws that grew to stand in for it would hold the fit where it is.
    weights = {name: x for name, x in fit.weights.items() if x < 0 or name in of_film}
    found = fit_from(measurement, prior, fit.point.named() if start is None else start, 20, weights)
    return Calibration(measurement, found, omission=omission)


def needs_large_flaws(fit: Fit) -> bool:
    weights = fit.weights
    return any(weights.get(name, 0.0) > most for name, most in LARGE_FLAWS.items())


def or_with_faded_ends(measurement: Problem, fit: Fit) -> Fit:
    """Return the likelier of this fit and one that favours stray light at the window's ends.

    The marginal likelihood has a peak for each, so the second is tried if the first needs large flaws.
    """
    if not needs_large_flaws(fit):
        return fit
    weights = fit.weights | dict.fromkeys([*LARGE_FLAWS, STRAY], 0.0) | dict.fromkeys(ENDS, LEADING_ENDS)
    return min(fit, fit_from(measurement, fit.prior, fit.point.named(), 20, weights))
