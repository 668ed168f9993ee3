"""This module runs the whole study in a folder, and resumes where an earlier run stopped."""

import hashlib
import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError
from reflectornn.files import write_together
from reflectornn.networks.learner import Record
from reflectornn.networks.model_file import NAME, open_model
from reflectornn.networks.paper_model import PaperModel
from reflectornn.networks.settings import PAPER_EPOCHS, PAPER_SAMPLES, Architecture, Settings
from reflectornn.networks.weights import load_model
from reflectornn.simulation.recipes import PAPER
from reflectornn.study.claims import judge_claims
from reflectornn.study.conditions import SETS
from reflectornn.study.models import for_this_machine, on_best_device, train_comparisons, train_published
from reflectornn.study.notebook import Notebook
from reflectornn.study.physics import score_stand_ins
from reflectornn.study.report import render
from reflectornn.study.rows import all_rows
from reflectornn.study.scales import Scale
from reflectornn.study.simulated import score_conditions
from reflectornn.workers import core_count

FORMAT_VERSION = 1
FIGURES, REPORT = "figures.json", "report.html"


def reproduce(folder: Path, scale: Scale, trained: Path | None = None) -> dict[str, Any]:
    """Write the report, and return its figures. `trained` is a published model, if one exists."""
    notebook, scale = Notebook(folder), for_this_machine(scale)
    _claim(notebook, scale, trained)
    print("Training the published model" if trained is None else f"Using {trained}", flush=True)
    with notebook.timing("published model"):
        path = trained or train_published(folder, scale)
    print("Training its comparisons", flush=True)
    with notebook.timing("comparisons"):
        train_comparisons(notebook, scale)
    print("Testing", flush=True)
    with notebook.timing("tests"):
        model, settings = _published(path)
        on_best_device(model)
        counts = dict.fromkeys(SETS, scale.network_samples)
        counts["train"] = min(counts["train"], settings.schedule.samples or 0)
        score_conditions(notebook, model, settings.schedule.seed, counts, scale.default_samples)
        if "stand-ins" not in notebook:
            notebook["stand-ins"] = score_stand_ins(model)
    rows = all_rows(notebook)
    figures = {
        "format_version": FORMAT_VERSION,
        "scale": asdict(scale),
        "budget": _budget(path, notebook),
        "claims": [claim._asdict() for claim in judge_claims(notebook, rows)],
        "rows": [row._asdict() for row in rows],
    }
    texts = {REPORT: render(figures, notebook), FIGURES: json.dumps(figures, indent=1, allow_nan=False)}
    write_together(
        folder, {name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()}
    )
    return figures


def _claim(notebook: Notebook, scale: Scale, trained: Path | None) -> None:
    """Record a new run's settings, or check that a resumed run has the same ones."""
    ours: dict[str, Any] = {"format_version": FORMAT_VERSION, "scale": asdict(scale), "model": None}
    if trained is not None:
        _published(trained)
        ours["model"] = hashlib.sha256(
            (trained / NAME if trained.is_dir() else trained).read_bytes()
        ).hexdigest()
    if "settings" not in notebook:
        if taken := [
            x for x in ("parts", "published", "comparisons", "samples") if (notebook.folder / x).exists()
        ]:
            raise InputError(f"{notebook.folder} already holds {', '.join(taken)}. Choose another folder.")
        notebook["settings"] = ours
    elif (theirs := notebook["settings"]) != ours:
        raise InputError(
            f"{notebook.folder} holds a run with other options, at the scale {theirs['scale']['name']}. "
            "Repeat them to resume it, or choose another folder."
        )


def _published(path: Path) -> tuple[PaperModel, Settings]:
    model, settings = load_model(path)
    as_published = settings.model == Architecture() and settings.mixture[0].recipe == PAPER
    if not isinstance(model, PaperModel) or not as_published:
        raise InputError(
            f"{path} is not the published model. Make one with: reflectornn train --preset paper"
        )
    return model, settings


def _budget(path: Path, notebook: Notebook) -> dict[str, Any]:
    with open_model(path) as (about, _):
        curves = {name: Record(**stage).columns() for name, stage in about["stages"].items()}
    seen = curves["network"]["samples"][-1]
    return {
        "parameters": about["parameters"],
        "trained_on": about["trained_on"],
        "training_set": about["settings"]["schedule"]["samples"],
        "samples_seen": seen,
        "share_of_schedule": seen / (PAPER_SAMPLES * PAPER_EPOCHS),
        "training_minutes": sum(stage["seconds"] for stage in about["stages"].values()) / 60,
        "minutes": {phase: seconds / 60 for phase, seconds in notebook["seconds"].items()},
        "cores": core_count(),
        "curves": curves,
    }
