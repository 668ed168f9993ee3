"""Each page's examples run, in order, in a folder that holds the files that they name.

A block marked `console` needs hardware, a cluster or hours, so its options are only parsed.
"""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
import xarray
from matplotlib import pyplot

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.simulation.scans import Scan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|console|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run(*words):
    app(list(words), standalone_mode=False)


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory):
    run("demo", "-o", str((folder := tmp_path_factory.mktemp("laboratory")) / "demo"))
    for name in ("series.csv", "bare.csv", "baseline.csv"):
        shutil.copy(folder / "demo" / name, folder)
    series, bare = (rr.read_spectra(folder / name) for name in ("series.csv", "bare.csv"))
    axis, lamp = series.wavelength, 4e4 * np.exp(-(((series.wavelength - 620) / 260) ** 2))
    counts = {f"spectra/flake_{x:g}C": row for x, row in zip(series.stimulus, series.values, strict=True)}
    counts |= {"dark": 0, "bare": bare.values[0], "mirror": rr.reflectance(axis, "Ag")}
    (folder / "spectra").mkdir()
    for at, (name, reflectance) in enumerate(counts.items()):
        noise = np.random.default_rng(at).normal(0, 5, len(axis))
        np.savetxt(folder / f"{name}.txt", np.c_[axis, 900 + lamp * reflectance + noise], header="nm counts")
    np.savetxt(folder / "contrast.csv", np.c_[axis, (series.values / bare.values - 1)[:2].T], delimiter=",")
    cube = xarray.DataArray(Scan(2, axis).spectra(), {"wavelength": axis}, ("y", "x", "state", "wavelength"))
    cube.to_netcdf(folder / "scan.nc", engine="h5netcdf")
    return folder


@pytest.mark.parametrize(
    "page", [x for x in PAGES if BLOCK.search(x.read_text("utf-8"))], ids=lambda x: x.stem
)
def test_the_examples_run(page, laboratory, tmp_path, monkeypatch, request):
    if page.stem in ("files", "live", "measuring", "tutorial"):  # whose kinds of picture others render
        request.getfixturevalue("unrendered")
    monkeypatch.chdir(shutil.copytree(laboratory, tmp_path / "here"))
    monkeypatch.setattr("webbrowser.open", lambda address: None)
    names = {"__name__": "__main__"}
    for kind, text in BLOCK.findall(page.read_text("utf-8")):
        if kind == "python":
            exec(text, names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line, comments=True)
            if program == "cd":
                monkeypatch.chdir(words[0])
            elif program == "reflectornn" and kind == "sh":
                run(*words, *["--frames", "3"] * (words[0] == "live"))
            elif program == "reflectornn":
                typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.stem)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_api_page_names_all_that_is_public():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in rr.__all__ if not re.search(rf"`(rr\.)?{name}\b", text)] == []


@pytest.mark.parametrize("name", [name for name in rr.__all__ if name != "InputError"])
def test_a_notebook_can_show_each_public_signature(name):
    assert inspect.signature(getattr(rr, name)).parameters


def test_the_commands_in_the_table_of_how_to_measure_are_understood():
    table = (ROOT / "docs/measuring.md").read_text("utf-8").partition("\n## ")[0]
    lines = re.findall(r"\| `(.*)` \|$", table, re.MULTILINE)
    assert len(lines) > 10
    for name, *words in map(shlex.split, lines):
        typer.main.get_command(app).commands[name].make_context(name, words)
