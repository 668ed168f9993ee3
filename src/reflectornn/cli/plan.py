"""`reflectornn plan`: which added measurement would shrink the bands most."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import reflectornn as rr
from reflectornn.errors import InputError


def plan(
    saved: Annotated[Path | None, Argument(help="A result's folder, to plan what to add to it.")] = None,
    stack: Annotated[
        str | None, Option(help='The layers from the top, in nm: "film 25 / SiO2 285 / Si".')
    ] = None,
    material: Annotated[
        str | None, Option(help="A rough guess at the film: a library name or a file.")
    ] = None,
    range: Annotated[str | None, Option(help="The wavelengths, in nm.", show_default="400-800")] = None,
    quantity: Annotated[
        str | None,
        Option(
            help="The quantity: reflectance (the default), transmittance, contrast, or psi for psi and delta."
        ),
    ] = None,
    na: Annotated[float | None, Option(help="The objective's numerical aperture.")] = None,
    angle: Annotated[float | None, Option(help="The angle of incidence, in degrees from the normal.")] = None,
    polarisation: Annotated[str | None, Option(help="The polarisation: s or p.")] = None,
    bare: Annotated[
        bool | None,
        Option(
            "--bare/--no-bare",
            help="Whether the bare spectrum will be measured too. By default it will.",
            show_default=False,
        ),
    ] = None,
    noise: Annotated[
        float | None,
        Option(help="A pixel's standard deviation, in a spectrum of 400 pixels.", show_default="0.002"),
    ] = None,
) -> None:
    """Forecast the bands of n and k with no baseline, and which added measurement would shrink them most."""
    from reflectornn.api.stack_text import numbers_in

    given = {"window": numbers_in(range), "quantity": quantity, "na": na, "angle": angle, "bare": bare}
    given |= {"stack": stack, "material": material, "polarisation": polarisation, "noise": noise}
    options = {name: value for name, value in given.items() if value is not None}
    if saved is not None and options:
        raise InputError("A saved result has its own stack and light. Give either it or the options.")
    if saved is None and not (stack and material):
        raise InputError("Give --stack and --material, or the folder of a result.")
    print(rr.plan(**options) if saved is None else rr.next_measurements(rr.load(saved)))
