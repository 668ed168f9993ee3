import json
import subprocess
import sys
import time
import zipfile

import numpy as np
import planted
import pytest
import torch

import reflectornn as rr
from reflectornn.networks.inference import SHIPPED, Network, Proposer
from reflectornn.networks.model import Encoder, Step
from reflectornn.simulation.samples import WAVELENGTH, draw_samples

STEPS = 24


def train(folder, steps=STEPS):
    words = ["train", "-o", folder, "--steps", str(steps), "--batch", "8", "--validation", "8"]
    return subprocess.Popen(
        [sys.executable, "-m", "reflectornn", *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def finish(process):
    return process.communicate(timeout=300)[0].decode(errors="replace"), process.returncode


def checkpoint(folder):
    return torch.load(folder / "checkpoint.ckpt", weights_only=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    said, code = finish(train(folder))
    assert code == 0, said
    assert f"{STEPS}/{STEPS}" in said
    return folder


def test_a_killed_run_resumes_to_the_same_weights(trained, tmp_path):
    with train(tmp_path) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.ckpt").exists():
            time.sleep(0.01)
        process.kill()
    assert 0 < checkpoint(tmp_path)["steps_done"] < STEPS
    assert "other settings" in finish(train(tmp_path, steps=STEPS + 1))[0]
    said, code = finish(train(tmp_path))
    assert code == 0, said
    assert "Resuming" in said
    torch.testing.assert_close(checkpoint(tmp_path)["state_dict"], checkpoint(trained)["state_dict"])


def test_the_exported_model_equals_the_trained_one_a_spectrum_at_a_time(trained):
    encoder, step, weights = Encoder(96, 6), Step(96, 3), checkpoint(trained)["state_dict"]
    torch.nn.ModuleDict({"encoder": encoder, "step": step}).load_state_dict(weights)
    sample = draw_samples(5, 1)
    baseline, seen = sample.nk[0, 0], torch.ones(1, 400)
    nk, spectra, bare = (
        torch.tensor(np.array(x)).float()
        for x in ([[baseline.real, baseline.imag]], sample.reflectance, sample.bare)
    )
    with torch.no_grad():
        context = encoder(nk, spectra[:, 0], bare, seen)[0]
        change = step(spectra[:, 1:], spectra[:, 0], seen, context, 0 * context)[0][0].numpy()

    proposer = Proposer(
        Network.load(trained / "model.zip"), WAVELENGTH, baseline, sample.reflectance[0, 0], sample.bare[0]
    )
    memory = None
    for spectrum, expected in zip(sample.reflectance[0, 1:], change, strict=True):
        index, _, memory = proposer.propose(spectrum, memory)
        assert index.real - baseline.real == pytest.approx(expected[0], abs=1e-5)
    assert abs(change).max() > 1e-3


def test_retrieve_uses_the_model_that_it_is_given(trained):
    run = planted.run()
    shipped, own = (
        rr.retrieve(planted.WAVELENGTH, run.spectra, method="network", model=x, **run.hidden)
        for x in (None, trained / "model.zip")
    )
    assert f"--steps {STEPS}" in own.settings["model"]
    assert planted.error(shipped, run.truth) < planted.error(own, run.truth) / 2


def test_the_shipped_weights_say_how_they_were_made():
    with zipfile.ZipFile(SHIPPED) as archive:
        about = json.loads(archive.read("about.json"))
        assert not any(
            b".py" in archive.read(name)[-20_000:] + archive.read(name)[:200_000]
            for name in archive.namelist()
        )
    assert about["command"].startswith(
        f"reflectornn train --steps {about['steps']} --batch {about['batch']} --seed {about['seed']}"
    )
    assert about["training_ranges"][0]["recipe"]["oscillators"] == [2, 6]
    assert SHIPPED.stat().st_size < 8e6
