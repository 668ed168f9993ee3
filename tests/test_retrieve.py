import numpy as np
import planted
import pytest
from planted import STACK, WAVELENGTH, cover, error

import reflectornn as rr
from reflectornn.metrics import ras
from reflectornn.simulation.samples import WAVELENGTH as PAPER_GRID
from reflectornn.simulation.samples import draw_samples


@pytest.fixture
def run():
    return planted.run()


@pytest.mark.parametrize("stack", ["hidden", "stated"])
@pytest.mark.parametrize(("method", "share"), [("hybrid", 0.1), ("physics", 0.1), ("network", 0.35)])
def test_each_method_recovers_a_planted_change_within_its_bands(run, stack, method, share):
    result = rr.retrieve(WAVELENGTH, run.spectra, method=method, **getattr(run, stack))
    unchanged = np.linalg.norm(run.truth - run.truth[0]) / np.linalg.norm(run.truth)
    assert error(result, run.truth) < share * unchanged
    assert cover(result, run.truth) > 0.9
    assert np.sqrt(np.mean(result.n_std**2)) < 0.05
    assert result.thickness == pytest.approx(25, abs=0.3)
    assert np.std(result.fit - run.spectra) < (0.01 if method == "network" else 0.0012)
    assert (result.method, result.reasons) == (method, [""] * 5)
    assert result.trusted.all()


@pytest.mark.parametrize(("method", "least"), [("hybrid", 0.997), ("network", 0.975)])
def test_fresh_samples_of_the_papers_recipe(method, least):
    samples, scores = draw_samples(99, 15), []
    for nk, spectra, bare in zip(samples.nk, samples.reflectance, samples.bare, strict=True):
        result = rr.retrieve(PAPER_GRID, spectra, bare=bare, baseline=nk[0], method=method)
        assert (result.k >= 0).all()
        scores.append(ras((result.n + 1j * result.k)[1:], nk[1:]))
        if (above := sum(score > least for score in scores)) > 15 / 2:
            break  # the median of all 15 is above, whatever the rest score
    assert above > 15 / 2, scores


@pytest.mark.parametrize(
    ("quantity", "stack"),
    [("ratio", STACK), ("contrast", STACK), ("counts", STACK), ("ratio", None), ("contrast", None)],
)
def test_other_quantities_give_the_same_film_and_a_fit_in_their_own_terms(run, quantity, stack):
    lamp = 4e4 * np.exp(-(((WAVELENGTH - 600) / 200) ** 2))
    spectra, bare = {
        "ratio": (run.spectra / run.bare, None),
        "contrast": (run.spectra / run.bare - 1, None),
        "counts": (run.spectra * lamp, run.bare * lamp),
    }[quantity]
    options = {**run.hidden, "bare": bare if stack else run.bare}
    result = rr.retrieve(WAVELENGTH, spectra, quantity=quantity, stack=stack, **options)
    assert error(result, run.truth) < 0.01
    assert np.linalg.norm(result.fit - spectra) < 0.02 * np.linalg.norm(spectra)


@pytest.mark.parametrize("states", [slice(None), slice(2, 3)])
def test_a_stated_stack_needs_no_baseline(run, states):
    result = rr.retrieve(WAVELENGTH, run.spectra[states], stack=STACK, na=0)
    assert error(result, run.truth[states]) < 0.05
    assert cover(result, run.truth[states]) > 0.9
    assert result.trusted.all()
    assert result.method == "physics"


@pytest.mark.parametrize(("nm", "index"), [(400, 1.5), (1200, 1.6), (120, 2.0)])
def test_the_fringes_of_a_clear_film_are_not_taken_for_lines(nm, index):
    truth = index + 4e3 / WAVELENGTH**2 + 0j
    spectrum = planted.by_tmm(WAVELENGTH, [(truth, nm)]) + np.random.default_rng(0).normal(0, 0.002, 240)
    nominal, known = (
        rr.retrieve(WAVELENGTH, spectrum, stack=f"film {x} / Si", na=0)
        for x in (1.01 * nm, f"{0.99 * nm}-{1.03 * nm}")
    )
    assert nominal.settings["film"] == known.settings["film"] == "clear"
    assert cover(nominal, truth) > 0.9
    assert error(known, truth) < 0.04


def test_a_capped_monolayer_with_the_aperture_left_unsaid():
    run = planted.run(above=(("hBN", 12),), nm=0.7)
    result = rr.retrieve(WAVELENGTH, run.spectra, **run.hidden, stack="hBN 12 / film 0.7 / SiO2 287 / Si")
    assert error(result, run.truth) < 0.015
    assert cover(result, run.truth) > 0.9


def test_a_high_aperture_is_modelled(run):
    spectra, bare = (rr.reflectance(WAVELENGTH, STACK, film, na=0.8) for film in (run.truth, None))
    result = rr.retrieve(WAVELENGTH, spectra, bare=bare, baseline=run.truth[0], stack=STACK, na=0.8)
    assert error(result, run.truth) < 0.001


def test_a_borrowed_baseline_is_corrected(run):
    borrowed = 0.97 * planted.film(-1.5)
    result = rr.retrieve(WAVELENGTH, run.spectra, **{**run.stated, "baseline": borrowed})
    assert np.linalg.norm(result.n[0] + 1j * result.k[0] - run.truth[0]) < 0.25 * np.linalg.norm(
        borrowed - run.truth[0]
    )
    assert cover(result, run.truth) > 0.9


