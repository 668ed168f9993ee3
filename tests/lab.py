"""For the tests of live runs: spectra that land in a folder, and a run that follows them."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import planted
from planted import STACK, WAVELENGTH

import reflectornn as rr

SAMPLE = {"stack": STACK, "na": 0, "baseline": rr.Material(WAVELENGTH, planted.film(0), "planted")}


def truth(frame):
    return planted.film(frame / 40)


@cache
def spectrum(frame):
    return rr.reflectance(WAVELENGTH, STACK, truth(frame)) + np.random.default_rng(frame).normal(
        0, 0.001, 240
    )


def text(frame):
    return "nm,R\n" + "".join(f"{x:.6f},{y:.10f}\n" for x, y in zip(WAVELENGTH, spectrum(frame), strict=True))


def frames_in(values):
    """Which frame each row is."""
    known = np.array([spectrum(frame) for frame in range(200)])
    apart = abs(values[:, None] - known).max(-1)
    assert apart.min(1).max() < 1e-6
    return apart.argmin(1).tolist()


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def watching(source, output, **options):
    """A run in a thread, which is finished as if by Ctrl-C when the block ends."""
    run, stop = SimpleNamespace(news=[], result=None), threading.Event()

    def work():
        run.result = rr.watch(
            source, output, stop=stop, tell=run.news.append, **{"page": False, **SAMPLE, **options}
        )

    (thread := threading.Thread(target=work)).start()
    try:
        until(lambda: any("Recording" in line for line in run.news) or not thread.is_alive())
        yield run
    finally:
        stop.set()
        thread.join()


def command(folder, *words, before=""):
    code = f"{before}\nfrom reflectornn.cli import main; main()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, words)], cwd=folder, **pipes)
