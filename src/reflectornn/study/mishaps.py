"""Each of these simulated runs has a disturbance or a feature that the user did not state."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from reflectornn.api.optics import material, reflectance, sample_stack
from reflectornn.arrays import Array
from reflectornn.optics.transfer import Cone
from reflectornn.simulation.heating import heat
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, measure_flawed
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study.cases import Case
from reflectornn.study.splits import Split, pick

CELSIUS = np.linspace(20, 140, 7)
PROGRESS = np.linspace(0, 1, len(CELSIUS))
MONOLAYER_NM = 0.65
STEADY_MICROSCOPE = replace(MICROSCOPE, window_share=0.0)


class Bench:
    """This holds the monolayer, flake, wafer and objective of one run."""

    def __init__(self, split: Split, number: int, rng: Generator) -> None:
        self.rng, self.na, self.nm = rng, rng.uniform(0.2, 0.5), rng.uniform(12, 45)
        self.oxide = pick((285, 90), number)
        self.wafer = f"SiO2 {self.oxide * rng.uniform(0.98, 1.02)} / Si"
        self.monolayer, self.flake = (
            heat(material(page), CELSIUS, WAVELENGTH, tails=number % 2 == 1)
            for page in (pick(split.monolayers, number), pick(split.films, number)[0])
        )
        self.clear = material(pick(split.clear_films, number)).nk(WAVELENGTH)[None]

    def seen(self, film: Array | None, nm: float, above: str = "", under: str = "") -> Array:
        return reflectance(WAVELENGTH, f"{above} film {nm} / {under or self.wafer}", film, self.na)

    def with_baseline(self, truth: Array, nm: float, clean: Array, bare: Array | None = None) -> Case:
        bare = self.seen(None, nm) if bare is None else bare
        *spectra, bare = self._measured(np.vstack([clean, bare]), np.r_[PROGRESS, 0])
        stack = f"film {nm * self.rng.uniform(0.97, 1.03) if nm > 2 else nm:.2f} / SiO2 {self.oxide} / Si"
        options = {"bare": bare, "baseline": truth[0], "stack": stack, "stimulus": CELSIUS}
        return Case(np.array(spectra), truth, options, nm=nm)

    def as_contrast(self, real: str, stated: str, sign: int = 1) -> Case:
        """Simulate the contrast of a monolayer, with no baseline."""
        clean = [self.seen(film, MONOLAYER_NM, under=real) for film in (self.monolayer, None)]
        *spectra, bare = self._measured(np.vstack(clean), np.r_[PROGRESS, 0], noise=4e-4)
        options = {"stack": f"film {MONOLAYER_NM} / {stated}", "quantity": "contrast", "stimulus": CELSIUS}
        return Case(sign * (np.array(spectra) / bare - 1), self.monolayer, options, 0, nm=MONOLAYER_NM)

    def _measured(self, clean: Array, progress: Array, noise: float = 0.0015) -> Array:
        return measure_flawed(clean, WAVELENGTH, progress, self.rng, STEADY_MICROSCOPE, 0.02, noise)


def _partly_off(bench: Bench, truth: Array, nm: float, share: Array) -> Case:
    film, bare = bench.seen(truth, nm), bench.seen(None, nm)
    return bench.with_baseline(truth, nm, film + share[:, None] * (bare - film))


def creep(bench: Bench) -> Case:
    return _partly_off(bench, bench.monolayer, MONOLAYER_NM, bench.rng.uniform(0.1, 0.55) * PROGRESS)


def slip(bench: Bench) -> Case:
    """In one frame, the beam is partly off the film."""
    truth, nm = (bench.monolayer, MONOLAYER_NM) if bench.oxide > 100 else (bench.flake, bench.nm)
    return _partly_off(bench, truth, nm, bench.rng.uniform(0.05, 0.14) * (PROGRESS == 0.5))


def bilayer(bench: Bench) -> Case:
    layers = zip(bench.monolayer, 1 + (bench.rng.uniform(0.2, 0.7) < PROGRESS), strict=True)
    clean = [bench.seen(film, count * MONOLAYER_NM) for film, count in layers]
    return bench.with_baseline(bench.monolayer, MONOLAYER_NM, np.array(clean))


def ice(bench: Bench) -> Case:
    layers = zip(bench.monolayer, bench.rng.uniform(2, 14) * PROGRESS, strict=True)
    clean = [bench.seen(film, MONOLAYER_NM, f"1.31 {nm} /") for film, nm in layers]
    return bench.with_baseline(bench.monolayer, MONOLAYER_NM, np.array(clean))


def swelling(bench: Bench) -> Case:
    grown = bench.nm * (1 + bench.rng.uniform(0.01, 0.04) * PROGRESS)
    clean = np.array([bench.seen(*pair) for pair in zip(bench.flake, grown, strict=True)])
    return replace(bench.with_baseline(bench.flake, bench.nm, clean), nm=grown)


def hot_substrate(bench: Bench) -> Case:
    wafers = [f"{bench.wafer}:Vuye-{celsius}C" for celsius in (20, 100, 150, 200, 300, 350, 400)]
    truth, nm = (bench.monolayer, MONOLAYER_NM) if bench.oxide < 100 else (bench.flake, bench.nm)
    clean = np.array([bench.seen(film, nm, under=x) for film, x in zip(truth, wafers, strict=True)])
    return bench.with_baseline(truth, nm, clean, bench.seen(None, nm, under=wafers[0]))


def cap(bench: Bench) -> Case:
    above = f"2.15 {bench.rng.uniform(2, 10)} /"
    clean, bare = (bench.seen(film, bench.nm, above) for film in (bench.flake, None))
    return bench.with_baseline(bench.flake, bench.nm, clean, bare)


def oblique(bench: Bench) -> Case:
    stack = sample_stack(f"film {bench.nm} / {bench.wafer}", WAVELENGTH)
    ray = Cone.tilted(
        WAVELENGTH, np.sin(np.radians(bench.rng.uniform(20, 45))), 1.0, float(bench.rng.choice([0, 0.5, 1]))
    )
    clean, bare = (stack.seen_through(ray, film) for film in (bench.flake**2, None))
    return bench.with_baseline(bench.flake, bench.nm, clean, bare).given(na=None if bench.oxide > 100 else 0)


def sign(bench: Bench) -> Case:
    return bench.as_contrast(bench.wafer, f"SiO2 {bench.oxide} / Si", -1)


def oxide(bench: Bench) -> Case:
    return bench.as_contrast(bench.wafer, f"SiO2 {bench.oxide * bench.rng.choice([0.8, 1.15, 1.5]):.0f} / Si")


def back_side(bench: Bench) -> Case:
    substrate = "SiO2" if bench.oxide > 100 else "sapphire"
    return bench.as_contrast(f"{substrate}; backside {bench.rng.choice([0.5, 1, 1])}", substrate)


def spread(bench: Bench) -> Case:
    """A transparent film's thickness varies within the spot."""
    nm = bench.rng.uniform(200, 700)
    within = nm * (1 + bench.rng.uniform(0.04, 0.15) * np.linspace(-1, 1, 15))
    clean = np.mean([reflectance(WAVELENGTH, f"film {one} / Si", bench.clear) for one in within], 0)
    spectra = measure_flawed(clean, WAVELENGTH, np.zeros(1), bench.rng, SPECTROPHOTOMETER, 0.01, 0.001)
    return Case(spectra, bench.clear, {"stack": f"film {nm:.0f} / Si", "na": 0}, 0, nm=nm)


MISHAPS: tuple[Callable[[Bench], Case], ...] = (
    *(creep, slip, bilayer, ice, swelling, hot_substrate),
    *(cap, oblique, sign, oxide, back_side, spread),
)


def mishap(split: Split, number: int) -> Case:
    return pick(MISHAPS, number)(Bench(split, number // len(MISHAPS), split.rng(number, "mishap")))
