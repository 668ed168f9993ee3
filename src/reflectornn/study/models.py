"""This module trains the published model and its ablations, and predicts n and k with them."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reflectornn.arrays import Array
from reflectornn.metrics import agreement
from reflectornn.networks.export import export
from reflectornn.networks.feeds import as_tensors
from reflectornn.networks.learner import Machine
from reflectornn.networks.model_file import NAME
from reflectornn.networks.settings import Settings, make_settings
from reflectornn.networks.trainable import Trainable
from reflectornn.networks.training import train, training_shards
from reflectornn.study.conditions import CONDITIONS, SETS
from reflectornn.study.notebook import Notebook
from reflectornn.study.paper import COMPARISONS, REFERENCE
from reflectornn.study.scales import Scale
from reflectornn.study.stand_ins import stand_ins
from reflectornn.workers import core_count, in_parallel

MOST_AT_ONCE = 4  # comparisons on a CPU; the widest takes 2 GB
COMPARISON_SAMPLES = 2000  # of each set, on which they are scored
SAMPLES_WITHOUT_BF16 = 81_920


def train_published(folder: Path, scale: Scale) -> Path:
    path, settings = folder / "published" / NAME, make_settings({"preset": "paper"}, **scale.published)
    if not path.exists():
        model, records = train(settings, path.parent, _machine(quiet=False), folder / "samples")
        export(model, settings, records, path, f"reflectornn reproduce --scale {scale.name}")
    for checkpoint in path.parent.glob("*.ckpt"):
        checkpoint.unlink()
    return path


def train_comparisons(notebook: Notebook, scale: Scale) -> None:
    """Train and score each comparison that is not yet in the notebook, then delete its files."""
    folder, waiting = notebook.folder, [name for name in COMPARISONS if f"comparison {name}" not in notebook]
    if waiting:
        training_shards(_settings(REFERENCE, scale), folder / "samples").complete()
    at_once = 1 if torch.cuda.is_available() else min(core_count(), MOST_AT_ONCE)
    for borrowing in (False, True):
        jobs = [(name, notebook, scale, at_once) for name in waiting if _borrows(name) == borrowing]
        for name in in_parallel(_compare, jobs, at_once):
            print(f"  {name}", flush=True)
    for spent in ("comparisons", "samples"):
        shutil.rmtree(folder / spent, ignore_errors=True)


@torch.no_grad()
def predict(model: Trainable, baseline: Array, spectra: Array, bare: Array) -> Array:
    """Predict n + ik in the states after the baseline. The first axis of each array is the sample."""
    arrays = {
        "nk": np.stack([baseline.real, baseline.imag], 1)[:, None],
        "reflectance": spectra,
        "bare": bare,
    }
    batch = as_tensors(
        {name: x.astype(np.float32) for name, x in arrays.items()}, next(model.parameters()).device
    )
    n, k = model.predict(batch)[0].double().cpu().numpy().transpose(2, 0, 1, 3)
    return n + 1j * k


def on_best_device(model: Trainable) -> Trainable:
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def _compare(name: str, notebook: Notebook, scale: Scale, at_once: int) -> str:
    if at_once > 1:
        torch.set_num_threads(core_count() // at_once)
    settings, folder = _settings(name, scale), notebook.folder / "comparisons"
    lender = folder / REFERENCE / "autoencoders.ckpt"
    pretrained = lender if _borrows(name) and lender.exists() else None
    model, records = train(
        settings, folder / name, _machine(quiet=True), notebook.folder / "samples", pretrained
    )
    model, scores = on_best_device(model), {}
    for set_name in SETS:
        places = range(min(scale.network_samples, COMPARISON_SAMPLES, settings.schedule.samples or 0))
        chunks = [
            [
                agreement(x, chunk.nk[:, 1:])
                for x in (predict(model, chunk.nk[:, 0], chunk.reflectance, chunk.bare), chunk.nk[:, :1])
            ]
            for chunk in CONDITIONS[set_name].samples(places, settings.schedule.seed)
        ]
        scores[set_name] = {
            who: {key: np.concatenate([x[at][key] for x in chunks]).round(6) for key in ("ras", "pcc")}
            for at, who in enumerate(("ours", "control"))
        }
    real = [predict(model, x.truth[:1], x.spectra[None], x.bare[None])[0] for x in stand_ins()]
    notebook[f"comparison {name}"] = {
        **scores,
        "stand-ins": [
            agreement(x, sample.truth[1:])["ras"] for x, sample in zip(real, stand_ins(), strict=True)
        ],
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "samples_seen": records["network"].curves[-1][1],
    }
    (folder / name / "network.ckpt").unlink()
    return name


def _borrows(name: str) -> bool:
    """Return whether a comparison can reuse the reference model's trained autoencoders."""
    return name != REFERENCE and not {"autoencoder", "latent"} & set(COMPARISONS[name].model)


def _settings(name: str, scale: Scale) -> Settings:
    table: dict[str, Any] = {"preset": "paper", "model": COMPARISONS[name].model}
    return make_settings(table, **scale.comparisons)


def for_this_machine(scale: Scale) -> Scale:
    """Without a GPU or bf16, the cpu scale's comparisons see fewer samples, to stay within its two hours."""
    if scale.name != "cpu" or torch.cuda.is_available() or _machine(quiet=True).bf16:
        return scale
    return replace(scale, comparisons={**scale.comparisons, "samples": SAMPLES_WITHOUT_BF16})


def _machine(quiet: bool) -> Machine:
    features = torch.cpu.get_capabilities()
    native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return Machine(bf16=native and not torch.cuda.is_available(), quiet=quiet)
