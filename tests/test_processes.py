"""Films that grow, swell and switch, on spectra from `tmm` and mixing rules in closed form."""

import copy
from functools import cache

import numpy as np
import pytest
from planted import assert_honest, by_tmm, film, noisy

import reflectornn as rr
from reflectornn.estimation.problem import Piece
from reflectornn.retrieval.processes.key_frames import MOST_KEPT
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.rates import TrailingRate, rates

W = np.linspace(420, 780, 100)
ENERGY = 1239.841984 / W
DEPOSIT = np.sqrt(3 + 1.5 * 3.3**2 / (3.3**2 - ENERGY**2 - 0.5j * ENERGY))
POLYMER, WATER = 1.57 + 0.009 / (W / 1000) ** 2, rr.material("water").nk(W)
METAL = np.sqrt(5 - 3.5**2 / (ENERGY**2 + 0.9j * ENERGY) + 3 * 3**2 / (3**2 - ENERGY**2 - 1.5j * ENERGY))
SECONDS = 5.0 * np.arange(16)
GROWN = (SECONDS - 5).clip(0) * (3 + 0.01 * (SECONDS - 5))  # after a delay, at a rising rate
GROWING = {"stack": "film 0-600 / Si", "na": 0, "vary_index": False, "vary_thickness": True}


def spectra_of(indices, thicknesses, under=()):
    return noisy(np.array([by_tmm(W, [(x, nm), *under]) for x, nm in zip(indices, thicknesses, strict=True)]))


@cache
def grown():
    return spectra_of([DEPOSIT] * len(GROWN), GROWN)


def assert_thicknesses(result, nm, within):
    good = result.trusted
    assert np.all(
        abs(result.thicknesses - nm)[good] < np.minimum(3 * result.thicknesses_std[good] + 0.05, within)
    )


def test_growth_from_nothing_gives_n_k_each_thickness_and_the_rate():
    result = rr.retrieve(W, grown(), time=SECONDS, **GROWING)
    assert result.trusted.all() and result.settings["process"] == "growth"
    assert abs(result.n + 1j * result.k - DEPOSIT).max() < 0.03 and not result.dn.any()
    assert_honest(result, np.tile(DEPOSIT, (len(GROWN), 1)))
    assert_thicknesses(result, GROWN, 3)
    rate = 3 + 0.02 * (SECONDS - 5)
    assert result.rate_unit == "nm/s"
    assert np.all(abs(result.rate - rate)[3:] < np.minimum(3 * result.rate_std[3:], 0.15))


def test_etching_to_nothing_passes_over_a_blocked_frame_and_one_off_the_film():
    spectra = grown()[::-1].copy()
    spectra[0], spectra[6] = 1e-3 * spectra[0], spectra[-1]
    result = rr.retrieve(W, spectra, **GROWING)
    assert np.flatnonzero(~result.trusted).tolist() == [0, 6]
    assert "slip off" in result.reasons[6] and np.isnan(result.rate[[0, 6]]).all()
    assert_thicknesses(result, GROWN[::-1], 3)
    assert result.rate_unit == "nm/state" and np.all(result.rate[1:6] < -15)


def test_a_film_that_is_still_thin_is_not_trusted():
    result = rr.retrieve(W, spectra_of([DEPOSIT] * 3, [0, 1, 2]), **GROWING)
    assert not result.trusted.any() and "too thin" in result.reasons[-1]


def test_live_n_and_k_sharpen_as_the_film_grows():
    tracker = rr.Tracker(W, grown()[0], **GROWING)
    states = [
        tracker.latest,
        *(tracker.update(x, time=t) for x, t in zip(grown()[1:], SECONDS[1:], strict=True)),
    ]
    assert not states[0].trusted and "too thin" in states[0].reasons and states[-1].trusted
    good = [(x, nm) for x, nm in zip(states, GROWN, strict=True) if x.trusted]
    for state, nm in good:
        assert np.mean(abs(state.n - DEPOSIT.real) < 3 * state.n_std) > 0.9
        assert abs(state.thickness - nm) < 3 * state.thickness_std
    assert states[-1].n_std.mean() < 0.7 * good[0][0].n_std.mean()
    assert tracker.rate_unit == "nm/s" and abs(states[-1].rate - 4.4) < min(3 * states[-1].rate_std, 0.3)
    with pytest.raises(rr.InputError, match="every spectrum or with none"):
        tracker.update(grown()[-1])


