"""When an assumption breaks, a state is either right within its bands or not trusted."""

import numpy as np
import planted
import pytest
from planted import WAVELENGTH, cover, error

import reflectornn as rr


@pytest.fixture
def run():
    return planted.run()


@pytest.mark.parametrize("method", ["hybrid", "network"])
@pytest.mark.parametrize(
    ("fault", "reason"), [("blocked", "blocked"), ("slipped", "slip off"), ("missing", "missing")]
)
def test_a_bad_frame_is_named_and_spoils_no_other(run, method, fault, reason):
    spectra = run.spectra.copy()
    spectra[2] = {
        "blocked": np.random.default_rng(0).normal(0, 0.001, 240),
        "slipped": run.bare,
        "missing": np.nan,
    }[fault]
    result = rr.retrieve(WAVELENGTH, spectra, method=method, **run.hidden)
    without = rr.retrieve(WAVELENGTH, np.delete(spectra, 2, 0), method=method, **run.hidden)
    assert list(result.trusted) == [True, True, False, True, True]
    assert reason in result.reasons[2]
    assert np.delete(result.n, 2, 0) == pytest.approx(without.n)


def test_a_lamp_jump_is_not_read_as_a_change(run):
    result = rr.retrieve(WAVELENGTH, run.spectra * np.c_[[1, 1, 1.35, 1, 1]], **run.hidden)
    assert error(result, run.truth) < 0.002


def test_a_bare_spectrum_for_each_state_takes_out_a_drifting_lamp(run):
    colour = 1 + 0.01 * np.arange(5)[:, None] * np.linspace(-1, 1, 240)
    noise = np.random.default_rng(0).normal(0, 0.001, colour.shape)
    result = rr.retrieve(
        WAVELENGTH, run.spectra * colour, bare=run.bare * colour + noise, baseline=run.truth[0]
    )
    assert error(result, run.truth) < 0.004


def test_a_drifting_lamp_alone_stays_within_the_bands(run):
    colour = 1 + 0.01 * np.arange(5)[:, None] * np.linspace(-1, 1, 240)
    assert cover(rr.retrieve(WAVELENGTH, run.spectra * colour, **run.hidden), run.truth) > 0.9


def test_swelling_is_not_read_as_a_change_of_index(run):
    grown = 25 * (1 + 0.015 * np.arange(5))
    spectra = [
        planted.by_tmm(WAVELENGTH, [pair, ("SiO2", 287)]) for pair in zip(run.truth, grown, strict=True)
    ]
    tracker = rr.Tracker(WAVELENGTH, spectra[0], **run.hidden)
    last = [tracker.update(spectrum) for spectrum in spectra[1:]][-1]
    assert error(last, run.truth[-1]) < 0.005
    assert last.thickness == pytest.approx(grown[-1], abs=0.3)


@pytest.mark.parametrize(
    "mistake",
    [
        {"baseline": "Au"},
        {"baseline": planted.film(0)[::-1], "stack": None},
        {"baseline": "SiO2", "stack": None},
        {"stack": "film 25 / SiO2 90 / Si"},
        {"stack": "film 8 / SiO2 287 / Si"},
        {"stack": "film 25 / SiO2 90 / Si", "baseline": None},
    ],
)
def test_a_wrong_description_is_not_trusted(run, mistake):
    result = rr.retrieve(WAVELENGTH, run.spectra, **{**run.stated, **mistake})
    assert not result.trusted.any()
    assert all(result.reasons)


@pytest.mark.parametrize("stack", ["hidden", "stated"])
@pytest.mark.parametrize("mistake", ["swapped", "bare twice", "noise"])
def test_wrong_files_are_not_trusted(run, stack, mistake):
    spectra, bare = {
        "swapped": (run.bare, run.spectra[0]),
        "bare twice": (run.bare, run.bare),
        "noise": (np.random.default_rng(0).random((2, 240)), run.bare),
    }[mistake]
    assert not rr.retrieve(WAVELENGTH, spectra, **{**getattr(run, stack), "bare": bare}).trusted.any()


def test_a_cap_on_a_hidden_stack_is_not_trusted():
    run = planted.run(above=(("hBN", 30),))
    assert not rr.retrieve(WAVELENGTH, run.spectra, **run.hidden).trusted.any()


def test_a_film_that_does_not_change_shows_no_change():
    run = planted.run(progress=(0,) * 8)
    result = rr.retrieve(WAVELENGTH, run.spectra, **run.hidden)
    assert error(result, run.truth) < 0.001
    assert cover(result, run.truth) > 0.95
