"""Turns a trained learner into a model file, with bands calibrated on fresh validation samples."""

import json
import zipfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reflectornn.networks.batches import FEWEST_PIXELS, MIXTURE, Ingredient, draw_part
from reflectornn.networks.inference import ENCODER_INPUTS, FORMAT_VERSION, STEP_INPUTS
from reflectornn.networks.model import BANDS, PIXELS
from reflectornn.networks.training import WIDTH, Learner
from reflectornn.simulation.samples import WAVELENGTH

VALIDATION_STREAM = 2**32 - 1  # training numbers its batches from 0, and never gets this far


def export(learner: Learner, path: Path, command: str, validation_samples: int) -> dict[str, Any]:
    """Writes the model file, and returns what it says about itself."""
    learner = learner.cpu().float().eval()
    about = {
        "format_version": FORMAT_VERSION,
        "reflectornn_version": version("reflectornn"),
        "command": command,
        **asdict(learner.schedule),
        "parameters": sum(weight.numel() for weight in learner.parameters()),
        "wavelength_nm": [WAVELENGTH[0], WAVELENGTH[-1]],
        "training_ranges": [asdict(item) for item in MIXTURE],
        **_validate(learner, validation_samples),
    }
    curve, bands = (1, PIXELS), (1, BANDS, WIDTH)
    graphs = {
        "encoder.onnx": _graph(learner.encoder, ENCODER_INPUTS, [(1, 2, PIXELS), curve, curve, curve]),
        "step.onnx": _graph(learner.step, STEP_INPUTS, [(1, 1, PIXELS), curve, curve, bands, bands]),
    }
    partial = path.with_suffix(".partial")
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"about.json": json.dumps(about, indent=1).encode(), **graphs}.items():
            archive.writestr(name, content)
    partial.replace(path)
    return about


def _validate(learner: Learner, count: int) -> dict[str, Any]:
    rng = np.random.default_rng([learner.schedule.seed, VALIDATION_STREAM])
    parts = [_errors(learner, rng, item, max(2, round(count * item.share))) for item in MIXTURE]
    pooled = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {
        # 95% of the validation points lie within 1.96 deviations.
        "band_factor": float(np.quantile(pooled["standard_error"], 0.95) / 1.96),
        "validation_median_ras": [float(np.median(part["ras"])) for part in parts],
        "limits": {
            "n": float(pooled["n"].max()),
            "k": float(pooled["k"].max()),
            "film_nm": [min(x.recipe.film_nm[0] for x in MIXTURE), max(x.recipe.film_nm[1] for x in MIXTURE)],
            "na": max(item.recipe.na[1] for item in MIXTURE),
            "fewest_pixels": FEWEST_PIXELS,
        },
    }


def _errors(learner: Learner, rng: np.random.Generator, item: Ingredient, count: int) -> dict[str, Any]:
    batch = {name: torch.from_numpy(x).float() for name, x in draw_part(rng, item, count, states=5).items()}
    with torch.no_grad():
        error, log_error, *_ = learner.errors(batch)
        relative = learner(batch)[1]
    seen = batch["seen"][:, None, None].bool().expand_as(error)
    return {
        "standard_error": (error.abs() / log_error.exp())[seen].numpy(),
        "ras": 1 - relative.numpy(),
        "n": batch["nk"][:, 0, 0].amax(1).numpy(),
        "k": batch["nk"][:, 0, 1].amax(1).numpy(),
    }


def _graph(module: torch.nn.Module, names: tuple[str, ...], shapes: list[tuple[int, ...]]) -> bytes:
    example = tuple(torch.ones(shape) for shape in shapes)
    program = torch.onnx.export(module, example, input_names=names, dynamo=True, verbose=False)
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source line, with paths of the computer that trained it.
    for item in (
        model.graph,
        *model.graph.node,
        *model.graph.value_info,
        *model.graph.input,
        *model.graph.output,
    ):
        del item.metadata_props[:]
    return model.SerializeToString()
