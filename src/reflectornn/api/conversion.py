"""An experiment's darks, mirror and range, applied to spectra that are not all at hand at once."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.api.experiment import Experiment
from reflectornn.api.preparation import Prepared, prepare
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.bad_pixels import saturated
from reflectornn.measurement.spectra import Spectra


class Converter:
    """At one exposure, `prepare` does the same straight-line thing to every spectrum, so it is asked once."""

    def __init__(self, experiment: Experiment, files: dict[str, list[Path]], first: Spectra) -> None:
        self._experiment, self._files, self._first = experiment, files, first
        level = (
            float(np.median(abs(first.values[np.isfinite(first.values)])))
            if np.isfinite(first.values).any()
            else 0
        )
        # Two made-up spectra that no rule takes for saturated
        self._probes = np.outer([0.9, 0.8], (level or 1) * np.linspace(1, 1.001, len(first.wavelength)))
        self._first_exposure = None if first.exposure is None else float(first.exposure[0])
        prepared = self._prepare(self._first_exposure)
        if prepared.bare is not None and len(prepared.bare) > 1:
            raise InputError("Here bare must hold one spectrum, not one for each state.")
        self.wavelength = prepared.wavelength
        self.options: dict[str, Any] = {"bare": prepared.bare, "quantity": prepared.quantity}

    def __call__(self, values: Array, exposure: float | None = None) -> Array:
        """`values` are of shape (..., wavelength), on the axis of the first spectrum."""
        if self._first.quantity == "counts":
            clipped = saturated(values.reshape(-1, values.shape[-1]), self._experiment.saturation)
            values = np.where(clipped.reshape(values.shape), np.nan, values)
        exposure = self._first_exposure if exposure is None else exposure
        if exposure != self._exposure:
            self._prepare(exposure)
        return self._slope * values[..., self._kept] + self._offset

    def _prepare(self, exposure: float | None) -> Prepared:
        """It also sets the straight line for this exposure."""
        seconds = None if exposure is None else np.full(2, exposure)
        prepared = prepare(
            self._experiment, self._files, replace(self._first, values=self._probes, exposure=seconds)
        )
        self._exposure, self._kept = exposure, np.isin(self._first.wavelength, prepared.wavelength)
        (high, low), probes = prepared.spectra, self._probes[:, self._kept]
        self._slope = (high - low) / (probes[0] - probes[1])
        self._offset = low - self._slope * probes[1]
        return prepared
