"""What the benchmarks share: clocks, rows of a table, and runs that nothing was tuned to."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from threadpoolctl import threadpool_limits

import reflectornn as rr
from reflectornn.simulation.heating import heat
from reflectornn.simulation.instrument import measure

FILM = "WSe2:Zotev-o"  # in no test suite
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass(frozen=True)
class Heating:
    wavelength: np.ndarray
    truth: np.ndarray
    spectra: np.ndarray
    bare: np.ndarray
    nm: float
    oxide_nm: float

    @classmethod
    def of(cls, states: int, pixels: int = 400, seed: int = 0, na: float = 0.0) -> Heating:
        """From 20 to 140 C. Each seed has its own thicknesses and wavelengths, so that no cache helps."""
        rng, celsius = np.random.default_rng([99, seed]), np.linspace(20, 140, 9)
        wavelength, nm, oxide_nm = (
            np.linspace(400 + rng.random(), 799, pixels),
            *rng.uniform([8, 80], [55, 300]),
        )
        truth = CubicSpline(celsius, heat(rr.material(FILM), celsius, wavelength))(
            np.linspace(20, 140, states)
        )
        truth = truth.real + 1j * truth.imag.clip(0)
        stack = f"film {nm} / SiO2 {oxide_nm} / Si"
        measured = measure(np.vstack([rr.reflectance(wavelength, stack, x, na) for x in (truth, None)]), rng)
        return cls(wavelength, truth, measured[:-1], measured[-1], nm, oxide_nm)

    @property
    def hidden(self) -> dict:
        return {"bare": self.bare, "baseline": self.truth[0]}

    @property
    def stack(self) -> str:
        return f"film {self.nm:.0f} / SiO2 {self.oxide_nm:.0f} / Si"

    def retrieve(self, **options: object) -> rr.Result:
        return rr.retrieve(self.wavelength, self.spectra, **{**self.hidden, **options})


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heads(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    with threadpool_limits(1):
        if cores:
            os.sched_setaffinity(0, {min(cores)})
        yield
        if cores:
            os.sched_setaffinity(0, cores)


def command(*words: object) -> tuple[float, float]:
    """The seconds that it takes, and the megabytes of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # A new process, since a child's peak memory starts from that of its parent.
        report = (
            "import subprocess, sys; code = subprocess.call(sys.argv[2:])\n"
            "try: import resource; peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
            "except ImportError: peak = 'nan'\n"
            "open(sys.argv[1], 'w').write(str(peak)); sys.exit(code)"
        )
        own = [sys.executable, "-m", "reflectornn", *map(str, words)]
        subprocess.run([sys.executable, "-S", "-c", report, "peak", *own], cwd=folder, check=True, **quiet)
        taken = time.perf_counter() - start
        return taken, float(np.loadtxt(f"{folder}/peak")) / (1e6 if sys.platform == "darwin" else 1e3)
