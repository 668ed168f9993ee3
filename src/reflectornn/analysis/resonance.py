"""Fits the lowest exciton's energy as `excitons` does, but fast enough for each frame or pixel."""

from dataclasses import dataclass

import numpy as np

from reflectornn.analysis.line_fit import ENERGY, HEIGHT, REACH, WIDTH, Windows, are_shown, fit_lines, shapes
from reflectornn.analysis.peaks import Absorption
from reflectornn.arrays import Array
from reflectornn.optics.oscillators import HC

USUAL_DEVIATION = 0.005  # of eps, in place of the bands
FAINTEST = 0.05  # of the highest line, and of the sharpest
NEAR, FAR = 0.005, 0.07  # how far a line may move, as a share of its energy; to go far it must stay strong
FADED, STRONG = 0.1, 0.5  # of the height that it had at first, and of its strength
SLIGHT = 0.1  # of its width or height: so small a change is fitted with the same windows and derivatives
CORRECTIONS = 4


@dataclass(frozen=True)
class Resonance:
    """Fits the line again in each state, with the neighbours that it had at first."""

    energies: Array  # of the pixels, ascending, in eV
    lines: Array  # the lowest, then its neighbours

    @classmethod
    def lowest(cls, wavelength: Array, index: Array) -> Resonance | None:
        energy, eps = HC / wavelength[::-1], index[::-1] ** 2
        deviation = USUAL_DEVIATION * abs(eps)
        absorption = Absorption(energy, eps, deviation, deviation, 0 * energy, 1.0)
        lines = np.array(list(absorption.select(np.empty((0, 3)), absorption.peaks()).values()))
        if not len(lines):
            return None
        lines = lines[lines[:, HEIGHT] > FAINTEST * lines[:, HEIGHT].max()]
        sharpness = lines[:, HEIGHT] / lines[:, WIDTH]
        line = min(lines[sharpness > FAINTEST * sharpness.max()], key=lambda x: x[ENERGY])
        apart = abs(lines[:, ENERGY] - line[ENERGY])
        near = apart < 1.5 * REACH * (lines[:, WIDTH] + line[WIDTH])
        return cls(energy, lines[near][apart[near].argsort()])

    def energy(self, index: Array) -> float:
        """Return the line's energy in eV, or NaN if it has faded or moved too far."""
        found = self._fitted(index)
        return np.nan if found is None else float(found[0, ENERGY])

    def energies_near(self, index: Array, others: Array) -> Array:
        """Return the energy for each row of `others`. It is quick for those that are much like `index`."""
        if (lines := self._fitted(index)) is None:
            return np.array([self.energy(x) for x in others])
        eps, windows = index[::-1] ** 2, Windows(self.energies, lines)
        by_lines = windows.linearised(eps, lines)[0]
        inverse = np.linalg.pinv(by_lines.reshape(-1, lines.size))

        def moves_for(changes: Array) -> Array:
            parts = np.stack([windows.beyond_background(x) for x in (changes.real, changes.imag)], 1)
            return (inverse @ parts.reshape(-1, changes.shape[-1])).T.reshape(-1, *lines.shape)

        def drawn(sets: Array) -> Array:
            each = shapes(flat := sets.reshape(-1, 3), windows.energy)[..., HEIGHT] * flat[:, HEIGHT]
            return each.reshape(*windows.energy.shape, -1, len(lines)).sum(-1)

        wanted = (others[:, ::-1] ** 2 - eps).T[windows.pixels] + drawn(lines)
        moves = moves_for(wanted - drawn(lines))
        for _ in range(CORRECTIONS):
            moves += moves_for(wanted - drawn(lines + moves))
        # The windows are held, so the moves are scaled to be right for a shift of the whole spectrum.
        of_shift = moves_for(-np.gradient(eps, self.energies)[windows.pixels, None])[0, 0, ENERGY]
        energies = lines[0, ENERGY] + moves[:, 0, ENERGY] / of_shift
        is_near = np.all(abs(moves[:, 0]) < SLIGHT * lines[0, [WIDTH, WIDTH, HEIGHT]], 1)
        for at in np.flatnonzero(~is_near):
            energies[at] = self.energy(others[at])
        return energies

    def _fitted(self, index: Array) -> Array | None:
        eps, first = index[::-1] ** 2, self.lines[0]
        if not np.isfinite(eps).all():
            return None
        lines = self.lines + np.array([self._crest(eps.imag) - first[ENERGY], 0, 0])
        while not (shown := are_shown(self.energies, found := fit_lines(self.energies, eps, lines))).all():
            if not shown[0] and (len(lines) == 1 or shown[1:].all()):
                return None
            lines = lines[np.r_[True, shown[1:]]]
        centre, width, height = found[0]
        moved, strength = abs(centre - first[ENERGY]), height * width / (first[HEIGHT] * first[WIDTH])
        if moved < max(1.5 * first[WIDTH], NEAR * first[ENERGY]):
            return found if max(height / first[HEIGHT], strength) > FADED else None
        return found if moved < FAR * first[ENERGY] and strength > STRONG else None

    def _crest(self, eps2: Array) -> float:
        """Return the energy of the nearest peak of eps2. A shoulder has none, and keeps its old energy."""
        centre, _, height = self.lines[0]
        inner, energy = eps2[1:-1], self.energies[1:-1]
        is_crest = (inner > eps2[:-2]) & (inner >= eps2[2:]) & (inner > FADED**2 * height)
        crests = energy[is_crest & (abs(energy - centre) < FAR * centre)]
        return crests[abs(crests - centre).argmin()] if len(crests) else centre
