"""Fits the stack alone, under a film that is taken as known. It is quick, so many starts can be tried."""

from dataclasses import dataclass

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

SEARCHED_STARTS, SEARCHED_BESIDE_NETWORK, FINALISTS = 7, 3, 2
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
                gain * np.hstack([one.by_unknown, np.outer(one.spectrum, own)]) for _, gain, one, own in parts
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

    def prior(self) -> Prior:
        surroundings = self.surroundings
        covariance = block_diag(surroundings.covariance, GAIN_SPREAD**2 * np.eye(2))
        return Prior(np.r_[surroundings.mean, 0, 0], covariance, surroundings.kinds())


def fit_stated(problem: StackProblem) -> Fit:
    prior = problem.prior()
    return infer(problem, prior, prior.mean, 10)


def fit_hidden(stack: HiddenStack, frame: Frame, baseline: Array, proposer: Proposer | None) -> list[Fit]:
    """The likeliest mirrors and thicknesses, the best first."""
    assert frame.bare is not None
    problem = StackProblem(stack, frame, baseline**2)
    prior = problem.prior()
    keep = SEARCHED_STARTS if proposer is None else SEARCHED_BESIDE_NETWORK
    starts = search_mirrors(stack, baseline, frame.spectrum.values, frame.bare.values, keep)
    if proposer is not None:
        starts.append(np.r_[np.log(proposer.film_nm), stack.amplitudes(proposer.mirror, 0.1)])
    unweighed = prior.fixed(prior.centre)
    rough = sorted(infer(problem, unweighed, np.r_[start, 0, 0], 8) for start in starts)
    finalists = rough[:1]
    for fit in rough[1:]:
        mirror = stack.mirror(fit.unknowns[1:-2])
        is_new = all(abs(mirror - stack.mirror(other.unknowns[1:-2])).mean() > 0.01 for other in finalists)
        if is_new and len(finalists) < FINALISTS and fit.surprise < rough[0].surprise + OUT_OF_THE_RUNNING:
            finalists.append(fit)
    return sorted(infer(problem, prior, fit.unknowns, 15) for fit in finalists)