def test_a_long_run_of_a_known_film_is_the_same_by_quick_fits_as_by_full_ones():
    nm, known = np.linspace(150, 450, 300), {"baseline": rr.Material(W, DEPOSIT), **GROWING}
    spectra = noisy(np.array([rr.reflectance(W, f"film {x} / Si", DEPOSIT) for x in nm]))
    tracker, apart = rr.Tracker(W, spectra[0], **known), []
    for at in range(1, len(nm)):
        full = copy.copy(tracker) if at % 60 == 0 else None
        state = tracker.update(spectra[at])
        assert state.trusted and abs(state.thickness - nm[at]) < 3 * state.thickness_std < 1.5
        if full:
            full.coasts = False
            apart.append(full.update(spectra[at]).thickness - state.thickness)
    assert 0 < abs(np.array(apart)).max() < 0.15
    assert state.rate == pytest.approx(nm[1] - nm[0], rel=0.03)
    assert len(tracker._live._keys.kept) <= MOST_KEPT


@cache
def swollen():
    """To threefold and back, by the rule of Lorentz and Lorenz, as the stray light sinks to -0.1."""
    progress = np.linspace(0, 1, 21)
    nm = 190 * (1 + 2 * np.sin(np.pi * progress) ** 2)
    share, (dry, wet) = 1 - nm[0] / nm, ((x**2 - 1) / (x**2 + 2) for x in (POLYMER, WATER))
    polarisability = dry + share[:, None] * (wet - dry)
    truth = np.sqrt((1 + 2 * polarisability) / (1 - polarisability))
    return spectra_of(truth, nm) - 0.1 * progress[:, None], truth, nm, share


@pytest.mark.parametrize("told", [{"solvent": "water"}, {"vary_thickness": True}])
def test_swelling_keeps_its_fringe_and_its_n_falls(told):
    spectra, truth, nm, share = swollen()
    result = rr.retrieve(W, spectra, baseline=truth[0], stack="film 200 / Si", na=0, **told)
    assert result.trusted.all() and result.settings["process"] == "swelling"
    assert_thicknesses(result, nm, 4)
    assert_honest(result, truth)
    assert result.dn[10].mean() == pytest.approx((truth[10] - truth[0]).real.mean(), abs=0.01)
    assert np.all(abs(result.share - share) < np.minimum(3 * result.share_std + 1e-6, 0.03))
    assert [x.name for x in result.phases] == ["film", "solvent"]
    assert abs(result.phases[1].n - WATER.real).mean() < min(3 * result.phases[1].n_std.mean(), 0.04)


def test_swelling_is_followed_live_with_no_baseline():
    spectra, _, nm, share = swollen()
    tracker = rr.Tracker(W, spectra[0], stack="film 200 / Si", na=0, solvent="water")
    for spectrum, own_nm, own_share in zip(spectra[1:12], nm[1:], share[1:], strict=False):
        state = tracker.update(spectrum)
        assert state.trusted and abs(state.thickness - own_nm) < 3 * state.thickness_std < 0.06 * own_nm
        assert abs(state.share - own_share) < 0.04


def test_a_film_whose_lines_move_is_not_taken_as_swelling_live():
    truth = [film(x, W) for x in np.linspace(0, 1, 5)]
    spectra = spectra_of(truth, [25] * 5, [("SiO2", 287)])
    tracker = rr.Tracker(
        W, spectra[0], baseline=truth[0], stack="film 25 / SiO2 287 / Si", na=0, vary_thickness=True
    )
    state = [tracker.update(x) for x in spectra[1:]][-1]
    assert state.trusted and np.isnan(state.share) and not tracker.phases
    assert abs(state.n + 1j * state.k - truth[-1]).mean() < 0.05


