"""Calibration: what the first state's spectra say of the stack, the instrument and the film."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.networks.inference import Proposer
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval import tracking
from reflectornn.retrieval.changes import kinds_of_change, unseen_absorption
from reflectornn.retrieval.film import FilmModel
from reflectornn.retrieval.film_search import search_films
from reflectornn.retrieval.hidden import HiddenStack
from reflectornn.retrieval.line_fitting import fit_table, line_prior
from reflectornn.retrieval.lines import blurred, resolved
from reflectornn.retrieval.model import COLOUR_TERMS, FLAW_TERMS, GAIN_SPREAD, Measurement, Model
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.solver import Fit, Kind, Prior, infer
from reflectornn.retrieval.stack_fit import StackProblem, fit_hidden, fit_stated
from reflectornn.retrieval.stated import StatedStack

LEVEL_SPREAD, COLOUR_SPREAD, FLAW_SPREAD = 0.012, 1e-3, 1e-3
# Logs of a variance over that of a typical step:
GOOD_BASELINE, BORROWED_BASELINE = -6.0, 3.0  # the error of a baseline
BESIDE_LINES = 1.0  # the free-form part of a film that has no baseline
BASELINE_IN_DOUBT = 0.006  # a correction this large is reason to try the baseline as borrowed
EVIDENCE_SLACK = 12.0  # sets of lines that give the same film differ in surprise by about this
SKEW, LARGEST_SKEW = 0.8, 2.5  # the share of the first-order bias removed, and its limit in deviations
BLUR = 0.06  # of a line's energy
WITNESS_WEIGHT = 0.5  # the surprise of a quick track is rougher than that of the first fit
WORTH_FOLLOWING = 90.0  # in surprise, behind the best film
RIVAL_MARGIN = 12.0  # in surprise: a solution this near the best cannot be ruled out


@dataclass(frozen=True)
class Calibration:
    measurement: Measurement
    fit: Fit
    rival_index: Array | float = 0.0  # how far rival films lie from this one
    rival_slope: Array | float = 0.0  # by what share rival stacks would read a change differently

    @property
    def model(self) -> Model:
        return self.measurement.model


def calibrate(
    setup: Setup, frame: Frame, proposer: Proposer | None, witnesses: Sequence[Frame]
) -> Calibration:
    """`witnesses` are the states that follow, if they are known yet. They tell rival films apart."""
    if setup.baseline is None:
        return _without_baseline(setup, frame, witnesses)
    eps, energy = setup.baseline**2, HC / setup.wavelength
    surroundings: StatedStack | HiddenStack
    if setup.stack is None:
        surroundings, stacks = fit_hidden(setup.wavelength, frame, setup.baseline, proposer)
    else:
        surroundings = StatedStack(setup.stack, setup.na, eps)
        stacks = [fit_stated(StackProblem(surroundings, frame, eps, setup.relative))]
    model = Model(
        surroundings, FilmModel.of(energy, fit_table(energy, eps), eps), setup.relative, setup.vary_thickness
    )
    measurement = Measurement(model, *frame)
    prior = first_prior(model, GOOD_BASELINE)
    fit = _fit_all(measurement, prior, stacks[0], 12, model.film.first_lines)
    if _departure(model, fit, prior) > BASELINE_IN_DOUBT:
        # A line that lies farther from its place than its own width finds the way there only if blurred.
        borrowed, given = first_prior(model, BORROWED_BASELINE), model.film.first_lines
        others = [_fit_all(measurement, borrowed, stacks[0], 20, x) for x in (given, blurred(given, BLUR))]
        fit = _unbiased(measurement, min(fit, *others))
    best, *rivals = (
        surroundings.see(stack.unknowns[:-2], eps).by_eps
        for stack in stacks
        if stack.surprise < stacks[0].surprise + RIVAL_MARGIN
    )
    apart = [np.linalg.norm(rival - best) / (np.linalg.norm(best) + 1e-30) for rival in rivals]
    # Under a hidden stack, a layer on top of the film passes for an error of the baseline.
    uncorrected = abs(model.index(fit.unknowns) - setup.baseline) if setup.stack is None else 0.0
    return Calibration(measurement, fit, uncorrected, min(max(apart, default=0.0), 1.0))


def _without_baseline(setup: Setup, frame: Frame, witnesses: Sequence[Frame]) -> Calibration:
    assert setup.stack is not None
    surroundings, energy = StatedStack(setup.stack, setup.na, None), HC / setup.wavelength
    stack = None if frame.bare is None else fit_stated(StackProblem(surroundings, frame, None))
    unknowns = surroundings.mean if stack is None else stack.unknowns[:-2]
    bare = (
        np.maximum(surroundings.see(unknowns, None).spectrum, 1e-6)
        if setup.relative
        else np.ones(len(energy))
    )

    def responder(pixels: Array) -> Callable[[Array], tuple[Array, Array]]:
        respond, nm = surroundings.settled(unknowns, pixels), float(np.exp(unknowns[0]))

        def as_measured(eps: Array) -> tuple[Array, Array]:
            reflectance, slope, _ = respond(eps, nm)
            return reflectance / bare[pixels], slope / bare[pixels]

        return as_measured

    solutions = []
    for parameters in search_films(energy, frame.spectrum, responder):
        solution = _from_lines(setup, surroundings, frame, stack, parameters)
        fitted = solution.fit.unknowns[solution.model.sample][: len(parameters)]
        if len(plausible := resolved(fitted, energy)) < len(fitted):
            solution = _from_lines(setup, surroundings, frame, stack, plausible)
        solutions.append(solution)
    least = min(x.fit.surprise for x in solutions)
    solutions = [x for x in solutions if x.fit.surprise < least + WORTH_FOLLOWING]
    surprises = np.array([x.fit.surprise for x in solutions])
    if len(solutions) > 1:
        surprises += [WITNESS_WEIGHT * _surprise_of_later(x, witnesses) for x in solutions]
    # Surprises are known only to the slack. Fewer lines decide a near tie, or else rounding would.
    chosen = np.argmin(surprises + [EVIDENCE_SLACK * (len(x.model.film.first_lines) // 4) for x in solutions])
    indices = np.array([x.model.index(x.fit.unknowns) for x in solutions])
    odds = np.exp((surprises.min() - surprises) / EVIDENCE_SLACK)
    apart = np.sqrt(np.average(abs(indices - indices[chosen]) ** 2, 0, odds))
    return replace(solutions[chosen], rival_index=apart)


def _from_lines(
    setup: Setup, surroundings: StatedStack, frame: Frame, stack: Fit | None, parameters: Array
) -> Calibration:
    energy = HC / setup.wavelength
    model = Model(surroundings, FilmModel.of(energy, parameters, None), setup.relative)
    prior, of_lines = first_prior(model, BESIDE_LINES), np.arange(len(parameters)) + model.sample.start
    prior.mean[of_lines], spread = line_prior(len(parameters) // 4, energy)
    prior.covariance[of_lines, of_lines] = spread**2
    # An unknown film can explain what a wrong stack would, so only a bare spectrum may loosen it.
    held = slice(0, 1) if frame.bare is not None else model.stack
    prior.kinds = [x._replace(spread=0.1) if x.place.stop <= held.stop else x for x in prior.kinds]
    prior.kinds.append(unseen_absorption(model.film, model.sample.start))
    measurement = Measurement(model, *frame)
    return Calibration(measurement, _fit_all(measurement, prior, stack, 25, parameters))


def _surprise_of_later(calibration: Calibration, frames: Sequence[Frame]) -> float:
    """A wrong film can fit one spectrum, but needs odd changes to follow the next."""
    model, fit, total = calibration.model, calibration.fit, 0.0
    belief = tracking.Belief.at_rest(model, fit.unknowns, fit.root @ fit.root.T)
    for frame in frames:
        prior = tracking.predict(model, belief, False, belief.pace)
        fit = infer(Measurement(model, frame.spectrum, None), prior, prior.mean, 12)
        belief, total = tracking.update(model, belief, fit, belief.pace), total + fit.surprise
    return min(total, 1e12)


def first_prior(model: Model, film_error: float) -> Prior:
    """What is believed before any spectrum is seen."""
    surroundings, film, lamp = model.surroundings, model.film, model.colour.start
    mean, covariance = np.zeros(model.size), np.zeros((model.size, model.size))
    mean[model.stack], mean[model.sample] = surroundings.mean, film.start
    covariance[model.stack, model.stack] = surroundings.covariance
    covariance[model.gains, model.gains] = GAIN_SPREAD**2 * np.eye(2)
    covariance[lamp, lamp] = LEVEL_SPREAD**2
    # Where the film is free to move, it must do the explaining, and not a flaw of the optics.
    flaw_spread = 1.5 if film_error == GOOD_BASELINE else 0.5
    errors = kinds_of_change(film, film.start, model.sample.start)
    kinds = [
        *surroundings.kinds(),
        Kind(
            "colour",
            slice(lamp + 1, model.colour.stop),
            COLOUR_SPREAD**2 * np.eye(COLOUR_TERMS - 1),
            spread=1.5,
        ),
        Kind("flaw", model.flaw, FLAW_SPREAD**2 * np.eye(FLAW_TERMS), spread=flaw_spread),
        *(kind._replace(spread=1.0) for kind in errors),
    ]
    return Prior(mean, covariance, kinds, {kind.name: film_error for kind in errors})


def _departure(model: Model, fit: Fit, prior: Prior) -> float:
    """By what share the fit had to bend the baseline or the optics."""
    given, flaw = model.index(prior.mean), model.flaws @ fit.unknowns[model.flaw]
    return float(np.linalg.norm(model.index(fit.unknowns) - given) / np.linalg.norm(given) + flaw.std())


def _unbiased(measurement: Measurement, fit: Fit) -> Fit:
    """Moves a fit from the posterior's peak toward its mean.

    The peak favours samples that are sensitive to the film, since in them a smaller correction of
    the baseline explains the same spectrum. It makes the film too thick and too faint.
    """
    skew, prior = SKEW * measurement.skew(fit), fit.prior.fixed(fit.log_weights)
    skew *= min(1, LARGEST_SKEW / (np.linalg.norm(skew @ fit.root) + 1e-30))
    return infer(measurement, Prior(prior.mean - prior.covariance @ skew, prior.covariance), fit.unknowns, 5)


def _fit_all(measurement: Measurement, prior: Prior, stack: Fit | None, iterations: int, lines: Array) -> Fit:
    model = measurement.model
    start, weights = prior.mean.copy(), prior.centre.copy()
    start[model.sample][: len(lines)] = lines
    if stack is not None:
        start[: model.gains.stop], weights[: len(stack.log_weights)] = stack.unknowns, stack.log_weights
    return infer(measurement, prior, start, iterations, weights)
