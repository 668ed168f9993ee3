import queue
import re
import shutil
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import lab
import numpy as np
import planted_results
import pytest
from lab import frames_in, spectrum, until, watching
from planted import WAVELENGTH
from playwright.sync_api import expect, sync_playwright

import reflectornn as rr
from reflectornn.live import connection
from reflectornn.live.history import Board
from reflectornn.live.server import PageServer

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=BROWSER, args=QUIET) as it,
    ):
        yield it


@pytest.fixture
def tab(browser):
    """A laptop's. It fails the test if the page throws, or asks anything of another computer."""
    faults = []
    with closing(browser.new_page(viewport={"width": 1366, "height": 650})) as page:
        page.on("pageerror", faults.append)
        page.on("request", lambda x: re.match(r"http://127\.0\.0\.1:|data:", x.url) or faults.append(x.url))
        yield page
    assert not faults


def model(name):
    return f"Bokeh.documents[0].get_model_by_name('{name}')"


def plotted(tab, source, column):
    return np.array(tab.evaluate(f"Array.from({model(source)}?.data['{column}'] ?? [])"), float)


def span(tab, panel):
    return tab.evaluate(f"(x => [x.start, x.end])({model(f'{panel} panel')}.x_range)")


def on_screen(tab, panel, x, y):
    return tab.evaluate(
        f"""(view => {{
            const corner = view.el.getBoundingClientRect(), {{x_scale, y_scale}} = view.frame
            return [corner.x + x_scale.compute({x}), corner.y + y_scale.compute({y})]
        }})(Bokeh.index.find_one({model(f"{panel} panel")}))"""
    )


def zoom(tab, panel, one_corner, other):
    tab.mouse.move(*on_screen(tab, panel, *one_corner))
    tab.mouse.down()
    tab.mouse.move(*on_screen(tab, panel, *other), steps=2)
    tab.mouse.up()


def download(tab, words):
    with tab.expect_download() as got:
        tab.get_by_role("link", name=words).click()
    return got.value.path()


def test_the_page_follows_a_run_to_its_end_and_cannot_disturb_it(tab, tmp_path):
    waiting = queue.SimpleQueue()

    def send(*frames):
        for frame in frames:
            waiting.put(rr.Reading(WAVELENGTH, spectrum(frame), 20 + frame, "<b>C"))

    def source():
        while True:
            time.sleep(0.01)
            yield None if waiting.empty() else waiting.get()

    with watching(source(), tmp_path, page=True, browser=False, port=0, report=False) as run:
        tab.goto(re.search(r"http\S+", run.news[0])[0])
        expect(tab.get_by_text("Waiting")).to_be_visible()
        send(0, 1, 2, 3)
        expect(tab.get_by_text("frame 3 · 23 <b>C")).to_be_visible()
        until(lambda: np.allclose(plotted(tab, "curves", "measured"), spectrum(3), atol=1e-6))
        assert plotted(tab, "curves", "k") == pytest.approx(lab.truth(3).imag, abs=0.03)
        until(lambda: len(plotted(tab, "exciton", "y")) == 4)
        assert plotted(tab, "exciton", "y") == pytest.approx(1.88 - 0.001 * np.arange(4), abs=0.002)

        tab.get_by_role("button", name="Pause").click()
        expect(tab.get_by_text("paused")).to_be_visible()
        send(4)
        expect(tab.get_by_text(re.compile("frame 3 .* 5 recorded"))).to_be_visible()
        tab.locator(".noUi-base").click(position={"x": 2, "y": 2})
        expect(tab.get_by_text("frame 0 ")).to_be_visible()
        tab.get_by_role("button", name="Stimulus").click()
        until(lambda: list(plotted(tab, "exciton", "x")) == [20, 21, 22, 23])
        tab.get_by_role("button", name="Resume").click()
        expect(tab.get_by_text("frame 4 ")).to_be_visible()

        waiting.put(rr.Reading(WAVELENGTH, 0.01 * spectrum(5), 25, "<b>C"))
        expect(tab.get_by_text("Not trusted", exact=True)).to_be_visible()
        expect(tab.get_by_text("Was the beam blocked")).to_be_visible()
        tab.reload()
        send(6)
        expect(tab.get_by_text("frame 6 ")).to_be_visible()
        assert np.loadtxt(download(tab, "n and k"), delimiter=",", skiprows=1, usecols=0).size == 7 * 240
        assert frames_in(rr.read_spectra(download(tab, "spectra")).values[:5]) == [0, 1, 2, 3, 4]
        tab.get_by_role("button", name="Pause").click()
        send(7)
        until(waiting.empty)
    assert frames_in(run.result.spectra[6:8]) == [6, 7]
    expect(tab.get_by_role("link", name="trends")).to_be_hidden()  # so it knows that the server has gone
    expect(tab.get_by_text("Finished")).to_be_visible()
    expect(tab.get_by_text(f"The results are in {tmp_path.resolve()}")).to_be_visible()
    expect(tab.get_by_text(re.compile("Stale|connection"), exact=True).locator("visible=true")).to_have_count(
        0
    )
    assert plotted(tab, "curves", "n") == pytest.approx(run.result.n[7], rel=1e-6)


