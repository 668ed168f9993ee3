"""A leg of a sweep is a part in which the stimulus only rises or only falls."""

from itertools import pairwise

import numpy as np

from reflectornn.arrays import Array

JITTER = 0.04  # of the whole range: a smaller step back is a thermometer's noise, or an overshoot


def has_stimulus(stimulus: Array, unit: str) -> bool:
    """Return whether a stimulus was given. If none was, `stimulus` holds the numbers of the states."""
    known = np.isfinite(stimulus)
    return bool(known.any() and (unit or np.any((stimulus != np.arange(len(stimulus)))[known])))


def turns(stimulus: Array) -> list[int]:
    """List the first state, each state at which the stimulus reverses, and the last. NaN is skipped."""
    known = np.flatnonzero(np.isfinite(stimulus)).tolist()
    if not known:
        return []
    values, least = stimulus.tolist(), JITTER * np.ptp(stimulus[known])
    found, farthest, sign = known[:1], known[0], 0.0
    for state in known:
        step = values[state] - values[farthest]
        if sign and sign * step >= 0:
            farthest = state
        elif abs(step) > least:
            found += [farthest] * bool(sign)
            farthest, sign = state, np.sign(step)
    return [*found, known[-1]]


def directions(stimulus: Array) -> Array:
    """Return 1 for each state on a rising leg, and -1 on a falling one. A turn ends its own leg."""
    signs = np.zeros(len(stimulus), int)
    for start, end in reversed(list(pairwise(turns(stimulus)))):
        signs[start : end + 1] = np.sign(stimulus[end] - stimulus[start])
    return signs


def is_loop(stimulus: Array) -> bool:
    return len(turns(stimulus)) > 2


def sweep_in_words(stimulus: Array, unit: str) -> str:
    """Describe a sweep, such as "20 to 140 C", or "20 up to 140, then down to 20 C"."""
    ends = stimulus[turns(stimulus)]
    if len(ends) == 2:
        return f"{' to '.join(dict.fromkeys(f'{x:g}' for x in ends))} {unit}".strip()
    if len(ends) > 5:
        first = "up" if ends[1] > ends[0] else "down"
        span = f"{np.nanmin(stimulus):g} to {np.nanmax(stimulus):g} {unit}".strip()
        return f"{span}, in {len(ends) - 1} legs, first {first} from {ends[0]:g}"
    legs = [f"{'up' if end > start else 'down'} to {end:g}" for start, end in pairwise(ends)]
    return f"{ends[0]:g} {', then '.join(legs)} {unit}".strip()
