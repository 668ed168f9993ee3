"""Holds one spectrum from a live source, and joins such spectra into a series."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.heads import IN_PERCENT, SERIES_QUANTITIES
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.spectra import Spectra, regrid
from reflectornn.measurement.stimulus import (
    Stimulus,
    from_names,
    natural_order,
    quantities_in,
    without_quantities,
)


@dataclass(frozen=True, eq=False)
class Reading:
    """Holds one spectrum from a live source. Only `wavelength`, in nm, and `values` are needed.

    A reading whose `identity` is already in the recording is not recorded again.
    """

    wavelength: Array
    values: Array
    stimulus: float | None = None
    stimulus_unit: str = ""
    exposure: float | None = None  # in seconds
    quantity: str | None = None  # if the source knows it
    name: str = ""
    identity: str | None = None
    time: float | None = None  # in seconds since 1970; by default, when it is recorded
    light: Array | None = None  # reference - dark, if the source has already divided by it
    dark_subtracted: bool = False  # whether its counts have already lost their dark
    counted_for: float | None = None  # of counts a second: the real exposure, or 1 if that is unknown

    @property
    def treatment(self) -> tuple[bool, bool]:
        """Return whether the dark is subtracted from the counts, and whether they are per second."""
        return bool(self.dark_subtracted), self.counted_for is not None

    def taken_as(self, quantity: str | None) -> Reading:
        """Return the reading with `quantity` if it has none of its own, and with percent divided by 100."""
        if (named := self.quantity or quantity) is None:
            return self
        if (named := choose(named, SERIES_QUANTITIES, "quantity")) in IN_PERCENT:
            return replace(self, values=self.values / 100, quantity=IN_PERCENT[named])
        return replace(self, quantity=named)

    def as_spectra(self) -> Spectra:
        return joined([self], self.values[None])

    def on_axis_of(self, other: Reading) -> Reading:
        """Return the reading on the other's wavelengths, with NaN outside its own range."""
        axis = other.wavelength
        if np.array_equal(self.wavelength, axis):
            return self
        low, high = Spectra(self.wavelength, self.values[None]).reach
        values = regrid(axis, self.wavelength, self.values[None])[0]
        values[(axis < low) | (high < axis)] = np.nan
        return replace(self, wavelength=axis, values=values, light=other.light)

    def is_part_of(self, other: Reading) -> bool:
        """Whether this could be `other`, read before its file was complete. One number may be cut short."""
        mine, theirs = ((x.wavelength + 1j * x.values)[np.isfinite(x.values)] for x in (self, other))
        return len(mine) <= len(theirs) and len(np.setdiff1d(mine, theirs)) <= 1

    def holds_the_same(self, other: Reading) -> bool:
        mine, theirs = ([x.wavelength, x.values] for x in (self, other))
        return np.array_equal(mine, theirs, equal_nan=True)


def in_order(rows: list[tuple[int, str]]) -> list[int]:
    """Return the frames' numbers, sorted by the counters in their file names, as files may arrive late.

    A file with no counter keeps its place.
    """
    rests = {name: without_quantities(Path(name).stem) for name in dict.fromkeys(name for _, name in rows)}
    names = [name for name, rest in rests.items() if any(map(str.isdigit, rest))]
    counted = [rests[name] for name in names]
    if len(set(counted)) < len(names):
        return [number for number, _ in rows]
    place = {names[at]: rank for rank, at in enumerate(natural_order(counted))}
    ordered = iter(sorted((row for row in rows if row[1] in place), key=lambda row: place[row[1]]))
    return [next(ordered)[0] if name in place else number for number, name in rows]


def joined(readings: Sequence[Reading], values: Array) -> Spectra:
    """`values` holds a row for each of the readings, which share their wavelengths.

    Counts that were not treated as most were cannot be compared with them, and become NaN.
    """
    first, ((treatment, _),) = readings[0], Counter(x.treatment for x in readings).most_common(1)
    alike = next(x for x in readings if x.treatment == treatment)
    if odd := [at for at, x in enumerate(readings) if x.treatment != treatment]:
        values[odd] = np.nan
    return Spectra(
        first.wavelength,
        values,
        first.quantity or "reflectance",
        *_stimulus(readings),
        quantity_known=first.quantity is not None,
        exposure=_filled([x.exposure for x in readings], alike.exposure),
        light=first.light if first.light is not None and len(first.light) == len(first.wavelength) else None,
        names=[x.name for x in readings],
        dark_subtracted=bool(alike.dark_subtracted),
        counted_for=_filled([x.counted_for for x in readings], alike.counted_for),
    )


def has_stimulus(name: str) -> bool:
    return bool(quantities_in(Path(name).stem))


def _filled(seconds: list[float | None], usual: float | None) -> Array | None:
    return None if usual is None else np.nan_to_num(np.array(seconds, float), nan=usual)


def _stimulus(readings: Sequence[Reading]) -> Stimulus:
    """Return the stimulus from all file names together, unless the files hold several frames each.

    All the names together say more than each did when its file arrived.
    """
    own, own_unit = np.array([x.stimulus for x in readings], float), max(x.stimulus_unit for x in readings)
    frames = Counter(x.name for x in readings)
    names = [name for name in frames if has_stimulus(name)]
    values, unit = from_names([Path(name).stem for name in names]) if len(names) > 1 else (None, "")
    if values is not None:
        by_name = dict(zip(names, values, strict=True))
        named = np.array([by_name.get(x.name, np.nan) for x in readings])
        if all(frames[name] == 1 for name in names) or np.isnan(own).all():
            return named, unit
        if unit == own_unit:
            own = np.where(np.isnan(own), named, own)
    return (None, "") if np.isnan(own).all() else (own, own_unit)
