"""The experiment file, the report, figures and exports."""

import csv
import re
import sys
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import planted
import pytest
import yaml

import reflectornn as rr
from reflectornn.api.experiment import Experiment, describe
from reflectornn.cli import main
from reflectornn.experiment_file import OUTPUT_KEYS, TEMPLATE, read_experiment

W = planted.WAVELENGTH


@cache
def result():
    run = planted.run()
    spectra = run.spectra * np.array([1, 1, 1, 0, 1])[:, None]
    return rr.retrieve(W, spectra, stimulus=[20, 50, 80, 110, 140], stimulus_unit="°C", **run.stated)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    def run(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["reflectornn", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        said = "".join(capsys.readouterr())
        assert stop.value.code == code, said
        return said

    monkeypatch.chdir(tmp_path)
    return run


def test_the_template_shows_every_key_with_a_valid_value(tmp_path):
    text = re.sub(r"(?m)^# (\w+ = |\[\[channel)", r"\1", TEMPLATE.read_text())
    (path := tmp_path / "all.toml").write_text(text.replace("series = 'thin.csv'", ""))
    options = read_experiment(path)
    assert {*options, *options["channel"][1]} == {*Experiment.model_fields, *OUTPUT_KEYS}
    first, second = describe({key: x for key, x in options.items() if key not in OUTPUT_KEYS}).channel
    assert (first.dark, second.series) == (tmp_path / "dark.txt", tmp_path / "ellipsometer.dat")


def test_an_experiment_file_runs_from_any_folder(command, tmp_path):
    command("demo", "-o", "lab")
    command("init", "lab")
    assert "already exists" in command("init", "lab", code=2)
    (tmp_path / "lab" / "oxide.csv").write_text("nm,n\n300,1.48\n500,1.462\n900,1.45\n")
    with (tmp_path / "lab" / "experiment.toml").open("a") as file:
        file.write(
            "Stack = 'film 25 / oxide.csv 287 / Si'\nrange = [450, 750]\nformat = 'svg'\nbaseline-state = 0\n"
        )
    assert "Trusted: 5 of 5" in command(
        "retrieve", "lab/experiment.toml", "--range", "500-700", "--axis", "eV"
    )
    saved = rr.load(tmp_path / "lab" / "results")
    assert (saved.wavelength[0], saved.wavelength[-1], saved.stimulus_unit) == (500, 700, "C")
    assert "Energy (eV)" in (tmp_path / "lab" / "results" / "overview.svg").read_text("utf-8")
    assert (tmp_path / "lab" / "results" / "report.html").exists()
    command("retrieve", "lab/experiment.toml", "--no-report", "--format", "pdf", "--overwrite")
    assert {x.name for x in (tmp_path / "lab" / "results").iterdir()} == {
        "nk.csv",
        "states.csv",
        "result.nc",
        "overview.pdf",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("series = 'a'\nbaselin = 'MoS2'", "'baselin' is not a known key. Did you mean baseline"),
        ("bare = 'a'", "series is needed"),
        ("series = 'a'\nna = 'wide'", "na cannot be 'wide'"),
        ("series = 'a'\nna = 0,5", "line 2"),
        ("series = 'a'\nreport = 'no'", "report must be true or false"),
        ('series = "data\\new.csv"', "single quotes"),
        ("[spectra]\nseries = 'a'", "starts a section"),
        ("format_version = 2", "Upgrade"),
        ("series = 'absent.csv'", "absent.csv cannot be read"),
    ],
)
def test_a_fault_in_it_names_its_key(command, tmp_path, text, cause):
    (tmp_path / "run.toml").write_text(text)
    assert cause in command("retrieve", "run.toml", code=2)
    assert [x.name for x in tmp_path.iterdir()] == ["run.toml"]


def test_the_report_is_whole_and_keeps_users_text_as_text(tmp_path):
    hostile = "=<script>$a^$</script>"
    marked = replace(
        result(), stimulus_unit=hostile, settings={**result().settings, "state_names": [hostile] * 5}
    )
    page = (rr.save(marked, tmp_path, report=True) / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}
    assert page.count("<img") == 6
    for words in ("in-plane", "thickness x (eps - 1)", "Was the beam blocked", "State 3 (110 "):
        assert words in page
    with (tmp_path / "states.csv").open(encoding="utf-8") as file:
        row = list(csv.DictReader(file))[3]
    assert (row["stimulus"], row["unit"], row["source"], row["trusted"]) == (
        "110",
        f"'{hostile}",
        f"'{hostile}",
        "False",
    )


@pytest.mark.parametrize("suffix", [".yml", ".mat", ".txt", ".csv"])
def test_an_export_reads_back(tmp_path, suffix):
    path = rr.export(result(), tmp_path / f"film{suffix}", stimulus=80)
    assert rr.read_material(path).nk(W) == pytest.approx(result().n[2] + 1j * result().k[2], rel=1e-5)
    assert "80" in path.read_text("utf-8")[:150]


def test_other_programs_can_load_them(tmp_path):
    expected = np.c_[W, result().n[4], result().k[4]]
    assert np.loadtxt(rr.export(result(), tmp_path / "a.txt", -1), encoding="utf-8") == pytest.approx(
        expected
    )
    (table,) = yaml.safe_load(rr.export(result(), tmp_path / "a.yml", 4).read_text("utf-8"))["DATA"]
    assert table["type"] == "tabulated nk"
    assert np.loadtxt(table["data"].splitlines()) * [1000, 1, 1] == pytest.approx(expected)
    assert rr.export(result(), tmp_path / "a.mat", 4).read_text("utf-8").splitlines()[1:3] == ["nm", "NK"]


def test_graphenes_sheet_conductivity_is_the_universal_one():
    """A sheet that absorbs pi alpha of the light conducts e^2 / 4 hbar."""
    index = np.sqrt(1 + 1j * W / (2 * 137.036 * 0.335))[None]
    sheet = replace(result(), n=index.real, k=index.imag, thickness=0.335)
    assert sheet.sheet_conductivity == pytest.approx(6.0853e-5, rel=1e-4)


def test_the_bands_of_eps_cover_the_truth():
    error = (result().eps - planted.run().truth ** 2)[result().trusted]
    std = result().eps_std[result().trusted]
    assert np.mean([abs(error.real) < 1.96 * std.real, abs(error.imag) < 1.96 * std.imag]) > 0.93


def test_export_and_plot_from_the_command_line(command, tmp_path):
    rr.save(result(), "run")
    assert "not trusted" in command("export", "run", "--state", 3, "-o", "a.txt", code=2)
    command("export", "run", "--state", 3, "-o", "a.txt", "--untrusted")
    assert "NOT TRUSTED" in (tmp_path / "a.txt").read_text("utf-8")
    assert "already exists" in command("export", "run", "--state", 1, "-o", "a.txt", code=2)
    assert "nearest is 80" in command("export", "run", "--stimulus", 79, "-o", "b.txt", code=2)
    command("plot", "run", "-o", "eps.svg", "--kind", "eps", "--axis", "eV")
    assert {"ε₂", "Energy (eV)", "Stimulus (°C)"} <= set(ElementTree.parse("eps.svg").getroot().itertext())
    command("plot", "run", "-o", "change.pdf", "--kind", "change")
    assert (tmp_path / "change.pdf").read_bytes().startswith(b"%PDF")
    assert ".png, .svg or .pdf" in command("plot", "run", "-o", "a.doc", code=2)


def test_inspect_shows_what_was_read(command, tmp_path):
    (tmp_path / "a.txt").write_text("Exposure Time (secs): 0.5\neV;4K;9K\n2;35,5;36\n2,5;40;41\n")
    said = command("inspect", "a.txt")
    for words in (
        "2, of 2 pixels, 495.937-619.921 nm",
        "--quantity percent",
        "Stimulus: 4, 9 K",
        "0.5 s",
        "inspect.png",
    ):
        assert words in said
    (tmp_path / "b.txt").write_text("nm eps1 eps2\n400 3 4\n800 9 0\n")
    assert "At 400 nm: n = 2, k = 1" in command("inspect", "b.txt")
    assert (tmp_path / "inspect-2.png").exists()


def test_materials_are_searched_with_their_ranges_and_sources(command, tmp_path):
    first, *others = rr.materials("mos2")
    assert (first.name, first.common_name, first.range) == (
        "MoS2:Munkhbat-o",
        "MoS2",
        rr.material("MoS2").range,
    )
    assert "MoS2:Hsu-1L" in {entry.name for entry in others}
    assert re.search(
        r"Au:Johnson +187.9-1937 nm +Johnson and Christy 1972",
        command("materials", "gold", "--plot", "a.png"),
    )
    assert (tmp_path / "a.png").exists()
    assert "Did you mean" in command("materials", "saphire", code=2)


@pytest.mark.parametrize("name", ["Si:Green-2008", "WS2", "MoS2:Hsu-1L", "TiO2"])
def test_interpolation_never_makes_k_negative(name):
    material = rr.material(name)
    assert material.nk(np.geomspace(*material.range, 20_000)).imag.min() >= 0