def test_a_line_that_appears_is_found():
    wavelength = np.linspace(690, 800, 600)
    energy, doping = 1239.842 / wavelength, np.linspace(0, 1, 6)[:, None]
    exciton = 0.4 * (1 - 0.8 * doping) / (1.68**2 - energy**2 - 0.006j * energy)
    trion = 0.1 * doping / (1.65**2 - energy**2 - 0.006j * energy)
    truth, stack = np.sqrt(18 + exciton + trion), "hBN 20 / film 0.65 / hBN 35 / SiO2 285 / Si"
    spectra = rr.reflectance(wavelength, stack, truth) + np.random.default_rng(0).normal(0, 5e-4, truth.shape)
    result = rr.retrieve(wavelength, spectra, baseline=truth[0], stack=stack, na=0)
    at_trion = abs(energy - 1.65).argmin()
    assert result.k[-1, at_trion] == pytest.approx(truth[-1, at_trion].imag, rel=0.15)


@pytest.mark.parametrize(
    "wavelength", [np.linspace(450, 750, 70), np.geomspace(380, 1400, 500), np.linspace(900, 1500, 200)]
)
def test_any_grid_works_with_the_stack_hidden(wavelength):
    truth = np.array([planted.film(step, wavelength) for step in (0, 1)])
    spectra, bare = (rr.reflectance(wavelength, STACK, film) for film in (truth, None))
    assert error(rr.retrieve(wavelength, spectra, bare=bare, baseline=truth[0]), truth) < 0.004


def test_many_noisy_pixels_do_not_bend_the_calibration():
    wavelength = np.linspace(420, 780, 12_000)
    truth, rng = planted.film(0, wavelength), np.random.default_rng(0)
    spectrum, bare = (
        rr.reflectance(wavelength, STACK, x) + rng.normal(0, 0.01, 12_000) for x in (truth, None)
    )
    result = rr.retrieve(wavelength, spectrum, bare=bare, baseline=truth)
    assert result.trusted.all()
    assert result.thickness == pytest.approx(25, abs=0.3)


def test_the_series_runs_outward_from_the_baseline_state(run):
    result = rr.retrieve(
        WAVELENGTH,
        run.spectra,
        bare=run.bare,
        baseline=run.truth[2],
        baseline_state=2,
        stimulus=[5, 4, 3, 2, 1],
    )
    assert error(result, run.truth) < 0.002
    assert result.n_std.mean(1).argmin() == 2
    assert list(result.stimulus) == [5, 4, 3, 2, 1]


def test_a_descending_axis_gives_the_same_result(run):
    up = rr.retrieve(WAVELENGTH, run.spectra, **run.hidden)
    down = rr.retrieve(
        WAVELENGTH[::-1], run.spectra[:, ::-1], bare=run.bare[::-1], baseline=run.truth[0, ::-1]
    )
    assert np.array_equal(down.wavelength, WAVELENGTH)
    assert down.n == pytest.approx(up.n, abs=1e-4)


def test_bad_pixels_are_left_out(run):
    spectra, bare = run.spectra.copy(), run.bare.copy()
    spectra[:, 100], spectra[2, :4], spectra[3, 50], bare[-1] = np.nan, np.nan, np.inf, np.nan
    result = rr.retrieve(WAVELENGTH, spectra, bare=bare, baseline=run.truth[0])
    assert error(result, run.truth) < 0.002
    assert np.isfinite(result.fit).all()
    assert np.isinf(spectra[3, 50])


def test_reflectance_a_little_over_one_works():
    truth, stack = np.array([planted.film(0), planted.film(1)]), "film 5 / SiO2 80 / Ag"
    spectra, bare = (1.04 * rr.reflectance(WAVELENGTH, stack, film) for film in (truth, None))
    assert bare.max() > 1
    assert error(rr.retrieve(WAVELENGTH, spectra, bare=bare, baseline=truth[0]), truth) < 0.005


@pytest.mark.parametrize("method", ["hybrid", "physics", "network"])
def test_a_tracker_ends_where_the_batch_does(run, method):
    tracker = rr.Tracker(WAVELENGTH, run.spectra[0], method=method, **run.hidden)
    assert error(tracker.latest, run.truth[0]) < 0.001
    state = [tracker.update(spectrum) for spectrum in run.spectra[1:]][-1]
    batch = rr.retrieve(WAVELENGTH, run.spectra, method=method, **run.hidden)
    assert (state.trusted, state.stimulus) == (batch.trusted[-1], batch.stimulus[-1])
    assert state.fit == pytest.approx(batch.fit[-1], abs=1e-3)
    for name in ("n", "k"):  # the batch may have followed the series again, with hindsight
        assert np.all(abs(getattr(state, name) - getattr(batch, name)[-1]) < getattr(state, f"{name}_std"))
        assert getattr(state, name) == pytest.approx(getattr(batch, name)[-1], abs=0.01)


def test_cycles_do_not_drift():
    truth = np.array([planted.film(step) for step in 0.5 - 0.5 * np.cos(np.arange(120) / 5)])
    rng = np.random.default_rng(1)
    spectra = rr.reflectance(WAVELENGTH, STACK, truth) * rng.uniform(0.98, 1.02, (120, 1))
    spectra += rng.normal(0, 0.002, spectra.shape)
    result = rr.retrieve(WAVELENGTH, spectra, bare=rr.reflectance(WAVELENGTH, STACK), baseline=truth[0])
    assert np.linalg.norm((result.n + 1j * result.k - truth)[-30:]) < 0.003 * np.linalg.norm(truth[-30:])
    assert cover(result, truth) > 0.9
