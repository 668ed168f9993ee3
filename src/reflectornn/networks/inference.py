"""Runs trained weights through ONNX Runtime, a spectrum at a time."""

import json
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.simulation.samples import WAVELENGTH

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("reflectornn.zip")
MOST_BYTES = 500_000_000
ENCODER_INPUTS, STEP_INPUTS = (
    ("nk", "first", "bare", "seen"),
    ("spectra", "first", "seen", "context", "memory"),
)


@dataclass(frozen=True)
class Network:
    """A model file: a zip of `about.json`, `encoder.onnx` and `step.onnx`. None of them holds code."""

    about: dict[str, Any]
    encoder: Any
    step: Any

    @classmethod
    def load(cls, path: str | Path | None = None) -> "Network":
        return _shipped() if path is None else _read(Path(path))

    def refusal(self, wavelength: Array, baseline: Array, film_nm: float | None, na: float) -> str:
        """Why this lies outside what the network was trained on, or nothing if it does not."""
        limits, scale = self.about["limits"], grid_scale(wavelength)
        low, high = wavelength[[0, -1]] * scale
        if high > WAVELENGTH[-1] + 1.5:
            return f"it sees at most an octave, and the spectra span {wavelength[0]:g}-{wavelength[-1]:g} nm"
        if high - low < limits["fewest_pixels"] - 1:
            return f"{wavelength[0]:g}-{wavelength[-1]:g} nm is narrower than any window that it knows"
        if baseline.real.max() > limits["n"] or baseline.imag.max() > limits["k"]:
            return f"it was trained on n up to {limits['n']:.1f} and k up to {limits['k']:.1f}"
        coarse = np.interp(wavelength * scale, WAVELENGTH, _onto_grid(wavelength * scale, baseline))
        if abs(coarse - baseline).max() > 0.1 * abs(baseline).mean():
            return "the baseline has a line sharper than its 400 pixels can show"
        if film_nm is not None and not limits["film_nm"][0] <= film_nm * scale <= limits["film_nm"][1]:
            thinnest, thickest = np.divide(limits["film_nm"], scale)
            return f"here it knows films of {thinnest:.2g}-{thickest:.0f} nm, not {film_nm:.3g} nm"
        if na > limits["na"]:
            return f"it was trained on an NA of up to {limits['na']:g}"
        return ""


class Proposer:
    """The network on one run. Optics is scale-free, so the window is scaled onto the network's own."""

    def __init__(
        self, network: Network, wavelength: Array, baseline: Array, first: Array, bare: Array
    ) -> None:
        self._network, self._baseline = network, baseline
        scale = grid_scale(wavelength)
        self._scaled = wavelength * scale
        self._inside = (self._scaled[0] - 0.5 <= WAVELENGTH) & (self._scaled[-1] + 0.5 >= WAVELENGTH)
        self._first, self._seen = self._tensor(first), self._inside[None].astype(np.float32)
        nk = np.stack([self._tensor(baseline.real), self._tensor(baseline.imag)], 1)
        inputs = dict(zip(ENCODER_INPUTS, (nk, self._first, self._tensor(bare), self._seen), strict=True))
        self._context, mirror, root_nm = network.encoder.run(None, inputs)
        self.mirror, self.film_nm = self._curve(mirror[0]), max(float(root_nm[0]), 0.5) ** 2 / scale

    def propose(self, spectrum: Array, memory: Array | None) -> tuple[Array, Array, Array]:
        """n + ik, n_std + i k_std, and the memory to pass with the next spectrum."""
        memory = np.zeros_like(self._context) if memory is None else memory
        values = (self._tensor(spectrum)[None], self._first, self._seen, self._context, memory)
        change, log_error, remembered = self._network.step.run(
            None, dict(zip(STEP_INPUTS, values, strict=True))
        )
        index = self._baseline + self._curve(change[0, 0])
        deviation = self._network.about["band_factor"] * self._curve(np.exp(log_error[0, 0]))
        return np.maximum(index.real, 1e-3) + 1j * np.maximum(index.imag, 0), deviation, remembered

    def _tensor(self, values: Array) -> Array:
        return _onto_grid(self._scaled, values)[None].astype(np.float32)

    def _curve(self, pair: Array) -> Array:
        return np.interp(self._scaled, WAVELENGTH[self._inside], (pair[0] + 1j * pair[1])[self._inside])


def grid_scale(wavelength: Array) -> float:
    """The factor on wavelengths and thicknesses that brings a window onto the network's."""
    return float(max(WAVELENGTH[0] / wavelength[0], min(1.0, WAVELENGTH[-1] / wavelength[-1])))


def _onto_grid(scaled: Array, values: Array) -> Array:
    """Interpolates, first averaging pixels that are finer than the grid's, so that noise falls."""
    cell = np.rint(scaled - WAVELENGTH[0]).astype(int)
    starts = np.flatnonzero(np.diff(cell, prepend=cell[0] - 1))
    sizes = np.diff(starts, append=len(cell))
    return np.interp(
        WAVELENGTH, np.add.reduceat(scaled, starts) / sizes, np.add.reduceat(values, starts) / sizes
    )


@cache
def _shipped() -> Network:
    return _read(SHIPPED)


def _read(path: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one spectrum is too little work to share
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES // 10**6} MB")
            about = json.loads(archive.read("about.json"))
            if about["format_version"] > FORMAT_VERSION:
                raise ValueError("it comes from a newer reflectornn; upgrade to use it")
            encoder, step = (
                onnxruntime.InferenceSession(archive.read(name), options, ["CPUExecutionProvider"])
                for name in ("encoder.onnx", "step.onnx")
            )
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError(f"{path} is not a model that `reflectornn train` wrote: {error}.") from None
    return Network(about, encoder, step)
