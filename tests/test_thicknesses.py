"""Nominal, ranged and fixed thicknesses, and those of a hidden stack."""

import numpy as np
import planted
import pytest
from planted import WAVELENGTH as W
from planted import error

import reflectornn as rr
from reflectornn.api.stack_text import parse_stack


def measured(name, nm, oxide=285):
    clean = [planted.by_tmm(W, [*film, ("SiO2", oxide)]) for film in ([(name, nm)], [])]
    return clean + np.random.default_rng(2).normal(0, 0.001, (2, len(W)))


@pytest.mark.parametrize(
    ("text", "nm"),
    [
        ("film 10-60", (10, 60)),
        ("film 10 - 60 nm", (10, 60)),
        ("film 0,5\u20131,5", (0.5, 1.5)),
        ("film 10 to 60", (10, 60)),
        ("film =285", (285, 285)),
        ("film = 285 nm", (285, 285)),
        ("film ?", (0, 10_000)),
        ("film 1e-1", 0.1),
        ("MoS2:Hsu-1L 3", 3),
        ("1.46 80-90", (80, 90)),
    ],
)
@pytest.mark.parametrize("slash", [" / ", "/"])
def test_thicknesses_as_text(text, nm, slash):
    if slash == "/" and "e-" in text:
        slash = " / "
    assert parse_stack(f"{text}{slash}Si").layers[0].nm == nm


@pytest.mark.parametrize("nm", [(60, 10), (-1, 5), (1, 2, 3), (1, np.inf), (0, 1e9), "?"])
def test_an_impossible_range_is_refused(nm):
    with pytest.raises(rr.InputError, match="thickness"):
        rr.Film(nm)


def test_the_forward_model_takes_a_fixed_thickness_but_no_range():
    assert rr.reflectance(W, "SiO2 =90 / Si") == pytest.approx(planted.by_tmm(W, [("SiO2", 90)]))
    with pytest.raises(rr.InputError, match="not a range"):
        rr.reflectance(W, "SiO2 80-100 / Si")


def test_the_answer_and_its_bar_do_not_depend_on_the_guess():
    spectrum, bare = measured("Si3N4", 1500, 1000)
    stacks = ["film 1275 / SiO2 1150", "film 1500 / SiO2 1000", "film 1725 / SiO2 850", "film ? / SiO2 ?"]
    results = [rr.retrieve(W, spectrum, bare=bare, baseline="Si3N4", stack=f"{x} / Si", na=0) for x in stacks]
    for result in results:
        assert result.trusted.all()
        assert abs(result.thickness - 1500) < 3 * result.thickness_std < 6
        assert result.thickness == pytest.approx(results[1].thickness, abs=result.thickness_std)
        assert result.thickness_std == pytest.approx(results[1].thickness_std, rel=0.3)


def test_two_layers_are_found_with_no_bare_spectrum():
    result = rr.retrieve(
        W, measured("TiO2", 620, 900)[0], baseline="TiO2", stack="film 540 / SiO2 300-1500 / Si", na=0
    )
    assert result.trusted.all()
    assert result.thickness == pytest.approx(620, abs=2)
    assert result.parameters["layer 2 thickness (SiO2:Malitson)"].value == pytest.approx(900, abs=4)


def test_an_absorbing_film_with_no_baseline_is_found_in_a_range():
    run = planted.run()
    result = rr.retrieve(W, run.spectra, bare=run.bare, stack="film 10-60 / SiO2 287 / Si", na=0)
    assert abs(result.thickness - 25) < 3 * result.thickness_std
    assert planted.cover(result, run.truth) > 0.9
    assert error(result, run.truth) < 0.15


def test_a_range_holds_in_every_state_and_one_that_misses_is_doubted():
    run = planted.run()
    result = rr.retrieve(W, run.spectra, **{**run.stated, "stack": "film 10-18 / SiO2 287 / Si"})
    assert result.thicknesses.max() <= 18
    assert not result.trusted.any()


def test_a_fixed_thickness_stays():
    run = planted.run()
    result = rr.retrieve(W, run.spectra, **{**run.stated, "stack": "film =25 / SiO2 =287 / Si"})
    assert (set(result.thicknesses), set(result.thicknesses_std)) == ({25}, {0})
    assert not any("thickness" in name for name in result.parameters)
    assert error(result, run.truth) < 0.002


def test_a_monolayer_with_no_baseline_keeps_its_stated_thickness():
    run = planted.run(nm=1.2)
    result = rr.retrieve(W, run.spectra[:3], bare=run.bare, stack="film 0.65 / SiO2 287 / Si", na=0)
    assert set(result.thicknesses) == {0.65}
    assert (0.65 * result.eps.imag).max() == pytest.approx((1.2 * (run.truth[:3] ** 2).imag).max(), rel=0.2)


@pytest.mark.parametrize(
    ("name", "nm"), [("PMMA", 400), ("hBN", 700), ("WS2", 400), ("TiO2", 1000), ("PMMA", 2200)]
)
@pytest.mark.parametrize("method", ["hybrid", "physics"])
def test_a_hidden_stack_finds_a_thick_film(name, nm, method):
    spectrum, bare = measured(name, nm)
    result = rr.retrieve(W, spectrum, bare=bare, baseline=rr.material(name).nk(W), method=method, na=0)
    assert result.trusted.all()
    assert abs(result.thickness - nm) < 3 * result.thickness_std < 0.02 * nm


def test_a_hidden_stack_says_when_a_film_is_too_thick():
    spectrum, bare = measured("PMMA", 9000)
    assert not rr.retrieve(W, spectrum, bare=bare, baseline="PMMA").trusted.any()
