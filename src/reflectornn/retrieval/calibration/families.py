"""Builds each kind of film as a sum of terms, from the simplest kind to the most flexible."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Layout
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.baseline_error import TableError
from reflectornn.model.dispersion.carriers import DAMPING, PLASMA, Carriers
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film, Term
from reflectornn.model.dispersion.free_form import PIXELS_PER_KNOT
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.line_fitting import fit_table

CLEAR_K = 0.002  # a baseline absorbs where its k is larger
GAP_MARGIN = 0.92  # a gap may close to this share of its first value
FAINT_PLASMA = 0.3  # of the window's lowest energy: the start for a conductor in which no carriers were found


def around_baseline(
    setup: Setup, eps: Array, found: Array | None = None, pixels_per_knot: int = PIXELS_PER_KNOT
) -> Film:
    """Return a film that starts exactly at `eps`. `found` are lines that are known to fit it."""
    energy, kind, gap = setup.energy, setup.dispersion, 0.0
    error = (
        [] if setup.baseline_std is None else [TableError.stated(energy, np.sqrt(eps), setup.baseline_std)]
    )
    if kind == "clear":
        return _starting_at(
            eps.real + 0j, Film(energy, [Clear.like(energy, eps.real), *error], kind=kind, gap=np.inf)
        )
    parameters = fit_table(energy, eps) if found is None else found
    terms: list[Term] = [lines.Lines(energy, parameters, known=True)]
    if kind == "gapped":
        gap = GAP_MARGIN * energy[np.sqrt(eps).imag > CLEAR_K].min(initial=energy.max())
    if kind == "conductor":
        parameters, carriers = without_carriers(parameters, energy)
        terms = [lines.Lines(energy, parameters, known=True), Carriers(energy, carriers)]
    return _starting_at(
        eps,
        Film(
            energy,
            [*terms, setup.free_form(pixels_per_knot), *error],
            kind="free" if kind == "auto" else kind,
            gap=gap,
        ),
    )


def of_lines(setup: Setup, parameters: Array, kind: str) -> tuple[Film, dict[str, Array]]:
    """Return a film with no baseline, and the unknowns that start it at these lines."""
    energy, terms, start, gap = setup.energy, list[Term](), {}, 0.0
    if kind == "conductor":
        parameters, carriers = without_carriers(parameters, energy)
        terms, start = [Carriers(energy)], {name: np.log([value]) for name, value in carriers.items()}
    if kind == "gapped":
        gap = GAP_MARGIN * lines.gaps(parameters).min(initial=energy.max())
    film = Film(
        energy, [lines.Lines(energy, parameters, known=False), *terms, setup.free_form()], kind=kind, gap=gap
    )
    return film, start | {lines.LINES: parameters}


def simple_kinds(parameters: Array, energy: Array) -> list[str]:
    """Return the simple kinds of film, other than clear, that these lines could describe."""
    if has_carriers(parameters, energy):
        return ["conductor"]
    return ["gapped"] * bool(energy.min() < GAP_MARGIN * lines.gaps(parameters).min(initial=np.inf) < np.inf)


def has_carriers(parameters: Array, energy: Array) -> bool:
    return bool(lines.has_carriers(lines.split(parameters), energy).any())


def without_carriers(parameters: Array, energy: Array) -> tuple[Array, dict[str, float]]:
    """Split off the line that models carriers. Return the other lines, and its plasma energy and damping."""
    rows = lines.split(parameters)
    if not has_carriers(parameters, energy):
        return parameters, {PLASMA: FAINT_PLASMA * energy.min(), DAMPING: 0.2 * energy.min()}
    at = rows[:, lines.CENTRE].argmin()
    # The Drude term whose 1 / eps is the line's in the middle of the window
    middle = np.sqrt(energy.min() * energy.max())
    inverse = -1 / lines.line_shapes(rows[at], np.array([middle])).item()
    damping = float(np.clip(middle * inverse.imag / max(inverse.real, 1e-9), 1e-3, 10))
    plasma = float(np.sqrt(middle * np.hypot(middle, damping) / abs(inverse)))
    return np.r_[parameters[0], np.delete(rows, at, 0).ravel()], {PLASMA: plasma, DAMPING: damping}


def _starting_at(eps: Array, film: Film) -> Film:
    layout = Layout(film.blocks)
    return replace(film, table=eps - film.permittivity(layout.at(layout.mean)))
