"""The whole measurement as a function of one vector of unknowns."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from reflectornn.arrays import Array, Memo
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval.film import FilmModel, applied, real_product
from reflectornn.retrieval.solver import Fit, Trial
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.surroundings import Seen, Surroundings

COLOUR_TERMS, FLAW_TERMS = 3, 12
GAIN_SPREAD = 0.02
NEGATIVE_K = 0.004  # how far below zero k may stray before the fit objects


def see(surroundings: Surroundings, unknowns: Array, film: Array, relative: bool) -> Seen:
    """R, or R / R0 if the spectra are `relative`."""
    seen = surroundings.see(unknowns, film)
    if not relative:
        return seen
    bare, _, by_unknown = surroundings.see(unknowns, None)
    bare = np.maximum(bare, 1e-6)
    ratio = seen.spectrum / bare
    return Seen(
        ratio, seen.by_eps / bare, lambda: (seen.by_unknown() - ratio[:, None] * by_unknown()) / bare[:, None]
    )


class Model:
    """Its slices say where each part lies among the unknowns.

    stack: the surroundings. gains: the log gains of the spectrum and of the bare spectrum.
    colour: the lamp's level, tilt and bow, which both share. flaw: a smooth error of the optical model,
    the same in every state. sample: the film. moving: all that tends to repeat its last step,
    which is the thickness, the lamp's tilt and bow, and the film.
    """

    def __init__(
        self, surroundings: Surroundings, film: FilmModel, relative: bool, swells: bool = False
    ) -> None:
        self.surroundings, self.film, self.relative, self.swells = surroundings, film, relative, swells
        ends = accumulate([0, len(surroundings.mean), 2, COLOUR_TERMS, FLAW_TERMS, len(film.start)])
        self.stack, self.gains, self.colour, self.flaw, self.sample = (
            slice(*pair) for pair in pairwise(ends)
        )
        self.size, self._memo = self.sample.stop, Memo()
        self.moving = np.r_[0, self.colour.start + 1 : self.colour.stop, self.sample]
        self.colours = np.polynomial.legendre.legvander(2 * _across(1 / film.energy) - 1, COLOUR_TERMS - 1)
        self.flaws = np.cos(np.pi * _across(film.energy)[:, None] * np.arange(1, FLAW_TERMS + 1))

    def see(self, unknowns: Array, eps: Array) -> Seen:
        return self._memo(partial(see, self.surroundings, relative=self.relative), unknowns[self.stack], eps)

    def index(self, unknowns: Array) -> Array:
        return refractive_index(self.film.permittivity(unknowns[self.sample]))

    def gain(self, unknowns: Array) -> Array:
        """Of the spectrum and of the bare spectrum."""
        return np.exp((unknowns[self.gains] + unknowns[self.colour.start]).clip(-9, 9))

    def thickness(self, unknowns: Array) -> float:
        return float(np.exp(min(unknowns[0], 15)))


def _across(axis: Array) -> Array:
    return (axis - axis.min()) / np.ptp(axis)


@dataclass(frozen=True)
class Measurement:
    """One state's spectrum, and perhaps its bare spectrum, as a problem for the solver.

    The rows are the spectrum, then eps2 >= 0 at each pixel, then the bare spectrum.
    """

    model: Model
    spectrum: Spectrum
    bare: Spectrum | None

    def __call__(self, unknowns: Array) -> Trial:
        return self.trial(unknowns, self.model.film.permittivity(unknowns[self.model.sample]))

    def modelled(self, unknowns: Array, eps: Array) -> list[Array]:
        """The spectrum, and the bare spectrum if there is one, with a film of permittivity `eps`."""
        own, _, *of_bare = self.trial(unknowns, eps).residual.reshape(-1, len(eps))
        return [self.spectrum.values - own, *([] if self.bare is None else [self.bare.values - of_bare[0]])]

    def skew(self, fit: Fit) -> Array:
        """Half the gradient of the log determinant of the posterior precision, through the film."""
        model, pixels = self.model, len(self.spectrum.values)
        eps = model.film.permittivity(fit.unknowns[model.sample])
        trial = self.trial(fit.unknowns, eps)
        weight, jacobian = self.noise(trial.residual)[:pixels] ** -2.0, trial.jacobian()[1][:pixels]
        by_mode = applied(model.film.derivatives(fit.unknowns[model.sample]), fit.root[model.sample])
        leverage = weight * np.einsum("ij,ij->i", by_mode, jacobian @ fit.root)
        nudge = 1e-5 * abs(eps).mean() / (abs(leverage).max() + 1e-30)
        return (self.trial(fit.unknowns, eps + nudge * leverage).jacobian()[1][:pixels] - jacobian).sum(
            0
        ) / nudge

    def trial(self, unknowns: Array, eps: Array) -> Trial:
        model, pixels = self.model, len(self.spectrum.values)
        seen = model.see(unknowns, eps)
        gain, bare_gain = np.exp(
            (unknowns[model.gains, None] + model.colours @ unknowns[model.colour]).clip(-9, 9)
        )
        level = self.spectrum.level
        fitted = gain * seen.spectrum
        to_k = 0.5 / np.sqrt(abs(eps) + 0.1)
        residuals = [
            self.spectrum.values - fitted - level * (model.flaws @ unknowns[model.flaw]),
            -np.minimum(eps.imag, 0) * to_k,
        ]
        if self.bare is not None:
            bare = model.surroundings.see(unknowns[model.stack], None)
            residuals.append(self.bare.values - bare_gain * bare.spectrum)

        def jacobian() -> tuple[Array, Array]:
            by_film = model.film.derivatives(unknowns[model.sample])
            negative = np.flatnonzero(eps.imag < 0)
            rows = np.r_[:pixels, pixels + negative, 2 * pixels : len(residuals) * pixels]
            matrix = np.zeros((len(rows), model.size))
            upper, middle, lower = (
                matrix[:pixels],
                matrix[pixels:][: len(negative)],
                matrix[pixels + len(negative) :],
            )
            upper[:, model.stack] = gain[:, None] * seen.by_unknown()
            upper[:, model.gains.start] = fitted
            upper[:, model.colour] = fitted[:, None] * model.colours
            upper[:, model.flaw] = level[:, None] * model.flaws
            upper[:, model.sample] = model.surroundings.blur(real_product(gain * seen.by_eps, by_film))
            middle[:, model.sample] = to_k[negative, None] * by_film[1, negative]
            if self.bare is not None:
                lower[:, model.stack] = bare_gain[:, None] * bare.by_unknown()
                lower[:, model.gains.start + 1] = bare_gain * bare.spectrum
                lower[:, model.colour] = (bare_gain * bare.spectrum)[:, None] * model.colours
            return rows, matrix

        return Trial(np.concatenate(residuals), jacobian)

    def noise(self, residual: Array) -> Array:
        own, negative, *of_bare = residual.reshape(-1, len(self.spectrum.values))
        parts = [
            self.spectrum.spread(own),
            np.full(len(own), np.hypot(NEGATIVE_K, 3 * negative.std() if negative.any() else 0)),
        ]
        if self.bare is not None:
            parts.append(self.bare.spread(of_bare[0]))
        return np.concatenate(parts)


@dataclass(frozen=True)
class Proposal:
    """The network's n + ik as if it had been measured, to turn it into a start for the unknowns."""

    model: Model
    index: Array
    deviation: float

    def __call__(self, unknowns: Array) -> Trial:
        model, every = self.model, slice(None, None, 3)
        to_index = 0.5 / self.index[every]
        miss = (self.index**2 - model.film.permittivity(unknowns[model.sample]))[every] * to_index

        def jacobian() -> tuple[slice, Array]:
            by_film = model.film.derivatives(unknowns[model.sample])[:, every]
            rows = np.vstack([real_product(way * to_index, by_film) for way in (1, -1j)])
            return slice(None), np.pad(rows, ((0, 0), (model.sample.start, 0)))

        return Trial(np.r_[miss.real, miss.imag], jacobian)

    def noise(self, residual: Array) -> Array:
        return np.full(len(residual), np.hypot(self.deviation, residual.std()))
