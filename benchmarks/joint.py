"""Joint fits: their time and memory, and how well `plan` forecasts them. python benchmarks/joint.py"""

import tracemalloc

import numpy as np
from timing import FILM, heads, one_core, row, seconds

import reflectornn as rr
from reflectornn.api.additions import Planned, additions
from reflectornn.api.optics import sample_stack, seen, view_of
from reflectornn.optics.view import DEGREES
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, measure_flawed

W, WAFER, RUNS = np.linspace(420, 780, 400), "SiO2 285 / Si", 3


def flakes(count: int, film: str) -> list[rr.Channel]:
    rng = np.random.default_rng(count)
    thicknesses = rng.uniform(8, 90, count)
    clean = np.array([rr.reflectance(W, f"film {x} / {WAFER}", film, 0.3) for x in thicknesses])
    spectra = measure_flawed(clean, W, np.zeros(count), rng, MICROSCOPE)
    stated = thicknesses * rng.uniform(0.95, 1.05, count)
    return [
        rr.Channel(W, x, stack=f"film {nm} / {WAFER}", na=0.3) for x, nm in zip(spectra, stated, strict=True)
    ]


def growth() -> None:
    heads("Film", "Flakes", "Seconds", "Peak MB allocated", "Error of n + ik")
    for film in ("Ta2O5:Gao", FILM):
        for count in (5, 10, 25, 50):
            channels = flakes(count, film)
            taken = seconds(rr.retrieve_joint, channels)
            tracemalloc.start()
            result, peak = rr.retrieve_joint(channels), tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            row(film, str(count), f"{taken:.1f}", f"{peak / 1e6:.0f}", f"{shares(result, film)[1]:.1%}")


def shares(result: rr.Result, film: str) -> tuple[float, float]:
    """The stated deviation and the error, within the first window."""
    inside = (result.wavelength >= W[0]) & (result.wavelength <= W[-1])
    truth = rr.material(film).nk(result.wavelength[inside])
    stated, found = (result.n_std + 1j * result.k_std)[0, inside], (result.n + 1j * result.k)[0, inside]
    return tuple(np.linalg.norm(x) / np.linalg.norm(truth) for x in (stated, found - truth))


def measured(planned: list[Planned], film: str, rng: np.random.Generator) -> list[rr.Channel]:
    """Each instrument has one set of flaws, and each nominal thickness is up to 10% off."""
    channels, seed = [], rng.integers(1 << 30)
    for x in planned:
        axis, view = np.linspace(*x.window, len(W)), view_of(x.quantity, x.angle, x.polarisation)
        clean = np.array([seen(axis, x.real_stack, own, x.na, view) for own in (film, None)])
        if view.is_ellipsometric:
            rows = DEGREES[x.quantity] * clean + rng.normal(0, x.noise, clean.shape) + rng.normal(0, x.noise)
        else:
            flaws = SPECTROPHOTOMETER if view.is_beam else MICROSCOPE
            same = np.random.default_rng([seed, view.is_beam])
            rows = measure_flawed(clean, axis, np.zeros(2), same, flaws, 0.0, 0.0)
            rows = rows * (1 + (0.007 if view.is_beam else 0.02) * rng.uniform(-1, 1, (2, 1)))
            rows += rng.normal(0, x.noise, rows.shape)
        off = np.random.default_rng([seed, *x.sample.encode()]).uniform(0.9, 1.1)
        light = {
            name: getattr(x, name)
            for name in ("sample", "instrument", "quantity", "na", "angle", "polarisation")
        }
        stack = x.on(x.stack, off * x.nm).stack
        channels.append(rr.Channel(axis, rows[0], stack=stack, bare=rows[1] if x.has_bare else None, **light))
    return channels


def forecasts() -> None:
    heads("Film of 30 nm", "Added", "Forecast", "Stated", "Error")
    for film in (FILM, "PtSe2:Ermolaev"):
        stack = f"film 30 / {WAFER}"
        plan = rr.plan(stack, film, window=(W[0], W[-1]), na=0.3)
        first = Planned(
            (W[0], W[-1]), sample_stack(stack, W).tabulated, 30, "1", 0.002, na=0.3, has_bare=True
        )
        choices = {"nothing": [first]} | {words: channels for _, words, channels in additions([first])}
        for words, forecast in [("nothing", plan.deviation), *(x[1:] for x in plan.additions)]:
            try:
                runs = [measured(choices[words], film, np.random.default_rng(x)) for x in range(RUNS)]
            except rr.InputError:  # the film's table ends within the wider window
                continue
            found = np.median([shares(rr.retrieve_joint(x), film) for x in runs], 0)
            row(film, words, *(f"{x:.1%}" for x in (forecast, *found)))


if __name__ == "__main__":
    with one_core():
        growth()
        forecasts()
