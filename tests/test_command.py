import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import planted
import pytest

import reflectornn as rr

WITHOUT_TORCH = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, NoTorch())
from reflectornn.cli import main
main()
"""
DEMO_FILES = ("series.csv", "--bare", "bare.csv", "--baseline", "baseline.csv")


def command(folder, *words):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, *words], cwd=folder, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = command(folder, "demo")
    assert (done.returncode, done.stderr) == (0, "")
    return folder / "demo", done.stdout


def test_the_demo_says_that_it_is_simulated_and_finds_its_film(demo):
    folder, said = demo
    result = rr.load(folder)
    assert "Simulated, not measured" in said
    assert float(re.search(r"k: RAS ([\d.]+)", said)[1]) > 0.98
    assert result.thickness == pytest.approx(25, abs=0.5)
    assert list(result.stimulus) == [20, 50, 80, 110, 140]
    assert (folder / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_the_demos_files_serve_as_templates(demo):
    folder, _ = demo
    assert command(folder, "retrieve", *DEMO_FILES, "--no-report", "-o", "again").returncode == 0
    assert rr.load(folder / "again").n == pytest.approx(rr.load(folder).n)


def test_the_readmes_python_runs(demo, monkeypatch):
    monkeypatch.chdir(demo[0].parent)
    readme, names = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], names)
    assert names["result"].trusted.all()


def test_contrast_with_only_a_stack(tmp_path):
    run = planted.run()
    rows = np.transpose([planted.WAVELENGTH, *(run.spectra / run.bare - 1)])
    np.savetxt(tmp_path / "in.csv", rows, delimiter=";")
    done = command(
        tmp_path,
        "retrieve",
        "in.csv",
        "--quantity",
        "contrast",
        "--stack",
        planted.STACK,
        "--na",
        "0",
        "-o",
        "out",
    )
    assert "SiO2:Malitson" in done.stdout
    assert planted.cover(rr.load(tmp_path / "out"), run.truth) > 0.9


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("retrieve", "series.csv", "-o", "new"), "needs bare and baseline"),
        (("retrieve", "absent.csv", "-o", "new"), "cannot be read"),
        (("retrieve", *DEMO_FILES, "-o", "."), "already holds"),
        (("retrieve", *DEMO_FILES, "-o", "bare.csv/new"), "is a file"),
        (("retrieve", "nk.csv", "-o", ".", "--overwrite"), "would replace the input"),
        (("demo", "-o", "."), "already holds"),
        (("train", "-o", "new"), r"pip install"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(demo, words, cause):
    folder, _ = demo
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    done = command(folder, *words)
    assert done.returncode == 2
    assert re.fullmatch(f"Error: .*{cause}.*\n", done.stderr)
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before
