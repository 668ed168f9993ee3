"""Runs trained weights through ONNX Runtime, a spectrum at a time."""

import logging
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.networks.model_file import GRAPHS, SHIPPED, open_model
from reflectornn.simulation.samples import WAVELENGTH

SLACK = 1.5  # pixels by which spectra may overrun the network's window
MEND = "Reinstall onnxruntime; on Windows it also needs the Microsoft Visual C++ Redistributable"


@dataclass(frozen=True)
class Network:
    about: dict[str, Any]
    encoder: Any
    step: Any
    fault: str = ""  # why it cannot run on this computer

    @classmethod
    def load(cls, path: str | Path | None = None) -> Network:
        return _shipped() if path is None else _read(Path(path))

    @classmethod
    def for_method(cls, method: str, path: str | Path | None) -> Network | None:
        """Load the network if the method uses it. If it cannot run here, "hybrid" warns and goes on."""
        if method not in ("hybrid", "network"):
            return None
        network = cls.load(path)
        if network.fault and method == "network":
            raise InputError(
                f"The method 'network' cannot run: {network.fault}. Or use the method 'physics'."
            )
        if network.fault:
            _say_once(f"Running as the method 'physics', without the network: {network.fault}.")
        return network

    @cached_property
    def grid(self) -> Array:
        low, high = self.about["wavelength_nm"]
        return np.linspace(low, high, len(WAVELENGTH))

    def scale(self, wavelength: Array) -> float:
        """Return the factor on wavelengths and thicknesses that maps a window onto the network's."""
        return float(max(self.grid[0] / wavelength[0], min(1.0, self.grid[-1] / wavelength[-1])))

    def pixels(self, wavelength: Array) -> Array:
        """Return the positions of the scaled wavelengths on the network's grid, in pixels."""
        return (wavelength * self.scale(wavelength) - self.grid[0]) / (self.grid[1] - self.grid[0])

    def refusal(self, wavelength: Array, baseline: Array, film_nm: float | None, na: float) -> str:
        """Return why this run lies outside the network's training range, or an empty string."""
        if self.fault:
            return self.fault
        limits, scale, pixels = self.about["limits"], self.scale(wavelength), self.pixels(wavelength)
        span, own = (f"{axis[0]:g}-{axis[-1]:g} nm" for axis in (wavelength, self.grid))
        if pixels[-1] > len(self.grid) - 1 + SLACK:
            reach = "an octave" if abs(self.grid[-1] / self.grid[0] - 2) < 0.01 else f"a range like {own}"
            return f"it sees at most {reach}, and the spectra span {span}"
        if pixels[-1] - pixels[0] < limits["fewest_pixels"] - 1:
            return f"{span} is narrower than any window that it knows; its own is {own}"
        if baseline.real.max() > limits["n"] or baseline.imag.max() > limits["k"]:
            return f"it was trained on n up to {limits['n']:.1f} and k up to {limits['k']:.1f}"
        coarse = np.interp(pixels, _PIXELS, _onto_grid(pixels, baseline))
        if abs(coarse - baseline).max() > 0.1 * abs(baseline).mean():
            return "the baseline has a line sharper than its 400 pixels can show"
        if film_nm is not None and not limits["film_nm"][0] <= film_nm * scale <= limits["film_nm"][1]:
            thinnest, thickest = np.divide(limits["film_nm"], scale)
            return f"here it knows films of {thinnest:.2g}-{thickest:.0f} nm, not {film_nm:.3g} nm"
        if na > limits["na"]:
            return f"it was trained on an NA of up to {limits['na']:g}"
        return ""


class Proposer:
    """Applies the network to one run. Optics is scale-free, so the window is scaled onto the network's."""

    def __init__(
        self, network: Network, wavelength: Array, baseline: Array, first: Array, bare: Array
    ) -> None:
        self._network, self._baseline, self._pixels = network, baseline, network.pixels(wavelength)
        self._inside = (self._pixels[0] - 0.5 <= _PIXELS) & (self._pixels[-1] + 0.5 >= _PIXELS)
        known = {
            "nk": np.stack([self._tensor(baseline.real), self._tensor(baseline.imag)], 1),
            "first": self._tensor(first),
            "bare": self._tensor(bare),
            "seen": self._inside[None].astype(np.float32),
        }
        answers = network.encoder.run(None, {x.name: known[x.name] for x in network.encoder.get_inputs()})
        known.update(zip(network.about["encoder_outputs"], answers, strict=True))
        self._first_memory = known["memory"] if "memory" in known else np.zeros_like(known["context"])
        self._fixed = {x.name: known[x.name] for x in network.step.get_inputs() if x.name in known}
        # The film's thickness and the hidden stack's reflection, which the paper's models do not give
        self.stack: tuple[float, Array] | None = None
        if "mirror" in known:
            film_nm = max(float(known["root_nm"][0]), 0.5) ** 2 / network.scale(wavelength)
            self.stack = film_nm, self._curve(known["mirror"][0])

    def propose(self, spectrum: Array, memory: Array | None) -> tuple[Array, Array, Array]:
        """Return n + ik, n_std + i k_std, and the memory to pass with the next spectrum."""
        state = {
            "spectra": self._tensor(spectrum)[None],
            "memory": self._first_memory if memory is None else memory,
        }
        change, log_error, remembered = self._network.step.run(None, self._fixed | state)
        index = self._baseline + self._curve(change[0, 0])
        deviation = self._network.about["band_factor"] * self._curve(np.exp(log_error[0, 0]))
        return np.maximum(index.real, 1e-3) + 1j * np.maximum(index.imag, 0), deviation, remembered

    def _tensor(self, values: Array) -> Array:
        return _onto_grid(self._pixels, values)[None].astype(np.float32)

    def _curve(self, pair: Array) -> Array:
        return np.interp(self._pixels, _PIXELS[self._inside], (pair[0] + 1j * pair[1])[self._inside])


_PIXELS = np.arange(len(WAVELENGTH))


def _onto_grid(pixels: Array, values: Array) -> Array:
    """Interpolate onto the network's grid. Finer pixels are averaged first, to lower the noise."""
    cell = np.rint(pixels).astype(int)
    starts = np.flatnonzero(np.diff(cell, prepend=cell[0] - 1))
    sizes = np.diff(starts, append=len(cell))
    return np.interp(
        _PIXELS, np.add.reduceat(pixels, starts) / sizes, np.add.reduceat(values, starts) / sizes
    )


@cache
def _shipped() -> Network:
    return _read(SHIPPED)


@cache
def _say_once(words: str) -> None:
    logging.getLogger("reflectornn").warning(words)


def _read(path: Path) -> Network:
    try:
        import onnxruntime
    except (ImportError, OSError) as error:
        with open_model(path) as (about, _):
            return Network(about, None, None, f"ONNX Runtime cannot load ({str(error).strip(' .')}). {MEND}")
    onnxruntime.disable_telemetry_events()  # older Windows builds log through ETW, and ignore the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one spectrum is too little work to share
    with open_model(path) as (about, archive):
        encoder, step = (
            onnxruntime.InferenceSession(archive.read(name), options, ["CPUExecutionProvider"])
            for name in GRAPHS
        )
    return Network(about, encoder, step)
