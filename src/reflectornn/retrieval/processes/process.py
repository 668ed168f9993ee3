"""A process defines what the frames of a run share, and the ways in which they differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import MOST_LOG_WEIGHT, RARE, Component
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion.mixture import Mixture
from reflectornn.model.instrument.chain import STRAY, STRAY_COLOUR, STRAY_DRIFTS, STRAY_SHAPE
from reflectornn.model.instrument.exposure import (
    COLOUR,
    COLOUR_DRIFT,
    COLOUR_SHAPE,
    FLICKER,
    GAIN,
    WOBBLE,
    WOBBLE_SPREAD,
    WOBBLE_TERMS,
)
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.series import Offset
from reflectornn.retrieval.processes.key_frames import Key

THICKNESS_ALONE, GROWTH, SWELLING, TRANSITION = "thickness", "growth", "swelling", "transition"
FLICKERS, WOBBLES, STRAY_COLOUR_DRIFTS = "flicker", "wobbles", "stray colour drift"
DRIFT, STRAY_DRIFT = 0.002, 0.002  # over a run
SMOOTH_TERMS = np.array([1.0, 0.4, 0.2])  # a line, then waves
DRIFT_STEP = 0.25  # from a key frame to another frame, as a share of the drift over a run


class Course(Enum):
    FRESH = auto()
    SMOOTH = auto()
    WANDERING = auto()
    WITH_AMOUNT = auto()
    WITH_STIMULUS = auto()


class Variation(NamedTuple):
    """A variation describes an `Offset` before the frames are chosen."""

    name: str
    moves: Mapping[str, Array]
    course: Course
    spread: float
    least: float = -MOST_LOG_WEIGHT
    most: float = MOST_LOG_WEIGHT

    def over(self, keys: Sequence[Key], amounts: Array, starting: int) -> Offset:
        """Return the offset for these key frames. It is zero at `starting`, unless new in each frame."""
        places, stimulus = (
            np.array([getattr(x, name) for x in keys], float) for name in ("place", "stimulus")
        )
        time = (places - places[0]) / max(np.ptp(places), 1)
        match self.course:
            case Course.FRESH:
                course = np.eye(len(keys))
            case Course.SMOOTH:
                course = SMOOTH_TERMS * np.column_stack(
                    [time, np.sin(np.pi * time), np.sin(2 * np.pi * time)]
                )
            case Course.WANDERING:
                course = np.tril(np.ones((len(keys), 1)) * np.sqrt(np.diff(time, prepend=0)))
            case Course.WITH_AMOUNT:
                course = amounts[:, None]
            case Course.WITH_STIMULUS:
                along = stimulus if np.isfinite(stimulus).all() and np.ptp(stimulus) else time
                course = along[:, None] / (np.ptp(along) or 1)
        if self.course is not Course.FRESH or len(keys) == 1:
            course = course - course[starting]
        return Offset(self.name, self.moves, course[:, course.any(0)], self.spread, self.least, self.most)

    def step(self, amount: float) -> float:
        """Return the variation's size between a key frame and a frame whose amount differs by `amount`."""
        if self.course is Course.WITH_AMOUNT:
            return abs(amount) + 1e-6
        return 1.0 if self.course is Course.FRESH else DRIFT_STEP


def one(block: str, size: float) -> dict[str, Array]:
    """Return the moves of a block that has one unknown."""
    return {block: np.array([[size]])}


def of_instrument(with_bare: bool) -> list[Variation]:
    """Return the instrument's variations. `with_bare` says whether later frames have bare spectra too."""
    wobble, colour = np.diag(WOBBLE_SPREAD * COLOUR_SHAPE[:WOBBLE_TERMS]), np.diag(DRIFT * COLOUR_SHAPE)
    return [
        *(
            variation
            for prefix in ["", *[f"{BARE} "] * with_bare]
            for variation in (
                Variation(prefix + FLICKERS, one(prefix + GAIN, FLICKER), Course.FRESH, 1.2, -5.5),
                Variation(prefix + WOBBLES, {prefix + WOBBLE: wobble}, Course.FRESH, 2.0, most=4.0),
            )
        ),
        Variation(COLOUR_DRIFT, {COLOUR: colour[:, :WOBBLE_TERMS]}, Course.SMOOTH, 2.0, most=5.5),
        Variation(STRAY_DRIFTS, one(STRAY, STRAY_DRIFT), Course.SMOOTH, RARE),
        Variation("stray wander", one(STRAY, STRAY_DRIFT / 4), Course.WANDERING, RARE),
        Variation(
            STRAY_COLOUR_DRIFTS,
            {STRAY_COLOUR: np.diag(STRAY_DRIFT * STRAY_SHAPE)},
            Course.SMOOTH,
            RARE,
        ),
    ]


@dataclass(frozen=True)
class Process:
    """A frame's amount is added to the unknown of each block in `moved`.

    The amounts in `grid` are close enough to miss no fringe. `reach` is an amount's prior deviation.
    """

    name: str
    model: Model
    moved: tuple[str, ...]
    grid: Array
    reach: float
    components: Sequence[Component] = ()  # beside those of the sample and the instrument
    variations: Sequence[Variation] = ()  # beside those of the instrument
    least: Mapping[str, float] = field(default_factory=dict)  # log weights, for the bands alone
    expected: Mapping[str, float] = field(default_factory=dict)  # log weights
    model_error: float = 1.5
    unstated: str = ""
    origin: float = 0.0  # the first moved block's unknown at an amount of 0. The last one's is 0.
    is_scale_free: bool = False  # whether nothing but the spectra says how large the amounts are

    @cached_property
    def direction(self) -> Array:
        direction = np.zeros(self.model.layout.size)
        direction[self.model.layout.place(*self.moved)] = 1
        return direction

    @property
    def mixture(self) -> Mixture | None:
        """Return the film's mixture if the amount sets its share, and otherwise None."""
        term = self.model.film.terms[0]
        return term if isinstance(term, Mixture) and self.moved != (THICKNESS,) else None

    def amount(self, point: Point) -> float:
        return point.raw(self.moved[0]).item() - self.origin

    def at(self, point: Point, amount: float) -> Point:
        return point.layout.at(point.vector + (amount - self.amount(point)) * self.direction)

    def films(self, point: Point, amounts: Array) -> tuple[Array, Array]:
        """Return eps and the thickness, with a row for each amount."""
        if self.mixture is None:
            return self.model.film.permittivity(point), amounts[:, None]
        points = [self.at(point, x) for x in amounts]
        return np.array([self.model.film.permittivity(x) for x in points]), np.array(
            [x[THICKNESS] for x in points]
        )
