"""Turns a trained model into a model file, with bands calibrated on validation samples."""

import io
import json
import zipfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reflectornn.files import replacing
from reflectornn.networks.learner import Record
from reflectornn.networks.model_file import FORMAT_VERSION, GRAPHS, OTHER_WEIGHTS, SHIPPED, open_model
from reflectornn.networks.settings import Settings
from reflectornn.networks.trainable import Graph, Trainable
from reflectornn.networks.training import quietly
from reflectornn.networks.validation import validate
from reflectornn.networks.weights import weights_in


def export(
    model: Trainable, settings: Settings, records: dict[str, Record], path: Path, command: str
) -> dict[str, Any]:
    """Writes the model file, and returns what it says about itself."""
    gpu = torch.cuda.is_available()
    scores = validate(model.to("cuda" if gpu else "cpu").eval(), settings)
    halves = model.cpu().graphs()
    source = settings.start_from and Path(settings.start_from).name  # without the trainer's folders
    about = {
        "format_version": FORMAT_VERSION,
        "reflectornn_version": version("reflectornn"),
        "command": command,
        "earlier_commands": _lineage(settings.start_from),
        "steps": records["network"].steps,
        "batch": settings.schedule.batch,
        "seed": settings.schedule.seed,
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "trained_on": torch.cuda.get_device_name() if gpu else "CPU",
        "wavelength_nm": settings.wavelength_nm,
        "training_ranges": [asdict(item) for item in settings.mixture],
        "settings": {**settings.model_dump(mode="json"), "start_from": source},
        "encoder_outputs": halves[0].outputs,
        **scores,
        "stages": {name: vars(record) for name, record in records.items()},
    }
    with quietly():
        members = dict(zip(GRAPHS, map(_serialise, halves), strict=True))
    members[OTHER_WEIGHTS] = _other_weights(model, weights_in(members))
    with replacing(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"about.json": json.dumps(about, indent=1).encode(), **members}.items():
            archive.writestr(name, content)
    return about


def _lineage(source: str | None) -> list[str]:
    """Return the commands that made the model from which this one was fine-tuned, oldest first."""
    if source is None:
        return []
    with open_model(SHIPPED if source == "shipped" else Path(source)) as (about, _):
        return [*about.get("earlier_commands", []), about["command"]]


def _other_weights(model: Trainable, held: dict[str, Any]) -> bytes:
    """Return the weights that fine-tuning needs, and that the graphs lack or have merged with others."""
    weights = {name: values.numpy() for name, values in model.state_dict().items()}
    others: dict[str, Any] = {
        name: values for name, values in weights.items() if not np.array_equal(values, held.get(name, ()))
    }
    np.savez(file := io.BytesIO(), **others)
    return file.getvalue()


def _serialise(graph: Graph) -> bytes:
    example = tuple(torch.ones(shape) for shape in graph.inputs.values())
    program = torch.onnx.export(
        graph.module.eval(), example, input_names=list(graph.inputs), dynamo=True, verbose=False
    )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source line, with paths of the computer that trained it.
    parts = model.graph.node, model.graph.value_info, model.graph.input, model.graph.output
    for item in (model.graph, *(item for part in parts for item in part)):
        del item.metadata_props[:]
    return model.SerializeToString()
