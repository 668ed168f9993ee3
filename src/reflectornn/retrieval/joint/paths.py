"""With no baseline: films that explain several channels, found one wavelength at a time.

At given thicknesses, each wavelength has a misfit for every n + ik of a grid. Dynamic programming finds
the path across the wavelengths whose misfit and length are least, and so cannot miss a branch. Each
path then becomes a causal film, which is what tells a true thickness from one that merely fits.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.factors import cholesky
from reflectornn.model.dispersion.film import applied, real_product
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.starts.thickness_scan import combinations, thickness_grid

THICKEST, MOST_THICKNESSES = 700.0, 30  # nm. A thicker film is found by its fringes.
LOWEST_N, HIGHEST_N, HIGHEST_K = 0.05, 7.5, 9.0
COARSEST, STEPS_A_FRINGE, K_STEPS = 0.05, 8, 22  # the first in log(1 + n)
PRICE = 15.0  # in chi-squared, of a path's length in log(1 + n) and log(1 + k)
MOST_COMBINATIONS, MOST_PATHS, SWEEPS = 600, 14, 2
EVALUATIONS, NEGATIVE = 14, 0.02  # the second is how far eps2 may fall below 0, as a share of eps
KEPT, HOPELESS, SAME_FILM = 3, 1.6, 0.03  # the last two: times the best cost; a share of eps


class Found(NamedTuple):
    cost: float
    eps: Array  # on the film's wavelengths
    nm: Array  # of each sample


def search_paths(coarse: Sights, fine: Sights, splines: FreeForm) -> list[Found]:
    """The likeliest first."""
    found = []
    for index, nm in _paths(coarse):
        eps = np.interp(fine.wavelength, coarse.wavelength, index) ** 2
        found.append(made_causal(fine, splines, eps, nm))
    return distinct(found)


def distinct(found: list[Found]) -> list[Found]:
    kept: list[Found] = []
    for one in sorted((x for x in found if np.isfinite(x.cost)), key=lambda x: x.cost):
        is_new = all(abs(one.eps - x.eps).mean() > SAME_FILM * abs(x.eps).mean() for x in kept)
        if is_new and (not kept or one.cost < HOPELESS * kept[0].cost + 20):
            kept.append(one)
    return kept[:KEPT]


def _paths(sights: Sights) -> list[tuple[Array, Array]]:
    """n + ik at each wavelength, and the thicknesses."""
    grids, shortest = [], sights.wavelength[0]
    for low, high in (x.ends for x in sights.thicknesses):
        if low > THICKEST:
            return []
        grid = thickness_grid((low, min(high, THICKEST)), shortest, 2.5, fine=0.35)
        grids.append(grid[:: -(-len(grid) // MOST_THICKNESSES)])
    n, step = [LOWEST_N], shortest / (2 * STEPS_A_FRINGE * max(x[-1] for x in grids))
    while n[-1] < HIGHEST_N:
        n.append(n[-1] + min(COARSEST * (1 + n[-1]), step * max(1, n[-1] - 2)))
    axes = np.array(n), HIGHEST_K * np.sinh(np.linspace(0, 5, K_STEPS)) / np.sinh(5)
    index = np.add.outer(axes[0], 1j * axes[1])
    misfits = [
        np.array([_misfit(sights, sample, index, nm) for nm in grid], np.float32)
        for sample, grid in enumerate(grids)
    ]

    def total(row: Array) -> Array:
        return sum((x[at] for x, at in zip(misfits, row, strict=True)), np.zeros(1, np.float32))

    def bound(row: Array) -> float:
        return float(total(row).reshape(len(sights.pixels), -1).min(1).sum())

    rows, complete = combinations([np.arange(len(x)) for x in grids], MOST_COMBINATIONS)
    bounds = {tuple(row): bound(row) for row in rows}
    for sample in list(range(len(grids))) * SWEEPS * (not complete):
        best = min(bounds, key=bounds.__getitem__)
        for row in ((*best[:sample], at, *best[sample + 1 :]) for at in range(len(grids[sample]))):
            bounds[row] = bound(np.array(row))
    # One sample's channels may fit at any thickness, a wavelength at a time. Only the path tells.
    chosen = sorted(bounds, key=bounds.__getitem__)[:MOST_THICKNESSES]
    paths = sorted(((*_shortest(total(np.array(row)), axes), row) for row in chosen), key=lambda x: x[0])
    return [
        (index.ravel()[path], np.array([x[at] for x, at in zip(grids, row, strict=True)]))
        for _, path, row in paths[:MOST_PATHS]
    ]


def _misfit(sights: Sights, sample: int, index: Array, nm: float) -> Array:
    """Of shape (wavelength, n, k). What lies between the grid's points counts as noise."""
    total = np.zeros((*index.shape, len(sights.pixels)))
    for sight in sights.of_sample(sample):
        residual = sight.residual(index[..., None] ** 2, nm)[0]
        total += residual**2 / (1 + sum(x**2 for x in np.gradient(residual, axis=(0, 1))) / 12)
    return np.moveaxis(total, -1, 0)


