"""Finds the absorption lines that one state shows, and fits them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.optimize import least_squares

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import lorentz

ENERGY, WIDTH, HEIGHT = range(3)  # the columns of a set of lines; the height is that of eps2
MOST_LINES = 8
SEARCH_POINTS, SCALES = (256, 4096), 22
FAINTEST_PEAK = 0.006  # of the largest eps2
REACH, FIT_POINTS, BACKGROUND_DEGREE = 2.0, 80, 2  # each line is fitted within REACH widths of its centre
MOST_PASSES, SETTLED = 8, 0.01
CORRELATION_LENGTHS = (0.25, 0.6, 1.5)  # in widths


class FittedLine(NamedTuple):
    line: Array
    covariance: Array
    # Of its energy, for a shift, in which what all states share cancels:
    change_variance: float  # from the bands of the change
    moved: float  # by a more supple background


@dataclass(frozen=True)
class Absorption:
    """One state's permittivity, against ascending energy."""

    energy: Array
    eps: Array
    deviation: Array  # of each of eps1 and eps2
    change_deviation: Array  # likewise, of their change from the starting state
    spectrum: Array  # as measured, with the modelled one in its gaps
    noise: float

    def peaks(self) -> Array:
        """Rough lines, one for each place where eps2 bends down, on any scale, by enough to try."""
        low, high = self.energy[[0, -1]]
        count = int(np.clip((high - low) / np.diff(self.energy).min(), *SEARCH_POINTS))
        grid, step = np.linspace(low, high, count, retstep=True)
        eps2, scales = np.interp(grid, self.energy, self.eps.imag), np.geomspace(1.2, count / 8, SCALES)
        # Mirrored through its ends, the curve has no bend there that could pass for a line.
        straight = eps2 - np.linspace(eps2[0], eps2[-1], count)
        waves = np.fft.rfft(np.r_[straight, -straight[-2:0:-1]])
        phase = (scales[:, None] * np.linspace(0, np.pi, count)) ** 2
        bend = np.fft.irfft(waves * phase * np.exp(-phase / 2))[:, :count]
        floor = np.maximum(FAINTEST_PEAK * eps2.max(), 0.1 * np.interp(grid, self.energy, self.deviation))
        found: list[tuple[float, float, float]] = []
        for scale, at in np.argwhere((bend == maximum_filter(bend, 3)) & (bend > floor)):  # finest first
            width = scales[scale] * step
            inside = min(grid[at] - low, high - grid[at]) > width / 2
            if inside and all(abs(grid[at] - other) > width for other, *_ in found):
                found.append((grid[at], 1.4 * width, 3.5 * bend[scale, at]))
        return np.array(sorted(found, key=lambda line: -line[HEIGHT])[:MOST_LINES]).reshape(-1, 3)

    def fit(self, lines: Array) -> list[FittedLine]:
        """Lorentz lines near `lines`.

        A band says how large the error is, but not how quickly it varies. Each line gets the
        covariance of the variation that would mislead it most. What the lines miss counts as error,
        and so does how far a more supple background moves them.
        """
        for _ in range(MOST_PASSES):  # until each window suits its line, so that the start leaves no trace
            windows, before = [_Window(self, line) for line in lines], lines
            lines, design, misses = _fit_in(windows, lines)
            if np.all(abs(lines - before)[:, :HEIGHT] < SETTLED * lines[:, WIDTH, None]):
                break
        influence = np.linalg.pinv(design, 1e-10)
        shares = np.split(influence, np.cumsum([2 * len(x.energy) for x in windows])[:-1], 1)

        def covariances(deviations: list[Array]) -> Array:
            trials = [
                sum(
                    x.covariance(share, deviation, length)
                    for x, share, deviation in zip(windows, shares, deviations, strict=True)
                )
                for length in CORRELATION_LENGTHS
            ]
            own = np.einsum("tiaib->tiab", np.array(trials).reshape(-1, len(lines), 3, len(lines), 3))
            return own[own[:, :, ENERGY, ENERGY].argmax(0), np.arange(len(lines))]

        whole = covariances(
            [
                np.hypot(self.deviation[x.pixels], np.sqrt(miss @ miss))
                for x, miss in zip(windows, misses, strict=True)
            ]
        )
        of_change = covariances([self.change_deviation[x.pixels] for x in windows])[:, ENERGY, ENERGY]
        moved = _fit_in([_Window(self, line, BACKGROUND_DEGREE + 2) for line in lines], lines)[0] - lines
        whole += moved[:, None] * moved[..., None]
        return list(map(FittedLine, lines, whole, of_change, moved[:, ENERGY]))

    def visibility(self, line: Array) -> float:
        """How strongly the measured spectrum itself shows a line's shape, in units of its noise."""
        window = _Window(self, line)
        shape = window.beyond_background(_shapes(line, window.energy)[..., HEIGHT])
        measured = window.beyond_background(self.spectrum[window.pixels, None])
        basis = np.linalg.qr(np.hstack([shape.real, shape.imag]))[0]
        return float(np.linalg.norm(basis.T @ measured) / (self.noise * window.weight.max()))