@cache
def switched():
    """Up through 68 C, and down through 56 C."""
    celsius = np.array([40, 60, 65, 68, 71, 76, 95, 62, 56, 50, 40])
    share = 1 / (1 + np.exp((np.where(np.arange(len(celsius)) > 6, 56, 68) - celsius) / 2.5))
    first, second = DEPOSIT**2, METAL**2
    linear = (2 - 3 * share[:, None]) * first + (3 * share[:, None] - 1) * second
    roots = [(linear + way * np.sqrt(linear**2 + 8 * first * second)) / 4 for way in (1, -1)]
    truth, under = np.sqrt(np.where(roots[0].imag > roots[1].imag, *roots)), [("SiO2", 285)]
    stated = {
        "baseline": truth[0],
        "bare": noisy(by_tmm(W, under)[None]),
        "stack": "film 40 / SiO2 285 / Si",
        "na": 0,
    }
    return spectra_of(truth, [40] * len(share), under), truth, share, stated | {"stimulus": celsius}


def test_a_transition_gives_each_phase_and_its_loop_with_no_option(tmp_path):
    spectra, truth, share, stated = switched()
    result = rr.load(rr.save(rr.retrieve(W, spectra, **stated), tmp_path))
    assert result.trusted.all() and result.settings["process"] == "transition"
    assert_honest(result, truth)
    assert np.all(abs(result.share - share) < np.minimum(3 * result.share_std + 1e-3, 0.03))
    for phase, own in zip(result.phases, (DEPOSIT, METAL), strict=True):
        assert abs(phase.n + 1j * phase.k - own).mean() < min(
            0.05, 3 * np.hypot(phase.n_std, phase.k_std).mean()
        )


def test_a_transition_is_found_live():
    spectra, truth, share, stated = switched()
    tracker = rr.Tracker(W, spectra[0], **stated)
    state = [tracker.update(x) for x in spectra[1:9]][-1]
    assert state.trusted and abs(state.share - share[8]) < 0.05 and len(tracker.phases) == 2
    assert abs(state.n + 1j * state.k - truth[8]).mean() < 0.05


def test_lines_that_move_far_are_not_taken_for_two_phases():
    truth = np.array([film(x, W) for x in np.linspace(0, 4, 7)])
    spectra = spectra_of(truth, [25] * 7, [("SiO2", 287)])
    result = rr.retrieve(W, spectra, baseline=truth[0], stack="film 25 / SiO2 287 / Si", na=0)
    assert result.settings["process"] is None and result.share is None
    assert_honest(result, truth)


def test_a_beam_that_slips_off_for_a_while_is_no_second_phase():
    truth = np.array([film(x, W) for x in np.linspace(0, 0.6, 10)])
    spectra, bare = spectra_of(truth, [25] * 10, [("SiO2", 287)]), by_tmm(W, [("SiO2", 287)])
    spectra[5:8] += np.outer([0.5, 1, 0.7], np.ones(len(W))) * (bare - spectra[5:8])
    result = rr.retrieve(W, spectra, baseline=truth[0], stack="film 25 / SiO2 287 / Si", na=0)
    assert result.settings["process"] is None and np.flatnonzero(~result.trusted).tolist() == [5, 6, 7]


def test_the_derivatives_of_a_series_of_mixtures_are_its_slopes(monkeypatch):
    fits, fit = [], SeriesFit.of.__func__
    monkeypatch.setattr(SeriesFit, "of", classmethod(lambda *a, **k: fits.append(fit(*a, **k)) or fits[-1]))
    spectra, truth, *_ = swollen()
    rr.retrieve(W, spectra[:9:4], baseline=truth[0], stack="film 200 / Si", na=0, vary_thickness=True)
    series, found = fits[0].series, fits[0].fit
    trial, move = (
        series(found.point),
        1e-3 * found.root @ np.random.default_rng(0).normal(size=len(found.root)),
    )
    rows, whole = trial.jacobian()
    foretold = np.zeros(len(trial.residual))
    for piece in (Piece(rows, np.arange(len(move)), whole), *trial.pieces()):
        foretold[piece.rows] = piece.jacobian @ move[piece.columns]
    before, after = (series(series.layout.at(found.unknowns + way * move)).residual for way in (-1, 1))
    spectral = np.tile(np.arange(2 * len(W)) < len(W), 3)
    assert np.linalg.norm(((before - after) / 2 - foretold)[spectral]) < 1e-3 * np.linalg.norm(foretold)


