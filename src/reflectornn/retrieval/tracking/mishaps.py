"""A mishap is something that happens during a run and can be mistaken for a change of the film.

Most runs have none, and a fit that always allowed for them would lose accuracy. So each is left out until
the whole change since the first state looks like it. Then that change is fitted with it and without.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import RARE, Component, Prior
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.free_form import GROWS
from reflectornn.model.instrument.chain import STRAY, polynomials
from reflectornn.model.instrument.exposure import COLOUR
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.hidden import BRIGHTENING
from reflectornn.model.sample.overlayers import ICE
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.spot import OFF_FILM
from reflectornn.model.sample.stated import WARMING
from reflectornn.retrieval.budget.trust import rms

THINNEST_TO_SWELL = 5.0  # nm. In a thinner film, a change of thickness cannot be told from one of eps.
STEPS = 5  # over which one typically comes about
DEVIANCE = 4.0  # -2 log of the odds that a run has any one of them
MOSTLY, SIGNIFICANT = 0.35, 3.0  # the share of a change that it must explain; in deviations of the noise
ALIKE = 4.0  # the factor within which it must match the film's change, if it is to have passed for that
SUDDEN = 2.5  # typical moves of a whole run, in the first step
ASIDE = 0.2  # of its typical move, in any other direction
SILICON_WARMS = (0.026, 0.008, 0.025)  # by 250 K
WHOLE_SPREAD = 2.0  # of its log weight, over a whole run


class Mishap(NamedTuple):
    name: str
    block: str
    typical: tuple[float, ...]  # of the block's unknowns, over a run that has it; relative for a thickness

    def move(self, point: Point) -> Array:
        return np.array(self.typical) * (per_share(point, THICKNESS) if self.block == THICKNESS else 1)

    def amount(self, first: Point, point: Point) -> float:
        """Return how far the mishap has gone from `first` to `point`, in units of its typical size."""
        moved = point.raw(self.block) - first.raw(self.block)
        return float(np.linalg.norm(moved) / np.linalg.norm(self.move(first)))

    def component(self, point: Point, steps: int = STEPS) -> Component:
        move = self.move(point) / steps
        covariance = np.outer(move, move) + ASIDE**2 * (move @ move) * np.eye(len(move))
        return Component(self.name, (self.block,), covariance, RARE if steps > 1 else WHOLE_SPREAD)


MISHAPS = (
    Mishap("the spot moves off the film", OFF_FILM, (0.2,)),
    Mishap("ice grows or leaves", ICE, (5.0,)),
    Mishap("the film swells or shrinks", THICKNESS, (0.04,)),
    Mishap("the lamp's colour drifts", COLOUR, (0.04, 0.01, 0.0, 0.0, 0.0, 0.0)),
    Mishap("the stray light drifts", STRAY, (0.008,)),
    Mishap("the substrate warms", WARMING, SILICON_WARMS),
    Mishap("the substrate warms", BRIGHTENING, (0.015,)),  # the same, in a hidden stack
)


def over_a_run(prior: Prior, allowed: Sequence[Mishap], start: Point) -> tuple[Prior, Array]:
    """Extend a first step's prior to a run with these mishaps. Also return weights that suit `start`."""
    first, components = prior.layout.at(prior.mean), list(prior.components)
    if first.number(THICKNESS) < THINNEST_TO_SWELL:  # a sheet that grows as a whole is more of that sheet
        components = [x._replace(most=0.0) if x.name == GROWS else x for x in components]
    amounts = [x.amount(first, start) for x in allowed]
    weights = np.r_[prior.centre, 2 * np.log(np.maximum(amounts, 1))]
    return replace(prior, components=components + [x.component(first, 1) for x in allowed]), weights


def sudden_doubts(allowed: Sequence[Mishap], first: Point, point: Point) -> list[str]:
    """Return a doubt if a mishap is large in the first step. Mishaps build up, so it may be the film."""
    return [
        f"Either the film has changed much in one step, or {x.name}. Check for that, and measure in smaller "
        "steps."
        for x in allowed
        if x.amount(first, point) > SUDDEN
    ][:1]


def per_share(point: Point, block: str) -> float:
    """Return how far the thickness's unknown moves for a relative change of 1."""
    slope = point.layout.blocks[block].transform.slope(point.raw(block)).item()
    return min(point.number(block) / (slope + 1e-300), 100.0)


class Marks(NamedTuple):
    largest: float  # of those that show, as a share of n + ik
    alone: dict[Mishap, float]  # how many typical moves each mishap needs to explain the change
    together: dict[Mishap, float]  # the same, if all happen at once


class Suspicion:
    """Looks for each mishap's signature in the change that a fit has assigned to the film."""

    def __init__(self, first: Measurement, point: Point, ruled_out: Collection[str] = ()) -> None:
        """`ruled_out` holds the blocks of the mishaps that cannot happen."""
        film, layout, signal = first.model.film, point.layout, first.signal(point)
        self._eps = eps = film.permittivity(point)
        self._index = film.index(point)
        self._mishaps = [x for x in MISHAPS if x.block in layout and x.block not in ruled_out]
        jacobian, self._weight = signal.jacobian(), 1 / first.spectrum.noise
        slope = film.slope(eps)
        # A stimulus shifts, damps and blurs lines, and bleaches sharp ones. A smooth factor is the lamp's.
        sharp = lines.sharp_shapes(point[lines.LINES], film.energy) if lines.LINES in layout else np.zeros(0)
        usual = [(signal.by_eps * x).real for x in (slope, 1j * slope, film.slope(slope), *sharp)]
        usual += [signal.values, *(signal.values * polynomials(first.model.sample.wavelength, 2).T)]
        self._usual = np.linalg.qr((self._weight * usual).T)[0]
        marks = [jacobian[:, layout.places[x.block]] @ x.move(point) for x in self._mishaps]
        self._marks = np.reshape([self._unusual(mark) for mark in marks], (-1, len(eps)))
        of_film = np.linalg.norm(self._weight * 2 * eps * signal.by_eps) / np.sqrt(2)
        self._sizes = np.array([np.linalg.norm(self._weight * mark) / of_film for mark in marks])

    def marks(self, measurement: Measurement, point: Point) -> Marks:
        change = self._unusual(measurement.spectrum.values - measurement.signal(point, self._eps).values)
        unexplained = change @ change - np.count_nonzero(self._weight)
        of_film = rms(measurement.model.film.index(point) - self._index) / rms(self._index)
        # The identity keeps a mark that hardly shows from asking for more than is typical.
        pull, overlaps = self._marks @ change, self._marks @ self._marks.T + np.eye(len(self._marks))
        alone, together = pull / overlaps.diagonal(), np.linalg.solve(overlaps, pull)
        sizes = abs(alone) * self._sizes
        shows = alone * pull > max(MOSTLY * unexplained, SIGNIFICANT**2)
        is_alike = (of_film / ALIKE < sizes) & (sizes < of_film * ALIKE)
        return Marks(
            float(sizes[shows & is_alike].max(initial=0)),
            *(dict(zip(self._mishaps, x.tolist(), strict=True)) for x in (alone, together)),
        )

    def _unusual(self, change: Array) -> Array:
        change = self._weight * change
        return change - self._usual @ (change @ self._usual)
