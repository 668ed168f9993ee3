"""All that is fixed for a run, and one state's measurement."""

from dataclasses import dataclass
from typing import NamedTuple

from reflectornn.arrays import Array
from reflectornn.networks.inference import Network
from reflectornn.optics.sampled import SampledStack
from reflectornn.retrieval.spectrum import Spectrum

SHARP_NM = 1.0  # a resolution that the network's own pixels would hide


@dataclass(frozen=True)
class Setup:
    wavelength: Array
    baseline: Array | None  # n + ik
    stack: SampledStack | None  # None if hidden
    na: float | None  # None if unknown
    relative: bool  # whether the spectra are R / R0
    method: str
    network: Network | None
    vary_thickness: bool = False

    def network_refusal(self) -> str:
        """Why the network cannot serve this run, or nothing if it can."""
        stack = self.stack
        if self.network is None:
            return "it was not asked for"
        if self.vary_thickness:
            return "it was trained on films of fixed thickness"
        if self.baseline is None:
            return "it needs a baseline"
        if stack is not None and stack.is_covered:
            return "it was trained with nothing but air above the film"
        if stack is not None and (stack.tabulated.backside or stack.tabulated.resolution > SHARP_NM):
            return "it was trained with no back side and no blur"
        return self.network.refusal(
            self.wavelength, self.baseline, stack.film_nm if stack else None, self.na or 0
        )


class Frame(NamedTuple):
    spectrum: Spectrum
    bare: Spectrum | None = None
