"""Reads an Ocean spectrometer, through seabreeze."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from reflectornn.arrays import Array
from reflectornn.errors import InputError, needing
from reflectornn.live.corrections import Corrections, of_files
from reflectornn.measurement.bad_pixels import FULL_SCALES
from reflectornn.measurement.readings import Reading

RESPONSES = (0.5, 1.5)  # over the full scale. Coefficients that leave this range were never programmed.
ROUNDING = 1e-6  # of the full scale, to which seabreeze stretches some detectors' counts


class Ocean:
    """This is a source of counts. `exposure`, in seconds, and `average` may be changed while it runs.

    `device` is a serial number, or an open seabreeze `Spectrometer`; by default, the first found.
    Its non-linearity is corrected if it holds the coefficients. In a run, frames are instead corrected just
    as the dark, mirror and bare files were, and `linearise` says how that was if they do not.
    """

    def __init__(
        self, exposure: float, average: int = 1, device: Any = None, linearise: bool | None = None
    ) -> None:
        self.exposure, self.average, self._device, self._linearise = exposure, average, device, linearise
        self.corrections = None if linearise is None else Corrections(nonlinearity=linearise)
        self._references: list[Path] = []

    def match(self, references: list[Path]) -> None:
        """Makes the frames comparable with these files."""
        self._references, self.corrections = references, of_files(references, self._linearise)

    def __iter__(self) -> Iterator[Reading]:
        owned = self._device is None or isinstance(self._device, str)
        device = _open(self._device) if owned else self._device
        try:
            yield from self._readings(device)
        except InputError:
            raise
        except Exception as error:  # each back end, and USB under it, has errors of its own
            raise InputError(f"The spectrometer stopped answering: {error}") from None
        finally:
            if owned:
                device.close()

    def _readings(self, device: Any) -> Iterator[Reading]:
        detector, set_to = _Detector(device), None
        wavelength, (shortest, longest) = device.wavelengths(), device.integration_time_micros_limits
        self.corrections = corrections = self._chosen(detector)
        while True:
            if not shortest <= 1e6 * self.exposure <= longest or self.average < 1:
                raise InputError(
                    f"This spectrometer exposes for {shortest / 1e6:g} to {longest / 1e6:g} s, and averages "
                    f"1 frame or more; not {self.exposure:g} s and {self.average}."
                )
            if (micros := round(1e6 * self.exposure)) != set_to:
                device.integration_time_micros(set_to := micros)
                detector.fresh_frames(1)  # it exposes all the time, so this frame began at the old setting
            counts = detector.mean(detector.fresh_frames(self.average), corrections)
            yield Reading(wavelength, counts, exposure=micros / 1e6, quantity="counts")

    def _chosen(self, detector: _Detector) -> Corrections:
        possible = Corrections(bool(detector.masked.size), detector.response is not None)
        if self.corrections is None and self._references and possible.nonlinearity:
            raise InputError(
                f"{self._references[0]} does not say whether its counts were corrected for non-linearity, "
                "and frames must match it. Give --linearise if they were and --no-linearise if not (in "
                "Python, Ocean's linearise), or take the references again with reflectornn capture."
            )
        wanted = self.corrections or Corrections(nonlinearity=possible.nonlinearity)
        if any(np.greater(wanted, possible)):
            raise InputError(
                f"The frames must be {wanted}, but seabreeze cannot do that for this spectrometer. Take the "
                "references again with reflectornn capture, and leave out linearise."
            )
        return wanted


class _Detector:
    """Corrects counts as seabreeze would. It is done here, since only raw counts show saturation."""

    def __init__(self, device: Any) -> None:
        self._device, self._full_scale = device, device.max_intensity
        self.masked = np.array(device.f.spectrometer.get_electric_dark_pixel_indices(), int).ravel()
        self.response = self._stored_response()
        self._buffer = getattr(device.f, "data_buffer", None)
        if self._buffer is None and device.model == "QEPRO":
            raise InputError(
                "Under the pyseabreeze back end a QE Pro's buffer cannot be cleared, so its spectra would be "
                "old. Open it with cseabreeze, after closing it in other programs."
            )

    def fresh_frames(self, count: int) -> Array:
        if self._buffer is not None:  # a QE Pro keeps every spectrum, and hands over the oldest
            self._buffer.clear()
        return np.array([self._device.intensities() for _ in range(count)], float)

    def mean(self, frames: Array, corrections: Corrections) -> Array:
        """Return the corrected mean. A pixel that saturated in any frame is marked for `bad_pixels`."""
        clipped = (frames >= (1 - ROUNDING) * self._full_scale).any(0)
        if not any(corrections):
            limit = self._full_scale if self._full_scale in FULL_SCALES else np.inf
            return np.where(clipped, limit, frames.mean(0))
        offset = frames[:, self.masked].mean(1, keepdims=True) if self.masked.size else 0.0
        light = frames - offset
        if corrections.nonlinearity and self.response is not None:
            light /= self.response(light)
        return np.where(clipped, np.inf, (light if corrections.electric_dark else light + offset).mean(0))

    def _stored_response(self) -> Polynomial | None:
        """Return the ratio of counts to linear counts, as a polynomial in counts above the electric dark."""
        if (feature := getattr(self._device.f, "nonlinearity_coefficients", None)) is None:
            return None
        try:
            response = Polynomial(feature.get_nonlinearity_coefficients()).trim()
        except self._device._backend.SeaBreezeError:  # a Spark has the feature, but does not answer
            return None
        except ValueError:  # none is stored
            return None
        # Short of the top, where a fitted polynomial may run away
        shares = response(np.linspace(0, 0.8 * self._full_scale))
        is_sound = response.degree() > 0 and np.all((RESPONSES[0] < shares) & (shares < RESPONSES[1]))
        return response if is_sound else None


def _open(serial: str | None) -> Any:
    """Open the spectrometer. cseabreeze is tried first, since it does more for the models that it knows."""
    faults = []
    with needing("live", "An Ocean spectrometer"):
        from seabreeze.spectrometers import Spectrometer
    for opener in (Spectrometer.from_serial_number, _open_with_pyseabreeze):
        try:
            return opener(serial)
        except Exception as error:
            faults.append(str(error).rstrip("."))
    raise InputError(
        f"No Ocean spectrometer could be opened (cseabreeze: {faults[0]}; pyseabreeze: {faults[1]}). Is it "
        "plugged in, and closed in other programs? On a new computer, run seabreeze_os_setup once. SR, HR, "
        "ST and HDX models also need libusb."
    )


def _open_with_pyseabreeze(serial: str | None) -> Any:
    """Search only USB, since pyseabreeze's own list of devices would also search the network."""
    with needing("live", "It"):
        from seabreeze import pyseabreeze
        from seabreeze.pyseabreeze.transport import USBTransport, USBTransportDeviceInUse
        from seabreeze.spectrometers import Spectrometer

    class OnPyUSB(Spectrometer):
        _backend: Any = pyseabreeze  # `seabreeze.use` would change it for the user's whole program

    for handle in USBTransport.list_devices():
        found: Any = pyseabreeze.SeaBreezeDevice(handle)
        try:
            device = OnPyUSB(found)
        except USBTransportDeviceInUse:
            continue
        if serial in (None, device.serial_number):
            return device
        device.close()
    raise InputError("none is free" if serial is None else f"none has the serial number {serial}")
