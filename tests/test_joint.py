"""Joint retrievals of planted films. The spectra come from `tmm`."""

from dataclasses import replace
from functools import cache

import numpy as np
import planted
import pytest
import tmm

import reflectornn as rr
from reflectornn.api.channel_set import ChannelSet
from reflectornn.api.options import Options
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.retrieval.joint.looks import joined
from reflectornn.study.evaluation import score
from reflectornn.study.joint_suites import r_and_t
from reflectornn.study.splits import TUNING

W, WIDER = np.linspace(420, 780, 150), np.linspace(380, 900, 110)


def noisy(clean, size=0.001):
    clean = np.asarray(clean)
    return clean + np.random.default_rng(list(clean.tobytes()[:16])).normal(0, size, clean.shape)


def on_oxide(nm, progress=0.0, wavelength=W, film=planted.film, **light):
    return planted.by_tmm(wavelength, [(film(progress, wavelength), nm), ("SiO2", 287)], **light)


def on_glass(nm, progress=0.0):
    """R and T of a slide."""
    found = [
        tmm.inc_tmm("s", [1, nk, 1.52, 1], [np.inf, nm, 1e6, np.inf], list("icii"), 0, w)
        for nk, w in zip(planted.film(progress, W), W, strict=True)
    ]
    return np.array([[x["R"], x["T"]] for x in found]).T


@cache
def psi_and_delta(nm, angle):
    media = np.c_[
        np.ones(len(WIDER)), planted.film(0, WIDER), *(rr.material(x).nk(WIDER) for x in ("SiO2", "Si"))
    ]
    each = [(n, [np.inf, nm, 287, np.inf], np.radians(angle), w) for n, w in zip(media, WIDER, strict=True)]
    s, p = (np.array([tmm.coh_tmm(x, *one)["r"] for one in each]) for x in "sp")
    return noisy(np.degrees(np.arctan(abs(p / s))), 0.03), noisy(-np.degrees(np.angle(p / s)), 0.15) % 360


def terrace(nm, stated, spectra=None, **keywords):
    return rr.Channel(
        W,
        noisy(on_oxide(nm) if spectra is None else spectra),
        stack=f"film {stated} / SiO2 285 / Si",
        na=0,
        **keywords,
    )


def assert_right(result, truth, within=0.015):
    error, stated = result.n + 1j * result.k - truth, result.n_std + 1j * result.k_std
    assert result.trusted.all(), result.reasons
    assert np.linalg.norm(error) < within * np.linalg.norm(truth)
    assert np.linalg.norm(error) < 2.5 * np.linalg.norm(stated) < 5 * within * np.linalg.norm(truth)


@cache
def terraces():
    series = [on_oxide(25, x) for x in (0, 0.5, 1)]
    channels = [terrace(25, "20-30", series), terrace(9, 10), terrace(60, "50-75")]
    return channels, rr.retrieve_joint(channels, stimulus=[20, 80, 140])


def test_cold_terraces_fix_the_start_of_a_series():
    channels, result = terraces()
    assert_right(result, np.array([planted.film(x, W) for x in (0, 0.5, 1)]))
    assert [x.thickness for x in result.channels] == pytest.approx([25, 9, 60], rel=0.015)
    for given, found in zip(channels, result.channels, strict=True):
        assert found.fit == pytest.approx(np.atleast_2d(given.spectra), abs=0.005)
        assert not found.disagreement
    assert result.parameters["channel 3 layer 2 thickness (SiO2:Malitson)"].value == pytest.approx(
        287, abs=1.5
    )


def test_a_joint_result_is_a_baseline_with_its_bands():
    channels, joint = terraces()
    later = rr.retrieve(W, channels[0].spectra, stack=channels[0].stack, na=0, baseline=joint)
    assert_right(later, np.array([planted.film(x, W) for x in (0, 0.5, 1)]))
    assert later.baseline_std == pytest.approx(joint.n_std[0] + 1j * joint.k_std[0])
    with pytest.raises(rr.InputError, match="not trusted"):
        rr.Tracker(
            W,
            channels[0].spectra[0],
            stack=channels[0].stack,
            baseline=replace(joint, trusted=~joint.trusted),
        )


