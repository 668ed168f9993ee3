"""A coating is all the layers of one material that a stack repeats, as a Bragg mirror does.

They were made in one run. So they share one error of eps, and most of their errors of thickness come
from the rate of deposition, which may be off and may drift during the run.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from reflectornn.estimation.prior import Component
from reflectornn.model.sample.thickness import LAYER_TAIL, USUAL_ERROR, StatedThickness
from reflectornn.optics.mixtures import MixedMaterial
from reflectornn.optics.sampled import SampledStack

FEWEST_LAYERS = 4  # fewer are as likely to be separate flakes
RATE_DRIFT, OWN_ERROR, OWN_ERROR_NM = 0.005, 0.005, 0.3
OWN_TAIL = 2.5  # the spread of the log weights on those


class Coating(NamedTuple):
    places: list[int]  # in the stack
    nominal: dict[int, StatedThickness]  # by place, the thicknesses that are neither fixed nor a range

    @property
    def name(self) -> str:
        return f"layers {self.places[0] + 1} to {self.places[-1] + 1}"

    def components(self) -> list[Component]:
        """Return the variance components of the logs of the nominal thicknesses."""
        if not self.nominal:
            return []
        blocks, nm = zip(*((x.name, x.nm) for x in self.nominal.values()), strict=True)
        drift = RATE_DRIFT * np.linspace(-1, 1, len(nm))
        own = np.hypot(OWN_ERROR, np.minimum(OWN_ERROR_NM / np.array(nm), 0.1))
        return [
            Component(f"{self.name}, {cause}", blocks, covariance, tail, least=least, alike=True)
            for cause, covariance, tail, least in (
                ("rate", np.full((len(nm), len(nm)), USUAL_ERROR**2), LAYER_TAIL, -0.5),
                ("drift of the rate", np.outer(drift, drift), OWN_TAIL, -2.0),
                ("each one", np.diag(own**2), OWN_TAIL, -4.0),
            )
        ]


def coatings_in(stack: SampledStack, thicknesses: list[StatedThickness]) -> list[Coating]:
    by_material = defaultdict[tuple[bytes, bool], list[int]](list)
    materials = stack.materials
    for at, eps in enumerate(stack.eps):
        if eps is not None and at not in stack.thick:
            by_material[eps.tobytes(), isinstance(materials[at], MixedMaterial)].append(at)
    return [
        Coating(places, {at: thicknesses[at] for at in places if thicknesses[at].is_nominal})
        for places in by_material.values()
        if len(places) >= FEWEST_LAYERS
    ]
