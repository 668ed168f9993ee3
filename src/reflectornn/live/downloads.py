"""What there is so far, as CSV text, a piece at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from reflectornn.live.history import Scene
from reflectornn.measurement.recording import Recording


def constants(scene: Scene) -> Iterator[str]:
    """In the columns of `nk.csv`, for the states that the page holds."""
    yield "state,wavelength_nm,n,k,n_std,k_std,trusted\n"
    for state in scene.snapshots:
        rows = np.c_[scene.wavelength, state.curves[2:].T]
        yield f"{state.frame},%.10g,%.7g,%.7g,%.5g,%.5g,{state.trusted}\n" * len(rows) % tuple(rows.ravel())


def trends(scene: Scene) -> Iterator[str]:
    yield "state,time_s,stimulus,exciton_ev,thickness_nm,trusted\n"
    for x in scene.snapshots:
        numbers = ",".join(f"{value:.8g}" for value in (x.seconds, x.stimulus, x.exciton, x.thickness))
        yield f"{x.frame},{numbers.replace('nan', '')},{x.trusted}\n"


def spectra(recording: Recording) -> Iterator[str]:
    """Every frame as it was recorded, one to a row, under the wavelengths."""
    if (usual := recording.usual) is None:
        return
    numbers = ",%.10g" * len(usual.wavelength) + "\n"
    yield "wavelength_nm" + numbers % tuple(usual.wavelength)
    for frame, reading in enumerate(recording.frames()):
        yield f"frame {frame}" + numbers % tuple(reading.on_axis_of(usual).values)


DOWNLOADS: dict[str, Callable[[Any], Iterator[str]]] = {"nk": constants, "trends": trends, "spectra": spectra}
