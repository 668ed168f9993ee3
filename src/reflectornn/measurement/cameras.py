"""Reads Andor .sif and Princeton Instruments .spe files, through their libraries."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.polynomial.polynomial import polyval

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.columns import Column
from reflectornn.tables.lines import check_size

# Two lines of a .sif's header that its library reads past: the part of the sensor, and the grating's centre.
_SIF_AREA = re.compile(rb"\n6553\d (\d+) \d+ (\d+) \d+ \d+ (\d+)(?: \d+)?\s*\n")
_SIF_CENTRE = re.compile(rb"\n6554\d 1 1 (\d+\.?\d*) ")
OFF_CENTRE = 0.05  # of the sensor's span in wavelength

Frames = tuple[Array, list[Column]]  # ascending wavelengths, and a column for each frame


class _Ending(io.FileIO):
    """Raises an error at the end of the file. Otherwise sif-parser hangs on a header that is cut short."""

    def read(self, size: int | None = -1) -> bytes:
        if not (content := super().read(size)) and size:
            raise EOFError("it is cut short")
        return content


def read_sif(path: Path) -> Frames:
    import sif_parser

    with _reading(path, "an Andor .sif file"), _Ending(path) as file:
        frames, about = sif_parser.np_open(file)
        axis = about["FrameAxis"].decode(errors="replace")
        if "wavelength" not in axis.lower():
            raise ValueError(f"its axis is {axis!r}, not a wavelength")
        file.seek(0)
        wavelength = _sif_wavelengths(about, file.read(about["offset"]), frames.shape[-1])
        exposure = about["ExposureTime"] * about["AccumulatedCycles"]
        return _frames(wavelength, frames, about["DataType"].decode(errors="replace"), exposure)


def _sif_wavelengths(about: dict[str, Any], header: bytes, count: int) -> Array:
    """Return the wavelengths of the saved pixels.

    The calibration polynomial counts the whole sensor's pixels from 1, but the library applies it to the
    saved ones.
    """
    each = {tuple(terms) for key, terms in about.items() if key.startswith("Calibration_data") and terms}
    if len(each) != 1:
        raise ValueError("its frames have different wavelengths" if each else "it has no calibration")
    terms, sensor = each.pop(), about["DetectorDimensions"][0]
    left, right, binned = map(int, _SIF_AREA.findall(header)[-1])
    if count < sensor and (centre := _SIF_CENTRE.search(header)):
        low, middle, high = polyval([1, (sensor + 1) / 2, sensor], terms)
        if abs(middle - float(centre[1])) > OFF_CENTRE * abs(high - low):
            raise ValueError("it is cropped or binned, and its calibration misses the grating's centre")
    if (right - left + 1) // binned != count:
        raise ValueError("its header does not say which pixels it holds")
    return polyval(left + binned * np.arange(count) + (binned - 1) / 2, terms)


def read_spe(path: Path) -> Frames:
    with warnings.catch_warnings(action="ignore"):  # of its own dependencies' deprecations
        from spexread import read_spe_file

    with _reading(path, "a Princeton Instruments .spe file"):
        data = read_spe_file(path)
        if len(data.data_vars) != 1:
            raise ValueError("it holds several regions of the sensor")
        if "wavelength" not in data.coords:
            raise ValueError("it has no wavelength calibration")
        (frames,), wavelength = data.data_vars.values(), data["wavelength"]
        along = str(wavelength.dims[0])
        if data.attrs["version"] < 3:  # WinSpec's polynomial counts pixels from 1; the library, from 0
            terms = data.attrs["Calibrations"]["WavelengthCalib"]["coefficients"]
            wavelength = polyval(data[along].values + 1, terms)
        exposure, corrected = _spe_settings(path)
        values = frames.transpose("frame", ..., along).values
        return _frames(np.asarray(wavelength), values, "Counts" + " (Bg Corrected)" * corrected, exposure)


def _spe_settings(path: Path) -> tuple[float, bool]:
    """Return each frame's total exposure in seconds, and whether a background was subtracted."""
    from spexread.structdef import SPEInfoHeader

    with path.open("rb") as file:
        file.readinto(header := SPEInfoHeader())
        if header.file_header_ver < 3:  # past 32767 accumulations, lavgexp holds their number
            return header.exp_sec * max(header.lavgexp, header.NumExpAccums, 1), bool(header.BackGrndApplied)
        file.seek(header.XMLOffset)
        footer = ElementTree.fromstring(file.read())

    def setting(group: str, name: str, otherwise: str) -> str:
        found = footer.find(f".//{{*}}{group}/{{*}}{name}")
        return otherwise if found is None or found.get("relevance") == "False" else found.text or otherwise

    summed = int(setting("ReadoutControl", "Accumulations", "1"))
    if setting("FrameCombination", "Method", "") == "Sum":
        summed *= int(setting("FrameCombination", "FramesCombined", "1"))
    milliseconds = float(setting("ShutterTiming", "ExposureTime", "0"))
    return milliseconds / 1000 * summed, setting("BackgroundCorrection", "Enabled", "") == "True"


CAMERA_READERS = {".sif": read_sif, ".spe": read_spe}


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    check_size(path)
    try:
        yield
    except Exception as error:  # the libraries' errors share no base class
        raise InputError(
            f"{path} cannot be read as {kind}: {str(error) or 'it is damaged'}. Export its spectra as text."
        ) from None


def _frames(wavelength: Array, frames: Array, kind: str, exposure: float) -> Frames:
    """Turn frames (frame, sensor row, pixel) into columns. `kind` is Andor's name for their values."""
    if frames.shape[1] != 1:
        raise ValueError(f"its frames are images of {frames.shape[1]} rows, which must be binned into one")
    steps = np.diff(wavelength)
    if wavelength.min() < 50 or not (np.all(steps > 0) or np.all(steps < 0)):
        raise ValueError("it has no wavelength calibration")
    order, notes = np.argsort(wavelength), [f"Exposure time: {exposure:.7g}"]
    head = re.sub("electrons|photons", "counts", kind, flags=re.IGNORECASE)
    values = frames[:, 0, order].astype(float)
    return wavelength[order], [
        Column(at, head, f"frame {at}", row, notes) for at, row in enumerate(values, 1)
    ]
