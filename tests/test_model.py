"""The forward model: its values against closed forms, and its Jacobian against differences."""

import numpy as np
import planted
import pytest
from planted import WAVELENGTH as W

import reflectornn as rr
from reflectornn.api.inputs import Run
from reflectornn.api.options import Options
from reflectornn.estimation.parameters import Layout
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion.carriers import Carriers
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.lines import Lines
from reflectornn.model.instrument.signal import Signal
from reflectornn.model.sample.hidden import HiddenStack
from reflectornn.model.sample.omissions import Capped, Uneven
from reflectornn.model.sample.settled import SettledStack
from reflectornn.model.sample.spot import Spot
from reflectornn.model.sample.stated import StatedStack

EVERYTHING = (
    "roughness 2 / film 10-30 uniaxial 2.6 / roughness 1 / hBN 40 uniaxial / SiO2 =20 / glass; "
    "backside 0.6; resolution 6"
)
MIXED = (
    "bruggeman(TiO2, air, ?) 30 / roughness 2 / film 20 / roughness 3 / "
    "maxwell-garnett(bruggeman(SiO2, air, 0.2), bruggeman(Au, Ag, ?), 0.02-0.1) 60 / roughness 4 / "
    "bruggeman(glass, air, 0.3)"
)
MIRROR, OBLIQUE = " / ".join(["Ta2O5:Gao 70 / SiO2 100"] * 4), {"angle": 50, "na": 0}
LINES = np.array([1.5, 0.2, 0.7, -2, 0.5, 2.5, 1.1, -0.5, -1])


OMISSIONS = {
    "cap": lambda stated: under_a_spot(Capped(stated)),
    "back side": lambda x: x.but(back_side=True),
    "spread": Uneven,
    "oblique": lambda stated: stated.but(tilted=True),
}


def under_a_spot(sample):
    layout = Layout(sample.blocks)
    return Spot(sample, layout.at(layout.mean))


def measurement(sample, terms, stack=planted.STACK, na=0.5, gap=0.0, **options):
    run = Run(W, True, Options(stack=stack, na=na, method="physics", **options))
    setup, eps = run.setup, planted.film(0) ** 2
    known = {
        "lines": Lines(setup.energy, LINES, True),
        "clear": Clear(setup.energy),
        "carriers": Carriers(setup.energy),
        "splines": setup.free_form(20),
    }
    film = Film(setup.energy, [known[name] for name in terms], 0.0 if terms else eps, gap=gap)
    frame = run.frame(planted.run().spectra[0], planted.run().bare, True)
    around = StatedStack(setup.stack, na, eps) if sample != "hidden" else HiddenStack(W, focused=True)
    around = {**OMISSIONS, "spot": under_a_spot, "hidden": under_a_spot}.get(sample, lambda x: x)(around)
    found = setup.measurement(frame, around, film)
    if sample == "settled":
        found = setup.measurement(
            frame, SettledStack(around, found.model.layout.at(found.model.layout.mean)), film
        )
    return found


@pytest.mark.parametrize(
    ("sample", "terms", "options"),
    [
        ("stated", ["lines", "splines"], {"stack": EVERYTHING, "na": 0.6}),
        ("stated", ["clear"], {"quantity": "ratio"}),
        ("stated", ["lines", "carriers"], {"free_scale": True, "na": 0, "gap": 1.9}),
        ("stated", ["clear"], {"stack": "hBN 10 / film 300 / SiO2 50-400 / Si", "na": None}),
        ("stated", [], {"stack": MIXED, "na": 0.3}),
        ("stated", [], {"stack": f"{MIXED}; backside 0.5", "na": 0}),
        ("stated", [], {"stack": f"film 20 / {MIRROR} / Si", "na": 0.2}),
        ("stated", [], {"stack": f"{MIRROR} / film 20 / {MIRROR} / glass; backside 0.5", "na": 0}),
        ("stated", [], {"stack": f"film 20 / {MIRROR} / glass", "quantity": "transmittance", "na": 0.1}),
        ("stated", [], {"stack": f"film 20 / {MIRROR} / glass 1e6 / hBN 40 uniaxial / Si", **OBLIQUE}),
        ("hidden", ["lines"], {}),
        ("spot", ["lines"], {"quantity": "ratio"}),
        ("cap", ["lines"], {}),
        ("back side", ["lines"], {"stack": "film 20 / hBN 30 / glass"}),
        ("spread", ["clear"], {"stack": "film 300 / Si"}),
        ("oblique", ["lines"], {}),
        ("settled", ["lines"], {"stack": EVERYTHING, "quantity": "contrast"}),
    ],
)
def test_the_jacobian_matches_differences(sample, terms, options):
    problem = measurement(sample, terms, **options)
    layout = problem.model.layout
    vector = layout.mean + np.random.default_rng(0).normal(0, 0.01, layout.size)
    vector[layout.places["wavelength shift"]], vector[layout.places["resolution"]] = 1.1, 5.0
    rows, jacobian = problem(layout.at(vector)).jacobian()
    spectra = rows < 2 * len(W)
    for name, place in layout.places.items():
        for at in range(place.start, place.stop, 1 + (place.stop - place.start) // 10):
            low, high = (
                problem(layout.at(vector + x * np.eye(layout.size)[at])).residual for x in (-1e-6, 1e-6)
            )
            slope = (low - high)[: 2 * len(W)] / 2e-6
            assert jacobian[spectra, at] == pytest.approx(slope, abs=1e-3 * abs(slope).max() + 1e-7), name


def test_an_ideal_instrument_gives_the_reflectance_of_tmm():
    problem = measurement("stated", [], na=0)
    point = problem.model.layout.at(problem.model.layout.mean)
    for channel, film in ((SPECTRUM, [(planted.film(0), 25)]), (BARE, [])):
        assert problem.signal(point, channel=channel).values == pytest.approx(
            planted.by_tmm(W, [*film, ("SiO2", 287)]), abs=1e-10
        )


@pytest.mark.parametrize("quantity", ["reflectance", "ratio"])
def test_stray_light_and_gain_act_as_the_manual_says(quantity):
    problem = measurement("stated", [], na=0, quantity=quantity)
    layout = problem.model.layout
    point = layout.at(layout.vector({"stray light": [0.06], "gain": [np.log(1.1)]}))
    own, bare = (rr.reflectance(W, planted.STACK, film) + 0.06 for film in (planted.film(0), None))
    assert problem.signal(point).values == pytest.approx(1.1 * own / (bare if quantity == "ratio" else 1))


@pytest.mark.parametrize(("shift", "variance"), [(0.4, 0), (-2.2, 0.5), (0, 9), (3.3, 30)])
def test_the_spectrometer_shifts_and_blurs_a_sine(shift, variance):
    model, wave = measurement("stated", []).model, 2 * np.pi / 60
    point = model.layout.at(model.layout.vector({"wavelength shift": [shift], "resolution": [variance]}))
    seen = model.instrument.spectrometer(point, Signal(np.sin(wave * W), 0 * W, None)).values
    expected = np.exp(-variance * wave**2 / 2) * np.sin(wave * (W + shift))
    assert seen[20:-20] == pytest.approx(expected[20:-20], abs=2e-3)
