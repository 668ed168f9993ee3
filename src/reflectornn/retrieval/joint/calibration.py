"""Finds the simplest film that explains the starting spectra of all channels, and its rivals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reflectornn.estimation.solver import finished
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.film import CHANGE, Film
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import EPS_FACTORS
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import MISSES, RIVAL_MARGIN, Calibration, fit_from
from reflectornn.retrieval.calibration.candidates import able_to_change
from reflectornn.retrieval.calibration.thickness_bars import nm_of_weights
from reflectornn.retrieval.calibration.with_baseline import ANOTHER_SAMPLE, EXACT_BY_CHANCE
from reflectornn.retrieval.calibration.without_baseline import (
    ANY_FILM,
    SLACK,
    WORTH_FOLLOWING,
    handicap,
    has_clear_fringes,
    implausibility,
)
from reflectornn.retrieval.joint.candidates import MOST_LEADERS, JointCandidates
from reflectornn.retrieval.joint.looks import Look
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.line_fitting import fit_table

FINALISTS, FINALISTS_OF_MANY = 4, 2
OPEN = 0.012  # of n + ik
OTHER_FILM, OTHER_THICKNESSES = 0.1, (0.78, 1.25)  # a share of n + ik; factors
# Splines and lines suit films of different branches unequally, so their deviances compare less well.
OTHER_BRANCH, LOOSER = 0.25, 3.0
ALIKE = 1.25  # the ratio of two thicknesses


def calibrate_jointly(looks: Sequence[Look], film: Setup) -> Calibration:
    """`film` is a setup on the film's wavelengths."""
    search, found = JointCandidates(looks, film), list[Calibration]()
    if film.baseline is not None:
        best, is_exact = _with_baseline(search, film)
        if is_exact:
            return _with_thickness_bars(best)
        found.append(best)  # a baseline that needs correcting may be worse than none

    def price(solution: Calibration) -> float:
        assumed = _repeats(solution) * handicap(solution)
        return solution.deviance + assumed + implausibility(looks[0].setup, solution.index)

    solutions = _finalists(sorted(search.without_baseline(), key=price))
    solutions = solutions[: FINALISTS_OF_MANY if len(looks) > MOST_LEADERS else FINALISTS]
    solutions = sorted((_finished(search.with_all_channels(x)) for x in solutions), key=price)
    if found and (not solutions or found[0].deviance < price(solutions[0])):
        return _with_thickness_bars(found[0])
    if not solutions:
        raise ArithmeticError("no film explains the channels")
    chosen, *rivals = solutions
    if chosen.model.film.kind == "clear":
        behind = [price(x) - price(chosen) for x in rivals]
    else:  # that a rival needs more lines does not make it wrong
        rivals += _at_other_thicknesses(looks, chosen)
        is_far = [rms(x.index - chosen.index) > OTHER_BRANCH * rms(chosen.index) for x in rivals]
        behind = [
            max(x.deviance - chosen.deviance, 0) / (LOOSER if far else 1)
            for x, far in zip(rivals, is_far, strict=True)
        ]
    odds = np.exp(-np.array(behind) / (SLACK * _repeats(chosen)))
    chosen = _with_thickness_bars(no_surer_where_open(chosen).among(rivals, odds))
    if chosen.model.film.kind != "clear" and _are_one_look(looks, chosen):
        chosen = replace(
            chosen,
            may_mimic=not has_clear_fringes(
                chosen.index, chosen.fit.point.number(THICKNESS), looks[0].setup.wavelength
            ),
        )
    return able_to_change(film, _with_lines(film, chosen))


def _repeats(solution: Calibration) -> float:
    """An error of the model repeats in every channel, so a line that takes it up gains more among many."""
    return max((len(solution.model.members) + 1) / MOST_LEADERS, 1.0)


