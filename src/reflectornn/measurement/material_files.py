"""Optical constants from a file."""

import re
from pathlib import Path

import numpy as np

from reflectornn.errors import InputError
from reflectornn.measurement.axis import split_axis
from reflectornn.optics.materials import Material
from reflectornn.tables.delimited import read_table

_COLUMNS = {
    "n": r"n|(refractive )?index( n)?",
    "k": r"k|kappa|extinction( coefficient)?( k)?",
    "eps1": r"(e|eps|epsilon|\u03b5) ?1",
    "eps2": r"(e|eps|epsilon|\u03b5) ?2",
}


def read_material(path: str | Path, *, unit: str | None = None) -> Material:
    """Read a text table of wavelength with columns headed n and k, or eps1 and eps2."""
    wavelength, heads, values = split_axis(read_table(path), unit)
    plain = [re.sub(r"[\W_]+", " ", head).strip().lower() for head in heads]
    columns = {
        name: [row for head, row in zip(plain, values, strict=True) if re.fullmatch(pattern, head)]
        for name, pattern in _COLUMNS.items()
    }
    match columns:
        case {"n": [n], "k": [k]}:
            index = n + 1j * k
        case {"eps1": [real], "eps2": [imaginary]}:
            index = np.sqrt(real + 1j * imaginary)
        case {"n": [n]} if len(heads) == 1:
            index = n + 0j
        case _:
            raise InputError(
                f"{path} does not say which columns hold n and k. Give it a header such as "
                "wavelength_nm,n,k or wavelength_nm,eps1,eps2."
            )
    return Material(wavelength, index, Path(path).name)
