"""Fits the stack alone, under a film that is taken as known. It is quick, so many starts can be tried."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.linalg import block_diag

from reflectornn.arrays import Array
from reflectornn.networks.inference import Proposer
from reflectornn.retrieval.hidden import HiddenStack
from reflectornn.retrieval.mirror_search import search_mirrors
from reflectornn.retrieval.model import GAIN_SPREAD, see
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.solver import Fit, Prior, Trial, infer
from reflectornn.retrieval.surroundings import Surroundings

FIRST_STARTS, ALL_STARTS, FINALISTS = 6, 9, 2
MISFIT_TO_SEARCH_ON = 0.25  # of the noise
OUT_OF_THE_RUNNING = 150  # in surprise, after a rough fit


@dataclass(frozen=True)
class StackProblem:
    """The unknowns are the stack's, then the log gains of the spectrum and of the bare spectrum."""

    surroundings: Surroundings
    frame: Frame
    film: Array | None  # None: fit the bare spectrum alone
    relative: bool = False

    def __call__(self, unknowns: Array) -> Trial:
        seen = [
            None if self.film is None else see(self.surroundings, unknowns[:-2], self.film, self.relative),
            None if self.frame.bare is None else self.surroundings.see(unknowns[:-2], None),
        ]
        parts = [
            (measured.values, np.exp(np.clip(unknowns[-2:] @ own, -9, 9)), one, own)
            for measured, one, own in zip(self.frame, seen, np.eye(2), strict=True)
            if measured is not None and one is not None
        ]

        def jacobian() -> tuple[slice, Array]:
            blocks = [
                gain * np.hstack([one.by_unknown(), np.outer(one.spectrum, own)])
                for _, gain, one, own in parts
            ]
            return slice(None), np.vstack(blocks)

        return Trial(
            np.concatenate([values - gain * one.spectrum for values, gain, one, _ in parts]), jacobian
        )

    def noise(self, residual: Array) -> Array:
        used = [
            x for x in (None if self.film is None else self.frame.spectrum, self.frame.bare) if x is not None
        ]
        return np.concatenate(
            [x.spread(part) for x, part in zip(used, np.split(residual, len(used)), strict=True)]
        )

    def misfit(self, fit: Fit) -> float:
        """What a fit leaves of the spectrum with the film, as a share of its noise."""
        spectrum = self.frame.spectrum
        return spectrum.misfit(self(fit.unknowns).residual[: len(spectrum.values)]) / float(
            np.median(spectrum.noise)
        )

    def prior(self) -> Prior:
        surroundings = self.surroundings
        covariance = block_diag(surroundings.covariance, GAIN_SPREAD**2 * np.eye(2))
        return Prior(np.r_[surroundings.mean, 0, 0], covariance, surroundings.kinds())


def fit_stated(problem: StackProblem) -> Fit:
    prior = problem.prior()
    return infer(problem, prior, prior.mean, 10)


def fit_hidden(
    wavelength: Array, frame: Frame, baseline: Array, proposer: Proposer | None
) -> tuple[HiddenStack, list[Fit]]:
    """The likeliest mirrors and thicknesses, the best first. Few starts are tried if they fit well."""
    assert frame.bare is not None
    stack = HiddenStack(wavelength)
    bare = frame.bare.values

    def starts() -> Iterator[Array]:
        if proposer and proposer.stack:
            film_nm, mirror = proposer.stack
            yield stack.unknowns(film_nm, stack.amplitudes(mirror, 0.1))
        yield from search_mirrors(stack, baseline, frame.spectrum.values, bare, ALL_STARTS)

    problem = StackProblem(stack, frame, baseline**2)
    prior = problem.prior()
    unweighed = prior.fixed(prior.centre)

    def roughly(some: Iterable[Array]) -> list[Fit]:
        return [infer(problem, unweighed, np.r_[start, 0, 0], 8) for start in some]

    waiting = starts()
    rough = roughly(islice(waiting, 1 if proposer and proposer.stack else FIRST_STARTS))
    fits = _finish(problem, stack, rough)
    if problem.misfit(fits[0]) < MISFIT_TO_SEARCH_ON:
        return stack, fits
    focused = HiddenStack(wavelength, focused=True)
    blurred = _finish(replace(problem, surroundings=focused), stack, rough + roughly(waiting))
    return (focused, blurred) if blurred[0] < fits[0] else (stack, fits)


def _finish(problem: StackProblem, stack: HiddenStack, rough: list[Fit]) -> list[Fit]:
    """Finishes the best rough fits that differ from each other."""
    finalists = [min(rough)]
    for fit in sorted(rough):
        is_new = all(
            abs(stack.mirror(fit.unknowns) - stack.mirror(x.unknowns)).mean() > 0.01 for x in finalists
        )
        if (
            is_new
            and len(finalists) < FINALISTS
            and fit.surprise < finalists[0].surprise + OUT_OF_THE_RUNNING
        ):
            finalists.append(fit)
    return sorted(infer(problem, problem.prior(), fit.unknowns, 15) for fit in finalists)
