"""All that describes a run from files: the options of the command, and the keys of an experiment file."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from reflectornn.api.stack_text import numbers_in
from reflectornn.errors import InputError, suggest
from reflectornn.optics.materials import Material
from reflectornn.optics.stack import Stack


def _one_number(text: Any) -> Any:
    return re.sub(r"^(0|\d+(?!,\d{3}$)),(\d+)$", r"\1.\2", text.strip()) if isinstance(text, str) else text


Files = Path | Annotated[list[Path], Field(min_length=1)]
Number = Annotated[float, BeforeValidator(_one_number)]
Positive = Annotated[Number, Field(gt=0)]


class Experiment(BaseModel):
    """`docs/files.md` and the file that `reflectornn init` writes explain each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    series: Files
    bare: Files | None = None
    quantity: str | None = None
    unit: str | None = None
    layout: str | None = None
    columns: str | int | list[str | int] | None = None
    range: Annotated[tuple[Positive, Positive], BeforeValidator(numbers_in)] | None = None
    stimulus: Annotated[list[float], BeforeValidator(numbers_in)] | None = None
    stimulus_unit: str | None = None
    noise: Positive | None = None
    free_scale: bool | None = None

    dark: Files | None = None
    mirror: Files | None = None
    bare_dark: Files | None = None
    mirror_dark: Files | None = None
    mirror_reflectance: str | Path | float | None = None
    exposure: Positive | None = None
    bare_exposure: Positive | None = None
    mirror_exposure: Positive | None = None
    dark_scaling: str | None = None
    saturation: Positive | None = None
    despike: bool = True

    baseline: str | Path | float | complex | Material | None = None
    baseline_unit: str | None = None
    baseline_quantity: str | None = None
    baseline_std: Number | None = None
    baseline_state: int = 0
    stack: Any = None
    dispersion: str | None = None
    vary_thickness: bool = False
    na: Number | None = None
    angle: Number | None = None
    polarisation: str | None = None
    resolution: Number | None = None
    backside: Number | None = None
    method: str = "hybrid"
    model: Path | None = None

    def in_words(self) -> dict[str, str]:
        """Its settings but the series, by which a run knows that it is being resumed."""
        given = {name: value for name, value in self if name != "series" and value is not None}
        if isinstance(self.stack, Stack):
            given["stack"] = self.stack.with_materials(_named)
        return {name: str(_named(value)) for name, value in given.items()}


def _named(value: Any) -> Any:
    return value.name if isinstance(value, Material | Path) else value


FILE_FIELDS = ("series", "bare", "dark", "mirror", "bare_dark", "mirror_dark")


def describe(options: dict[str, Any], where: str = "the options") -> Experiment:
    for key in options:
        if key not in Experiment.model_fields:
            raise InputError(
                f"In {where}, {key!r} is not a known key.{suggest(key, Experiment.model_fields)}"
            )
    try:
        experiment = Experiment(**options)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        fault = (
            "is needed"
            if first["loc"] == (key,) and first["type"] == "missing"
            else f"cannot be {options[key]!r}: {first['msg']}"
        )
        if key == "range":
            fault = "must be two wavelengths in nm, such as 420 and 780"
        raise InputError(f"In {where}, {key} {fault}.") from None
    if not isinstance(experiment.stack, Stack | str | None):
        raise InputError(f"In {where}, stack must be text, such as 'film 25 / SiO2 285 / Si'.")
    return experiment
