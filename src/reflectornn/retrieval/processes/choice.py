"""Which process, if any, explains a run."""

from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.calibration.calibration import MISSES
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.processes.growth import solve_growth
from reflectornn.retrieval.processes.key_frames import KeyFrames
from reflectornn.retrieval.processes.known_film import solve_calibrated_film, solve_known_film
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.swelling import solve_swelling
from reflectornn.retrieval.processes.transition import Transition
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.physics_method import PhysicsFollower
from reflectornn.retrieval.tracking.stimulus import Course

MUCH_SWELLING = 0.08  # in the log of the thickness
FEWEST_FOR_PHASES = 5  # key frames
LARGE_CHANGE = 0.08  # of n + ik
CLEARLY_LIKELIER = 20.0  # in deviance
DEBUG: list = []


def with_one_index(setup: Setup, frames: KeyFrames, earlier: Solution | None = None) -> Solution:
    """`earlier` is a solution for fewer of these frames."""
    try:
        if setup.baseline is not None:
            return solve_known_film(setup, frames)
        if setup.vary_thickness:
            return solve_growth(setup, frames, earlier)
        return solve_calibrated_film(Start(setup, frames.first.frame), frames)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise InputError(f"The spectra cannot be fitted: {error}. Check them and the stack.") from None


def as_swelling(start: Start, frames: KeyFrames) -> Solution | None:
    """A film that swells by much is followed best as that, even if some of its spectrum is left over."""
    if not start.setup.vary_thickness or THICKNESS not in start.model.layout:
        return None
    try:
        solution = solve_swelling(start.setup, start.calibration, frames)
    except (ArithmeticError, np.linalg.LinAlgError):
        return None
    best, good = solution.best, solution.good
    if len(good) < 0.8 * len(best.keys) or solution.doubts:
        return None
    is_noise = best.misfits[good].max() <= max(
        MISSES, 1.2 * start.calibration.measurement.misfit(start.calibration.fit.point)
    )
    return solution if is_noise or np.ptp(best.amounts[good]) > MUCH_SWELLING else None


def as_transition(
    start: Start, frames: KeyFrames, known: Sequence[Array], widely: bool = True
) -> Solution | None:
    """Only if two phases are likelier than free tracking. `known` are guesses at the second one's n + ik."""
    if frames.added < FEWEST_FOR_PHASES or start.doubts:
        return None
    try:
        search = Transition(start.setup, start.calibration, frames)
        if not (rough := search.rough_phases([x**2 for x in known], widely)):
            return None
        solution = search.solution(rough)
        gain = _deviance_of_tracking(start, solution.best) - solution.best.deviance_of_later()
    except (ArithmeticError, np.linalg.LinAlgError):
        return None
    DEBUG.append(
        (
            np.round(gain),
            [round(x.cost, 2) for x in rough],
            solution.doubts,
            len(solution.good),
            len(solution.best.keys),
            solution.odds.round(2),
        )
    )
    return solution if gain > CLEARLY_LIKELIER and not solution.doubts else None


def _deviance_of_tracking(start: Start, fit: SeriesFit) -> float:
    """Of the same key frames. It is infinite if tracking cannot fit them all."""
    total, stimulus = 0.0, np.array([x.stimulus for x in fit.keys])
    for leg in (fit.keys[fit.starting + 1 :], fit.keys[: fit.starting][::-1]):
        follower = PhysicsFollower(start, 1, Course.of(stimulus[fit.starting], stimulus))
        for key in leg:
            before = follower.deviance
            follower.update(key.frame, key.stimulus)
            total += follower.deviance - before or np.inf
    return total
