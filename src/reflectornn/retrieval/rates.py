"""The rate of change of a thickness is the slope of a parabola fitted to the neighbouring states."""

from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array

FEWEST, MOST, WIDER = 5, 200, 1.3  # states in a window; by which that may change from one state to the next
PRECISE, FITS = 0.01, 2.0  # a share of the rate; chi-squared for each degree of freedom
FINEST_NM = 1e-3


def rate_axis(time: Array | None, stimulus: Array | None, unit: str, count: int) -> tuple[Array, str]:
    """Return the rate's independent variable and unit. A stimulus is used only if strictly monotonic."""
    if time is not None:
        return time, "nm/s"
    if stimulus is not None and unit and abs(np.sign(np.diff(stimulus)).sum()) == count - 1:
        return stimulus, f"nm/{unit}"
    return np.arange(count, dtype=float), "nm/state"


def rates(rows: Array) -> tuple[Array, Array]:
    """Return each state's rate and its standard deviation.

    Each row holds the independent variable, the thickness in nm, the thickness's noise, and its total
    standard deviation.
    """
    found, window = np.full((2, len(rows)), np.nan), float(FEWEST)
    for at in range(len(rows)):
        start = min(max(at - int(window) // 2, 0), max(len(rows) - int(window), 0))
        found[0, at], found[1, at], window = _slope(rows[start : start + int(window)], rows[at], window)
    return found[0], found[1]


@dataclass(frozen=True)
class TrailingRate:
    """This estimates the rate as `rates` does, but only from the latest state and those before it."""

    rows: Array
    window: float = FEWEST
    rate: float = np.nan
    deviation: float = np.nan

    def after(self, row: Array) -> TrailingRate:
        rows = np.concatenate([self.rows[1 - MOST :], row[None]])
        rate, deviation, window = _slope(rows[-int(self.window) :], row, self.window)
        return replace(self, rows=rows, window=window, rate=rate, deviation=deviation)


def _slope(rows: Array, own: Array, window: float) -> tuple[float, float, float]:
    """Return the rate at the row `own`, its standard deviation, and the length of the next window.

    The window grows while a parabola fits and noise limits the rate. The standard deviation includes the
    noise, the effect of a cubic term, and the error that all thicknesses have in common.
    """
    along, nm, noise, deviation = (rows - own * [1, 1, 0, 0]).T
    span, terms = abs(along).max(), min(len(set(along.tolist())), 4)
    if terms < 2:
        return np.nan, np.nan, window
    weights = 1 / np.hypot(noise, FINEST_NM)
    design = np.vander(along / span, terms, increasing=True) * weights[:, None]
    # With orthogonal polynomials, one factorisation gives the fit of each degree.
    whiten = np.linalg.inv(
        np.linalg.cholesky(design.T @ design + 1e-12 * (weights @ weights) * np.eye(terms))
    )
    amounts, slopes = whiten @ (nm * weights @ design), whiten[:, 1] / span
    rate, of_cubic = amounts[:3] @ slopes[:3], amounts[3:] @ slopes[3:]
    misfit = ((nm * weights) @ (nm * weights) - amounts[:3] @ amounts[:3]) / max(len(nm) - 3, 1)
    of_noise = np.sqrt(max(misfit, 1) * slopes[:3] @ slopes[:3])
    common = min(deviation[-1] / max(own[1], 10 * deviation[-1], FINEST_NM), 0.1)
    change = 1 / WIDER if misfit > FITS else WIDER if of_noise > PRECISE * abs(rate) else 1.0
    total = np.sqrt(of_noise**2 + of_cubic**2 + (common * rate) ** 2)
    return float(rate), float(total), min(max(window * change, FEWEST), MOST)
