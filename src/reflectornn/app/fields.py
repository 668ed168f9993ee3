"""The page has a field for each key of an `Experiment`. Sections and help come from the commented file."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from typing import Any

from reflectornn.api.experiment import FILE_FIELDS, SHARED_FIELDS, Experiment
from reflectornn.api.fingerprint import MATERIAL_FIELDS
from reflectornn.api.options import METHODS
from reflectornn.experiment_file import OUTPUT_KEYS, TEMPLATE
from reflectornn.measurement.constant_heads import PAIRS
from reflectornn.measurement.counts import DARK_SCALINGS
from reflectornn.measurement.heads import FILE_QUANTITIES
from reflectornn.measurement.units import UNITS
from reflectornn.model.dispersion.film import DISPERSIONS
from reflectornn.output.choices import PICTURE_FORMATS, STYLE

KEYS = [key for key in (*Experiment.model_fields, *OUTPUT_KEYS) if key != "channel"]
ROLES = (*FILE_FIELDS, "baseline", "thicknesses")  # what a file can be
FOR_ALL = (*SHARED_FIELDS, *OUTPUT_KEYS)
CHOICES: dict[str, Iterable[str]] = {
    "quantity": FILE_QUANTITIES,
    "unit": UNITS,
    "layout": ("columns", "rows"),
    "baseline_unit": UNITS,
    "baseline_quantity": PAIRS,
    "dispersion": DISPERSIONS,
    "polarisation": ("s", "p"),
    "dark_scaling": DARK_SCALINGS,
    "method": METHODS,
    "format": PICTURE_FORMATS,
    "axis": ("nm", "eV"),
}


@cache
def fields() -> dict[str, dict[str, Any]]:
    """Return the fields by key. Each key's help is the comment above it, or else the previous key's."""
    found: dict[str, dict[str, Any]] = {}
    section, comment, said = "", list[str](), ""
    for line in TEMPLATE.read_text("utf-8").splitlines():
        text = line.removeprefix("# ")
        if heading := re.fullmatch(r"-+ (.+?)(?::.*)? -+", text):
            section, comment = heading[1], []
        elif setting := re.match(r"(\w+) = \S+(?:$|(?<=,) |.*'$)", text):
            said, comment = " ".join(comment) or said, []
            if setting[1] in KEYS and setting[1] not in found:
                found[setting[1]] = _field(setting[1], section, said, tomllib.loads(text)[setting[1]])
        else:
            comment = [*comment, text] if text else []
    return found


def _field(key: str, section: str, words: str, example: Any) -> dict[str, Any]:
    default = STYLE.get(key) if key in OUTPUT_KEYS else Experiment.model_fields[key].default
    return {
        "section": section,
        "help": words,
        "example": example,
        "default": default if isinstance(default, bool | str | int) else None,
        "choices": list(CHOICES.get(key, ())),
        "shared": key in FOR_ALL,
        "role": key in ROLES,
        "material": key in MATERIAL_FIELDS,
    }
