"""Replaces a problem by its linear approximation, which is several times as quick to fit."""

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.problem import Problem, Trial


class Tangent:
    """This problem equals another at `point`, to first order. Its noise stays as it is there."""

    def __init__(self, problem: Problem, point: Point) -> None:
        trial = problem(point)
        self._at, self._residual, self._noise = point.vector, trial.residual, problem.noise(trial.residual)
        self._dense, self._pieces = trial.jacobian(), list(trial.pieces())

    def __call__(self, point: Point) -> Trial:
        residual, moved = self._residual.copy(), point.vector - self._at
        residual[self._dense[0]] -= self._dense[1] @ moved
        for rows, columns, jacobian in self._pieces:
            residual[rows] -= jacobian @ moved[columns]
        return Trial(residual, lambda: self._dense, lambda: self._pieces)

    def noise(self, residual: Array) -> Array:
        return self._noise
