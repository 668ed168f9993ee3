"""Reads a folder's frames again after an option, such as the quantity, has been corrected."""

from dataclasses import replace
from typing import Any

import numpy as np

from reflectornn.api.experiment import Experiment
from reflectornn.api.preparation import series_quantity
from reflectornn.errors import InputError
from reflectornn.live.folder import Folder, reader
from reflectornn.measurement.heads import SERIES_QUANTITIES
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.recording import Recording

READING_OPTIONS = {"unit", "layout", "columns"}
AFRESH = "To begin a new run, choose another folder."

Options = dict[str, Any]


def reading_options(experiment: Experiment) -> Options:
    """Return the options that decide how a file is read into frames."""
    options = experiment.model_dump(mode="json", include=READING_OPTIONS, exclude_none=True)
    if quantity := series_quantity(experiment):
        options["quantity"] = choose(quantity, SERIES_QUANTITIES, "quantity")
    return options


def read_again(
    recording: Recording, folder: Folder, experiment: Experiment, earlier: Options
) -> list[Reading]:
    """Return the frames under the present options. Each file is read both ways, to match its frames."""
    before = experiment.model_copy(update=dict.fromkeys(READING_OPTIONS) | earlier)
    read_before, successors = reader(before, earlier.get("quantity")), dict[str | None, list[Reading]]()
    for name in folder.names():
        old, new = folder.peek(name, read_before), folder.peek(name)
        for at, reading in enumerate(old if new else []):
            successors.setdefault(reading.identity, new[at : None if at == len(old) - 1 else at + 1])
    frames = list(recording.frames())
    pairs = [(x, y) for x in frames for y in successors.get(x.identity, [])]
    others = [x for x in frames if x.identity not in successors]
    only_quantity = earlier | {"quantity": None} == reading_options(experiment) | {"quantity": None}
    for frame, mended in zip(others, _rescaled(others, pairs) if only_quantity else [], strict=False):
        successors[frame.identity] = [mended]
    if lost := [x.name for x in others if x.identity not in successors]:
        was = ", ".join(f"{name} {value}" for name, value in earlier.items()) or "none"
        raise InputError(
            f"{len(lost):,} frames in {recording.path} were read with other options ({was}), and their "
            f"files, such as {lost[0]}, are gone or cannot be read with these. Go on with those. {AFRESH}"
        )
    return [replace(y, name=x.name, time=x.time) for x in frames for y in successors[x.identity]]


def _rescaled(frames: list[Reading], pairs: list[tuple[Reading, Reading]]) -> list[Reading]:
    """Rescale frames whose files are gone, as all `pairs` of old and new were. If unclear, return none."""
    changes = {(_factor(old, new), new.quantity) for old, new in (pairs if frames else ())}
    factor, quantity = changes.pop() if len(changes) == 1 else (None, None)
    if factor:
        return [replace(x, values=x.values * factor, quantity=quantity) for x in frames]
    return frames if all(x.quantity is None for x in frames) else []  # the option then applies as it is


def _factor(old: Reading, new: Reading) -> float | None:
    factors = (1, 0.01, 100) if old.values.shape == new.values.shape else ()
    return next((x for x in factors if np.allclose(x * old.values, new.values, equal_nan=True)), None)
