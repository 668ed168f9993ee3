"""Andor .sif and Princeton Instruments .spe files, through their libraries."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.spectra import Spectra
from reflectornn.tables.lines import check_size


class _Ending(io.FileIO):
    """sif-parser would wait for ever for the rest of a header that is cut short."""

    def read(self, size: int | None = -1) -> bytes:
        if not (content := super().read(size)) and size:
            raise EOFError("it is cut short")
        return content


def read_sif(path: Path) -> Spectra:
    import sif_parser

    with _reading(path, "an Andor .sif file"), _Ending(path) as file:
        frames, about = sif_parser.np_open(file)
        axis = about["FrameAxis"].decode(errors="replace")
        if "wavelength" not in axis.lower():
            raise ValueError(f"its axis is {axis!r}, not a wavelength")
        calibration = {**about, "ImageLength": frames.shape[-1]}
        wavelength = np.unique(np.atleast_2d(sif_parser.utils.extract_calibration(calibration)), axis=0)
        if len(wavelength) > 1:
            raise ValueError("its frames have different wavelengths")
        return _spectra(wavelength[0], frames, about["ExposureTime"] * about["AccumulatedCycles"])


def read_spe(path: Path) -> Spectra:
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
            wavelength = np.polynomial.polynomial.polyval(data[along].values + 1, terms)
        return _spectra(np.asarray(wavelength), frames.transpose("frame", ..., along).values, 0.0)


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


def _spectra(wavelength: Array, frames: Array, exposure: float) -> Spectra:
    """From frames of shape (frame, sensor row, pixel)."""
    if frames.shape[1] != 1:
        raise ValueError(f"its frames are images of {frames.shape[1]} rows, which must be binned into one")
    steps = np.diff(wavelength)
    if wavelength.min() < 50 or not (np.all(steps > 0) or np.all(steps < 0)):
        raise ValueError("it has no wavelength calibration")
    order = np.argsort(wavelength)
    return Spectra(
        wavelength[order],
        frames[:, 0, order].astype(float),
        "counts",
        quantity_known=True,
        exposure=np.full(len(frames), exposure) if exposure > 0 else None,
        names=[f"frame {at + 1}" for at in range(len(frames))],
    )
