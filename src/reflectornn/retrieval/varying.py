"""These functions tell what varies in a result, and which states to use when summarising it."""

from typing import TYPE_CHECKING

import numpy as np

from reflectornn.arrays import Array

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Result


def index_varies(result: Result) -> bool:
    return result.settings.get("vary_index", True)


def follows_thickness(result: Result) -> bool:
    """Return whether the user asked for a separate thickness in each state."""
    asked = result.settings.get("vary_thickness") or not index_varies(result)
    return bool(asked) and result.thicknesses is not None


def thickness_varies(result: Result) -> bool:
    """Return whether the thickness was allowed to vary, or changed by more than its error bar."""
    if result.thicknesses is None or len(result.thicknesses) < 2:
        return False
    nm = result.thicknesses[result.trusted]
    return follows_thickness(result) or (
        len(nm) > 1 and has_moved(nm, result.thickness, result.thickness_std)
    )


def last_good(result: Result) -> int:
    """Return the last trusted state, or the last state if none is trusted."""
    return int(good_states(result)[-1])


def trusted_range(result: Result, values: Array | None) -> str:
    assert values is not None
    return "{:z.4g} to {:z.4g}".format(*np.quantile(values[good_states(result)], [0, 1]).round(2))


def good_states(result: Result) -> Array:
    return np.flatnonzero(result.trusted | ~result.trusted.any())


def has_moved(values: Array, start: float, std: float) -> bool:
    return bool(np.ptp(values) > max(2 * std, 1e-4 * abs(start)))
