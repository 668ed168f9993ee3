"""This finds how the amplitudes of a run of coherent slabs change when one slab changes a little.

One pass through the run gives what the slabs above each one make of a change of admittance there.
So all the derivatives of a stack cost time in proportion to its layers, and not to their square.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.transfer import Cone, Slab


class Run:
    """The slabs lie between two media, whose admittances are `above` and `below`."""

    def __init__(self, cone: Cone, slabs: Sequence[Slab], above: Array, below: Array) -> None:
        self._cone, self._above = cone, above
        self._crossings = list(cone.upward(slabs, below))[::-1]
        self._top = self._crossings[0].top if slabs else below
        self._passed = [x.passed for x in self._crossings]
        # The products of `passed` over the slabs above each one, and over those from it down
        self._upper = list(accumulate(self._passed, mul, initial=np.ones(1)))
        self._lower = list(accumulate(reversed(self._passed), mul, initial=np.ones(1)))[::-1]
        # The slope of the log of the first product by the admittance under those slabs
        self._pulls = [np.zeros(1)]
        for x, passed in zip(self._crossings, self._passed, strict=True):
            self._pulls.append(self._pulls[-1] * passed - 2 * (1 - x.trip) / (x.own + x.under + x.echo))

    def amplitudes(self, at: int | None = None, slab: Slab | None = None) -> tuple[Array, Array]:
        """Return r and t^2, as `Cone.amplitudes` does. To first order, `slab` replaces that at `at`."""
        top, squared = self._top, self._upper[-1]
        if at is not None and slab is not None:
            own = self._crossings[at]
            nudged = next(self._cone.upward([slab], own.under))
            change = nudged.top - own.top
            top = top + self._upper[at] * change
            squared = self._upper[at] * nudged.passed * self._lower[at + 1] * (1 + self._pulls[at] * change)
        reflected = (self._above - top) / (self._above + top)
        return reflected, squared * (1 + reflected) ** 2


class Runs:
    """This works out each run of a stack once, for `incoherent.observe`."""

    def __init__(self, cone: Cone, slabs: Sequence[Slab]) -> None:
        self._cone, self._slabs, self._known = cone, slabs, dict[tuple[int, int], Run]()

    def amplitudes(
        self, at: int, slab: Slab, places: range, above: Array, below: Array
    ) -> tuple[Array, Array]:
        """Return r and t^2 of the slabs at `places`, if the stack had `slab` at `at`."""
        if (key := (places.start, places.step)) not in self._known:
            self._known[key] = Run(self._cone, [self._slabs[x] for x in places], above, below)
        return self._known[key].amplitudes(places.index(at) if at in places else None, slab)
