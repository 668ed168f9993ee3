"""Computes a stated stack's signal, and its derivatives by each layer and then by the substrate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.sample.overlayers import apart, overlayers
from reflectornn.optics.oscillators import Value
from reflectornn.optics.runs import Runs
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.transfer import Cone, Crossing, Slab, Uniaxial
from reflectornn.optics.view import View

NUDGE, FINER = 1e-6, 1e-3  # the second for a thick layer, in which a little absorption goes a long way
MOST_KEPT = 500_000  # rays times pixels times layers. More are crossed again, to save memory.
WAYS, ONLY_FIRST = NUDGE * np.array([0, 1, 1j]), np.array([[1], [0], [0]])


class Derivatives:
    """These derivatives are exact, and are of the reflectance of coherent layers.

    Those by the layers under the film are worked out only if they are asked for.
    """

    def __init__(self, stack: SampledStack, cone: Cone, film: Array | None, point: Point) -> None:
        self._stack, self._cone, self._slabs, self._is_bare = stack, cone, stack.slabs(film), film is None
        self._substrate, fixed = cone.admittance(stack.substrate), stack.fixed_from
        self._lower, below, self._crossings = self._slabs[fixed:], self._substrate[1], list[Crossing]()
        is_small = below.size * len(self._lower) < MOST_KEPT
        for crossing in cone.upward(self._lower, below):
            below = crossing.top
            self._crossings += [crossing] * is_small
        upper = cone.response(overlayers(point) + self._slabs[:fixed], below)
        self._upper, self.of_overlayers = apart(point, upper)
        self.seen = upper.reflectance

    @property
    def by_film(self) -> Array:
        return self._stack.with_roughness(self._slabs, self._upper.by_eps)[self._stack.film_at or 0]

    def by_eps(self, at: int) -> Array:
        return self._of_layers[0][at]

    def by_nm(self, at: int) -> Array:
        return self._of_layers[1][at]

    @cached_property
    def _of_layers(self) -> tuple[list[Array], list[Array]]:
        stack, cone, (normal, own) = self._stack, self._cone, self._substrate
        crossings = self._crossings or list(cone.upward(self._lower, own))
        _, by_eps, by_nm, by_below = cone.downward(self._upper, self._lower, crossings[::-1])
        by_substrate = cone.mean(by_below * (2 - own / normal) / (2 * normal))
        return stack.with_roughness(self._slabs, [*by_eps, by_substrate], self._is_bare), by_nm


class Differences:
    """These finite differences serve for any view of any stack."""

    def __init__(
        self, stack: SampledStack, cone: Cone, film: Array | None, on_top: Sequence[Slab] = ()
    ) -> None:
        self._stack, self._given, self.of_overlayers = stack, (cone, film, on_top), dict[str, Array]()
        if film is None:
            self.seen = stack.seen_through(*self._given)
            self.by_film = 0 * self.seen
        else:
            seen = stack.seen_through(cone, np.add.outer(WAYS, film), on_top)
            self.seen, self.by_film = seen[0], _complex_slope(stack.view, seen[0], seen[1:])

    def by_eps(self, at: int) -> Array:
        stack = self._stack
        scale = FINER if at in stack.thick else 1.0
        nudged = stack.with_eps({at: stack.media[at] + scale * WAYS[1:, None]})
        return _complex_slope(stack.view, self.seen, nudged.seen_through(*self._given)) / scale

    def by_nm(self, at: int) -> Array:
        stack, nudge = self._stack, _nudge_of(self._stack.nm[at])
        nudged = replace(stack, nm=[x + nudge if place == at else x for place, x in enumerate(stack.nm)])
        return stack.view.apart(nudged.seen_through(*self._given), self.seen) / nudge


class DeepDifferences(Differences):
    """These are faster for many layers, since a coherent layer between plain ones is perturbed alone."""

    def by_eps(self, at: int) -> Array:
        return self._of_layers[at][0] if at in self._of_layers else super().by_eps(at)

    def by_nm(self, at: int) -> Array:
        return self._of_layers[at][1] if at in self._of_layers else super().by_nm(at)

    @cached_property
    def _of_layers(self) -> dict[int, tuple[Array, Array]]:
        stack, (cone, film, on_top), found = self._stack, self._given, {}
        slabs = [*on_top, *stack.slabs(film)]
        runs = Runs(cone, slabs)
        for at in range(len(stack.eps)):
            if at in stack.thick or any(x is None for x in stack.eps[max(at - 1, 0) : at + 2]):
                continue
            nudge, axial = _nudge_of(stack.nm[at]), stack.axial[at]
            nudged = stack.media[at] + WAYS[:, None]  # the first way is that of the thickness
            slab = nudged if axial is None else Uniaxial(nudged, axial), stack.nm[at] + nudge * ONLY_FIRST
            seen = stack.seen_of(cone, slabs, partial(runs.amplitudes, at + len(on_top), slab))
            found[at] = (
                _complex_slope(stack.view, self.seen, seen[1:]),
                stack.view.apart(seen[0], self.seen) / nudge,
            )
        return found


def of_the_film(stack: SampledStack, cone: Cone, film: Array) -> tuple[Array, Array, Array]:
    """Return the signal and its finite differences by the film's eps and thickness, in one evaluation."""
    nm, nudge = stack.film_nm, _nudge_of(stack.film_nm)
    ways = (-1, *[1] * np.broadcast(film, nm).ndim)
    nudged = stack.with_film_nm(nm + nudge * np.reshape([0, 0, 0, 1], ways))
    seen = nudged.seen_through(cone, film + np.append(WAYS, 0).reshape(ways))
    return seen[0], _complex_slope(stack.view, seen[0], seen[1:3]), stack.view.apart(seen[3], seen[0]) / nudge


def _complex_slope(view: View, seen: Array, nudged: Array) -> Array:
    real, imaginary = view.apart(nudged, seen)
    return (real - 1j * imaginary) / NUDGE


def _nudge_of(nm: Value) -> Value:
    return NUDGE * (1 + np.sqrt(np.abs(nm)))
