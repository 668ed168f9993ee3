"""A mixture of two materials can be used as a material. Each of the two may itself be a mixture."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.materials import ANY_SHARE, Material, Mixture, Share
from reflectornn.optics.mixing import RULES
from reflectornn.optics.oscillators import Value, refractive_index


class MixedMaterial(Material):
    """This material has a mixture's n and k at its nominal volume fraction, or at the middle of its range."""

    def __init__(self, host: Material, guest: Material, share: Share, rule: str = "bruggeman") -> None:
        self.stated = stated = Mixture(host, guest, share, rule)
        self.host, self.guest, self.share, self.rule = host, guest, stated.share, RULES[stated.rule]
        self.name = self._name(host.name, guest.name)
        self.range = (max(host.range[0], guest.range[0]), min(host.range[1], guest.range[1]))
        if self.range[0] > self.range[1]:
            raise InputError(f"The tables of {host.name} and {guest.name} have no wavelength in common.")

    def nk(self, wavelength: ArrayLike) -> Array:
        eps = self.rule(self.host.nk(wavelength) ** 2, self.guest.nk(wavelength) ** 2, middle(self.share)).eps
        return refractive_index(eps.real + 1j * np.maximum(eps.imag, 0))  # rounding may leave it below

    def name_over(self, wavelength: Array) -> str:
        return self._name(self.host.name_over(wavelength), self.guest.name_over(wavelength))

    def contents(self) -> bytes:
        return repr((self.stated.rule, self.share)).encode() + self.host.contents() + self.guest.contents()

    def _name(self, host: str, guest: str) -> str:
        return f"{self.stated.rule}({part_name(host)}, {part_name(guest)}, {share_text(self.share)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixedMaterial) and self.stated == other.stated

    def __hash__(self) -> int:
        return hash(self.name)


def middle(share: Share) -> float:
    return float(np.mean(share))


def share_text(share: Share) -> str:
    if not isinstance(share, tuple):
        return f"{share:g}"
    return (
        "?"
        if share == ANY_SHARE
        else f"{share[0]:g}-{share[1]:g}"
        if share[0] < share[1]
        else f"={share[0]:g}"
    )


def part_name(name: str) -> str:
    """Write "air" for the library's name "1", which could be mistaken for a volume fraction."""
    return "air" if name == "1" else name


def with_parts(given: Any, change: Callable[[Any], Any], one_share: bool = False) -> Any:
    """Apply `change` to a material, or to each pure material in a mixture.

    With `one_share`, each range of volume fractions is replaced by its middle.
    """
    stated = given.stated if isinstance(given, MixedMaterial) else given
    if not isinstance(stated, Mixture):
        return change(given)
    host, guest = (with_parts(x, change, one_share) for x in (stated.host, stated.guest))
    kind = MixedMaterial if isinstance(host, Material) and isinstance(guest, Material) else Mixture
    return kind(host, guest, middle(stated.share) if one_share else stated.share, stated.rule)


def mixtures_in(material: Any, where: str = "") -> dict[str, MixedMaterial]:
    """Return a mixture and all mixtures inside it, hosts first.

    Each key says where that mixture is, such as " in the host".
    """
    if not isinstance(material, MixedMaterial):
        return {}
    within = f"{where}'s" if where else " in the"
    return (
        {where: material}
        | mixtures_in(material.host, f"{within} host")
        | mixtures_in(material.guest, f"{within} guest")
    )


def has_range(material: Any) -> bool:
    """Return whether any volume fraction in the material is a range."""
    return any(np.ptp(x.share) for x in mixtures_in(material).values())


def mix(material: Material, parts: Iterator[Array], shares: Iterator[Value]) -> tuple[Array, list[Array]]:
    """Return the material's eps, and its derivative with respect to each volume fraction.

    `parts` yields permittivities in the order of `parts_of`. `shares` and the derivatives are in the order
    of `mixtures_in`.
    """
    if not isinstance(material, MixedMaterial):
        return next(parts), []
    share = next(shares)
    (host, in_host), (guest, in_guest) = (mix(x, parts, shares) for x in (material.host, material.guest))
    mixed = material.rule(host, guest, share)
    return mixed.eps, [
        mixed.by_share,
        *(mixed.by_host * x for x in in_host),
        *(mixed.by_guest * x for x in in_guest),
    ]
