"""What a user did not notice is modelled, or inside the bands, or doubted with its likely cause."""

import numpy as np
import planted
import pytest
import tmm
from planted import WAVELENGTH as W
from planted import assert_honest, by_tmm, error, noisy

import reflectornn as rr
from reflectornn.retrieval.calibration import start
from reflectornn.simulation.heating import heat

OXIDE, SHEET = ("SiO2", 287), "film 0.65 / SiO2 287 / Si"
PROGRESS = np.linspace(0, 1, 6)
TRUTH = np.array([planted.film(x) for x in PROGRESS])


@pytest.fixture(scope="module")
def sheet():
    """A monolayer's clean spectra, and the bare one."""
    return np.array([by_tmm(W, [(nk, 0.65), OXIDE]) for nk in TRUTH]), by_tmm(W, [OXIDE])


def retrieved(clean, bare, stack=SHEET, **options):
    *spectra, bare = noisy([*clean, bare], 5e-4)
    return rr.retrieve(W, spectra, bare=bare, baseline=TRUTH[0], stack=stack, na=0, **options)


@pytest.mark.parametrize("stack", [SHEET, None])
def test_a_spot_that_creeps_off_the_flake(sheet, stack):
    (film, bare), off = sheet, 0.4 * PROGRESS
    result = retrieved(film + off[:, None] * (bare - film), bare, stack)
    assert_honest(result, TRUTH)
    assert error(result, TRUTH) < 0.015
    assert result.parameters["share off the film"].values == pytest.approx(off, abs=0.04)
    assert "off the film" in result.settings["unstated"]


def test_a_tracker_follows_a_creeping_spot_too(sheet):
    film, bare = sheet
    first, *later, bare = noisy([*film + 0.4 * PROGRESS[:, None] * (bare - film), bare], 5e-4)
    tracker = rr.Tracker(W, first, bare=bare, baseline=TRUTH[0], stack=SHEET, na=0)
    last = [tracker.update(spectrum) for spectrum in later][-1]
    assert last.trusted
    assert error(last, TRUTH[-1]) < 0.02


def test_one_frame_a_little_off_the_film():
    run = planted.run()
    spectra = run.spectra.copy()
    spectra[2] = 0.9 * spectra[2] + 0.1 * run.bare
    assert_honest(rr.retrieve(W, spectra, **run.stated), run.truth, or_doubted="off the film")


def test_a_jump_to_a_bilayer(sheet):
    film, bare = sheet
    result = retrieved([*film[:3], *(by_tmm(W, [(nk, 1.3), OXIDE]) for nk in TRUTH[3:])], bare)
    assert list(result.trusted) == [True] * 3 + [False] * 3
    assert_honest(result, TRUTH, or_doubted="thicker terrace")


def test_ice_on_a_monolayer(sheet):
    layers = zip(TRUTH, 10 * PROGRESS, strict=True)
    result = retrieved([by_tmm(W, [(1.31, ice), (nk, 0.65), OXIDE]) for nk, ice in layers], sheet[1])
    assert_honest(result, TRUTH)
    assert error(result, TRUTH) < 0.015
    assert result.parameters["ice"].values == pytest.approx(10 * PROGRESS, abs=0.8)


def test_stray_light_that_drifts(sheet):
    result = retrieved(sheet[0] + 0.012 * PROGRESS[:, None], sheet[1])
    assert_honest(result, TRUTH)
    assert error(result, TRUTH) < 0.015
    assert np.ptp(result.parameters["stray light"].values) == pytest.approx(0.012, abs=0.003)


def test_a_clean_run_is_not_suspected(sheet):
    result = retrieved(*sheet)
    assert_honest(result, TRUTH)
    assert result.settings["unstated"] is None
    assert "ice" not in result.parameters


@pytest.mark.parametrize("polarisation", ["s", "p"])
def test_oblique_light(polarisation):
    *clean, bare = (
        by_tmm(W, [*film, OXIDE], "Si", polarisation, 30) for film in [*([(nk, 25)] for nk in TRUTH[:3]), []]
    )
    result = retrieved(clean, bare, planted.STACK)
    assert_honest(result, TRUTH[:3])
    assert result.thickness == pytest.approx(25, abs=0.3)
    assert result.parameters["sine of the angle"].value == pytest.approx(0.5, abs=0.05)


def test_a_spread_of_thickness():
    index = 1.9 + 2e4 / W**2
    clean = np.mean([by_tmm(W, [(index, nm)]) for nm in np.linspace(360, 440, 9)], 0)
    result = rr.retrieve(W, noisy([clean]), stack="film 400 / Si", na=0)
    assert_honest(result, index)
    assert error(result, index) < 0.01
    assert result.parameters["spread of thickness"].value == pytest.approx(0.065, abs=0.01)


