"""The solver, the filter and the smoother, against one dense Gaussian over all states."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

from reflectornn.estimation import filter
from reflectornn.estimation.averaging import widening
from reflectornn.estimation.factors import NotPositiveDefinite, cholesky
from reflectornn.estimation.filter import Belief, Pace, Transition
from reflectornn.estimation.linearisation import Linearisation, PriorRoot
from reflectornn.estimation.parameters import Block, Dynamics, Layout
from reflectornn.estimation.prior import Component, Prior, independent
from reflectornn.estimation.problem import Piece, Trial
from reflectornn.estimation.smoother import Later
from reflectornn.estimation.solver import finished, infer
from reflectornn.estimation.tangent import Tangent
from reflectornn.estimation.transforms import POSITIVE, SHARE, Between, Floored, Within
from reflectornn.model.dispersion.clear import PoleEnergy

NOISE = 0.3
LAYOUT = Layout(
    [
        Block("stack", np.array([1.0, -1.0]), 1.0),
        Block("held", np.array([7.0]), dynamics=Dynamics.FIXED),
        Block("gain", np.array([0.2]), 0.5, Dynamics.PER_STATE),
        Block("lamp", np.zeros(1), 0.4, Dynamics.DRIFTING),
        Block("film", np.array([3.0, 0.5]), 0.7, Dynamics.DRIVEN),
    ]
)
SIZE = LAYOUT.size


@dataclass
class Linear:
    design: np.ndarray
    data: np.ndarray

    def __call__(self, point):
        return Trial(self.data - self.design @ point.vector, lambda: (slice(None), self.design.copy()))

    def noise(self, residual):
        return np.full(len(residual), NOISE)


def linear(rng, rows=4):
    return Linear(rng.normal(size=(rows, SIZE)), rng.normal(size=rows))


def dense(mean, covariance, design, data):
    gain = (
        covariance @ design.T @ np.linalg.inv(design @ covariance @ design.T + NOISE**2 * np.eye(len(data)))
    )
    return mean + gain @ (data - design @ mean), covariance - gain @ design @ covariance


def deviance(problem, mean, covariance):
    spread = problem.design @ covariance @ problem.design.T + NOISE**2 * np.eye(len(problem.data))
    return -2 * multivariate_normal(problem.design @ mean, spread).logpdf(problem.data) - len(
        spread
    ) * np.log(2 * np.pi)


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_the_solver_gives_the_posterior_and_the_marginal_likelihood(seed, rows):
    problem, prior = linear(np.random.default_rng(seed), rows), Prior.of(LAYOUT)
    fit = infer(problem, prior, prior.mean, 5)
    mean, covariance = dense(prior.mean, prior.covariance, problem.design, problem.data)
    assert fit.converged
    assert fit.unknowns == pytest.approx(mean, abs=1e-6)
    assert fit.root @ fit.root.T == pytest.approx(covariance, abs=1e-6)
    assert fit.deviance == pytest.approx(deviance(problem, prior.mean, prior.covariance), abs=1e-5)


@pytest.mark.parametrize("size", [0.0, 1.0, 30.0])
def test_a_weight_ends_at_the_peak_of_the_marginal_likelihood(size):
    rng, layout = np.random.default_rng(1), Layout([Block("x", np.zeros(30))])
    design = rng.normal(size=(80, 30))
    problem = Linear(design, design @ rng.normal(0, size, 30) + rng.normal(0, NOISE, 80))
    prior = Prior.of(layout, [Component("x", ("x",), np.eye(30), 3.0)])
    fit = infer(problem, prior, prior.mean, 30)
    peak = minimize_scalar(
        lambda w: deviance(problem, prior.mean, np.exp(w) * np.eye(30)) + (w / 3) ** 2, bounds=(-14, 14)
    )
    assert fit.converged
    assert fit.deviance == pytest.approx(peak.fun, abs=1.0)


def test_weights_that_the_data_hardly_see_settle():
    rng, layout = np.random.default_rng(2), Layout([Block("x", np.zeros(20))])
    design = rng.normal(size=(60, 20))
    problem = Linear(design, rng.normal(0, NOISE / 100, 60))
    components = [Component(str(at), ("x",), np.diag(rng.random(20)), 2.8, "all") for at in range(25)]
    assert infer(problem, Prior.of(layout, components), layout.mean, 30).converged


@given(st.integers(0, 10**6), st.lists(st.tuples(st.floats(-2, 2), st.floats(0, 1)), min_size=1, max_size=4))
def test_the_filter_and_the_smoother_equal_a_dense_solution(seed, paces):
    rng, count = np.random.default_rng(seed), len(paces) + 1
    problems, roots = [linear(rng) for _ in range(count)], rng.normal(0, 0.3, (count, 3, 3))
    walk = Component("walk", ("stack",), 0.01 * np.eye(2), 1.0)
    first = Prior.of(LAYOUT)
    fit = infer(problems[0], first, first.mean, 3)
    beliefs, transitions = [Belief.at_rest(fit.point, fit.root @ fit.root.T)], []

    # Each state as a linear map of the first state and of each step's new draws
    maps, step, covariances, means = [np.eye(SIZE, SIZE * count)], 0, [first.covariance], [first.mean]
    for at, pace in enumerate(paces, 1):
        moves = Component("moves", ("lamp", "film"), roots[at] @ roots[at].T, 1.0)
        prior = Prior(LAYOUT, *filter.predict(beliefs[-1], Pace(*pace)), [walk, moves]).fixed(np.zeros(2))
        transitions.append(Transition(beliefs[-1], Pace(*pace), infer(problems[at], prior, prior.mean, 3)))
        beliefs.append(filter.update(transitions[-1]))
        new = np.eye(SIZE, SIZE * count, at * SIZE)
        step = np.c_[[pace[1], pace[0], pace[0]]] * step + new[3:]
        maps.append(np.vstack([maps[-1][:2] + new[:2], new[2:3], maps[-1][3:] + step]))
        covariances.append(block_diag(walk.covariance, 0.25, moves.covariance))
        means.append(np.array([0, 0, 0.2, 0, 0, 0]))

    def solution(seen, state):
        design = np.vstack([x.design @ own for x, own in zip(problems[:seen], maps, strict=False)])
        data = np.concatenate([x.data for x in problems[:seen]])
        mean, covariance = dense(np.concatenate(means), block_diag(*covariances), design, data)
        return np.c_[maps[state] @ mean, maps[state] @ covariance @ maps[state].T]

    def of(belief):
        return np.c_[belief.mean[:SIZE], belief.covariance[:SIZE, :SIZE]]

    later = Later.nothing(beliefs[-1])
    for state in reversed(range(count)):
        assert of(beliefs[state]) == pytest.approx(solution(state + 1, state), abs=1e-4)
        assert of(later.revised(beliefs[state])) == pytest.approx(solution(count, state), abs=1e-4)
        if state:
            later = later.including(transitions[state - 1]).before(transitions[state - 1])


class Valley:
    def __call__(self, point):
        x, y = point.vector
        return Trial(np.array([x**2 - y, 1 - x]), lambda: (slice(None), np.array([[-2 * x, 1.0], [1, 0]])))

    def noise(self, residual):
        return np.array([1e-4, 1e-3])


def test_a_fit_says_whether_it_converged():
    prior = Prior.of(Layout([Block("x", np.array([-3.0, 9.0]), 10.0)]))
    cut_short = infer(Valley(), prior, prior.mean, 1)
    assert not cut_short.converged
    assert (whole := finished(Valley(), cut_short)).converged
    assert whole.unknowns == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], [[1, np.nan], [np.nan, 1]], [[np.inf, 0], [0, 1]]])
def test_what_is_no_covariance_gets_no_factor(matrix):
    with pytest.raises(NotPositiveDefinite):
        cholesky(np.array(matrix, float))


def test_a_fit_that_broke_down_is_the_worst_and_has_no_covariance():
    prior = replace(Prior.of(LAYOUT), covariance=2 - np.eye(SIZE))
    fit = infer(linear(np.random.default_rng(0)), prior, prior.mean, 3)
    assert (fit.deviance, fit.converged) == (np.inf, False)
    with pytest.raises(NotPositiveDefinite):
        _ = fit.root


def test_blocks_are_shared_and_frozen_by_name():
    layout = Layout([*LAYOUT.blocks.values(), LAYOUT.blocks["film"]]).frozen({"stack": np.array([5.0, 6.0])})
    point = layout.at(layout.vector({"film": np.array([1.0, 2.0]), "another model's": np.zeros(9)}))
    assert layout.size == SIZE - 2
    assert [list(point[name]) for name in ("stack", "held", "film")] == [[5, 6], [7], [1, 2]]


@pytest.mark.parametrize(
    "transform", [POSITIVE, SHARE, Between(10, 60), Within(2.0), Floored(0.5), PoleEnergy(3.0)]
)
@given(raw=st.floats(-3, 3))
def test_a_transforms_slope(transform, raw):
    low, high = transform.value(raw + np.array([-1e-6, 1e-6]))
    assert transform.slope(np.array(raw)) == pytest.approx((high - low) / 2e-6, rel=1e-4, abs=1e-6)


@given(st.floats(-50, 50), st.floats(0, 100), st.floats(0.1, 1e4))
def test_a_range_holds(raw, low, width):
    assert low <= Between(low, low + width).value(np.array(raw)) <= low + width


@pytest.mark.parametrize(("measured", "noise", "spread"), [(0.3, 1, 2), (6, 1, 1.5), (0, 30, 1)])
def test_averaging_over_a_weight_matches_quadrature(measured, noise, spread):
    """One unknown of variance exp(w), measured once."""
    prior = Prior.of(Layout([Block("x", np.zeros(1))]), [independent("size", "x", 1.0, spread)])
    found = 1.0 / (1.0 + noise**2)  # the share that is believed at w = 0
    pull, precision = np.array([measured * found]), np.array([[found]])
    added = (1 - found) ** 2 * widening(prior, np.zeros(1), pull, precision).item()
    variance = np.exp(w := np.linspace(-10, 10, 2001))
    total = variance + noise**2
    odds = np.exp(-(measured**2 / total + (w / spread) ** 2) / 2) / np.sqrt(total)
    wider = max(np.average(variance * noise**2 / total, weights=odds) - found * noise**2, 0)
    moved = np.average((measured * (variance / total - found)) ** 2, weights=odds)
    assert added == pytest.approx(wider + moved, rel=0.01)


@given(st.integers(0, 10**6), st.integers(0, 30), st.integers(5, 60))
def test_eliminating_the_unweighted_unknowns_changes_nothing(seed, fixed, rows):
    rng = np.random.default_rng(seed)
    layout = Layout([Block("fixed", np.zeros(fixed)), Block("x", np.zeros(5)), Block("y", np.zeros(2))])
    shared, own, across = (rng.normal(size=(x, 3)) for x in (layout.size, 5, 7))
    components = [
        Component("x", ("x",), own @ own.T, 2.0),
        Component("both", ("y", "x"), across @ across.T, 2.0),
        independent("y", "y", np.array([1.0, 2.0]), 2.0),
    ]
    prior = Prior(layout, rng.normal(size=layout.size), shared @ shared.T + np.eye(layout.size), components)
    problem = Linear(rng.normal(size=(rows, layout.size)), rng.normal(size=rows))
    fit = infer(problem, prior, prior.mean, 30)

    whole, (x, both, y) = prior.covariance.copy(), np.exp(fit.log_weights)
    whole[fixed:, fixed:] += block_diag(x * own @ own.T, y * np.diag([1, 4]))
    whole[fixed:, fixed:] += both * np.roll(across @ across.T, -2, (0, 1))
    mean, covariance = dense(prior.mean, whole, problem.design, problem.data)
    assert fit.unknowns == pytest.approx(mean, abs=1e-5)
    assert fit.covariance == pytest.approx(covariance, abs=1e-5)
    of_weights = np.sum(fit.log_weights**2) / 4
    assert fit.deviance == pytest.approx(deviance(problem, prior.mean, whole) + of_weights, abs=1e-4)

    # The slopes that lead the search for the weights are those of the dense marginal likelihood.
    trial, first = problem(layout.at(fit.unknowns)), prior.first_weighted
    root = PriorRoot(prior, prior.centre)
    root.reweigh(fit.log_weights)
    local = Linearisation(trial, problem.noise(trial.residual), root)
    local.whiten()
    pull, precision = local.likelihood_slopes(np.linalg.solve(root.matrix, fit.unknowns - prior.mean))
    spread = problem.design @ whole @ problem.design.T + NOISE**2 * np.eye(rows)
    weighted = np.linalg.solve(spread, problem.design[:, first:]).T
    assert pull == pytest.approx(weighted @ (problem.data - problem.design @ prior.mean), abs=1e-4)
    assert precision == pytest.approx(weighted @ problem.design[:, first:], abs=1e-4)


@given(st.integers(0, 10**6))
def test_a_tangent_agrees_with_its_problem_to_first_order(seed):
    rng = np.random.default_rng(seed)
    dense_part, piece, columns = rng.normal(size=(5, SIZE)), rng.normal(size=(3, 2)), np.array([4, 1])

    class Curved(Linear):
        def __call__(self, point):
            inner = np.r_[dense_part @ point.vector, piece @ point.vector[columns]]
            slope = np.cos(inner)[:, None]
            return Trial(
                self.data - np.sin(inner),
                lambda: (np.arange(5), slope[:5] * dense_part),
                lambda: [Piece(slice(5, 8), columns, slope[5:] * piece)],
            )

    problem, at = Curved(None, rng.normal(size=8)), rng.normal(size=SIZE)
    near = LAYOUT.at(at + 1e-5 * rng.normal(size=SIZE))
    assert Tangent(problem, LAYOUT.at(at))(near).residual == pytest.approx(problem(near).residual, abs=1e-7)
