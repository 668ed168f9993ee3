"""Seeded test runs with known n and k. No film here was seen in training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import reflectornn as rr
from reflectornn.simulation.heating import PAPER_CELSIUS, heat
from reflectornn.simulation.instrument import measure
from reflectornn.simulation.recipes import PAPER, WIDE, Recipe
from reflectornn.simulation.samples import WAVELENGTH, draw_samples

SEED = 2027
# Each film, and another laboratory's table of it
FILMS = {
    "MoS2": "MoS2:Zotev-o",
    "WS2": "WS2:Vyshnevyy-o",
    "WSe2": "WSe2:Ushkov-o",
    "MoSe2": "MoSe2:Zotev-o",
    "MoS2:Munkhbat-o": "MoS2:Ermolaev-o",
}
UNDER = (
    "SiO2 {a:.1f} / Si",
    "SiO2 {b:.1f} / Si",
    "Al2O3 {c:.1f} / SiO2 {a:.1f} / Si",
    "sapphire",
)
TABLES = (
    [f"Si:Karaman-{celsius}C" for celsius in (20, 70, 120, 170, 220)],
    [f"MoS2:Song-{layers}L" for layers in (13, 10, 8, 6)],
    [f"Si:Franta-{kelvin}K" for kelvin in (100, 200, 300, 400, 500)],
    [f"MoS2:Song-{layers}L" for layers in (6, 4, 3)],
    [f"Ag:Ferrera-{kelvin}K" for kelvin in (298, 404, 501, 600)],
)
# Steps of about 20% that do not obey Kramers-Kronig, and so break the method's assumptions
LEAPS = tuple([f"{name}:Hsu-{layers}L" for layers in (3, 2, 1)] for name in ("MoS2", "WS2", "MoSe2"))


@dataclass(frozen=True)
class Case:
    spectra: np.ndarray
    truth: np.ndarray
    options: dict[str, Any]
    first_scored: int = 1  # the baseline state counts only where it was not given exactly


def synthetic(recipe: Recipe, count: int) -> Iterator[Case]:
    samples = draw_samples(SEED, count, recipe)
    for nk, spectra, bare in zip(samples.nk, samples.reflectance, samples.bare, strict=True):
        yield Case(spectra, nk, {"bare": bare, "baseline": nk[0]})


def on_a_wafer(truth: np.ndarray, number: int, stated: bool) -> Case:
    """A film of 5-60 nm, seen at NA 0.2-0.5, with gains of 2% and noise of 0.002."""
    rng = np.random.default_rng([SEED, number])
    nm = {"film": rng.uniform(5, 60), "a": 90.0, "b": 285.0, "c": 22.0}
    text, na = "film {film:.2f} / " + UNDER[number % len(UNDER)], rng.uniform(0.2, 0.5)
    real = text.format(**{name: value * rng.uniform(0.97, 1.03) for name, value in nm.items()})
    clean = np.vstack(
        [rr.reflectance(WAVELENGTH, real, truth, na), rr.reflectance(WAVELENGTH, real, None, na)]
    )
    *spectra, bare = measure(clean, rng)
    options = {"stack": text.format(**nm), "na": na} if stated else {}
    return Case(np.array(spectra), truth, {"bare": bare, "baseline": truth[0], **options})


def heated(count: int, stated: bool, baseline: str = "own") -> Iterator[Case]:
    truths = [(heat(rr.material(film), PAPER_CELSIUS, WAVELENGTH), other) for film, other in FILMS.items()]
    for number in range(count):
        truth, other = truths[number % len(truths)]
        case = on_a_wafer(truth, number, stated)
        if baseline != "own":
            options = {**case.options, "baseline": other if baseline == "borrowed" else None}
            case = replace(case, options=options, first_scored=0)
        yield case


def tabulated(series: tuple[list[str], ...], count: int) -> Iterator[Case]:
    for number in range(count):
        truth = np.array([rr.material(name).nk(WAVELENGTH) for name in series[number % len(series)]])
        yield on_a_wafer(truth, number, stated=False)


SUITES: dict[str, Callable[[], Iterator[Case]]] = {
    "paper": lambda: synthetic(PAPER, 100),
    "wide": lambda: synthetic(WIDE, 100),
    "heated, hidden": lambda: heated(20, stated=False),
    "heated, stated": lambda: heated(20, stated=True),
    "tables, hidden": lambda: tabulated(TABLES, 20),
    "leaps, hidden": lambda: tabulated(LEAPS, 12),
    "borrowed, hidden": lambda: heated(20, stated=False, baseline="borrowed"),
    "borrowed, stated": lambda: heated(20, stated=True, baseline="borrowed"),
    "no baseline": lambda: heated(20, stated=True, baseline="none"),
}
