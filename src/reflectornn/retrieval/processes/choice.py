"""Decides which process, if any, explains a run."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import frame_doubts, rms, unlike
from reflectornn.retrieval.calibration.calibration import MISSES
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.processes.growth import solve_growth
from reflectornn.retrieval.processes.key_frames import LEAP, KeyFrames
from reflectornn.retrieval.processes.known_film import solve_calibrated_film, solve_known_film
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.swelling import solve_swelling
from reflectornn.retrieval.processes.transition import Transition
from reflectornn.retrieval.processes.unknown_film import likeliest
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.direct_fits import NOTABLE
from reflectornn.retrieval.tracking.physics_method import PhysicsFollower
from reflectornn.retrieval.tracking.stimulus import Course

MUCH_SWELLING = 0.08  # in the log of the thickness
MOSTLY, LEFT_OVER = 0.8, 0.12  # of the key frames; of the change of their spectra
FEWEST_FOR_PHASES = 6  # key frames
LARGE_CHANGE = 0.06  # of n + ik
SIMPLE, NOT_SIMPLE = 0.02, 0.1  # the share of a change that is odd
CLEARLY_LIKELIER, DECISIVE, AS_LIKELY, HOPELESS = 50.0, 300.0, 150.0, 400.0  # in deviance
AGREES, RIVAL_SHARE = 3.0, 0.25  # in the deviations of tracking; the most of the odds that it gets


def with_one_index(
    setup: Setup, frames: KeyFrames, earlier: Solution | None = None, hurried: bool = False
) -> Solution:
    """Solve for a film of constant n and k. `earlier` solved fewer frames, and a live run is `hurried`."""
    try:
        if setup.baseline is not None:
            return solve_known_film(setup, frames)
        if setup.vary_thickness:
            return solve_growth(setup, frames, earlier, hurried)
        return solve_calibrated_film(Start(setup, frames.first.frame), frames)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise InputError(f"The spectra cannot be fitted: {error}. Check them and the stack.") from None


def as_swelling(start: Start, frames: KeyFrames) -> Solution | None:
    """Return a solution as a swelling film, or None if swelling does not explain the frames.

    Free tracking would let a film that swells a lot jump to the wrong fringe. So such a film is kept as
    swelling even if some of its spectra stay unexplained, and those states are not trusted.
    """
    if not start.setup.vary_thickness or THICKNESS not in start.model.layout:
        return None
    try:
        solution = solve_swelling(start.setup, start.calibration, frames)
    except ArithmeticError, np.linalg.LinAlgError:
        return None
    best, good, first = solution.best, solution.good, start.calibration
    noise = max(MISSES, 1.2 * first.measurement.misfit(first.fit.point))
    if len(good) > MOSTLY * len(best.keys) and not solution.doubts and best.misfits[good].max() <= noise:
        return solution
    spectra = [x.spectrum for x in best.keys]
    left = best.misfits * [np.median(x.noise) for x in spectra]
    changes = [unlike(x, spectra[best.starting].values) for x in spectra]
    is_mostly_swelling = np.quantile(left, MOSTLY) < LEFT_OVER * np.quantile(changes, MOSTLY)
    return solution if is_mostly_swelling and np.quantile(abs(best.amounts), MOSTLY) > MUCH_SWELLING else None


def may_be_two_phases(start: Start, tracked: Estimate) -> bool:
    """Whether a change is large, and not of a kind that lines and carriers simply make.

    Tracking finds the least change that fits, so a large one of the spectrum counts too. Of a very large
    change, even a small odd share is more than noise would leave.
    """
    change = rms(tracked.index - start.index) / rms(start.index)
    first, now = start.first.modelled, tracked.modelled
    shows = rms(now - first * (first @ now) / (first @ first + 1e-30)) > LEAP * rms(now)
    return (change > LARGE_CHANGE or shows) and (
        tracked.oddness > SIMPLE or tracked.oddness * change > NOTABLE
    )


def as_transition(start: Start, frames: KeyFrames, known: Array, hurried: bool = False) -> Solution | None:
    """Return two phases if they are about as likely as free tracking. `known` guesses the second's n + ik."""
    if frames.added < FEWEST_FOR_PHASES or start.doubts or start.method not in ("hybrid", "physics"):
        return None
    if start.is_sheet:  # its spectrum is linear in eps, so the path between two phases tells nothing more
        return None
    if len((frames := _on_the_film(start, frames)).kept) < FEWEST_FOR_PHASES:
        return None
    try:
        search = Transition(start.setup, start.calibration, frames)
        if not (fits := search.fits(known**2)):
            return None
        best = min(fits, key=lambda x: x.fit.deviance)
        deviance, tracked = _tracking(start, best)
        deviance += best.deviance_of_starting_frame()
        if best.fit.deviance > deviance + HOPELESS:
            return None
        best, rivals, odds = likeliest(start.setup, fits, hurried)
        gain, apart = deviance - best.fit.deviance, tracked.index - best.indices[best.amounts.argmax()]
        # An odd second phase can draw the spectra of lines that move, so a simple change counts for more.
        may_overrule = gain > (
            CLEARLY_LIKELIER if tracked.doubts or tracked.oddness > NOT_SIMPLE else DECISIVE
        )
        if not may_overrule and (gain < -AS_LIKELY or rms(apart) > AGREES * rms(tracked.deviation)):
            return None
        # Where tracking is as likely, what it found is a rival.
        of_tracking = abs(apart) * np.sqrt(RIVAL_SHARE * expit(-gain / CLEARLY_LIKELIER))
        solution = Solution(
            start.setup, best, rivals, odds, start.calibration.rival_index, of_change=of_tracking
        )
    except ArithmeticError, np.linalg.LinAlgError:
        return None
    return None if solution.doubts else solution


def _on_the_film(start: Start, frames: KeyFrames) -> KeyFrames:
    """Drop the frames where the beam slipped off the film. They would look like a second phase of air."""
    at, kept = frames.kept.index(frames.first), {frames.first}
    for leg in (frames.kept[at + 1 :], frames.kept[:at][::-1]):
        last = frames.first
        for key in leg:
            if not frame_doubts(key.spectrum, last.spectrum, start.without_film):
                kept.add(last := key)
    return replace(frames, kept=tuple(x for x in frames.kept if x in kept))


def _tracking(start: Start, fit: SeriesFit) -> tuple[float, Estimate]:
    """Track the key frames. Return their deviance given the starting one, and the most changed estimate.

    The deviance is infinite if tracking cannot fit a frame that the process does.
    """
    total, stimulus, farthest = 0.0, np.array([x.stimulus for x in fit.keys]), start.first
    if not np.isfinite(stimulus).all():  # key frames are not evenly spaced
        stimulus = np.array([x.place for x in fit.keys], float)
    for leg in (range(fit.starting + 1, len(fit.keys)), range(fit.starting - 1, -1, -1)):
        follower = PhysicsFollower(start, 1, Course.of(stimulus[fit.starting], stimulus))
        for at in leg:
            before, estimate = follower.deviance, follower.update(fit.keys[at].frame, stimulus[at])
            total += follower.deviance - before or np.inf
            farthest = estimate if at == fit.amounts.argmax() else farthest
    return total, farthest
