"""Fits a film and the thicknesses quickly, to the rough likelihood of several channels."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.parameters import Layout
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.model.dispersion.film import applied, real_product
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.starts.causal import NEGATIVE, causal_start

EVALUATIONS = 14
KEPT, HOPELESS, SLACK = 3, 1.6, 0.12  # the last two: times the best cost, and beyond that
OTHER_FILM, FAR_WORSE = 0.4, 4.0  # a share of eps; times the best cost
SAME_FILM, SAME_NM = 0.03, 30.0  # a share of eps; less than any fringe

# From unknowns that are standard normal beforehand, to eps on the film's wavelengths and its derivatives
Dispersion = Callable[[Array], tuple[Array, Array]]


class Found(NamedTuple):
    cost: float  # chi-squared for each point
    eps: Array  # on the film's wavelengths
    nm: Array  # of each sample
    white: Array


def distinct(found: Iterable[Found]) -> list[Found]:
    """Return the likeliest films first. The best of quite another film is kept, unless it is far worse."""
    ranked, kept = sorted((x for x in found if np.isfinite(x.cost)), key=lambda x: x.cost), list[Found]()
    for one in (x for x in ranked if x.cost < HOPELESS * ranked[0].cost + SLACK):
        is_new = all(
            _apart(one, x) > SAME_FILM or np.any(abs(one.nm - x.nm) > np.minimum(0.1 * x.nm, SAME_NM))
            for x in kept
        )
        kept += [one] * (is_new and len(kept) < KEPT)
    others = [x for x in ranked if x.cost < FAR_WORSE * (ranked[0].cost + SLACK)]
    return kept + [x for x in others if all(_apart(x, y) > OTHER_FILM for y in kept)][:1]


def _apart(one: Found, other: Found) -> float:
    return float(abs(one.eps - other.eps).mean() / abs(other.eps).mean())


def causal_film(sights: Sights, splines: FreeForm, eps: Array, nm: Array) -> Found:
    """Fit from eps at the sights' wavelengths. Causality tells a true thickness from one that only fits."""
    basis, white = causal_start(splines, sights.pixels, eps, float(abs(eps).mean()))
    return _refined(sights, lambda x: (1 + applied(basis, x), basis), white, nm)


class ClearFilms:
    """This fits clear films of one oscillator."""

    def __init__(self, sights: Sights, term: Clear) -> None:
        self._sights, self._term, self._layout = sights, term, Layout(term.blocks)
        self._place = self._layout.span(INDEX, POLE)

    def near(self, index: float, pole_ev: float) -> Found:
        layout = self._layout
        raw = layout.vector(
            {INDEX: np.log([index]), POLE: layout.blocks[POLE].transform.raw(np.array([pole_ev]))}
        )
        white = (raw - layout.mean)[self._place] / layout.spread[self._place]
        return _refined(
            self._sights, self._dispersion, white, self._sights.likeliest_nm(self._dispersion(white)[0])
        )

    def unknowns(self, white: Array) -> dict[str, Array]:
        vector = self._layout.mean.copy()
        vector[self._place] += self._layout.spread[self._place] * white
        return self._layout.at(vector).named()

    def _dispersion(self, white: Array) -> tuple[Array, Array]:
        point = self._layout.point(self.unknowns(white))
        return self._term.permittivity(point), (self._term.derivatives(point) * self._layout.spread)[
            ..., self._place
        ]


def _refined(sights: Sights, film: Dispersion, white: Array, nm: Array) -> Found:
    low, high = np.log(np.maximum([x.ends for x in sights.thicknesses], 1e-2)).T
    middle, reach, count = (low + high) / 2, (high - low) / 2, len(white)

    def thicknesses(unknowns: Array) -> Array:
        return np.exp(middle + reach * np.tanh(unknowns[count:]))

    def linearised(unknowns: Array) -> Array:
        """Return the residual as the first column, and its derivatives as the others."""
        (eps, by_white), nm, parts = film(unknowns[:count]), thicknesses(unknowns), []
        eps, by_white = eps[sights.pixels], by_white[:, sights.pixels]
        by_unknown = np.diag(nm * reach * (1 - np.tanh(unknowns[count:]) ** 2))
        for sight, owner in zip(sights.each, sights.owners, strict=True):
            residual, by_eps, by_nm = sight.linearised(eps, nm[owner])
            slopes = real_product(by_eps, by_white), np.outer(by_nm, by_unknown[owner])
            parts.append(sight.screen.nuisance(np.column_stack([-residual, *slopes])))
        below = (
            np.column_stack([eps.imag, by_white[1], np.zeros((len(eps), len(nm)))]) * (eps.imag < 0)[:, None]
        )
        return np.vstack(
            [*parts, below / (NEGATIVE * abs(eps).mean()), np.c_[unknowns, np.eye(len(unknowns))]]
        )

    memo, share = Memo(), np.clip((np.log(nm) - middle) / (reach + 1e-30), -0.99, 0.99)
    best, _, about, *_ = leastsq(
        lambda x: memo(linearised, x)[:, 0].copy(),
        np.r_[white, np.arctanh(share)],
        Dfun=lambda x: memo(linearised, x)[:, 1:],
        maxfev=EVALUATIONS,
        ftol=5e-3,
        full_output=True,
    )
    cost = float(about["fvec"] @ about["fvec"]) / (len(sights.pixels) * len(sights.each))
    return Found(cost, film(best[:count])[0], thicknesses(best), best[:count])
