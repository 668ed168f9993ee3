"""These simulations stand in for the paper's five measured samples, whose spectra it does not publish."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from reflectornn.api.optics import material, reflectance
from reflectornn.api.retrieve import retrieve
from reflectornn.arrays import Array
from reflectornn.optics.oscillators import HC, lorentz
from reflectornn.retrieval.result import Result
from reflectornn.simulation.heating import PAPER_CELSIUS, heat, redshift
from reflectornn.simulation.instrument import measure
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study.paper import BOSE_EINSTEIN

# By page, so that the study does not follow the library's defaults. The paper measured its Al2O3 at n = 1.35.
MOS2, WS2, ON_ALUMINA = "MoS2:Ermolaev-o", "WS2:Munkhbat-o", "1.35 22 / SiO2 76 / Si"
SAMPLES = {
    "9 nm MoS2 on 76 nm SiO2": (MOS2, "film 9 / SiO2 76 / Si"),
    "25 nm MoS2 on 287 nm SiO2": (MOS2, "film 25 / SiO2 287 / Si"),
    "62 nm WS2 on Al2O3 and SiO2": (WS2, f"film 62 / {ON_ALUMINA}"),
    "51 nm MoS2 on Al2O3 and SiO2": (MOS2, f"film 51 / {ON_ALUMINA}"),
    "47 nm WS2 on a DBR": (WS2, "film 47 / " + "TiO2:Sarkar 62 / SiO2 96 / " * 5 + "Si"),
}
COOLED_KELVIN = np.linspace(10, 400, 14)


@dataclass(frozen=True)
class StandIn:
    name: str
    stack: str
    kelvin: Array
    truth: Array
    spectra: Array
    bare: Array

    @classmethod
    def of(cls, name: str, stack: str, kelvin: Array, truth: Array, seed: int) -> StandIn:
        clean = np.vstack([reflectance(WAVELENGTH, stack, film) for film in (truth, None)])
        measured = measure(clean, np.random.default_rng(seed))
        return cls(name, stack, kelvin, truth, measured[:-1], measured[-1])

    def retrieve(self, method: str = "hybrid") -> Result:
        """Retrieve n and k. As in the paper, only the conventional fit is given the stack."""
        stack, na = (self.stack, 0.0) if method == "tauc-lorentz" else (None, None)
        given: dict[str, Any] = {"bare": self.bare, "baseline": self.truth[0], "stimulus": self.kelvin}
        return retrieve(
            WAVELENGTH, self.spectra, stack=stack, na=na, method=method, stimulus_unit="K", **given
        )


@cache
def stand_ins() -> list[StandIn]:
    """Simulate the samples from measured tables, with modelled heating, 2% gain errors and 0.002 noise."""
    return [
        StandIn.of(name, stack, PAPER_CELSIUS + 273.15, heat(material(film), PAPER_CELSIUS, WAVELENGTH), seed)
        for seed, (name, (film, stack)) in enumerate(SAMPLES.items())
    ]


def cooled() -> StandIn:
    """Simulate a film like MoS2 at 10-400 K, whose A exciton follows the paper's Bose-Einstein law."""
    energy, kelvin = HC / WAVELENGTH, COOLED_KELVIN[:, None]
    centre, warmth = BOSE_EINSTEIN["energy_at_zero"] - redshift(kelvin), kelvin / 400
    eps = 8 + lorentz(energy, 0.3, centre, 0.05 + 0.04 * warmth) + lorentz(energy, 7.0, 3.0, 0.8)
    eps += lorentz(energy, 0.5, centre + 0.19, 0.12 + 0.05 * warmth)
    return StandIn.of("cooled", "film 25 / SiO2 287 / Si", COOLED_KELVIN, np.sqrt(eps), len(SAMPLES))
