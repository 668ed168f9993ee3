"""A transform maps an unknown, which is Gaussian and unbounded, to the quantity that it stands for."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from reflectornn.arrays import Array

LARGEST_LOG = 15.0


class Transform:
    """This is the identity, and the base class of the other transforms."""

    def value(self, raw: Array) -> Array:
        return raw

    def slope(self, raw: Array) -> Array:
        return np.ones_like(raw)

    def raw(self, value: Array) -> Array:
        return value


class Positive(Transform):
    def value(self, raw: Array) -> Array:
        return np.exp(np.minimum(np.maximum(raw, -LARGEST_LOG), LARGEST_LOG))

    def slope(self, raw: Array) -> Array:
        return self.value(raw)

    def raw(self, value: Array) -> Array:
        return np.log(np.maximum(value, np.exp(-LARGEST_LOG)))


class Share(Transform):
    def value(self, raw: Array) -> Array:
        return expit(raw)

    def slope(self, raw: Array) -> Array:
        return expit(raw) * expit(-raw)

    def raw(self, value: Array) -> Array:
        return logit(value)


@dataclass(frozen=True)
class Between(Transform):
    """A standard normal unknown makes log(value + 1) uniform between the ends."""

    low: float
    high: float

    @property
    def _width(self) -> float:
        return float(np.log((self.high + 1) / (self.low + 1)))

    def value(self, raw: Array) -> Array:
        return np.minimum(self.low + (self.low + 1) * np.expm1(self._width * ndtr(raw)), self.high)

    def slope(self, raw: Array) -> Array:
        return (self.value(raw) + 1) * self._width * np.exp(-(raw**2) / 2) / np.sqrt(2 * np.pi)

    def raw(self, value: Array) -> Array:
        return ndtri(np.clip(np.log((value + 1) / (self.low + 1)) / self._width, 1e-3, 1 - 1e-3))


@dataclass(frozen=True)
class Within(Transform):
    """This transform is the identity near zero, and never passes +-`limit`."""

    limit: float

    def value(self, raw: Array) -> Array:
        return self.limit * np.tanh(raw / self.limit)

    def slope(self, raw: Array) -> Array:
        return 1 - np.tanh(raw / self.limit) ** 2

    def raw(self, value: Array) -> Array:
        return self.limit * np.arctanh(value / self.limit)


@dataclass(frozen=True)
class Floored(Transform):
    """This transform is the identity above zero, and never falls below -`depth`."""

    depth: Array | float

    def value(self, raw: Array) -> Array:
        return np.maximum(raw, 0) + self.depth * np.tanh(np.minimum(raw, 0) / self.depth)

    def slope(self, raw: Array) -> Array:
        return 1 - np.tanh(np.minimum(raw, 0) / self.depth) ** 2


IDENTITY, POSITIVE, SHARE = Transform(), Positive(), Share()
