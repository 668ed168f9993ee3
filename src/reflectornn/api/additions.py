"""Measurements that are planned, and those that could be added to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.materials import Material
from reflectornn.optics.sampled import CLEAR_K
from reflectornn.optics.stack import Film, Layer, Stack, nominal
from reflectornn.optics.view import DELTA, PSI, REFLECTANCE, TRANSMITTANCE
from reflectornn.retrieval.calibration.candidates import SHEET_NM

POINTS = 120
OTHER_THICKNESSES, OXIDES, SAME_OXIDE = (1 / 3, 2, 4), (90, 285), 25.0  # factors; nm; nm
OBLIQUE, ELLIPSOMETER = 60.0, 70.0  # degrees
# Of a pixel, in a spectrum of 400. Psi and delta are in degrees.
USUAL_NOISE = {REFLECTANCE: 0.002, TRANSMITTANCE: 0.002, PSI: 0.04, DELTA: 0.2}
WIDER = (0.88, 1.3)  # factors on the window's ends


@dataclass(frozen=True)
class Planned:
    """A channel with no spectra yet. `noise` is that of a pixel, if the window had 400."""

    window: tuple[float, float]
    stack: Stack
    nm: float  # the film's true thickness
    sample: str
    noise: float
    quantity: str = REFLECTANCE
    na: float | None = None
    angle: float = 0.0
    polarisation: str | None = None
    instrument: str | None = None
    has_bare: bool = False

    @property
    def wavelength(self) -> Array:
        return np.linspace(*self.window, POINTS)

    @property
    def real_stack(self) -> Stack:
        layers = [replace(x, nm=self.nm if isinstance(x, Film) else nominal(x.nm)) for x in self.stack.layers]
        return replace(self.stack, layers=layers).with_materials(lambda x: x, one_share=True)

    def on(self, stack: Stack, nm: float) -> Planned:
        """Of a new sample, whose film's thickness is known only roughly."""
        layers = [replace(x, nm=nm) if isinstance(x, Film) else x for x in stack.layers]
        return replace(self, stack=replace(stack, layers=layers), nm=nm, sample="added")

    def in_a_beam(self, quantity: str, angle: float = 0.0, polarisation: str | None = None) -> Planned:
        """The same sample, in a spectrophotometer or an ellipsometer."""
        noise = USUAL_NOISE[quantity]
        return Planned(
            self.window, self.stack, self.nm, self.sample, noise, quantity, 0.0, angle, polarisation, "beam"
        )


def additions(planned: Sequence[Planned]) -> Iterator[tuple[str, str, list[Planned]]]:
    """Each one's kind, its words, and all the channels that there would then be."""
    first, (low, high) = planned[0], planned[0].window
    # An ellipsometer's psi and delta go together.
    visit = [
        x
        for x in planned
        if (x.sample, x.angle, x.instrument) == (first.sample, first.angle, first.instrument)
    ]
    for nm in (float(f"{factor * first.nm:.2g}") for factor in OTHER_THICKNESSES):
        if min(nm, first.nm) >= SHEET_NM:  # a sheet is another material than its bulk
            yield (
                "thickness",
                f"another thickness, of about {nm:g} nm",
                [*planned, *(x.on(x.stack, nm) for x in visit)],
            )
    under = [x for x in first.stack.layers[::-1] if isinstance(x, Layer)][:1]
    for oxide in (x for x in OXIDES if not any(abs(nominal(y.nm) - x) < SAME_OXIDE for y in under)):
        wafer = Stack([Film(first.nm), Layer("SiO2", oxide)], "Si")
        added = [x.on(wafer, x.nm) for x in visit if x.quantity != TRANSMITTANCE]
        yield "oxide", f"a like film on {oxide} nm of oxide on silicon", [*planned, *added]
    if all(x.quantity != TRANSMITTANCE for x in planned):
        assert isinstance(first.stack.substrate, Material)
        if first.stack.substrate.nk(first.wavelength).imag.max() <= CLEAR_K:
            yield "T", "its transmittance", [*planned, first.in_a_beam(TRANSMITTANCE)]
        else:
            slide = first.on(Stack([Film(first.nm)], "glass"), first.nm).in_a_beam(TRANSMITTANCE)
            yield "T", "the transmittance of a like film on glass", [*planned, slide]
    for polarisation in "sp":
        oblique = first.in_a_beam(REFLECTANCE, OBLIQUE, polarisation)
        yield "angle", f"its reflectance of {polarisation} light at {OBLIQUE:g} degrees", [*planned, oblique]
    angle = ELLIPSOMETER - 15 * any(x.quantity == PSI and abs(x.angle - ELLIPSOMETER) < 8 for x in planned)
    yield (
        "ellipsometer",
        f"its psi and delta at {angle:g} degrees",
        [*planned, *(first.in_a_beam(x, angle) for x in (PSI, DELTA))],
    )
    window = (float(round(WIDER[0] * low, -1)), float(round(WIDER[1] * high, -1)))
    wider = [_over(x, window) if x.window == first.window else x for x in planned]
    yield "window", f"a wider window, of {window[0]:g}-{window[1]:g} nm", wider
    if not first.has_bare and first.quantity in (REFLECTANCE, "ratio"):
        yield "bare", "the bare spectrum, as a reflectance", [replace(first, has_bare=True), *planned[1:]]


def _over(planned: Planned, window: tuple[float, float]) -> Planned:
    """Its materials keep their last n and k beyond their tables."""

    def extended(known: Material) -> Material:
        axis = np.linspace(*window, POINTS)
        return Material(axis, known.nk(axis.clip(*known.range)), known.name)

    return replace(planned, window=window, stack=planned.stack.with_materials(extended))