@pytest.mark.parametrize("seed", range(3))
def test_the_bars_of_rates_are_honest_for_uneven_times(seed):
    rng = np.random.default_rng(seed)
    time, noise = np.cumsum(rng.uniform(0.5, 1.5, 400)), 10 ** rng.uniform(-2, 0)
    nm, truth = 2 * time + 30 * np.sin(time / 40), 2 + 0.75 * np.cos(time / 40)
    rows = np.c_[time, nm + rng.normal(0, noise, 400), np.full((400, 2), noise)]
    trailing = [TrailingRate(rows[:0])]
    for row in rows:
        trailing.append(trailing[-1].after(row))
    for rate, deviation in (rates(rows), np.array([(x.rate, x.deviation) for x in trailing[1:]]).T):
        apart = abs(rate - truth)[20:]
        assert np.mean(apart < 2 * deviation[20:]) > 0.85
        assert np.median(deviation[20:]) < min(6 * np.median(apart), noise)


def test_a_film_that_swells_unevenly_under_coloured_drift_keeps_its_n():
    _, truth, nm, share = swollen()
    rows = [
        np.mean(
            [rr.reflectance(W, f"film {x * (1 + 0.05 * part * way)} / Si", index) for way in (-1, 0, 1)], 0
        )
        for x, index, part in zip(nm[:11], truth, share, strict=False)
    ]
    drift = np.outer(np.linspace(0, -0.06, 11), 1 + 0.5 * np.sin(np.linspace(-2, 3, len(W))))
    result = rr.retrieve(
        W, noisy(np.array(rows)) + drift, baseline=truth[0], stack="film 200 / Si", na=0, solvent="water"
    )
    assert result.trusted.all() and "spread of thickness" in result.settings["unstated"]
    assert_thicknesses(result, nm[:11], 6)
    assert abs(result.n - truth[:11].real).max() < 0.015


@pytest.mark.parametrize("quantity", ["transmittance", "ratio"])
def test_growth_is_followed_in_other_quantities(quantity):
    under = "glass" if quantity == "transmittance" else "Si"
    seen = rr.transmittance if quantity == "transmittance" else rr.reflectance
    spectra = noisy(np.array([seen(W, f"film {x + 1e-3} / {under}", DEPOSIT) for x in GROWN]))
    spectra /= rr.reflectance(W, "Si") if quantity == "ratio" else 1
    result = rr.retrieve(W, spectra, quantity=quantity, **GROWING | {"stack": f"film 0-600 / {under}"})
    assert result.trusted.all() and abs(result.n - DEPOSIT.real).max() < 0.04
    assert_thicknesses(result, GROWN, 5)


def test_a_film_of_many_fringes_is_placed_by_its_thinner_frames():
    wavelength, nm = np.linspace(420, 780, 240), np.linspace(0.01, 3000, 60)
    index = np.interp(wavelength, W, POLYMER)
    spectra = noisy(np.array([rr.reflectance(wavelength, f"film {x} / Si", index) for x in nm]))
    result = rr.retrieve(wavelength, spectra, **GROWING | {"stack": "film ? / Si"})
    assert result.trusted.all()
    assert_thicknesses(result, nm, 15)


def test_an_absorbing_film_that_is_never_thin_is_not_trusted():
    tracker = rr.Tracker(W, noisy(by_tmm(W, [("Si:Pierce", 340)])[None]), **GROWING)
    states = [tracker.update(x) for x in spectra_of(["Si:Pierce"] * 2, [332, 324])]
    assert not any(x.trusted for x in states)


def test_a_clear_film_is_not_taken_for_its_twin_on_silicon():
    """One of n = 1.6 has the same fringes as titania, but for silicon's dispersion."""
    nm, index = np.linspace(0.01, 490, 12), rr.material("TiO2").nk(W)
    clean = np.array([rr.reflectance(W, f"film {x} / Si", index) for x in nm])
    result = rr.retrieve(W, noisy(clean) + 0.06, **GROWING | {"stack": "film 0-900 / Si"})
    assert result.trusted.all() and abs(result.n - index.real).max() < 0.06
