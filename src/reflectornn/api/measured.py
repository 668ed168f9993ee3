"""The spectra that an experiment, or one of its [[channel]] tables, names: read, calibrated and cut down."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from reflectornn.api.experiment import Experiment
from reflectornn.api.preparation import Prepared, prepare, series_quantity
from reflectornn.api.states import kept_states
from reflectornn.errors import InputError
from reflectornn.measurement.channel_files import NEAR_ANGLE, read_by_channel
from reflectornn.measurement.columns import Chosen, UnclearColumns
from reflectornn.measurement.spectra import Spectra


def read_measured(experiment: Experiment, files: dict[str, list[Path]]) -> list[Prepared]:
    """One for each channel that its series holds, with every state."""
    if (quantity := series_quantity(experiment)) == "counts":
        return [prepare(experiment, files)]
    stated = experiment.model_dump(include={"unit", "layout", "angle", "polarisation"})

    def read(role: str, columns: Chosen | None) -> list[Spectra]:
        return read_by_channel(files[role], quantity=quantity, columns=columns, **stated)

    parts = read("series", experiment.columns)
    if "bare" not in files or parts[0].quantity == "counts":
        bares: list[Spectra | None] = [None] * len(parts)
    else:
        try:
            found = read("bare", None)
        except UnclearColumns:
            found = read("bare", experiment.columns)
        bares = _matched(parts, found, files["bare"][0])
    prepared = []
    for part, bare in zip(parts, bares, strict=True):
        unused = {"mirror_reflectance": None} if len(parts) > 1 and part.quantity != "reflectance" else {}
        own = {role: x for role, x in files.items() if role != "bare" or bare or part.quantity == "counts"}
        prepared.append(prepare(experiment.model_copy(update=unused), own, part, bare))
    return prepared


def in_kept_states(experiment: Experiment, prepared: Prepared) -> Prepared:
    """Its `series` stays as it was read."""
    kept = kept_states(experiment, count := len(prepared.spectra))
    if len(kept) == count:
        return prepared
    return replace(
        prepared,
        spectra=prepared.spectra[kept],
        bare=prepared.bare if prepared.bare is None or len(prepared.bare) == 1 else prepared.bare[kept],
        left_out={name: mask[kept] for name, mask in prepared.left_out.items() if np.any(mask[kept])},
        notes=[*prepared.notes, f"Kept {len(kept)} of the {count} states."],
    )


def _matched(parts: list[Spectra], bares: list[Spectra], path: Path) -> list[Spectra | None]:
    """The bare spectrum of each channel that has one."""

    def serves(bare: Spectra, part: Spectra) -> bool:
        alone = len(parts) == len(bares) == 1  # then `prepare` compares their quantities
        near = bare.angle is None or part.angle is None or abs(bare.angle - part.angle) <= NEAR_ANGLE
        polarised = bare.polarisation == part.polarisation or (alone and bare.polarisation is None)
        return near and polarised and (alone or (bare.quantity_known and bare.quantity == part.quantity))

    pairs = [[serves(bare, part) for bare in bares] for part in parts]
    if not np.any(pairs) or max(np.sum(pairs, 0).max(), np.sum(pairs, 1).max()) > 1:
        theirs, ours = (
            ", ".join(x.channel_name if x.quantity_known else "unnamed values" for x in some[:6])
            for some in (bares, parts)
        )
        raise InputError(f"{path} holds {theirs}, but the series holds {ours}. Label their columns alike.")
    return [bares[row.index(True)] if any(row) else None for row in pairs]
