"""Quickly fits an unknown causal eps, and an amount for each key frame, with an approximate likelihood."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Layout, Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.problem import Trial
from reflectornn.estimation.solver import infer
from reflectornn.model.dispersion.film import applied, real_product
from reflectornn.model.dispersion.free_form import FreeForm
from reflectornn.model.measurement import Measurement
from reflectornn.model.model import Model
from reflectornn.retrieval.processes.key_frames import Key
from reflectornn.retrieval.starts.causal import NEGATIVE, causal_start
from reflectornn.retrieval.starts.index_paths import IndexGrid
from reflectornn.retrieval.starts.screen import Screen

POINTS, ROUGHNESS, KNOTS, ITERATIONS = 80, 0.006, 30, 14
PATH_POINTS, PATH_ROUGHNESS, MOST_PATHS, MOST_ANGLES = 24, 0.03, 3, 2
SHARED_STRAY, SHARED_COLOUR = np.array([3.0, 1.0, 0.6]), 0.01  # over each frame's own; of the signal
OTHER_BRANCH, SAME_FILM = 0.4, 0.08  # of eps


class Films(NamedTuple):
    """Holds each frame's eps and thickness as rows, and their derivatives."""

    eps: Array
    by_unknown: Array | float
    by_amount: Array | float
    nm: Array
    nm_by_amount: float


Making = Callable[[Array, Array, Array], Films]  # from the unknown eps, a column of amounts, and the pixels


class Rough(NamedTuple):
    cost: float  # chi-squared for each point, in the median frame, with the prior's share
    eps: Array  # on all wavelengths
    amounts: Array
    frames: Sequence[int]


def distinct(found: Iterable[Rough], most: int, within: float) -> list[Rough]:
    """Return the best fit, then other branches, then other films. All cost under `within` times the best."""
    ranked, kept = sorted((x for x in found if np.isfinite(x.cost)), key=lambda x: x.cost), list[Rough]()
    for apart, one in product((OTHER_BRANCH, SAME_FILM), ranked):
        is_new = all(abs(one.eps - x.eps).mean() > apart * abs(x.eps).mean() for x in kept)
        kept += [one] * (is_new and one.cost < within * (ranked[0].cost + 0.05))
    return kept[:most]


