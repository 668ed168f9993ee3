"""Angles, transmittance, psi and delta, and thick layers, against `tmm`."""

import numpy as np
import pytest
import tmm
from hypothesis import given, settings
from hypothesis import strategies as st

import reflectornn as rr

W = np.array([420.0, 633.0, 910.0])
INDEX = st.builds(complex, st.floats(1.1, 4.5), st.just(0.0) | st.floats(0, 2))
THIN = st.tuples(INDEX, st.floats(1, 300))
THICK = st.tuples(st.builds(complex, st.floats(1.35, 3.5), st.floats(0, 3e-5)), st.floats(2e5, 2e6))
ANGLE = st.floats(1, 85)
seeded = settings(max_examples=40, derandomize=True, deadline=None)


def stack_of(layers, substrate, **settings):
    return rr.Stack([rr.Layer(*layer) for layer in layers], substrate, **settings)


def by_tmm(layers, substrate, angle, polarisation, above=1.0):
    indices, nm = [above, *(x for x, _ in layers), substrate], [np.inf, *(x for _, x in layers), np.inf]
    kinds = ["i" if x > 1e5 else "c" for x in nm]
    found = [tmm.inc_tmm(polarisation, indices, nm, kinds, np.radians(angle), w) for w in W]
    return np.array([[x["R"], x["T"]] for x in found]).T


@seeded
@given(st.lists(THIN | THICK, min_size=1, max_size=5), ANGLE, st.sampled_from("sp"))
def test_any_mix_of_thin_and_thick_layers_reflects_and_transmits_as_tmm_says(layers, angle, polarisation):
    light, stack = {"angle": angle, "polarisation": polarisation}, stack_of(layers, "air")
    expected = by_tmm(layers, 1.0, angle, polarisation)
    assert rr.reflectance(W, stack, **light) == pytest.approx(expected[0], abs=1e-10)
    assert rr.transmittance(W, stack, **light) == pytest.approx(expected[1], abs=1e-10)


@seeded
@given(st.lists(THIN, max_size=3), st.floats(0, 80))
def test_a_clear_substrate_is_a_slab_in_air_whatever_its_thickness(layers, angle):
    expected = np.mean([by_tmm([*layers, (1.5, 1e6)], 1.0, angle, x) for x in "sp"], 0)
    assert rr.reflectance(W, stack_of(layers, 1.5, backside=1), angle=angle) == pytest.approx(
        expected[0], abs=1e-10
    )
    assert rr.transmittance(W, stack_of(layers, 1.5), angle=angle) == pytest.approx(expected[1], abs=1e-10)


@seeded
@given(st.lists(THIN, max_size=4), INDEX, ANGLE, st.sampled_from([1.0, 1.05]))
def test_psi_and_delta_are_those_of_tmm_in_woollams_convention(layers, substrate, angle, above):
    indices, nm = [above, *(x for x, _ in layers), substrate], [np.inf, *(x for _, x in layers), np.inf]
    ratio = [np.divide(*(tmm.coh_tmm(x, indices, nm, np.radians(angle), w)["r"] for x in "ps")) for w in W]
    psi, delta = np.radians(rr.psi_delta(W, stack_of(layers, substrate, immersion=above), angle=angle))
    assert np.tan(psi) * np.exp(1j * delta) == pytest.approx(np.conj(ratio), abs=1e-10, rel=1e-10)


def test_native_oxide_has_the_delta_that_every_ellipsometrist_knows():
    psi, delta = rr.psi_delta([632.8], "SiO2 2 / Si", angle=70)
    assert (psi[0], delta[0]) == pytest.approx((10.5, 173.5), abs=0.3)


def test_psi_and_delta_of_a_slide_average_over_its_fringes():
    w, angle, sums = 600.0, np.radians(60), np.zeros(3, complex)
    period = w / (2 * np.sqrt(1.5**2 - np.sin(angle) ** 2))
    for nm in 1e6 + period * np.arange(32) / 32:
        s, p = (
            tmm.coh_tmm(x, [1, 2.2 + 0.1j, 1.5, 1], [np.inf, 70, nm, np.inf], angle, w)["r"] for x in "sp"
        )
        sums += [abs(s) ** 2, abs(p) ** 2, s * p.conjugate()]
    psi, delta = np.radians(rr.psi_delta([w], "2.2+0.1j 70 / 1.5; backside 1", angle=60))
    assert np.tan(psi[0]) ** 2 == pytest.approx(sums[1].real / sums[0].real, abs=1e-10)
    assert np.exp(1j * delta[0]) == pytest.approx(sums[2] / abs(sums[2]), abs=1e-10)


@pytest.mark.parametrize("polarisation", ["s", "p", None])
def test_a_tilted_cone_is_the_mean_over_its_pupil(polarisation):
    tilt, na, total, count = np.radians(50), 0.3, 0.0, 14
    axis, across = np.array([np.sin(tilt), 0, np.cos(tilt)]), np.array([np.cos(tilt), 0, -np.sin(tilt)])
    for radius in na * np.sqrt((np.arange(count) + 0.5) / count):
        for turn in 2 * np.pi * np.arange(count) / count:
            outward = np.cos(turn) * across + np.sin(turn) * np.array([0, 1, 0])
            ray, around = np.sqrt(1 - radius**2) * axis + radius * outward, np.cross(axis, outward)
            field = np.cos(turn) * around + np.sin(turn) * np.cross(around, ray)  # what was along y
            share = (field @ np.cross([0, 0, 1], ray)) ** 2 / (1 - ray[2] ** 2)
            share = {"s": share, "p": 1 - share, None: 0.5}[polarisation]
            s, p = (
                tmm.coh_tmm(x, [1, 2.0, 3.9], [np.inf, 120, np.inf], np.arccos(ray[2]), 600)["R"]
                for x in "sp"
            )
            total += (share * s + (1 - share) * p) / count**2
    found = rr.reflectance([600], "2.0 120 / 3.9", na=na, angle=50, polarisation=polarisation)
    assert found[0] == pytest.approx(total, abs=2e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rr.transmittance(W, "SiO2 90 / Si"), "opaque"),
        (lambda: rr.psi_delta(W, "SiO2 90 / Si", angle=0), "needs the angle"),
        (lambda: rr.reflectance(W, "SiO2 90 / Si", angle=90), "degrees from the normal"),
        (lambda: rr.reflectance(W, "SiO2 90 / Si", angle=30, polarisation="TE"), "polarisation must be"),
        (lambda: rr.reflectance(W, "SiO2 90 / Si", angle=70, na=0.5), "under the sample"),
    ],
)
def test_impossible_light_is_refused(call, words):
    with pytest.raises(rr.InputError, match=words):
        call()