def _shortest(misfits: Array, axes: tuple[Array, Array]) -> tuple[float, Array]:
    """The cost of the best path, and its place in the flattened grid at each wavelength (Viterbi)."""
    along_n, along_k = PRICE * np.log1p(axes[0])[:, None], PRICE * np.log1p(axes[1])
    costs = [misfits[0]]
    for misfit in misfits[1:]:
        reached = costs[-1]
        for axis, price in enumerate((along_n, along_k)):
            rising = np.minimum.accumulate(reached - price, axis) + price
            falling = np.flip(np.minimum.accumulate(np.flip(reached + price, axis), axis), axis) - price
            reached = np.minimum(rising, falling)
        costs.append(reached + misfit)
    path = [costs[-1].argmin()]
    for cost in reversed(costs[:-1]):
        n, k = divmod(path[-1], len(along_k))
        path.append((cost + abs(along_n - along_n[n]) + abs(along_k - along_k[k])).argmin())
    return float(costs[-1].min()), np.array(path[::-1])


def made_causal(sights: Sights, splines: FreeForm, eps: Array, nm: Array) -> Found:
    """Fits splines that obey Kramers-Kronig, and the thicknesses, from a film at the sights' wavelengths."""
    size = float(abs(eps).mean())
    whole = splines.basis @ cholesky(splines.of_any_film(size))
    basis, count = whole[:, sights.pixels], whole.shape[-1]
    design = np.vstack(list(basis)) / (0.05 * size)
    white = np.linalg.solve(
        design.T @ design + np.eye(count), design.T @ np.r_[eps.real - 1, eps.imag] / (0.05 * size)
    )
    low, high = np.log(np.maximum([x.ends for x in sights.thicknesses], 1e-2)).T
    middle, reach = (low + high) / 2, (high - low) / 2
    start = np.r_[white, np.arctanh(np.clip((np.log(nm) - middle) / (reach + 1e-30), -0.95, 0.95))]

    def thicknesses(unknowns: Array) -> Array:
        return np.exp(middle + reach * np.tanh(unknowns[count:]))

    def linearised(unknowns: Array) -> Array:
        """The residual, and beside it its derivatives."""
        eps, nm, parts = 1 + applied(basis, unknowns[:count]), thicknesses(unknowns), []
        by_unknown = np.diag(nm * reach * (1 - np.tanh(unknowns[count:]) ** 2))
        for sight, owner in zip(sights.each, sights.owners, strict=True):
            residual, by_eps, by_nm = sight.linearised(eps, nm[owner])
            slopes = real_product(by_eps, basis), np.outer(by_nm, by_unknown[owner])
            parts.append(sight.screen.nuisance(np.column_stack([-residual, *slopes])))
        below = np.column_stack([eps.imag, basis[1], np.zeros((len(eps), len(nm)))]) * (eps.imag < 0)[:, None]
        return np.vstack([*parts, below / (NEGATIVE * size), np.c_[unknowns, np.eye(len(unknowns))]])

    memo = Memo()
    best, _, about, *_ = leastsq(
        lambda x: memo(linearised, x)[:, 0],
        start,
        Dfun=lambda x: memo(linearised, x)[:, 1:],
        maxfev=EVALUATIONS,
        ftol=5e-3,
        full_output=True,
    )
    return Found(float(about["fvec"] @ about["fvec"]), 1 + applied(whole, best[:count]), thicknesses(best))
