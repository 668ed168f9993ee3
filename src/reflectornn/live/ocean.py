"""An Ocean spectrometer, through seabreeze."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reflectornn.errors import InputError, needing
from reflectornn.measurement.recording import Reading


class Ocean:
    """A source of counts. `exposure`, in seconds, and `average` may be changed while it runs.

    `device` is a serial number, or an open seabreeze `Spectrometer`; by default, the first found.
    """

    def __init__(self, exposure: float, average: int = 1, device: Any = None) -> None:
        self.exposure, self.average, self._device = exposure, average, device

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
        wavelength, (shortest, longest), set_to = (
            device.wavelengths(),
            device.integration_time_micros_limits,
            None,
        )
        while True:
            if not shortest <= 1e6 * self.exposure <= longest or self.average < 1:
                raise InputError(
                    f"This spectrometer exposes for {shortest / 1e6:g} to {longest / 1e6:g} s, and averages "
                    f"1 frame or more; not {self.exposure:g} s and {self.average}."
                )
            if (micros := round(1e6 * self.exposure)) != set_to:
                device.integration_time_micros(set_to := micros)
                device.intensities()  # it exposes all the time, so this frame began at the old setting
            frames = np.array([device.intensities() for _ in range(self.average)])
            # A pixel that saturated in any frame stays at the limit, where it will be recognised.
            clipped = (frames >= device.max_intensity).any(0)
            counts = np.where(clipped, device.max_intensity, frames.mean(0))
            yield Reading(wavelength, counts, exposure=micros / 1e6, quantity="counts")


def _open(serial: str | None) -> Any:
    with needing("live", "An Ocean spectrometer"):
        from seabreeze.spectrometers import Spectrometer
    try:
        return Spectrometer.from_serial_number(serial)
    except Exception as error:
        raise InputError(
            f"No Ocean spectrometer could be opened: {error} Is it plugged in, and closed in other programs? "
            "On a new computer, run seabreeze_os_setup once."
        ) from None
