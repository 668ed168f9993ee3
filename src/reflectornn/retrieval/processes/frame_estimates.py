"""Turns a frame's fit into its thickness, its share, its n and k, and its doubts."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.dispersion.mixture import SHARE
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.thickness import StatedThickness
from reflectornn.retrieval.budget import bands, trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import scatter
from reflectornn.retrieval.processes.frame_fits import FrameFit
from reflectornn.retrieval.processes.process import SWELLING, THICKNESS_ALONE, TRANSITION
from reflectornn.retrieval.processes.solution import TOO_THIN, Solution
from reflectornn.retrieval.starts.thickness_scan import thickness_grid

LINEAR, OPAQUE = 0.04, 3.0  # a thickness's deviation over it; absorption lengths there and back
STRAIGHT = 0.5  # the share by which its slope may change, for its posterior to be Gaussian
THIN_NM, PROFILE_PIXELS = 40.0, 100
VAGUEST, VAGUEST_NM = 0.1, 4.0  # a thickness's deviation
WORTH_NAMING, AS_GOOD = 0.01, 0.05  # odds
UNSEEN = 0.15  # of the noise: a misfit that would not show
NARROWEST = 0.15  # a window's width over its wavelength. In less, a calibration can hide a wrong fringe.
TOO_NARROW = "The spectra are too narrow to count the fringes. Measure more widely, or narrow the thickness."
SHARES, LARGEST_EXCESS = (-0.15, 1.15), 0.1


def estimate_of(solution: Solution, fitted: FrameFit) -> Estimate:
    model, point, spectrum = solution.model, fitted.point, fitted.measurement.spectrum
    signal, mixture = fitted.measurement.signal(point), solution.process.mixture
    (index, terms), of_change = solution.film, np.zeros(len(signal.values), complex)
    share = share_std = np.nan
    if mixture is not None:
        index, terms = model.film.index(point), solution.budget(point, fitted.root)
        if point is not solution.point:
            # What two phases do not explain, and what could hide under the noise, is a change of n and k too.
            left = np.hypot(
                spectrum.misfit(spectrum.values - signal.values), UNSEEN * np.median(spectrum.noise)
            )
            terms["kind of change"] = bands.evenly(
                left / (rms(2 * index * signal.by_eps) + 1e-9) + 0 * index.real
            )
            by_change = model.film.derivatives(point) - model.film.derivatives(solution.point)
            of_change = solution.deviation(by_change, fitted.root, index)
            of_change = bands.in_quadrature(of_change, terms["kind of change"], terms["rival solutions"])
        share, share_std = point.number(SHARE), _deviation(fitted, SHARE)
    deviation, (nm, nm_std) = bands.in_quadrature(*terms.values()), _thickness(solution, fitted, index)
    doubts = (
        solution.doubts + [trust.UNCONVERGED] * (not fitted.converged) + trust.index_doubts(index, deviation)
    )
    doubts += trust.fit_doubts(
        spectrum, signal.values, without_film=solution.without_film, given=solution.setup.given
    )
    doubts += trust.gain_doubts(model.main.exposure.scale(point), "this spectrum") * (
        not solution.setup.free_scale and point is not solution.point
    )
    if TOO_THIN in doubts:  # all else follows from that
        doubts = [TOO_THIN]
    return Estimate(
        index,
        deviation,
        of_change,
        {name: rms(x) for name, x in terms.items()},
        signal.values,
        nm,
        nm_std,
        solution.readouts.weights @ point.vector,
        np.linalg.norm(solution.readouts.weights @ fitted.root, axis=1),
        doubts or _thickness_doubts(solution, fitted, nm, nm_std),
        (),
        {},
        share=share,
        share_std=share_std,
    )


def other_thickness(fitted: FrameFit, least_odds: float = WORTH_NAMING) -> str:
    """Name the rival thicknesses whose odds are above `least_odds`."""
    named = [f"a film of {x.number(THICKNESS):.5g} nm" for x, odds in fitted.rivals if odds > least_odds]
    return " or ".join(named)


def _deviation(fitted: FrameFit, name: str) -> float:
    layout = fitted.point.layout
    if name not in layout:
        return 0.0
    slope = layout.blocks[name].transform.slope(fitted.point.raw(name)).item()
    return float(abs(slope) * np.linalg.norm(fitted.root[layout.places[name]]))


def _thickness(solution: Solution, fitted: FrameFit, index: Array) -> tuple[float, float]:
    nm, deviation = max(fitted.point.number(THICKNESS), 0.0), _deviation(fitted, THICKNESS)
    is_opaque = (4 * np.pi * index.imag * nm / solution.setup.wavelength).min() > OPAQUE
    if solution.process.mixture is None and (deviation > LINEAR * nm or is_opaque):
        deviation = _profiled(solution, fitted, nm, deviation, index, is_opaque)
    apart = np.array([0.0, *(x.number(THICKNESS) - nm for x, _ in fitted.rivals)])
    of_fringes = float(scatter(apart, np.array([1.0, *(odds for _, odds in fitted.rivals)])))
    of_films = solution.rival_scatter(solution.process.amount(fitted.point))[1]
    return nm, float(np.hypot(deviation, max(of_fringes, of_films)))


def _profiled(
    solution: Solution, fitted: FrameFit, nm: float, deviation: float, index: Array, is_opaque: bool
) -> float:
    """Return the rms error of a thickness on which the spectrum depends very non-linearly.

    That is so if the film is extremely thin or opaque. All other unknowns are integrated out, to first order.
    """
    point, measurement, model = fitted.point, fitted.measurement, solution.model
    pixels = np.arange(0, len(index), every := max(len(index) // PROFILE_PIXELS, 1))
    top = float(solution.process.grid[-1]) if is_opaque else min(nm + 5 * deviation, max(2 * nm, THIN_NM))
    grid = np.union1d(
        np.linspace(max(nm - 5 * deviation, 0), min(nm + 5 * deviation, top), 30),
        thickness_grid((0.0, top), solution.setup.wavelength[0], float(abs(index).mean())),
    )
    signal, respond = measurement.signal(point), model.sample.responder(point, pixels)
    by_nm = respond(index[pixels] ** 2, np.array([[nm], [nm + min(2 * deviation, THIN_NM)]]))[2]
    if not is_opaque and rms(by_nm[1] - by_nm[0]) < STRAIGHT * rms(by_nm[0]):
        return deviation
    seen, by_eps, _ = respond(index[pixels] ** 2, np.r_[point.number(THICKNESS), grid][:, None])
    # The instrument scales a change of the reflectance as it scales the slope by eps.
    scale = (abs(signal.by_eps[pixels]) + 1e-300) / (abs(by_eps[0]) + 1e-300)
    noise = measurement.spectrum.spread(measurement.spectrum.values - signal.values)[pixels] / np.sqrt(every)
    others = fitted.prior_root().copy()
    others[point.layout.places[THICKNESS]] = 0
    ways, sizes, _ = np.linalg.svd(signal.jacobian()[pixels] @ others / noise[:, None], full_matrices=False)
    moved = scale * (seen[1:] - seen[0]) / noise
    misfit = (moved**2).sum(1) - (moved @ ways) ** 2 @ (sizes**2 / (1 + sizes**2))
    odds = np.exp((misfit.min() - misfit) / 2) * np.gradient(np.log1p(grid / THIN_NM))
    # Only a slope that vanishes makes the first-order deviation too large.
    is_flat = rms(by_nm[0]) < STRAIGHT * rms(by_nm[1])
    return max(float(scatter(grid - nm, odds)), min(deviation, nm / 2 + 0.1) if is_flat else deviation)


def _thickness_doubts(solution: Solution, fitted: FrameFit, nm: float, deviation: float) -> list[str]:
    process = solution.process
    if other := other_thickness(fitted, AS_GOOD):
        return [
            f"It may as well be {other}. Give a narrower range of thickness, or measure a wider spectrum."
        ]
    if deviation > max(VAGUEST * nm, VAGUEST_NM) and process.mixture is None:
        return [
            "This spectrum hardly fixes the thickness: the film is opaque, or too like what lies under it."
        ]
    if process.name == TRANSITION and not SHARES[0] < fitted.point.number(SHARE) < SHARES[1]:
        return ["This spectrum lies beyond both phases. Check it."]
    if (
        process.name == SWELLING
        and abs(fitted.point.number(SHARE) - 1 + solution.point.number(THICKNESS) / nm) > LARGEST_EXCESS
    ):
        return [
            "Its n has not changed as its thickness says that it should. Is the film porous, rough or graded?"
        ]
    doubts, stack = solution.range_doubts(nm, deviation), solution.setup.stack
    if process.name == THICKNESS_ALONE and stack is not None:
        doubts += narrow_doubts(
            solution, StatedThickness(THICKNESS, stack.stated_nm[stack.film_at or 0]).ends
        )
    return doubts


def narrow_doubts(solution: Solution, ends: tuple[float, float]) -> list[str]:
    """Return a doubt if the window is too narrow for one frame to tell the fringes between `ends` apart."""
    wavelength = solution.setup.wavelength
    has_fringes = ends[1] - ends[0] > wavelength.mean() / (4 * abs(solution.film[0]).mean())
    return [TOO_NARROW] * bool(has_fringes and np.ptp(wavelength) < NARROWEST * wavelength.mean())
