"""Compares measured and modelled spectra. Of all the quantities, only delta wraps around."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.noise import FEWEST_PIXELS, pixel_noise
from reflectornn.retrieval.result import ChannelResult, Result
from reflectornn.retrieval.summary import followed

TURN = 360.0


def difference(values: Array, others: Array, quantity: str) -> Array:
    """Return values - others. For delta, take the shorter way around the circle."""
    return (values - others + TURN / 2) % TURN - TURN / 2 if quantity == "delta" else values - others


def continuous(spectrum: Array, quantity: str) -> Array:
    """Return the spectrum without the jumps of a whole turn that delta makes where it wraps around."""
    if quantity != "delta":
        return spectrum
    unwrapped, known = spectrum.copy(), np.isfinite(spectrum)
    unwrapped[known] = np.unwrap(spectrum[known], period=TURN)
    return unwrapped


def rms(residual: Array, axis: int | None = None) -> Array:
    """Return the rms over the pixels that are known, or NaN if none is."""
    return np.sqrt(np.ma.filled((np.ma.masked_invalid(residual) ** 2).mean(axis), np.nan))


def fitted_channels(result: Result) -> list[ChannelResult]:
    """Return the channels with NaN at the pixels that the fit left out."""
    return [_as_fitted(x) for x in result.channels]


def measured_and_modelled(result: Result) -> tuple[Array, Array, Array]:
    """Return the wavelengths, used spectra and fit as measured. A joint result's own may be resampled."""
    if not result.channels or np.array_equal(followed(result).wavelength, result.wavelength):
        return result.wavelength, result.used_spectra, result.fit
    own = _as_fitted(followed(result))
    return own.wavelength, own.spectra, own.fit


def _as_fitted(channel: ChannelResult) -> ChannelResult:
    return replace(channel, spectra=np.where(channel.left_out, np.nan, channel.spectra))


def in_trusted_states(channel: ChannelResult, result: Result) -> ChannelResult:
    """Put NaN in the untrusted states, if any is trusted. A blocked frame says nothing about the fit."""
    if len(channel.spectra) != len(result.trusted) or not result.trusted.any():
        return channel
    return replace(channel, spectra=np.where(result.trusted[:, None], channel.spectra, np.nan))


def residual_of(channel: ChannelResult) -> Array:
    return difference(channel.spectra, channel.fit, channel.quantity)


def misfit(channel: ChannelResult) -> float:
    """Return the rms residual in units of the noise, so that different quantities can be compared."""
    residual = residual_of(channel)
    noise: Array | float | None = channel.noise
    if noise is None:
        row = np.isfinite(residual).sum(1).argmax()
        if (known := np.isfinite(residual[row])).sum() < FEWEST_PIXELS:
            return 0.0
        noise = np.median(pixel_noise(continuous(channel.spectra[row, known], channel.quantity)))
    return float(rms(residual / noise))
