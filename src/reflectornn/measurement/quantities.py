"""Lists the quantities that an instrument may record, and converts each to and from R or R / R0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.optics.view import DEGREES, DELTA, REFLECTANCE, TRANSMITTANCE, TURN

Map = Callable[[Array], Array]
# Each contrast: how it becomes R / R0, and back
CONTRASTS: dict[str, tuple[Map, Map]] = {
    "contrast": (lambda x: 1 + x, lambda ratio: ratio - 1),
    "(R0-R)/R0": (lambda x: 1 - x, lambda ratio: 1 - ratio),
    "(R-R0)/R": (lambda x: _over(1, 1 - x), lambda ratio: 1 - _over(1, ratio)),
    "(R-R0)/(R+R0)": (lambda x: _over(1 + x, 1 - x), lambda ratio: _over(ratio - 1, ratio + 1)),
}
QUANTITIES = (REFLECTANCE, TRANSMITTANCE, "ratio", *CONTRASTS, "counts")
ELLIPSOMETRIC = tuple(DEGREES)  # for a channel of a joint retrieval
ABSOLUTE = (REFLECTANCE, TRANSMITTANCE, *ELLIPSOMETRIC)  # the others compare with the bare stack
SYNONYMS = {"(r-r0)/r0": "contrast", "r/r0": "ratio"}
LOWEST, HIGHEST = -0.05, 1.3  # gain and noise cannot take much of a reflectance past these


@dataclass(frozen=True)
class Conversion:
    """Turns a quantity into what the model predicts: R / R0 if `relative`, and otherwise R."""

    quantity: str
    relative: bool
    scale: float = 1.0  # of spectra whose own scale is arbitrary

    def to_model(self, values: Array, bare: Array | None) -> Array:
        if self.quantity in DEGREES:
            angles = values / DEGREES[self.quantity]
            return _unwrapped(angles) if self.quantity == DELTA else angles
        return self.as_ratio(values) * (self.scale * self._factor(bare))

    def to_measured(self, modelled: Array, bare: Array | None) -> Array:
        if self.quantity in DEGREES:
            return modelled * DEGREES[self.quantity]
        return self.from_ratio(modelled / (self.scale * self._factor(bare)))

    def as_ratio(self, values: Array) -> Array:
        """Convert a contrast to R / R0. Other quantities are already proportional to R."""
        return CONTRASTS[self.quantity][0](values) if self.quantity in CONTRASTS else values

    def from_ratio(self, values: Array) -> Array:
        return CONTRASTS[self.quantity][1](values) if self.quantity in CONTRASTS else values

    def _factor(self, bare: Array | None) -> Array | float:
        if self.quantity in ABSOLUTE or (self.relative and self.quantity != "counts"):
            return 1.0
        assert bare is not None
        lit = np.where(bare > 0, bare, np.nan)
        return 1 / lit if self.quantity == "counts" else lit


def _unwrapped(delta: Array) -> Array:
    """Unwrap each spectrum of delta, and shift it so that its mean lies between 90 and 450 degrees."""
    rows = delta.reshape(-1, delta.shape[-1]).copy()
    for row in (row for row in rows if np.isfinite(row).any()):
        smooth = np.unwrap(row[np.isfinite(row)], period=TURN)
        row[np.isfinite(row)] = smooth - TURN * np.floor(smooth.mean() / TURN - 0.25)
    return rows.reshape(delta.shape)


def _over(top: Array | float, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.nan)


def check_reflectance(values: Array, what: str, quantity: str = "reflectance") -> None:
    """Refuses spectra of which most cannot be a reflectance, even allowing for gain and noise.

    A wrong quantity shows in every spectrum. A few that are impossible are glitches, and the fit judges each.
    """
    lows, highs = _levels(values)
    low, high = (
        (np.quantile(lows, 0.5, method="higher"), np.quantile(highs, 0.5, method="lower"))
        if len(lows)
        else (0, 0)
    )
    if quantity not in ABSOLUTE and (low < LOWEST or high > HIGHEST):
        raise InputError(
            f"As {quantity}, {what} would mean a reflectance of {low if low < LOWEST else high:.3g}. "
            "Check the quantity, and that it is a fraction and not percent. 'contrast' is (R-R0)/R0, "
            f"and the others are {', '.join(list(CONTRASTS)[1:])}."
        )
    if high > HIGHEST:
        raise InputError(
            f"A {quantity} is a fraction from 0 to 1, but the values of {what} reach {high:.4g}. "
            "If they are "
            "in percent, divide by 100 or read the file with the quantity 'percent'; if they are counts or "
            "a ratio, give that quantity; if their scale is arbitrary, give the option free_scale."
        )
    if low < LOWEST:
        raise InputError(
            f"A {quantity} cannot be negative, but the values of {what} reach {low:.3g}. "
            "Is the quantity 'contrast'?"
        )


def check_degrees(values: Array, quantity: str) -> None:
    """Refuses a psi or a delta that cannot be in degrees."""
    lows, highs = _levels(values)
    low, high = (np.median(lows), np.median(highs)) if len(lows) else (0, 90)
    least, most = (-360, 720) if quantity == DELTA else (-1, 91)
    if low < least or high > most:
        span = "-360 to 720" if quantity == DELTA else "0 to 90"
        raise InputError(
            f"{quantity} is in degrees, {span}, but these values span {low:.4g} to {high:.4g}. "
            "Are psi and delta swapped?"
        )


def _levels(values: Array) -> Array:
    """Return each spectrum's 10th and 90th percentile, which skip spikes and noisy ends. Omit empty ones."""
    rows = np.sort(np.where(np.isfinite(values), values, np.nan).reshape(-1, values.shape[-1]))
    known = np.isfinite(rows).sum(1)
    places = np.rint(np.outer(known - 1, [0.1, 0.9])).astype(int)
    return np.take_along_axis(rows, places, 1)[known > 0].T


def choose(word: object, choices: Sequence[str], what: str) -> str:
    """Return the one of `choices` that `word` names, ignoring letter case and spaces."""
    spellings = {"".join(name.lower().split()): name for name in choices}
    spellings |= {other: name for other, name in SYNONYMS.items() if name in choices}
    plain = "".join(normalize("NFKC", str(word)).replace("\N{MINUS SIGN}", "-").lower().split())
    if plain not in spellings:
        raise InputError(
            f"{what} must be one of {', '.join(choices)}, not {word!r}.{suggest(plain, choices)}"
        )
    return spellings[plain]