class RoughSeries:
    """The stack is held at `point`. `drift` is how far the stray light may lie from its value there."""

    def __init__(self, model: Model, point: Point, keys: Sequence[Key], drift: float = 0.0) -> None:
        energy, self._model, self._point, self._keys, self._drift = (
            model.film.energy,
            model,
            point,
            keys,
            drift,
        )
        self.screens = self._screens(range(len(keys)), POINTS, ROUGHNESS)
        self.pixels, self._splines = self.screens[0].pixels, FreeForm.of(energy, min(KNOTS, len(energy) // 2))
        self.respond = model.sample.responder(point, self.pixels, MOST_ANGLES)
        shapes = model.main.exposure.shapes[self.pixels, :2]
        self.flaws = [
            np.c_[
                x.by_stray[:, None] * SHARED_STRAY * np.c_[np.ones(len(shapes)), shapes],
                SHARED_COLOUR * x.by_gain[:, None] * shapes,
            ]
            for x in self.screens
        ]

    def misfits(self, reflectances: Array, frames: Sequence[int]) -> Array:
        """Return chi-squared per point, of shape (frame, reflectance)."""
        return np.nan_to_num([self.screens[at].misfit(reflectances) for at in frames], nan=1e12) / len(
            self.pixels
        )

    def paths(
        self, making: Making, trials: Sequence[Array], frames: Sequence[int]
    ) -> list[tuple[Array, Array]]:
        """Find starts one wavelength at a time. Each is an eps and the trial amounts that go with it."""
        screens, wavelength = (
            self._screens(frames, PATH_POINTS, PATH_ROUGHNESS),
            self._model.sample.wavelength,
        )
        pixels, misfits = screens[0].pixels, []
        respond = self._model.sample.responder(self._point, pixels, 1)
        grid = IndexGrid(
            wavelength[pixels],
            max(making(np.ones(len(pixels), complex), x[:, None], pixels).nm.max() for x in trials),
        )
        for amounts in trials:
            each = (making(grid.index[..., None] ** 2, x, pixels) for x in amounts[:, None])
            misfits.append(
                grid.misfit(
                    own.residual(respond(x.eps, x.nm)[0])[0] for own, x in zip(screens, each, strict=True)
                )
            )
        return [
            (np.interp(wavelength, wavelength[pixels], index) ** 2, trials[at])
            for index, at in grid.shortest(misfits, MOST_PATHS, MOST_PATHS)
        ]

    def _screens(self, frames: Sequence[int], points: int, roughness: float) -> list[Screen]:
        count = len(self._model.film.energy)
        starts = np.arange(0, count, count // points // 2 * 2 + 1)
        return [
            Screen(
                Measurement(self._model, self._keys[at].frame),
                self._point,
                starts,
                roughness,
                any_film=True,
                drift=self._drift,
            )
            for at in frames
        ]

    def fit(
        self,
        making: Making,
        eps: Array,
        amounts: Array,
        reach: float,
        frames: Sequence[int],
        pinned: Collection[int] = (),
        size: float | None = None,
    ) -> Rough:
        """Fit roughly, from an `eps` on all wavelengths. `size` is the expected magnitude of eps."""
        size = size or float(abs(eps).mean())
        basis, white = causal_start(self._splines, self.pixels, eps[self.pixels], size)
        own, count = basis[:, self.pixels], len(white)
        spread = np.where([at in pinned for at in frames], 0.0, reach)
        flaws = Block("flaws", np.zeros(self.flaws[0].shape[1]), 1.0)
        layout = Layout([Block("eps", np.zeros(count), 1.0), flaws, Block("amounts", amounts, spread)])
        problem = _Problem(self, making, own, frames, NEGATIVE * size)
        point = infer(problem, Prior.of(layout), layout.vector({"eps": white}), ITERATIONS).point
        residual = problem(point).residual.reshape(len(frames) + 1, -1)
        costs = (residual[:-1] ** 2).mean(1)
        shared = residual[-1] @ residual[-1] + point["eps"] @ point["eps"] + point["flaws"] @ point["flaws"]
        # One frame in eight may be a glitch.
        cost = np.sort(costs)[: len(costs) - len(costs) // 8].mean() + shared / residual[:-1].size
        return Rough(
            float(np.nan_to_num(cost, nan=np.inf)), 1 + applied(basis, point["eps"]), point["amounts"], frames
        )


class _Problem(NamedTuple):
    """The residual has a row for each point of each frame, then a penalty on eps2 < 0 at each point."""

    series: RoughSeries
    making: Making
    basis: Array
    frames: Sequence[int]
    negative: float

    def __call__(self, point: Point) -> Trial:
        eps, screens = 1 + applied(self.basis, point["eps"]), [self.series.screens[at] for at in self.frames]
        films, flaws = (
            self.making(eps, point["amounts"][:, None], self.series.pixels),
            [self.series.flaws[at] for at in self.frames],
        )
        seen, by_eps, by_nm = self.series.respond(films.eps, films.nm)
        residuals, factors = zip(
            *(x.residual(row) for x, row in zip(screens, seen, strict=True)), strict=True
        )
        left = [
            x.nuisance(own - flaw @ point["flaws"])
            for x, own, flaw in zip(screens, residuals, flaws, strict=True)
        ]

        def jacobian() -> tuple[slice, Array]:
            whole = np.zeros((len(screens) + 1, len(eps), point.layout.size))
            shared = point.layout.places["amounts"].start
            by_unknown = by_eps * films.by_unknown
            by_amount = (by_eps * films.by_amount).real + by_nm * films.nm_by_amount
            for at, (screen, factor) in enumerate(zip(screens, factors, strict=True)):
                own = real_product(factor * by_unknown[at], self.basis), flaws[at], factor * by_amount[at]
                columns = screen.nuisance(np.column_stack(own))
                whole[at, :, :shared], whole[at, :, shared + at] = columns[:, :-1], columns[:, -1]
            whole[-1, :, : self.basis.shape[-1]] = self.basis[1] * (eps.imag < 0)[:, None] / self.negative
            return slice(None), whole.reshape(-1, point.layout.size)

        return Trial(np.concatenate([*left, -np.minimum(eps.imag, 0) / self.negative]), jacobian)

    def noise(self, residual: Array) -> Array:
        """Return each row's deviation. It is larger in a frame that fits badly, so that frame counts less."""
        rows = residual.reshape(len(self.frames) + 1, -1)
        own = (rows[:-1] ** 2).mean(1)
        return np.repeat(np.sqrt(np.append(np.maximum((own + np.median(own)) / 2, 1), 1)), rows.shape[1])
