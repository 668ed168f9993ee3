"""Dispersion models. Energies are in eV and wavelengths in nm; all arguments broadcast.

Each oscillator returns its own share of the permittivity, without the constant eps_inf.
Absorption is a positive imaginary part.
"""

from collections.abc import Iterable

import numpy as np

from reflectornn.arrays import Array

HC = 1239.841984  # eV nm

Value = Array | float


def tauc_lorentz(energy: Array, amplitude: Value, centre: Value, width: Value, gap: Value) -> Array:
    """The Jellison-Modine oscillator with A, E0, C and Eg, all in eV.

    The real part is the Kramers-Kronig integral done by partial fractions. Unlike the published
    form, it holds for an overdamped line (C >= 2 E0) and at E = Eg.
    """
    # The poles are at +-beat +- iC/2. They merge at C = 2 E0, where the sum has a finite limit.
    beat_squared = np.asarray(centre**2 - width**2 / 4)
    least = 1e-10 * centre**2
    beat = np.sqrt(np.where(abs(beat_squared) < least, least, beat_squared) + 0j)
    first, _ = np.broadcast_arrays(beat + 0.5j * width, gap)
    # beat - iC/2, without the cancellation that a heavily damped line would bring
    second = np.where(beat.imag > 0, centre**2 / first, first.conj())
    poles, partners = (
        np.array([first, -first, second, -second]),
        np.array([second, second, first, first]) ** 2,
    )
    residues = (poles - gap) ** 2 * np.log(gap - poles) / (2 * poles * (poles**2 - partners))
    constant, quadratic = -(residues * partners).real.sum(0), residues.real.sum(0)

    # In place, since fresh arrays of this size cost more to get from the system than to fill.
    squared, above = energy**2, np.asarray(energy - gap + 0 * constant)
    real, below = _squared_log(above + 2 * gap), np.asarray(squared - centre**2 + 0 * constant)
    real -= _squared_log(above)
    real *= 0.5 / energy
    real += quadratic * squared
    real += constant
    below *= below
    below += width**2 * squared
    strength = amplitude * centre * width / below
    eps = np.empty(strength.shape, complex)
    real *= 2 / np.pi
    np.multiply(real, strength, out=eps.real)
    np.maximum(above, 0, out=above)
    above *= above
    above *= 1 / energy
    np.multiply(above, strength, out=eps.imag)
    return eps


def _squared_log(values: Array) -> Array:
    """x^2 log |x|"""
    square = values * values
    result = np.log(square + 1e-60)
    result *= square
    result *= 0.5
    return result


def tauc_lorentz_amplitude(peak: Value, centre: Value, width: Value, gap: Value) -> Array:
    """The amplitude A that makes eps2 equal to `peak` at the line's centre."""
    return np.asarray(peak * width * centre**2 / (centre - gap) ** 2)


def lorentz(energy: Array, strength: Value, centre: Value, width: Value) -> Array:
    """f E0^2 / (E0^2 - E^2 - i C E), where the strength f is the share of the static eps."""
    return strength * centre**2 / (centre**2 - energy**2 - 1j * width * energy)


def drude(energy: Array, plasma: Value, damping: Value) -> Array:
    """Free carriers: -Ep^2 / (E^2 + i G E)."""
    return -(plasma**2) / (energy * (energy + 1j * damping))


def sellmeier(wavelength: Array, terms: Iterable[tuple[Value, Value]]) -> Array:
    """The whole eps of a clear dielectric, 1 + sum B w^2 / (w^2 - w0^2), from (B, w0 in nm) pairs.

    The model has no meaning at a resonance; exactly there the term is left out.
    """
    eps = np.ones(np.shape(wavelength))
    for strength, resonance in terms:
        distance = wavelength**2 - resonance**2
        eps = eps + strength * wavelength**2 / np.where(distance == 0, np.inf, distance)
    return eps


def refractive_index(eps: Array) -> Array:
    """n + ik, continuous as a fit takes eps2 a little below zero, for metals as for dielectrics."""
    # In real arithmetic, which NumPy does three times as fast as its complex root.
    real = np.real(eps)
    larger = np.sqrt((abs(eps) + abs(real)) / 2)
    smaller, index = np.imag(eps) / (2 * larger + 1e-300), np.empty(np.shape(eps), complex)
    if np.any(metallic := real < 0):
        larger, smaller = np.where(metallic, smaller, larger), np.where(metallic, larger, smaller)
    index.real, index.imag = larger, smaller
    return index
