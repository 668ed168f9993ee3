"""Runs in which a fit can explain the spectra with quite a wrong n and k."""

import numpy as np
import pytest
from planted import WAVELENGTH as W
from planted import assert_honest, by_tmm, error, noisy

import reflectornn as rr
from reflectornn.model.dispersion import lines
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.budget.trust import lamp_doubts
from reflectornn.retrieval.starts.line_fitting import fit_table
from reflectornn.study.evaluation import solve
from reflectornn.study.splits import TUNING
from reflectornn.study.suites import SUITES

ENERGY = HC / W


def lorentzian(*rows, background=4):
    return np.sqrt(background + sum(f * e0**2 / (e0**2 - ENERGY**2 - 1j * c * ENERGY) for f, e0, c in rows))


def hidden(truth, nm, under, substrate="Si", noise=2e-4):
    clean = [by_tmm(W, [*film, *under], substrate) for film in (*([(x, nm)] for x in truth), [])]
    *spectra, bare = noisy(clean, noise)
    return rr.retrieve(W, spectra, bare=bare, baseline=truth[0])


def drawn(suite, number):
    case = SUITES[suite][0](TUNING, number)
    return solve(case), case.truth


@pytest.mark.parametrize(("nm", "shift"), [(8, -0.14), (35, 0.15), (60, -0.15)])
def test_a_line_is_followed_when_it_jumps_by_several_widths(nm, shift):
    truth = np.array(
        [lorentzian((0.1, 2.3 + shift * x, 0.05), (3 + x, 2.0 - 0.1 * x, 0.6), (4, 3.4, 0.6)) for x in (0, 1)]
    )
    result = hidden(truth, nm, [("SiO2", 90)])
    assert_honest(result, truth)
    assert error(result, truth) < 0.01


def test_a_gain_is_doubted_unless_the_whole_spectrum_shows_it():
    assert not lamp_doubts(1.1, 1.6) and not lamp_doubts(1.6, 1.5)
    assert "3.3 times as bright" in lamp_doubts(3.3, 1.35)[0]


@pytest.mark.parametrize("pairs", [6, 8, 10])
def test_a_hidden_mirror_is_fitted_or_doubted_if_it_echoes_longer_than_the_model(pairs):
    truth = np.array([lorentzian((1, 2.0 - 0.03 * x, 0.2), (4, 3.3, 0.6)) for x in range(3)])
    result = hidden(truth, 12, [(2.4, 62.5), (1.46, 102.7)] * pairs, 1.5)
    assert_honest(result, truth, or_doubted="misses the starting spectrum" * (pairs == 10))
    assert pairs == 10 or result.thickness == pytest.approx(12, rel=0.02)


def test_lines_fit_a_table_although_the_first_one_runs_to_a_limit():
    case = SUITES["paper"][0](TUNING, 51)
    energy, eps = HC / case.wavelength, case.truth[0] ** 2
    assert lines.permittivity(fit_table(energy, eps), energy) == pytest.approx(eps, rel=0.01)


def test_an_opaque_film_with_no_baseline_is_not_taken_for_a_clearer_one():
    result, truth = drawn("no-baseline", 12)
    assert_honest(result, truth)
    assert error(result, truth) < 0.03


def test_the_states_before_a_drift_was_found_are_mended():
    result, truth = drawn("gated", 6)
    assert_honest(result, truth)
    assert error(result, truth) < 0.01


@pytest.mark.parametrize(("line", "doubt"), [((3, 2.0, 1.2), "smaller steps"), ((0.1, 2.0, 0.06), None)])
def test_a_line_that_appears_at_once_is_followed_or_doubted_if_it_is_broad(line, doubt):
    truth = np.array([lorentzian((4, 3.3, 0.6), *added) for added in ([], [line])])
    assert_honest(hidden(truth, 30, [("SiO2", 90)]), truth, or_doubted=doubt)
