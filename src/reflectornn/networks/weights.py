"""Builds a model from its settings, and reads its weights back from a model file."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.networks.model_file import GRAPHS, OTHER_WEIGHTS, SHIPPED, open_model
from reflectornn.networks.paper_model import PaperModel
from reflectornn.networks.settings import Settings, make_settings
from reflectornn.networks.shipped_model import ShippedModel
from reflectornn.networks.trainable import Trainable


def build(settings: Settings) -> Trainable:
    return PaperModel(settings.model) if settings.preset == "paper" else ShippedModel()


def load_model(path: Path) -> tuple[Trainable, Settings]:
    """Return a trained model for PyTorch, and the settings that it was trained with."""
    with open_model(path) as (about, archive):
        settings = make_settings(about.get("settings"))
        weights = weights_in({name: archive.read(name) for name in GRAPHS})
        if OTHER_WEIGHTS in archive.namelist():
            weights.update(np.load(io.BytesIO(archive.read(OTHER_WEIGHTS))))
        model = build(settings)
        model.load_state_dict({name: torch.tensor(weights[name]) for name in model.state_dict()})
    return model.eval(), settings


def load_weights(model: Trainable, settings: Settings) -> None:
    """Starts `model` from the one that the settings name."""
    source, theirs = load_model(
        SHIPPED if settings.start_from == "shipped" else Path(str(settings.start_from))
    )
    shapes: list[dict[str, Any]] = [
        {"preset": one.preset, **one.model.model_dump(exclude={"dropout"})} for one in (theirs, settings)
    ]
    if unlike := [f"{name} = {value!r}" for name, value in shapes[0].items() if value != shapes[1][name]]:
        raise InputError(f"To start from {settings.start_from}, the settings need its {', '.join(unlike)}.")
    model.load_state_dict(source.state_dict())


def weights_in(graphs: Mapping[str, bytes]) -> dict[str, Array]:
    """Return the weights in ONNX graphs, keyed by their names in the whole model."""
    weights = {}
    for file, content in graphs.items():
        graph = onnx.load_from_string(content).graph
        if any(map(onnx.external_data_helper.uses_external_data, graph.initializer)):
            raise ValueError("it points to other files")
        found = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
        # The exporter transposes a linear layer's matrix and drops its name, but keeps that of its bias.
        matrices = {node.output[0]: node.input[1] for node in graph.node if node.op_type == "MatMul"}
        for node in graph.node:
            biased = node.op_type == "Add" and node.input[1].endswith(".bias")
            if biased and (matrix := found.get(matrices.get(node.input[0], ""))) is not None:
                found[node.input[1].removesuffix("bias") + "weight"] = matrix.T
        for name, values in found.items():
            whole = name.startswith("model.")
            weights[name.removeprefix("model.") if whole else f"{Path(file).stem}.{name}"] = values
    return weights
