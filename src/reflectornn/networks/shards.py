"""Stores a fixed training set on disk in shards, since the paper's 10 GB of samples must not fill memory."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.networks.batches import as_batch
from reflectornn.simulation.recipes import Recipe
from reflectornn.simulation.sets import draw_set
from reflectornn.workers import in_parallel

SHARD = 2048
# A sample's rows: n and k of five states, R of five states, then R0. Half precision rounds by 0.03%.
NK, REFLECTANCE, BARE, ROWS = slice(0, 10), slice(10, 15), 15, 16


@dataclass(frozen=True)
class Shards:
    folder: Path
    samples: int
    seed: int
    recipe: Recipe
    wavelength: Array

    @property
    def places(self) -> list[range]:
        return [range(first, min(first + SHARD, self.samples)) for first in range(0, self.samples, SHARD)]

    @property
    def bytes_a_sample(self) -> int:
        return 2 * ROWS * len(self.wavelength)

    def complete(self) -> None:
        """Simulates the shards that are not yet on disk."""
        missing = [places for places in self.places if not self._path(places).exists()]
        self.folder.mkdir(parents=True, exist_ok=True)
        count = sum(map(len, missing))
        if (needed := count * self.bytes_a_sample) > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f"The samples need {needed / 1e9:.1f} GB in {self.folder}, but {free / 1e9:.1f} GB is free. "
                "Choose another disk, or fewer samples."
            )
        if missing:
            print(f"Simulating {count:,} samples ({needed / 1e9:.2g} GB)", flush=True)
            list(in_parallel(self._write, [(places,) for places in missing]))

    def read(self, places: range) -> Array:
        return np.load(self._path(places))

    def _write(self, places: range) -> None:
        rows = []
        for samples in draw_set("train", places, self.seed, self.recipe, wavelength=self.wavelength):
            batch = as_batch(samples)
            parts = [batch[name].reshape(len(samples.nk), -1) for name in ("nk", "reflectance", "bare")]
            rows.append(np.hstack(parts).astype(np.float16))
        with replacing(self._path(places)) as partial:
            np.save(partial, np.concatenate(rows).reshape(len(places), ROWS, -1))

    def _path(self, places: range) -> Path:
        return self.folder / f"{places.start}-{places.stop}.npy"
