"""Array types, the one way in which a caller's values become an array, and a memo for arrays."""

from collections.abc import Callable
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


class Memo:
    """Keeps the latest answer of one function of arrays. Callers must not change what they get."""

    _latest: tuple[list[bytes], Any] = ([], None)

    def __call__[Answer](self, work: Callable[..., Answer], *arrays: Array) -> Answer:
        key, (known, answer) = [x.tobytes() for x in arrays], self._latest
        if key != known:
            self._latest = key, (answer := work(*arrays))
        return answer

    def __reduce__(self) -> tuple[type[Memo], tuple[()]]:
        """It travels to a worker empty, since an answer may hold what cannot be sent."""
        return Memo, ()
