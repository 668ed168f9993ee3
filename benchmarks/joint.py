"""Times joint fits, beside an expert's global search in SciPy, and checks how well `plan` forecasts them."""

import numpy as np
from expert import Expert, Look, Oscillators
from timing import FILM, allocated, command, error, heads, main, one_core, row, scratch, timed, write

import reflectornn as rr
from reflectornn.api.additions import Planned, additions
from reflectornn.api.optics import sample_stack, seen, view_of
from reflectornn.optics.view import DEGREES
from reflectornn.simulation.instrument import MICROSCOPE, SPECTROPHOTOMETER, measure_flawed

W, WAFER, RUNS = np.linspace(420, 780, 400), "SiO2 285 / Si", 3
COATING, METAL = "CdSe:Ninomiya-cubic", "PtSe2:Ermolaev"
# What a reader of the literature knows of each film: the gap, and where each oscillator lies, in eV
KNOWN = {
    FILM: Oscillators((1.2, 1.6), [(1.55, 1.7), (1.95, 2.25), (2.3, 2.6), (2.7, 3.2), (3.5, 6.0)]),
    COATING: Oscillators((1.2, 1.8), [(1.6, 2.0), (2.0, 2.8), (3.5, 6.0)]),
    METAL: Oscillators((0.1, 1.2), [(1.3, 2.2), (2.2, 3.2), (3.5, 6.0)]),
}


def on_a_wafer(count: int, film: str) -> list[rr.Channel]:
    rng = np.random.default_rng(count)
    thicknesses = rng.uniform(8, 90, count)
    clean = np.array([rr.reflectance(W, f"film {x} / {WAFER}", film, 0.3) for x in thicknesses])
    spectra = measure_flawed(clean, W, np.zeros(count), rng, MICROSCOPE)
    stated = thicknesses * rng.uniform(0.95, 1.05, count)
    return [
        rr.Channel(W, x, stack=f"film {nm} / {WAFER}", na=0.3) for x, nm in zip(spectra, stated, strict=True)
    ]


@one_core()
def flakes() -> None:
    """Time 5 and 50 flakes of a clear and of an absorbing film."""
    heads("Film", "Flakes", "Seconds", "Peak MB allocated", "Error of n + ik")
    for film in ("Ta2O5:Gao", FILM):
        for count in (5, 50):
            channels = on_a_wafer(count, film)
            (taken, result), peak = timed(rr.retrieve_joint, channels), allocated(rr.retrieve_joint, channels)
            row(film, str(count), f"{taken:.1f}", f"{peak:.0f}", f"{shares(result, film)[1]:.1%}")


def shares(result: rr.Result, film: str) -> tuple[float, float]:
    """Return the stated deviation and the error, within the first window."""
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


@one_core()
def forecasts() -> None:
    """Compare the forecasts of `plan` with the bands and the errors of fits."""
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


def a_range(nm: float, rng: np.random.Generator) -> tuple[float, float]:
    middle = nm * rng.uniform(0.88, 1.15)
    return round(0.8 * middle, 1), round(1.2 * middle, 1)


def three_terraces(rng: np.random.Generator) -> tuple[str, list[rr.Channel], Expert]:
    nm, oxide = rng.uniform([6, 18, 45], [14, 36, 85]), 285 * rng.uniform(0.97, 1.03)
    clean = np.array([rr.reflectance(W, f"film {x} / SiO2 {oxide} / Si", FILM) for x in nm])
    spectra, ranges = measure_flawed(clean, W, np.zeros(3), rng, MICROSCOPE), [a_range(x, rng) for x in nm]
    channels = [
        rr.Channel(W, x, stack=f"film {low}-{high} / {WAFER}", na=0)
        for x, (low, high) in zip(spectra, ranges, strict=True)
    ]
    looks = [Look("R", x, sample=at) for at, x in enumerate(spectra)]
    return FILM, channels, Expert(W, looks, KNOWN[FILM], ranges, [("SiO2", oxide)], "Si", stray=0.12)


