"""Flaws that are planted in spectra from `tmm` are found, and leave n and k right."""

import re

import numpy as np
import planted
import pytest
from planted import STACK, cover, error
from planted import WAVELENGTH as W
from scipy.ndimage import gaussian_filter1d

import reflectornn as rr
from reflectornn.cli import app

ACROSS = np.linspace(-1, 1, len(W))


def flawed(shift=0.0, blur=0.0, stray=0.0, colour=0.0, bend=0.0):
    """The spectra and then the bare one. `stray` and `colour` may have a row for each."""
    axis = W[0] + shift + (W[1] - W[0]) * np.arange(-10, len(W) + 10)  # a slit blurs past the ends too
    films = [[(planted.film(step, axis), 25)] for step in planted.PROGRESS] + [[]]
    light = np.array([planted.by_tmm(axis, [*film, ("SiO2", 287)]) for film in films])
    light = (gaussian_filter1d(light, blur / 2.355 / 1.506) if blur else light)[:, 10:-10] + stray
    light *= (1 + bend * (1 - light)) * (1 + colour)
    rng = np.random.default_rng(5)
    return light * rng.uniform(0.99, 1.01, (6, 1)) + rng.normal(0, 0.001, light.shape)


@pytest.mark.parametrize("stack", ["stated", "hidden"])
@pytest.mark.parametrize(
    ("flaws", "name", "value"),
    [
        ({"stray": 0.08 * (1 + 0.3 * ACROSS)}, "stray light", 0.08),
        ({"stray": -0.03}, "stray light", -0.03),
        ({"colour": 0.03 * ACROSS}, "colour tilt", 0.03),
        ({"shift": 1.5}, "wavelength shift", 1.5),
        ({"blur": 7.0}, "resolution", 7.0),
    ],
)
def test_a_flaw_is_measured(stack, flaws, name, value):
    run, (*spectra, bare) = planted.run(), flawed(**flaws)
    result = rr.retrieve(W, spectra, **{**getattr(run, stack), "bare": bare})
    found = result.parameters[name]
    assert result.trusted.all()
    assert abs(found.value - value) < 3 * found.std < abs(value)
    assert error(result, run.truth) < 0.005
    assert cover(result, run.truth) > 0.9
    assert abs(result.thickness - 25) < 3 * result.thickness_std < 2.5


def test_all_flaws_at_once_while_they_drift():
    time = np.c_[[0, 1, 2, 3, 4, 0]]
    stray, colour = 0.06 * (1 - 0.2 * ACROSS**2) + 0.001 * time, (0.015 + 0.002 * time) * np.sin(2 * ACROSS)
    run, (*spectra, bare) = planted.run(), flawed(0.6, 2.5, stray, colour, 0.015)
    result = rr.retrieve(W, spectra, **{**run.stated, "bare": bare})
    assert result.trusted.all()
    assert error(result, run.truth) < 0.01
    assert cover(result, run.truth) > 0.9


def test_a_flawless_instrument_is_found_to_be_so():
    run = planted.run()
    found = rr.retrieve(W, run.spectra, **run.stated).parameters
    assert abs(found["stray light"].value) < 0.002
    assert found["layer 2 thickness (SiO2:Malitson)"].value == pytest.approx(287, abs=0.5)
    assert "NA" not in found  # stated as 0, and so not fitted


@pytest.mark.parametrize("nm", [40, 110])
def test_a_clear_flake_does_not_absorb_where_the_lamp_fades(nm):
    stack, stray = f"film {nm} / SiO2 285 / Si", 0.05 + 0.5 / (1 + ((W - W[-1]) / 35) ** 2) ** 2
    own, bare = (rr.reflectance(W, stack, film, 0.4) + stray for film in (1.59, None))
    result = rr.retrieve(
        W, own / bare + np.random.default_rng(0).normal(0, 0.008, len(W)), stack=stack, quantity="ratio"
    )
    assert (result.settings["film"], result.trusted[0]) == ("clear", True)
    assert abs(result.n - 1.59).max() < 0.06
    assert result.k.max() < 1e-6


@pytest.mark.parametrize(("scale", "bare_scale"), [(3.1e4, None), (0.004, 87.0)])
def test_spectra_of_any_scale(scale, bare_scale):
    run = planted.run()
    options = {**run.stated, "bare": bare_scale and bare_scale * run.bare}
    result = rr.retrieve(W, scale * run.spectra, free_scale=True, **options)
    assert result.trusted.all()
    assert error(result, run.truth) < 0.005
    assert result.fit == pytest.approx(scale * run.spectra, abs=0.005 * scale)


def test_a_clear_film_from_a_spectrum_of_any_scale():
    spectrum = 5200 * (planted.by_tmm(W, [("SiO2", 755)]) + np.random.default_rng(0).normal(0, 0.001, len(W)))
    result = rr.retrieve(W, spectrum, stack="film 700 / Si", na=0, free_scale=True)
    assert result.trusted.all()
    assert error(result, rr.material("SiO2").nk(W)) < 0.015


def test_a_scale_must_be_said_to_be_free_and_needs_a_stack():
    run = planted.run()
    with pytest.raises(rr.InputError, match="free_scale"):
        rr.retrieve(W, 900 * run.spectra, baseline=run.truth[0], stack=STACK)
    with pytest.raises(rr.InputError, match="needs a stated stack"):
        rr.retrieve(W, run.spectra, free_scale=True, **run.hidden)


@pytest.mark.usefixtures("unrendered")
def test_what_was_fitted_is_printed_reported_and_saved(tmp_path, capsys):
    *spectra, bare = flawed(stray=0.07)
    np.savetxt(tmp_path / "series.csv", np.c_[W, np.transpose(spectra)], delimiter=",")
    np.savetxt(tmp_path / "bare.csv", np.c_[W, bare], delimiter=",")
    np.savetxt(tmp_path / "nk.txt", np.c_[W, planted.film(0).real, planted.film(0).imag], header="nm n k")
    (tmp_path / "run.toml").write_text(
        "series = 'series.csv'\nbare = 'bare.csv'\nbaseline = 'nk.txt'\n"
        "stack = 'film 10-60 / SiO2 =287 / Si'\nnoise = 0.001"
    )
    app(
        ["retrieve", str(tmp_path / "run.toml"), "--na", "0", "--dispersion", "gapped"], standalone_mode=False
    )
    result, printed = rr.load(tmp_path / "results"), capsys.readouterr().out
    stray, lines = (
        result.parameters["stray light"],
        [x for name, x in result.parameters.items() if re.fullmatch(r"line \d energy", name)],
    )
    lowest = min(lines, key=lambda x: abs(x.value - 1.88))
    assert stray.value == pytest.approx(0.07, abs=0.004)
    assert lowest.unit == "eV"
    assert lowest.values == pytest.approx(1.88 - 0.04 * np.array(planted.PROGRESS), abs=0.01)
    assert repr(stray)[len("Parameter(") : -1] in printed
    assert repr(stray)[len("Parameter(") : -1] in (tmp_path / "results" / "report.html").read_text("utf-8")
    assert [layer.nm for layer in result.stack.layers] == [(10, 60), (287, 287)]
    assert (result.settings["dispersion"], result.noise[0, 0]) == ("gapped", 0.001)
    total = np.sqrt(sum(term**2 for term in result.budget.values()))
    assert total == pytest.approx(np.sqrt(np.mean(result.n_std**2 + result.k_std**2, 1)), rel=0.01)
