"""Computes the Tauc-Lorentz oscillator and its exact derivatives.

    eps = A E0 C N(E) / D(E),      D = (E^2 - E0^2)^2 + C^2 E^2,
    N = 2 / pi ((f(E + Eg) - f(E - Eg)) / 2E + q E^2 + c) + i max(E - Eg, 0)^2 / E,      f(x) = x^2 log |x|.

The real part is the Kramers-Kronig integral done by partial fractions: q E^2 + c is the straight line in
E^2 that takes the value G(p) = F(p) + F(-p), with F(p) = (p - Eg)^2 log(Eg - p) / 2p, at each pole p of D.
Unlike the published form, it holds for an overdamped line (C >= 2 E0) and at E = Eg.
"""

import numpy as np

from reflectornn.arrays import Array

LEAST_BEAT = 1e-8  # squared, over E0^2. The poles merge at C = 2 E0, where the sum has a finite limit.


class TaucLorentz:
    """All arguments are in eV, and broadcast. Energy is the last axis.

    Most arithmetic is in place, since fresh arrays cost more to get from the system than to fill.
    """

    def __init__(
        self,
        energy: Array,
        amplitude: Array | float,
        centre: Array | float,
        width: Array | float,
        gap: Array | float,
    ) -> None:
        zero = np.zeros(np.broadcast(amplitude, centre, width, gap).shape or 1)
        self._energy, self._gap, self._centre2, self._width2 = energy, gap + zero, centre**2 + zero, width**2
        beat2, least = self._centre2 - self._width2 / 4, LEAST_BEAT * self._centre2
        beat = np.sqrt(np.where(abs(beat2) < least, least, beat2) + 0j)
        first = beat + 0.5j * width
        # beat - iC/2, without the cancellation that a heavily damped line would bring
        second = np.where(beat.imag > 0, self._centre2 / first, first.conj())
        self._poles = np.array([[first, second], [-first, -second]])
        self._squares, self._beyond = self._poles[0] ** 2, self._poles - gap
        self._log = np.log(-self._beyond)
        self._terms = self._beyond**2 * self._log / (2 * self._poles)
        self._quadratic, constant = self._straight_line(*(self._terms[0] + self._terms[1]))

        squared = energy * energy
        sides = np.array([energy + self._gap, energy - self._gap])
        self._logs = np.log(np.abs(sides) + 1e-30)
        self._logs *= sides
        real = self._logs[0] * sides[0]
        real -= self._logs[1] * sides[1]
        real *= 1 / (np.pi * energy)
        real += self._quadratic.real * (2 / np.pi * squared)
        real += constant.real * (2 / np.pi)
        self._detuning, self._damping = squared - self._centre2, self._width2 * squared
        self._below = self._detuning * self._detuning
        self._below += self._damping
        self._strength = amplitude * centre * width / self._below
        real *= self._strength
        above = np.maximum(sides[1], 0)
        self._onset = above * self._strength
        self._onset *= 1 / energy
        self.real, self.imag = real, self._onset * above

    def permittivity(self) -> Array:
        eps = np.empty(self.real.shape, complex)
        eps.real, eps.imag = self.real, self.imag
        return eps

    def derivatives(self) -> Array:
        """Return the derivatives by the logs of A, E0, C and Eg, as (4, real or imaginary, ..., energy)."""
        energy, gap, poles, squares = self._energy, self._gap, self._poles, self._squares
        by_gap = self._beyond * (self._log + 0.5) / poles  # -dF / dEg
        by_square = (by_gap - self._terms / poles) / (2 * poles)
        # The line must follow G as each pole moves.
        left = (by_square[0] + by_square[1] - self._quadratic) / (squares - squares[::-1])
        moves = [
            4 * self._centre2 * (squares - self._centre2) * left,
            -2 * self._width2 * squares * left,
            -gap * (by_gap[0] + by_gap[1]),
        ]
        quadratic, constant = self._straight_line(*np.array(moves).swapaxes(0, 1))

        found = np.empty((4, 2, *self.real.shape))
        found[0, 0], found[0, 1] = self.real, self.imag
        np.multiply(found[0], 1 + self._detuning * (4 * self._centre2) / self._below, out=found[1])
        np.multiply(found[0], 1 - 2 * self._damping / self._below, out=found[2])
        np.multiply(self._onset, -2 * gap, out=found[3, 1])
        real = quadratic.real * (2 / np.pi * energy**2)
        real += constant.real * (2 / np.pi)
        real[2] += (self._logs[0] + self._logs[1] + energy) * (2 / np.pi * gap) / energy
        real *= self._strength
        found[1:3, 0] += real[:2]
        found[3, 0] = real[2]
        return found

    def _straight_line(self, one: Array, other: Array) -> tuple[Array, Array]:
        """Return the slope and intercept of the line through these values at the two poles' squares."""
        first, second = self._squares
        return (one - other) / (first - second), (other * first - one * second) / (first - second)
