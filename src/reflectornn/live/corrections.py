"""Records how a spectrometer's counts were corrected. Frames and references must be corrected alike."""

import re
from pathlib import Path
from typing import NamedTuple

from reflectornn.errors import InputError
from reflectornn.tables.lines import read_text

# As OceanView and SpectraSuite write them
_STATED = [
    re.compile(rf"(?:{words})\W+(true|yes|false|no)\b", re.IGNORECASE)
    for words in (
        "electric dark correction enabled|correct for electrical dark",
        "nonlinearity correction enabled|correct for detector non-linearity",
    )
]
_RAW_CAPTURE = re.compile(r"Integration Time \(sec\): \S+\s+wavelength_nm\tcounts")  # as in release 0.4


class Corrections(NamedTuple):
    electric_dark: bool = False  # the mean of the masked pixels is subtracted
    nonlinearity: bool = False

    def __str__(self) -> str:
        done = ["electric dark"] * self.electric_dark + ["non-linearity"] * self.nonlinearity
        return f"corrected for {' and '.join(done)}" if done else "not corrected"

    def header(self) -> str:
        return (
            f"Electric dark correction enabled: {str(self.electric_dark).lower()}\n"
            f"Nonlinearity correction enabled: {str(self.nonlinearity).lower()}"
        )


def of_files(files: list[Path], linearise: bool | None) -> Corrections | None:
    """Return the corrections that all files share, or None. `linearise` applies to files that do not say."""
    assumed = None if linearise is None else Corrections(nonlinearity=linearise)
    stated = {file: _of_file(file) or assumed for file in files}
    known = {file: x for file, x in stated.items() if x is not None}
    if not known:
        return assumed
    first, common = next(iter(known.items()))
    if linearise not in (None, common.nonlinearity):
        raise InputError(f"The counts of {first} are {common}, and frames must match. Leave out linearise.")
    for file, own in stated.items():
        if own != common:
            raise InputError(
                f"The counts of {first} are {common}, but {file} "
                f"{f'is {own}' if own else 'does not say that it is too'}. Take all the references in one "
                "way, as with reflectornn capture."
            )
    return common


def _of_file(path: Path) -> Corrections | None:
    try:
        text = read_text(path)
    except InputError:  # a binary file has no header to say
        return None
    found = [pattern.search(text) for pattern in _STATED]
    if not any(found) and not _RAW_CAPTURE.match(text):
        return None
    return Corrections(*(x is not None and x[1].lower() in ("true", "yes") for x in found))
