"""A stack of layers on a substrate, as the user states it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from reflectornn.errors import InputError
from reflectornn.optics.materials import MaterialLike

MOST_LAYERS = 500
COARSEST_RESOLUTION = 100.0


@dataclass(frozen=True)
class _Thick:
    def __post_init__(self) -> None:
        nm = vars(self)["nm"]
        if not isinstance(nm, Real) or not 0 <= float(nm) < np.inf:
            raise InputError(f"A thickness must be a number of nm, not below 0, but it is {nm!r}.")


@dataclass(frozen=True)
class Layer(_Thick):
    """A layer of known material, `nm` thick.

    `axial` makes it uniaxial. It is the material for fields along the normal, or True for the
    library's table of that.
    """

    material: MaterialLike
    nm: float
    axial: MaterialLike | bool | None = None


@dataclass(frozen=True)
class Film(_Thick):
    """The place and thickness of the film under study. `axial` is its known, fixed index along the normal."""

    nm: float
    axial: MaterialLike | None = None


@dataclass(frozen=True)
class Roughness(_Thick):
    """A rough interface: a layer, `nm` thick, that is half of the medium above and half of that below."""

    nm: float


@dataclass(frozen=True)
class Stack:
    """Layers, top first, between the medium that the light comes through and a thick substrate.

    `backside` is the share that is collected of the light from a clear substrate's back side.
    `resolution` is the spectrometer's, as the full width in nm at half of a Gaussian's height.
    """

    layers: Sequence[Layer | Film | Roughness]
    substrate: MaterialLike
    immersion: MaterialLike = 1.0
    backside: float = 0.0
    resolution: float = 0.0

    def __post_init__(self) -> None:
        layers = self.layers
        if not isinstance(layers, Sequence) or not all(isinstance(x, _Thick) for x in layers):
            raise InputError(
                "A stack's layers must be a list of Layer(material, nm), Film(nm) and Roughness(nm)."
            )
        if sum(isinstance(layer, Film) for layer in layers) > 1:
            raise InputError("A stack can hold only one film.")
        if len(layers) > MOST_LAYERS:
            raise InputError(f"The stack has {len(layers)} layers; the limit is {MOST_LAYERS}.")
        if any(isinstance(x, Roughness) and isinstance(y, Roughness) for x, y in pairwise(layers)):
            raise InputError("An interface can have only one roughness.")
        for name, most, meaning in (
            ("backside", 1, "a share"),
            ("resolution", COARSEST_RESOLUTION, "in nm,"),
        ):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) <= most:
                raise InputError(f"{name} must be {meaning} from 0 to {most:g}, not {value!r}.")
        object.__setattr__(self, "layers", tuple(layers))

    def with_materials(self, change: Callable[[Any], MaterialLike]) -> "Stack":
        """The same stack, with each of its materials passed through `change`."""

        def changed(layer: Any) -> Any:
            names = [
                name
                for name in ("material", "axial")
                if not isinstance(getattr(layer, name, None), bool | None)
            ]
            return replace(layer, **{name: change(getattr(layer, name)) for name in names})

        outer: dict[str, Any] = {"substrate": change(self.substrate), "immersion": change(self.immersion)}
        return replace(self, layers=[changed(layer) for layer in self.layers], **outer)


def check_aperture(na: object, immersion_index: float) -> None:
    if not isinstance(na, Real) or not 0 <= float(na) < immersion_index:
        raise InputError(
            f"na must be at least 0 and below the index of the medium above the sample, "
            f"{immersion_index:.3g}, but it is {na}. For an immersion objective, "
            "state the medium in the stack."
        )
