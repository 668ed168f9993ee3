import queue
import re
import shutil
import threading

import lab
import numpy as np
import planted
import pytest
from lab import frames_in, spectrum, until, watching
from planted import WAVELENGTH
from playwright.sync_api import expect, sync_playwright

import reflectornn as rr

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=40_000)


@pytest.fixture
def tab():
    """It fails the test if the page throws, or asks anything of another computer."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.on("pageerror", faults.append)
        page.on("request", lambda x: re.match(r"http://127\.0\.0\.1:|data:", x.url) or faults.append(x.url))
        yield page
        browser.close()
    assert not faults


def plotted(tab, source, column):
    code = f"Array.from(Bokeh.documents[0].get_model_by_name('{source}').data['{column}'])"
    return np.array(tab.evaluate(code), float)


def test_the_page_follows_a_run_and_cannot_disturb_it(tab, tmp_path):
    waiting = queue.SimpleQueue()

    def send(*frames):
        for frame in frames:
            waiting.put(rr.Reading(WAVELENGTH, spectrum(frame), 20 + frame, "<b>C"))

    with watching(iter(waiting.get, None), tmp_path, page=True, browser=False, port=0) as run:
        tab.goto(re.search(r"http\S+", run.news[0])[0])
        expect(tab.get_by_text("Waiting")).to_be_visible()
        send(0, 1, 2, 3)
        expect(tab.get_by_text("frame 3 · 23 <b>C")).to_be_visible()
        until(lambda: np.allclose(plotted(tab, "curves", "measured"), spectrum(3), atol=1e-6))
        assert plotted(tab, "curves", "k") == pytest.approx(lab.truth(3).imag, abs=0.03)
        until(lambda: len(plotted(tab, "trends", "exciton")) == 4)
        assert plotted(tab, "trends", "exciton") == pytest.approx(1.88 - 0.001 * np.arange(4), abs=0.002)

        tab.get_by_role("button", name="Pause").click()
        expect(tab.get_by_text("paused")).to_be_visible()
        send(4)
        expect(tab.get_by_text(re.compile("frame 3 .* 5 recorded"))).to_be_visible()
        tab.locator(".noUi-base").click(position={"x": 2, "y": 2})
        expect(tab.get_by_text("frame 0 ")).to_be_visible()
        tab.get_by_role("button", name="eV").click()
        until(lambda: plotted(tab, "curves", "x").max() < 3)
        tab.get_by_role("button", name="Stimulus").click()
        until(lambda: list(plotted(tab, "trends", "x")) == [20, 21, 22, 23])
        tab.get_by_role("button", name="Resume").click()
        expect(tab.get_by_text("frame 4 ")).to_be_visible()

        waiting.put((WAVELENGTH, 0.01 * spectrum(5)))
        expect(tab.get_by_text("Not trusted")).to_be_visible()
        expect(tab.get_by_text("Was the beam blocked")).to_be_visible()
        tab.reload()
        send(6)
        expect(tab.get_by_text("frame 6 ")).to_be_visible()
        for words in ("n and k", "spectra"):
            with tab.expect_download() as download:
                tab.get_by_role("link", name=words).click()
            download.value.save_as(tmp_path / f"downloads/{words}.csv")
        tab.close()
        send(7)
        until(waiting.empty)
        send(8)
    assert (
        np.loadtxt(tmp_path / "downloads/n and k.csv", delimiter=",", skiprows=1, usecols=0).size == 7 * 240
    )
    assert frames_in(rr.read_spectra(tmp_path / "downloads/spectra.csv").values[:5]) == [0, 1, 2, 3, 4]
    assert frames_in(run.result.spectra[6:8]) == [6, 7]


def test_a_finished_result_opens_in_the_same_page_behind_a_secret(tab, tmp_path, capsys):
    run, stop = planted.run(), threading.Event()
    result = rr.retrieve(WAVELENGTH, run.spectra, **run.hidden)
    options = {"stop": stop, "browser": False, "port": 0, "host": "0.0.0.0"}
    (thread := threading.Thread(target=rr.view, args=[rr.save(result, tmp_path)], kwargs=options)).start()
    try:
        tab.goto(until(lambda: re.search(r"http\S+/", capsys.readouterr().out))[0])
        expect(tab.get_by_text("5 states")).to_be_visible()
        assert plotted(tab, "curves", "n") == pytest.approx(result.n[-1], rel=1e-6)
        tab.locator(".noUi-base").click(position={"x": 2, "y": 2})
        until(lambda: np.allclose(plotted(tab, "curves", "n"), result.n[0]))
        with tab.expect_download() as download:
            tab.get_by_role("link", name="n and k").click()
        saved = np.loadtxt(download.value.path(), delimiter=",", skiprows=1, usecols=2)
        assert saved == pytest.approx(result.n.ravel(), rel=1e-6)
    finally:
        stop.set()
        thread.join()
