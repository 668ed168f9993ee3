"""A stated thickness is fixed, lies in a range, or is a nominal value that may be off."""

from dataclasses import dataclass

import numpy as np

from reflectornn.estimation.parameters import Block, Dynamics
from reflectornn.estimation.prior import Component, independent
from reflectornn.estimation.transforms import POSITIVE, Between
from reflectornn.optics.stack import Thickness, is_range, nominal, thickness_text

USUAL_ERROR, USUAL_ERROR_NM = 0.025, 0.3
FILM_TAIL, LAYER_TAIL = 0.5, 1.5  # the spreads of the log weights on those
ROUGH = 2.6  # the log weight of a value that is good to a tenth
SEARCHED = 1.2  # a nominal value is sought within this factor
LOOSE_SPREAD = 0.2  # of its log, where the spectra can decide
LOOSE_NM = 1.0  # by which an atomic force microscope misreads a step
LARGEST_CORRECTION, LARGEST_CORRECTION_NM = 0.25, 1.0
THINNEST = 1e-3  # nm


@dataclass(frozen=True)
class StatedThickness:
    """A `loose` nominal value only says where to search. Any other is usually right to a few percent."""

    name: str
    nm: Thickness
    dynamics: Dynamics = Dynamics.SHARED
    loose: bool = False

    @property
    def is_nominal(self) -> bool:
        """Whether it is a value that is usually right to a few percent."""
        return not (isinstance(self.nm, tuple) or self.loose or not self.nm)

    @property
    def ends(self) -> tuple[float, float]:
        """These are the least and the greatest thickness that is searched."""
        return self.nm if isinstance(self.nm, tuple) else (self.nm / SEARCHED, self.nm * SEARCHED)

    @property
    def block(self) -> Block:
        low, high = self.ends
        if low == high:
            return Block(self.name, np.array([low]), dynamics=Dynamics.FIXED)
        if isinstance(self.nm, tuple):
            return Block(
                self.name,
                np.zeros(1),
                1.0,
                self.dynamics,
                Between(min(max(low, THINNEST), high / 2 + low / 2), high),
            )
        spread = np.hypot(LOOSE_SPREAD, min(LOOSE_NM / self.nm, 2 * LOOSE_SPREAD))
        return Block(self.name, np.log([self.nm]), spread * self.loose, self.dynamics, POSITIVE)

    def components(self) -> list[Component]:
        if not self.is_nominal:
            return []
        spread = np.hypot(USUAL_ERROR, min(USUAL_ERROR_NM / nominal(self.nm), 0.1))
        return [
            independent(
                self.name,
                self.name,
                spread,
                FILM_TAIL if self.dynamics is Dynamics.DRIVEN else LAYER_TAIL,
                least=-0.5,
            )._replace(alike=self.dynamics is not Dynamics.DRIVEN)  # the same layer is mostly of one wafer
        ]

    def doubts(self, fitted: float, what: str) -> list[str]:
        if not isinstance(self.nm, tuple):
            allowed = min(max(LARGEST_CORRECTION_NM, self.nm / 2), 2.5 * LOOSE_NM)
            if abs(fitted - self.nm) <= max(LARGEST_CORRECTION * self.nm, allowed):
                return []
            return [
                f"The spectra ask for {fitted:.3g} nm where the stack states {self.nm:g} nm ({what}). "
                "Check the stack, or give a range."
            ]
        low, high = self.nm
        margin = 0.002 * min(high - low, fitted)
        if is_range(self.nm) and (fitted > high - margin or 0 < low > fitted - margin):
            return [
                f"The spectra ask for a thickness beyond the range {thickness_text(self.nm)} nm "
                f"({what}). Widen it."
            ]
        return []
