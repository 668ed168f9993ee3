"""This module scores the published model, the default method and the control in each simulated test."""

from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np
import torch

from reflectornn.analysis.causality import rebuild_k
from reflectornn.analysis.sensitivity import correlate
from reflectornn.arrays import Array
from reflectornn.metrics import agreement, correlations, ras_of_runs
from reflectornn.networks.batches import as_batch, joined
from reflectornn.networks.feeds import as_tensors
from reflectornn.networks.paper_model import PaperModel
from reflectornn.simulation.samples import WAVELENGTH, Samples
from reflectornn.simulation.stacks import DBR_LAYERS
from reflectornn.study.conditions import CONDITIONS, SETS, default_answers
from reflectornn.study.models import predict
from reflectornn.study.notebook import Notebook
from reflectornn.workers import in_parallel

STACKS = {"single layer": 1, "multiple layers": 3, "DBR": DBR_LAYERS}
FILM_NM = ((2, 20), (20, 40), (40, 60), (60, 80), (80, 100))
JOB_SAMPLES, CAUSALITY_SAMPLES, CORRELATION_SAMPLES, CORRELATION_STRIDE = 32, 512, 4096, 4
AUTOENCODERS = ("n and k", "R and R0")


def score_conditions(
    notebook: Notebook, model: PaperModel, seed: int, counts: dict[str, int], few: int
) -> None:
    """Score each condition. `counts` has each set's size, and the default method gets the first `few`."""
    waiting = [name for name in CONDITIONS if name not in notebook]
    spans = {
        name: [range(count)[at : at + JOB_SAMPLES] for at in range(0, count, JOB_SAMPLES)]
        for name in waiting
        for count in [min(few, counts[CONDITIONS[name].set_name])]
    }
    answers = in_parallel(default_answers, [(name, span, seed) for name in waiting for span in spans[name]])
    for name in waiting:
        default = np.concatenate(list(islice(answers, len(spans[name]))))
        notebook[name] = _score(name, model, default, range(counts[CONDITIONS[name].set_name]), seed)
        print(f"  {name}", flush=True)


def spread(values: Array) -> list[float]:
    """Return every percentile, so that item 50 is the median. The result is empty if there are no values."""
    values = values[np.isfinite(values)]
    return np.percentile(values, range(101)).round(6).tolist() if len(values) else []


def _score(name: str, model: PaperModel, default: Array, places: range, seed: int) -> dict[str, Any]:
    tallies: dict[str, list[dict[str, Array]]] = defaultdict(list)
    pairs: dict[str, list[Array]] = defaultdict(list)  # the last state's spectrum and n
    part: dict[str, Any] = {"examples": {}}
    first = 0
    for chunk in CONDITIONS[name].samples(places, seed):
        answers = {
            "published": predict(model, chunk.nk[:, 0], chunk.reflectance, chunk.bare),
            "default": default[first : first + len(chunk.nk)],
            "control": np.broadcast_to(chunk.nk[:, :1], chunk.nk[:, 1:].shape),
        }
        for who, found in answers.items():
            if len(found):
                tallies[who].append(_tally(chunk, found, name in SETS and first < CAUSALITY_SAMPLES))
                if name == "test" and first < CORRELATION_SAMPLES:
                    pair = np.stack([chunk.reflectance[: len(found), -1], found[:, -1].real])
                    pairs[who].append(pair[..., ::CORRELATION_STRIDE])
        if name in SETS:
            scores, rebuilt = _reconstruct(model, chunk)
            tallies["autoencoders"].append(scores)
            part.setdefault("rebuilt", rebuilt)
        if name in ("test", "ten states") and not first:
            part["examples"] = _examples(chunk, answers)
        first += len(chunk.nk)
    for who, tally in tallies.items():
        part[who] = {key: spread(values) for key, values in joined(tally).items()}
    part["correlation"] = {
        who: correlate(WAVELENGTH[::CORRELATION_STRIDE], *np.concatenate(some, 1)).matrix.round(4)
        for who, some in pairs.items()
    }
    return {**part, "samples": len(places), "default_samples": len(default)}


def _tally(chunk: Samples, found: Array, causality: bool) -> dict[str, Array]:
    """Return each sample's scores. NaN marks those that a subset leaves out."""
    count = len(found)
    truth, layers, nm = chunk.nk[:count, 1:], chunk.layers[:count], chunk.thickness[:count]
    tally = agreement(found, truth)
    subsets = {name: layers == number for name, number in STACKS.items()}
    subsets |= {f"{low}-{high} nm": (low <= nm) & (nm < high) for low, high in FILM_NM}
    for name, inside in subsets.items():
        tally |= {f"{key}, {name}": np.where(inside, tally[key], np.nan) for key in ("ras", "pcc")}
    by_state = agreement(found[:, :, None], truth[:, :, None])
    tally |= {f"{key}, step {at + 1}": x for key, values in by_state.items() for at, x in enumerate(values.T)}
    last = found[:, -1]
    tally["causality"] = (
        correlations(rebuild_k(WAVELENGTH, last), last.imag) if causality else np.full(count, np.nan)
    )
    return tally


@torch.no_grad()
def _reconstruct(model: PaperModel, chunk: Samples) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the scores of the autoencoders and of the mean curve, and the first sample's curves."""
    batch, scores, example = as_tensors(as_batch(chunk), next(model.parameters()).device), {}, {}
    for name, pair in zip(AUTOENCODERS, model.autoencoders.rebuild(batch, -1), strict=True):
        rebuilt, truth = (x.double().cpu().numpy().reshape(len(x), 1, -1) for x in pair)
        for who, found in (("", rebuilt), (", control", truth.mean(0, keepdims=True))):
            scores[f"ras, {name}{who}"] = ras_of_runs(found, truth)
            scores[f"pcc, {name}{who}"] = correlations(found, truth)[:, 0]
        example[name] = np.reshape([truth[0], rebuilt[0]], (2, 2, -1)).round(4)
    return scores, example


def _examples(chunk: Samples, answers: dict[str, Array]) -> dict[str, Any]:
    """Return the first sample of each kind of stack, rather than the best one."""
    examples = {}
    for name, layers in STACKS.items():
        for at in np.flatnonzero(chunk.layers == layers)[:1]:
            found = {who: answers[who][at] for who in ("published", "default") if at < len(answers[who])}
            examples[name] = example(chunk.reflectance[at], chunk.bare[at], chunk.nk[at], found)
    return examples


def example(spectra: Array, bare: Array, truth: Array, found: dict[str, Array]) -> dict[str, Any]:
    curves = {who: np.round([x.real, x.imag], 4) for who, x in {"truth": truth, **found}.items()}
    return {"spectra": spectra.round(4), "bare": bare.round(4), "nk": curves}
