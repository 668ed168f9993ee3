"""The settings say what to train, on what, and for how long. A file and options can change a preset."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.networks.batches import MIXTURE, Ingredient
from reflectornn.simulation.recipes import PAPER, Recipe, check_recipe, rescaled
from reflectornn.simulation.samples import WAVELENGTH
from reflectornn.tables.settings import read_toml

PAPER_SAMPLES, PAPER_EPOCHS, PAPER_HELD_OUT = 800_000, 200, 50_000
SHIPPED_STEPS = 18_000
DEFAULT_SCHEDULES: dict[str, dict[str, Any]] = {
    "shipped": {"steps": SHIPPED_STEPS, "batch": 96, "validation": 2000, "rate": 3e-3},
    "paper": {
        **{"samples": PAPER_SAMPLES, "epochs": PAPER_EPOCHS, "pretraining_epochs": 4},
        **{"batch": 512, "validation": PAPER_HELD_OUT, "rate": 1e-3, "decay": 0.98},
    },
}
ONLY_FOR_PAPER = ("samples", "epochs", "pretraining_epochs", "decay")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Architecture(_Table):
    """Describes one of the paper's family of models. The defaults give the published model."""

    autoencoder: Literal["cnn", "dense", "none"] = "cnn"
    latent: int = Field(default=448, ge=16, le=1024, multiple_of=8)
    core: Literal["gru", "lstm", "transformer", "ann"] = "gru"
    decoder_only: bool = False
    layers: int = Field(default=5, ge=1, le=12)
    dropout: float = Field(default=0.1, ge=0, lt=1)

    @model_validator(mode="after")
    def _has_an_encoder_to_drop(self) -> Self:
        if self.decoder_only and self.core not in ("gru", "lstm"):
            raise ValueError("decoder_only needs the core gru or lstm")
        return self


class Schedule(_Table):
    """Training ends at whichever of `steps`, `epochs` and `minutes` comes first."""

    batch: int = Field(ge=8, le=4096)
    validation: int = Field(ge=8, le=1_000_000)
    rate: float = Field(gt=0, le=1)
    steps: int | None = Field(default=None, ge=1)
    minutes: float | None = Field(default=None, gt=0)
    samples: int | None = Field(default=None, ge=8, le=10_000_000)
    epochs: int | None = Field(default=None, ge=1)
    pretraining_epochs: int | None = Field(default=None, ge=0)
    decay: float | None = Field(default=None, gt=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**32)


Wavelength = Annotated[float, Field(ge=100, le=50_000)]


class Settings(_Table):
    preset: Literal["shipped", "paper"]
    schedule: Schedule
    model: Architecture = Architecture()
    recipe: dict[str, Any] = {}  # fields of Recipe, which replace the preset's
    wavelength_nm: tuple[Wavelength, Wavelength] = (float(WAVELENGTH[0]), float(WAVELENGTH[-1]))
    start_from: str | None = None  # "shipped", or a model file to fine-tune

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.wavelength_nm[1] < 1.01 * self.wavelength_nm[0]:
            raise ValueError("wavelength_nm must be the shortest wavelength, then the longest")
        if self.preset == "shipped":
            given = [name for name in ONLY_FOR_PAPER if getattr(self.schedule, name) is not None]
            if given := given + ["[model]"] * (self.model != Architecture()):
                raise ValueError(
                    f"{given[0]} belongs to the preset 'paper'. The shipped network has one shape and "
                    "sees fresh samples at each step, so give it steps or minutes"
                )
        for item in self.mixture:
            check_recipe(item.recipe)
        return self

    @property
    def wavelength(self) -> Array:
        return np.linspace(*self.wavelength_nm, len(WAVELENGTH))

    @property
    def mixture(self) -> tuple[Ingredient, ...]:
        """Return the preset's recipes, scaled to the window and with the user's ranges applied."""
        base = MIXTURE if self.preset == "shipped" else (Ingredient(PAPER, 1.0, 0.0),)
        scale = float(np.sqrt(np.prod(self.wavelength_nm) / (WAVELENGTH[0] * WAVELENGTH[-1])))
        recipes = [{**asdict(rescaled(item.recipe, scale)), **self.recipe} for item in base]
        return tuple(
            replace(item, recipe=TypeAdapter(Recipe).validate_python(recipe))
            for item, recipe in zip(base, recipes, strict=True)
        )


def make_settings(table: dict[str, Any] | None = None, **schedule: Any) -> Settings:
    """Build settings from a table shaped like the settings file. Keywords that are not None override it."""
    table = {"preset": "shipped", **(table or {})}
    _check_keys(table)
    chosen = {name: value for name, value in schedule.items() if value is not None}
    defaults = DEFAULT_SCHEDULES.get(str(table["preset"]), {})
    try:
        return Settings(**{**table, "schedule": {**defaults, **table.get("schedule", {}), **chosen}})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(part for part in first["loc"] if isinstance(part, str))
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"In the training settings, {place + ': ' if place else ''}{message}.") from None


def read_table(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    if isinstance(source := table.get("start_from"), str) and source != "shipped":
        table["start_from"] = str(path.parent / source)
    return table


def _check_keys(table: dict[str, Any]) -> None:
    sections = {
        "": list(Settings.model_fields),
        "model": list(Architecture.model_fields),
        "schedule": list(Schedule.model_fields),
        "recipe": [field.name for field in fields(Recipe)],
    }
    for section, known in sections.items():
        given = table.get(section, {}) if section else table
        if not isinstance(given, dict):
            raise InputError(f"In the training settings, {section} must be a section, [{section}].")
        for key in given:
            if key not in known:
                homes = [f"under [{name}]" if name else "above all sections" for name in sections]
                home = [where for where, keys in zip(homes, sections.values(), strict=True) if key in keys]
                hint = f" It belongs {home[0]}." if home else suggest(key, known)
                raise InputError(f"The training settings have no {f'{section}.{key}'.lstrip('.')}.{hint}")
