"""These classes describe a stack of layers on a substrate, as the user states it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from reflectornn.errors import InputError
from reflectornn.optics.materials import MaterialLike
from reflectornn.optics.mixtures import with_parts

MOST_LAYERS = 500
COARSEST_RESOLUTION = 100.0
ANY_THICKNESS = (0.0, 10_000.0)  # what "?" stands for
LONGEST_SEARCH = 100_000.0  # in a thicker layer, no spectrometer resolves the fringes: it is incoherent

# A nominal value, which may be off; or a range to search, which holds in every state
Thickness = float | tuple[float, float]


@dataclass(frozen=True)
class _Thick:
    def __post_init__(self) -> None:
        nm = vars(self)["nm"]
        ends = tuple(nm) if isinstance(nm, tuple | list | np.ndarray) and np.ndim(nm) else (nm, nm)
        if len(ends) != 2 or not all(isinstance(x, Real) and 0 <= float(x) < np.inf for x in ends):
            raise InputError(
                f"A thickness must be a number of nm, not below 0, or a range (low, high), but it is {nm!r}."
            )
        if ends[0] > ends[1]:
            raise InputError(f"A range of thickness starts with its lower end, but this is {nm!r}.")
        if ends[0] < ends[1] > LONGEST_SEARCH:
            raise InputError(f"A range of thickness can reach {LONGEST_SEARCH:,.0f} nm, but this is {nm!r}.")
        if not isinstance(nm, Real):
            object.__setattr__(self, "nm", (float(ends[0]), float(ends[1])))


def nominal(nm: Thickness) -> float:
    """Return one value for a thickness. For a range, this is its middle on a logarithmic scale."""
    if not isinstance(nm, tuple):
        return float(nm)
    return nm[0] if nm[0] == nm[1] else float(np.sqrt((nm[0] + 1) * (nm[1] + 1)) - 1)


def is_range(nm: Thickness) -> bool:
    return isinstance(nm, tuple) and nm[0] < nm[1]


def thickness_text(nm: Thickness) -> str:
    if not isinstance(nm, tuple):
        return f"{nm:g}"
    return "?" if nm == ANY_THICKNESS else f"{nm[0]:g}-{nm[1]:g}" if is_range(nm) else f"={nm[0]:g}"


@dataclass(frozen=True)
class Layer(_Thick):
    """A layer has a known material and a thickness in nm.

    `nm` is a nominal value, a range (low, high) to search, or (x, x) to fix the thickness.
    `axial` makes the layer uniaxial. It is the material that gives the out-of-plane index, or True to
    take that index from the library.
    """

    material: MaterialLike
    nm: Thickness
    axial: MaterialLike | bool | None = None


@dataclass(frozen=True)
class Film(_Thick):
    """This marks the position of the film whose n and k are to be found.

    `nm` is its thickness, as for a `Layer`. `axial` is its known out-of-plane index, which is not fitted.
    """

    nm: Thickness
    axial: MaterialLike | None = None


@dataclass(frozen=True)
class Roughness(_Thick):
    """A rough interface is a layer, `nm` thick, that mixes the media above and below it equally."""

    nm: Thickness


@dataclass(frozen=True)
class Stack:
    """A stack lists the layers from the top down, between the `immersion` medium and a thick `substrate`.

    `backside` is the collected fraction of the light from a transparent substrate's back side. If it is
    None, a retrieval fits it, `reflectance` takes it as 0, and `transmittance` takes it as 1.
    A layer over 100 um thick is incoherent. State an absorbing substrate as such a layer, on "air".
    `resolution` is the spectrometer's resolution, as the full width at half maximum of a Gaussian, in nm.
    """

    layers: Sequence[Layer | Film | Roughness]
    substrate: MaterialLike
    immersion: MaterialLike = 1.0
    backside: float | None = None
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
            value = getattr(self, name)
            if (name, value) != ("backside", None) and not (
                isinstance(value, Real) and 0 <= float(value) <= most
            ):
                raise InputError(f"{name} must be {meaning} from 0 to {most:g}, not {value!r}.")
        object.__setattr__(self, "layers", tuple(layers))

    def with_materials(self, change: Callable[[Any], MaterialLike], one_share: bool = False) -> Stack:
        """Return a copy in which `change` is applied to each material. See `with_parts`."""

        def changed(layer: Any) -> Any:
            names = [
                name
                for name in ("material", "axial")
                if not isinstance(getattr(layer, name, None), bool | None)
            ]
            return replace(
                layer, **{name: with_parts(getattr(layer, name), change, one_share) for name in names}
            )

        outer = {
            name: with_parts(getattr(self, name), change, one_share) for name in ("substrate", "immersion")
        }
        return replace(self, layers=[changed(layer) for layer in self.layers], **outer)


def check_aperture(na: object, immersion_index: float) -> None:
    if not isinstance(na, Real) or not 0 <= float(na) < immersion_index:
        raise InputError(
            f"na must be at least 0 and below the index of the medium above the sample, "
            f"{immersion_index:.3g}, but it is {na}. For an immersion objective, "
            "state the medium in the stack."
        )
