"""Times live runs, from files to the page in Chromium, and the app from its opening to a result."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from playwright.sync_api import Page
from timing import FILM, Heating, chromium, heads, main, row, scratch, serving, timed

import reflectornn as rr
from reflectornn.metrics import ras
from reflectornn.simulation.stage import GROWN, GROWTH_STACK, INTERVAL, GrowthChamber, HeatingStage

STAGE = HeatingStage(np.linspace(400, 799, 1024), frames_a_cycle=1000)
HEADS = "Run", "Measured"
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
    """Start a live run, and wait until it has caught up with the `files` that its folder begins with."""
    (folder / "in").mkdir()
    (folder / "bare.csv").write_text(table(STAGE.bare()))
    for frame in range(files):
        (folder / f"in/{frame}.csv").write_text(table(STAGE.spectrum(frame)))
    began = time.time()
    with (
        serving(folder, "live", "in", "--bare", "bare.csv", "--baseline", "MoS2") as address,
        chromium() as tab,
    ):
        tab.goto(address)
        tab.get_by_text(f"frame {files - 1:,} ").wait_for(timeout=600_000)
        tab.evaluate(WATCH_PAINTS)
        yield address, tab, time.time() - began


def feed(folder: Path, frames: range, rate: float) -> dict[int, float]:
    """Write the files, and return when each landed."""
    texts, landed = {frame: table(STAGE.spectrum(frame)) for frame in frames}, {}
    began = time.time()
    for frame in frames:
        time.sleep(max(began + (frame + 1 - frames[0]) / rate - time.time(), 0))
        (folder / f"in/{frame}.csv").write_text(texts[frame])
        landed[frame] = time.time()
    return landed


def through_the_page(count: int, rate: float, waiting: int = 1) -> None:
    heads(*HEADS)
    with scratch() as folder, running(folder, waiting) as (address, tab, start):
        landed = feed(folder, range(waiting, count), rate)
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
    """Follow 10,000 frames, and compare the first cycle of heating with the last."""
    heads(*HEADS)
    tracker = rr.Tracker(STAGE.wavelength, STAGE.spectrum(0), bare=STAGE.bare(), baseline="MoS2")
    rows = []
    for frame in range(1, frames + 1):
        taken, state = timed(tracker.update, STAGE.spectrum(frame))
        rows.append((taken, ras(state.n + 1j * state.k, STAGE.truth(frame)), state.n_std.mean()))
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
        taken, state = timed(tracker.update, chamber.spectrum(frame), time=INTERVAL * frame)
        seconds.append(taken)
        errors += [abs(state.thickness - chamber.nm(frame))] * state.trusted
    row(
        f"{frames:,} frames of 1,024 pixels, of {'a known' if is_known else 'an unknown'} film that "
        f"grows from 0 to {chamber.nm(frames):.0f} nm",
        f"A frame: median {1e3 * np.median(seconds):.2f} ms, mean {1e3 * np.mean(seconds):.1f} ms, longest "
        f"{max(seconds):.1f} s. {len(errors):,} trusted, with a median error of {np.median(errors):.2f} nm",
    )


def page() -> None:
    """Time files on their way to the painted page, at 3 and at 100 a second."""
    through_the_page(60, 3)
    through_the_page(1000, 100)


def backlog() -> None:
    """Time the same, in a folder that already holds 10,000 files."""
    through_the_page(10_500, 100, waiting=10_000)


def growth() -> None:
    """Time the frames of a known and of an unknown film that grows."""
    heads(*HEADS)
    growing_film(is_known=True)
    growing_film(is_known=False)


def app() -> None:
    """Time `reflectornn app`, from the command to a result in the page."""
    heads(*HEADS)
    marks: dict[str, float] = {}
    with scratch() as folder, chromium() as tab:

        def press(name: str) -> None:
            tab.get_by_role("button", name=name, exact=True).click()

        def run(what: str) -> None:
            with tab.expect_event("framenavigated", timeout=60_000):
                press("Run")
            tab.get_by_text("5 of 5 trusted").wait_for()
            tab.frame_locator("iframe").get_by_text("140 C").first.wait_for()
            marks[what] = time.perf_counter()

        Heating.of(5, seed=50).files(folder)
        (folder / "experiment.toml").write_text(
            f'series = "series.csv"\nbare = "bare.csv"\nbaseline = "{FILM}"\n'
        )
        began = time.perf_counter()
        with serving(folder, "app") as address:
            tab.goto(address)
            tab.wait_for_function("!document.body.inert")
            marks["the page is ready"] = time.perf_counter()
            press("Open…")
            tab.get_by_role("radio", name="experiment.toml").check()
            press("Open")
            tab.wait_for_function("window.Bokeh?.documents[0]?.get_model_by_name('lines').data.y.length")
            marks["the opened files are drawn"] = time.perf_counter()
            run("Run has shown its result")
            run("a second Run has shown its own")
    steps = np.diff([began, *marks.values()])
    row(
        "`reflectornn app`, 5 x 400, hidden, with no pause between clicks",
        "From the command: "
        + "; then ".join(f"{x:.1f} s until {name}" for name, x in zip(marks, steps, strict=True)),
    )


if __name__ == "__main__":
    main(__doc__, [page, app, growth], [long_run, backlog])
