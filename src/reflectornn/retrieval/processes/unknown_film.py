"""Describes a film in several ways when only a rough eps is known, and chooses among their fits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Layout
from reflectornn.estimation.prior import Component
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.retrieval.budget import bands
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration import families
from reflectornn.retrieval.calibration.candidates import beside_lines
from reflectornn.retrieval.calibration.without_baseline import HANDICAPS, implausibility
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.line_fitting import fit_table

KNOTS, PIXELS_A_KNOT = 70, 8
ABSORBS = 0.02  # a rough k, over n
PRECISION = 4e-3  # to which lines must draw the splines' n + ik
OPEN, HOPELESS = 0.012, 0.15  # shares of n + ik
NEARLY_CLEAR = 0.04  # k over n
SLACK, CLEAR_SLACK, WORTH_REDOING = 12.0, 5.0, 100.0  # in deviance
SAME_FILM = 0.05  # of n + ik


class Description(NamedTuple):
    film: Film
    components: Sequence[Component]
    start: Mapping[str, Array]
    expected: Mapping[str, float] = {}  # log weights


def as_clear(setup: Setup, eps: Array) -> Description:
    term, start = Clear(setup.energy), {x.name: x.mean for x in Clear.like(setup.energy, eps.real).blocks}
    return Description(term.as_film(), term.components(), start)


def as_splines(setup: Setup, eps: Array) -> Description:
    energy, named, index = setup.energy, setup.dispersion, np.sqrt(eps)
    splines = FreeForm.of(energy, min(max(len(energy) // PIXELS_A_KNOT, KNOTS), len(energy) // 2))
    gap = families.GAP_MARGIN * energy[index.imag > ABSORBS * index.real].min(initial=energy.max())
    film = Film(energy, [splines], 1.0, "free" if named == "auto" else named, gap * (named == "gapped"))
    return Description(film, splines.like(eps), splines.unknowns_for(eps - 1))


def as_lines(setup: Setup, eps: Array) -> Description:
    parameters = fit_table(setup.energy, eps, precision=PRECISION)
    film, start = families.of_lines(
        setup, parameters, "free" if setup.dispersion == "auto" else setup.dispersion
    )
    point = Layout(film.blocks).point(start)
    components, expected = beside_lines(setup, film, point)
    # Precise data are lost on a start that misses them, so splines take up what the lines leave.
    return Description(
        film, components, start | setup.free_form().unknowns_for(eps - film.permittivity(point)), expected
    )


def likeliest(
    setup: Setup, fits: Iterable[SeriesFit], hurried: bool = False
) -> tuple[SeriesFit, list[SeriesFit], list[float]]:
    """Return the best fit, its rivals and their odds. Unless `hurried`, refit those that could win.

    The prior of the splines follows the rough eps, so it is rebuilt from the fitted one. Where splines leave
    much uncertain, lines are tried too, since they describe a real film more narrowly.
    """

    def price(fit: SeriesFit) -> float:
        film, point = _unknown(fit), fit.points[fit.starting]
        of_lines = lines.below_vacuum(point[lines.LINES]) if lines.LINES in point.layout else 0.0
        return fit.fit.deviance + HANDICAPS[film.kind] + implausibility(setup, film.index(point)) + of_lines

    ranked, found, seen = sorted(fits, key=price), [], list[Array]()
    for fit in (x for x in ranked if price(x) < price(ranked[0]) + WORTH_REDOING):
        film, index = _unknown(fit), _unknown(fit).index(fit.points[fit.starting])
        if film.kind == "clear" or hurried:
            found.append(fit)
        elif all(rms(index - x) > SAME_FILM * rms(x) for x in seen):
            seen.append(index)
            is_clear = _unknown(ranked[0]).kind == "clear"
            found.append(fit := fit if is_clear else _described(fit, as_splines(setup, index**2)))
            if not is_clear and len(seen) == 1 and OPEN < _openness(fit) < HOPELESS:
                found.append(
                    _described(fit, as_lines(setup, _unknown(fit).permittivity(fit.points[fit.starting])))
                )
    best, *rivals = sorted(found or ranked, key=price)
    # A film that hardly absorbs has few unknowns, so its deviance leaves less slack.
    slack = CLEAR_SLACK if is_nearly_clear(_unknown(best).permittivity(best.points[best.starting])) else SLACK
    return best.finished(), rivals, [float(np.exp((price(best) - price(x)) / slack)) for x in rivals]


def is_nearly_clear(eps: Array) -> bool:
    return rms(np.sqrt(eps).imag) < NEARLY_CLEAR * rms(np.sqrt(eps))


def _unknown(fit: SeriesFit) -> Film:
    return fit.process.model.film if fit.process.mixture is None else fit.process.mixture.guest


def _openness(fit: SeriesFit) -> float:
    """Return the relative deviation of the unknown film's n + ik."""
    if fit.fit.factors is None:
        return 0.0
    film, point = _unknown(fit), fit.points[fit.starting]
    root, index = fit.fit.root[point.layout.span(*(x.name for x in film.blocks))], film.index(point)
    return rms(bands.bands(bands.eps_moments(film.derivatives(point), root @ root.T), index)) / rms(index)


def _described(fit: SeriesFit, description: Description) -> SeriesFit:
    process, old = fit.process, {x.name for x in _unknown(fit).blocks}
    film = description.film
    if process.mixture is not None:
        film = replace(process.model.film, terms=[replace(process.mixture, guest=film)])
    components = [*description.components, *(x for x in process.components if x.blocks[0] not in old)]
    other = replace(
        process, model=process.model.with_film(film), components=components, expected=description.expected
    )
    start = {name: x for name, x in fit.points[fit.starting].named().items() if name not in old}
    weights = {x.name: fit.fit.weights[x.name] for x in fit.fit.prior.components if x.blocks[0] not in old}
    again = SeriesFit.of(
        other, fit.keys, fit.amounts, start | dict(description.start), weights, fit.starting, fit.pinned
    )
    return fit if again.fit.factors is None else again
