"""A film on a mirror of many stated layers, whose thicknesses are a little off."""

import numpy as np
import planted
import pytest
from planted import WAVELENGTH as W

import reflectornn as rr
from reflectornn.api.optics import sample_stack
from reflectornn.model.sample.slopes import DeepDifferences, Differences
from reflectornn.optics.transfer import Cone
from reflectornn.optics.view import View

PAIR = {"Ta2O5:Gao": 72.0, "SiO2": 105.0}


def mirror(pairs):
    return " / ".join([f"{name} {nm}" for name, nm in PAIR.items()] * pairs)


def on_a_mirror(pairs, rates, films):
    """The true thicknesses of the mirror, and the spectra of each film on it."""
    nm = np.tile(np.multiply(list(PAIR.values()), rates), pairs)
    nm *= np.random.default_rng(0).normal(1, 0.005, len(nm))
    layers = list(zip([*PAIR] * pairs, nm, strict=True))
    return nm, planted.noisy([planted.by_tmm(W, [*film, *layers]) for film in films])


def test_a_film_on_a_hundred_layers_is_trusted_and_right():
    truth = np.array([planted.film(x) for x in (0, 1)])
    nm, spectra = on_a_mirror(50, (1.04, 1.02), [[(x, 25)] for x in truth])
    result = rr.retrieve(W, spectra, stack=f"film 27 / {mirror(50)} / Si", baseline=truth[0], na=0)
    planted.assert_honest(result, truth)
    assert planted.error(result, truth) < 0.02 and result.thickness == pytest.approx(25, abs=0.5)
    layers = [x for name, x in result.parameters.items() if name.startswith("layer ") and "thickness" in name]
    assert np.mean([abs(x.value - own) < 2 * x.std for x, own in zip(layers, nm, strict=True)]) > 0.9
    assert result.parameters["layers 2 to 100 eps factor (Ta2O5:Gao)"].value == pytest.approx(1, abs=0.01)


def test_a_mirror_of_another_design_is_not_trusted():
    _, spectra = on_a_mirror(6, (1.4, 1.4), [[(planted.film(0), 25)]])
    result = rr.retrieve(W, spectra, stack=f"film 25 / {mirror(6)} / Si", baseline=planted.film(0), na=0)
    assert not result.trusted.any()


@pytest.mark.parametrize("view", [View("transmittance"), View("psi", 60), View("delta", 60)])
def test_one_pass_gives_the_derivatives_of_every_layer(view, monkeypatch):
    stack = sample_stack(f"film 25 / {mirror(20)} / glass; backside 0.5", W, view)
    given, places = (stack, stack.cone(0, 1), planted.film(0) ** 2), range(2, 41)
    plain = Differences(*given)
    expected = {at: (plain.by_eps(at), plain.by_nm(at)) for at in (2, 17, 40)}
    crossed, cross = [], Cone.cross
    monkeypatch.setattr(Cone, "cross", lambda *own: crossed.append(1) or cross(*own))
    deep = DeepDifferences(*given)
    found = {at: (deep.by_eps(at), deep.by_nm(at)) for at in places}
    assert len(crossed) < 8 * len(places)
    for at, slopes in expected.items():
        for own, other in zip(found[at], slopes, strict=True):
            assert own == pytest.approx(other, abs=1e-3 * abs(other).max())


def test_fringes_that_are_finer_than_a_pixel_are_averaged_over_it():
    fine, truth = np.add.outer(W, np.linspace(-0.6, 0.6, 5)).ravel(), planted.film(0)
    clean = rr.reflectance(fine, f"film 25 / {mirror(40)} / Si", planted.film(0, fine)).reshape(len(W), -1)
    options = {"stack": f"film 25 / {mirror(40)} / Si", "baseline": truth, "na": 0, "noise": 0.001}
    result = rr.retrieve(W, planted.noisy([clean.mean(1)]), **options)
    planted.assert_honest(result, truth[None])
    assert result.settings["unstated"] == "fringes that are finer than a pixel"
    assert result.thickness == pytest.approx(25, abs=0.3)


def test_a_baseline_that_is_corrected_under_such_fringes_is_doubted():
    stack = f"film 25 / {mirror(40)} / Si"
    spectra = planted.noisy([rr.reflectance(W, stack, planted.film(0))])
    result = rr.retrieve(W, spectra, stack=stack, baseline=planted.film(1.5), na=0, noise=0.001)
    assert "may only make up for fringes" in result.reasons[0]
