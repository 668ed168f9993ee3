"""Builds the films and the samples that processes use."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block
from reflectornn.model.dispersion.baseline_error import TableError
from reflectornn.model.dispersion.film import Film
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS, Restated
from reflectornn.model.sample.spot import Spot
from reflectornn.optics.stack import ANY_THICKNESS
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.thickness_scan import thickness_grid

FINE = 0.5  # of the usual step in thickness


def as_calibrated(calibration: Calibration) -> Film:
    """Return the calibrated film as a table, with the errors that its posterior allows."""
    film, fit, place = calibration.model.film, calibration.fit, calibration.model.film_place
    error = TableError.leading(film.derivatives(fit.point) @ fit.root[place])
    return Film(film.energy, [error], film.permittivity(fit.point), film.kind)


def around_the_film(calibration: Calibration) -> dict[str, Array]:
    """Return the calibration's unknowns, without those of the film."""
    return {
        name: x
        for name, x in calibration.fit.point.named().items()
        if name not in calibration.model.film_blocks
    }


def without_spot(model: Model) -> Model:
    return model.with_sample(model.sample.sample) if isinstance(model.sample, Spot) else model


def with_thickness(model: Model, block: Block) -> Model:
    return model.with_sample(Restated(model.sample, block))


def of_any_thickness(model: Model) -> Model:
    """Return the model with a thickness whose unknown is in nm, so that it passes smoothly through zero."""
    return with_thickness(model, Block(THICKNESS, np.zeros(1)))


def thickness_ends(setup: Setup) -> tuple[float, float]:
    """Return the range of thickness to search. A nominal value describes one state only, so it is wide."""
    assert setup.stack is not None
    nm = setup.stack.stated_nm[setup.stack.film_at or 0]
    return nm if isinstance(nm, tuple) else (0.0, max(ANY_THICKNESS[1], 2 * nm))


def thicknesses(setup: Setup, eps: Array, most: float = np.inf) -> Array:
    low, high = thickness_ends(setup)
    ends = low, min(high, max(most, 2 * low))
    return thickness_grid(ends, setup.wavelength[0], float(np.sqrt(abs(eps)).mean()), fine=FINE)


def searching(setup: Setup) -> Setup:
    """Return the setup with the film's thickness stated as its whole search range."""
    assert setup.stack is not None
    return replace(setup, stack=setup.stack.restated(thickness_ends(setup)))
