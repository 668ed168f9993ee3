"""The lines' exact derivatives, and the search that fits many films at once."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reflectornn.model.dispersion import lines
from reflectornn.optics.oscillators import lorentz
from reflectornn.retrieval.starts.line_fitting import candidate_lines, fit_table
from reflectornn.retrieval.starts.line_search import NOTHING, LineFit, LineSearch

ENERGY = np.linspace(3.1, 1.5, 120)
TWO_LINES = 4 + lorentz(ENERGY, 0.4, 1.9, 0.1) + lorentz(ENERGY, 1.5, 2.7, 0.5)


@given(st.floats(-3, 5), st.floats(-4, 2.5), st.floats(-5, 4), st.floats(-8, 5))
@example(1.0, np.log(2), np.log(4), 0.0)  # critically damped, where the poles merge
@example(1.0, np.log(3.1), -2.0, 0.0)  # at a pixel
@example(1.0, 1.0, 0.0, 7.0)  # an edge beyond its limit
def test_derivatives_are_those_of_finite_differences(strength, centre, width, edge):
    line, nudges = np.array([strength, centre, width, edge]), 1e-5 * np.eye(4)
    exact = lines.Shapes(line, ENERGY).derivatives()
    differences = (lines.line_shapes(line + nudges, ENERGY) - lines.line_shapes(line - nudges, ENERGY)) / 2e-5
    assert abs(exact[:, 0] + 1j * exact[:, 1] - differences).max() < 1e-3 * abs(differences).max()


@pytest.fixture(scope="module")
def search():
    slope = np.array([[100], [-100j]]) + 0 * ENERGY

    def observe(eps, _):
        return (slope * (TWO_LINES - eps)[:, None]).real, slope[None], np.zeros((1, 0, *slope.shape))

    candidates = candidate_lines(ENERGY, np.zeros(0))
    return LineSearch(ENERGY, observe, candidates, lines.line_shapes(candidates, ENERGY))


def start(*centres):
    return LineFit(np.r_[1.0, *([0.5, np.log(x), -1.5, -2.0] for x in centres)], NOTHING)


def test_a_film_is_fitted_among_others_as_it_is_alone(search):
    starts = [start(), start(2.0, 2.6), start(2.5), start(1.8, 2.4, 3.0)]
    for one, together in zip(starts, search.refine(starts, 8), strict=True):
        [alone] = search.refine([one], 8)
        assert together.parameters == pytest.approx(alone.parameters, abs=1e-6)
        assert together.cost == pytest.approx(alone.cost)


def test_films_with_too_few_lines_and_too_many_end_with_the_true_ones(search):
    fits = search.refine([start(), start(1.9, 2.3, 2.7)], 40)
    for fit in search.refine(search.prune(search.grow(fits, 60, 0.0), 60), 60):
        assert np.sort(np.exp(lines.split(fit.parameters)[:, lines.CENTRE])) == pytest.approx(
            [1.9, 2.7], abs=0.01
        )


def test_lines_reproduce_a_table():
    assert lines.permittivity(fit_table(ENERGY, TWO_LINES), ENERGY) == pytest.approx(TWO_LINES, rel=2e-3)
