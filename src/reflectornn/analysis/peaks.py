"""Finds the absorption lines that one state shows, and their errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from reflectornn.analysis.line_fit import (
    BACKGROUND_DEGREE,
    ENERGY,
    HEIGHT,
    WIDTH,
    Windows,
    are_shown,
    fit_lines,
    shapes,
)
from reflectornn.arrays import Array

MOST_LINES = 8
SEARCH_POINTS, SCALES = (256, 4096), 22
FAINTEST_PEAK, FAINTEST_OF_ALL = 0.006, 0.001  # of eps2 there, and of its largest
RIPPLE = 0.3  # a finer peak of under this share of a broad one's height does not stand for it
CORRELATION_LENGTHS = np.array([0.25, 0.6, 1.5])  # in widths
WIDEST_GROWTH = 5.0  # of a peak's width. A line that ends up wider has only taken up another's wing.
LEAST_SIGNIFICANCE = 1.5  # a line's height, in its own deviations, which already assume the worst
# Bands can be wide because the background is vague. A line that the spectrum plainly shows needs less.
PLAINLY_VISIBLE, VISIBLE_FAVOUR = 8.0, 2.5


class FittedLine(NamedTuple):
    line: Array
    covariance: Array
    # Of its energy, for a shift, in which what all states share cancels:
    change_variance: float  # from the bands of the change
    moved: float  # by a more supple background


@dataclass(frozen=True)
class Absorption:
    """Holds one state's permittivity, in order of ascending energy."""

    energy: Array
    eps: Array
    deviation: Array  # of each of eps1 and eps2
    change_deviation: Array  # likewise, of their change from the starting state
    spectrum: Array  # as measured, with the modelled one in its gaps
    noise: float

    def peaks(self) -> Array:
        """Return rough lines, highest first. There is one wherever eps2 bends down enough, on any scale."""
        low, high = self.energy[[0, -1]]
        count = int(np.clip((high - low) / np.diff(self.energy).min(), *SEARCH_POINTS))
        grid, step = np.linspace(low, high, count, retstep=True)
        eps2, scales = np.interp(grid, self.energy, self.eps.imag), np.geomspace(1.2, count / 8, SCALES)
        # Mirrored through its ends, the curve has no bend there that could pass for a line.
        straight = eps2 - np.linspace(eps2[0], eps2[-1], count)
        waves = np.fft.rfft(np.r_[straight, -straight[-2:0:-1]])
        phase = (scales[:, None] * np.linspace(0, np.pi, count)) ** 2
        bend = np.fft.irfft(waves * phase * np.exp(-phase / 2))[:, :count]
        floor = np.maximum(FAINTEST_PEAK * eps2, FAINTEST_OF_ALL * eps2.max())
        floor = np.maximum(floor, 0.05 * np.interp(grid, self.energy, self.deviation))
        found: list[tuple[float, float, float]] = []
        for scale, at in np.argwhere((bend == maximum_filter(bend, 3)) & (bend > floor)):  # finest first
            width, height = scales[scale] * step, 3.5 * bend[scale, at]
            inside = min(grid[at] - low, high - grid[at]) > width / 2
            if inside and all(
                abs(grid[at] - x[ENERGY]) > width or x[HEIGHT] < RIPPLE * height for x in found
            ):
                found.append((grid[at], 1.4 * width, height))
        return np.array(sorted(found, key=lambda line: -line[HEIGHT])[:MOST_LINES]).reshape(-1, 3)

    def select(self, expected: Array, peaks: Array) -> dict[int, Array]:
        """Return the significant lines, keyed by their row in `expected` followed by `peaks`.

        Peaks join one at a time. All at once, they could share a plain line out until none of them counted.
        """
        kept = dict(enumerate(expected))
        while kept:
            lines, merit = self._judged(np.array(list(kept.values())))
            if merit.min() > LEAST_SIGNIFICANCE:
                kept = dict(zip(kept, lines, strict=True))
                break
            del kept[list(kept)[merit.argmin()]]
        for row, peak in enumerate(peaks, len(expected)):
            if len(kept) < MOST_LINES:
                lines, merit = self._judged(np.array([*kept.values(), peak]))
                if merit.min() > LEAST_SIGNIFICANCE and lines[-1, WIDTH] < WIDEST_GROWTH * peak[WIDTH]:
                    kept = dict(zip([*kept, row], lines, strict=True))
        return kept

    def with_errors(self, lines: Array) -> list[FittedLine]:
        """Return the lines with their errors, which include how far a more flexible background moves them."""
        whole, of_change = self._covariances(lines, self.change_deviation)
        for degree in (
            BACKGROUND_DEGREE + 1,
            BACKGROUND_DEGREE + 2,
        ):  # either alone may move little by chance
            slopes, missed = Windows(self.energy, lines, degree).linearised(self.eps, lines)
            moved = np.linalg.lstsq(slopes.reshape(missed.size, -1), missed.ravel())[0].reshape(-1, 3)
            whole += moved[:, None] * moved[..., None]
        return list(
            map(FittedLine, lines, whole, of_change[:, ENERGY, ENERGY], moved[:, ENERGY], strict=True)
        )

    def _judged(self, seeds: Array) -> tuple[Array, Array]:
        """Return the fitted lines and each one's significance, which is 0 if these pixels cannot show it."""
        lines = fit_lines(self.energy, self.eps, seeds)
        if not (shown := are_shown(self.energy, lines)).all():
            return lines, np.where(shown, np.inf, 0)
        _, width_std, height_std = np.sqrt(np.einsum("laa->al", self._covariances(lines)[0]).clip(1e-24))
        favour = np.where(self._visibility(lines) > PLAINLY_VISIBLE, VISIBLE_FAVOUR, 1)
        is_sharp = lines[:, WIDTH] * favour > width_std  # else it has melted away
        return lines, is_sharp * favour * lines[:, HEIGHT] / height_std

    def _covariances(self, lines: Array, *others: Array) -> list[Array]:
        """Return each line's covariance from the bands and the residual, then from `others` deviations of
        eps.

        A band says how large the error is, but not how quickly it varies. Each line gets the
        covariance of the variation that would mislead it most.
        """
        windows, count = Windows(self.energy, lines), len(lines)
        slopes, missed = windows.linearised(self.eps, lines)
        influence = np.linalg.pinv(slopes.reshape(missed.size, -1), 1e-10).reshape(-1, *missed.shape)
        apart = (windows.energy[..., None] - windows.energy[:, None]) / lines[:, WIDTH, None, None]
        alike = np.exp(-0.5 * (apart / CORRELATION_LENGTHS[:, None, None, None]) ** 2)
        whole = np.hypot(self.deviation[windows.pixels], np.sqrt((missed**2).sum((1, 2)))[:, None])
        found = []
        for deviation in (whole, *(x[windows.pixels] for x in others)):
            pulls = (influence * (windows.weight * deviation)[:, None]).transpose(1, 2, 0, 3)
            trials = (pulls @ alike[:, :, None] @ pulls.mT).sum((1, 2))
            own = np.einsum("tiaib->tiab", trials.reshape(-1, count, 3, count, 3))
            found.append(own[own[:, :, ENERGY, ENERGY].argmax(0), np.arange(count)])
        return found

    def _visibility(self, lines: Array) -> Array:
        """Return how strongly the measured spectrum shows each line's shape, in units of its noise."""
        windows, own = Windows(self.energy, lines), np.arange(len(lines))
        shape = shapes(lines, windows.energy)[own, :, own, HEIGHT]
        basis = np.linalg.qr(windows.beyond_background(np.stack([shape.real, shape.imag], -1)))[0]
        measured = windows.beyond_background(self.spectrum[windows.pixels, None])
        different = 1 + np.count_nonzero(np.diff(windows.pixels), axis=1)  # a pixel may serve several points
        return np.linalg.norm(basis.mT @ measured, axis=(1, 2)) * np.sqrt(different) / self.noise
