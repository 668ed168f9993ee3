"""No save loses, mixes or silently replaces what is on disk."""

import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import planted
import pytest

import reflectornn as rr
from reflectornn.analysis.sensitivity import map_sensitivity
from reflectornn.api.experiment import describe
from reflectornn.api.fingerprint import differences, fingerprint
from reflectornn.cli import app
from reflectornn.files import holding, write_together
from reflectornn.output.csv_tables import write_nk

W = planted.WAVELENGTH
STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def old():
    return rr.load(STORED / "result-4.nc")


@pytest.fixture(scope="module")
def new(old):
    return replace(old, n=old.n + 1, stimulus=old.stimulus + 1)


@pytest.fixture(autouse=True)
def quick_pictures(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "reflectornn.output.pictures.write_picture", lambda x, path, **_: path.write_text(str(id(x)))
    )
    monkeypatch.chdir(tmp_path)


def command(*words):
    app(list(map(str, words)), standalone_mode=False)


def contents(folder):
    return {x.relative_to(folder).as_posix(): x.is_file() and x.read_bytes() for x in Path(folder).rglob("*")}


def write_table(path, index, heads="nm,n,k"):
    np.savetxt(path, np.c_[W, index + 0 * W, 0 * W], delimiter=",", header=heads, comments="")


@contextmanager
def held_by_another(path):
    with ThreadPoolExecutor(1) as other:
        other.submit((hold := holding(path)).__enter__).result()
        try:
            yield
        finally:
            other.submit(hold.__exit__, None, None, None).result()


@pytest.mark.parametrize("save", [rr.save, lambda x, name: rr.export(x, f"{name}/film.txt", 0)])
def test_of_several_saves_into_one_new_place_only_one_succeeds(old, save):
    results = [replace(old, n=old.n + at) for at in range(4)]
    together = threading.Barrier(len(results))

    def attempt(result):
        together.wait()
        return save(result, "out")

    with ThreadPoolExecutor(len(results)) as pool:
        errors = [x.exception() for x in [pool.submit(attempt, result) for result in results]]
    assert sum(isinstance(x, rr.InputError) and "already" in str(x) for x in errors) == 3
    save(results[errors.index(None)], "alone")
    assert contents("out") == contents("alone")


@pytest.mark.parametrize(
    ("words", "held"),
    [
        (("retrieve", "series.csv", "--stack", planted.STACK, "--overwrite"), "result.nc"),
        (("demo",), "result.nc"),
        (("train",), "model.zip"),
        (("reproduce",), "figures.json"),
    ],
)
def test_a_command_refuses_a_folder_in_which_another_is_at_work(words, held):
    write_table("series.csv", 0.3)
    with held_by_another(Path("out", held)), pytest.raises(rr.InputError, match="Another run is writing"):
        command(*words, "-o", "out")
    assert not Path("out").exists()


def test_a_killed_save_neither_mixes_files_nor_blocks_the_next():
    killed = """
import os, pathlib
from reflectornn.files import write_together
move = os.replace
os.replace = lambda x, y: os._exit(9) if str(x).endswith(os.path.join("new", "b")) else move(x, y)
write_together(pathlib.Path("out"), dict.fromkeys("abc", lambda path: path.write_text("killed")))
"""
    write_together(Path("out"), dict.fromkeys("abc", lambda path: path.write_text("old")))
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert [x.read_text() for x in Path("out").glob("[abc]")] == ["killed"]
    write_together(Path("out"), dict.fromkeys("abc", lambda path: path.write_text("new")))
    assert contents("out") == dict.fromkeys("abc", b"new")


@pytest.mark.parametrize("name", ["nk.csv", "states.csv", "result.nc", "overview.png", "kramers-kronig.csv"])
def test_a_file_that_excel_holds_leaves_the_old_result_whole(old, new, name, monkeypatch):
    rr.save(rr.kramers_kronig(old), rr.save(old, "out"))
    before, move = contents("out"), os.replace

    def windows(source, target):
        if Path("out", name) in (Path(source), Path(target)):
            raise PermissionError(13, "The process cannot access the file")
        move(source, target)

    monkeypatch.setattr(os, "replace", windows)
    with pytest.raises(rr.InputError, match=f"{name} cannot be written.*close it"):
        rr.save(new, "out", overwrite=True)
    assert contents("out") == before


@pytest.mark.parametrize("fault", [PermissionError(13, "Access is denied"), KeyboardInterrupt()])
def test_a_fault_at_any_step_leaves_the_old_files(monkeypatch, fault):
    write_together(Path("out"), dict.fromkeys("abx", lambda path: path.write_text("old")))
    before, move, steps = contents("out"), os.replace, []

    def failing(source, target):
        steps.append(source)
        if len(steps) == failing_step:
            raise fault
        move(source, target)

    monkeypatch.setattr(os, "replace", failing)
    for failing_step in range(1, 10):  # noqa: B007
        steps.clear()
        with pytest.raises((rr.InputError, KeyboardInterrupt)):
            write_together(Path("out"), dict.fromkeys("abc", lambda path: path.write_text("new")), ["x"])
        assert contents("out") == before


def test_a_file_that_cannot_be_put_back_is_kept_and_named(monkeypatch):
    write_together(Path("out"), dict.fromkeys("ab", lambda path: path.write_text("old")))
    move = os.replace

    def one_way(source, target):
        if Path(target) == Path("out/a") != Path(source):
            raise PermissionError(13, "Access is denied")
        move(source, target)

    monkeypatch.setattr(os, "replace", one_way)
    with pytest.raises(rr.InputError, match="cannot be moved back") as error:
        write_together(Path("out"), dict.fromkeys("ab", lambda path: path.write_text("new")))
    assert Path(re.search(r"and (\S+) cannot", str(error.value))[1]).read_text() == "old"


