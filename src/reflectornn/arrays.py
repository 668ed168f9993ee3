"""Array types, and the one way in which a caller's values become an array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reflectornn.errors import InputError

Array = NDArray[Any]


def as_numbers(values: ArrayLike, what: str, kind: type = float) -> Array:
    """A copy of `values`, so that the caller's array is never changed. Masked entries become NaN."""
    try:
        if kind is float and np.iscomplexobj(values):
            raise TypeError("it is complex")
        return np.ma.array(values, dtype=kind, copy=True).filled(np.nan).view(np.ndarray)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers ({error}).") from None
