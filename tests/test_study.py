import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.networks.weights import build
from reflectornn.study import models, paper
from reflectornn.study.claims import judge_claims
from reflectornn.study.conditions import default_answers
from reflectornn.study.notebook import Notebook
from reflectornn.study.rows import all_rows
from reflectornn.study.scales import SCALES

TINY = replace(
    SCALES["smoke"],
    published={"samples": 64, "epochs": 2, "batch": 64, "validation": 16},
    comparisons={"samples": 64, "epochs": 1, "steps": 1, "batch": 8, "validation": 8},
    network_samples=32,
    default_samples=2,
)
full_settings = models._settings


class Interrupted(Exception):
    pass


def reproduce(folder, *words):
    app(["reproduce", "-o", str(folder), *words], standalone_mode=False)


def narrow_settings(name, scale):
    settings = full_settings(name, scale)
    model = settings.model.model_copy(update={"latent": settings.model.latent // 4, "layers": 2})
    return settings.model_copy(update={"model": model})


def fewer_answers(name, places, seed):
    """Only the test set's are judged, so one sample of each other condition will do."""
    return default_answers(name, places if name == "test" else places[:1], seed)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every part of the study at the least size, interrupted among its comparisons and then resumed."""
    folder = tmp_path_factory.mktemp("study")
    early, done = folder / "parts" / "comparison latent 256.json", {}

    def here(work, jobs, *_):
        for job in pickle.loads(pickle.dumps(jobs)):  # as a worker would get them
            if early.exists() and not done:
                raise Interrupted
            yield work(*job)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SCALES, "smoke", TINY)
        for name, smaller in {
            "study.models.in_parallel": here,
            "study.simulated.in_parallel": here,
            "study.simulated.default_answers": fewer_answers,
            "study.models.MOST_AT_ONCE": 1,
            "study.models._settings": narrow_settings,
            "study.physics.find_excitons": lambda result: rr.excitons(result, (1.7, 2.2)),
            "networks.training.STANDARDISING_SAMPLES": 32,
            "simulation.sets.CHUNK": 32,
            "analysis.sensitivity.MOST_POINTS": 10,
        }.items():
            patch.setattr(f"reflectornn.{name}", smaller)
        with pytest.raises(Interrupted):
            reproduce(folder)
        assert not (folder / "report.html").exists()
        done |= {path: path.stat().st_mtime_ns for path in (early, folder / "published" / "model.zip")}
        reproduce(folder, "--scale", "smoke")
    assert done == {path: path.stat().st_mtime_ns for path in done}
    return folder


def test_every_comparison_can_be_built_at_its_full_size():
    with torch.device("meta"):
        built = [build(full_settings(name, SCALES["full"])) for name in paper.COMPARISONS]
    assert len(set(map(repr, built))) == len(paper.COMPARISONS)


def test_the_report_covers_the_papers_figures(study):
    figures, page = (
        json.loads((study / "figures.json").read_text()),
        (study / "report.html").read_text("utf-8"),
    )
    rows = {row["name"]: row for row in figures["rows"]}
    assert {row["figure"] for row in rows.values()} == {
        *("2a", "2b", "3", "4b", "4c-d", "5b", "5c-f", "5g-h"),
        *("S5", "S6", "S8", "S10", "S11", "S12a", "S12b", "S13", "S14", "S15"),
    }
    assert all(f"<td>{name}</td>" in page for name in rows)
    assert page.count("data:image/png") == 12
    assert "http" not in page.replace("data:image", "").split("<img")[0]
    assert rows["RAS, test"]["paper"] == 0.968
    assert 0.8 < rows["RAS, test"]["control"] < 0.95 < 0.99 < rows["RAS, test"]["default"]
    assert rows["RAS, 47 nm WS2 on a DBR"]["note"] == "simulated from measured tables"
    assert rows["Theta (K) of planted A, from 10-400 K"]["default"] == pytest.approx(250, abs=15)
    assert rows["Theta (K) of MoS2 A, from 20-140 C"]["default"] is None
    assert figures["budget"]["share_of_schedule"] == 128 / (800_000 * 200)
    assert sorted(x.name for x in study.iterdir()) == ["figures.json", "parts", "published", "report.html"]


def test_untrained_comparisons_prove_nothing(study):
    figures = json.loads((study / "figures.json").read_text())
    assert all("inconclusive" in row["note"] for row in figures["rows"] if row["figure"] == "4c-d")
    assert "holds" not in {claim["verdict"] for claim in figures["claims"]}


@pytest.mark.parametrize(
    ("lstm", "transformer", "verdict"),
    [(0.03, 0.02, "holds"), (0.07, 0.02, "does not hold"), (0.03, -0.02, "inconclusive")],
)
def test_a_ranking_needs_each_rival_to_beat_the_control(study, lstm, transformer, verdict):
    parts = {path.stem: Notebook(study)[path.stem] for path in (study / "parts").iterdir()}
    for name, gain in {paper.REFERENCE: 0.05, "LSTM": lstm, "Transformer": transformer}.items():
        scores = parts[f"comparison {name}"]["validation"]
        scores["ours"]["ras"] = np.add(scores["control"]["ras"], gain)
    verdicts = {claim.claim: claim.verdict for claim in judge_claims(parts, all_rows(parts))}
    assert verdicts["A GRU beats an LSTM and a Transformer"] == verdict


def test_a_finished_study_is_not_replaced_or_mixed(study):
    with pytest.raises(rr.InputError, match="already holds report"):
        reproduce(study)
    with pytest.raises(rr.InputError, match="other options"):
        reproduce(study, "--scale", "cpu", "--overwrite")
