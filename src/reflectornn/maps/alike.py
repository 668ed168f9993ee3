"""Chooses which places of a tile are fitted in full, so that those like them can share their gains."""

from collections.abc import Iterator

import numpy as np

from reflectornn.arrays import Array

# How far two places' spectra lie apart beyond their noise, as a share of their size:
ALIKE, WORTH_TRYING = 0.006, 0.03
MOST_TRIES = 16  # of one place, after which it gets a full fit. That costs as much as a hundred tries.


class Waiting:
    """These are the places that have no answer yet. `values` has shape (place, state, pixel)."""

    def __init__(self, values: Array) -> None:
        shapes = values / (np.linalg.norm(values, axis=-1, keepdims=True) + 1e-30) / np.sqrt(values.shape[1])
        noise = np.sum(np.diff(shapes, 2) ** 2, (1, 2)) / 6
        flat = shapes.reshape(len(values), -1)
        self._apart = np.sqrt((2 - 2 * flat @ flat.T - noise - noise[:, None]).clip(0))
        self._is_waiting, self._tries = np.ones(len(values), bool), np.zeros(len(values), int)

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """Yield the place that most others are like, and those that may be able to share its gains."""
        likeness = np.exp(-((self._apart / ALIKE) ** 2))
        while self._is_waiting.any():
            place = int(np.where(self._is_waiting, likeness @ self._is_waiting, -1).argmax())
            self._is_waiting[place] = False
            near = self._is_waiting & (self._apart[place] < WORTH_TRYING) & (self._tries < MOST_TRIES)
            self._tries += near
            yield place, np.flatnonzero(near)

    def answered(self, places: list[int]) -> None:
        self._is_waiting[places] = False
