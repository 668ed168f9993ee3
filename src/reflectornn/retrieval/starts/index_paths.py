"""Finds n + ik one wavelength at a time, from a misfit for every point of a grid.

Dynamic programming gives the path across the wavelengths whose misfit and length are least, and so cannot
miss a branch.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from reflectornn.arrays import Array

LOWEST_N, HIGHEST_N, HIGHEST_K = 0.05, 7.5, 9.0
COARSEST, STEPS_A_FRINGE, K_STEPS = 0.05, 8, 22  # the first in log(1 + n)
PRICE = 15.0  # in chi-squared, of a path's length in log(1 + n) and log(1 + k)
BARRED, FAR_LONGER = 20.0, 3.0


class IndexGrid:
    """This grid of n + ik is fine enough for a film of up to `thickest` nm."""

    def __init__(self, wavelength: Array, thickest: float) -> None:
        n, step = [LOWEST_N], wavelength[0] / (2 * STEPS_A_FRINGE * thickest)
        while n[-1] < HIGHEST_N:
            n.append(n[-1] + min(COARSEST * (1 + n[-1]), step * max(1, n[-1] - 2)))
        self._axes = np.array(n), HIGHEST_K * np.sinh(np.linspace(0, 5, K_STEPS)) / np.sinh(5)
        self._wavelength, self.index = wavelength, np.add.outer(self._axes[0], 1j * self._axes[1])

    def misfit(self, residuals: Iterable[Array]) -> Array:
        """Return chi-squared as (wavelength, n, k). What lies between the grid's points counts as noise."""
        total = np.zeros((*self.index.shape, len(self._wavelength)))
        for residual in residuals:
            total += residual**2 / (1 + sum(x**2 for x in np.gradient(residual, axis=(0, 1))) / 12)
        return np.moveaxis(total, -1, 0).astype(np.float32)

    def shortest(self, misfits: Sequence[Array], most: int, most_metals: int) -> list[tuple[Array, int]]:
        """Return the best paths, each with the number of the misfit through which it leads."""
        # A metal and a dielectric can fit alike, so each kind gets its own paths, by what it is in the red.
        index, red, paths = self.index, (self._wavelength > np.median(self._wavelength))[:, None, None], []
        for barred, count in ((index.imag > index.real, most), (index.imag < 0.8 * index.real, most_metals)):
            found, toll = list[tuple[float, Array, int]](), np.float32(BARRED) * (red & barred)
            # No path costs less than the sum of each wavelength's least misfit.
            bounds = [float((x + toll).min((1, 2)).sum()) for x in misfits]
            for at in np.argsort(bounds).tolist():
                if len(found) == count and bounds[at] > found[-1][0]:
                    break
                found.append((*_shortest(misfits[at] + toll, self._axes), at))
                found = sorted(found, key=lambda x: x[0])[:count]
            paths += found
        least = min(cost for cost, _, _ in paths)
        return [
            (index.ravel()[path], at) for cost, path, at in paths if cost < FAR_LONGER * least + 4 * PRICE
        ]


def cheapest_arrival(costs: Array, price: Array, axis: int = 0) -> Array:
    """Return the least cost at each point, if a move costs the change of the ascending `price`."""
    rising = np.minimum.accumulate(costs - price, axis) + price
    falling = np.flip(np.minimum.accumulate(np.flip(costs + price, axis), axis), axis) - price
    return np.minimum(rising, falling)


def _shortest(misfits: Array, axes: tuple[Array, Array]) -> tuple[float, Array]:
    """Return the best path's cost, and its place in the flattened grid at each wavelength (Viterbi)."""
    along_n, along_k = PRICE * np.log1p(axes[0])[:, None], PRICE * np.log1p(axes[1])
    costs = [misfits[0]]
    for misfit in misfits[1:]:
        reached = costs[-1]
        for axis, price in enumerate((along_n, along_k)):
            reached = cheapest_arrival(reached, price, axis)
        costs.append(reached + misfit)
    path = [costs[-1].argmin()]
    for cost in reversed(costs[:-1]):
        n, k = divmod(path[-1], len(along_k))
        path.append((cost + abs(along_n - along_n[n]) + abs(along_k - along_k[k])).argmin())
    return float(costs[-1].min()), np.array(path[::-1])
