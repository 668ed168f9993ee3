"""Fits the first state with no baseline. It finds the simplest kind of film that fits, and its rivals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.solver import finished
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.film import CHANGE
from reflectornn.model.instrument.chain import STRAY
from reflectornn.model.measurement import Frame
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.thickness import ROUGH
from reflectornn.retrieval.budget.trust import over_highest_index, rms
from reflectornn.retrieval.calibration.calibration import Calibration, needs_large_flaws
from reflectornn.retrieval.calibration.candidates import Candidates, able_to_change
from reflectornn.retrieval.calibration.omissions import FRINGED
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.steps import deviance_of_later

# In deviance:
SLACK, CLEAR_SLACK = 12.0, 3.0  # by which descriptions of one film differ; of a clear one
HANDICAPS = {"clear": 0.0, "gapped": 6.0, "conductor": 6.0, "free": 12.0}  # beside SLACK for each line
FAR_OFF = 10.0  # of a nominal thickness that is taken as no guide
BEYOND_SEARCH = 12.0  # of one that is off by more than is sought
AS_GOOD, WORTH_FOLLOWING = 6.0, 90.0  # behind the best film

FINALISTS = 5
MUCH_STRAY_LIGHT = 2.0  # its log weight
WITNESS_WEIGHT = 0.5  # the deviance of a quick track is rougher than that of the first fit
LIGHTEST_SOLID, POROSITY_SPREAD = 1.38, 0.22  # magnesium fluoride; of the log of n - 1
RARELY_HIGHER, HIGH_SPREAD = 0.8, 0.06  # a share of the highest index; of the log of n beyond it
ANY_FILM = 2.0  # the log weight of the free-form part of a film that lines only mimic
MANY_LINES = 7  # so many can draw any curve, and so also the fringes of quite another film
CLEAR_K, CLEAR_SHARE = 0.02, 0.35  # over n; of the window
FEW_LINES, NEARLY_PERFECT = 4, 0.003
UNCHECKED_FLAWS = 0.01  # with no bare spectrum to hold them, so much is fitted to a perfect instrument
OTHER_FILM = 0.03  # of n


def calibrate_without_baseline(setup: Setup, frame: Frame, witnesses: Sequence[Frame]) -> Calibration:
    """`witnesses` are the states that follow, if they are known yet. They tell rival films apart."""
    search = Candidates(setup, frame)
    solutions = sorted(search.all(), key=lambda x: x.deviance + handicap(x) + implausibility(setup, x.index))
    clear = next((x for x in solutions if x.model.film.kind == "clear"), None)
    solutions = [x for x in solutions[:FINALISTS] if x.deviance <= solutions[0].deviance + WORTH_FOLLOWING]
    solutions = [able_to_change(setup, replace(x, fit=finished(x.measurement, x.fit))) for x in solutions]
    deviances = [x.deviance for x in solutions] + WITNESS_WEIGHT * _later_deviances(solutions, witnesses)
    unpriced = deviances.copy()
    deviances += [BEYOND_SEARCH * search.is_beyond(x) + implausibility(setup, x.index) for x in solutions]
    priced = deviances + [handicap(x) for x in solutions]
    chosen = solutions[priced.argmin()]
    if chosen.model.film.kind == "clear":  # its few unknowns leave no slack
        fits_better = deviances < deviances[priced.argmin()] - AS_GOOD
        odds = np.maximum(np.exp((priced.min() - priced) / CLEAR_SLACK), 0.5 * fits_better)
    else:
        odds = np.exp((deviances.min() - deviances) / SLACK)
    # An instrument this flawed has flaws that the model lacks, and lines can pass them off as absorption.
    is_flawed = needs_large_flaws(chosen.fit) or chosen.fit.weights.get(STRAY, 0.0) > MUCH_STRAY_LIGHT
    if (
        is_flawed
        and clear
        and chosen.model.film.kind != "clear"
        and clear.measurement.misfit(clear.fit.point) < 1
    ):
        solutions, odds, unpriced = (
            [*solutions, clear],
            np.append(odds, odds.sum() / 3),
            np.append(unpriced, np.inf),
        )
    rivals = [at for at, x in enumerate(solutions) if x is not chosen]
    found = chosen.among([solutions[at] for at in rivals], odds[rivals] / max(odds[priced.argmin()], 1e-9))
    is_flawless, is_checked, is_few = (
        _flaws(chosen) < (NEARLY_PERFECT if BARE in frame else UNCHECKED_FLAWS),
        BARE in frame,
        chosen.line_count <= FEW_LINES,
    )
    # Lines may only mimic the film, and their stiffness would then seem to fix what one spectrum cannot.
    if chosen.model.film.kind != "clear" and not (is_flawless and is_checked and is_few):
        kinds = [x.name for x in chosen.fit.prior.components if x.family == CHANGE]
        found = found.no_surer_than({THICKNESS: ROUGH, **dict.fromkeys(kinds, ANY_FILM)})
        is_held = has_clear_fringes(chosen.index, chosen.fit.point.number(THICKNESS), setup.wavelength) or (
            is_flawless and (is_checked or is_few)
        )
        found = replace(found, may_mimic=chosen.line_count >= MANY_LINES or not is_held)
    return replace(
        found,
        passed_over=_passed_over(chosen, solutions, unpriced - unpriced[priced.argmin()]),
    )


def _later_deviances(solutions: Sequence[Calibration], witnesses: Sequence[Frame]) -> Array:
    """Return each solution's deviance of the later states, up to a constant. Twins are followed only once."""

    def are_twins(one: Calibration, other: Calibration) -> bool:
        return one.model is other.model and rms(one.index - other.index) < OTHER_FILM * rms(one.index)

    firsts = [next(at for at, x in enumerate(solutions) if x is y or are_twins(x, y)) for y in solutions]
    if not any(firsts):
        return np.zeros(len(solutions))
    found = {at: deviance_of_later(solutions[at].model, solutions[at].fit, witnesses) for at in set(firsts)}
    return np.array([found[at] for at in firsts])


