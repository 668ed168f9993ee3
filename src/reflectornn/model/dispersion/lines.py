"""Models a film as a sum of lines, in parameters that suit a fit.

The parameters are log eps_inf, then for each Tauc-Lorentz line: log strength, log E0, log C and
logit(Eg / E0). The strength is that of the Lorentz line with the same peak, in eV^2. One family
thus covers all three: Eg near 0 is a Lorentz line, and E0 near 0 as well is a Drude term.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.estimation.transforms import POSITIVE, SHARE
from reflectornn.model.dispersion.carriers import METALLIC_PLASMA, density_change
from reflectornn.model.dispersion.film import SHIFT, FilmState, change
from reflectornn.optics.tauc_lorentz import TaucLorentz

LINES = "lines"
STRENGTH, CENTRE, WIDTH, EDGE = range(4)
LEAST, MOST = -12.0, np.array([9, 9, 9, np.log(200)])  # beyond these, a parameter has no effect
STRENGTH_CHANGE, WIDTH_CHANGE = 0.05, 0.07  # relative, in a typical step
SHARP_WIDTH = 0.012  # of its energy: a broader line is part of the background
CARRIERS_BELOW = 0.35  # of the window's lowest energy
GENTLE = 0.2  # the power of a film's reach that scales such lines
# All lines fading at once looks much like a change of gain, and the sum rule makes it rare.
TOGETHER = {"shift": 1.0, "broaden": 1.0, "bleach": 0.55}


@dataclass(frozen=True)
class Lines:
    energy: Array
    first: Array  # the parameters that were found
    known: bool  # whether they are a baseline's; otherwise their prior is that of films in general
    _memo: Memo = field(default_factory=Memo, init=False)

    @property
    def blocks(self) -> list[Block]:
        mean, spread = (self.first, 0.0) if self.known else line_prior(len(split(self.first)), self.energy)
        return [Block(LINES, mean, spread, Dynamics.DRIVEN)]

    def permittivity(self, point: Point) -> Array:
        line = self._shapes(point).line
        return background(point[LINES]) + line.real.sum(0) + 1j * line.imag.sum(0)

    def derivatives(self, point: Point) -> Array:
        found = np.empty((2, len(self.first), len(self.energy)))
        found[0, 0], found[1, 0] = background(point[LINES]), 0
        found[:, 1:].reshape(2, -1, 4, len(self.energy))[...] = (
            self._shapes(point).derivatives().transpose(1, 2, 0, 3)
        )
        return found.swapaxes(1, 2)

    def _shapes(self, point: Point) -> Shapes:
        return self._memo(lambda parameters: Shapes(split(parameters), self.energy), point[LINES])

    def changes(self, state: FilmState) -> list[Component]:
        """Lines shift, broaden and bleach, each on its own or all together, and their edges move."""
        rows = split(state.point[LINES])
        if not len(rows):
            return []
        ratio = np.minimum(expit(rows[:, EDGE]), 0.92)
        zero, one, lever = 0 * ratio, 0 * ratio + 1, 1 / (1 - ratio)
        relative_width = np.exp(np.clip(rows[:, WIDTH] - rows[:, CENTRE], -12, 12))
        shift = np.minimum(SHIFT, 0.5 * relative_width)  # a sharp line is followed in small steps
        moves = {
            "shift": shift * np.array([one, one, zero, zero]),
            "bleach": STRENGTH_CHANGE * np.array([one, zero, zero, zero]),
            "broaden": WIDTH_CHANGE * np.array([zero, zero, one, zero]),
            "edge": shift * np.array([-2 * ratio * lever, zero, zero, lever]),
            "centre": shift * np.array([1 + 2 * ratio * lever, one, zero, -lever]),
        }
        owner, changes = np.append(-1, np.repeat(np.arange(len(rows)), 4)), []
        for name, move in moves.items():
            column = np.append(0, (move * np.where(relative_width < SHARP_WIDTH, 1, state.reach**GENTLE)).T)
            together = column[:, None] * column
            changes.append(change(name, (LINES,), together * (owner[:, None] == owner)))
            if name in TOGETHER:
                changes.append(change(f"{name} together", (LINES,), together * TOGETHER[name] ** 2))
        if (dilute := _dilute_carriers(rows, self.energy)).any():
            column = np.append(0, np.outer(dilute, np.eye(4)[STRENGTH]))
            changes.append(density_change(LINES, column[:, None] * column, state))
        return changes

    def readouts(self) -> list[Readout]:
        """Return the lines' readouts in order of energy. A baseline shows only its peaks in the window."""
        picks, rows = np.eye(len(self.first)), split(self.first)
        found = [] if self.known else [Readout("eps_inf", LINES, "", picks[0], POSITIVE)]
        centres, widths = np.exp(rows[:, [CENTRE, WIDTH]].clip(-12, 9)).T
        are_peaks = (centres > self.energy.min()) & (centres < self.energy.max()) & (widths < centres / 2)
        shown = [at for at in np.argsort(centres) if are_peaks[at] or not self.known]
        for number, at in enumerate(shown, 1):
            strength, centre, width, edge = picks[1 + 4 * at :][:4]
            found += [
                Readout(f"line {number} energy", LINES, "eV", centre, POSITIVE),
                Readout(f"line {number} width", LINES, "eV", width, POSITIVE),
                Readout(f"line {number} strength", LINES, "eV^2", strength, POSITIVE),
                *[Readout(f"line {number} gap over energy", LINES, "", edge, SHARE)] * (not self.known),
            ]
        return found


