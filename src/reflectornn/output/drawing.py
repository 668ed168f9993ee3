"""What the pictures share: curves that wrap round, and users' own text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from reflectornn.analysis.residuals import TURN
from reflectornn.arrays import Array


def broken(x: Array, values: Array, quantity: str) -> tuple[Array, Array]:
    """A curve, with a gap wherever delta leaves one end of its branch for the other."""
    jumps = 1 + np.flatnonzero((abs(np.diff(values)) > TURN / 2) & (quantity == "delta"))
    return np.insert(x, jumps, np.nan), np.insert(values, jumps, np.nan)


def shortened(words: str, letters: int) -> str:
    """On one line. The middle goes, since names often differ only at their ends."""
    words = " ".join(words.split())
    return words if len(words) <= letters else f"{words[: letters // 2]}…{words[1 - letters // 2 :]}"


@contextmanager
def any_script() -> Iterator[None]:
    """A letter that the font lacks is drawn as a box, without a warning for each."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield
