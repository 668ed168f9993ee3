"""Guesses what a file is, and describes what was read from it and what it does not say."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from reflectornn.api.saved_baseline import RESULT
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.file_sets import NOT_DATA, OTHER_ROLE, RECORDING_SUFFIX
from reflectornn.measurement.material_files import holds_a_material
from reflectornn.measurement.quantities import ELLIPSOMETRIC, HIGHEST
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.thickness_tables import Thicknesses, holds_thicknesses
from reflectornn.optics.materials import Material
from reflectornn.optics.stack import nominal

MOST_OPENED = 12  # of more files than this, only the names are looked at
MOST_NAMED = 4
_SYNONYMS = {"ref": "mirror", "reference": "mirror", "background": "dark", "bg": "dark", "substrate": "bare"}


def guessed_roles(paths: list[Path]) -> list[str]:
    """Guess each file's role, which is a key of an experiment, or "spare"."""
    return [(len(paths) <= MOST_OPENED and _by_contents(x)) or _by_name(x) or "series" for x in paths]


def _by_name(path: Path) -> str | None:
    if NOT_DATA.fullmatch(path.name) and path.suffix != RECORDING_SUFFIX and not path.is_dir():
        return "spare"
    words = [re.sub(r"open.?beam", "open_beam", x.lower()) for x in OTHER_ROLE.findall(path.stem)]
    roles = [_SYNONYMS.get(x, x) for x in words]
    if "dark" in roles:
        return next((f"{x}_dark" for x in ("bare", "mirror") if x in roles), "dark")
    return "bare" if "bare" in roles else next(iter(roles), None)


def _by_contents(path: Path) -> str | None:
    with suppress(InputError):  # it is for the reader of spectra to say why
        if path.name == RESULT or (path / RESULT).is_file() or holds_a_material(path):
            return "spare" if _by_name(path) not in (None, "baseline", "spare") else "baseline"
        if path.is_file() and holds_thicknesses(path):
            return "thicknesses"
    return None


def spectra_in_words(parts: list[Spectra]) -> str:
    first = parts[0]
    count, axis, known = len(first.values), first.wavelength, first.values[np.isfinite(first.values)]
    words = [f"{count:,} spectr{'um' if count == 1 else 'a'} of {len(axis):,} pixels, {_span(axis)} nm"]
    if first.quantity_known:
        words.append(_some([x.channel_name for x in parts]))
    if known.size and len(parts) == 1:
        words.append(f"values {known.min():.3g} to {known.max():.3g}")
    if first.stimulus is not None:
        words.append(f"at {_some([f'{x:g}' for x in first.stimulus])} {first.stimulus_unit}".strip())
    if first.exposure is not None and first.counted_for is None:
        words.append(f"exposed for {_some([f'{x:g}' for x in np.unique(first.exposure)])} s")
    if first.unread:
        words.append(f"not read: {_some(first.unread)}")
    return "; ".join(words) + "."


def material_in_words(table: Material) -> str:
    low, high = table.range
    middle = float(np.clip(600, low, high))
    index, span = table.nk([middle])[0], f" over {_span(table.range)} nm" * bool(np.isfinite(high))
    return f"A table{span}. At {middle:.4g} nm, n = {index.real:.4g} and k = {index.imag:.3g}."


def thicknesses_in_words(table: Thicknesses) -> str:
    nm, how = list(map(nominal, table.nm)), "name" if table.names else "position"
    return f"{len(nm):,} thicknesses, {min(nm):.4g} to {max(nm):.4g} nm, matched to spectra by {how}."


def questions(parts: list[Spectra], are_states: bool) -> dict[str, str]:
    """Return questions, by key, about what a series that was read does not say."""
    first, asked = parts[0], {}
    if not first.quantity_known:
        is_large = np.mean(first.values > HIGHEST) > 0.5
        taken = "They are too large for a fraction." if is_large else "Unless you say, they are reflectances."
        asked["quantity"] = f"What are these values? The file does not say. {taken}"
        asked["quantity"] += " If they are n and k, make it the baseline." * (first.names == ["", ""])
    if first.angle is None and (first.polarisation or first.quantity in ELLIPSOMETRIC):
        asked["angle"] = "At what angle from the normal, in degrees? The file does not say."
    if are_states and len(first.values) > 1 and first.stimulus is None:
        asked["stimulus"] = "What changed from one spectrum to the next? If you know, give a number for each."
    if are_states and len(first.values) > 1 and not first.stimulus_unit:
        asked["stimulus_unit"] = "The unit of what changed, such as C or V."
    if first.quantity == "counts" and first.exposure is None:
        asked["exposure"] = "The exposure, in seconds. It matters only if those of the other files differ."
    return asked


def _span(axis: Array | tuple[float, float]) -> str:
    return f"{axis[0]:.5g}-{axis[-1]:.5g}"


def _some(words: list[str]) -> str:
    return ", ".join(words if len(words) <= MOST_NAMED + 1 else [*words[: MOST_NAMED - 1], "...", words[-1]])
