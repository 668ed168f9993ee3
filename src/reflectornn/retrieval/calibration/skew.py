"""Corrects for the difference between a posterior's peak and its mean, to first order."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.solver import Fit, finished, infer
from reflectornn.model.dispersion.film import applied
from reflectornn.model.measurement import Measurement

SKEW, LARGEST_SKEW = 0.8, 1.2  # the share of that difference that is removed, and its limit in deviations


def toward_the_mean(measurement: Measurement, fit: Fit) -> Fit:
    """Moves a fit from the posterior's peak toward its mean.

    The peak favours samples that are sensitive to the film, since in them a smaller correction of
    the baseline explains the same spectrum. It makes the film too thick and too faint.
    """
    skew, prior = SKEW * _skew(measurement, fit), fit.prior.fixed(fit.log_weights)
    skew *= min(1, LARGEST_SKEW / (np.linalg.norm(skew @ fit.root) + 1e-30))
    moved = finished(
        measurement,
        infer(measurement, replace(prior, mean=prior.mean - prior.covariance @ skew), fit.unknowns, 5),
    )
    after, before = (measurement.signal(x.point).values for x in (moved, fit))
    if not (moved.converged and measurement.spectrum.fits_as_well(after, before)):
        return fit
    return replace(moved, prior=fit.prior, log_weights=fit.log_weights, deviance=fit.deviance)


def _skew(measurement: Measurement, fit: Fit) -> Array:
    """Return half the gradient of the posterior precision's log determinant, as it acts through the film."""
    model, point, spectrum = measurement.model, fit.point, measurement.spectrum
    eps, signal = model.film.permittivity(point), measurement.signal(point)
    weight, jacobian = spectrum.spread(spectrum.values - signal.values) ** -2.0, signal.jacobian()
    by_mode = applied(model.film.derivatives(point), fit.root[model.film_place])
    leverage = weight * np.einsum("ij,ij->i", by_mode, jacobian @ fit.root)
    nudge = 1e-5 * abs(eps).mean() / (abs(leverage).max() + 1e-30)
    return (measurement.signal(point, eps + nudge * leverage).jacobian() - jacobian).sum(0) / nudge
