"""Finds each frame's amount among all that it could be, so that no fringe is missed."""

from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.retrieval.processes.process import Process
from reflectornn.retrieval.starts.index_paths import cheapest_arrival
from reflectornn.retrieval.starts.screen import Screen

POINTS, POINTS_A_FRINGE, ROUGHNESS, DRIFT = 100, 5, 0.02, 0.04
AT_ONCE = 128
NEARLY, MOST_RIVALS = 2.0, 2  # times the best misfit
PRICE = 0.02  # of a step of the grid from one frame to the next, in the log of a misfit
FLOOR = 0.1  # of chi-squared for each point


class AmountTable:
    """Tabulates the reflectance at each amount of a process's grid, with all else as at `point`.

    Unless that `is_fitted`, a free scale is not known yet.
    """

    def __init__(self, process: Process, point: Point, frame: Frame, is_fitted: bool = True) -> None:
        self._is_fitted = is_fitted
        self._model, self._point, self.grid = process.model, point, process.grid
        eps, nm = process.films(point, self.grid)
        wavelength = self._model.sample.wavelength
        fringes = 2 * np.sqrt(abs(eps)).mean() * nm.max() * np.ptp(1 / wavelength)
        self._starts = np.arange(
            0, len(wavelength), max(len(wavelength) // max(POINTS, int(POINTS_A_FRINGE * fringes)), 1)
        )
        pixels = self._screen(frame, point).pixels
        respond, eps = self._model.sample.responder(point, pixels), eps[..., pixels]
        pieces = np.array_split(np.arange(len(nm)), -(-len(nm) // AT_ONCE))
        self._table = np.vstack([respond(eps if eps.ndim == 1 else eps[at], nm[at])[0] for at in pieces])

    def misfits(self, frame: Frame, point: Point | None = None) -> Array:
        """Return chi-squared per point at each amount, with the instrument as at `point`."""
        return np.nan_to_num(self._screen(frame, point or self._point).misfit(self._table), nan=1e12) / len(
            self._starts
        )

    def likeliest(self, frame: Frame, point: Point | None = None) -> list[float]:
        """Return the best amount, and then the amounts at other fringes that fit nearly as well."""
        amounts, misfits = bottoms(self.grid, self.misfits(frame, point))
        padded = np.r_[np.inf, misfits, np.inf]
        dips = np.flatnonzero(
            (misfits <= padded[:-2]) & (misfits < padded[2:]) & (misfits <= NEARLY * (misfits.min() + FLOOR))
        )
        return amounts[dips[np.argsort(misfits[dips])][: 1 + MOST_RIVALS]].tolist()

    def along(self, frames: Sequence[Frame], is_continuous: bool = True) -> Array:
        """Return the likeliest amounts of successive frames."""
        return path(self.grid, np.array([self.misfits(x) for x in frames]), is_continuous)

    def _screen(self, frame: Frame, point: Point) -> Screen:
        return Screen(
            Measurement(self._model, frame),
            point,
            self._starts,
            ROUGHNESS,
            drift=DRIFT,
            scale_known=self._is_fitted,
        )


def path(grid: Array, misfits: Array, is_continuous: bool = True) -> Array:
    """Return the path of amounts with the least misfit plus length (Viterbi).

    No single frame can pull its neighbours far.
    """
    amounts, misfits = bottoms(grid, misfits)
    scaled, price = np.log(misfits + FLOOR), PRICE * is_continuous * grid / np.diff(grid).max()
    costs = [scaled[0]]
    for own in scaled[1:]:
        costs.append(own + cheapest_arrival(costs[-1], price))
    places = [int(costs[-1].argmin())]
    for cost in reversed(costs[:-1]):
        places.append(int((cost + abs(price - price[places[-1]])).argmin()))
    return amounts[range(len(places)), places[::-1]]


def bottoms(grid: Array, misfits: Array) -> tuple[Array, Array]:
    """Return the amounts and misfits, with each local minimum refined by a three-point parabola."""
    before, own, after = misfits[..., :-2], misfits[..., 1:-1], misfits[..., 2:]
    shift = (own < before) * (own <= after) * (before - after) / (2 * abs(before + after - 2 * own) + 1e-30)
    amounts, lowered = grid + 0 * misfits, misfits.copy()
    amounts[..., 1:-1] += shift * (grid[2:] - grid[:-2]) / 2
    # A parabola is only roughly right, so it may take off most of a misfit but not all.
    lowered[..., 1:-1] = np.maximum(own - shift * (before - after) / 4, 0.03 * own)
    return amounts, lowered