def _finalists(solutions: Sequence[Calibration]) -> list[Calibration]:
    """Return the solutions near the best. Other films go before other descriptions of the best one."""
    near = [x for x in solutions if x.deviance <= solutions[0].deviance + WORTH_FOLLOWING]
    firsts = list[Calibration]()
    for solution in near:
        if all(rms(solution.index - x.index) > OTHER_FILM * rms(x.index) for x in firsts):
            firsts.append(solution)
    return firsts + [x for x in near if all(x is not y for y in firsts)]


def _at_other_thicknesses(looks: Sequence[Look], solution: Calibration) -> list[Calibration]:
    """A thin film trades its thickness for its eps along a curved valley, which a posterior does not see."""
    fit, layout, found = solution.fit, solution.model.layout, list[Calibration]()
    thicknesses = {x.thickness.name: x.thickness for x in looks if x.thickness.name in layout}
    if not thicknesses or rms(solution.deviation) < OPEN * rms(solution.index):
        return found
    free = np.ones(layout.size)
    free[layout.place(*thicknesses)] = 0
    for factor in OTHER_THICKNESSES:
        held = {
            name: x.block.transform.raw(np.clip(factor * fit.point[name], *x.ends))
            for name, x in thicknesses.items()
        }
        prior = replace(fit.prior, mean=layout.vector(held), covariance=fit.prior.covariance * free)
        found.append(
            replace(
                solution, fit=fit_from(solution.measurement, prior, fit.point.named() | held, 30, fit.weights)
            )
        )
    return found


def _with_thickness_bars(solution: Calibration) -> Calibration:
    known = {THICKNESS: solution.rival_nm, **solution.rival_nms}
    apart = {name: float(np.hypot(known[name], x)) for name, x in nm_of_weights(solution).items()}
    return replace(solution, rival_nm=apart.pop(THICKNESS), rival_nms=apart)


def _are_one_look(looks: Sequence[Look], solution: Calibration) -> bool:
    """Whether the channels are so alike that together they say no more than one."""
    nm = [solution.fit.point.number(x.thickness.name) for x in looks]
    return len({(x.setup.view, x.scopes[EPS_FACTORS]) for x in looks}) == 1 and max(nm) < ALIKE * min(nm)


def no_surer_where_open(solution: Calibration) -> Calibration:
    """Where the channels leave much open, it is only the stiffness of lines that seems to close it."""
    kinds = [x.name for x in solution.fit.prior.components if x.family == CHANGE]
    if not kinds or rms(solution.deviation) < OPEN * rms(solution.index):
        return solution
    return solution.no_surer_than(dict.fromkeys(kinds, ANY_FILM))


def _with_lines(film: Setup, solution: Calibration) -> Calibration:
    """A film that is all splines gets lines, which add nothing yet, so that they can shift and broaden."""
    whole, fit = solution.model.whole, solution.fit
    if not all(isinstance(x, FreeForm) for x in whole.terms):
        return solution
    parameters = fit_table(film.energy, whole.permittivity(fit.point))
    table = whole.table - lines.permittivity(parameters, film.energy)
    model = solution.model.with_film(
        Film(film.energy, [lines.Lines(film.energy, parameters, True), *whole.terms], table)
    )
    return replace(
        solution, measurement=replace(solution.measurement, model=model), fit=fit.within(model.layout)
    )


def _with_baseline(search: JointCandidates, film: Setup) -> tuple[Calibration, bool]:
    """Return the best fit with the baseline, and whether the baseline is this film's own and fits."""
    good, borrowed = (_finished(search.with_all_channels(x)) for x in search.with_baseline())
    good = replace(good, fit=good.fit.handicapped(EXACT_BY_CHANCE * film.is_borrowed))
    best, rival = sorted([good, borrowed], key=lambda x: x.deviance)
    odds = np.exp([(best.deviance - rival.deviance) / RIVAL_MARGIN])
    is_exact = best is good and not film.is_borrowed and best.measurement.misfit(best.fit.point) < MISSES
    return (best.no_surer_than(ANOTHER_SAMPLE) if film.is_borrowed else best).among([rival], odds), is_exact


def _finished(solution: Calibration) -> Calibration:
    return replace(solution, fit=finished(solution.measurement, solution.fit))
