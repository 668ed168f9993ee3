"""The forecast of what to measure next, against retrievals of simulated runs."""

import numpy as np
import pytest

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.simulation.instrument import MICROSCOPE, measure_flawed

W, FILM, WAFER = np.linspace(420, 780, 200), "SnSe2:Ermolaev", "SiO2 285 / Si"


def deviation(result):
    return np.linalg.norm([result.n_std[0], result.k_std[0]]) / np.linalg.norm([result.n[0], result.k[0]])


def test_the_forecast_comes_true(tmp_path, capsys):
    forecast = rr.plan(f"film 20 / {WAFER}", FILM, window=(420, 780), na=0.3)
    thicker = next(x for x in forecast.additions if x.kind == "thickness")
    thicknesses = (20, float(thicker.words.split()[-2]))
    clean = [rr.reflectance(W, f"film {x} / {WAFER}", FILM, 0.3) for x in thicknesses]
    clean = np.array([*clean, rr.reflectance(W, WAFER, na=0.3)])
    *spectra, bare = measure_flawed(clean, W, np.zeros(3), np.random.default_rng(1), MICROSCOPE)
    channels = [
        rr.Channel(W, spectrum, stack=f"film {1.05 * nm} / {WAFER}", bare=bare, na=0.3)
        for nm, spectrum in zip(thicknesses, spectra, strict=True)
    ]
    alone, both = rr.retrieve_joint(channels[:1]), rr.retrieve_joint(channels)
    assert 0.5 < deviation(alone) / forecast.deviation < 2
    assert 0.5 < deviation(both) / thicker.deviation < 2
    assert deviation(both) < deviation(alone) / 2

    rr.save(alone, tmp_path, report=True)
    assert "What to measure next" in (tmp_path / "report.html").read_text(encoding="utf-8")
    app(["plan", str(tmp_path)], standalone_mode=False)
    assert f"{deviation(alone):.1%}  as it is" in capsys.readouterr().out


def test_transmittance_is_advised_for_a_film_on_glass(capsys):
    words = ["plan", "--stack", "film 80 / glass", "--material", "CdTe:Treharne", "--range", "450-750"]
    app([*words, "--angle", "8", "--no-bare"], standalone_mode=False)
    shares = {
        x.split("%")[1].strip(): float(x.split("%")[0]) for x in capsys.readouterr().out.splitlines()[1:]
    }
    assert shares["with its transmittance"] < shares["as it is"] / 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": (800, 400)}, "shorter first"),
        ({"quantity": "psi"}, "needs the angle"),
        ({"noise": -1}, "above 0"),
    ],
)
def test_an_impossible_plan_is_refused(options, words):
    with pytest.raises(rr.InputError, match=words):
        rr.plan(f"film 20 / {WAFER}", FILM, **options)