def line_prior(count: int, energy: Array) -> tuple[Array, Array]:
    """Return the prior mean and spread of a typical film's lines. It constrains what the data leave free."""
    middle = np.sqrt(energy.min() * energy.max())
    mean, spread = [np.log(0.5 * middle**2), np.log(middle), np.log(0.1 * middle), 0.0], [2.5, 1.2, 1.8, 2.0]
    return np.array([np.log(4), *mean * count]), np.array([0.8, *spread * count])


def split(parameters: Array) -> Array:
    """Return the lines' parameters with one row for each line, and without eps_inf."""
    return parameters[1:].reshape(-1, 4)


class Shapes:
    """Evaluates lines at these energies. Their parameters have shape (..., 4)."""

    def __init__(self, lines: Array, energy: Array) -> None:
        self._lines, self._held = lines, np.minimum(np.maximum(lines, LEAST), MOST)
        values = np.exp(self._held)
        strength, centre, width, odds = (values[..., column : column + 1] for column in range(4))
        self._share = odds / (1 + odds)
        self.line = TaucLorentz(
            energy, strength * (1 + odds) ** 2 / centre, centre, width, centre * self._share
        )

    def derivatives(self) -> Array:
        """Return the derivatives by each line's parameters, of shape (4, real or imaginary, ..., energy)."""
        found = self.line.derivatives()
        found[CENTRE] += found[EDGE]
        found[CENTRE] -= found[STRENGTH]
        found[EDGE] *= 1 - self._share
        found[EDGE] += 2 * self._share * found[STRENGTH]
        if (is_held := self._held != self._lines).any():
            found *= ~np.moveaxis(is_held, -1, 0)[:, None, ..., None]
        return found


def line_shapes(lines: Array, energy: Array) -> Array:
    """Return each line's permittivity, of shape (..., energy), from parameters of shape (..., 4)."""
    return Shapes(lines, energy).line.permittivity()


def permittivity(parameters: Array, energy: Array) -> Array:
    return background(parameters) + line_shapes(split(parameters), energy).sum(0)


def has_carriers(rows: Array, energy: Array) -> Array:
    """Return a mask of the lines that lie so far below the window that they are Drude terms."""
    return rows[:, CENTRE] < np.log(CARRIERS_BELOW * energy.min())


def _dilute_carriers(rows: Array, energy: Array) -> Array:
    return has_carriers(rows, energy) & (rows[:, STRENGTH] < 2 * np.log(METALLIC_PLASMA))


def drude_lines(plasma: Array, damping: Array, energy: Array) -> Array:
    """Return the parameters of lines that lie so far below the window that they act as these Drude terms."""
    centre = np.full(len(plasma), 0.02 * energy.min())
    return np.c_[np.log(np.c_[plasma**2, centre, damping]), np.full(len(plasma), -3.0)]


def blurred(parameters: Array, share: float) -> Array:
    """Return the same lines, each broadened by the fraction `share` of its energy."""
    wider = parameters.copy()
    rows = split(wider)
    rows[:, WIDTH] = np.logaddexp(2 * rows[:, WIDTH], 2 * (rows[:, CENTRE] + np.log(share))) / 2
    return wider


def shifted(parameters: Array, shares: Array) -> Array:
    """Return the same lines, each moved by a share of its energy. Their heights stay as they are."""
    return parameters + np.append(0, np.outer(shares, [1, 1, 0, 0]))


def sharp_shapes(parameters: Array, energy: Array) -> Array:
    """Return the permittivity of each line that is sharp enough to stand out from the background."""
    rows = split(parameters)
    return line_shapes(rows[rows[:, WIDTH] - rows[:, CENTRE] < np.log(SHARP_WIDTH)], energy)


def scaled(parameters: Array, factor: float) -> Array:
    """Return the same lines and background, with their eps multiplied by `factor`."""
    return parameters + np.log(factor) * np.r_[1, np.tile(np.eye(4)[STRENGTH], len(split(parameters)))]


def resolved(parameters: Array, energy: Array) -> Array:
    """Drop the lines that are narrower than a pixel, since they can only have been fitted to noise."""
    centre, width = np.exp(split(parameters)[:, [CENTRE, WIDTH]].clip(-12, 9)).T
    pixel = np.interp(centre, energy[::-1], -np.gradient(energy)[::-1], 0, 0)
    return np.r_[parameters[0], split(parameters)[width > pixel].ravel()]


def below_vacuum(parameters: Array) -> float:
    """Return the penalty in deviance for eps_inf < 1, which absorption above the window cannot give."""
    return float(min(parameters[0], 0) / 0.1) ** 2


def gaps(parameters: Array) -> Array:
    """Return each line's gap Eg, in eV."""
    rows = split(parameters)
    return np.exp(rows[:, CENTRE].clip(-12, 9)) * expit(rows[:, EDGE])


def background(parameters: Array) -> Array:
    """Return eps_inf, for parameters of shape (..., parameter)."""
    return np.exp(np.minimum(parameters[..., :1], MOST[0]))
