"""These are dispersion models. Energies are in eV and wavelengths in nm, and all arguments broadcast.

Each oscillator returns its own share of the permittivity, without the constant eps_inf.
Absorption is a positive imaginary part.
"""

from collections.abc import Iterable

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.tauc_lorentz import TaucLorentz

HC = 1239.841984  # eV nm

Value = Array | float


def tauc_lorentz(energy: Array, amplitude: Value, centre: Value, width: Value, gap: Value) -> Array:
    """Return the eps of the Jellison-Modine oscillator with A, E0, C and Eg, all in eV."""
    return TaucLorentz(energy, amplitude, centre, width, gap).permittivity()


def tauc_lorentz_amplitude(peak: Value, centre: Value, width: Value, gap: Value) -> Array:
    """Return the amplitude A that makes eps2 equal to `peak` at the line's centre."""
    return np.asarray(peak * width * centre**2 / (centre - gap) ** 2)


def lorentz(energy: Array, strength: Value, centre: Value, width: Value) -> Array:
    """Return f E0^2 / (E0^2 - E^2 - i C E), where the strength f is what it adds to the static eps."""
    return strength * centre**2 / (centre**2 - energy**2 - 1j * width * energy)


def drude(energy: Array, plasma: Value, damping: Value) -> Array:
    """Return the eps of free carriers, -Ep^2 / (E^2 + i G E)."""
    return -(plasma**2) / (energy * (energy + 1j * damping))


def sellmeier(wavelength: Array, terms: Iterable[tuple[Value, Value]]) -> Array:
    """Return a clear dielectric's whole eps, 1 + sum B w^2 / (w^2 - w0^2), from (B, w0 in nm) pairs.

    The model has no meaning at a resonance; exactly there the term is left out.
    """
    eps = np.ones(np.shape(wavelength))
    for strength, resonance in terms:
        distance = wavelength**2 - resonance**2
        eps = eps + strength * wavelength**2 / np.where(distance == 0, np.inf, distance)
    return eps


def refractive_index(eps: Array) -> Array:
    """Return n + ik. It stays continuous if eps2 goes a little below zero, for metals and dielectrics."""
    # In real arithmetic, which NumPy does three times as fast as its complex root.
    real = np.real(eps)
    larger = np.sqrt((abs(eps) + abs(real)) / 2)
    smaller, index = np.imag(eps) / (2 * larger + 1e-300), np.empty(np.shape(eps), complex)
    if np.count_nonzero(metallic := real < 0):
        larger, smaller = np.where(metallic, smaller, larger), np.where(metallic, larger, smaller)
    index.real, index.imag = larger, smaller
    return index
