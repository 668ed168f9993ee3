import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
for library in ("OMP", "OPENBLAS"):  # each core already has a worker
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# An idle worker takes the end of the other's queue, and would build these modules' fixtures again.
FIRST = ("test_study", "test_training", "test_maps", "test_docs")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in FIRST)


def pytest_collection_finish():
    """The imported libraries hold many objects, which each full collection walks through."""
    gc.set_threshold(10_000)


@pytest.fixture
def unrendered(monkeypatch):
    """For tests that look at no picture. Figures are still drawn, but not laid out or turned into pixels."""

    def savefig(figure, target, **_):
        (target.write_bytes if isinstance(target, Path) else target.write)(os.urandom(16))

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", savefig)
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
    monkeypatch.setattr("reflectornn.output.layout.OnePassLayout.execute", lambda *_: None)
