"""Trains any model from its settings, in a folder from which the run can resume."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_only

from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.networks.batches import joined
from reflectornn.networks.feeds import as_tensors
from reflectornn.networks.learner import CURVE_COLUMNS, Machine, Record, Stage, run_stage
from reflectornn.networks.paper_model import PaperModel
from reflectornn.networks.settings import Settings
from reflectornn.networks.shards import Shards
from reflectornn.networks.shipped_model import ShippedModel
from reflectornn.networks.stages import PRETRAINING_BATCH, autoencoder_stage, core_stage, shipped_stage
from reflectornn.networks.trainable import Trainable
from reflectornn.networks.validation import validation_batches
from reflectornn.networks.weights import build, load_weights

CURVE_SAMPLES = 512
STANDARDISING_SAMPLES = 2048


def train(
    settings: Settings,
    folder: Path,
    machine: Machine,
    samples: Path | None = None,
    pretrained: Path | None = None,
) -> tuple[Trainable, dict[str, Record]]:
    """Return the trained model, and each stage's record.

    Runs can share a stored set, in `samples`, and a finished checkpoint of autoencoders, `pretrained`.
    """
    _check_devices(machine.devices, settings)
    torch.manual_seed(settings.schedule.seed)
    model, records = build(settings), {}
    if settings.start_from:
        load_weights(model, settings)
    held_out = as_tensors(joined([batch for _, batch in validation_batches(settings, CURVE_SAMPLES)]))
    _claim(folder, settings)

    def run(stage: Stage, checkpoint: Path | None = None) -> None:
        with quietly():
            records[stage.name] = run_stage(
                stage, held_out, checkpoint or folder / f"{stage.name}.ckpt", machine
            )
        _write_curves(folder / "curves" / f"{stage.name}.csv", records[stage.name])

    if isinstance(model, ShippedModel):
        run(shipped_stage(model, settings))
    elif isinstance(model, PaperModel):
        shards = training_shards(settings, samples or folder / "samples")
        shards.complete()
        if settings.model.autoencoder != "none":
            if settings.schedule.pretraining_epochs:
                run(autoencoder_stage(model, settings, shards), pretrained)
            if not settings.start_from:  # a trained core expects its latents as they are
                batches = [batch for _, batch in validation_batches(settings, STANDARDISING_SAMPLES, "train")]
                model.autoencoders.standardise(as_tensors(joined(batches)))
        run(core_stage(model, settings, shards, sum(record.seconds for record in records.values())))
    return model.eval(), records


def training_shards(settings: Settings, folder: Path) -> Shards:
    schedule = settings.schedule
    assert schedule.samples is not None
    return Shards(folder, schedule.samples, schedule.seed, settings.mixture[0].recipe, settings.wavelength)


def is_first_device() -> bool:
    """Whether this is the first device's process. Lightning runs the whole command once for each."""
    return getattr(rank_zero_only, "rank", 0) == 0


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the libraries' advice, which is meant for those who write training code."""
    for chatty in ("lightning.pytorch", "lightning.fabric", "torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        yield


def _check_devices(devices: int, settings: Settings) -> None:
    if 0 < (gpus := torch.cuda.device_count()) < devices:
        raise InputError(f"{devices} devices were asked for, but this computer has {gpus} GPUs.")
    if (
        devices
        > min(settings.schedule.batch, settings.schedule.samples or PRETRAINING_BATCH, PRETRAINING_BATCH) // 2
    ):
        raise InputError("Each device needs at least two samples of a batch. Use fewer devices.")
    if gpus:
        torch.set_float32_matmul_precision("high")


def _claim(folder: Path, settings: Settings) -> None:
    """Save the settings in a new folder. Refuse an old folder whose settings differ."""
    path, ours = folder / "settings.json", settings.model_dump(mode="json")
    if not path.exists():
        if any(folder.glob("*.ckpt")) or any((folder / name).exists() for name in ("samples", "curves")):
            raise InputError(
                f"{folder} holds checkpoints, curves or samples of an unknown run. Choose another folder."
            )
        with replacing(path) as partial:
            partial.write_text(json.dumps(ours, indent=1), encoding="utf-8")
    elif path.read_bytes().split() != json.dumps(ours, indent=1).encode().split():
        raise InputError(
            f"This folder holds a run with other settings, which are in {path}. Repeat them to resume it, "
            "or choose another folder."
        )


def _write_curves(path: Path, record: Record) -> None:
    if is_first_device():
        with replacing(path) as partial:
            np.savetxt(partial, record.curves, "%.9g", ",", header=",".join(CURVE_COLUMNS), comments="")
