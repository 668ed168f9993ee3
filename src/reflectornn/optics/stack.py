"""A stack of layers on a substrate, and its reflectance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.materials import Material, MaterialLike
from reflectornn.optics.oscillators import Value
from reflectornn.optics.transfer import Cone, Slab

MOST_LAYERS = 500
ANGLE_COUNTS = (2, 3, 4, 6, 9, 14, 21, 32, 48, 72)
VALUES_AT_ONCE = 20_000  # keeps the working arrays in the processor's cache


@dataclass(frozen=True)
class Layer:
    """A layer of known material, `nm` thick."""

    material: MaterialLike
    nm: float

    def __post_init__(self) -> None:
        _check_thickness(self.nm)


@dataclass(frozen=True)
class Film:
    """The place and thickness of the film under study."""

    nm: float

    def __post_init__(self) -> None:
        _check_thickness(self.nm)


@dataclass(frozen=True)
class Stack:
    """Layers, top first, between the medium that the light comes through and a thick substrate."""

    layers: Sequence[Layer | Film]
    substrate: MaterialLike
    immersion: MaterialLike = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.layers, Sequence) or not all(isinstance(x, Layer | Film) for x in self.layers):
            raise InputError("A stack's layers must be a list of Layer(material, nm) and Film(nm).")
        if sum(isinstance(layer, Film) for layer in self.layers) > 1:
            raise InputError("A stack can hold only one film.")
        if len(self.layers) > MOST_LAYERS:
            raise InputError(f"The stack has {len(self.layers)} layers; the limit is {MOST_LAYERS}.")
        object.__setattr__(self, "layers", tuple(self.layers))


@dataclass(frozen=True)
class SampledStack:
    """A stack whose materials have been looked up at the wavelengths of a measurement."""

    wavelength: Array
    eps: list[Array]  # of each layer but the film
    nm: list[float]
    film_at: int | None  # how many layers lie above the film
    film_nm: float
    substrate: Array
    immersion: Array
    description: str
    tabulated: Stack  # needs no file and no library

    @classmethod
    def of(cls, stack: Stack, wavelength: Array, find: Callable[[MaterialLike], Material]) -> "SampledStack":
        def table(source: MaterialLike) -> Material:
            material = find(source)
            return Material(wavelength, material.nk(wavelength), material.name)

        eps, nm, words, film_at, film_nm = [], [], [], None, 0.0
        layers: list[Layer | Film] = []
        for place, layer in enumerate(stack.layers):
            if isinstance(layer, Film):
                film_at, film_nm = place, float(layer.nm)
                words.append(f"film {layer.nm:g}")
                layers.append(layer)
            else:
                material = table(layer.material)
                eps.append(material.nk(wavelength) ** 2)
                nm.append(float(layer.nm))
                words.append(f"{material.name} {layer.nm:g}")
                layers.append(Layer(material, layer.nm))
        substrate, immersion = table(stack.substrate), table(stack.immersion)
        medium = immersion.nk(wavelength)
        if medium.imag.max() > 0.01:
            raise InputError(f"The immersion medium must be clear, but {immersion.name} absorbs.")
        if np.any(medium != 1):
            words.insert(0, f"immersion {immersion.name}")
        media = substrate.nk(wavelength) ** 2, medium.real**2
        description = " / ".join([*words, substrate.name])
        return cls(
            wavelength, eps, nm, film_at, film_nm, *media, description, Stack(layers, substrate, immersion)
        )

    def slabs(self, film: Value | None) -> list[Slab]:
        """The layers, top first. `film` is its permittivity, or None to leave it out."""
        slabs: list[Slab] = list(zip(self.eps, self.nm, strict=True))
        if film is not None and self.film_at is not None:
            slabs.insert(self.film_at, (film, self.film_nm))
        return slabs

    def cone(self, na: float, angles: int) -> Cone:
        return Cone.of(self.wavelength, na, angles, self.immersion)

    def angles_for(self, na: float, film: Value | None, tolerance: float) -> int:
        """The fewest angles that give the reflectance through this objective to `tolerance`."""
        check_aperture(na, float(np.sqrt(self.immersion.min())))
        if na == 0:
            return 1
        previous = None
        for place, angles in enumerate(ANGLE_COUNTS):
            cone = self.cone(na, angles)
            reflectance = cone.reflectance(cone.onto(self.slabs(film), self.substrate))
            if previous is not None and abs(reflectance - previous).max() < tolerance:
                return ANGLE_COUNTS[place - 1]
            previous = reflectance
        return ANGLE_COUNTS[-1]

    def reflectance(self, film: Array | None, na: float) -> Array:
        """R, for a film's permittivity of shape (..., wavelength) or for no film."""
        if film is None:
            cone = self.cone(na, self.angles_for(na, None, 1e-11))
            return cone.reflectance(cone.onto(self.slabs(None), self.substrate))
        films, top = film.reshape(-1, len(self.wavelength)), self.film_at or 0
        result = np.empty(films.shape)
        if len(films):
            cone = self.cone(na, self.angles_for(na, films[[0, len(films) // 2, -1]], 1e-11))
            below = cone.onto(self.slabs(None)[top:], self.substrate)
            rows = max(1, VALUES_AT_ONCE // below.size)
            for first in range(0, len(films), rows):
                upper = self.slabs(films[first : first + rows])[: top + 1]
                result[first : first + rows] = cone.reflectance(cone.through(upper, below))
        return result.reshape(film.shape)


def check_aperture(na: object, immersion_index: float) -> None:
    if not isinstance(na, Real) or not 0 <= float(na) < immersion_index:
        raise InputError(
            f"na must be at least 0 and below the index of the medium above the sample, "
            f"{immersion_index:.3g}, but it is {na}. For an immersion objective, "
            "state the medium in the stack."
        )


def _check_thickness(nm: object) -> None:
    if not isinstance(nm, Real) or not 0 <= float(nm) < np.inf:
        raise InputError(f"A thickness must be a number of nm, not below 0, but it is {nm!r}.")