def _flaws(solution: Calibration) -> float:
    """Return the sum of the rms colour error and the rms stray light, as fitted."""
    model, point, exposure = solution.model, solution.fit.point, solution.model.main.exposure
    colour = np.log(exposure.factor(point) / exposure.scale(point))
    return rms(colour) + rms(model.instrument.stray_light(point)[0])


def has_clear_fringes(index: Array, nm: float, wavelength: Array) -> bool:
    """Whether a film shows fringes where it is clear, which fix its thickness and index."""
    is_fringed = index.real * nm / wavelength > FRINGED
    return bool(np.mean(is_fringed & (index.imag < CLEAR_K * index.real)) > CLEAR_SHARE)


def _passed_over(chosen: Calibration, solutions: Sequence[Calibration], behind: Array) -> str:
    """Describe a different clear film that fits as well as the chosen one, or return an empty string."""
    index = chosen.index.real.mean()
    for rival, deviance in zip(solutions, behind, strict=True):
        if (
            rival.model.film.kind == "clear"
            and deviance < AS_GOOD
            and abs(rival.index.real.mean() / index - 1) > OTHER_FILM
        ):
            nm = rival.fit.point.number(THICKNESS)
            return (
                f"a clear film of n = {rival.index.real.mean():.2f} and {nm:.4g} nm. If that may be yours, "
                f"give a range of thickness that holds only it."
            )
    return ""


def implausibility(setup: Setup, index: Array) -> float:
    """Return the penalty in deviance for a film whose n is higher or lower than that of real films."""
    return (
        _porosity(index)
        + (max(np.log(over_highest_index(setup.wavelength, index) / RARELY_HIGHER), 0) / HIGH_SPREAD) ** 2
    )


def _porosity(index: Array) -> float:
    """Return the penalty in deviance for an n below any dense solid's. More porous films are rarer.

    On glass of index s, a film of n and one of s / n give the same fringes, and only this can choose.
    """
    lightest = max(float(abs(index).max()) - 1, 0.02)
    return (max(np.log((LIGHTEST_SOLID - 1) / lightest), 0) / POROSITY_SPREAD) ** 2


def handicap(solution: Calibration) -> float:
    """Return the penalty in deviance for a solution's kind of film, its lines and its other assumptions."""
    fit, total = solution.fit, HANDICAPS[solution.model.film.kind]
    if lines.LINES in solution.model.layout:
        total += SLACK * solution.line_count + lines.below_vacuum(fit.point[lines.LINES])
    return total + FAR_OFF * (THICKNESS in fit.prior.expected)