def test_a_folder_with_a_files_name_is_not_replaced(old):
    Path("out/states.csv").mkdir(parents=True)
    Path("out/states.csv/mine").touch()
    with pytest.raises(rr.InputError, match="is a folder"):
        rr.save(old, "out", overwrite=True)
    assert list(contents("out")) == ["states.csv", "states.csv/mine"]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size")
def test_a_disk_that_fills_gives_one_line_and_keeps_the_old_result(old):
    filling = """
import resource, reflectornn as rr, reflectornn.output.pictures as pictures
result, pictures.write_picture = rr.load("out"), lambda x, path, **_: path.touch()
for size in (100, 20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, 20_000))
    try:
        rr.save(result, "out", overwrite=True)
    except rr.InputError as error:
        print(error)
"""
    before = contents(rr.save(old, "out"))
    done = subprocess.run([sys.executable, "-B", "-c", filling], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        f"out/{name} cannot be written: File too large." for name in ("nk.csv", "result.nc")
    ]
    assert contents("out") == before


def test_a_new_result_takes_away_what_was_derived_from_the_old_and_nothing_else(old, new):
    rr.save(old, "out", format="svg")
    several = replace(old, trusted=np.ones(2, bool))
    for analysis in (
        rr.excitons(old),
        rr.kramers_kronig(old),
        rr.correlation([several, several]),
        rr.scores(old, old.n + 1j * old.k),
        rr.fit_bose_einstein([10, 100, 200, 300], [1.9, 1.89, 1.86, 1.83]),
        map_sensitivity(old.wavelength, old.spectra[0], "reflectance", 1, np.sqrt),
    ):
        rr.save(analysis, "out", format="pdf")
    shutil.copytree("out", "mine")
    rr.save(new, "out", overwrite=True)
    assert set(contents("out")) == {"nk.csv", "states.csv", "result.nc", "overview.png"}

    for name in ("scores.csv", "notes.txt"):
        Path("mine", name).write_text("sample,score\n")
    rr.save(new, "mine", overwrite=True)
    assert set(contents("mine")) - set(contents("out")) == {"scores.csv", "scores.pdf", "notes.txt"}


@pytest.mark.parametrize(
    "words",
    [
        ("--stack", "film 25 / out/nk.csv 287 / Si"),
        ("--stack", "film 25 / SiO2 287 / out/../out/nk.csv"),
        ("--stack", "film 25 / hBN 10 uniaxial out/nk.csv / Si"),
        ("--stack", "immersion out/nk.csv / film 25 / Si"),
        *[(f"--{x}", "out/nk.csv") for x in ("baseline", "bare", "dark", "mirror", "mirror-reflectance")],
        ("--model", "out/overview.svg"),  # which the new overview.png would put out of date
    ],
)
def test_overwriting_never_destroys_an_input(old, words):
    write_table(rr.save(old, "out", format="svg") / "nk.csv", 1.46)
    write_table("series.csv", 0.3)
    before = contents("out")
    with pytest.raises(rr.InputError, match="would replace the input"):
        command("retrieve", "series.csv", *words, "-o", "out", "--overwrite")
    assert contents("out") == before


@pytest.mark.parametrize("heads", ["nm,n,k", "an earlier result"])
def test_nor_does_a_save_from_python(old, heads):
    one = replace(old, **{x: getattr(old, x)[:1] for x in ("n", "k", "n_std", "k_std", "trusted")})
    Path("out").mkdir()
    if heads == "nm,n,k":
        write_table("out/nk.csv", 1.46)
    else:
        write_nk(one, Path("out/nk.csv"))
    layer = rr.material("out/nk.csv")
    result, before = replace(old, stack=replace(old.stack, substrate=layer)), contents("out")
    with pytest.raises(rr.InputError, match="would replace the input"):
        rr.save(result, "out", overwrite=True)
    assert contents("out") == before
    assert rr.load(rr.save(result, rr.save(old, "other"), overwrite=True)).stack.substrate.name == "nk.csv"


def test_a_fingerprint_follows_contents_and_not_names():
    roles = ("bare", "dark", "mirror", "bare_dark", "baseline", "mirror_reflectance", "model")
    for folder in map(Path, ("a", "b")):
        folder.mkdir()
        for name in (*roles, "layer"):
            write_table(folder / f"{name}.csv", 1.5)

    def of(folder, spectra=W, **changes):
        options = {x: f"{folder}/{x}.csv" for x in roles} | {"stack": f"film 5 / {folder}/layer.csv 9 / Si"}
        return fingerprint(describe({"series": folder, **options, **changes}), [spectra])

    first = of("a")
    assert of("b") == first == of("a", stack=rr.Stack([rr.Film(5), rr.Layer("b/layer.csv", 9)], "silicon"))
    for name in (*roles, "layer"):
        write_table(f"b/{name}.csv", 1.5001)
        assert differences(of("b"), first) == ["stack" if name == "layer" else name]
        write_table(f"b/{name}.csv", 1.5)
    for name, change in (
        ("spectra", W + 1e-9),
        ("na", 0.1),
        ("despike", False),
        ("stimulus", [1, 2]),
        ("stack", "film 5 / a/layer.csv 9 / Si:Aspnes"),
        ("stack", "film 5 / a/layer.csv =9 / Si"),
    ):
        assert differences(of("a", **{name: change}), first) == [name]
    assert of("a", baseline=rr.Material(W, 2)) != of("a", baseline=rr.Material(W, 2.1))
