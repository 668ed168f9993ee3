"""Finds each frame's amount among all that it could be, so that no fringe is missed."""

from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.retrieval.processes.process import Process
from reflectornn.retrieval.starts.screen import Screen

POINTS, POINTS_A_FRINGE, ROUGHNESS, DRIFT = 100, 5, 0.02, 0.04
AT_ONCE = 128
NEARLY, MOST_RIVALS = 2.0, 2  # times the best misfit
PRICE = 1.0  # of a step of the grid from one frame to the next, in a frame's least misfit over its points


class AmountTable:
    """The reflectance at each amount of a process's grid, with all else as at `point`."""

    def __init__(self, process: Process, point: Point, frame: Frame) -> None:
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
        """Chi-squared for each point, through the instrument at `point`."""
        return np.nan_to_num(self._screen(frame, point or self._point).misfit(self._table), nan=1e12) / len(
            self._starts
        )

    def likeliest(self, frame: Frame, point: Point | None = None) -> list[float]:
        """The best amount, then those of other fringes that fit nearly as well."""
        misfits = self.misfits(frame, point)
        padded = np.r_[np.inf, misfits, np.inf]
        dips = np.flatnonzero(
            (misfits <= padded[:-2]) & (misfits < padded[2:]) & (misfits <= NEARLY * misfits.min() + 0.2)
        )
        return [_bottom(self.grid, misfits, at) for at in dips[np.argsort(misfits[dips])][: 1 + MOST_RIVALS]]

    def along(self, frames: Sequence[Frame], is_continuous: bool = True) -> Array:
        """The amounts of successive frames."""
        return path(self.grid, np.array([self.misfits(x) for x in frames]), is_continuous)

    def _screen(self, frame: Frame, point: Point) -> Screen:
        return Screen(Measurement(self._model, frame), point, self._starts, ROUGHNESS, drift=DRIFT)


def path(grid: Array, misfits: Array, is_continuous: bool = True) -> Array:
    """The amounts whose misfit and length are least (Viterbi). No one frame can drag its neighbours far."""
    scaled = 30 * np.log(misfits + 0.05)
    price, costs = PRICE * is_continuous * np.arange(len(grid)), [scaled[0]]
    for own in scaled[1:]:
        rising = np.minimum.accumulate(costs[-1] - price) + price
        costs.append(own + np.minimum(rising, np.minimum.accumulate((costs[-1] + price)[::-1])[::-1] - price))
    places = [int(costs[-1].argmin())]
    for cost in reversed(costs[:-1]):
        places.append(int((cost + abs(price - price[places[-1]])).argmin()))
    return np.array([_bottom(grid, own, at) for own, at in zip(misfits, reversed(places), strict=True)])


def _bottom(grid: Array, misfits: Array, at: int) -> float:
    """Of the parabola through a point and its neighbours."""
    if not 0 < at < len(grid) - 1:
        return float(grid[at])
    before, own, after = misfits[at - 1 : at + 2]
    shift = np.clip((before - after) / (2 * max(before + after - 2 * own, 1e-30)), -0.5, 0.5)
    return float(np.interp(shift, [-1, 0, 1], grid[at - 1 : at + 2]))
