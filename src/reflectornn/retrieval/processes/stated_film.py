"""Models a film as the user states it, with the few ways in which a real film differs from its table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import Component, independent
from reflectornn.model.dispersion.baseline_error import TableError
from reflectornn.model.dispersion.film import Film, Term, as_parts
from reflectornn.model.dispersion.stated_mixture import MixedFilm
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.thickness_scan import Unknowns, combinations

MATERIAL = "material"
# How a film differs from its table: eps - 1 grows and tilts; it absorbs; its spectrum shifts and is damped.
GROWS, TILTS, ABSORBS, SHIFTS = 1.0, 0.15, 0.03, 0.15
OWN_TABLE, BORROWED_TABLE, ANOTHER_SAMPLE = 0.001, 0.01, 0.08  # the first of those; the last is for the bands
SHARE_STEP, MOST_SHARES = 0.12, 12


class StatedFilm(NamedTuple):
    film: Film
    components: Sequence[Component]
    least: dict[str, float]  # log weights, for the bands
    starts: Sequence[Unknowns]


def stated_film(setup: Setup) -> StatedFilm:
    assert setup.baseline is not None
    energy, eps = setup.energy, setup.baseline**2
    absorbs, size = setup.dispersion != "clear", BORROWED_TABLE if setup.is_borrowed else OWN_TABLE
    ways = _ways(energy, eps, absorbs)
    terms: list[Term] = [TableError(as_parts(ways), MATERIAL, 0.0)]
    components, starts = [independent(MATERIAL, MATERIAL, np.full(ways.shape[1], size), 2.5)], [Unknowns()]
    if setup.baseline_std is not None:
        terms.append(TableError.stated(energy, setup.baseline, setup.baseline_std))
    kind, table = "free" if absorbs and eps.imag.any() else "clear", eps
    if setup.mixture is not None and (mixed := MixedFilm(setup.mixture, setup.wavelength)).shares:
        terms, components, table = [*terms, mixed], components + mixed.components(), 0 * eps
        grids = [np.linspace(*x.ends, int(np.ptp(x.ends) / SHARE_STEP) + 3)[1:-1] for x in mixed.shares]
        starts = [
            {x.name: x.transform.raw(row[[at]]) for at, x in enumerate(mixed.blocks)}
            for row in combinations(grids, MOST_SHARES)[0]
        ]
    least = {MATERIAL: 2 * np.log(ANOTHER_SAMPLE / size)} if setup.is_borrowed else {}
    return StatedFilm(Film(energy, terms, table, kind, 0.0 if absorbs else np.inf), components, least, starts)


def _ways(energy: Array, eps: Array, absorbs: bool) -> Array:
    across, slope = (energy - energy.min()) / np.ptp(energy), Film(energy).slope(eps) * energy.mean()
    ways = [GROWS * (eps - 1), TILTS * (2 * across - 1) * (eps - 1), SHIFTS * slope]
    return np.transpose(
        ways + [1j * SHIFTS * slope * (eps.imag > 0), 1j * ABSORBS * abs(eps - 1) * across**2] * absorbs
    )
