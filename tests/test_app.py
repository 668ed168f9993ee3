"""The app, through the requests that its page makes, and then through the page in Chromium."""

import json
import re
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import planted
import pytest
import test_page
import tmm
from lab import until
from planted import WAVELENGTH
from playwright.sync_api import expect

import reflectornn as rr
from reflectornn import cli
from reflectornn.api.experiment import Experiment
from reflectornn.api.fingerprint import fingerprint
from reflectornn.app.runs import Run, comparison
from reflectornn.app.server import App
from reflectornn.experiment_file import OUTPUT_KEYS, read_experiment
from reflectornn.from_files import open_experiment

browser, tab = test_page.browser, test_page.tab
PLAIN = {"series": "series.csv", "bare": "bare.csv", "baseline": "nk.txt"}
OUTSIDE = "leads out of the folder"


def write(path, heads, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.transpose(columns), "%.9g", ",", header=heads, comments="")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Beside its folder lie sound files, which would be read if they could be."""
    run, root = planted.run(), tmp_path_factory.mktemp("app") / "lab"
    for folder in (root, root.parent / "outside"):
        write(folder / "series.csv", "nm,20 C,50 C,80 C", WAVELENGTH, *run.spectra[:3])
        write(folder / "bare.csv", "nm,R", WAVELENGTH, run.bare)
        write(folder / "nk.txt", "nm,n,k", WAVELENGTH, run.truth[0].real, run.truth[0].imag)
    write(root / "odd/energies.txt", "", 1239.841984 / WAVELENGTH, 100 * run.spectra[0])
    write(root / "odd/pair.txt", "", WAVELENGTH, run.truth[0].real, run.truth[0].imag)
    write(root / "odd/psi.csv", "nm,Psi,Delta", WAVELENGTH, 30 + 0 * WAVELENGTH, -20 + 0 * WAVELENGTH)
    (root / "linked").mkdir()
    (root / "door").symlink_to("../outside")
    for name, target in (("a.csv", "series.csv"), ("result.nc", "nk.txt"), ("model.zip", "nk.txt")):
        (root / "linked" / name).symlink_to(f"../../outside/{target}")
    with closing(App(root, browser=False)) as served:
        address = urlsplit(served.address)

        def request(method, path, body=None, headers=()):
            with closing(HTTPConnection("127.0.0.1", address.port, timeout=60)) as connection:
                connection.request(
                    method, path if path[:1] == "/" else address.path + path, body, dict(headers)
                )
                return (answer := connection.getresponse()).status, answer.read()

        def ask(action, **given):
            return json.loads(request("POST", f"do/{action}", json.dumps(given))[1])

        def check(draft, **look):
            look = {"channel": 0, "role": "series", "part": 0, "state": None, "trial": ""} | look
            answer = ask("check", draft=draft, spare=[], look=look)
            curves = {x["name"]: np.array(x["y"], float) for x in answer["preview"]["lines"]}
            return SimpleNamespace(**answer["channels"][look["channel"]], curves=curves)

        def ended(job):
            return until(lambda: (news := ask("status")["jobs"][job])["running"] is False and news)

        yield SimpleNamespace(
            root=root, address=served.address, request=request, ask=ask, check=check, ended=ended
        )
    assert sorted(x.name for x in (root.parent / "outside").iterdir()) == ["bare.csv", "nk.txt", "series.csv"]
    assert sorted(x.name for x in root.parent.iterdir()) == ["lab", "outside"]


def test_every_option_has_a_field_with_words(app):
    fields = app.ask("start")["fields"]
    assert {*fields, "channel"} == {*Experiment.model_fields, *OUTPUT_KEYS}
    assert all(x["help"] and x["section"] for x in fields.values())
    assert "one n and k" in fields["vary_index"]["help"] and fields["solvent"]["material"]


def test_every_route_needs_the_secret_and_serves_no_other_site(app):
    secret = urlsplit(app.address).path.split("/")[1]
    assert len(secret) == 32 and app.request("GET", "main.js")[0] == 200
    routes = [("GET", ""), ("GET", "app/"), ("POST", "app/do/start"), ("PUT", "app/upload?name=x.txt")]
    for method, path in routes:
        assert app.request(method, f"/{path}", "{}")[0] == 403
        assert app.request(method, f"/{'0' * 32}/{path}", "{}")[0] == 403
        assert app.request(method, f"/{secret}/{path}", "{}", {"Origin": "http://127.0.0.1:1"})[0] == 403
    assert not (app.root / "x.txt").exists()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("series", "../outside/series.csv"),
        ("series", "{outside}/series.csv"),
        ("series", ["series.csv", "door/series.csv"]),
        ("series", "linked"),
        ("series", "do*/series.csv"),
        ("bare", "..\\outside\\bare.csv"),
        ("baseline", "door/nk.txt"),
        ("baseline", "linked"),
        ("baseline", "bruggeman(air, ../outside/nk.txt, 0.9)"),
        ("solvent", "../outside/nk.txt"),
        ("mirror_reflectance", "../outside/bare.csv"),
        ("stack", "film 25 / ../outside/nk.txt 10 / Si"),
        ("stack", "film 25 uniaxial door/nk.txt / Si"),
        ("stack", "film 25 / bruggeman(Si, door/nk.txt, 0.1)"),
        ("thicknesses", "linked/a.csv"),
        ("model", "linked"),
        ("output", "door/results"),
    ],
)
def test_nothing_outside_the_folder_is_used(app, key, value):
    value = value.format(outside=app.root.parent / "outside") if isinstance(value, str) else value
    assert OUTSIDE in app.check(draft := PLAIN | {key: value}).faults[key]
    assert OUTSIDE in app.ask("fit", draft=draft)["error"]
    if key not in ("series", "output"):
        assert OUTSIDE in app.ask("live", draft=draft, source="odd")["error"]


def test_nor_by_any_other_way(app):
    (app.root / "astray.toml").write_text("[[channel]]\nseries = 'series.csv'\nbare = '../outside/bare.csv'")
    draft = app.ask("open", name="astray.toml")["draft"]
    assert OUTSIDE in app.check(draft).faults["bare"] and OUTSIDE in app.ask("fit", draft=draft)["error"]
    assert OUTSIDE in app.check({"series": "series.csv"}, trial="door/nk.txt").faults["trial"]
    answers = [
        app.ask("listing", folder="door"),
        app.ask("roles", paths=["door/nk.txt"]),
        app.ask("open", name="../a.toml"),
        app.ask("save", draft=PLAIN, name="door/a.toml"),
        app.ask("live", draft=PLAIN, source="door"),
        app.ask("live", draft=PLAIN, source="linked"),
        json.loads(app.request("PUT", "upload?name=../a.txt", "1")[1]),
    ]
    assert all(OUTSIDE in x["error"] for x in answers)
    assert "door" not in app.ask("listing", folder=".")["folders"]
    assert [x["name"] for x in app.ask("search", words="nk.t")["offers"]] == ["nk.txt"]
    assert app.request("GET", "runs/door/nk.txt")[0] == app.request("GET", "runs/bare.csv")[0] == 404


def test_the_stack_is_drawn_as_the_spectra_were_measured(app):
    draft, film = PLAIN | {"stack": "film 30 / SiO2 =290 / Si"}, planted.film(0)
    light = {"polarisation": "p", "degrees": 40}
    whole, bare = (planted.by_tmm(WAVELENGTH, [(film, nm), ("SiO2", 290)], **light) for nm in (30, 0))
    draft |= {"angle": "40", "polarisation": "p"}
    curves = app.check(draft, state=2).curves
    assert curves["measured"] == pytest.approx(planted.run().spectra[2], abs=1e-6)
    assert (curves["stack"], curves["bare stack"]) == (
        pytest.approx(whole, abs=2e-6),
        pytest.approx(bare, abs=2e-6),
    )
    contrast = app.check(draft | {"quantity": "(R0-R)/R0", "bare": ""}).curves["stack"]
    assert contrast == pytest.approx(1 - whole / bare, abs=2e-6)
    counts = app.check(draft | {"quantity": "counts"}).curves
    assert counts["measured"] == pytest.approx(planted.run().spectra[0] / planted.run().bare, abs=1e-5)
    assert counts["stack"] == pytest.approx(whole / bare, abs=2e-6)
    scaled = app.check(draft | {"free_scale": True}).curves["stack"]
    assert scaled == pytest.approx(whole * planted.run().spectra[0].mean() / whole.mean(), abs=2e-6)

    draft = {"series": "odd/psi.csv", "stack": "film 200 / 3.9", "angle": "70"}
    angles = [tmm.ellips([1, 1.7, 3.9], [np.inf, 200, np.inf], np.radians(70), x) for x in WAVELENGTH]
    psi, delta = (app.check(draft, part=part, trial="1.7").curves["stack"] for part in (0, 1))
    assert psi == pytest.approx(np.degrees([x["psi"] for x in angles]), abs=1e-4)
    assert np.cos(np.radians(delta)) == pytest.approx([-np.cos(x["Delta"]) for x in angles], abs=1e-5)
    assert abs(delta + 20).max() <= 180  # on the turn of the measured one


@pytest.mark.parametrize(
    ("change", "key", "words"),
    [
        ({"na": "abc"}, "na", "cannot be 'abc'"),
        ({"na": "1,2"}, "na", "it is 1.2"),
        ({"range": "100-200"}, "range", "holds 0 pixels"),
        ({"states": "7"}, "states", "The series has 3"),
        ({"stimulus": "1 2"}, "stimulus", "each of the 3"),
        ({"baseline_state": "3"}, "baseline_state", "0 to 2"),
        ({"stack": "film 25 / SiO3 10 / Si"}, "stack", "Did you mean SiO"),
        ({"stack": "film 25 / SiO:Herguedas"}, "stack", "covers 5000"),
        ({"stack": "SiO2 10 / Si"}, "stack", "must hold the film"),
        ({"baseline": ""}, "stack", "needs baseline"),
        ({"baseline": "SiO:Herguedas"}, "baseline", "covers 5000"),
        ({"solvent": "watre"}, "solvent", "Did you mean water"),
        ({"bare": "gone.csv"}, "bare", "^gone.csv cannot be read"),
        ({"vary_thickness": True}, "vary_thickness", "stack"),
    ],
)
def test_a_fault_lies_with_its_cause_and_leaves_the_spectra_drawn(app, change, key, words):
    found = app.check(PLAIN | change)
    assert list(found.faults) == [key] and re.search(words, found.faults[key])
    assert found.curves["measured"] == pytest.approx(planted.run().spectra[0], abs=1e-6)


def test_what_a_file_leaves_unsaid_is_asked(app):
    draft = {"series": "odd/energies.txt", "baseline": "odd/pair.txt", "stack": planted.STACK}
    asked = app.check(draft).questions
    assert (list(asked["series"]), list(asked["baseline"])) == (["unit"], ["baseline_quantity"])
    draft |= {"unit": "eV", "baseline_quantity": "nk"}
    assert "too large for a fraction" in app.check(draft).questions["series"]["quantity"]
    found = app.check(draft | {"quantity": "percent"})
    assert not found.faults and found.words["series"].startswith("1 spectrum of 240 pixels, 420-780 nm")
    assert "angle" in app.check({"series": "odd/psi.csv"}).questions["series"]


def test_a_file_that_changes_is_read_again(app):
    for level in (0.25, 0.5):
        write(app.root / "odd/changing.csv", "nm,R", WAVELENGTH, level + 0 * WAVELENGTH)
        assert set(app.check({"series": "odd/changing.csv"}).curves["measured"]) == {level}


def test_roles_are_guessed(app):
    roles = {
        "series.csv": "series",
        "nk.txt": "baseline",
        "bare_dark.txt": "bare_dark",
        "Ref 1.txt": "mirror",
    }
    roles |= {"open beam.txt": "open_beam", "notes.txt": "spare"}
    assert app.ask("roles", paths=list(roles))["roles"] == list(roles.values())


def test_dropped_files_replace_nothing(app):
    def place(**files):
        about = [
            {"name": f"{x}.csv", "size": len(y), "sha256": sha256(y).hexdigest()} for x, y in files.items()
        ]
        return app.ask("place", files=about)

    own = (app.root / "bare.csv").read_bytes()
    assert place(bare=own) == {"folder": ".", "there": True}
    assert not (new := place(bare=own[::-1]))["there"] and not (app.root / new["folder"]).exists()
    assert "already exists" in json.loads(app.request("PUT", "upload?name=bare.csv", "1")[1])["error"]
    assert (app.root / "bare.csv").read_bytes() == own
    assert "limit" in app.ask("place", files=[{"name": "a.csv", "size": 2 * 10**8}])["error"]


def test_an_experiment_means_the_same_wherever_it_is_saved(app):
    (first := app.root / "odd/first.toml").write_text(
        "stack = 'film 25 / bruggeman(SiO2, ../nk.txt, 0.1) 280 / Si'\nna = 0.2\nsolvent = '../nk.txt'\n"
        "vary_index = false\nrange = '450-700'\n[[channel]]\nseries = '../series.csv'\nsample = 'a \"b\"'\n"
        "[[channel]]\nseries = ['energies.txt']\nunit = 'eV'\nna = false\n"
    )
    draft = app.ask("open", name="odd/first.toml")["draft"]
    assert draft["channel"][0]["stack"] == "film 25 / bruggeman(SiO2, nk.txt, 0.1) 280 / Si"
    assert app.ask("save", draft=draft, name="a/b/second") == {"name": "a/b/second.toml", "taken": False}
    ours, theirs = (
        fingerprint(open_experiment({key: x for key, x in read_experiment(path).items() if key != "output"}))
        for path in (first, app.root / "a/b/second.toml")
    )
    assert ours == theirs
    text = first.read_text()
    assert app.ask("save", draft={}, name="odd/first.toml")["taken"] and first.read_text() == text


def test_two_runs_are_compared_at_the_same_stimulus(tmp_path):
    stored = rr.load(Path(__file__).with_name("stored") / "result-4.nc")

    def run(stimulus, n, std):
        n = np.add.outer(n, 0 * stored.wavelength)
        result = replace(stored, stimulus=np.array(stimulus), n=n, n_std=std + 0 * n)
        return Run(tmp_path, {"na": str(std)}, result)

    found = comparison(run([50, 80], [2.5, 3.0], 0.01), run([20, 50], [1.0, 2.4], 0.02), 0)
    assert found["words"].startswith("n differs by up to 0.1, and its 95% bands overlap at 0% of")
    assert found["settings"] == [("na", "0.02", "0.01")]


def test_a_live_run_has_the_same_settings_and_reads_no_link_that_leads_out(app):
    (watched := app.root / "watched").mkdir()
    draft = PLAIN | {"range": "450-700", "stimulus": "1 2 3", "report": False}
    assert "no folder gone to watch" in app.ask("live", draft=draft, source="gone")["error"]
    assert (
        "not a known key" in app.ask("live", draft=draft | {"host": "localhost"}, source="watched")["error"]
    )
    assert "error" not in app.ask("live", draft=draft, source="watched")
    assert len(urlsplit(app.ask("status")["jobs"]["live"]["address"]).path) > 32
    (watched / "a_10C.csv").symlink_to("../../outside/bare.csv")
    write(watched / "a_20C.csv", "nm,R", WAVELENGTH, planted.run().spectra[0])
    app.ask("stop", job="live")
    assert app.ended("live")["folder"] == "live"
    result, kept = rr.load(app.root / "live"), read_experiment(app.root / "live/experiment.toml")
    assert len(result.n) == 1 and 450 <= result.wavelength[0] < result.wavelength[-1] <= 700
    assert (kept["series"].resolve(), kept["range"]) == (watched, [450, 700])
    exports = [app.ask("export", name="live", state=0, suffix=".txt", untrusted=False) for _ in range(2)]
    assert exports == [{"file": "state0.txt"}, {"file": "state0-2.txt"}]


@test_page.pytestmark
def test_a_newcomer_gets_from_files_to_a_result_that_the_command_repeats(app, tab):
    def press(name):
        tab.get_by_role("button", name=name, exact=True).click()

    def drawn():
        lines = tab.evaluate(
            "window.Bokeh?.documents[0]?.get_model_by_name('lines').data.y.map(x => Array.from(x))"
        )
        return lines and np.array(lines[-2])

    app.check({})
    tab.set_viewport_size({"width": 1366, "height": 650})
    tab.goto(app.address)
    press("From this folder…")
    for name in ("bare.csv", "nk.txt"):
        tab.get_by_role("checkbox", name=name).check()
    press("Add")
    dropped = tab.evaluate_handle(
        "text => { const x = new DataTransfer(); x.items.add(new File([text], '&amp;run.csv')); return x }",
        (app.root / "series.csv").read_text(),
    )
    tab.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    card = tab.locator(".card", has_text="&amp;run.csv")
    expect(card).to_contain_text("3 spectra of 240 pixels, 420-780 nm")
    card.get_by_label("quantity").select_option("reflectance")

    press("on silicon")
    press("Add one on the substrate")
    tab.keyboard.type("fused s")
    expect(tab.locator("[data-fault=stack]")).to_contain_text("no material or file named 'fused s'")
    tab.get_by_role("option", name="SiO2").first.click()
    tab.get_by_label("Thickness of layer 2").fill("287")
    tab.get_by_label("Thickness of layer 1").fill("24")
    tab.keyboard.press("ArrowUp")
    wanted = planted.by_tmm(WAVELENGTH, [(planted.film(0), 25), ("SiO2", 287)])
    until(lambda: (found := drawn()) is not None and np.allclose(found, wanted, atol=2e-6))

    tab.get_by_label("na", exact=True).fill("none")
    expect(tab.locator("[data-fault=na]")).to_contain_text("cannot be 'none'")
    tab.reload()
    expect(tab.get_by_label("na", exact=True)).to_have_value("none")
    expect(tab.get_by_label("stack", exact=True)).to_have_value(planted.STACK)
    tab.get_by_label("na", exact=True).fill("0")

    press("Run")
    expect(tab.get_by_text("3 of 3 trusted")).to_be_visible()
    expect(tab.frame_locator("iframe").get_by_text("80 C").first).to_be_visible()
    expect(tab.get_by_role("row", name="layer 2 thickness")).to_contain_text(re.compile(r"28\d\.\d+ ±"))
    assert app.ask("status")["jobs"]["fit"]["total"] == 3
    report = tab.get_by_role("link", name="Open the report").get_attribute("href")
    assert app.request("GET", report) == (200, (app.root / "results/report.html").read_bytes())
    tab.get_by_label("State to export").select_option("2")
    with tab.expect_download() as download:
        press("Export")
    exported = np.loadtxt(download.value.path(), delimiter=",", skiprows=2, usecols=2)
    assert exported == pytest.approx(planted.run().truth[2].real, rel=0.01)

    press("Save…")
    press("Save")
    expect(tab.get_by_text("Saved experiment.toml")).to_be_visible()
    words = ["retrieve", str(app.root / "experiment.toml"), "--no-report", "-o", str(app.root / "again")]
    cli.app(words, standalone_mode=False)
    assert (app.root / "again/nk.csv").read_bytes() == (app.root / "results/nk.csv").read_bytes()

    tab.get_by_role("tab", name="Set up").click()
    tab.route(app.address.removesuffix("app/"), lambda x: x.fulfill(body=""))  # the panels, which are slow
    tab.get_by_label("range").fill("450-700")
    tab.get_by_text("The retrieval and its output").click()
    tab.locator("[name=report]").uncheck()
    press("Run")
    expect(tab.get_by_text("Saved in the folder results-2")).to_be_visible()
    tab.get_by_role("tab", name="Compare").click()
    expect(tab.get_by_role("row", name="range 450, 700")).to_be_visible()

    tab.on("dialog", lambda x: x.accept())
    press("Open…")
    tab.get_by_role("radio", name="experiment.toml").check()
    press("Open")
    expect(tab.get_by_label("range")).to_have_value("")
    expect(tab.get_by_label("Thickness of layer 2")).to_have_value("287")

    tab.get_by_label("Role of bare.csv").select_option(label="another channel")
    tab.get_by_label("Thickness of layer 1").fill("50")
    tab.locator("[name=vary_index]").check()
    press("Save…")
    press("Save")
    expect(tab.get_by_text("experiment.toml already exists")).to_be_visible()
    assert "channel" not in read_experiment(app.root / "experiment.toml")
    press("Replace it")
    saved = until(lambda: "channel" in (found := read_experiment(app.root / "experiment.toml")) and found)
    assert [(x["series"].name, x["stack"].layers[0].nm) for x in saved["channel"]] == [
        ("&amp;run.csv", 25),
        ("bare.csv", 50),
    ]
    assert saved["vary_index"] is False


def test_a_cancelled_fit_leaves_nothing(app):
    app.ask("fit", draft={"series": "series.csv", "stack": "film ? / SiO2 ? / Si", "output": "never"})
    assert "running already" in app.ask("fit", draft=PLAIN)["error"]
    app.ask("stop", job="fit")
    assert app.ended("fit")["stage"] == "cancelled" and not (app.root / "never").exists()
