"""Fits each kind of film to the starting spectra of several channels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import Prior
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.model.instrument.spectrometer import SHIFT
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration import families
from reflectornn.retrieval.calibration.calibration import (
    Calibration,
    first_prior,
    fit_from,
    or_with_faded_ends,
)
from reflectornn.retrieval.calibration.candidates import HOPELESS, nearly_clear, prior_of_lines
from reflectornn.retrieval.calibration.stacks import fit_bare, fit_mixtures
from reflectornn.retrieval.calibration.with_baseline import BORROWED_BASELINE, GOOD_BASELINE, baseline_prior
from reflectornn.retrieval.joint.looks import Look, joined
from reflectornn.retrieval.joint.rough_fits import Found
from reflectornn.retrieval.joint.search import POINTS, ROUGHNESS, RoughSearch
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.line_fitting import fit_table
from reflectornn.retrieval.starts.thickness_scan import Unknowns

MOST_LEADERS = 7  # channels that take part in the search
FINE_KNOTS, ITERATIONS, STACK_ITERATIONS = 70, 25, 4
CARRIERS_SHOW = 0.2  # their share of eps at the red end
FAR_BEHIND = 12.0  # times the best chi-squared. Stray light, which the search leaves out, does no more.
WORTH_LINES = 150.0  # in deviance, behind the best splines. Lines often gain 100 on them.
SLID = 0.03  # of n + ik
PRECISION = 4e-3  # to which lines must draw the splines' n + ik


class JointCandidates:
    """`film` is a setup on the film's wavelengths. A few channels lead the search, and the rest then join."""

    def __init__(self, looks: Sequence[Look], film: Setup) -> None:
        self._looks, self._film, self._leaders = looks, film, _leaders(looks)
        self._held: Unknowns = {}
        self._weights: dict[str, float] = {}
        for look in (x for x in reversed(self._leaders) if BARE in x.alone.frame and not x.repeats_bare):
            point, weights = fit_bare(look.alone)
            self._held |= look.joint_unknowns(point.named())
            self._weights = {} if look.prefix else weights
        for look in self._leaders:
            if any(look.scopes[x.name].owner + x.name not in self._held for x in look.sample.shares):
                self._held |= look.joint_unknowns(fit_mixtures(look.setup, look.alone))
        self.search = RoughSearch(self._leaders, self._held, film)
        self._sights = self.search.sights

    def without_baseline(self) -> list[Calibration]:
        """Return fits of the kind that was named, or else of each kind that could be the simplest."""
        if (named := self._film.dispersion) == "clear":
            return [self._of_clear(x) for x in self.search.clear_films([])]
        rough, found = self.search.any_films(), list[Calibration]()
        stacks = [self._under(x) for x in rough]
        free = sorted(map(self._of_splines, stacks), key=lambda x: x.deviance)
        seeds = [x for x in free if x.deviance < free[0].deviance + WORTH_LINES]
        # Splines can slide along a valley that lines would not.
        seeds += [x for x in stacks[:1] if all(rms(x.index - y.index) > SLID * rms(x.index) for y in seeds)]
        for solution in seeds:
            energy, eps = self._film.energy, solution.model.whole.permittivity(solution.fit.point)
            parameters = fit_table(energy, eps, precision=PRECISION)
            kinds = ["free", *_simple_kinds(parameters, energy) * (not found)] if named == "auto" else [named]
            found += [self._of_lines(parameters, solution, x) for x in kinds]
        if named != "auto":
            return found
        worst = FAR_BEHIND * min((x.cost for x in rough), default=np.inf) + 0.5
        rough_clear = self.search.clear_films(rough)
        clear = sorted((self._of_clear(x) for x in rough_clear if x.cost < worst), key=lambda x: x.deviance)
        if clear and clear[0].measurement.misfit(clear[0].fit.point) < HOPELESS:
            clear.append(nearly_clear(self._film, clear[0]))
        return [*clear, *found, *free]

    def with_baseline(self) -> list[Calibration]:
        """Return fits with the baseline as this film's own, and as another sample's."""
        assert self._film.baseline is not None
        eps, sights = self._film.baseline**2, self._sights
        measurement = joined(self._leaders, self._film.wavelength, families.around_baseline(self._film, eps))
        start = sights.unknowns(sights.likeliest_nm(eps))
        priors = [baseline_prior(measurement.model, x) for x in (GOOD_BASELINE, BORROWED_BASELINE)]
        return [self._fit(measurement, prior, start) for prior in priors]

    def with_all_channels(self, solution: Calibration) -> Calibration:
        fit = or_with_faded_ends(solution.measurement, solution.fit)
        if len(self._leaders) == len(self._looks):
            return replace(solution, fit=fit)
        whole, wavelength, known = solution.model.whole, self._film.wavelength, self._alike(fit.point.named())
        sights = Sights(self._looks, known, wavelength, POINTS, ROUGHNESS)
        start = sights.unknowns(sights.likeliest_nm(whole.permittivity(fit.point))) | known
        measurement = joined(self._looks, wavelength, whole)
        of_film = [x for x in fit.prior.components if x.blocks[0] in solution.model.film_blocks]
        prior = first_prior(measurement.model, of_film, fit.prior.expected, 0.5)
        most = {x.name: x.most for x in fit.prior.components}
        prior = replace(
            prior, components=[x._replace(most=most.get(x.name, x.most)) for x in prior.components]
        )
        return Calibration(measurement, fit_from(measurement, prior, start, ITERATIONS, fit.weights))

    def _alike(self, known: Unknowns) -> Unknowns:
        """Give each sample that was not fitted yet the layers of the first sample on its wafer."""
        guessed = {
            look.scopes[x.name].owner + x.name: known[of_wafer]
            for look in self._looks
            for x in look.sample.stated
            if x.name != THICKNESS and (of_wafer := look.scopes[x.name].pool + x.name) in known
        }
        return guessed | known

    def _of_clear(self, rough: Found) -> Calibration:
        term = Clear(self._film.energy)
        measurement = joined(self._leaders, self._film.wavelength, term.as_film())
        start = self.search.clear.unknowns(rough.white) | self._sights.unknowns(rough.nm)
        return self._fit(measurement, first_prior(measurement.model, term.components()), start)

    def _under(self, rough: Found) -> Calibration:
        """Fit the stacks and the instruments alone. While they miss, they would pull the film far off."""
        measurement = joined(self._leaders, self._film.wavelength, Film(self._film.energy, table=rough.eps))
        prior = _with_true_wavelengths(first_prior(measurement.model))
        return self._fit(measurement, prior, self._sights.unknowns(rough.nm), STACK_ITERATIONS)

    def _of_splines(self, rough: Calibration) -> Calibration:
        """Fit the film as splines, which are linear in eps and so converge where lines may not."""
        energy, eps = self._film.energy, rough.model.whole.permittivity(rough.fit.point)
        splines = FreeForm.of(energy, min(max(len(energy) // 4, FINE_KNOTS), len(energy) // 2))
        model = rough.model.with_film(Film(energy, [splines], 1.0))
        prior = _with_true_wavelengths(first_prior(model, splines.like(eps), model_error=0.5))
        start = rough.fit.point.named() | splines.unknowns_for(eps - 1)
        return self._fit(replace(rough.measurement, model=model), prior, start)

    def _of_lines(self, parameters: Array, free: Calibration, kind: str) -> Calibration:
        film, start = families.of_lines(self._film, parameters, kind)
        measurement = replace(free.measurement, model=free.model.with_film(film))
        known = {name: x for name, x in free.fit.point.named().items() if name not in free.model.film_blocks}
        prior = _with_true_wavelengths(prior_of_lines(self._film, measurement.model, start))
        # Flaws that grew to stand in for what splines cannot draw would hold the fit where it is.
        weights = {name: min(x, 0.0) for name, x in free.fit.weights.items()} | self._weights
        return Calibration(measurement, fit_from(measurement, prior, known | start, ITERATIONS, weights))

    def _fit(
        self, measurement: Measurement, prior: Prior, start: Mapping[str, Array], iterations: int = ITERATIONS
    ) -> Calibration:
        return Calibration(
            measurement, fit_from(measurement, prior, self._held | dict(start), iterations, self._weights)
        )


def _simple_kinds(parameters: Array, energy: Array) -> list[str]:
    """A faint line far below the window only helps to draw the rest, and makes no conductor."""
    rows, red = lines.split(parameters), energy[-1:]
    carriers = abs(lines.line_shapes(rows[lines.has_carriers(rows, energy)], red).sum())
    is_faint = 0 < carriers < CARRIERS_SHOW * abs(lines.permittivity(parameters, red).item())
    return [] if is_faint else families.simple_kinds(parameters, energy)


def _with_true_wavelengths(prior: Prior) -> Prior:
    """An unknown film cannot check the first channel's wavelengths. A large shift would move its lines."""
    return replace(
        prior, components=[x._replace(most=0.0) if x.name == SHIFT else x for x in prior.components]
    )


def _leaders(looks: Sequence[Look]) -> list[Look]:
    """Return the first channel, and others from across the views and the thicknesses."""
    if len(looks) <= MOST_LEADERS:
        return list(looks)
    others = sorted(looks[1:], key=lambda x: (x.thickness.ends, x.setup.view.angle, x.setup.view.measured))
    return [looks[0], *(others[at] for at in np.linspace(0, len(others) - 1, MOST_LEADERS - 1).astype(int))]
