"""Forecasts the bands that some channels would give, from the posterior at a film that is taken as true."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.solver import infer
from reflectornn.model.dispersion.clear import INDEX, POLE, Clear
from reflectornn.retrieval.calibration import families
from reflectornn.retrieval.calibration.calibration import Calibration, first_prior
from reflectornn.retrieval.calibration.candidates import prior_of_lines
from reflectornn.retrieval.joint.calibration import no_surer_where_open
from reflectornn.retrieval.joint.looks import Look, joined
from reflectornn.retrieval.setup import Setup

ITERATIONS = 3


def forecast(
    looks: Sequence[Look], nm: Sequence[float], setup: Setup, eps: Array, lines: Array | None
) -> Calibration:
    """The film has these `lines`, or is clear if they are None. `nm` has each look's thickness.

    `setup` and `eps` are on the film's wavelengths. Every flaw is allowed for at its usual size.
    """
    if lines is None:
        term, like = Clear(setup.energy), Clear.like(setup.energy, eps.real)
        measurement = joined(looks, setup.wavelength, term.as_film())
        start = {x.name: x.mean for x in like.blocks if x.name in (INDEX, POLE)}
        prior = first_prior(measurement.model, term.components())
    else:
        film, start = families.of_lines(setup, lines, "free")
        measurement = joined(looks, setup.wavelength, film)
        prior = prior_of_lines(setup, measurement.model, start)
    for look, own in zip(looks, nm, strict=True):
        start[look.thickness.name] = look.thickness.block.transform.raw(np.array([own]))
    # With the prior's mean at the truth, the fit stays there, and only its covariance is left to find.
    truth = prior.layout.vector(start)
    fit = infer(measurement, replace(prior, mean=truth).fixed(prior.centre), truth, ITERATIONS)
    fit = replace(fit, prior=replace(prior, mean=truth), log_weights=prior.centre)
    return no_surer_where_open(Calibration(measurement, fit))
