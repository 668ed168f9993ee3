"""A run's inputs: where they lie, so that none is overwritten, and what they hold, so that a change shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.api.experiment import FILE_FIELDS, Experiment
from reflectornn.api.mixture_text import parse_mixture
from reflectornn.api.optics import is_path, material
from reflectornn.api.preparation import channel_files
from reflectornn.api.saved_baseline import SavedBaseline
from reflectornn.api.stack_text import parse_stack
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.file_sets import find_files
from reflectornn.networks.model_file import NAME
from reflectornn.optics.materials import MaterialLike, parts_of
from reflectornn.optics.mixtures import with_parts
from reflectornn.optics.stack import Stack
from reflectornn.retrieval.result import Result

MATERIAL_FIELDS = ("baseline", "solvent", "mirror_reflectance")
Fingerprint = dict[str, str]


def input_paths(experiment: Experiment) -> list[Path]:
    """Every file that the experiment names, but those of a series that is not in a channel."""
    return [part for parts in _inputs(experiment).values() for part in parts if isinstance(part, Path)]


def fingerprint(experiment: Experiment, spectra: Iterable[Array] | None = None) -> Fingerprint:
    """A digest of each option that is set, and of the `spectra`, which stand for the series.

    Files and materials count by their contents alone, so a moved file is the same and a corrected one is not.
    """
    inputs = _inputs(experiment) | ({} if spectra is None else {"spectra": spectra})
    return {name: _digest(parts) for name, parts in inputs.items()}


def differences(ours: Fingerprint, theirs: Fingerprint) -> list[str]:
    """The names of the inputs that are not the same."""
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def _inputs(experiment: Experiment) -> dict[str, Iterable[Any]]:
    """Options at their defaults are left out, so that adding an option does not change a fingerprint."""
    fields = Experiment.model_fields
    return {
        name: _channel_parts(experiment) if name == "channel" else _parts(name, value)
        for name, value in experiment
        if name != "series" and value is not None and repr(value) != repr(fields[name].default)
    }


def _parts(name: str, value: Any) -> list[Any]:
    """The files, materials and plain values that an option stands for."""
    if name in FILE_FIELDS:
        return find_files(value)
    if isinstance(value, SavedBaseline):
        return [value.path]
    if isinstance(value, Result):
        return [
            value.wavelength,
            value.n,
            value.k,
            value.n_std,
            value.k_std,
            value.settings["baseline_state"],
        ]
    if name == "model":
        return [value / NAME if value.is_dir() else value]
    if name == "stack":
        return _stack_parts(parse_stack(value) if isinstance(value, str) else value)
    if name in MATERIAL_FIELDS:
        whole = with_parts(value, parse_mixture)
        media = list(map(_medium, parts_of(whole)))
        return media if len(media) == 1 else [with_parts(whole, lambda _: 0), *media]
    return [Path(value) if is_path(value) and Path(value).is_file() else value]


def _channel_parts(experiment: Experiment) -> Iterator[Any]:
    for channel, files in zip(experiment.channel or [experiment], channel_files(experiment), strict=True):
        for name, parts in {"series": files["series"], **_inputs(channel)}.items():
            yield from (name, *parts)


def _stack_parts(stack: Stack) -> list[Any]:
    media: list[Any] = []

    def set_aside(given: Any) -> int:
        media.append(_medium(given))
        return 0

    layout = stack.with_materials(parse_mixture).with_materials(set_aside)
    # 285 and 285.0 are the same thickness.
    layers = [replace(x, nm=x.nm if isinstance(x.nm, tuple) else float(x.nm)) for x in layout.layers]
    return [replace(layout, layers=layers), *media]


@dataclass(frozen=True)
class _Medium:
    """A material that is not in a file."""

    given: MaterialLike


def _medium(given: MaterialLike) -> Path | _Medium:
    return Path(str(given).strip()) if is_path(given) else _Medium(given)


def _digest(parts: Iterable[Any]) -> str:
    whole = sha256()
    for part in parts:
        whole.update(_part_digest(part))
    return whole.hexdigest()[:32]


def _part_digest(part: Any) -> bytes:
    if isinstance(part, Path):
        try:
            with part.open("rb") as file:
                return file_digest(file, sha256).digest()
        except OSError as error:
            raise InputError(f"{part} cannot be read: {error.strerror}.") from None
    if isinstance(part, _Medium):
        return sha256(material(part.given).contents()).digest()
    if isinstance(part, np.ndarray):
        values = repr(part.tolist()).encode() if part.dtype == object else part.tobytes()
        return sha256(repr(part.shape).encode() + values).digest()
    return sha256(repr(part).encode()).digest()
