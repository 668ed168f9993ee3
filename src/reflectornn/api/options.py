"""The options of a retrieval, which `retrieve`, `Tracker`, a live run and a map all take."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from inspect import Parameter, cleandoc, signature
from pathlib import Path
from textwrap import indent
from typing import Any

from numpy.typing import ArrayLike

from reflectornn.api.stack_text import EXAMPLE
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import ELLIPSOMETRIC, QUANTITIES, choose
from reflectornn.model.dispersion.film import DISPERSIONS
from reflectornn.optics.materials import MaterialLike
from reflectornn.optics.stack import Stack
from reflectornn.optics.view import TRANSMITTANCE
from reflectornn.retrieval.result import Result

METHODS = ("hybrid", "network", "physics", "tauc-lorentz")

Baseline = MaterialLike | ArrayLike | Result


@dataclass(frozen=True)
class Options:
    """
    baseline: The film's n + ik in one state: a library name, a path, a number, a formula or a Material;
        or a Result, whose starting state serves with its bands.
    baseline_std: Its deviation: one number, or one for each wavelength; n_std + i k_std if they differ.
        By default a table of your own is taken as this film's, and any other baseline as 4% uncertain.
    stack: The layers. Without it, `bare` and `baseline` are both needed; with it, neither.
    na: The objective's numerical aperture. With a stack and no `na`, it is fitted.
    angle: The angle of incidence, in degrees. It needs a stack. With an angle, `na` is 0 by default.
    polarisation: "s", "p", or None for unpolarised light.
    quantity: "reflectance" or "transmittance" (fractions), "ratio" R/R0, "contrast" (R-R0)/R0 or "counts";
        or another contrast: "(R0-R)/R0", "(R-R0)/R" or "(R-R0)/(R+R0)".
    dispersion: "clear" (k = 0), "gapped" (k = 0 below a gap) or "conductor".
        "auto" takes the simplest that fits.
    noise: The deviation of a pixel, in the spectra's units: one, one for each wavelength, or one for each
        value. By default it is estimated.
    free_scale: Whether the spectra are known only up to a factor, which all states share. It needs a stack.
    method: "hybrid", "physics", "network" or "tauc-lorentz".
    model: A file from `reflectornn train`, in place of the shipped network.
    despike: Whether to leave out cosmic spikes.
    vary_thickness: Whether the film may grow, swell or shrink by much. It needs a stack.
    vary_index: If False, all states have one n and k, and each has its own thickness. It needs a stack.
    solvent: The material that a swelling film takes up. By default its index is fitted.
    """

    baseline: Baseline | None = None
    baseline_std: ArrayLike | None = None
    stack: Stack | str | None = None
    na: float | None = None
    angle: float = 0.0
    polarisation: str | None = None
    quantity: str = "reflectance"
    dispersion: str = "auto"
    noise: ArrayLike | None = None
    free_scale: bool = False
    method: str = "hybrid"
    model: str | Path | None = None
    despike: bool = True
    vary_thickness: bool = False
    vary_index: bool = True
    solvent: MaterialLike | None = None


NAMES = tuple(field.name for field in fields(Options))


def with_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Shows the options in a function's signature and help, in place of its `**options`."""
    own = [x for x in signature(function).parameters.values() if x.kind != Parameter.VAR_KEYWORD]
    theirs = [x.replace(kind=Parameter.KEYWORD_ONLY) for x in signature(Options).parameters.values()]
    function.__signature__ = signature(function).replace(parameters=own + theirs)  # type: ignore[attr-defined]
    function.__doc__ = (
        f"{cleandoc(function.__doc__ or '')}\n{indent(cleandoc(Options.__doc__ or ''), '    ')}"
    )
    return function


def checked(options: Options, has_bare: bool, is_channel: bool = False) -> Options:
    """With each of its words in its plain spelling."""
    if not is_channel and str(options.quantity).strip().lower() in ELLIPSOMETRIC:
        raise InputError("psi and delta go together: give each as a Channel, to retrieve_joint.")
    choices = {
        "quantity": QUANTITIES + ELLIPSOMETRIC * is_channel,
        "method": METHODS,
        "dispersion": DISPERSIONS,
    }
    words: dict[str, Any] = {
        name: choose(getattr(options, name), some, name) for name, some in choices.items()
    }
    options = replace(options, **words)
    stated, fitted = options.stack is not None, options.method in ("hybrid", "physics")
    if options.method == "tauc-lorentz" and not stated:
        raise InputError(f"The method 'tauc-lorentz' needs a stated stack, such as {EXAMPLE}.")
    asked = {
        "vary_index=False": not options.vary_index,
        "A solvent": options.solvent is not None,
        "vary_thickness": options.vary_thickness,
    }
    if (name := next(filter(asked.get, asked), None)) and not (stated and fitted):
        raise InputError(f"{name} needs a stack, such as {EXAMPLE}, and the method 'hybrid' or 'physics'.")
    if options.solvent is not None:
        if not options.vary_index:
            raise InputError("A solvent changes the film's n and k, so leave vary_index on.")
        options = replace(options, vary_thickness=True)
    if options.dispersion != "auto" and not fitted:
        raise InputError("A dispersion can be named only for the method 'hybrid' or 'physics'.")
    if options.baseline_std is not None and options.baseline is None:
        raise InputError("baseline_std is the deviation of a baseline, but none was given.")
    if options.free_scale and not stated:
        raise InputError(f"free_scale needs a stated stack, such as {EXAMPLE}, since that sets the scale.")
    if not stated and (options.angle or options.quantity == TRANSMITTANCE):
        what = "An angle" if options.angle else "A transmittance"
        raise InputError(f"{what} needs a stated stack, such as {EXAMPLE}.")
    check_enough(stated, has_bare, options.baseline is not None, options.quantity)
    return options


def check_enough(stated: bool, has_bare: bool, has_baseline: bool, quantity: str) -> None:
    missing = [name for name, given in (("bare", has_bare), ("baseline", has_baseline)) if not given]
    if not stated and missing:
        raise InputError(
            f"With no stack stated, the retrieval needs {' and '.join(missing)}: "
            "bare is the spectrum without "
            f"the film, and baseline is the film's n, k in one state. Or state the stack, as in {EXAMPLE}."
        )
    if quantity == "counts" and not (stated and has_bare):
        raise InputError(
            "Counts need both a stack and the bare counts. Otherwise, convert them to reflectance."
        )
