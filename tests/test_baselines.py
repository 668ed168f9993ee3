"""A baseline is a prior, and the change from it has bands of its own."""

import numpy as np
import planted
import pytest
from planted import WAVELENGTH as W
from planted import assert_honest, by_tmm, noisy

import reflectornn as rr
from reflectornn.retrieval.summary import facts

MICA = 1.595 + 0 * W


@pytest.mark.parametrize("baseline", [1.45, 1.59, 1.75, 1.9])
def test_a_number_is_corrected_or_doubted(baseline):
    flake, bare = noisy([by_tmm(W, [*film, ("SiO2", 287)]) for film in ([(MICA, 60)], [])])
    result = rr.retrieve(
        W, flake / bare, quantity="ratio", stack="film 61 / SiO2 285 / Si", baseline=baseline
    )
    assert_honest(result, MICA, or_doubted="baseline" if baseline == 1.9 else None)
    assert np.median(result.n) == pytest.approx(1.595, abs=0.04)


def faint_film(**options):
    """So thin that its spectrum cannot tell its index from its thickness."""
    spectra = noisy([by_tmm(W, [(rr.material("PMMA").nk(W), 4), ("SiO2", 287)])])
    return rr.retrieve(W, spectra, stack="film 4 / SiO2 287 / Si", na=0, **options)


def test_what_the_spectra_cannot_check_of_a_library_page_stays_uncertain():
    result = faint_film(baseline="PMMA")
    assert 0.015 < np.median(result.n_std / result.n) < 0.08
    assert 0.025 < result.settings["baseline_prior"] < 0.08


@pytest.mark.parametrize("std", [0.002, 0.02, np.full(len(W), 0.02 + 0.001j)])
def test_the_users_own_deviation_is_the_most_that_is_left(std):
    result, stated = faint_film(baseline="PMMA", baseline_std=std), np.mean(std).real
    assert 0.5 * stated < np.median(result.n_std) < 1.2 * stated + 0.003


@pytest.mark.parametrize(
    ("std", "cause"),
    [(-1, "not below 0"), ([1, 2], "each of the 240"), (np.nan, "finite"), ("wide", "baseline_std")],
)
def test_a_bad_deviation(std, cause):
    with pytest.raises(rr.InputError, match=cause):
        faint_film(baseline="PMMA", baseline_std=std)


def test_a_deviation_needs_a_baseline():
    with pytest.raises(rr.InputError, match="none was given"):
        faint_film(baseline_std=0.01)


@pytest.fixture(scope="module")
def borrowed():
    run = planted.run()
    return run, rr.retrieve(
        W, run.spectra, **{**run.stated, "baseline": 1.04 * run.truth[0]}, baseline_std=0.15
    )


def test_the_change_is_known_better_than_the_values(borrowed):
    run, result = borrowed
    miss = (result.dn + 1j * result.dk - (run.truth - run.truth[0]))[1:]
    assert (
        np.mean([abs(miss.real) <= 1.96 * result.dn_std[1:], abs(miss.imag) <= 1.96 * result.dk_std[1:]])
        > 0.9
    )
    assert np.median(result.dn_std[1]) < 0.3 * np.median(result.n_std[1])
    assert not np.any([result.dn[0], result.dk[0], result.dn_std[0], result.dk_std[0]])


def test_a_shift_has_the_bar_of_the_change(borrowed):
    line = rr.excitons(borrowed[1])["A"]
    true = -0.04 * np.array(planted.PROGRESS)
    assert np.all(abs(line.shift - true) <= 2.5 * line.shift_std)
    assert 0 < line.shift_std[1] < line.energy_std[1]


def test_the_budget_adds_up_to_the_bands(borrowed):
    result = borrowed[1]
    total = np.sqrt(sum(term**2 for term in result.budget.values()))
    assert total == pytest.approx(np.sqrt(np.mean(result.n_std**2 + result.k_std**2, 1)), rel=0.02)


@pytest.mark.usefixtures("unrendered")
def test_the_report_says_what_the_spectra_added_and_what_limits_them(borrowed, tmp_path):
    result = rr.load(rr.save(borrowed[1], tmp_path / "saved"))
    assert np.array_equal(result.dn_std, borrowed[1].dn_std)
    assert "narrowed its deviation" in dict(facts(result))["Added to the baseline"]
    page = (rr.save(result, tmp_path / "again", report=True) / "report.html").read_text(encoding="utf-8")
    assert (
        page.index("largest causes of error") < page.index("<td>calibration") < page.index("What was fitted")
    )


def test_a_tracker_gives_the_change_too():
    run = planted.run()
    tracker = rr.Tracker(W, run.spectra[0], **run.hidden)
    first, state = tracker.latest, tracker.update(run.spectra[1])
    assert state.dn + 1j * state.dk == pytest.approx(state.n + 1j * state.k - first.n - 1j * first.k)
    assert np.mean(abs(state.dk - (run.truth[1] - run.truth[0]).imag) <= 1.96 * state.dk_std) > 0.9
