"""ONNX Runtime tells nobody that it runs, and a computer on which it cannot load still retrieves."""

import os
import subprocess
import sys

import planted
import pytest

import reflectornn as rr
from reflectornn.networks import inference
from reflectornn.retrieval.summary import facts

IN_WORKERS = """
from reflectornn.workers import in_parallel

def load():
    from reflectornn.networks.inference import Network
    assert not Network.load().fault

if __name__ == "__main__":
    list(in_parallel(load, [(), ()]))
    import reflectornn.networks  # as all of training does before it imports PyTorch
    import onnxruntime
    load()
"""


def test_nothing_appears_in_the_home_folder(tmp_path):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "script.py").write_text(IN_WORKERS)
    # Only these, since the runtime keeps quiet of itself wherever a variable suggests a build server.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    homes = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"), str(home))
    subprocess.run([sys.executable, tmp_path / "script.py"], env=kept | homes, check=True)
    assert list(home.rglob("*")) == []


def test_the_event_tracing_of_windows_builds_is_turned_off_before_a_session_starts(monkeypatch):
    import onnxruntime

    calls = []
    for name in ("disable_telemetry_events", "InferenceSession"):
        monkeypatch.setattr(onnxruntime, name, lambda *_, name=name: calls.append(name))
    inference.Network.load(inference.SHIPPED)
    assert calls[:2] == ["disable_telemetry_events", "InferenceSession"]


@pytest.fixture(params=[ImportError, OSError])
def no_runtime(request, monkeypatch):
    class Broken:
        def find_spec(self, name, *_):
            if name == "onnxruntime":
                raise request.param("DLL load failed")

    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.setattr(sys, "meta_path", [Broken(), *sys.meta_path])
    for remembered in (inference._shipped, inference._say_once):
        remembered.cache_clear()
        request.addfinalizer(remembered.cache_clear)


def test_without_the_runtime_the_default_says_so_and_runs_as_physics(no_runtime, caplog):
    run = planted.run()
    result = rr.retrieve(planted.WAVELENGTH, run.spectra[:2], **run.stated)
    assert planted.error(result, run.truth[:2]) < 0.005
    assert dict(facts(result))["Method"].startswith("physics (the network cannot serve: ONNX Runtime cannot")
    assert rr.Tracker(planted.WAVELENGTH, run.spectra[0], **run.stated).latest.method == "physics"
    (said,) = caplog.messages
    assert "'physics'" in said and "DLL load failed" in said and "Visual C++" in said
    with pytest.raises(rr.InputError, match="'network' cannot run: ONNX Runtime cannot load"):
        rr.retrieve(planted.WAVELENGTH, run.spectra, method="network", **run.stated)
