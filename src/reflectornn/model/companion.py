"""A companion is a further channel of a joint fit. It shares blocks and variance components with others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from reflectornn.estimation.prior import Component
from reflectornn.model.channel import Channel

APART = 0.3  # how far copies that tend to be alike differ, as a share of how far they stray together


class Scope(NamedTuple):
    """Holds the name prefixes of a block. They are empty for the first channel's blocks.

    Copies of a block with the same `owner` are one block. Those in the same `pool` share the weights of their
    components.
    """

    owner: str = ""
    pool: str = ""


@dataclass(frozen=True)
class Companion:
    """Its channels use the blocks' plain names. In a frame, the channels' own names start with `prefix`."""

    prefix: str
    channels: Mapping[str, Channel]
    scopes: Mapping[str, Scope]
    resampling: Any  # a sparse matrix from the film's wavelengths to its own; None if they are the same

    def joint_name(self, block: str) -> str:
        return self.scopes.get(block, Scope()).owner + block


def pooled(components: Iterable[tuple[Component, Mapping[str, Scope]]]) -> list[Component]:
    """Merge a component's copies in each pool. Those that tend to be alike get a second, for differences."""
    pools: dict[tuple[str, str], dict[tuple[str, ...], Component]] = {}
    for component, scopes in components:
        own = [scopes.get(name, Scope()) for name in component.blocks]
        blocks = tuple(scope.owner + name for scope, name in zip(own, component.blocks, strict=True))
        pools.setdefault((own[0].pool, component.name), {}).setdefault(blocks, component)
    found = []
    for (pool, name), copies in pools.items():
        first, covariances = next(iter(copies.values())), [x.covariance for x in copies.values()]
        one = first._replace(
            name=pool + name,
            blocks=tuple(block for blocks in copies for block in blocks),
            covariance=block_diag(*covariances) if len(copies) > 1 else first.covariance,
            family=first.family and pool + first.family,
        )
        if first.alike and len(copies) > 1:
            together = np.kron(np.ones((len(copies), len(copies))), np.mean(covariances, 0))
            found.append(one._replace(covariance=together))
            one = one._replace(name=f"{one.name}, apart", covariance=APART**2 * one.covariance, spread=2.5)
        found.append(one)
    return found
