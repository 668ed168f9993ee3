"""Models what no formula predicts as splines for eps2, each with its eps1 from Kramers-Kronig."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component, independent
from reflectornn.model.dispersion.film import SHIFT, FilmState, applied, change
from reflectornn.optics.kramers_kronig import kramers_kronig
from reflectornn.optics.oscillators import drude

SPLINES, BACKGROUND, CARRIERS = BLOCKS = ("splines", "background", "added carriers")
PIXELS_PER_KNOT, FEWEST_KNOTS, MOST_KNOTS = 6, 24, 200
KNOT_GROWTH = 1.8  # outside the window, each knot lies this much farther than the last
CARRIER_DAMPINGS = np.array([0.03, 0.25])  # over the window's lowest energy
RIDGE = 2.5e-8
DAMPING, GROWTH, BLURRING, TILT = 0.004, 0.02, 3e-5, 0.3  # of the whole spectrum, in a typical step
SHARPEST = 0.4  # the least reach at which such changes, which are first-order in the shift, are offered
FREE = 0.3  # scales all free-form changes against the lines'
SMOOTH = ("broad", "above", "background", "carriers")
UNSEEN = 0.3  # of eps2 at the blue end
GROWS, NEW_LINE = "all grow", "new line"
NEW_LINE_THRESHOLD = 4.5  # in deviations of the noise


@dataclass(frozen=True)
class FreeForm:
    energy: Array
    basis: Array  # (real or imaginary, energy, coefficient)
    centres: Array  # of the splines, in eV
    projector: Array  # from a change of eps, as its real and then its imaginary part, to coefficients

    @classmethod
    def of(cls, energy: Array, knots: int) -> FreeForm:
        return cls(energy, *_basis(energy.tobytes(), int(np.clip(knots, FEWEST_KNOTS, MOST_KNOTS))))

    @property
    def blocks(self) -> list[Block]:
        sizes = (len(self.centres), 1, len(CARRIER_DAMPINGS))
        return [
            Block(name, np.zeros(size), 0.0, Dynamics.DRIVEN)
            for name, size in zip(BLOCKS, sizes, strict=True)
        ]

    def permittivity(self, point: Point) -> Array:
        return applied(self.basis, np.concatenate([point[name] for name in BLOCKS]))

    def derivatives(self, point: Point) -> Array:
        return self.basis

    def readouts(self) -> list[Readout]:
        return []

    def changes(self, state: FilmState) -> list[Component]:
        typical, gap = FREE * abs(state.eps).mean(), state.film.gap
        shapes = [
            *((name, (SPLINES,), shape) for name, shape in self._local_changes(state).items()),
            *((name, BLOCKS, shape) for name, shape in self._whole_changes(state).items()),
            ("background", (BACKGROUND,), np.eye(1) * (0.007 * typical) ** 2),
            *[("carriers", (CARRIERS,), np.eye(len(CARRIER_DAMPINGS)) * (0.025 * typical) ** 2)] * (not gap),
        ]
        # A stimulus that moves a sharp line only a little moves the background less too.
        return [
            change(name, blocks, x * state.reach**1.5 if name in SMOOTH else x) for name, blocks, x in shapes
        ]

    def unseen_absorption(self, eps: Array) -> Component:
        """Return a component for absorption past the blue end that lines miss, if there is no baseline."""
        edge = self.energy.max()
        absorption = eps.imag[self.energy > 0.9 * edge].mean()
        size = UNSEEN * absorption * (1 - np.exp(-np.maximum(self.centres - edge, 0) / (0.05 * edge)))
        return Component("unseen", (SPLINES,), self._covariance(size, 0.15 * edge), spread=0.3)

    def of_any_film(self, size: float) -> Array:
        """Return a covariance of the coefficients that allows nearly any eps of about this size."""
        span, over = np.ptp(self.energy), self.centres > self.energy.max()
        broad, narrow = size * (0.5 + 0.5 * over), np.full(len(over), 0.12 * size)
        of_splines = self._covariance(broad, 0.3 * span) + self._covariance(narrow, 0.04 * span)
        return block_diag(of_splines, (0.3 * size) ** 2, size**2 * np.eye(len(CARRIER_DAMPINGS)))

    def like(self, rough: Array) -> list[Component]:
        """Return the variance components of a film that is made only of splines.

        The `rough` eps says only where the film absorbs, and where it has detail.
        """
        energy, span, size = self.energy[::-1], np.ptp(self.energy), abs(rough).mean()
        absorption = np.interp(np.linspace(energy[0], energy[-1], 200), energy, rough.imag[::-1].clip(0))
        smooth, places = gaussian_filter1d(absorption, 8), (self.centres - energy[0]) / span * 199
        level, detail = (
            np.interp(places, np.arange(200), x)
            for x in (smooth, gaussian_filter1d(abs(absorption - smooth), 5))
        )
        over, inside = 1 - np.exp(-(self.centres / energy[-1] - 1).clip(0) / 0.1), abs(places - 100) < 105
        sizes = {
            "broad absorption": (level + 0.005 * size, 0.5),
            "absorption above": (size * over, 0.4 * energy[-1] / span),
            "bands": (0.1 * level + 0.001 * size, 0.08),
            "peaks": (detail * inside, 0.04),
            "sharp peaks": (0.2 * detail * inside, 0.012),
            # Where the knots start to spread, a smooth curve has coefficients that are not smooth.
            "edges": (0.03 * level * (abs(places - 99.5) > 96), 0.005),
        }
        carriers = (0.1 * size + max(-rough.real[-1], 0)) ** 2 * np.eye(len(CARRIER_DAMPINGS))
        return [
            *(
                Component(name, (SPLINES,), self._covariance(x, y * span), 1.0)
                for name, (x, y) in sizes.items()
            ),
            independent(BACKGROUND, BACKGROUND, 1 + 0.3 * size, 0.5),
            Component(CARRIERS, (CARRIERS,), carriers, 4.0),
        ]

    def unknowns_for(self, eps: Array) -> dict[str, Array]:
        found = self.projector @ np.r_[eps.real, eps.imag]
        return dict(zip(BLOCKS, np.split(found, [len(self.centres), len(self.centres) + 1]), strict=True))

    def new_line(self, residual: Array, noise: Array, by_eps: Array) -> Component | None:
        """Return a component for a new line if the residual has a local feature, and otherwise None."""
        scaled, best = residual / noise, (NEW_LINE_THRESHOLD, 0, 0.0)
        for pixels in np.geomspace(2, max(2, len(residual) / 40), 4).tolist():
            smooth = gaussian_filter1d(scaled, pixels, mode="constant") * np.sqrt(2 * np.sqrt(np.pi) * pixels)
            best = max(best, (abs(smooth).max(), int(abs(smooth).argmax()), pixels))
        _, at, pixels = best
        if not pixels:
            return None
        height = abs(gaussian_filter1d(residual, pixels)[at]) / (abs(by_eps[at]) + 1e-12)
        half_width = 1.5 * pixels * abs(np.gradient(self.energy)[at])
        envelope = height / (1 + ((self.centres - self.energy[at]) / (2 * half_width)) ** 2)
        return Component(NEW_LINE, (SPLINES,), self._covariance(envelope, 2 * half_width), spread=1.0)

    def _whole_changes(self, state: FilmState) -> dict[str, Array]:
        """Return the covariances for a shift, a damping, a growth and a blur of the whole spectrum.

        The amount of each may tilt with energy. Each is as causal as eps itself, and eps1 tells it what
        happens beyond the window. Damping is a shift by an imaginary energy: unlike a wider Tauc-Lorentz
        line, it absorbs inside the gap.
        """
        if state.reach <= SHARPEST:
            return {}
        film, eps, middle = state.film, state.eps, self.energy.mean()
        slope, across = film.slope(eps) * middle, TILT * 2 * (self.energy - middle) / np.ptp(self.energy)
        moves = {
            "all shift": SHIFT * slope,
            "all damp": DAMPING * 1j * slope,
            GROWS: GROWTH * (eps - 1),
            "all blur": BLURRING * film.slope(gaussian_filter1d(slope, 2)) * middle,
        }
        shapes = np.array([[move, across * move] for move in moves.values()])
        factors = np.concatenate([shapes.real, shapes.imag], -1) @ self.projector.T
        return {name: factor.T @ factor for name, factor in zip(moves, factors, strict=True)}

    def _local_changes(self, state: FilmState) -> dict[str, Array]:
        """Return covariances for changes of eps2. Each has a size at each spline and a correlation length."""
        film, eps, energy, centres = state.film, state.eps, self.energy[::-1], self.centres
        span = energy[-1] - energy[0]
        under, over = np.maximum(energy[0] - centres, 0), np.maximum(centres - energy[-1], 0)
        fade = np.exp(-(under + over) / (0.1 * span))
        # Derivatives are taken at the splines' scale: on finer pixels, a table's corners would be spikes.
        pixels = max(1.0, len(energy) / (PIXELS_PER_KNOT * MOST_KNOTS))
        gradient = film.slope(gaussian_filter1d(eps, pixels)) * 0.02 * span
        second = film.slope(gaussian_filter1d(gradient, 2 * pixels)) * 0.01 * span
        slope, curve = (np.interp(centres, energy, values[::-1]) * fade for values in (gradient, second))
        absorption = np.interp(centres, energy, eps.imag[::-1].clip(0))
        level = eps.imag.clip(0).mean() + 0.05 * abs(eps).mean()
        sizes = {
            "slide": (slope.imag, 0.3),
            "reshape": (0.3 * abs(slope), 0.045),
            "blur": (curve.imag, 0.5),
            "scale": (0.1 * absorption, 0.3),
            "ripple": (0.025 * absorption, 0.07),
            "broad": (0.04 * level + 0 * fade, 0.2),
            "narrow": (0.004 * level * fade, 0.02),
            "above": (
                0.12 * (level + 0.15 * abs(eps).mean()) * (1 - np.exp(-over / (0.13 * energy[-1]))),
                0.3 * energy[-1] / span / 2,
            ),
        }
        if state.last_step is not None:
            sizes["again"] = (np.sqrt(gaussian_filter1d(state.last_step[SPLINES] ** 2, 1.5)), 0.02)
        free = FREE * (centres >= film.gap)
        return {name: self._covariance(free * size, length * span) for name, (size, length) in sizes.items()}

    def _covariance(self, size: Array, length: float) -> Array:
        return size[:, None] * size * _matern(self.centres.tobytes(), length)


@lru_cache(maxsize=32)
def _matern(centres: bytes, length: float) -> Array:
    """Return the Matern 3/2 correlation matrix."""
    positions = np.frombuffer(centres)
    distance = np.sqrt(3) * abs(positions[:, None] - positions) / length
    return (1 + distance) * np.exp(-np.minimum(distance, 60))


@lru_cache(maxsize=4)
def _basis(grid: bytes, count: int) -> tuple[Array, Array, Array]:
    """Return the basis (cubic B-splines, a constant and Drude terms), its centres and its projector."""
    energy = np.frombuffer(grid)
    low, high = energy.min(), energy.max()
    # Halfway between even in energy and even in pixels, so that neither a gap nor a crowd starves it.
    inside = (np.quantile(energy, np.linspace(0, 1, count + 1)) + np.linspace(low, high, count + 1)) / 2
    beyond = np.cumsum((high - low) / count * KNOT_GROWTH ** np.arange(1, 30))
    knots = np.r_[(low - beyond)[beyond < 0.97 * low][::-1], inside, high + beyond[beyond < 4 * high]]
    splines = BSpline(np.pad(knots, 3, mode="edge"), np.eye(len(knots) + 2)[:, 3:-3], 3)
    nodes = np.unique(np.linspace(knots[:-1], knots[1:], 9))
    causal = kramers_kronig(nodes, splines(nodes), energy) + 1j * splines(energy)
    basis = np.c_[causal, np.ones(len(energy)), drude(energy[:, None], low, low * CARRIER_DAMPINGS)]
    flat = np.vstack([basis.real, basis.imag])
    projector = np.linalg.solve(flat.T @ flat + RIDGE * len(energy) * np.eye(flat.shape[1]), flat.T)
    return flat.reshape(2, len(energy), -1), knots[2:-2], projector
