"""Materials and stacks from the user's words, and the forward model."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.mixture_text import ENDS_AS_A_FILE, is_mixture_text, parse_mixture
from reflectornn.api.stack_text import EXAMPLE, numbers_in, parse_stack
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.material_files import read_material
from reflectornn.measurement.quantities import choose
from reflectornn.optics.formulas import Formula
from reflectornn.optics.library import library_material
from reflectornn.optics.materials import Material, MaterialLike, Mixture, constant_material, physical_index
from reflectornn.optics.mixtures import has_range, with_parts
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.stack import Stack, is_range
from reflectornn.optics.view import DEGREES, REFLECTANCE, TRANSMITTANCE, View

FilmLike = ArrayLike | MaterialLike | None


def is_path(source: object) -> bool:
    """Whether a material is given as a file, and not by name or number."""
    if not isinstance(source, str) or is_mixture_text(source):
        return isinstance(source, Path)
    return bool(re.search(rf"[/\\]|{ENDS_AS_A_FILE}", source.strip()))


def material(source: MaterialLike) -> Material:
    """Return a material from a library name ("MoS2", "Si:Aspnes"), a file's path or a number n + ik.

    It also takes a formula, with wavelengths in um: "cauchy(A, B, C)" or "sellmeier(B1, C1, B2, C2, ...)".
    A `Mixture` is written as "bruggeman(SiO2, air, 0.3)" or "maxwell-garnett(glass, Au, 2%)".
    """
    if isinstance(source, Material):
        return source
    if isinstance(mixture := parse_mixture(source), Mixture):
        return with_parts(mixture, material)
    if isinstance(source, int | float | complex | np.number):
        return constant_material(complex(source))
    if not isinstance(source, str | Path):
        raise InputError(
            "A material is a library name, a path, a number, a Mixture or Material(wavelength, nk), "
            f"not {type(source).__name__}."
        )
    text = str(source).strip()
    if formula := re.fullmatch(r"(cauchy|sellmeier)\s*\((.*)\)", text, re.IGNORECASE):
        return Formula(formula[1].lower(), numbers_in(formula[2]))
    if is_path(source):
        return read_material(text)
    try:
        index = complex(re.sub(r"(?<=\d)i$", "j", text.replace(",", ".").replace(" ", "")))
    except ValueError:
        return library_material(text)
    return constant_material(index)


def sample_stack(stack: Stack | str, wavelength: Array, view: View | None = None) -> SampledStack:
    if not isinstance(stack, Stack | str):
        raise InputError(f"stack must be a Stack, or text such as {EXAMPLE}.")
    stated = parse_stack(stack) if isinstance(stack, str) else stack
    return SampledStack.of(stated, wavelength, material, view or View())


def as_wavelength(wavelength: ArrayLike) -> Array:
    axis = as_numbers(wavelength, "wavelength")
    if axis.ndim != 1 or not axis.size:
        raise InputError(f"wavelength must be a 1-D array, but it has shape {axis.shape}.")
    if not np.all(np.isfinite(axis) & (axis > 0)):
        raise InputError("Every wavelength must be a positive number.")
    if axis.max() < 50:
        raise InputError(
            f"Wavelengths are in nm, but these are {axis.min():g}-{axis.max():g}. Convert them from um or eV."
        )
    return axis


def view_of(quantity: str, angle: float | None, polarisation: str | None) -> View:
    """Every contrast is a view of the reflectance."""
    word = None if polarisation is None else choose(polarisation, ("s", "p", "unpolarised"), "polarisation")
    measured = quantity if quantity in (TRANSMITTANCE, *DEGREES) else REFLECTANCE
    return View(measured, 0.0 if angle is None else angle, None if word == "unpolarised" else word)


def reflectance(
    wavelength: ArrayLike,
    stack: Stack | str,
    film: FilmLike = None,
    na: float = 0,
    *,
    angle: float = 0,
    polarisation: str | None = None,
) -> Array:
    """Return the reflectance of a stack, through an objective of numerical aperture `na`.

    `film` is a material, or n + ik of shape (..., wavelength), and the result has the same shape.
    None leaves the film out. `angle` is in degrees from the normal, and `polarisation` is "s", "p" or None.
    """
    return seen(wavelength, stack, film, na, view_of(REFLECTANCE, angle, polarisation))


def transmittance(
    wavelength: ArrayLike,
    stack: Stack | str,
    film: FilmLike = None,
    na: float = 0,
    *,
    angle: float = 0,
    polarisation: str | None = None,
) -> Array:
    """Return the fraction of the light that leaves the substrate's back side, into air. See `reflectance`."""
    return seen(wavelength, stack, film, na, view_of(TRANSMITTANCE, angle, polarisation))


def psi_delta(
    wavelength: ArrayLike, stack: Stack | str, film: FilmLike = None, *, angle: float
) -> tuple[Array, Array]:
    """Return an ellipsometer's psi (0 to 90) and delta (0 to 360), in degrees, as Woollam writes them."""
    psi, delta = (x * seen(wavelength, stack, film, 0, View(name, angle)) for name, x in DEGREES.items())
    return psi, delta % 360


def seen(wavelength: ArrayLike, stack: Stack | str, film: FilmLike, na: float, view: View) -> Array:
    axis = as_wavelength(np.atleast_1d(wavelength))
    sampled = sample_stack(stack, axis, view)
    if any(map(is_range, sampled.stated_nm)):
        raise InputError(
            f"A spectrum needs one thickness for each layer, not a range: {sampled.description}."
        )
    _refuse_ranges_of_share(*sampled.materials)
    if film is None:
        return sampled.reflectance(None, na)
    if sampled.film_at is None:
        raise InputError(f"A film was given, but the stack has no place for it. Add one, as in {EXAMPLE}.")
    if isinstance(film, Material | Mixture | str | Path):
        _refuse_ranges_of_share(known := material(film))
        index = known.nk(axis).copy()
    else:
        index = physical_index(np.atleast_1d(as_numbers(film, "film", complex)), "The film")
        if index.shape[-1] not in (1, len(axis)) or not np.isfinite(index.sum()):
            raise InputError(
                f"film must hold a finite n + ik for each of the {len(axis)} wavelengths along its last "
                f"axis; it has shape {index.shape}."
            )
    return sampled.reflectance(
        np.broadcast_to(np.square(index, out=index), (*index.shape[:-1], len(axis))), na
    )


def _refuse_ranges_of_share(*materials: Material) -> None:
    if ranged := next(filter(has_range, materials), None):
        raise InputError(f"A spectrum needs one share for each mixture, not a range: {ranged.name}.")
