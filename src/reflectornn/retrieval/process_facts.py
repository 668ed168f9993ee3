"""These functions describe a result's thickness, rate, volume fraction and phases in words."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.legs import has_stimulus, turns
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.varying import good_states, last_good, thickness_varies, trusted_range

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Phase, Result

MOST_MIDPOINTS = 4


def material_facts(result: Result) -> list[tuple[str, str]]:
    """Describe the n and k of a grown film, or of each phase, in the middle of the window."""
    at = len(result.wavelength) // 2

    def row(name: str, of: Result | Phase, place: int | tuple[int, int]) -> tuple[str, str]:
        n, k = with_deviation(of.n[place], of.n_std[place]), with_deviation(of.k[place], of.k_std[place])
        return f"The {name} at {result.wavelength[at]:.0f} nm", f"n = {n}, k = {k}"

    if result.settings.get("process") == "growth":
        return [row("film", result, (last_good(result), at))]
    return [row(x.name, x, at) for x in result.phases]


def thickness_in_words(result: Result) -> str:
    words = with_deviation(result.thickness, result.thickness_std, "nm")
    if not thickness_varies(result):
        return words + ", as stated" * (not result.thickness_std)
    nm, std = result.thicknesses, result.thicknesses_std
    assert nm is not None and std is not None
    ends = [
        f"{with_deviation(nm[at], std[at], 'nm')} in state {result.name_of(at)}"
        for at in dict.fromkeys(good_states(result)[[0, -1]])
    ]
    return f"{' and '.join(ends)}; {trusted_range(result, nm)} nm in the run"


def rate_facts(result: Result) -> list[tuple[str, str]]:
    rate, std = result.rate, result.rate_std
    if (
        rate is None
        or std is None
        or not len(known := [x for x in good_states(result) if np.isfinite(rate[x])])
    ):
        return []
    known.sort(key=lambda at: rate[at])
    low, middle, high = (
        with_deviation(rate[x], std[x]) for x in (known[0], known[len(known) // 2], known[-1])
    )
    span = f"from {low} to {high} {result.rate_unit}"
    is_one_way = rate[known[0]] * rate[known[-1]] > 0
    return [("Rate", f"{middle} {result.rate_unit} at the median; " * bool(is_one_way) + span)]


def share_facts(result: Result) -> list[tuple[str, str]]:
    share, std, good = result.share, result.share_std, good_states(result)
    if share is None or std is None or not len(good := good[np.isfinite(share[good])]):
        return []
    ends = good[[share[good].argmin(), share[good].argmax()]]
    low, high = (with_deviation(100 * share[at], 100 * std[at], "%") for at in ends)
    rows = [(f"Share of the {result.phases[1].name}", f"from {low} to {high}")]
    if result.settings.get("process") == "transition" and (found := _midpoints(result, good, share)):
        rows.append(("Midway between those", ", ".join(found[:MOST_MIDPOINTS])))
    return rows


def _midpoints(result: Result, good: Array, share: Array) -> list[str]:
    """Say where the volume fraction first crosses the middle of its range, on each leg of the sweep."""
    x, found = result.stimulus[good], []
    excess = share[good] - (share[good].min() + share[good].max()) / 2
    for start, end in pairwise(turns(x) if has_stimulus(result.stimulus, result.stimulus_unit) else []):
        for at in start + np.flatnonzero(np.diff(excess[start : end + 1] > 0))[:1]:
            place = x[at] + (x[at + 1] - x[at]) * excess[at] / (excess[at] - excess[at + 1])
            way = "up" if x[end] > x[start] else "down"
            near = f"{place:.3g} {result.stimulus_unit}".strip()
            found.append(f"near {near} going {way} (between {x[at]:.4g} and {x[at + 1]:.4g})")
    return found