def test_a_finished_result_opens_in_the_same_page_behind_a_secret(tab, tmp_path, capsys):
    result, stop = planted_results.blocked(planted_results.transition(), 20), threading.Event()
    result.reasons[20] = "A reason of three lines. " * 16
    rr.save(result, tmp_path)
    options = {"stop": stop, "browser": False, "port": 0, "host": "0.0.0.0"}
    (thread := threading.Thread(target=rr.view, args=[tmp_path], kwargs=options)).start()
    try:
        tab.goto(until(lambda: re.search(r"http\S+/", capsys.readouterr().out))[0])
        expect(tab.get_by_text("21 states")).to_be_visible()
        assert plotted(tab, "curves", "n") == pytest.approx(result.n[-1], rel=1e-6)
        reason, control = (tab.get_by_text(x).first.bounding_box() for x in ("three lines", "Download"))
        assert reason["height"] > 45
        assert reason["y"] + reason["height"] <= control["y"]

        until(lambda: span(tab, "share")[1] > 90)
        tab.mouse.move(*on_screen(tab, "share", 65, result.share[15]))
        expect(tab.get_by_text(f"{result.share[15]:.6g} ± 0.01")).to_be_visible()
        zoom(tab, "share", (50, 0.2), (70, 0.8))
        zoom(tab, "n", (500, 2), (620, 6))
        until(lambda: span(tab, "map") == pytest.approx([500, 620], abs=3))
        tab.get_by_role("button", name="eV").click()
        tab.get_by_role("button", name="State").click()
        tab.get_by_role("textbox").fill("2.2 900")
        tab.keyboard.press("Enter")
        expect(tab.get_by_text("900 is outside the spectra")).to_be_visible()
        expect(tab.get_by_text("2.189 eV")).to_be_visible()  # the nearest pixel
        assert plotted(tab, "curves", "x").max() < 3
        assert span(tab, "map") == pytest.approx([2, 2.48], abs=0.02)
        until(lambda: span(tab, "share") == pytest.approx([0, 20], abs=1))
        assert "dk_566.4_nm" in download(tab, "trends").read_text()

        tab.locator(".noUi-base").click(position={"x": 2, "y": 2})
        until(lambda: np.allclose(plotted(tab, "curves", "n"), result.n[0]))
        saved = np.loadtxt(download(tab, "n and k"), delimiter=",", skiprows=1, usecols=2)
        assert saved == pytest.approx(result.n.ravel(), rel=1e-6)
    finally:
        stop.set()
        thread.join()


def test_a_tab_that_loses_its_server_says_so_and_then_finds_the_next(tab, monkeypatch):
    def serving(result, port):
        return closing(PageServer(Board.of(result, "run"), port=port, browser=False))

    monkeypatch.setattr(connection, "BEAT_MS", 100)
    monkeypatch.setattr(connection, "SILENCE_MS", 1000)
    trusted, stale = (tab.get_by_text(x, exact=True) for x in ("Trusted", "Stale"))
    with serving(planted_results.reading(), 0) as server:
        tab.goto(address := server.directions()[0].split()[-1])
        expect(trusted).to_be_visible()
        hanging = threading.Event()
        server._loop.call_soon_threadsafe(hanging.wait, 40)
        expect(stale).to_be_visible()
        hanging.set()
        expect(trusted).to_be_visible()
    expect(stale).to_be_visible()
    expect(trusted).to_be_hidden()
    with serving(planted_results.growth(), urlsplit(address).port):
        expect(tab.get_by_text("40 states")).to_be_visible()
        expect(trusted).to_be_visible()
        assert plotted(tab, "rate", "y") == pytest.approx(planted_results.growth().rate)


def test_the_servers_beats_do_not_rebuild_the_text_that_a_user_may_be_copying(tab, monkeypatch):
    monkeypatch.setattr(connection, "BEAT_MS", 100)
    beats = "Math.max(...[...Bokeh.documents[0].all_models].map(x => x.tags[1] ?? 0))"
    with closing(PageServer(Board.of(planted_results.reading(), "run"), port=0, browser=False)) as server:
        tab.goto(server.directions()[0].split()[-1])
        until(lambda: tab.get_by_text("Trusted", exact=True).is_visible())
        verdict, before = tab.get_by_text("Trusted", exact=True).element_handle(), tab.evaluate(beats)
        until(lambda: tab.evaluate(beats) > before + 3)
        assert verdict.evaluate("x => x.isConnected")
