"""The spectra in one file, and what the file says of them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.axis import split_axis
from reflectornn.measurement.cameras import CAMERA_READERS
from reflectornn.measurement.file_sets import RECORDING_SUFFIX
from reflectornn.measurement.recording import read_recording
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.stimulus import from_heads
from reflectornn.tables.table import read_table

_PERCENT = re.compile(
    r"[(\[]\s*%\s*[a-z]*\s*[)\]]|%\s*[rt]\w*|(?<![a-z])(r|t|refl\w*|transm\w*)[\s_]*%|percent", re.IGNORECASE
)
_QUANTITIES = {
    "reflectance": r"reflect\w*|%\s*r\b",
    "transmittance": r"transmi\w*|%\s*t\b",
    "absorbance": r"abs(orbance)?\b",
    "counts": r"counts?\b|cnt\b|cts\b",
}
_NOTE_ON_VALUES = re.compile(
    r"\W*(?:y[ _-]?(?:axis)?[ _]?(?:units?|mode)|data type|axis ?unit\[0\])(.*)|\s*(%[rt])\W*", re.IGNORECASE
)
_EXPOSURE = re.compile(
    r"\W*(?:integration|exposure|acq\.) ?time\W*?(?:[(\[](\w+)[)\]])?"
    r"\W+(\d[\d.,]*(?:e[+-]?\d+)?) ?([a-z\u00b5]*)",
    re.IGNORECASE,
)
_SUMMED_FRAMES = re.compile(r"\W*number of accumulations\W+(\d+)", re.IGNORECASE)
_SECONDS = {"m": 1e-3, "u": 1e-6, "\u00b5": 1e-6}
_ROLES = {"sample": "s|sample|scope", "dark": "d|dark", "reference": "r|ref|reference"}
_INSTRUMENT_BASELINE = re.compile(r"baseline (100|0) ?%", re.IGNORECASE)


def read_spectrum_file(path: Path, unit: str | None, quantity: str | None, layout: str | None) -> Spectra:
    """`quantity` takes the place of the file's own word, but values that it marks as percent stay so."""
    if path.suffix.lower() == RECORDING_SUFFIX:
        return read_recording(path, quantity)
    if camera := CAMERA_READERS.get(path.suffix.lower()):
        spectra, in_percent = camera(path), np.array([False])
    else:
        spectra, in_percent = _from_table(path, unit, quantity, layout)
    if quantity is not None:
        spectra = replace(spectra, quantity=quantity.replace("percent", "reflectance"), quantity_known=True)
    return replace(
        spectra, values=spectra.values / np.where(in_percent | (quantity == "percent"), 100, 1)[:, None]
    )


def _from_table(
    path: Path, unit: str | None, quantity: str | None, layout: str | None
) -> tuple[Spectra, Array]:
    """The values as they stand, and which of them the file gives in percent."""
    table = read_table(path, layout)
    wavelength, heads, values = split_axis(table, unit)
    kept = [at for at, head in enumerate(heads) if not _INSTRUMENT_BASELINE.match(head)] or range(len(heads))
    heads, values, light = [heads[at] for at in kept], values[kept], None
    if (reduced := _with_its_references(heads, values, quantity)) is not None:
        heads, values, light = reduced
    noted = " ".join(x[1] or x[2] or "" for note in table.notes if (x := _NOTE_ON_VALUES.fullmatch(note)))
    in_percent = np.array([bool(_PERCENT.search(f"{head} {noted}")) for head in heads])
    stated = _quantity(" ".join(heads)) or _quantity(noted) or ("reflectance" if in_percent.any() else None)
    labels = [_PERCENT.sub("", head).strip() for head in heads]
    per_second = re.search(r"/ ?s(ec)?\b|per second|cps", f"{heads[0]} {noted}", re.IGNORECASE)
    exposure = 1.0 if per_second else _exposure(table.notes)
    spectra = Spectra(
        wavelength,
        values,
        stated or "reflectance",
        *from_heads(labels),
        quantity_known=stated is not None,
        exposure=None if exposure is None else np.full(len(values), exposure),
        light=light,
        names=heads,
    )
    return spectra, in_percent


def _with_its_references(
    heads: list[str], values: Array, quantity: str | None
) -> tuple[list[str], Array, Array] | None:
    """One spectrum that comes with its sample, dark and reference counts, as Avantes and Ocean write it."""
    plain = [re.sub(r"[(\[].*", "", head).strip().lower() for head in heads]
    places = [
        [at for at, head in enumerate(plain) if re.fullmatch(pattern, head)] for pattern in _ROLES.values()
    ]
    if len(heads) > 4 or any(len(found) != 1 for found in places):
        return None
    sample, dark, reference = (values[found[0]] for found in places)
    light = reference - dark
    if quantity == "counts":
        return ["counts"], (sample - dark)[None], light
    ratio = (sample - dark) / np.where(light > 0, light, np.nan)
    rest = [at for at in range(len(heads)) if [at] not in places]
    if not rest:
        return (
            ["reflectance" + " (%)" * (quantity == "percent")],
            ratio[None] * (100 if quantity == "percent" else 1),
            light,
        )
    # Its own counts show whether the processed column is in percent.
    lit = light > np.nanmax(light) / 2
    in_percent = np.nanmean(abs(values[rest[0], lit] - 100 * ratio[lit]) <= abs(ratio[lit]) + 1e-3) > 0.9
    return [heads[rest[0]] + " (%)" * bool(in_percent)], values[rest], light


def _quantity(words: str) -> str | None:
    found = (
        name
        for name, pattern in _QUANTITIES.items()
        if re.search(rf"(?<![a-z])({pattern})", words, re.IGNORECASE)
    )
    return next(found, None)


def _exposure(notes: list[str]) -> float | None:
    """In seconds, over all frames that were summed."""
    found = next(filter(None, map(_EXPOSURE.match, notes)), None)
    if found is None or not re.fullmatch(r"\d+[.,]?\d*(e.*)?", found[2], re.IGNORECASE):
        return None
    frames = next(filter(None, map(_SUMMED_FRAMES.match, notes)), None)
    seconds = float(found[2].replace(",", ".")) * _SECONDS.get((found[1] or found[3]).lower()[:1], 1)
    return seconds * (int(frames[1]) if frames else 1) or None
