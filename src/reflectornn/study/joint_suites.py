"""These suites simulate several channels with no baseline, through flawed instruments.

Each thickness is stated as a range of +-20% that contains the true value.
"""

from collections.abc import Sequence

import numpy as np

from reflectornn.api.channel import Channel
from reflectornn.api.optics import material, psi_delta, reflectance, transmittance
from reflectornn.arrays import Array
from reflectornn.simulation.heating import PAPER_CELSIUS, heat
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, measure_flawed
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.study.cases import Case
from reflectornn.study.splits import Split, pick

OXIDES = (90, 285)
ELLIPSOMETER_WAVELENGTH = np.linspace(400, 799, 250)


def terraces(split: Split, number: int) -> Case:
    """Three terraces of a flake are measured cold, and then the first of them is heated."""
    rng, truth = split.rng(number, "terraces"), _heated_flake(split, number)
    thicknesses = rng.permutation([_drawn(rng, *ends) for ends in ((5, 14), (18, 36), (45, 85))])
    wafer, real, na = *_wafer(rng, pick(OXIDES, number)), rng.uniform(0.2, 0.5)
    clean = [reflectance(WAVELENGTH, f"film {x} / {real}", truth, na) for x in thicknesses]
    rows = np.vstack([reflectance(WAVELENGTH, real, na=na), clean[1][0], clean[2][0], clean[0]])
    bare, second, third, *series = measure_flawed(rows, WAVELENGTH, _progress(3, truth), rng, MICROSCOPE)
    channels = [
        Channel(WAVELENGTH, spectra, stack=f"{_stated(rng, nm)} / {wafer}", bare=bare, na=na)
        for nm, spectra in zip(thicknesses, (np.array(series), second, third), strict=True)
    ]
    return _case(channels, truth, thicknesses[0])


def r_and_t(split: Split, number: int) -> Case:
    """A coating on a slide is measured in R and T. In a third of the runs, their instrument errors differ."""
    rng, (truth, nm) = split.rng(number, "r-and-t"), _coating(split, number, "r-and-t")
    real, stated = (f"{x} / glass; backside 1" for x in (f"film {nm}", _stated(rng, nm)))
    clean = np.vstack([reflectance(WAVELENGTH, real, truth, angle=8), transmittance(WAVELENGTH, real, truth)])
    rows = np.vstack([_in_a_beam(rng, x) for x in np.split(clean, 1 + (number % 3 == 2))])
    channels = [
        Channel(WAVELENGTH, rows[0], sample="slide", stack=stated, angle=8),
        Channel(WAVELENGTH, rows[1], sample="slide", quantity="transmittance"),
    ]
    return _case(channels, truth, nm)


def angles(split: Split, number: int) -> Case:
    """A coating on a wafer is measured in s and p light. Each angle is about 0.1 degree off."""
    rng, (truth, nm) = split.rng(number, "angles"), _coating(split, number, "angles")
    (wafer, real), off = _wafer(rng, 100), dict(zip((20, 45, 65), rng.normal(0, 0.1, 3), strict=True))
    lights, stack = [(20, "s"), (45, "s"), (45, "p"), (65, "s"), (65, "p")], f"{_stated(rng, nm)} / {wafer}"
    clean = [
        reflectance(WAVELENGTH, f"film {nm} / {real}", truth[0], angle=x + off[x], polarisation=y)
        for x, y in lights
    ]
    channels = [
        Channel(WAVELENGTH, row, sample="wafer", stack=stack, angle=angle, polarisation=polarisation)
        for row, (angle, polarisation) in zip(_in_a_beam(rng, np.array(clean)), lights, strict=True)
    ]
    return _case(channels, truth, nm)


def ellipsometer(split: Split, number: int) -> Case:
    """A flake is heated under a microscope. Psi and delta of its cold state have other wavelengths."""
    rng, truth = split.rng(number, "ellipsometer"), _heated_flake(split, number)
    nm, (wafer, real), axis = _drawn(rng, 10, 60), _wafer(rng, pick(OXIDES, number)), ELLIPSOMETER_WAVELENGTH
    real, stack = f"film {nm} / {real}", f"{_stated(rng, nm)} / {wafer}"
    rows = np.vstack([reflectance(WAVELENGTH, real, x, 0.3) for x in (None, truth)])
    bare, *series = measure_flawed(rows, WAVELENGTH, _progress(1, truth), rng, MICROSCOPE)
    channels = [Channel(WAVELENGTH, np.array(series), sample="flake", stack=stack, bare=bare, na=0.3)]
    for angle in (55, 70):
        clean = psi_delta(
            axis, real, np.interp(axis, WAVELENGTH, truth[0]), angle=angle + rng.normal(0, 0.03)
        )
        for name, values, error in zip(("psi", "delta"), clean, (0.04, 0.2), strict=True):
            flaw = np.polyval(rng.normal(0, error / 2, 3), np.linspace(-1, 1, len(axis)))
            spectrum = values + flaw + rng.normal(0, error, len(axis))
            channels.append(Channel(axis, spectrum, sample="flake", quantity=name, angle=angle))
    return _case(channels, truth, nm)


def _case(channels: Sequence[Channel], truth: Array, nm: float) -> Case:
    options = {"stimulus": PAPER_CELSIUS} if len(truth) > 1 else {}
    return Case(np.atleast_2d(channels[0].spectra), truth, options, 0, nm=nm, channels=channels)


def _heated_flake(split: Split, number: int) -> Array:
    return heat(material(pick(split.flakes, number)), PAPER_CELSIUS, WAVELENGTH, tails=number % 4 < 2)


def _coating(split: Split, number: int, suite: str) -> tuple[Array, float]:
    name, low, high = pick(split.coatings, number)
    return material(name).nk(WAVELENGTH)[None], _drawn(split.rng(number, f"{suite} thickness"), low, high)


def _in_a_beam(rng: np.random.Generator, clean: Array) -> Array:
    return measure_flawed(clean, WAVELENGTH, np.zeros(len(clean)), rng, SPECTROPHOTOMETER, 0.007, 0.001)


def _progress(cold: int, truth: Array) -> Array:
    return np.r_[np.zeros(cold), np.linspace(0, 1, len(truth))]


def _wafer(rng: np.random.Generator, oxide: float) -> tuple[str, str]:
    """Return a wafer's stack as the user states it, and as it really is."""
    return f"SiO2 {oxide} / Si", f"SiO2 {oxide * rng.uniform(0.97, 1.03)} / Si"


def _drawn(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _stated(rng: np.random.Generator, nm: float) -> str:
    middle = nm * rng.uniform(0.86, 1.2)
    return f"film {0.8 * middle:.1f}-{1.2 * middle:.1f}"
