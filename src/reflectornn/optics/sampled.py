"""This samples a stack at the wavelengths of a measurement, and computes the measured quantity."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.blur import Blur, gaussian_blur, no_blur
from reflectornn.optics.incoherent import Amplitudes, observe
from reflectornn.optics.library import axial_partner
from reflectornn.optics.materials import Material, MaterialLike
from reflectornn.optics.mixing import bruggeman
from reflectornn.optics.mixtures import has_range
from reflectornn.optics.oscillators import Value
from reflectornn.optics.stack import (
    LONGEST_SEARCH,
    Film,
    Layer,
    Roughness,
    Stack,
    Thickness,
    check_aperture,
    nominal,
    thickness_text,
)
from reflectornn.optics.transfer import Cone, Slab, Uniaxial
from reflectornn.optics.view import REFLECTANCE, SHARE_OF_S, TRANSMITTANCE, View

ANGLE_COUNTS = (2, 3, 4, 6, 9, 14, 21, 32, 48, 72)
VALUES_AT_ONCE = 8000  # keeps the working arrays in the processor's cache
CLEAR_K = 1e-4  # more than this, and nothing returns through a substrate


@dataclass(frozen=True)
class SampledStack:
    """Each list has an item for each layer, top first, including the film."""

    wavelength: Array
    eps: list[Array | None]  # None for the film and for roughness
    axial: list[Array | None]
    nm: list[Any]  # a number; in a scan, a column of them
    film_at: int | None
    substrate: Array
    immersion: Array
    blur: Blur
    tabulated: Stack  # needs no file and no library
    view: View
    thick: tuple[int, ...]  # the places of the incoherent layers
    backside: float | None

    @classmethod
    def of(
        cls, stack: Stack, wavelength: Array, find: Callable[[MaterialLike], Material], view: View
    ) -> SampledStack:
        def table(material: Material) -> Material:
            return Material(wavelength, material.nk(wavelength), material.name_over(wavelength))

        def eps(material: Any) -> Array | None:
            return material.nk(wavelength) ** 2 if material else None

        layers = [
            replace(x, axial=axial_partner(find(x.material)))
            if isinstance(x, Layer) and x.axial is True
            else x
            for x in stack.layers
        ]
        tabulated: Any = replace(stack, layers=layers).with_materials(find).with_materials(table)
        for held in (tabulated.immersion, *(getattr(x, "axial", None) for x in tabulated.layers)):
            if held and has_range(held):
                raise InputError(
                    "A share is not fitted in the immersion medium or along an axis, so it cannot be a "
                    f"range: {held.name}."
                )
        medium, substrate = tabulated.immersion.nk(wavelength), tabulated.substrate.nk(wavelength)
        if medium.imag.max() > 0.01:
            raise InputError(f"The immersion medium must be clear, but {tabulated.immersion.name} absorbs.")
        sampled = cls(
            wavelength,
            [eps(getattr(x, "material", None)) for x in tabulated.layers],
            [eps(getattr(x, "axial", None)) for x in tabulated.layers],
            [nominal(x.nm) for x in layers],
            next((at for at, x in enumerate(layers) if isinstance(x, Film)), None),
            substrate**2,
            medium.real**2,
            gaussian_blur(wavelength, stack.resolution),
            tabulated,
            view,
            tuple(at for at, x in enumerate(layers) if nominal(x.nm) > LONGEST_SEARCH),
            stack.backside,
        )
        name = tabulated.substrate.name
        if stack.backside and not sampled.has_back_side:
            raise InputError(f"backside needs a clear substrate, but {name} absorbs here.")
        if view.measured == TRANSMITTANCE and not sampled.has_clear_substrate:
            raise InputError(
                f"A transmittance needs light to cross the substrate, but {name} is opaque here. If it lets "
                f"some through, state its thickness in nm, with air under it: '... / {name} 500000 / air'."
            )
        return sampled

    @property
    def film_nm(self) -> float:
        return 0.0 if self.film_at is None else self.nm[self.film_at]

    @property
    def stated_nm(self) -> list[Thickness]:
        return [layer.nm for layer in self.tabulated.layers]

    @property
    def media(self) -> list[Any]:
        """This lists the eps of each layer, and then of the substrate."""
        return [*self.eps, self.substrate]

    @property
    def materials(self) -> list[Any]:
        """This lists the material of each layer and of the substrate, with None for film and roughness."""
        return [*(getattr(x, "material", None) for x in self.tabulated.layers), self.tabulated.substrate]

    @property
    def names(self) -> list[str]:
        layers: Any = self.tabulated.layers
        return [{Film: "film", Roughness: "roughness"}.get(type(x)) or x.material.name for x in layers]

    @property
    def is_covered(self) -> bool:
        """Whether anything but air and its own roughness lies above the film."""
        return any(eps is not None for eps in self.eps[: self.film_at]) or bool(self.immersion.max() > 1)

    @property
    def has_clear_substrate(self) -> bool:
        return bool(np.sqrt(self.substrate).imag.max() <= CLEAR_K)

    @property
    def has_back_side(self) -> bool:
        """Whether light could come back from the far side of something thick under the film."""
        return self._thick_under_film is not None or self.has_clear_substrate

    @property
    def is_plain(self) -> bool:
        """Whether the measured quantity is the reflectance of coherent layers alone."""
        return self.view.measured == REFLECTANCE and not self.thick and not self.backside

    @property
    def _thick_under_film(self) -> int | None:
        return next((at for at in self.thick if self.film_at is None or at > self.film_at), None)

    @property
    def description(self) -> str:
        stack: Any = self.tabulated
        words = [f"immersion {stack.immersion.name}"] * bool(np.any(self.immersion != 1))
        for name, layer in zip(self.names, stack.layers, strict=True):
            axial = getattr(layer, "axial", None)
            words.append(f"{name} {thickness_text(layer.nm)}" + (f" uniaxial {axial.name}" if axial else ""))
        stated = {"backside": stack.backside, "resolution": stack.resolution or None}
        clauses = [f"; {name} {value:g}" for name, value in stated.items() if value is not None]
        return " / ".join([*words, stack.substrate.name]) + "".join(clauses)

    def at(self, pixels: Array | slice) -> SampledStack:
        """Return the stack on some of its wavelengths, which are too far apart to blur."""
        cut = {id(x): x[pixels] for x in (*self.eps, *self.axial) if x is not None}  # shared ones stay shared
        eps, axial = ([cut.get(id(x)) for x in some] for some in (self.eps, self.axial))
        arrays = {name: getattr(self, name)[pixels] for name in ("wavelength", "substrate", "immersion")}
        return replace(self, eps=eps, axial=axial, blur=no_blur, **arrays)

    def aside(self, pixels: float) -> SampledStack:
        """Return the stack at wavelengths that lie a part of a pixel away, where eps is the same."""
        if not pixels:
            return self
        steps = np.diff(self.wavelength)
        widths = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])  # a gap is no pixel's width
        return replace(self, wavelength=self.wavelength + pixels * widths)

    def with_eps(self, changed: Mapping[int, Array]) -> SampledStack:
        """Return the stack with the eps at some places changed. The substrate's place is the last."""
        eps = [changed.get(at, own) for at, own in enumerate(self.eps)]
        return replace(self, eps=eps, substrate=changed.get(len(eps), self.substrate))

    def with_film_nm(self, nm: Value) -> SampledStack:
        return replace(self, nm=[nm if at == self.film_at else own for at, own in enumerate(self.nm)])

    def restated(self, film_nm: Thickness) -> SampledStack:
        """Return the stack as if the user had given this thickness for the film."""
        layers = [replace(x, nm=film_nm) if isinstance(x, Film) else x for x in self.tabulated.layers]
        return replace(self.with_film_nm(nominal(film_nm)), tabulated=replace(self.tabulated, layers=layers))

    def slabs(self, film: Value | None) -> list[Slab]:
        """Return a slab for each layer. If `film` is None, the film and its rough top have no thickness."""
        eps: list[Any] = [self.immersion, *self.eps, self.substrate]
        nm, at = list(self.nm), self.film_at
        if at is not None:
            eps[at + 1] = film
            if film is None:
                nm[at], top = 0.0, at
                if at and self.eps[at - 1] is None:
                    nm[at - 1], top = 0.0, at - 1
                eps[top + 1 : at + 2] = [eps[top]] * (at + 1 - top)
        slabs: list[Slab] = []
        for place, (axial, thickness) in enumerate(zip(self.axial, nm, strict=True)):
            own = eps[place + 1]
            if own is None:
                own = bruggeman(eps[place], eps[place + 2], 0.5).eps
            slabs.append((own if axial is None else Uniaxial(own, axial), thickness))
        return slabs

    def with_roughness(self, slabs: list[Slab], by_eps: list[Array], bare: bool = False) -> list[Array]:
        """Add to each medium's eps derivative its effect through the rough layers beside it."""
        total = list(by_eps)
        rough = [at for at, eps in enumerate(self.eps[: len(by_eps)]) if eps is None and at != self.film_at]
        media: list[Any] = [
            self.immersion,
            *(getattr(eps, "in_plane", eps) for eps, _ in slabs),
            self.substrate,
        ]
        for at, side in product(rough, (-1, 1)):
            if 0 <= at + side < len(total):
                share = bruggeman(media[at + 1 + side], media[at + 1 - side], 0.5).by_host
                total[at + side] = total[at + side] + by_eps[at] * share
        above = [at for at, eps in enumerate(self.eps[: self.film_at or 0]) if eps is not None]
        if bare and above:  # the layer over the film takes its place in the roughness under it
            total[above[-1]] = total[above[-1]] + total[self.film_at or 0]
        return total

    @property
    def fixed_from(self) -> int:
        """This is the place of the first layer under the film that does not depend on the film."""
        after = 0 if self.film_at is None else self.film_at + 1
        return after + (0 < after < len(self.eps) and self.eps[after] is None)

    def cone(self, na: float, angles: int, angle: float | None = None) -> Cone:
        """Return the rays of the light. `angle` replaces that of the view."""
        if not self.view.angle:  # a polariser in an objective sends as much s as p
            return Cone.of(self.wavelength, na, angles, self.immersion)
        tilt, share = self.view.angle if angle is None else angle, SHARE_OF_S[self.view.polarisation]
        return Cone.oblique(self.wavelength, tilt, na, angles, self.immersion, share)

    def seen_through(self, cone: Cone, film: Value | None, on_top: Sequence[Slab] = ()) -> Array:
        """Return what the view measures, before the spectrometer blurs it."""
        slabs = [*on_top, *self.slabs(film)]
        return (
            cone.reflectance(cone.onto(slabs, self.substrate)) if self.is_plain else self.seen_of(cone, slabs)
        )

    def seen_of(self, cone: Cone, slabs: list[Slab], amplitudes: Amplitudes | None = None) -> Array:
        """Return what the view measures, given a slab for each layer, after any that lie on top."""
        under, back, on_top = self.substrate, self._thick_under_film, len(slabs) - len(self.nm)
        shares = dict.fromkeys(self.thick, 1.0)
        if self.view.measured == TRANSMITTANCE or (self.backside and back is None):
            # The clear substrate is one more thick layer, in air. Its thickness does not matter.
            slabs, under, shares[len(self.nm)] = [*slabs, (under.real, 0.0)], np.ones(1), 1.0
            back = len(self.nm) if back is None else back
        if back is not None and self.backside is not None:
            shares[back] = self.backside
        return observe(
            cone, self.view, slabs, under, {at + on_top: x for at, x in shares.items()}, amplitudes
        )

    def angles_for(self, na: float, film: Value | None, tolerance: float) -> int:
        """Return the fewest angles that give the reflectance through this objective to `tolerance`."""
        check_aperture(na, float(np.sqrt(self.immersion.min())))
        if na == 0:
            return 1
        if self.view.is_ellipsometric:
            raise InputError(f"{self.view.measured} is modelled for a parallel beam, so it takes no na.")
        if self.view.angle + np.degrees(np.arcsin(na / np.sqrt(self.immersion.min()))) >= 90:
            raise InputError(f"At {self.view.angle:g} degrees, an na of {na:g} would reach under the sample.")
        previous = None
        for place, angles in enumerate(ANGLE_COUNTS):
            reflectance = self.seen_through(self.cone(na, angles), film)
            if previous is not None and abs(reflectance - previous).max() < tolerance:
                return ANGLE_COUNTS[place - 1]
            previous = reflectance
        return ANGLE_COUNTS[-1]

    def reflectance(self, film: Array | None, na: float) -> Array:
        """Return what the view measures, for a film's eps of shape (..., wavelength) or for no film."""
        if film is None:
            return self._blurred(self.seen_through(self.cone(na, self.angles_for(na, None, 1e-11)), None))
        films, fixed = film.reshape(-1, len(self.wavelength)), self.fixed_from
        result = np.empty(films.shape)
        if len(films):
            cone = self.cone(na, self.angles_for(na, films[[0, len(films) // 2, -1]], 1e-11))
            below = cone.onto(self.slabs(None)[fixed:], self.substrate)
            rows = max(1, VALUES_AT_ONCE // below.size)
            for first in range(0, len(films), rows):
                some = films[first : first + rows]
                result[first : first + rows] = self._blurred(
                    cone.reflectance(cone.through(self.slabs(some)[:fixed], below))
                    if self.is_plain
                    else self.seen_through(cone, some)
                )
        return result.reshape(film.shape)

    def _blurred(self, values: Array) -> Array:
        return self.blur(self.view.unwrapped(values).T).T
