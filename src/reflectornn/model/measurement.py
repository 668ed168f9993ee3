"""Combines spectra and their model into a problem for the solver."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.problem import Piece, Trial
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.instrument.signal import Signal
from reflectornn.model.model import Model
from reflectornn.model.spectrum import Spectrum

NEGATIVE_K = 0.004  # how far below zero k may stray before the fit objects

Frame = Mapping[str, Spectrum]  # one state's spectra, by channel


@dataclass(frozen=True)
class Measurement:
    """The residual has a row for each pixel of each spectrum, then a penalty on eps2 < 0 at each pixel."""

    model: Model
    frame: Frame

    @property
    def spectrum(self) -> Spectrum:
        return self.frame[SPECTRUM]

    def __call__(self, point: Point) -> Trial:
        return self.trial(point, self.model.film.permittivity(point))

    def signal(self, point: Point, eps: Array | None = None, channel: str = SPECTRUM) -> Signal:
        """Return a channel's modelled spectrum. `eps` replaces the film's own, except in a companion."""
        model, spectrum = self.model, self.frame[channel]
        if channel in model.others:
            member, name = model.others[channel]
            signal = model.signal_of_other(channel, point)
            return member.model.channels[name].beside(spectrum, member.point(point), signal)
        signal = model.signal(channel, point, model.film.permittivity(point) if eps is None else eps)
        return model.channels[channel].beside(spectrum, point, signal)

    def trial(self, point: Point, eps: Array) -> Trial:
        model, signals = self.model, {name: self.signal(point, eps, name) for name in self.frame}
        residuals = [x.values - signals[name].values for name, x in self.frame.items()]
        eps = eps if model.whole is model.film else model.whole.permittivity(point)
        to_k, rows = 0.5 / np.sqrt(abs(eps) + 0.1), self._rows

        def jacobian() -> tuple[Array, Array]:
            negative, own = np.flatnonzero(eps.imag < 0), [x for x in rows if x in model.channels]
            matrices = [signals[name].jacobian() for name in own]
            if len(negative):
                matrices.append(of_k := np.zeros((len(negative), model.layout.size)))
                of_k[:, model.film_place] = to_k[negative, None] * model.whole.derivatives(point)[1, negative]
            moved = [
                *(np.arange(rows[x].start, rows[x].stop) for x in own),
                sum(map(len, residuals)) + negative,
            ]
            return np.concatenate(moved), matrices[0] if len(matrices) == 1 else np.concatenate(matrices)

        def pieces() -> Iterator[Piece]:
            for name in filter(model.others.__contains__, rows):
                yield Piece(rows[name], model.others[name][0].columns, signals[name].jacobian())

        return Trial(np.concatenate([*residuals, -np.minimum(eps.imag, 0) * to_k]), jacobian, pieces)

    def noise(self, residual: Array) -> Array:
        spreads = [x.spread(residual[self._rows[name]]) for name, x in self.frame.items()]
        negative = residual[sum(map(len, spreads)) :]
        of_k = np.hypot(NEGATIVE_K, 3 * negative.std() if negative.any() else 0)
        return np.concatenate([*spreads, np.full(len(negative), of_k)])

    def misfit(self, point: Point, channel: str | None = None) -> float:
        """Return a channel's misfit beyond its noise, divided by that noise. The default is the worst one."""
        return max(
            x.misfit(x.values - self.signal(point, channel=name).values) / float(np.median(x.noise))
            for name, x in self.frame.items()
            if channel in (None, name)
        )

    @property
    def row_count(self) -> int:
        return sum(len(x.values) for x in self.frame.values()) + len(self.model.whole.energy)

    @cached_property
    def _rows(self) -> dict[str, slice]:
        ends = accumulate((len(x.values) for x in self.frame.values()), initial=0)
        return {name: slice(*pair) for name, pair in zip(self.frame, pairwise(ends), strict=True)}
