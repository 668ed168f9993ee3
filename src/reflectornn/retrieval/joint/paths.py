"""Finds films that explain several channels with no baseline, one wavelength at a time."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.joint.sights import Sights
from reflectornn.retrieval.starts.index_paths import IndexGrid
from reflectornn.retrieval.starts.thickness_scan import combinations, thickness_grid

THICKEST, MOST_THICKNESSES = 700.0, 30  # nm. A thicker film is found by its fringes.
MOST_COMBINATIONS, SWEEPS = 600, 2
MOST_PATHS, METAL_PATHS = 10, 4


def shortest_paths(sights: Sights) -> list[tuple[Array, Array]]:
    """Return each film's n + ik at each wavelength, with its thicknesses."""
    grids, shortest = [], sights.wavelength[0]
    for low, high in (x.ends for x in sights.thicknesses):
        if low > THICKEST:
            return []
        grid = thickness_grid((low, min(high, THICKEST)), shortest, 2.5, fine=0.35)
        grids.append(grid[:: -(-len(grid) // MOST_THICKNESSES)])
    points = IndexGrid(sights.wavelength, max(x[-1] for x in grids))
    eps = points.index[..., None] ** 2
    misfits = [
        [points.misfit(x.residual(eps, nm)[0] for x in sights.of_sample(sample)) for nm in grid]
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
    return [
        (index, np.array([x[place] for x, place in zip(grids, chosen[at], strict=True)]))
        for index, at in points.shortest([total(np.array(row)) for row in chosen], MOST_PATHS, METAL_PATHS)
    ]
