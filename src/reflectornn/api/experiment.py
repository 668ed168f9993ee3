"""All that describes a run from files: the options of the command, and the keys of an experiment file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf, ValidationError

from reflectornn.api.saved_baseline import SavedBaseline
from reflectornn.api.stack_text import numbers_in
from reflectornn.errors import InputError, suggest
from reflectornn.optics.materials import Material, Mixture
from reflectornn.optics.mixtures import with_parts
from reflectornn.optics.stack import Stack
from reflectornn.retrieval.result import Result


def _one_number(text: Any) -> Any:
    return re.sub(r"^(0|\d+(?!,\d{3}$)),(\d+)$", r"\1.\2", text.strip()) if isinstance(text, str) else text


def _polarisation(word: Any) -> Any:
    plain = word.strip().lower() if isinstance(word, str) else word
    return None if plain in ("none", "unpolarised", "unpolarized") else plain


Files = Path | Annotated[list[Path], Field(min_length=1)]
Medium = str | Path | float | complex | Material | InstanceOf[Mixture]
Number = Annotated[float, BeforeValidator(_one_number)]
Positive = Annotated[Number, Field(gt=0)]
Name = Annotated[str, BeforeValidator(lambda x: str(x).strip() if isinstance(x, str | int) else x)]


class Experiment(BaseModel):
    """`docs/files.md` and the file that `reflectornn init` writes explain each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    series: Files
    bare: Files | None = None
    quantity: str | None = None
    unit: str | None = None
    layout: str | None = None
    columns: str | int | list[str | int] | None = None
    states: str | int | list[int] | None = None
    range: Annotated[tuple[Positive, Positive], BeforeValidator(numbers_in)] | None = None
    stimulus: Annotated[list[float], BeforeValidator(numbers_in)] | None = None
    stimulus_unit: str | None = None
    noise: Positive | None = None
    free_scale: bool | None = None

    dark: Files | None = None
    mirror: Files | None = None
    open_beam: Files | None = None
    bare_dark: Files | None = None
    mirror_dark: Files | None = None
    mirror_reflectance: str | Path | float | InstanceOf[Mixture] | None = None
    exposure: Positive | None = None
    bare_exposure: Positive | None = None
    mirror_exposure: Positive | None = None
    dark_scaling: str | None = None
    saturation: Positive | None = None
    despike: bool = True

    baseline: Medium | InstanceOf[SavedBaseline] | InstanceOf[Result] | None = None
    baseline_unit: str | None = None
    baseline_quantity: str | None = None
    baseline_std: Number | None = None
    baseline_state: int = 0
    stack: Any = None
    thicknesses: Path | None = None
    dispersion: str | None = None
    vary_thickness: bool = False
    vary_index: bool = True
    solvent: Medium | None = None
    na: Number | None = None
    angle: Number | None = None
    polarisation: Annotated[Literal["s", "p"] | None, BeforeValidator(_polarisation)] = None
    resolution: Number | None = None
    backside: Number | None = None
    method: str = "hybrid"
    model: Path | None = None

    sample: Name | None = None
    instrument: Name | None = None
    # With channels, the other fields hold only `SHARED_FIELDS` and the first channel's series.
    channel: list[Experiment] | None = None

    def in_words(self) -> dict[str, str]:
        """Its settings but the series, by which a run knows that it is being resumed."""
        given = {name: value for name, value in self if name != "series" and value is not None}
        if isinstance(self.stack, Stack):
            given["stack"] = self.stack.with_materials(_named)
        return {name: str(with_parts(value, _named)) for name, value in given.items()}


def _named(value: Any) -> Any:
    return value.name if isinstance(value, Material | Path | SavedBaseline) else value


FILE_FIELDS = ("series", "bare", "dark", "mirror", "bare_dark", "mirror_dark", "open_beam")
PATH_FIELDS = (*FILE_FIELDS, "thicknesses", "model")
# These are of the film or of the whole run. Any other may differ from channel to channel.
SHARED_FIELDS = (
    *(name for name in Experiment.model_fields if name.startswith(("baseline", "stimulus"))),
    *("dispersion", "vary_thickness", "vary_index", "solvent", "free_scale", "despike"),
    *("method", "model", "channel"),
)
MOST_CHANNELS = 200


def describe(options: dict[str, Any], where: str = "the options") -> Experiment:
    """Beside a list of tables in `channel`, the other options are each table's defaults."""
    if (tables := options.get("channel")) is None:
        return _validated(options, where)
    if not (isinstance(tables, list | tuple) and tables and all(isinstance(x, dict) for x in tables)):
        raise InputError(f"In {where}, channel must be a list of tables, each under a line [[channel]].")
    if len(tables) > MOST_CHANNELS:
        raise InputError(f"In {where}, there are {len(tables)} channels; the limit is {MOST_CHANNELS}.")
    if "series" in options and all("series" in table for table in tables):
        raise InputError(
            f"In {where}, every channel has its own series, so the one above them would not be used. Remove "
            "it, or give it a [[channel]]."
        )
    defaults = {key: x for key, x in options.items() if key != "channel"}
    _validated({"series": "", **defaults}, where)
    channels = [
        _channel(table, tables, defaults, f"channel {at} of {where}") for at, table in enumerate(tables, 1)
    ]
    shared = {key: x for key, x in defaults.items() if key in SHARED_FIELDS}
    return _validated({**shared, "series": channels[0].series, "channel": channels}, where)


def _channel(
    table: dict[str, Any], tables: Sequence[dict], defaults: dict[str, Any], where: str
) -> Experiment:
    if shared := [key for key in table if key in SHARED_FIELDS]:
        raise InputError(f"In {where}, {shared[0]} is for all channels. Move it above the first [[channel]].")
    return _validated(with_defaults(table, tables, defaults), where)


def with_defaults(table: dict[str, Any], tables: Sequence[dict], defaults: dict[str, Any]) -> dict[str, Any]:
    """`false` takes a default away. The stack of another channel of its sample comes before the default."""
    sample = table.get("sample", defaults.get("sample"))
    stacks = (
        x["stack"] for x in tables if x.get("stack") and x.get("sample", defaults.get("sample")) == sample
    )
    of_sample = {"stack": stack} if sample and (stack := next(stacks, None)) else {}
    dropped = {key for key, x in table.items() if x is False or x is None}
    return {key: x for key, x in (defaults | of_sample | table).items() if key not in dropped}


def refuse_joint(options: dict[str, Any], work: str) -> None:
    """`work` follows one channel, in all of its states."""
    if joint := "[[channel]]" if options.get("channel") else "thicknesses" * bool(options.get("thicknesses")):
        raise InputError(
            f"{work} follows one channel, so it takes no {joint}. Run those with reflectornn retrieve first, "
            "and give the folder of that joint result as the baseline."
        )
    if options.get("states") is not None:
        raise InputError(f"{work} takes every state. Leave out the option states.")


def _validated(options: dict[str, Any], where: str) -> Experiment:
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
