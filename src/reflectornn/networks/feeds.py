"""Feeds each device its part of every batch, starting from any step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from reflectornn.arrays import Array
from reflectornn.networks.batches import FreshBatches
from reflectornn.networks.shards import BARE, NK, REFLECTANCE, Shards
from reflectornn.workers import MOST_WORKERS, core_count

Batch = dict[str, Tensor]
SHUFFLED_TOGETHER = 8  # shards
SHARE_OF_GPU = 0.5  # of its free memory, which the samples may take


class Feed(Protocol):
    size: int  # of a batch, over all devices

    def batches(self, numbers: range, rank: int, ranks: int, device: torch.device) -> Iterator[Batch]: ...


def as_tensors(batch: dict[str, Array], device: torch.device | str = "cpu") -> Batch:
    return {name: torch.from_numpy(values).to(device) for name, values in batch.items()}


class FreshFeed:
    def __init__(self, fresh: FreshBatches) -> None:
        self.fresh, self.size = fresh, fresh.size

    def batches(self, numbers: range, rank: int, ranks: int, device: torch.device) -> Iterator[Batch]:
        # A GPU outruns one core's simulation. On a CPU, the cores are better spent on the network.
        workers = 0 if device.type == "cpu" else min((core_count() - 1) // ranks, MOST_WORKERS)
        draws = _Draws(partial(self.fresh.draw, rank=rank, ranks=ranks))
        yield from DataLoader(draws, None, sampler=numbers, num_workers=workers, generator=torch.Generator())


@dataclass
class _Draws(Dataset):
    draw: partial

    def __getitem__(self, number: int) -> dict[str, Array]:
        return self.draw(number)


@dataclass
class StoredFeed:
    """Each epoch takes the shards in a new order, and shuffles the samples of a few at a time."""

    shards: Shards
    size: int
    _on_gpu: dict[range, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size = min(self.size, self.shards.samples)

    @property
    def steps_an_epoch(self) -> int:
        return sum(self._steps(group) for group in self._groups(0))

    def batches(self, numbers: range, rank: int, ranks: int, device: torch.device) -> Iterator[Batch]:
        needed = self.shards.samples * self.shards.bytes_a_sample
        keep = device.type == "cuda" and needed < SHARE_OF_GPU * torch.cuda.mem_get_info(device)[0]
        epoch = numbers.start // self.steps_an_epoch
        first = epoch * self.steps_an_epoch
        while first < numbers.stop:
            for group in self._groups(epoch):
                steps = range(max(numbers.start - first, 0), min(numbers.stop - first, self._steps(group)))
                if steps:
                    pool = torch.cat([self._shard(places, device, keep) for places in group])
                    rng = np.random.default_rng([self.shards.seed, first])
                    order = torch.from_numpy(rng.permutation(len(pool))).to(device, non_blocking=True)
                for step in steps:
                    rows = pool[order[step * self.size + rank : (step + 1) * self.size : ranks]].float()
                    nk = rows[:, NK].unflatten(1, (-1, 2))
                    yield {"nk": nk, "reflectance": rows[:, REFLECTANCE], "bare": rows[:, BARE]}
                first += self._steps(group)
            epoch += 1

    def _groups(self, epoch: int) -> list[list[range]]:
        *whole, last = self.shards.places  # the short one stays last, so that all epochs are equally long
        order = np.random.default_rng([self.shards.seed, epoch, 1]).permutation(len(whole))
        shuffled = [*(whole[at] for at in order), last]
        return [shuffled[at : at + SHUFFLED_TOGETHER] for at in range(0, len(shuffled), SHUFFLED_TOGETHER)]

    def _steps(self, group: list[range]) -> int:
        return sum(map(len, group)) // self.size

    def _shard(self, places: range, device: torch.device, keep: bool) -> Tensor:
        if (rows := self._on_gpu.get(places)) is None:
            rows = torch.from_numpy(self.shards.read(places)).to(device)
            if keep:
                self._on_gpu[places] = rows
        return rows
