import json
import subprocess
import sys
import time

import numpy as np
import pytest

from reflectornn.study import paper
from reflectornn.study.claims import judge_claims
from reflectornn.study.notebook import Notebook
from reflectornn.study.rows import all_rows


def reproduce(folder, *words):
    command = [sys.executable, "-m", "reflectornn", "reproduce", "-o", folder, *words]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A smoke run that is killed among its comparisons, and then resumed."""
    folder = tmp_path_factory.mktemp("study")
    early = folder / "parts" / "comparison latent 256.json"
    with reproduce(folder) as process:
        while process.poll() is None and not early.exists():
            time.sleep(0.05)
        process.kill()
    assert not (folder / "report.html").exists()
    done = {path: path.stat().st_mtime_ns for path in (early, folder / "published" / "model.zip")}
    said = (process := reproduce(folder, "--scale", "smoke")).communicate(timeout=500)[0]
    assert process.returncode == 0, said
    assert done == {path: path.stat().st_mtime_ns for path in done}
    return folder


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
    assert figures["budget"]["share_of_schedule"] == 2048 / (800_000 * 200)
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
    assert "already holds report.html" in reproduce(study).communicate()[0]
    assert "other options" in reproduce(study, "--scale", "cpu", "--overwrite").communicate()[0]
