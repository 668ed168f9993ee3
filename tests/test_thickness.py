"""The thickness of a known film, on spectra from `tmm`."""

import numpy as np
import planted
import pytest
from planted import by_tmm

import reflectornn as rr
from reflectornn.simulation.instrument import SPECTROPHOTOMETER, measure_flawed

W = np.linspace(420, 780, 200)
INDEX = 1.99 + 0.012 / (W / 1000) ** 2


def noisy(clean, noise=0.001):
    return planted.noisy(np.atleast_2d(clean), noise)


def gauge(spectra, stack="film ? / Si", wavelength=W, **options):
    options = {"baseline": rr.Material(W, INDEX), "na": 0, **options}
    return rr.retrieve(wavelength, spectra, stack=stack, vary_index=False, **options)


def assert_right(result, nm, within):
    assert result.trusted.all(), result.reasons
    assert np.all(abs(result.thicknesses - nm) < 3 * result.thicknesses_std)
    assert np.all(result.thicknesses_std < within)


@pytest.mark.parametrize("seed", range(10))
def test_any_thickness_comes_from_one_flawed_spectrum(seed):
    rng, nm = np.random.default_rng(seed), 12 * (9000 / 12) ** (seed / 9)
    fine = np.linspace(420, 780, 600)  # a spectrometer's blur is drawn on finer pixels than its fringes
    clean = rr.reflectance(fine, f"film {nm} / Si", np.interp(fine, W, INDEX))
    result = gauge(measure_flawed(clean[None], fine, np.zeros(1), rng, SPECTROPHOTOMETER), wavelength=fine)
    assert_right(result, nm, max(2, 0.002 * nm))
    assert result.settings["process"] == "thickness" and result.rate is None and not result.phases


def test_a_nanometre_shows_on_an_oxide_if_the_bare_wafer_is_given():
    metal, under = 2.5 + 3j, [("SiO2", 90)]
    spectrum, bare = noisy(np.array([by_tmm(W, [(metal, 1), *under]), by_tmm(W, under)]))
    assert_right(
        gauge(spectrum, "film ? / SiO2 90 / Si", baseline=rr.Material(W, metal + 0 * W), bare=bare), 1, 0.1
    )


def test_a_bare_wafer_has_no_film_within_its_bar():
    result = gauge(noisy(by_tmm(W, [])))
    assert result.thickness < 2 * result.thickness_std < 8


@pytest.mark.parametrize("oxide", [279, 285, 291])
def test_a_thin_film_like_the_oxide_under_it_has_the_oxides_bar(oxide):
    result = gauge(
        noisy(by_tmm(W, [("glass", 3), ("SiO2", oxide)])),
        "film ? / SiO2 285 / Si",
        baseline="glass",
        baseline_std=0.001,
    )
    assert abs(result.thickness - 3) < 3 * result.thickness_std


def test_each_spectrum_has_its_own_thickness_and_all_have_one_index():
    nm = np.array([850, 33, 2410, 160])
    result = gauge(noisy(np.array([by_tmm(W, [(INDEX, x)]) for x in nm])))
    assert_right(result, nm, 2)
    assert not result.dn.any() and not result.dn_std.any()


def test_a_window_too_narrow_to_count_the_fringes_names_the_rival():
    narrow = np.linspace(628, 636, 40)
    result = gauge(
        noisy(by_tmm(narrow, [(2.02, 430)]), 0.003),
        "film 200-700 / Si",
        narrow,
        baseline=2.02,
        baseline_std=0.002,
    )
    rivals = [
        float(x) for x in result.settings["rival"].replace("a film of", "").replace("nm", "").split("or")
    ]
    assert not result.trusted[0] and "as well be" in result.reasons[0]
    # Each is half a wave from the truth, or its mirror image in a fringe.
    assert all(abs(by_tmm(narrow, [(2.02, x)]).mean() - result.spectra.mean()) < 0.02 for x in rivals)
    assert result.thickness_std > 15


def test_an_opaque_film_gives_no_thickness():
    result = gauge(noisy(by_tmm(W, [("Au", 300)])), baseline="Au")
    assert not result.trusted[0] and abs(result.thickness - 300) < 3 * result.thickness_std


def test_a_library_table_that_is_off_widens_the_bar_of_a_thin_film():
    spectrum = noisy(by_tmm(W, [(1.04 * rr.material("Si3N4").nk(W), 25)]))
    borrowed = gauge(spectrum, baseline="Si3N4")
    assert_right(borrowed, 25, 2.5)
    assert borrowed.thickness_std > gauge(spectrum, baseline="Si3N4", baseline_std=0.001).thickness_std


def test_a_table_that_is_a_tenth_off_is_corrected_by_the_fringes():
    """But for an n near 2, which cancels silicon's reflection: there the fringes' depth hardly changes."""
    assert_right(gauge(noisy(by_tmm(W, [(1.1 * rr.material("SiO2").nk(W), 410)])), baseline="SiO2"), 410, 12)


def test_the_wrong_material_is_doubted():
    assert not gauge(noisy(by_tmm(W, [("MoS2", 40)])), baseline="SiO2").trusted[0]


def test_the_share_of_a_porous_film_is_fitted_with_its_thickness():
    dense, air = rr.material("SiO2").nk(W) ** 2, 0.37
    linear = (2 - 3 * air) * dense + (3 * air - 1)
    spectrum = noisy(by_tmm(W, [(np.sqrt((linear + np.sqrt(linear**2 + 8 * dense)) / 4), 640)]))
    result = gauge(spectrum, baseline="bruggeman(SiO2, air, ?)", baseline_std=0.001)
    share = result.parameters["film share (air)"]
    assert_right(result, 640, 6)
    assert abs(share.value - air) < 3 * share.std < 0.06


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stack": None, "bare": 0.3 + 0 * W}, "needs a stack"),
        ({"stack": "film =100 / Si"}, "cannot be fixed"),
        ({"solvent": "water"}, "leave vary_index on"),
        ({"method": "network"}, "'hybrid' or 'physics'"),
        ({"time": [0, 1]}, "time must hold one number"),
        ({"time": [np.nan]}, "number of seconds"),
    ],
)
def test_what_cannot_be_done_is_refused(options, cause):
    with pytest.raises(rr.InputError, match=cause):
        gauge(0.3 + 0 * W, **options)


@pytest.mark.parametrize("nm", np.linspace(530, 1950, 6))
def test_no_wrong_fringe_is_trusted_in_a_narrow_window(nm):
    narrow = np.linspace(600, 650, 60)
    result = gauge(noisy(by_tmm(narrow, [("Si3N4", nm)])), "film 500-2000 / Si", narrow, baseline="Si3N4")
    assert not result.trusted[0] or abs(result.thickness - nm) < 3 * result.thickness_std


def test_later_spectra_keep_the_first_ones_free_scale():
    nm = np.array([300, 900, 34, 1500])
    assert_right(gauge(700 * noisy(np.array([by_tmm(W, [(INDEX, x)]) for x in nm])), free_scale=True), nm, 3)