class _Window:
    """The pixels around one line, with their own smooth background."""

    def __init__(self, absorption: Absorption, line: Array, degree: int = BACKGROUND_DEGREE) -> None:
        apart = abs(absorption.energy - line[ENERGY])
        reach = max(REACH * line[WIDTH], np.partition(apart, 8)[8])
        near = np.flatnonzero(apart <= reach)
        self.pixels = near = near[:: len(near) // FIT_POINTS + 1]
        self.energy, self.eps, self.width = absorption.energy[near], absorption.eps[near], line[WIDTH]
        across = (self.energy - line[ENERGY]) / reach
        self.weight = np.sqrt((1.001 - across**2) / len(near))
        self._background = np.linalg.qr(self.weight[:, None] * np.vander(across, degree + 1))[0]

    def beyond_background(self, values: Array) -> Array:
        """What a background cannot explain of values (energy, column), weighted."""
        weighted = self.weight[:, None] * values
        return weighted - self._background @ (self._background.T @ weighted)

    def rows(self, values: Array) -> Array:
        rest = self.beyond_background(values)
        return np.vstack([rest.real, rest.imag])

    def covariance(self, influence: Array, deviation: Array, length: float) -> Array:
        deviation = self.weight * deviation
        alike = np.exp(-0.5 * ((self.energy - self.energy[:, None]) / (length * self.width)) ** 2)
        real, imaginary = (part * deviation for part in np.split(influence, 2, 1))
        return real @ alike @ real.T + imaginary @ alike @ imaginary.T


def _fit_in(windows: list[_Window], start: Array) -> tuple[Array, Array, list[Array]]:
    """The lines, the derivatives by their parameters, and what they miss in each window."""

    def misses(point: Array) -> list[Array]:
        return [
            x.rows((_shapes(point, x.energy)[..., HEIGHT] @ point[HEIGHT::3] - x.eps)[:, None])[:, 0]
            for x in windows
        ]

    def design(point: Array) -> Array:
        return np.vstack([x.rows(_shapes(point, x.energy).reshape(len(x.energy), -1)) for x in windows])

    energy, width, height = start.T
    low = np.c_[np.maximum(energy - width, energy / 2), width / 4, 0 * height]
    high = np.c_[energy + width, width * 2.5, np.inf + height]
    best = least_squares(
        lambda point: np.concatenate(misses(point)),
        start.ravel(),
        design,
        (low.ravel(), high.ravel()),
        x_scale=np.c_[width, width, height + 1e-9].ravel(),
        ftol=1e-6,
        max_nfev=30,
    )
    return best.x.reshape(-1, 3), best.jac, misses(best.x)


def _shapes(point: Array, energy: Array) -> Array:
    """The derivatives of eps by each line's energy, width and height, of shape (energy, line, 3)."""
    centre, width, height = point.reshape(-1, 3).T
    unit = lorentz(energy[:, None], width / centre, centre, width)
    by_centre = (1 - 2 * unit * centre / width) / centre
    by_width = (1 + 1j * unit * energy[:, None] / centre) / width
    return np.stack([height * unit * by_centre, height * unit * by_width, unit], -1)
