"""A live run, from files to the page in Chromium: python benchmarks/live.py"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from playwright.sync_api import Page, sync_playwright
from timing import QUIET_BROWSER, heads, row

import reflectornn as rr
from reflectornn.metrics import ras
from reflectornn.simulation.stage import GROWN, GROWTH_STACK, INTERVAL, GrowthChamber, HeatingStage

STAGE = HeatingStage(np.linspace(400, 799, 1024), frames_a_cycle=1000)
# When the browser has painted each frame, by the clock that this process uses too
WATCH_PAINTS = """() => {
    window.painted = {}
    const status = Bokeh.documents[0].get_model_by_name('status')
    status.properties.text.change.connect(() => {
        const frame = status.text.replaceAll(',', '').match(/frame (\\d+)/)?.[1]
        requestAnimationFrame(() => setTimeout(() => { painted[frame] ??= Date.now() / 1000 }))
    })
}"""


def table(values: np.ndarray) -> str:
    return "nm,R\n" + "%.3f,%.6f\n" * len(values) % tuple(np.c_[STAGE.wavelength, values].ravel())


@contextmanager
def running(folder: Path, files: int) -> Iterator[tuple[str, Page, float]]:
    """Once it has caught up with the `files` that the folder begins with."""
    (folder / "in").mkdir()
    (folder / "bare.csv").write_text(table(STAGE.bare()))
    for frame in range(files):
        (folder / f"in/{frame}.csv").write_text(table(STAGE.spectrum(frame)))
    began = time.time()
    words = ["live", "in", "--bare", "bare.csv", "--baseline", "MoS2", "--no-browser", "--port", "0"]
    run = subprocess.Popen(
        [sys.executable, "-m", "reflectornn", *words], cwd=folder, stdout=subprocess.PIPE, text=True
    )
    try:
        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET_BROWSER
            ).new_page()
            tab.goto(address := re.search(r"http\S+", run.stdout.readline())[0])
            tab.get_by_text(f"frame {files - 1:,} ").wait_for(timeout=600_000)
            tab.evaluate(WATCH_PAINTS)
            yield address, tab, time.time() - began
    finally:
        run.kill()
        run.wait()


def feed(folder: Path, frames: range, rate: float) -> dict[int, float]:
    """When each file landed."""
    texts, landed = {frame: table(STAGE.spectrum(frame)) for frame in frames}, {}
    began = time.time()
    for frame in frames:
        time.sleep(max(began + (frame + 1 - frames[0]) / rate - time.time(), 0))
        (folder / f"in/{frame}.csv").write_text(texts[frame])
        landed[frame] = time.time()
    return landed


def through_the_page(count: int, rate: float, waiting: int = 1) -> None:
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), waiting) as (address, tab, start):
        landed = feed(Path(folder), range(waiting, count), rate)
        tab.get_by_text(f"frame {count - 1:,} ").wait_for()
        time.sleep(0.5)
        delays = [
            1e3 * (at - landed[int(x)]) for x, at in tab.evaluate("painted").items() if int(x) in landed
        ]
        trends = build_opener(ProxyHandler({})).open(address + "trends.csv").read().decode().splitlines()
        recorded = re.search(r"([\d,]+) recorded", tab.get_by_text("recorded").inner_text())[1]
    row(
        f"{count:,} files of 1,024 pixels, {rate:g} a second"
        + f", after {waiting:,} of them that were there and took {start:.0f} s" * (waiting > 1),
        f"{recorded} recorded and {len(trends) - 1:,} in view. From a file's arrival to the painted page: "
        f"median {np.median(delays):.0f} ms, 90th percentile {np.percentile(delays, 90):.0f} ms",
    )


def long_run(frames: int = 10_000) -> None:
    tracker = rr.Tracker(STAGE.wavelength, STAGE.spectrum(0), bare=STAGE.bare(), baseline="MoS2")
    rows = []
    for frame in range(1, frames + 1):
        spectrum, began = STAGE.spectrum(frame), time.perf_counter()
        state = tracker.update(spectrum)
        rows.append(
            (time.perf_counter() - began, ras(state.n + 1j * state.k, STAGE.truth(frame)), state.n_std.mean())
        )
    first, *_, last = np.reshape(rows, (-1, STAGE.frames_a_cycle, 3)).mean(1)
    row(
        f"{frames:,} frames of 1,024 pixels: the first cycle and the tenth",
        f"RAS {first[1]:.4f} and {last[1]:.4f}; deviation of n {first[2]:.3f} and {last[2]:.3f}; "
        f"{1e3 * first[0]:.1f} and {1e3 * last[0]:.1f} ms a frame",
    )


def growing_film(is_known: bool, frames: int = 720) -> None:
    """A refit of n and k takes far longer than a frame, so the mean and the longest are given too."""
    chamber = GrowthChamber(STAGE.wavelength)
    options = {"stack": GROWTH_STACK, "na": 0, "vary_index": False, "vary_thickness": True}
    tracker = rr.Tracker(
        STAGE.wavelength, chamber.spectrum(0), baseline=GROWN if is_known else None, **options
    )
    seconds, errors = [], []
    for frame in range(1, frames + 1):
        spectrum, began = chamber.spectrum(frame), time.perf_counter()
        state = tracker.update(spectrum, time=INTERVAL * frame)
        seconds.append(time.perf_counter() - began)
        errors += [abs(state.thickness - chamber.nm(frame))] * state.trusted
    row(
        f"{frames:,} frames of 1,024 pixels, of {'a known' if is_known else 'an unknown'} film that "
        f"grows from 0 to {chamber.nm(frames):.0f} nm",
        f"A frame: median {1e3 * np.median(seconds):.2f} ms, mean {1e3 * np.mean(seconds):.1f} ms, longest "
        f"{max(seconds):.1f} s. {len(errors):,} trusted, with a median error of {np.median(errors):.2f} nm",
    )


if __name__ == "__main__":
    heads("Run", "Measured")
    through_the_page(60, 3)
    through_the_page(1000, 100)
    through_the_page(10_500, 100, waiting=10_000)
    long_run()
    growing_film(is_known=True)
    growing_film(is_known=False)
