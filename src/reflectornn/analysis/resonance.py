"""The lowest exciton's energy, quickly enough for every frame of a run or pixel of a map."""

from dataclasses import dataclass

import numpy as np

from reflectornn.analysis.peaks import ENERGY, HEIGHT, WIDTH, Absorption
from reflectornn.arrays import Array
from reflectornn.optics.oscillators import HC

FAINTEST = 0.05  # of the strongest line
SCALE, REACH, PLACES = 0.4, 1.5, 20  # the probe's width; how far a line may move; places: all to a width
LEAST_REACH, MOST_PLACES = 0.02, 600  # of its energy
FADED = 0.1  # of the bend that it had at first


@dataclass(frozen=True)
class Resonance:
    """Finds where eps2 bends down most, near where it first did. A smooth background does not move that."""

    places: Array  # in eV
    probes: Array  # (place, wavelength)
    least: float

    @classmethod
    def lowest(cls, wavelength: Array, index: Array) -> "Resonance | None":
        energy, eps = HC / wavelength, index**2
        nothing = np.zeros(len(energy))
        lines = Absorption(energy[::-1], eps[::-1], nothing, nothing, nothing, 1.0).peaks()
        lines = lines[lines[:, HEIGHT] > FAINTEST * lines[:, HEIGHT].max(initial=0)]
        if not len(lines):
            return None
        line = lines[lines[:, ENERGY].argmin()]
        reach = max(REACH * line[WIDTH], LEAST_REACH * line[ENERGY])
        places = line[ENERGY] + reach * np.linspace(
            -1, 1, min(round(2 * PLACES * reach / line[WIDTH]), MOST_PLACES)
        )
        places = places[(energy.min() < places) & (places < energy.max())]
        apart = (energy - places[:, None]) / (SCALE * line[WIDTH])
        # The curvature of a parabola fitted under a Gaussian window, which holds at the spectrum's ends too.
        weights = np.sqrt(np.exp(-(apart**2) / 2) * abs(np.gradient(energy)))
        powers = weights[..., None] * apart[..., None] ** np.arange(3)
        probes = -np.linalg.pinv(powers)[:, 2] * weights
        return cls(places, probes, FADED * float((probes @ eps.imag)[abs(places - line[ENERGY]).argmin()]))

    def energy(self, index: Array) -> float:
        """NaN if the line has faded, or moved out of reach."""
        bend = self.probes @ (index**2).imag
        crests = 1 + np.flatnonzero(
            (bend[1:-1] > bend[:-2]) & (bend[1:-1] >= bend[2:]) & (bend[1:-1] > self.least)
        )
        if not len(crests):
            return np.nan
        at = crests[bend[crests].argmax()]
        before, top, after = bend[at - 1 : at + 2]
        return float(
            self.places[at]
            + (self.places[1] - self.places[0]) * (before - after) / (2 * (before - 2 * top + after))
        )
