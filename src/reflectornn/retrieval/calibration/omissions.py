"""Lists what the user may have left out of a stated stack, with the prior odds of each omission."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.sample.omissions import WITHIN_A_PIXEL, Capped, Uneven, Unresolved
from reflectornn.model.sample.sample import Sample
from reflectornn.model.sample.stated import StatedStack
from reflectornn.optics.view import TRANSMITTANCE
from reflectornn.retrieval.setup import Setup

BACK_SIDE_LOST = 0.5  # from this NA on, the back side of a slide is too far out of focus to be collected
PROBE_NA = 0.25  # a fibre probe may be tilted, but an objective is not
FRINGED = 0.5  # optical thickness over wavelength
MANY_LAYERS, FINE_FRINGES = 10, 1e-3  # the second is by how much a pixel's mean differs from its middle


class Omission(NamedTuple):
    name: str
    applied: Callable[[StatedStack], Sample]
    deviance: float  # -2 log of its odds
    needs_known_film: bool  # otherwise the film would take it up


NOTHING = Omission("", lambda sample: sample, 0.0, False)
BACK_SIDE = Omission(
    "light from the substrate's back side", lambda sample: sample.but(back_side=True), 0.0, False
)
UNEVEN = Omission("a spread of thickness within the spot", Uneven, 4.0, False)
OBLIQUE = Omission("oblique light", lambda sample: sample.but(tilted=True), 5.0, True)
CAP = Omission("a thin clear layer on top", Capped, 7.0, True)
UNRESOLVED = Omission("fringes that are finer than a pixel", Unresolved, 0.0, False)


def possible_omissions(setup: Setup, index: Array, nm: float) -> list[Omission]:
    """Return the omissions that are possible for a film of about this n + ik and thickness."""
    stack, na = setup.stack, setup.na or 0.0
    assert stack is not None
    possible = {
        BACK_SIDE: back_side_is_unknown(setup),
        UNEVEN: (index.real * nm / setup.wavelength).max() > FRINGED,
        OBLIQUE: na <= PROBE_NA and stack.immersion.max() == 1 and not stack.view.angle,
        CAP: not stack.is_covered,
        UNRESOLVED: has_fine_fringes(setup, index),
    }
    return [omission for omission, holds in possible.items() if holds]


def has_fine_fringes(setup: Setup, index: Array) -> bool:
    """Whether the stack has fringes that are finer than a pixel.

    A mirror of many layers has them at the edges of its stop band. An objective averages them out.
    """
    stack = setup.stack
    if (
        stack is None
        or len(stack.nm) < MANY_LAYERS
        or (setup.na or 0.0) > PROBE_NA
        or stack.view.is_ellipsometric
    ):
        return False
    low, middle, high = (x.seen_through(x.cone(0.0, 1), index**2) for x in map(stack.aside, WITHIN_A_PIXEL))
    return bool(np.std((low + high - 2 * middle) / 3) > FINE_FRINGES)


def back_side_is_unknown(setup: Setup) -> bool:
    stack = setup.stack
    if stack is None or stack.backside is not None or stack.view.measured == TRANSMITTANCE:
        return False
    return stack.has_back_side and (bool(stack.thick) or (setup.na or 0.0) < BACK_SIDE_LOST)
