"""What is seen of a stated stack, and its derivatives by each layer. The substrate is the last place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.sample.overlayers import apart, overlayers
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.transfer import Cone, Slab

NUDGE, FINER = 1e-6, 1e-3  # the second for a thick layer, in which a little absorption goes a long way
WAYS = NUDGE * np.array([0, 1, 1j])


class Derivatives:
    """Exact, for the reflectance of coherent layers."""

    def __init__(self, stack: SampledStack, cone: Cone, film: Array | None, point: Point) -> None:
        slabs = stack.slabs(film)
        normal, below = cone.admittance(stack.substrate)
        response, self.of_overlayers = apart(point, cone.response(overlayers(point) + slabs, below))
        self.seen, by_eps, by_nm, by_below = response
        by_eps = stack.with_roughness(
            slabs, [*by_eps, cone.mean(by_below * (2 - below / normal) / (2 * normal))], film is None
        )
        self.by_eps, self.by_nm, self.by_film = (
            by_eps.__getitem__,
            by_nm.__getitem__,
            by_eps[stack.film_at or 0],
        )


class Differences:
    """From finite differences, for any view of any stack."""

    def __init__(
        self, stack: SampledStack, cone: Cone, film: Array | None, on_top: Sequence[Slab] = ()
    ) -> None:
        self._stack, self._given, self.of_overlayers = stack, (cone, film, on_top), dict[str, Array]()
        if film is None:
            self.seen = stack.seen_through(*self._given)
            self.by_film = 0 * self.seen
        else:
            seen = stack.seen_through(cone, np.add.outer(WAYS, film), on_top)
            self.seen, self.by_film = seen[0], self._complex_slope(seen[0], seen[1:])

    def by_eps(self, at: int) -> Array:
        stack = self._stack
        scale = FINER if at in stack.thick else 1.0
        nudged = stack.with_eps({at: stack.media[at] + scale * WAYS[1:, None]})
        return self._complex_slope(self.seen, nudged.seen_through(*self._given)) / scale

    def by_nm(self, at: int) -> Array:
        stack = self._stack
        nudge = NUDGE * (1 + np.sqrt(abs(stack.nm[at])))
        nudged = replace(stack, nm=[x + nudge if place == at else x for place, x in enumerate(stack.nm)])
        return stack.view.apart(nudged.seen_through(*self._given), self.seen) / nudge

    def _complex_slope(self, seen: Array, nudged: Array) -> Array:
        real, imaginary = self._stack.view.apart(nudged, seen)
        return (real - 1j * imaginary) / NUDGE
