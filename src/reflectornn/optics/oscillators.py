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

    squared, above, total = energy**2, energy - gap, energy + gap
    edge = total**2 * np.log(total) - above**2 * np.log(abs(above) + 1e-30)
    strength = amplitude * centre * width / ((squared - centre**2) ** 2 + width**2 * squared)
    eps = np.empty(np.broadcast_shapes(strength.shape, edge.shape), complex)
    eps.real = strength * (2 / np.pi) * (constant + quadratic * squared + edge / (2 * energy))
    eps.imag = strength * np.maximum(above, 0) ** 2 / energy
    return eps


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


def bruggeman(one: Array, other: Array) -> tuple[Array, Array]:
    """The eps of an even mixture of two media, and its derivative by the first."""
    first, second = refractive_index(one), refractive_index(other)
    # In this form (Jansson and Arwin) the principal root is the physical one, for metals too.
    mean = (first / second + second / first) / 2
    eps = first * second * (mean + np.sqrt(mean**2 + 8)) / 4
    return eps, (eps / 2 + other) / (4 * eps - (one + other) / 2)


def refractive_index(eps: Array) -> Array:
    """n + ik, continuous as a fit takes eps2 a little below zero, for metals as for dielectrics."""
    index = np.sqrt(eps + 0j)
    return np.where(index.imag < -index.real, -index, index)
