"""A material gives the optical constants n and k as functions of wavelength."""

import re
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.optics.mixing import RULES

# Ellipsometry leaves k a little below zero where a film is clear. Beyond this it is a wrong sign.
K_ROUNDING = 0.02
ANY_SHARE = (0.0, 1.0)  # what "?" stands for
MOST_PARTS = 6
TOO_MANY_PARTS = f"A mixture can hold at most {MOST_PARTS} materials."

# Of a mixture's volume: a nominal value, which may be off; or a range to search
Share = float | tuple[float, float]


class Material:
    """This is a table of n + ik against wavelength in nm. It is interpolated linearly, never extrapolated."""

    def __init__(self, wavelength: ArrayLike, nk: ArrayLike, name: str = "table") -> None:
        axis, index = as_numbers(wavelength, "wavelength"), as_numbers(nk, "nk", complex)
        if axis.ndim != 1 or index.shape not in ((), axis.shape):
            raise InputError(
                f"A material needs one n + ik for each wavelength, but {name} has wavelengths of "
                f"shape {axis.shape} and nk of shape {index.shape}."
            )
        index = np.broadcast_to(index, axis.shape)
        known = np.isfinite(axis) & np.isfinite(index)
        if not known.any() or axis[known].min() <= 0:
            raise InputError(f"The material {name} needs finite n, k at positive wavelengths.")
        order = np.argsort(axis[known], kind="stable")
        self._wavelength, self._nk = axis[known][order], physical_index(index[known][order], name)
        self.name = name
        self.range = (float(self._wavelength[0]), float(self._wavelength[-1]))

    def nk(self, wavelength: ArrayLike) -> Array:
        """Return n + ik at the given wavelengths, which are in nm."""
        axis = as_numbers(wavelength, "wavelength")
        low, high = self.range
        # The slack forgives an axis that was rounded when it was saved.
        if not np.all((axis >= low * (1 - 1e-5)) & (axis <= high * (1 + 1e-5))):
            raise InputError(
                f"The material {self.name} covers {low:g}-{high:g} nm, but {axis.min():g}-{axis.max():g} nm "
                "is needed. Crop the spectra (for files, by the option range), or use a table that covers "
                f"them.{self._alternatives(axis.min(), axis.max())}"
            )
        return self._evaluate(np.clip(axis, low, high))

    def _evaluate(self, wavelength: Array) -> Array:
        return np.interp(wavelength, self._wavelength, self._nk)

    def _alternatives(self, low: float, high: float) -> str:
        """Return a sentence that names other tables that cover these wavelengths, if there are any."""
        return ""

    def name_over(self, wavelength: Array) -> str:
        """Return the name under which a result on these wavelengths records it."""
        return self.name

    def contents(self) -> bytes:
        """Return bytes that identify its n and k, independently of its name."""
        return self._wavelength.tobytes() + self._nk.tobytes()

    def __eq__(self, other: object) -> bool:
        """Tables are equal if their names and values are."""
        if type(self) is not Material or type(other) is not Material:
            return self is other
        return all(np.array_equal(value, vars(other)[name]) for name, value in vars(self).items())

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Material({self.name}, {self.range[0]:g}-{self.range[1]:g} nm)"


@dataclass(frozen=True)
class Mixture:
    """An effective medium has grains of a `guest`, much smaller than the wavelength, in a `host`.

    `share` is the guest's volume fraction: a nominal value from 0 to 1, a range (low, high) to search, or
    (x, x) to fix it. `rule` is "bruggeman", which treats both materials alike, or "maxwell-garnett", for
    grains that do not touch.
    """

    host: MaterialLike
    guest: MaterialLike
    share: Share
    rule: str = "bruggeman"

    def __post_init__(self) -> None:
        share = self.share.tolist() if isinstance(self.share, np.ndarray) else self.share
        is_pair = isinstance(share, tuple | list)
        ends: Any = share if is_pair else (share, share)
        if len(ends) != 2 or not all(isinstance(x, Real) and 0 <= float(x) <= 1 for x in ends):
            raise InputError(
                "A mixture's share must be a number from 0 to 1 (or in text, up to 100%), or a range "
                f"(low, high), but it is {self.share!r}."
            )
        if ends[0] > ends[1]:
            raise InputError(f"A range of share starts with its lower end, but this is {self.share!r}.")
        letters = re.sub(r"[\W_]", "", str(self.rule).lower())
        if not (rule := next((x for x in RULES if x.replace("-", "") == letters), None)):
            raise InputError(f"A mixture's rule is {' or '.join(map(repr, RULES))}, not {self.rule!r}.")
        if len(parts_of(self)) > MOST_PARTS:
            raise InputError(TOO_MANY_PARTS)
        object.__setattr__(self, "share", tuple(map(float, ends)) if is_pair else float(ends[0]))
        object.__setattr__(self, "rule", rule)


MaterialLike = Material | Mixture | str | Path | complex


def parts_of(given: Any) -> list[Any]:
    """List the pure materials in a mixture, hosts first. Any other material is its own only part."""
    return [*parts_of(given.host), *parts_of(given.guest)] if hasattr(given, "guest") else [given]


def constant_material(index: complex) -> Material:
    """Return a material with the same n + ik at every wavelength."""
    name = f"{index.real:g}" if index.imag == 0 else f"{index:g}"
    return Material([1e-3, 1e9], index, name)


def physical_index(index: Array, name: str) -> Array:
    """Return `index` with k >= 0. Raise `InputError` if it is not the n + ik of a passive medium."""
    if (least := index.real.min(initial=1)) < 0 or (least == 0 and np.any(index == 0)):
        raise InputError(f"{name} has n <= 0. Give n + ik, not the permittivity eps1 + i eps2.")
    if (lowest := index.imag.min(initial=0)) == 0:
        return index
    if lowest < -min(K_ROUNDING, max(index.imag.max(), 1e-6)):
        raise InputError(
            f"{name} has k down to {lowest:.3g}. The convention is n + ik with k >= 0: "
            "if yours is n - ik, change the sign of k."
        )
    return index.real + 1j * np.maximum(index.imag, 0)
