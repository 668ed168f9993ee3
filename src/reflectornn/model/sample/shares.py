"""Each share of a mixture in a stated stack is fixed, lies in a range, or is a nominal value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component, independent
from reflectornn.estimation.transforms import SHARE, Between
from reflectornn.model.sample.thickness import LAYER_TAIL
from reflectornn.optics.materials import Share, parts_of
from reflectornn.optics.mixtures import MixedMaterial, mix, mixtures_in, part_name, share_text
from reflectornn.optics.oscillators import Value

# Of a nominal value's logit: 0.3 is usually good to 0.05, and is sought from 0.18 to 0.46.
USUAL_ERROR, SEARCHED = 0.25, 0.7
MARGIN = 0.002  # of a range


@dataclass(frozen=True)
class StatedShare:
    name: str
    guest: str
    share: Share

    @property
    def ends(self) -> tuple[float, float]:
        """These are the least and the greatest share that is searched."""
        if isinstance(self.share, tuple):
            return self.share
        low, high = SHARE.value(SHARE.raw(np.array(self.share)) + SEARCHED * np.array([-1, 1]))
        return float(low), float(high)

    @property
    def block(self) -> Block:
        low, high = self.ends
        if low == high:
            return Block(self.name, np.array([low]), dynamics=Dynamics.FIXED)
        if isinstance(self.share, tuple):
            return Block(self.name, np.zeros(1), 1.0, transform=Between(low, high))
        return Block(self.name, SHARE.raw(np.array([self.share])), transform=SHARE)

    @property
    def readout(self) -> Readout:
        return Readout(f"{self.name} ({self.guest})", self.name)

    def components(self) -> list[Component]:
        if isinstance(self.share, tuple):
            return []
        return [independent(self.name, self.name, USUAL_ERROR, LAYER_TAIL, least=-0.5)._replace(alike=True)]

    def doubts(self, fitted: float, beyond: float) -> list[str]:
        """Return doubts about a share. `beyond` is how much farther it would go without an error of eps."""
        (low, high), asked = self.ends, fitted + beyond
        margin = MARGIN * (high - low) * isinstance(self.share, tuple)
        is_outside = (high < 1 and asked > high - margin) or (low > 0 and asked < low + margin)
        if low == high or not is_outside:
            return []
        if isinstance(self.share, tuple):
            return [
                f"The spectra ask for a share beyond the range {share_text(self.share)} "
                f"({self.name} of {self.guest}). Widen it."
            ]
        return [
            f"The spectra ask for a share of {np.clip(asked, 0, 1):.2g} where the stack states "
            f"{self.share:g} ({self.name} of {self.guest}). Check the stack, or give a range."
        ]


class StatedMixture:
    """This is the material of a layer or of the substrate, which `where` names."""

    def __init__(self, material: MixedMaterial, wavelength: Array, where: str) -> None:
        self._material, self._parts = material, [x.nk(wavelength) ** 2 for x in parts_of(material)]
        self.shares = [
            StatedShare(f"{where} share{within}", part_name(x.guest.name), x.share)
            for within, x in mixtures_in(material).items()
        ]

    def values(self, point: Point) -> list[float]:
        return [point.number(x.name) for x in self.shares]

    def mixed(
        self, shares: Sequence[Value], pixels: Array | slice = slice(None)
    ) -> tuple[Array, list[Array]]:
        """Return the mixture's eps, and its derivative by each share."""
        return mix(self._material, (x[pixels] for x in self._parts), iter(shares))

    def doubts(self, point: Point, eps_error: float) -> list[str]:
        """Return doubts about the shares. `eps_error` is the relative error of eps beyond a table's usual."""
        eps, slopes = self.mixed(values := self.values(point))
        return [
            doubt
            for x, value, slope in zip(self.shares, values, slopes, strict=True)
            for doubt in x.doubts(
                value, eps_error * np.vdot(slope, eps).real / (np.vdot(slope, slope).real + 1e-30)
            )
        ]