def test_r_and_t_are_followed_together_from_any_state():
    reflected, passed = noisy([on_glass(60, x) for x in (0, 0.5, 1)]).swapaxes(0, 1)
    channels = [
        rr.Channel(W, reflected, sample="a", stack="film 45-70 / 1.52", na=0),  # its back side is not stated
        rr.Channel(W, passed, sample="a", quantity="transmittance"),
    ]
    result = rr.retrieve_joint(channels, baseline_state=1)
    assert_right(result, np.array([planted.film(x, W) for x in (0, 0.5, 1)]), 0.025)
    assert result.channels[1].fit == pytest.approx(passed, abs=0.005)
    assert result.channels[1].thicknesses == pytest.approx(result.thicknesses)


def ellipsometer(change=lambda delta: delta):
    psi, delta = psi_and_delta(25, 65)
    light = {"sample": "a", "stack": "film 20-30 / SiO2 285 / Si", "angle": 65}
    return [
        rr.Channel(WIDER, change(delta), quantity="delta", **light),
        rr.Channel(WIDER, psi, quantity="psi", **light),
    ]


def test_the_result_is_on_the_first_channels_wavelengths_whichever_holds_the_series():
    series = terrace(25, "20-30", [on_oxide(25, x) for x in (0, 0.5)], sample="a")
    result = rr.retrieve_joint([*ellipsometer(lambda delta: delta - 360 * (delta > 180)), series])
    assert np.array_equal(result.wavelength, WIDER[(W[0] <= WIDER) & (W[-1] >= WIDER)])
    assert_right(result, np.array([planted.film(x, result.wavelength) for x in (0, 0.5)]))
    assert np.median(abs(result.channels[0].fit - result.channels[0].spectra)) < 0.2


def test_a_delta_of_the_opposite_sign_is_named():
    with pytest.raises(rr.InputError, match="360 - delta"):
        rr.retrieve_joint(ellipsometer(lambda delta: 360 - delta), dispersion="gapped")


def clear(_, wavelength):
    return 1.58 + 0.004 / (wavelength / 1000) ** 2 + 0j


def flakes(thicknesses):
    return [terrace(x, round(1.05 * x), on_oxide(x, film=clear)) for x in thicknesses]


@pytest.mark.parametrize(("count", "trusted"), [(2, False), (9, True)])
def test_a_channel_that_disagrees_is_named_and_many_others_outvote_it(count, trusted):
    channels = flakes(np.linspace(30, 170, count))
    channels.insert(
        1, terrace(100, 100, planted.by_tmm(W, [(clear(0, W), 100), (2.6 + 0.5j, 12), ("SiO2", 287)]))
    )
    result = rr.retrieve_joint(channels, dispersion="clear")
    assert result.channels[1].disagreement
    assert result.trusted[0] == trusted
    if trusted:
        assert sum(bool(x.disagreement) for x in result.channels) == 1
        assert_right(result, clear(0, W)[None], 0.01)
    else:
        assert "Channel 2" in result.reasons[0]


def test_the_channels_correct_a_borrowed_baseline():
    result = rr.retrieve_joint(flakes([40, 90, 150]), baseline=1.52)
    assert_right(result, clear(0, W)[None], 0.01)


@pytest.mark.parametrize(("nm", "stated"), [(2100, 2000), (900, "?")])
def test_a_thick_film_that_absorbs_in_the_blue_keeps_count_of_its_fringes(nm, stated):
    axis, film, real = np.linspace(450, 800, 300), "As2S3:Synowicki", f"film {nm} / glass; backside 1"
    about = {"sample": "a", "stack": f"film {stated} / glass; backside 1", "na": 0}
    channels = [
        rr.Channel(axis, noisy(getattr(rr, x)(axis, real, film)), quantity=x, **about)
        for x in ("reflectance", "transmittance")
    ]
    result = rr.retrieve_joint(channels)
    assert_right(result, rr.material(film).nk(axis)[None], 0.01)
    assert result.thickness == pytest.approx(nm, rel=0.01)


def test_a_thin_metal_trades_its_thickness_for_its_index_within_the_bands():
    case = r_and_t(replace(TUNING, coatings=(("Cr:Johnson", 10, 38),)), 0)
    found = score(case, rr.retrieve_joint(case.channels))
    assert not found["misled"]
    assert found["width"] > 1 / 2.5


def test_channels_that_are_alike_say_no_more_than_one():
    result = rr.retrieve_joint([terrace(25, 24), terrace(26, 27)])
    assert not result.trusted[0] and "Add a channel" in result.reasons[0]


