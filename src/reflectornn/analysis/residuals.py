"""Measured against modelled spectra. Of all the quantities, only delta goes round in a circle."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.noise import FEWEST_PIXELS, pixel_noise
from reflectornn.retrieval.result import ChannelResult, Result
from reflectornn.retrieval.summary import followed

TURN = 360.0


def difference(values: Array, others: Array, quantity: str) -> Array:
    """For delta, the shorter way round."""
    return (values - others + TURN / 2) % TURN - TURN / 2 if quantity == "delta" else values - others


def continuous(spectrum: Array, quantity: str) -> Array:
    """Without the jumps of a whole turn that delta makes at the ends of its branch."""
    if quantity != "delta":
        return spectrum
    unwrapped, known = spectrum.copy(), np.isfinite(spectrum)
    unwrapped[known] = np.unwrap(spectrum[known], period=TURN)
    return unwrapped


def rms(residual: Array, axis: int | None = None) -> Array:
    """Over the pixels that are known; NaN if none is."""
    return np.sqrt(np.ma.filled((np.ma.masked_invalid(residual) ** 2).mean(axis), np.nan))


def fitted_channels(result: Result) -> list[ChannelResult]:
    """With NaN at the pixels that the fit left out."""
    return [_as_fitted(x) for x in result.channels]


def measured_and_modelled(result: Result) -> tuple[Array, Array, Array]:
    """The wavelengths, used spectra and fit, as measured: a joint result's own may be resampled."""
    if not result.channels or np.array_equal(followed(result).wavelength, result.wavelength):
        return result.wavelength, result.used_spectra, result.fit
    own = _as_fitted(followed(result))
    return own.wavelength, own.spectra, own.fit


def _as_fitted(channel: ChannelResult) -> ChannelResult:
    return replace(channel, spectra=np.where(channel.left_out, np.nan, channel.spectra))


def in_trusted_states(channel: ChannelResult, result: Result) -> ChannelResult:
    """With NaN in the others, if any is trusted: a blocked frame says nothing of how a channel fits."""
    if len(channel.spectra) != len(result.trusted) or not result.trusted.any():
        return channel
    return replace(channel, spectra=np.where(result.trusted[:, None], channel.spectra, np.nan))


def residual_of(channel: ChannelResult) -> Array:
    return difference(channel.spectra, channel.fit, channel.quantity)


def misfit(channel: ChannelResult) -> float:
    """The rms residual in units of the noise, so that channels of different quantities compare."""
    residual = residual_of(channel)
    noise: Array | float | None = channel.noise
    if noise is None:
        row = np.isfinite(residual).sum(1).argmax()
        if (known := np.isfinite(residual[row])).sum() < FEWEST_PIXELS:
            return 0.0
        noise = np.median(pixel_noise(continuous(channel.spectra[row, known], channel.quantity)))
    return float(rms(residual / noise))
