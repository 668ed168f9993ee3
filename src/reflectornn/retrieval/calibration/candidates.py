"""Fits each kind of film to the first state, when there is no baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Component, Prior
from reflectornn.estimation.solver import Fit
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.clear import INDEX, Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.measurement import Frame
from reflectornn.model.model import Model
from reflectornn.model.sample.omissions import SPREAD
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import StatedStack
from reflectornn.model.sample.thickness import USUAL_ERROR
from reflectornn.optics.sampled import SampledStack
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration import families
from reflectornn.retrieval.calibration.calibration import (
    Calibration,
    errors_of_film,
    first_prior,
    fit_from,
    needs_large_flaws,
    or_with_faded_ends,
    with_omission,
)
from reflectornn.retrieval.calibration.omissions import (
    BACK_SIDE,
    FRINGED,
    UNEVEN,
    Omission,
    possible_omissions,
)
from reflectornn.retrieval.calibration.stacks import fit_bare
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.random_lines import search_films
from reflectornn.retrieval.starts.thickness_scan import ThicknessScan

SHEET_NM = 2.0  # of a thinner film, only thickness x (eps - 1) is measured
CLEAR_STARTS, OTHER_INDICES, SAME_INDEX = 5, (0.88, 1.13), 0.004
FITS, HOPELESS = 0.4, 3.0  # misfits beyond the noise, as a share of it
FAR_OFF = 3.0  # the log weight of a nominal thickness that is no guide
LARGE_SPREAD = 0.06
LINES_FIT = 2.0  # chi-squared for each point
BESIDE_LINES, BESIDE_CLEAR = 1.0, -2.0  # the log weight of the free-form part


class Candidates:
    def __init__(self, setup: Setup, frame: Frame) -> None:
        assert setup.stack is not None
        stack = with_sheet_fixed(setup.stack)
        self.setup, self.frame, self.term = setup, frame, Clear(setup.energy)
        # Fringes fix a clear film's thickness. An absorbing film can trade it for its index.
        self.sample, loose = (StatedStack(stack, setup.na, None, x) for x in (False, True))
        self.as_clear = setup.measurement(frame, loose, self.term.as_film())
        self.stated = next(x for x in self.sample.thicknesses if x.name == THICKNESS)
        self.point, self.weights = fit_bare(self.as_clear)

    def all(self) -> list[Calibration]:
        """Return fits of the kind of film that was named, or else of each kind that could be the simplest."""
        named, clear = self.setup.dispersion, self._clear_films()
        if named != "auto":
            return clear if named == "clear" else self._absorbing_films(clear)
        best = clear[0]
        misfit = best.measurement.misfit(best.fit.point)
        is_plain = misfit < FITS and _has_fringes(self.setup, best) and not needs_large_flaws(best.fit)
        nearly = [nearly_clear(self.setup, best)] if misfit < HOPELESS else []
        return [*clear, *nearly, *([] if is_plain else self._absorbing_films(clear))]

    def _clear_films(self) -> list[Calibration]:
        """Return the fits of a clear film, the likeliest first."""
        measurement = self.as_clear
        prior = first_prior(measurement.model, self.term.components())
        starts = ThicknessScan(measurement, self.point).clear_starts(self.term, CLEAR_STARTS)
        fits = sorted(fit_from(measurement, prior, start, 20, self.weights) for start in starts)
        fits[0] = or_with_faded_ends(measurement, fits[0])
        # The fringes' depth can be the same at two indices, which may lie too close for the scan to part.
        point, to_raw = fits[0].point, prior.layout.blocks[THICKNESS].transform.raw
        for factor in OTHER_INDICES * (measurement.misfit(point) < HOPELESS):
            start = {
                INDEX: np.log(np.maximum(point[INDEX] * factor, 1.02)),
                THICKNESS: to_raw(point[THICKNESS] / factor),
            }
            fits.append(fit_from(measurement, prior, point.named() | start, 20, fits[0].weights))
        found = list[Fit]()
        for fit in sorted(fits):
            if all(abs(fit.point.raw(INDEX) - x.point.raw(INDEX)) > SAME_INDEX for x in found):
                found.append(fit)
        best, *others = (Calibration(measurement, fit) for fit in found)
        others += self._with_omissions(best)
        if measurement.misfit(best.fit.point) > HOPELESS and UNEVEN in self._possible(best):
            # Damped fringes can lead a fit far astray, so they are scanned for too.
            damped = ThicknessScan(measurement, self.point, spread=LARGE_SPREAD).clear_starts(self.term, 2)
            others += [with_omission(best, UNEVEN, x | {SPREAD: np.log([LARGE_SPREAD])}) for x in damped]
        return sorted([best, *others], key=lambda x: x.deviance)

    def _possible(self, solution: Calibration) -> list[Omission]:
        return possible_omissions(self.setup, solution.index, solution.fit.point.number(THICKNESS))

    def _with_omissions(self, solution: Calibration) -> list[Calibration]:
        """Refit with each possible omission.

        A spread of thickness damps fringes as absorption does, so it is tried only for a clear film.
        """
        possible = self._possible(solution)
        offered = (BACK_SIDE, UNEVEN) if solution.model.film.kind == "clear" else (BACK_SIDE,)
        return [with_omission(solution, x, self._start_for(solution, x)) for x in offered if x in possible]

    def _start_for(self, solution: Calibration, omission: Omission) -> dict[str, Array]:
        """Return a start for a refit. A back side dilutes a sheet's contrast, so its lines start stronger."""
        point, model = solution.fit.point, solution.model
        if lines.LINES not in model.layout or point.number(THICKNESS) >= SHEET_NM:
            return point.named()
        other = model.with_sample(omission.applied(self.sample))
        plain, diluted = (
            rms(x.signal(SPECTRUM, at, solution.index**2).values - x.without_film(at))
            for x, at in ((model, point), (other, other.layout.point(point.named())))
        )
        return point.named() | {lines.LINES: lines.scaled(point[lines.LINES], plain / (diluted + 1e-12))}

    def is_beyond(self, solution: Calibration) -> bool:
        low, high = self.stated.ends
        return not low <= solution.fit.point.number(THICKNESS) <= high

    def _absorbing_films(self, clear: Sequence[Calibration]) -> list[Calibration]:
        setup, named = self.setup, self.setup.dispersion
        flat = [(float(np.mean(x.index.real**2)), x.fit.point.number(THICKNESS)) for x in clear[:3]]
        measurement = setup.measurement(self.frame, self.sample, self.as_clear.model.film)
        solutions: list[Calibration] = []
        stated, only_carriers = self.stated, named == "conductor"
        first = stated.ends if isinstance(stated.nm, tuple) else (stated.nm, stated.nm)
        found = search_films(measurement, self.point, first, flat, only_carriers)
        if found[0].misfit > LINES_FIT and first != stated.ends:  # a nominal thickness may be far off
            found += search_films(measurement, self.point, stated.ends, flat, only_carriers)[:2]
        for parameters, nm, _ in found:
            simple = families.simple_kinds(parameters, setup.energy) * (not solutions)
            kinds = ["free", *simple] if named == "auto" else [named]
            solutions += [self._from_lines(parameters, nm, kind) for kind in kinds]
        best, *others = sorted(solutions, key=lambda x: x.fit)
        best = replace(best, fit=or_with_faded_ends(best.measurement, best.fit))
        return [best, *others, *self._if_far_off(best), *self._with_omissions(best)]

    def _if_far_off(self, solution: Calibration) -> list[Calibration]:
        """Refit the same film, assuming that its nominal thickness is far off."""
        fit = solution.fit
        if THICKNESS not in fit.weights or THICKNESS in fit.prior.expected:
            return []
        prior = replace(fit.prior, expected={**fit.prior.expected, THICKNESS: FAR_OFF})
        weights = fit.weights | {THICKNESS: FAR_OFF}
        return [replace(solution, fit=fit_from(solution.measurement, prior, fit.point.named(), 25, weights))]

    def _from_lines(self, parameters: Array, nm: Array, kind: str) -> Calibration:
        film, start = families.of_lines(self.setup, parameters, kind)
        measurement = self.setup.measurement(self.frame, self.sample, film, shifts=False)
        model, thickness = measurement.model, measurement.model.layout.blocks[THICKNESS]
        start = self.point.named() | start | {THICKNESS: thickness.transform.raw(nm)}
        prior = prior_of_lines(self.setup, model, start)
        if thickness.transform is POSITIVE and abs(start[THICKNESS] - thickness.mean) > 3 * USUAL_ERROR:
            prior = replace(prior, expected={**prior.expected, THICKNESS: FAR_OFF})
        # An unknown film can explain what a wrong stack would, so only a bare spectrum may loosen it.
        held = {THICKNESS} if BARE in self.frame else {x.name for x in self.sample.components()}
        prior = replace(
            prior, components=[x._replace(spread=0.1) if x.name in held else x for x in prior.components]
        )
        fit = fit_from(measurement, prior, start, 25, self.weights)
        fitted = fit.point[lines.LINES]
        if len(plausible := lines.resolved(fitted, self.setup.energy)) < len(fitted) and kind != "conductor":
            return self._from_lines(plausible, nm, kind)
        return Calibration(measurement, fit)