def test_a_bare_spectrum_counts_once_however_many_channels_have_it():
    bare = noisy(planted.by_tmm(W, [("SiO2", 287)]))
    stated = ChannelSet([replace(x, bare=bare) for x in flakes([40, 90])], Options(method="physics"), 0)
    measurement = joined(stated.looks, W, stated.looks[0].alone.model.film)
    assert list(measurement.frame) == ["spectrum", "bare", "channel 2 spectrum"]
    assert sum("layer 2 thickness" in name for name in measurement.model.layout.places) == 1


def test_the_derivatives_of_every_kind_of_channel_match_differences():
    slide = {"sample": "b", "stack": "roughness 2 / film 60 / 1.52+1e-5j 1000000 / air"}
    channels = [
        terrace(25, "20-30", sample="a"),
        *ellipsometer(),
        rr.Channel(WIDER[::2], noisy(WIDER[::2] / 3000), angle=50, polarisation="p", na=0.1, **slide),
        rr.Channel(W, noisy(on_glass(60)[1]), quantity="transmittance", **slide),
    ]
    stated = ChannelSet(channels, Options(method="physics"), 0)
    setup = stated.film_setup()
    film = Film(setup.energy, [Clear(setup.energy), setup.free_form(40)], 1 + 2j)
    problem = joined(stated.looks, setup.wavelength, film)
    layout, rng = problem.model.layout, np.random.default_rng(0)
    vector = layout.mean + rng.normal(0, 0.003, layout.size)
    trial = problem(layout.at(vector))
    jacobian, (rows, own) = np.zeros((len(trial.residual), layout.size)), trial.jacobian()
    jacobian[rows] = own
    for rows, columns, piece in trial.pieces():
        jacobian[rows, columns] = piece
    for name, place in layout.places.items():
        way = np.zeros(layout.size)
        way[place] = rng.normal(size=place.stop - place.start)
        low, high = (problem(layout.at(vector + x * way)).residual for x in (-1e-6, 1e-6))
        slope = (low - high) / 2e-6
        assert jacobian @ way == pytest.approx(slope, abs=2e-3 * abs(slope).max() + 1e-7), name


@pytest.mark.parametrize(
    ("light", "spectrum"),
    [
        ({"stack": "film 60 / 1.52", "quantity": "transmittance"}, lambda x: on_glass(60, x)[1]),
        (
            {"stack": planted.STACK, "angle": 55, "polarisation": "p"},
            lambda x: on_oxide(25, x, polarisation="p", degrees=55),
        ),
    ],
)
def test_one_series_may_be_of_transmittance_or_at_an_angle(light, spectrum):
    spectra, truth = (
        noisy([spectrum(x) for x in (0, 0.4, 0.8)]),
        np.array([planted.film(x, W) for x in (0, 0.4, 0.8)]),
    )
    assert_right(rr.retrieve(W, spectra, baseline=truth[0], **light), truth, 0.01)
    state = rr.Tracker(W, spectra[0], baseline=truth[0], **light).update(spectra[1])
    assert state.trusted and state.n + 1j * state.k == pytest.approx(truth[1], abs=0.08)


FLAT = np.full(len(W), 0.3)
STATED = {"stack": "film 25 / SiO2 285 / Si"}


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (rr.Channel(W + 500, FLAT, **STATED), "no wavelengths in common"),
        (rr.Channel(W, [FLAT] * 2, **STATED), "has 2 states, but channel 1 .* has 3"),
        (rr.Channel(W, FLAT, quantity="transmittance", **STATED), r"Channel 2 \(T\).* opaque"),
        (rr.Channel(W, FLAT, quantity="transmittance", stack="film 25 / Si 500000 / air"), "opaque"),
        (rr.Channel(W, 100 * FLAT, quantity="psi", **STATED), "psi needs the angle"),
        (rr.Channel(W, 500 * FLAT, quantity="psi", angle=70, **STATED), "swapped"),
        (rr.Channel(W, FLAT), "needs a stack"),
        (
            rr.Channel(W, FLAT, sample="a", stack="film 25 / SiO2 90 / Si"),
            "one sample, but their stacks differ",
        ),
        ((W, FLAT), "must be a list of Channel"),
    ],
)
def test_channels_that_cannot_go_together_are_refused(other, words):
    with pytest.raises(rr.InputError, match=words):
        rr.retrieve_joint([rr.Channel(W, [FLAT] * 3, sample="a", **STATED), other])
