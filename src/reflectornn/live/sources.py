"""Spectra come from a source, which is any iterable of `Reading`s or of (wavelength, values) pairs.

It may yield None while it has nothing, so that the run can stop without waiting for a spectrum.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np

from reflectornn.api.optics import as_wavelength
from reflectornn.arrays import as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.spectra import Spectra
from reflectornn.simulation.stage import INTERVAL, GrowthChamber, HeatingStage

Source = Iterable[Any]
LONGEST_NAP = 0.05  # seconds


def checked(given: Any) -> Reading:
    """Check what a user's source yielded, and return it as a reading with ascending wavelengths."""
    if not isinstance(given, Reading):
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= 3:
            raise InputError(
                f"A source must yield a Reading, or (wavelength, values), not a {type(given).__name__}."
            )
        given = Reading(*given)
    axis, values = as_wavelength(given.wavelength), as_numbers(given.values, "A reading's values")
    if values.shape != axis.shape:
        raise InputError(f"A reading has {len(axis)} wavelengths, but values of shape {values.shape}.")
    order = np.argsort(axis)
    numbers: dict[str, Any] = {
        name: float(as_numbers(value, name).ravel()[0])
        for name in ("stimulus", "exposure", "time", "counted_for")
        if (value := getattr(given, name)) is not None
    }
    return replace(given, wavelength=axis[order], values=values[order], **numbers).taken_as(None)


def readings_of(spectra: Spectra) -> Iterator[Reading]:
    for at, values in enumerate(spectra.values):
        yield Reading(
            spectra.wavelength,
            values,
            None if spectra.stimulus is None else float(spectra.stimulus[at]),
            spectra.stimulus_unit,
            None if spectra.exposure is None else float(spectra.exposure[at]),
            spectra.quantity if spectra.quantity_known else None,
            light=spectra.light,
            dark_subtracted=spectra.dark_subtracted,
            counted_for=None if spectra.counted_for is None else float(spectra.counted_for[at]),
        )


@dataclass(frozen=True)
class Replay:
    """Replays a saved series at `rate` frames per second."""

    spectra: Spectra
    rate: float

    def __call__(self, start: int) -> Source:
        return paced(islice(readings_of(self.spectra), start, None), self.rate)


def simulated(stage: HeatingStage, rate: float, start: int) -> Source:
    frames = (Reading(stage.wavelength, stage.spectrum(at), stage.celsius(at), "C") for at in count(start))
    return paced(frames, rate)


def growing(chamber: GrowthChamber, rate: float, start: int) -> Source:
    """Simulate a growth. Frames have simulated times, so the film's rate does not depend on `rate`."""
    frames = (Reading(chamber.wavelength, chamber.spectrum(at), INTERVAL * at, "s") for at in count(start))
    return paced(frames, rate)


def paced(readings: Iterable[Reading], rate: float) -> Source:
    began = time.monotonic()
    for at, reading in enumerate(readings):
        while (wait := began + at / rate - time.monotonic()) > 0:
            time.sleep(min(wait, LONGEST_NAP))
            yield None
        yield reading
