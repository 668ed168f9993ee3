"""The test suites are seeded runs with known n and k. No film here was seen in training."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from reflectornn.api.optics import material
from reflectornn.arrays import Array
from reflectornn.simulation.devices import conducting_oxide, gated_monolayer
from reflectornn.simulation.heating import PAPER_CELSIUS, heat
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, Flaws
from reflectornn.simulation.recipes import PAPER, THICK, WIDE, Recipe
from reflectornn.simulation.samples import WAVELENGTH, draw_samples
from reflectornn.study import joint_suites, process_suites
from reflectornn.study.cases import Case, measured, through
from reflectornn.study.mishaps import MISHAPS, mishap
from reflectornn.study.splits import Split, pick

WAFERS = ("SiO2 {90} / Si", "SiO2 {285} / Si", "Al2O3 {22} / SiO2 {90} / Si", "sapphire")


def synthetic(split: Split, number: int, recipe: Recipe = PAPER, states: int = 5, every: int = 1) -> Case:
    sample = draw_samples(split.rng(number), 1, recipe, states)
    nk, spectra = sample.nk[0, ::every], sample.reflectance[0, ::every]
    return Case(spectra, nk, {"bare": sample.bare[0], "baseline": nk[0]}, nm=sample.thickness[0])


def heated(split: Split, number: int, stated: bool = True) -> Case:
    film = material(pick(split.films, number)[0])
    case = _on_a_wafer(split, heat(film, PAPER_CELSIUS, WAVELENGTH, tails=number % 8 < 4), number)
    return case if stated else case.given(stack=None, na=None)


def microscope(split: Split, number: int, stated: bool = True) -> Case:
    """A film is heated in uneven steps and partly cooled. Half the runs have an R0 for each state."""
    rng = split.rng(number, "microscope")
    celsius = np.r_[20, np.sort(rng.uniform(22, 140, 4)), 140, -np.sort(-rng.uniform(30, 135, 2))].round()
    truth = heat(material(pick(split.films, number)[0]), celsius, WAVELENGTH, tails=number % 8 < 4)
    stack, na = f"film {{{rng.uniform(5, 60):.2f}}} / {pick(WAFERS, number)}", rng.uniform(0.2, 0.5)
    case = through(MICROSCOPE, rng, truth, stack, na, bare_rows=int(rng.choice([1, len(truth)]))).given(
        stimulus=celsius
    )
    return case if stated else case.given(stack=None, na=None)


def clear(split: Split, number: int, flaws: Flaws = SPECTROPHOTOMETER) -> Case:
    """A transparent film has one spectrum and no baseline. Its stated thickness is up to 15% off."""
    rng, focused = split.rng(number, "clear"), flaws is MICROSCOPE
    truth = material(pick(split.clear_films, number)).nk(WAVELENGTH)[None]
    nm = np.exp(rng.uniform(np.log(80), np.log(1500)))
    under = ("Si", "Si", "glass", "SiO2 {285} / Si")[number % 4]
    case = through(
        flaws, rng, truth, f"film {{{nm:.1f}}} / {under}", rng.uniform(0.1, 0.4) * focused, int(focused)
    )
    stated = f"film {case.nm * rng.uniform(0.85, 1.15):.0f} / {case.options['stack'].split(' / ', 1)[1]}"
    return replace(case.given(stack=stated, baseline=None), first_scored=0)


def tabulated(split: Split, number: int, leaps: bool = False) -> Case:
    pattern, steps = pick(split.leaps if leaps else split.tables, number)
    truth = np.array([material(pattern.format(step)).nk(WAVELENGTH) for step in steps])
    return _on_a_wafer(split, truth, number, precision=0.001).given(stack=None, na=None)


def gated(split: Split, number: int) -> Case:
    rng, wavelength = split.rng(number), 690 + 110 * np.linspace(0, 1, 1024) ** 1.03
    top, bottom = rng.uniform(8, 30), rng.uniform(15, 55)
    stack = f"hBN {{{top}}} / film {{0.65}} / hBN {{{bottom}}} / {WAFERS[number % 2]}"
    truth = gated_monolayer(rng, wavelength, 12)
    return measured(rng, wavelength, truth, stack, rng.uniform(0.4, 0.8), 0.01, 0.001)


def carriers(split: Split, number: int) -> Case:
    rng, wavelength = split.rng(number), np.linspace(900, 1700, 512)
    stack = f"film {{{rng.uniform(15, 80)}}} / SiO2 {{{rng.uniform(100, 260)}}} / Au"
    return measured(rng, wavelength, conducting_oxide(rng, wavelength, 8), stack, 0.0, 0.01, 0.002)


def borrowed(split: Split, number: int, stated: bool = True) -> Case:
    return replace(heated(split, number, stated).given(baseline=pick(split.films, number)[1]), first_scored=0)


def without_baseline(split: Split, number: int, of_table: bool) -> Case:
    case = (
        heated(split, number)
        if of_table
        else _on_a_wafer(split, synthetic(split, number).truth, number, wafers=2)
    )
    return replace(case.given(baseline=None), first_scored=0)


def flake(split: Split, number: int) -> Case:
    """An absorbing film in a flawed microscope has no baseline. Its stated thickness is up to 20% off."""
    rng = split.rng(number, "flake")
    truth = heat(material(pick(split.flakes, number)), PAPER_CELSIUS, WAVELENGTH, tails=number % 2 == 0)
    under = pick(WAFERS[:2], number)
    stack = f"film {{{np.exp(rng.uniform(np.log(6), np.log(60))):.2f}}} / {under}"
    case = through(MICROSCOPE, rng, truth, stack, rng.uniform(0.2, 0.5), 1)
    stated = f"film {case.nm * rng.uniform(0.8, 1.2):.1f} / {case.options['stack'].split(' / ', 1)[1]}"
    return replace(case.given(stack=stated, baseline=None, stimulus=PAPER_CELSIUS), first_scored=0)


def glitch(split: Split, number: int) -> Case:
    """In one frame the beam is blocked, or slips wholly or partly off the film."""
    case = heated(split, number, stated=False)
    spectra, bare = case.spectra.copy(), case.options["bare"]
    faults = (split.rng(number).normal(0, 0.002, len(bare)), bare, 0.7 * spectra[2] + 0.3 * bare)
    spectra[2] = faults[number % len(faults)]
    return replace(case, spectra=spectra)


def mistaken(split: Split, number: int) -> Case:
    case = heated(split, number)
    film, under = case.options["stack"].split(" / ", 1)
    mistakes = (
        case.given(baseline=case.truth[0, ::-1], stack=None),
        replace(case.given(bare=case.spectra), spectra=np.tile(case.options["bare"], (len(case.truth), 1))),
        case.given(stack=f"{film} / SiO2 {90 if '285' in under else 285} / Si"),
        case.given(stack=f"film {float(film.split()[1]) / 3} / {under}"),
        case.given(baseline=pick(split.films, number + 2)[0]),
    )
    return mistakes[number // len(WAFERS) % len(mistakes)]


def _on_a_wafer(
    split: Split, truth: Array, number: int, precision: float = 0.002, wafers: int = len(WAFERS)
) -> Case:
    rng = split.rng(number)
    stack = f"film {{{rng.uniform(5, 60):.2f}}} / {WAFERS[number % wafers]}"
    return measured(rng, WAVELENGTH, truth, stack, rng.uniform(0.2, 0.5), 10 * precision, precision)


# How each suite makes its runs, and how many it has
SUITES: dict[str, tuple[Callable[[Split, int], Case], int]] = {
    "microscope": (microscope, 40),
    "microscope-hidden": (partial(microscope, stated=False), 40),
    "clear": (clear, 56),
    "clear-microscope": (partial(clear, flaws=MICROSCOPE), 28),
    "thick": (partial(synthetic, recipe=THICK), 40),
    "paper": (synthetic, 100),
    "skip": (partial(synthetic, every=4), 100),
    "long": (partial(synthetic, states=10), 40),
    "wide": (partial(synthetic, recipe=WIDE), 100),
    "heated-hidden": (partial(heated, stated=False), 40),
    "heated": (heated, 40),
    "tables": (tabulated, 52),
    "gated": (gated, 12),
    "carriers": (carriers, 30),
    "borrowed": (borrowed, 20),
    "borrowed-hidden": (partial(borrowed, stated=False), 20),
    "no-baseline": (partial(without_baseline, of_table=False), 40),
    "no-baseline-tables": (partial(without_baseline, of_table=True), 20),
    "flakes": (flake, 18),
    "terraces": (joint_suites.terraces, 27),
    "r-and-t": (joint_suites.r_and_t, 24),
    "angles": (joint_suites.angles, 24),
    "ellipsometer": (joint_suites.ellipsometer, 18),
    "thickness": (process_suites.thickness, 70),
    "growth": (process_suites.growth, 30),
    "swelling": (process_suites.swelling, 24),
    "transition": (process_suites.transition, 24),
    "leaps": (partial(tabulated, leaps=True), 12),
    "glitch": (glitch, 30),
    "mistaken": (mistaken, 40),
    "mishaps": (mishap, 3 * len(MISHAPS)),
}
