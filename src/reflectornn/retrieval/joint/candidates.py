"""Fits of each kind of film to the starting spectra of several channels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Layout
from reflectornn.estimation.prior import Prior
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.calibration import families
from reflectornn.retrieval.calibration.calibration import Calibration, first_prior, fit_from
from reflectornn.retrieval.calibration.candidates import HOPELESS, Candidates, nearly_clear, prior_of_lines
from reflectornn.retrieval.calibration.stacks import fit_bare
from reflectornn.retrieval.calibration.with_baseline import BORROWED_BASELINE, GOOD_BASELINE, baseline_prior
from reflectornn.retrieval.joint.looks import Look, Unknowns, joined
from reflectornn.retrieval.joint.paths import Found, distinct, made_causal, search_paths
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.line_fitting import fit_table
from reflectornn.retrieval.starts.thickness_scan import ThicknessScan

MOST_LEADERS = 7  # channels that take part in the search
PATH_POINTS, POINTS = 28, 80
PATH_ROUGHNESS, ROUGHNESS = 0.03, 0.008  # shares of the signal
KNOTS = 30
CLEAR_STARTS, CLEAR_FITS, FAR_BEHIND = 5, 2, 4.0  # the last is times the best start's chi-squared
PATHS_FIT = 2.5  # chi-squared for each point
ITERATIONS = 25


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
        self._sights = Sights(self._leaders, self._held, film.wavelength, POINTS, ROUGHNESS)

    def without_baseline(self) -> list[Calibration]:
        """Of the kind that was named, or else of each kind that could be the simplest."""
        named, sights = self._film.dispersion, self._sights
        starts = self._clear_starts() if named in ("auto", "clear") else []
        films = [] if named == "clear" else self._any_films([x for x, _ in starts[:1]])
        worst = FAR_BEHIND * min([x.cost for x in films] + [x.cost for x, _ in starts]) + 2 * len(
            sights.pixels
        )
        clear = [self._clear(x, y) for y, x in starts[:CLEAR_FITS] if y.cost < worst or named == "clear"]
        clear.sort(key=lambda x: x.deviance)
        if clear and named == "auto" and clear[0].measurement.misfit(clear[0].fit.point) < HOPELESS:
            clear.append(nearly_clear(self._film, clear[0]))
        found = []
        for at, film in enumerate(films):
            parameters = fit_table(self._film.energy, film.eps)
            simple = families.simple_kinds(parameters, self._film.energy) * (at == 0)
            found += [
                self._of_lines(parameters, film.nm, x)
                for x in (["free", *simple] if named == "auto" else [named])
            ]
        return clear + found

    def with_baseline(self) -> list[Calibration]:
        """With the baseline as this film's own, and as another sample's."""
        assert self._film.baseline is not None
        eps = self._film.baseline**2
        measurement = joined(self._leaders, self._film.wavelength, families.around_baseline(self._film, eps))
        start = self._sights.unknowns(self._sights.likeliest_nm(eps)[0])
        good = self._fit(measurement, baseline_prior(measurement.model, GOOD_BASELINE), start)
        prior = baseline_prior(measurement.model, BORROWED_BASELINE)
        starts = [start, *(self._sights.unknowns(x.nm) for x in self._any_films([])[:1])]
        return [good, min((self._fit(measurement, prior, x) for x in starts), key=lambda x: x.deviance)]

    def with_all_channels(self, solution: Calibration) -> Calibration:
        if len(self._leaders) == len(self._looks):
            return solution
        fit, whole, wavelength = solution.fit, solution.model.whole, self._film.wavelength
        sights = Sights(self._looks, known := self._alike(fit.point.named()), wavelength, POINTS, ROUGHNESS)
        start = sights.unknowns(sights.likeliest_nm(whole.permittivity(fit.point))[0]) | known
        measurement = joined(self._looks, wavelength, whole)
        of_film = [x for x in fit.prior.components if x.blocks[0] in solution.model.film_blocks]
        prior = first_prior(measurement.model, of_film, fit.prior.expected, 0.5)
        return Calibration(measurement, fit_from(measurement, prior, start, ITERATIONS, fit.weights))

    def _alike(self, known: Unknowns) -> Unknowns:
        """With the layers of samples that were not fitted yet as those of the first of their wafer."""
        guessed = {
            look.scopes[x.name].owner + x.name: known[of_wafer]
            for look in self._looks
            for x in look.sample.thicknesses
            if x.name != THICKNESS and (of_wafer := look.scopes[x.name].pool + x.name) in known
        }
        return guessed | known

    def _clear_starts(self) -> list[tuple[Found, Unknowns]]:
        """From the channel in which the film is thickest, the best in all the channels first."""
        look, term, found = (
            max(self._leaders, key=lambda x: x.thickness.ends[1]),
            Clear(self._film.energy),
            [],
        )
        own, layout = Clear(look.setup.energy), Layout(term.blocks)
        for start in ThicknessScan(look.alone, look.own_point(self._held)).clear_starts(own, CLEAR_STARTS):
            pole = layout.blocks[POLE].transform.raw(look.alone.model.layout.point(start)[POLE])
            unknowns = {INDEX: start[INDEX], POLE: pole}
            eps = term.permittivity(layout.point(unknowns))
            nm, cost = self._sights.likeliest_nm(eps)
            found.append((Found(cost, eps, nm), look.joint_unknowns(start) | unknowns))
        return sorted(found, key=lambda x: x[0].cost)

    def _any_films(self, known: Sequence[Found]) -> list[Found]:
        sights, wavelength = self._sights, self._film.wavelength
        splines = FreeForm.of(self._film.energy, KNOTS)
        coarse = Sights(self._leaders, self._held, wavelength, PATH_POINTS, PATH_ROUGHNESS)
        found = search_paths(coarse, sights, splines)
        found = distinct(found + [made_causal(sights, splines, x.eps[sights.pixels], x.nm) for x in known])
        if found and found[0].cost < PATHS_FIT * len(sights.pixels) * len(sights.each):
            return found
        # A thick film, or one with sharp lines, may be easier to find in one channel alone.
        look = self._leaders[0]
        alone = Candidates(replace(look.setup, baseline=None), look.alone.frame).all()
        for solution in sorted(alone, key=lambda x: x.deviance)[:CLEAR_STARTS]:
            eps = np.interp(wavelength, look.setup.wavelength, solution.index**2)
            found.append(made_causal(sights, splines, eps[sights.pixels], sights.likeliest_nm(eps)[0]))
        return distinct(found)

    def _clear(self, start: Unknowns, film: Found) -> Calibration:
        term = Clear(self._film.energy)
        measurement = joined(
            self._leaders, self._film.wavelength, Film(term.energy, [term], kind="clear", gap=np.inf)
        )
        prior = first_prior(measurement.model, term.components())
        return self._fit(measurement, prior, start | self._sights.unknowns(film.nm))

    def _of_lines(self, parameters: Array, nm: Array, kind: str) -> Calibration:
        film, start = families.of_lines(self._film, parameters, kind)
        measurement = joined(self._leaders, self._film.wavelength, film)
        prior = prior_of_lines(self._film, measurement.model, start)
        return self._fit(measurement, prior, start | self._sights.unknowns(nm))

    def _fit(self, measurement: Measurement, prior: Prior, start: Mapping[str, Array]) -> Calibration:
        fit = fit_from(measurement, prior, self._held | dict(start), ITERATIONS, self._weights)
        return Calibration(measurement, fit)


def _leaders(looks: Sequence[Look]) -> list[Look]:
    """The first, and others from across the views and the thicknesses."""
    if len(looks) <= MOST_LEADERS:
        return list(looks)
    others = sorted(looks[1:], key=lambda x: (x.setup.view.angle, x.thickness.ends, x.setup.view.measured))
    return [looks[0], *(others[at] for at in np.linspace(0, len(others) - 1, MOST_LEADERS - 1).astype(int))]