def _has_fringes(setup: Setup, clear: Calibration) -> bool:
    return (clear.index.real * clear.fit.point.number(THICKNESS) / setup.wavelength).max() > FRINGED


def with_sheet_fixed(stack: SampledStack) -> SampledStack:
    nm = stack.stated_nm[stack.film_at or 0]
    return stack.restated((nm, nm)) if not isinstance(nm, tuple) and nm < SHEET_NM else stack


def nearly_clear(setup: Setup, clear: Calibration) -> Calibration:
    """Refit a clear film with a small free-form part, which shows how much absorption could be hidden."""
    term, start = Clear(setup.energy), clear.fit.point.named()
    model = clear.model.with_film(Film(setup.energy, [term, setup.free_form()]))
    components, expected = errors_of_film(model.film, model.layout.point(start), BESIDE_CLEAR)
    components = [x._replace(most=0.0) for x in components]
    prior = first_prior(model, [*term.components(), *components], expected)
    measurement = replace(clear.measurement, model=model)
    return replace(
        clear, measurement=measurement, fit=fit_from(measurement, prior, start, 15, clear.fit.weights)
    )


def able_to_change(setup: Setup, solution: Calibration) -> Calibration:
    """Let a film that starts clear absorb in later states, unless the user named its kind."""
    if setup.dispersion != "auto" or solution.model.film.kind != "clear":
        return solution
    term, fit = Clear(setup.energy), solution.fit
    model = solution.model.with_film(Film(setup.energy, [term, setup.free_form()], kind="clear"))
    measurement = replace(solution.measurement, model=model)
    wider = fit_from(measurement, first_prior(model, term.components()), fit.point.named(), 1, fit.weights)
    return replace(
        solution, measurement=measurement, fit=replace(wider, deviance=fit.deviance, converged=fit.converged)
    )


def prior_of_lines(setup: Setup, model: Model, start: Mapping[str, Array]) -> Prior:
    """Return the prior for a film of unknown lines and a free-form part."""
    return first_prior(model, *beside_lines(setup, model.whole, model.layout.point(start), model.film), 0.5)


def beside_lines(
    setup: Setup, film: Film, point: Point, seen: Film | None = None
) -> tuple[list[Component], dict[str, float]]:
    """Return the free-form part's components and log weights. `seen` is the film on the first channel."""
    components, expected = errors_of_film(seen or film, point, BESIDE_LINES)
    return [*components, setup.free_form().unseen_absorption(film.permittivity(point))], expected