def r_with_t(rng: np.random.Generator) -> tuple[str, list[rr.Channel], Expert]:
    low, high = a_range(nm := rng.uniform(60, 220), rng)
    real = f"film {nm} / glass; backside 1"
    clean = np.array([way(W, real, COATING) for way in (rr.reflectance, rr.transmittance)])
    r, t = measure_flawed(clean, W, np.zeros(2), rng, SPECTROPHOTOMETER, 0.007, 0.001)
    channels = [
        rr.Channel(W, r, sample="slide", stack=f"film {low}-{high} / glass; backside 1", na=0),
        rr.Channel(W, t, sample="slide", quantity="transmittance", na=0),
    ]
    looks = [Look("R of a slide", r), Look("T of a slide", t)]
    return COATING, channels, Expert(W, looks, KNOWN[COATING], [(low, high)], [], "glass", stray=0.01)


def psi_and_delta(rng: np.random.Generator) -> tuple[str, list[rr.Channel], Expert]:
    (low, high), oxide = a_range(nm := rng.uniform(10, 40), rng), 285 * rng.uniform(0.97, 1.03)
    looks = []
    for angle in (55, 70):
        clean = rr.psi_delta(W, f"film {nm} / SiO2 {oxide} / Si", METAL, angle=angle + rng.normal(0, 0.03))
        for name, values, noise in zip(("psi", "delta"), clean, (0.04, 0.2), strict=True):
            offset = np.polyval(rng.normal(0, noise / 2, 3), np.linspace(-1, 1, len(W)))
            looks.append(Look(name, values + offset + rng.normal(0, noise, len(W)), angle=angle, noise=noise))
    stack = f"film {low}-{high} / {WAFER}"
    channels = [
        rr.Channel(W, x.values, sample="film", stack=stack, quantity=x.quantity, angle=x.angle) for x in looks
    ]
    return METAL, channels, Expert(W, looks, KNOWN[METAL], [(low, high)], [("SiO2", oxide)], "Si")


CASES = {"Three terraces": three_terraces, "R with T": r_with_t, "Psi and delta at two angles": psi_and_delta}


@one_core()
def peers() -> None:
    """Time three terraces, R with T, and psi and delta, each beside differential evolution."""
    heads(
        "Channels",
        "Film",
        "Seconds",
        "Error of n + ik",
        "Trusted",
        "SciPy's seconds",
        "SciPy's error",
        "Times as fast",
    )
    rr.retrieve_joint(on_a_wafer(2, "Ta2O5:Gao"))  # loads everything
    for number, (name, case) in enumerate(CASES.items()):
        found = []
        for seed in range(RUNS):
            film, channels, expert = case(np.random.default_rng([61, number, seed]))
            (ours, result), (theirs, index) = timed(rr.retrieve_joint, channels), timed(expert.fit, seed)
            errors = (error(x, rr.material(film).nk(W)) for x in (result.n + 1j * result.k, index))
            found.append([ours, theirs, *errors, result.trusted.all()])
        ours, theirs, own_errors, its_errors, trusted = np.transpose(found)
        row(
            name,
            film,
            f"{ours.mean():.2f}",
            ", ".join(f"{x:.1%}" for x in own_errors),
            f"{trusted.sum():.0f} of {RUNS}",
            f"{theirs.mean():.1f}",
            ", ".join(f"{x:.1%}" for x in its_errors),
            f"{theirs.mean() / ours.mean():.1f}",
        )


@one_core()
def commands() -> None:
    """Time R with T through the command."""
    heads("Work", "Seconds", "MB", "Error of n + ik")
    film, (r, t), _ = r_with_t(np.random.default_rng(62))
    with scratch() as folder:
        path = write(folder / "slide.csv", "nm,R,T", W, r.spectra, t.spectra)
        taken, peak = command("retrieve", path, "--stack", r.stack, "--na", 0, "-o", folder / "out")
        off = shares(rr.load(folder / "out"), film)[1]
    row(
        "`reflectornn retrieve`, R with T, cold, with its report", f"{taken:.1f}", f"{peak:.0f}", f"{off:.1%}"
    )


if __name__ == "__main__":
    main(__doc__, [peers, flakes, commands], [forecasts])
