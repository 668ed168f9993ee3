"""Applies a solution that was found at one place of a map to all the other places."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.solver import Fit, finished, infer
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.instrument.exposure import COLOUR, COLOUR_SHAPE, FLICKER, GAIN
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.calibration import MISSES, RIVAL_MARGIN
from reflectornn.retrieval.processes.amounts import AT_ONCE, AmountTable, bottoms
from reflectornn.retrieval.processes.films import thickness_ends
from reflectornn.retrieval.processes.frame_estimates import THIN_NM, WORTH_NAMING, estimate_of, narrow_doubts
from reflectornn.retrieval.processes.frame_fits import ITERATIONS, FrameFit, fit_frame
from reflectornn.retrieval.processes.process import FLICKERS
from reflectornn.retrieval.processes.quick_fits import FARTHEST, STRAIGHT, QuickFits
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.whole_run import WholeRun

# By how much the height and the focus change a spectrum from place to place
LOCAL_SPREADS = {GAIN: np.array([FLICKER]), COLOUR: 0.001 * COLOUR_SHAPE}
LEVEL_WEIGHT = 0.1  # in a guess, of a spectrum's level against its shape
WIDEST_CELL = 2.0  # in nm
UNSEEN = 2.0  # a film within so many deviations of nothing
LOG_NM_REACH, VAGUEST, SAME = 0.3, 0.08, 0.1  # in the log of a starting thickness
BELOW_RANGE = "This is the bare stack's spectrum, though the range of thickness leaves that out."
MOST_DOUBTED, WORSE = 0.2, 1.5  # a share of the states; times the reference's misfit


class Elsewhere(Solution):
    """This is the same solution at another place. Its unknowns move by `offset`, with added `spreads`."""

    def __init__(
        self, reference: Solution, offset: Array | float = 0.0, spreads: dict[str, Array] = LOCAL_SPREADS
    ) -> None:
        vars(self).update(vars(reference), doubts=reference.doubts, film=reference.film)
        layout, self._reference = self.model.layout, copy(reference)
        # A network cannot be sent to a worker.
        self.setup = self._reference.setup = replace(reference.setup, network=None)
        self.best = copy(reference.best)
        vars(self.best)["points"] = [layout.at(x.vector + offset) for x in reference.best.points]
        self.point, self.starting_place = self.best.points[self.best.starting], -1
        self._ratio = (self.point.number(THICKNESS) or 1) / (reference.point.number(THICKNESS) or 1)
        local = layout.vector({name: 0 * x.mean for name, x in layout.blocks.items()} | spreads)
        self._local = np.diag(local)[:, local > 0]
        vars(self).pop("table", None)

    def root_of(self, at: int) -> Array:
        return np.column_stack([self._reference.root_of(at), self._local])

    def rival_scatter(self, amount: float) -> tuple[Array, float]:
        of_index, of_nm = self._reference.rival_scatter(amount)
        return of_index, of_nm * max(self._ratio, 1)

    @cached_property
    def table(self) -> AmountTable:
        """Return the table of amounts. It is finer for a thicker film, which swells through more fringes."""
        grid, finer = self.process.grid, max(self._ratio, 1) if THICKNESS in self.process.moved else 1
        grid = np.interp(np.linspace(0, len(grid) - 1, int(finer * len(grid))), range(len(grid)), grid)
        frame = self.best.keys[self.best.starting].frame
        return AmountTable(replace(self.process, grid=grid), self.point, frame)


class Found(NamedTuple):
    estimate: Estimate
    rival_nm: float = np.nan  # the likeliest other thickness, if it is worth naming


class Thicknesses:
    """Finds each spectrum's thickness over its whole range, under a solution with one n and k.

    `doubts` are those of every place.
    """

    def __init__(self, solution: Solution) -> None:
        self.solution = solution = Elsewhere(solution)
        model, point, grid = solution.model, solution.point, solution.process.grid
        respond, eps = model.sample.responder(point), model.film.permittivity(point)
        pieces = np.array_split(grid, -(-len(grid) // AT_ONCE))
        spectra = np.vstack([respond(eps, nm[:, None])[0] for nm in pieces])
        if (divisor := model.main.divisor(point)) is not None:
            spectra = spectra / divisor.values
        self._spectra = _shapes(spectra * model.main.exposure.factor(point))
        self._sizes = np.vecdot(self._spectra, self._spectra)
        self.doubts = narrow_doubts(solution, (grid[0], grid[-1]))

    def guess(self, spectrum: Spectrum) -> float:
        """Return a guess at the thickness. It only starts a quick fit, which fails if the fringe is wrong."""
        misfits = self._sizes - 2 * (self._spectra @ _shapes(spectrum.values))
        grid, at = self.solution.process.grid, int(misfits.argmin())
        if not 0 < at < len(grid) - 1:
            return float(grid[at])
        near = slice(at - 1, at + 2)  # the dip's bottom often saves a step
        return float(bottoms(grid[near], misfits[near].astype(float))[0][1])


def _shapes(spectra: Array) -> Array:
    """Remove most of each spectrum's mean level, which stray light and the gain change most.

    The result is in single precision, which halves the time of a guess.
    """
    return (spectra - (1 - LEVEL_WEIGHT) * spectra.mean(-1, keepdims=True)).astype(np.float32)


class LikeFits(QuickFits):
    """Fits spectra of similar thickness, in any order. Nearly equal ones also share a linearisation."""

    _cell = 0.0  # in nm

    def __init__(self, solution: Solution, fitted: FrameFit, estimate: Estimate) -> None:
        super().__init__(solution, fitted, estimate)
        values, slopes = self._linearised(self.amount)
        self._cells: dict[float, tuple[Array, Array]] = {}
        self._cell = min(STRAIGHT * trust.rms(values) / (trust.rms(slopes[0]) + 1e-30), WIDEST_CELL)

    def reaches(self, amount: float) -> bool:
        """Whether the full fit's error bar holds there. A thin film's changes quickly with its thickness."""
        return abs(amount - self.amount) < max(FARTHEST * self.amount, self.estimate.thickness_std)

    def estimate_for(self, spectrum: Spectrum, guess: float) -> Estimate | None:
        found = self.follow(spectrum, guess if guess > THIN_NM else self.amount)
        return None if found is None else found[1]

    def _linearised(self, amount: float) -> tuple[Array, Array]:
        if not self._cell or amount < THIN_NM:
            return super()._linearised(amount)
        if (middle := np.round(amount / self._cell) * self._cell) not in self._cells:
            self._cells[middle] = super()._linearised(middle)
        values, slopes = self._cells[middle]
        return values + (amount - middle) * slopes[0], slopes


class UnseenFits(LikeFits):
    """Fits films of nearly zero thickness, where a clear film's spectrum has no slope to follow.

    The unknown is a fraction of the change that the thickest such film would make.
    """

    _bare: tuple[Array, Array] | None = None

    def __init__(self, solution: Solution, fitted: FrameFit, estimate: Estimate) -> None:
        super().__init__(solution, fitted, estimate)
        self._thickest = estimate.thickness + UNSEEN * estimate.thickness_std
        (bare, slopes), (half, _), (whole, _) = (self._linearised(x * self._thickest) for x in (0, 0.5, 1))
        self._bare = bare, np.vstack([whole - bare, slopes[1:]])
        self._power = np.log2(trust.rms(whole - bare) / trust.rms(half - bare))  # from 1 to 2
        self.amount = estimate.thickness

    def reaches(self, amount: float) -> bool:
        return abs(amount) < 1

    def estimate_for(self, spectrum: Spectrum, guess: float) -> Estimate | None:
        if (found := self.follow(spectrum, 0.0)) is None:
            return None
        return replace(found[1], thickness=self._thickest * max(found[0], 0) ** (1 / self._power))

    def _linearised(self, amount: float) -> tuple[Array, Array]:
        if self._bare is None:
            return super()._linearised(amount)
        bare, slopes = self._bare
        return bare + amount * slopes[0], slopes


class Neighbourhood:
    """In this group of places, one full fit serves all spectra of a similar thickness."""

    def __init__(self, thicknesses: Thicknesses) -> None:
        self.thicknesses, self._solution = thicknesses, thicknesses.solution
        self._fits: list[LikeFits] = []

    def quickly(self, spectrum: Spectrum) -> Found | None:
        """Return the result of a quick fit, or None if the spectrum needs a full fit."""
        guess = self.thicknesses.guess(spectrum)
        nearest = sorted(self._fits, key=lambda x: abs(x.amount - guess))
        with suppress(ArithmeticError, np.linalg.LinAlgError):
            # The level says most of a thin film's thickness, and the guess hardly goes by that.
            for quick in nearest[: 1 if guess > THIN_NM else 2]:
                if estimate := quick.estimate_for(spectrum, guess):
                    doubts = self._solution.range_doubts(estimate.thickness, estimate.thickness_std)
                    return Found(replace(estimate, doubts=doubts) if doubts else estimate)
        return None

    def fully(self, frame: Frame, state: int) -> Found:
        """Fit the frame in full. Raise an InputError if no thickness explains it."""
        solution, spectrum = self._solution, frame[SPECTRUM]
        fitted = fit_frame(solution, frame, state, None)
        estimate = estimate_of(solution, fitted)
        if not np.isfinite([estimate.thickness_std, estimate.modelled.sum()]).all():
            raise ArithmeticError("it diverged")
        if estimate.doubts and thickness_ends(solution.setup)[0] > 0 and self._is_bare(spectrum):
            return Found(replace(estimate, thickness=0.0, thickness_std=np.nan, doubts=[BELOW_RANGE]))
        if misses := trust.fit_doubts(spectrum, estimate.modelled, without_film=solution.without_film):
            raise InputError(f"No thickness of the film explains this. {misses[0]}")
        # The next spectrum may be another place's, with a gain of its own.
        weights = {**fitted.weights, FLICKERS: max(fitted.weights.get(FLICKERS, 0.0), 0.0)}
        kind = UnseenFits if estimate.thickness < UNSEEN * estimate.thickness_std else LikeFits
        quick = kind(solution, replace(fitted, weights=weights), estimate)
        rivals = [x.number(THICKNESS) for x, odds in fitted.rivals if odds > WORTH_NAMING]
        if not (rivals or estimate.doubts):
            others = (x for x in self._fits if abs(x.amount - quick.amount) > estimate.thickness_std / 2)
            self._fits = [*others, quick]
        return Found(quick.estimate, *rivals[:1])

    def _is_bare(self, spectrum: Spectrum) -> bool:
        bare = self._solution.without_film
        is_alike = trust.unlike(spectrum, bare) < np.median(spectrum.noise)
        return bool(is_alike) and not trust.gain_doubts(spectrum.gain_over(bare), "")


class Mixtures:
    """Follows a swelling or a transition at places that each have their own starting thickness."""

    def __init__(self, solution: Solution) -> None:
        self.solution, misfits = Elsewhere(solution), solution.best.misfits[solution.good]
        self._largest_misfit = max(MISSES, WORSE * misfits.max())

    @staticmethod
    def can_move(solution: Solution) -> bool:
        """Whether the thickness can be scaled to another place's. A fixed or bounded one cannot."""
        layout = solution.model.layout
        return THICKNESS in layout and layout.blocks[THICKNESS].transform is POSITIVE

    def follow(self, whole: WholeRun, thicknesses: Sequence[float]) -> list[Estimate] | None:
        """Follow a place from guesses at its starting thickness. Return None if the process does not fit."""
        measurement = Measurement(self.solution.model, whole.frame_at(whole.first))
        try:
            best, *others = sorted(self._first_fit(measurement, nm) for nm in thicknesses)
            best = finished(measurement, best)
        except ArithmeticError, np.linalg.LinAlgError:
            return None
        if measurement.misfit(best.point) > self._largest_misfit or any(
            abs(_log_nm(x.point) - _log_nm(best.point)) > SAME and x.deviance < best.deviance + RIVAL_MARGIN
            for x in others
        ):
            return None
        spread = np.linalg.norm(best.root[best.prior.layout.places[THICKNESS]], axis=1)
        modelled, bare = measurement.signal(best.point).values, measurement.model.without_film(best.point)
        if spread > VAGUEST or trust.visibility_doubts(measurement.spectrum, modelled, bare):
            return None
        offset = best.point.vector - self.solution.point.vector
        estimates = whole.under(Elsewhere(self.solution, offset, {THICKNESS: spread}))
        spectra = (whole.frame_at(at)[SPECTRUM] for at in range(len(estimates)))
        misfits = [
            x.misfit(x.values - own.modelled) / np.median(x.noise)
            for x, own in zip(spectra, estimates, strict=True)
            if not own.doubts
        ]
        if estimates[whole.first].doubts or len(misfits) < (1 - MOST_DOUBTED) * len(estimates):
            return None
        return estimates if max(misfits) <= self._largest_misfit else None

    def _first_fit(self, measurement: Measurement, nm: float) -> Fit:
        solution, layout = self.solution, self.solution.model.layout
        root = solution.root_of(solution.best.starting)
        covariance, place = root @ root.T, layout.places[THICKNESS]
        covariance[place, place] += LOG_NM_REACH**2
        prior = Prior(layout, solution.point.moved({THICKNESS: np.log([nm])}).vector, covariance, [], {})
        return infer(measurement, prior, prior.mean, ITERATIONS)


def _log_nm(point: Point) -> float:
    return point.raw(THICKNESS).item()
