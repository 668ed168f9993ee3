"""Finds the pixels that say nothing about the sample, and sorts them by reason."""

from functools import reduce

import numpy as np
from scipy.ndimage import median_filter

from reflectornn.arrays import Array
from reflectornn.measurement.noise import bridged

MISSING, SPIKE, SATURATED = "missing", "spike", "saturated"
DEAD, LIGHTLESS, BELOW_DARK = "dead", "lightless", "dark >= reference"
FULL_SCALES = [2**bits - 1 for bits in (12, 14, 15, 16, 18)] + [64_000, 200_000]  # and Ocean's Maya, QE Pro
DEAD_SHARE = 0.3  # of its neighbours' light
DIMMEST, FAINTEST = 0.01, 4.0  # light: of the brighter pixels', and in deviations of its noise


def saturated(counts: Array, level: float | None) -> Array:
    """Mark the counts that reach `level`, or else a usual full scale or a flat top among noisy pixels.

    A source that knows its own limit marks them as infinite.
    """
    if level is not None:
        return counts >= level
    if (marked := np.isposinf(counts)).any():
        return marked
    top = counts == np.nanmax(counts, initial=-np.inf)
    flat = (top[:, 1:] & top[:, :-1]).sum() >= 2
    others = np.diff(counts)[~top[:, 1:] & ~top[:, :-1]]
    noisy = len(others) > 0 and np.mean(others == 0) < 0.02
    return top & bool(top.any() and (counts[top][0] in FULL_SCALES or (flat and noisy)))


def unlit(light: Array) -> dict[str, Array]:
    """Given rows of reference - dark, return masks of the pixels with too little light, by reason."""
    masks: dict[str, list[Array]] = {DEAD: [], BELOW_DARK: [], LIGHTLESS: []}
    for row in light:
        whole = bridged(row)
        smooth = median_filter(whole, 9, mode="mirror")
        noise = 1.5 * median_filter(abs(whole - smooth), 61, mode="mirror")
        dim = (smooth < DIMMEST * np.quantile(smooth, 0.9)) | (smooth < FAINTEST * noise)
        dead = ~dim & (row < DEAD_SHARE * smooth)
        for name, mask in zip(masks, (dead, ~dead & (row <= 0), dim & (row > 0)), strict=True):
            masks[name].append(mask)
    return {name: np.array(rows) for name, rows in masks.items()}


def any_of(left_out: dict[str, Array], shape: tuple[int, ...]) -> Array:
    """Return a mask of the pixels that are left out for any reason."""
    return reduce(np.logical_or, left_out.values(), np.zeros(shape, bool))


def in_words(left_out: dict[str, Array], wavelength: Array) -> list[str]:
    """Return a line of text for each reason, saying how many pixels were left out, and where."""
    lines = []
    for reason, mask in left_out.items():
        pixels, states = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
        runs = np.split(pixels, 1 + np.flatnonzero(np.diff(pixels) > 3))
        places = ["-".join(dict.fromkeys(f"{x:.1f}" for x in wavelength[run[[0, -1]]])) for run in runs[:5]]
        lines.append(
            f"{reason}: {len(pixels):,} pixel{'s' * (len(pixels) > 1)}, in {len(states):,} of {len(mask):,} "
            f"states, at {', '.join(places)}{'...' * (len(runs) > 5)} nm"
        )
    return lines
