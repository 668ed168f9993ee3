"""With no baseline: films that explain several channels, found one wavelength at a time.

At given thicknesses, each wavelength has a misfit for every n + ik of a grid. Dynamic programming finds
the path across the wavelengths whose misfit and length are least, and so cannot miss a branch.
"""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.starts.thickness_scan import combinations, thickness_grid

THICKEST, MOST_THICKNESSES = 700.0, 30  # nm. A thicker film is found by its fringes.
LOWEST_N, HIGHEST_N, HIGHEST_K = 0.05, 7.5, 9.0
COARSEST, STEPS_A_FRINGE, K_STEPS = 0.05, 8, 22  # the first in log(1 + n)
PRICE = 15.0  # in chi-squared, of a path's length in log(1 + n) and log(1 + k)
MOST_COMBINATIONS, SWEEPS = 600, 2
MOST_PATHS, METAL_PATHS, BARRED, FAR_LONGER = 10, 4, 20.0, 3.0


def shortest_paths(sights: Sights) -> list[tuple[Array, Array]]:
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
    # A metal and a dielectric can fit alike, so each kind gets its own paths, by what it is in the red.
    red, paths = (sights.wavelength > np.median(sights.wavelength))[:, None, None], []
    for barred, most in ((index.imag > index.real, MOST_PATHS), (index.imag < 0.8 * index.real, METAL_PATHS)):
        found = [(*_shortest(total(np.array(row)) + BARRED * (red & barred), axes), row) for row in chosen]
        paths += sorted(found, key=lambda x: x[0])[:most]
    least = min(cost for cost, _, _ in paths)
    return [
        (index.ravel()[path], np.array([x[at] for x, at in zip(grids, row, strict=True)]))
        for cost, path, row in paths
        if cost < FAR_LONGER * least + 4 * PRICE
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