def on_a_slide(nk, nm):
    """With the back side of 1 mm of glass."""
    rows = zip(np.broadcast_to(nk, W.shape), W, strict=True)
    return np.array(
        [
            tmm.inc_tmm("s", [1, n, 1.5, 1], [np.inf, nm, 1e6, np.inf], list("icii"), 0, w)["R"]
            for n, w in rows
        ]
    )


def test_a_back_side_that_the_bare_spectrum_shows():
    result = retrieved([on_a_slide(nk, 25) for nk in TRUTH[:2]], on_a_slide(1.0, 0), "film 25 / 1.5")
    assert_honest(result, TRUTH[:2])
    assert result.parameters["back side"].value > 0.8


def test_a_back_side_that_a_contrast_hides_is_in_the_bands_unless_it_is_stated():
    contrast = (
        on_a_slide(TRUTH[0], 0.65) / on_a_slide(1.0, 0) - 1 + np.random.default_rng(0).normal(0, 1e-3, len(W))
    )
    unknown, stated = (
        rr.retrieve(W, contrast, quantity="contrast", stack=f"film 0.65 / 1.5{x}", na=0)
        for x in ("", "; backside 1")
    )
    for result in (unknown, stated):
        assert_honest(result, TRUTH[0], or_doubted="hardly constrain")
        peak = abs(W - 659).argmin()  # the lower exciton
        assert result.k[0, peak] > 2 * result.k[0, -1]
    assert stated.budget["rival solutions"] < unknown.budget["rival solutions"]
    assert unknown.settings["stack_checked"] is False


CONTRASTS = {
    "(R - R0) / R0": lambda r, r0: (r - r0) / r0,
    "(r0-r)/r0": lambda r, r0: (r0 - r) / r0,
    "(R \N{MINUS SIGN} R₀) / R": lambda r, r0: (r - r0) / r,
    "(R-R0)/(R+R0)": lambda r, r0: (r - r0) / (r + r0),
}


@pytest.mark.parametrize("name", CONTRASTS)
def test_each_contrast_by_its_name(name):
    run = planted.run(progress=(0, 0.25))
    contrast = CONTRASTS[name](run.spectra, run.bare)
    result = rr.retrieve(W, contrast, quantity=name, stack=planted.STACK, na=0, baseline=run.truth[0])
    assert_honest(result, run.truth)
    assert error(result, run.truth) < 0.003
    assert np.median(abs(result.fit - contrast)) < 0.02


@pytest.mark.parametrize("baseline", [TRUTH[0], None], ids=["baseline", "none"])
def test_a_contrast_of_the_other_sign_is_named(sheet, baseline):
    film, bare = noisy([sheet[0][0], sheet[1]], 2e-4)
    result = rr.retrieve(W, 1 - film / bare, quantity="contrast", stack=SHEET, na=0, baseline=baseline)
    assert not result.trusted.any()
    assert "fit far better as (R0-R)/R0" in result.reasons[0]


def test_the_other_sign_is_named_even_if_it_would_not_be_trusted_either(sheet, monkeypatch):
    monkeypatch.setattr(
        start, "first_doubts", lambda _, found, __: ["vague"] * (found.index.real.mean() > 3).item()
    )
    film, bare = noisy([sheet[0][0], sheet[1]], 2e-4)
    result = rr.retrieve(W, 1 - film / bare, quantity="contrast", stack=SHEET, na=0)
    assert "fit far better as (R0-R)/R0" in result.reasons[0]


def test_a_stack_that_needs_an_impossible_index_is_doubted():
    film, bare = noisy([by_tmm(W, [*x, OXIDE]) for x in ([(TRUTH[0], 3)], [])], 2e-4)
    result = rr.retrieve(W, film / bare, quantity="ratio", stack="film 0.4 / SiO2 287 / Si", na=0)
    assert not result.trusted.any()
    assert "no known material" in result.reasons[0]


def test_no_state_is_trusted_if_the_starting_one_is_not():
    truth = np.array([1.46 + 0 * W, 1.46 + 0.05j + 0 * W, 1.46 + 0.1j + 0 * W])
    *spectra, bare = noisy([by_tmm(W, [(nk, 10)], 1.46) for nk in [*truth, truth[0]]])
    result = rr.retrieve(W, spectra, bare=bare, baseline=1.46, stack="film =10 / 1.46; backside 0", na=0)
    assert all("hardly shows" in reason for reason in result.reasons)


def test_a_film_that_only_heats_is_given_no_mishap():
    truth = heat(rr.material("WSe2:Zotev-o"), np.linspace(20, 140, 5), W)
    for nm, oxide in ((15, 134), (15, 252), (11, 269), (41, 98)):
        *spectra, bare = noisy(
            [by_tmm(W, [*x, ("SiO2", oxide)]) for x in (*([(nk, nm)] for nk in truth), [])], 0.002
        )
        assert rr.retrieve(W, spectra, bare=bare, baseline=truth[0]).settings["unstated"] is None
