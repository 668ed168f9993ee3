"""A dispersion formula defines a transparent material. The wavelength w is in um, as is usual.

Cauchy: n = A + B / w^2 + C / w^4.    Sellmeier: n^2 = 1 + sum of B w^2 / (w^2 - C).
"""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.materials import Material
from reflectornn.optics.oscillators import sellmeier

USAGE = {
    "cauchy": "cauchy(A, B, C), in which B and C may be left out",
    "sellmeier": "sellmeier(B1, C1, B2, C2, ...)",
}
LARGEST_INDEX = 7.0  # above any clear material's


class Formula(Material):
    def __init__(self, kind: str, words: list[str]) -> None:
        try:
            self._terms = np.array(words, float)
        except ValueError:
            self._terms = np.zeros(0)
        count = len(self._terms)
        fits = count <= 3 if kind == "cauchy" else count % 2 == 0 and np.all(self._terms[1::2] >= 0)
        if not (count and fits and np.isfinite(self._terms).all()):
            raise InputError(f"Write the formula as {USAGE[kind]}, with numbers for wavelengths in um.")
        self._kind, self.range = kind, (1e-3, 1e9)
        self.name = f"{kind}({', '.join(f'{x:.10g}' for x in self._terms)})"

    def contents(self) -> bytes:
        return self._kind.encode() + self._terms.tobytes()

    def _evaluate(self, wavelength: Array) -> Array:
        um, terms = wavelength / 1000, self._terms
        if self._kind == "cauchy":
            index = np.polynomial.polynomial.polyval(um**-2.0, terms)
        else:
            poles = np.sqrt(terms[1::2])
            if len(inside := poles[(um.min() <= poles) & (poles <= um.max())]):
                raise InputError(
                    f"{self.name} has a pole at {1000 * inside[0]:g} nm, inside the spectra. Crop them."
                )
            index = np.sqrt(sellmeier(um, zip(terms[::2], poles, strict=True)).clip(0))
        if not np.all((index > 0) & (index < LARGEST_INDEX)):
            raise InputError(
                f"{self.name} gives n = {np.min(index):.3g} to {np.max(index):.3g} here, which no "
                "clear material "
                "has. Its coefficients must be for wavelengths in um."
            )
        return index + 0j
