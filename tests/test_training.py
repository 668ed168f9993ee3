import json
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import planted
import pytest
import torch
from lightning.pytorch.accelerators import MPSAccelerator

import reflectornn as rr
from reflectornn.cli import app
from reflectornn.networks import training
from reflectornn.networks.batches import as_batch
from reflectornn.networks.export import export
from reflectornn.networks.feeds import StoredFeed, as_tensors
from reflectornn.networks.inference import Network, Proposer
from reflectornn.networks.learner import Learner, Machine, Record
from reflectornn.networks.model_file import SHIPPED
from reflectornn.networks.muon import Muon
from reflectornn.networks.settings import make_settings
from reflectornn.networks.shards import Shards
from reflectornn.networks.weights import build, load_model
from reflectornn.simulation.recipes import PAPER
from reflectornn.simulation.samples import WAVELENGTH, draw_samples
from reflectornn.simulation.sets import draw_set

SMALL_PAPER_MODEL = """
preset = "paper"
[model]
latent = 32
layers = 2
[schedule]
samples = 256
batch = 16
pretraining_epochs = 12
validation = 16
"""
COMMAND = """
from reflectornn.cli import main
from reflectornn.networks import training

training.STANDARDISING_SAMPLES = 128
main()
"""


@pytest.fixture(scope="module", autouse=True)
def small_chunks():
    """A set is simulated a chunk at a time, however few of its samples are used."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reflectornn.simulation.sets.CHUNK", 16)
        yield


def words_for(folder, *words, settings=None):
    if settings is not None:
        (file := folder.with_suffix(".toml")).write_text(settings)
        words = (file, *words)
    return ["train", "-o", *map(str, (folder, *words))]


def checkpoint(folder, stage="network"):
    return torch.load(folder / f"{stage}.ckpt", weights_only=True)


def curves(folder, stage="network"):
    return np.genfromtxt(folder / "curves" / f"{stage}.csv", delimiter=",", names=True, ndmin=1)


@pytest.fixture(scope="module")
def fine_tuned(tmp_path_factory):
    manual = (Path(__file__).parents[1] / "docs" / "training.md").read_text("utf-8")
    settings = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    words = ("--minutes", 0.02, "--batch", 8, "--validation", 32)
    folder = tmp_path_factory.mktemp("trained") / "run"
    app(words_for(folder, *words, settings=settings), standalone_mode=False)
    return folder


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    """On two devices, for each of which Lightning starts the whole command."""
    folder = tmp_path_factory.mktemp("trained") / "paper"
    words = words_for(folder, "--epochs", 3, "--steps", 48, "--devices", 2, settings=SMALL_PAPER_MODEL)
    (script := folder.with_name("command.py")).write_text(COMMAND)
    done = subprocess.run([sys.executable, script, *words], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(b"the baseline unchanged scores") == 1
    return folder


@pytest.fixture(params=["fine_tuned", "papers"])
def trained(request):
    return request.getfixturevalue(request.param)


class Interrupted(Exception):
    pass


@pytest.mark.parametrize("table", [{}, tomllib.loads(SMALL_PAPER_MODEL)], ids=["shipped", "paper"])
def test_an_interrupted_run_resumes_to_the_same_weights(table, tmp_path, monkeypatch, capsys):
    def run(name, steps=4):
        settings = make_settings(table, steps=steps, batch=8, validation=8)
        training.train(settings, tmp_path / name, Machine(quiet=True))
        return tmp_path / name

    def interrupted(learner, *given):
        if (learner.stage.name, learner.record.steps) == ("network", 2):
            raise Interrupted
        step(learner, *given)

    monkeypatch.setattr(training, "STANDARDISING_SAMPLES", 64)
    # As on a Mac, where Lightning would by itself choose a device that the rest of training does not know.
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    whole, step = run("whole"), Learner.training_step
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Learner, "training_step", interrupted)
        run("resumed")
    assert 0 < checkpoint(tmp_path / "resumed")["record"]["steps"] <= 2
    with pytest.raises(rr.InputError, match="other settings"):
        run("resumed", 5)
    resumed = run("resumed")
    assert "Resuming" in capsys.readouterr().out
    torch.testing.assert_close(checkpoint(resumed)["state_dict"], checkpoint(whole)["state_dict"])
    assert curves(resumed)["validation_loss"] == pytest.approx(curves(whole)["validation_loss"], rel=1e-4)


def test_a_model_file_holds_the_trained_weights_whole(trained):
    weights = load_model(trained / "model.zip")[0].state_dict()
    saved = {name.removeprefix("module."): x for name, x in checkpoint(trained)["state_dict"].items()}
    saved.update({name: weights[name] for name in saved if name == "error_law"})  # fitted after training
    torch.testing.assert_close(weights, saved, rtol=0, atol=0)


def test_retrieve_uses_the_model_that_it_is_given(papers):
    sample = draw_samples(11, 1)
    truth, given = sample.nk[0], {"bare": sample.bare, "baseline": sample.nk[0, 0]}
    shipped, own, hybrid = (
        rr.retrieve(WAVELENGTH, sample.reflectance[0], method=method, model=model, **given)
        for method, model in (("network", None), ("network", papers / "model.zip"), ("hybrid", papers))
    )
    assert "--steps" in own.settings["model"]
    assert planted.error(shipped, truth) < planted.error(own, truth) / 2
    assert planted.cover(own, truth) > 0.8
    assert hybrid.method == "hybrid"
    assert planted.error(hybrid, truth) < 0.01


def test_the_papers_autoencoders_are_pretrained_and_then_frozen(papers):
    before, after = (checkpoint(papers, stage)["state_dict"] for stage in ("autoencoders", "network"))
    for name in ("index_encoder.0.weight", "film_path.1.running_mean", "index_decoder.3.weight"):
        assert torch.equal(before[f"module.{name}"], after[f"module.autoencoders.{name}"])
    learned = curves(papers, "autoencoders")["validation_loss"]
    assert learned[-1] < learned[0] / 2
    assert curves(papers)[-1]["samples"] == 3 * 256
    assert curves(papers)["rate"][[0, -1]] == pytest.approx([1e-3, 1e-3 * 0.98 ** (200 * 47 // 48)])
    assert (papers / "curves" / "curves.png").exists()
    assert not (papers / "samples").exists()


def test_fine_tuning_for_infrared_metals_starts_from_the_shipped_network(fine_tuned):
    about = Network.load(fine_tuned).about
    assert about["steps"] < 200
    assert about["training_ranges"][0]["recipe"]["drude_share"] == 1
    assert 1 - about["validation_median_ras"][0] < (1 - about["control_median_ras"][0]) / 2

    wavelength = np.linspace(900, 1600, 300)
    energy = 1239.841984 / wavelength
    truth = np.sqrt([6 - plasma**2 / (energy * (energy + 0.15j)) for plasma in (1.5, 1.55, 1.6)])
    spectra, bare = (rr.reflectance(wavelength, "film 60 / SiO2 400 / Si", film) for film in (truth, None))
    result = rr.retrieve(
        wavelength, spectra, bare=bare, baseline=truth[0], method="network", model=fine_tuned
    )
    assert planted.cover(result, truth) > 0.8


def test_a_model_file_runs_a_spectrum_at_a_time_as_it_was_trained(trained):
    check_a_spectrum_at_a_time(trained)


def test_so_does_the_shipped_one():
    check_a_spectrum_at_a_time(SHIPPED)


@pytest.mark.parametrize(
    "changes",
    [
        {"core": "transformer", "autoencoder": "dense"},
        {"core": "lstm", "decoder_only": True},
        {"core": "ann", "autoencoder": "none"},
    ],
)
def test_so_does_each_core(tmp_path, changes):
    settings = make_settings(
        {"preset": "paper", "model": {"latent": 32, "layers": 2, **changes}}, validation=8
    )
    torch.manual_seed(0)
    model = build(settings)
    for weight in model.core.parameters():
        weight.data += 0.15 * torch.randn_like(weight)
    export(model, settings, {"network": Record()}, tmp_path / "model.zip", "by a test")
    check_a_spectrum_at_a_time(tmp_path)


def check_a_spectrum_at_a_time(path):
    sample = draw_samples(5, 1)
    with torch.no_grad():
        expected = load_model(path)[0].predict(as_tensors(as_batch(sample)))[0][0].numpy()
    network = Network.load(path)
    proposer = Proposer(network, network.grid, sample.nk[0, 0], sample.reflectance[0, 0], sample.bare[0])
    memory = None
    for spectrum, nk in zip(sample.reflectance[0, 1:], expected, strict=True):
        index, _, memory = proposer.propose(spectrum, memory)
        assert index.real == pytest.approx(nk[0].clip(1e-3), abs=1e-4)
    assert np.ptp(expected, axis=0).max() > 1e-3


def test_an_epoch_shows_each_stored_sample_once_over_all_devices(tmp_path, monkeypatch):
    monkeypatch.setattr("reflectornn.networks.shards.SHARD", 8)
    monkeypatch.setattr("reflectornn.workers.core_count", lambda: 1)
    (shards := Shards(tmp_path, 100, 3, PAPER, WAVELENGTH)).complete()
    feed, cpu = StoredFeed(shards, 4), torch.device("cpu")

    def seen(numbers, rank=0, ranks=1):
        return torch.cat([x["nk"][:, 3, 1] for x in feed.batches(numbers, rank, ranks, cpu)]).sum(1).numpy()

    drawn = np.sort(np.concatenate([x.nk[:, 3].imag.sum(1) for x in draw_set("train", range(100), 3)]))
    assert np.sort(np.r_[seen(range(25), 0, 2), seen(range(25), 1, 2)]) == pytest.approx(drawn, rel=1e-3)
    assert not np.array_equal(seen(range(25)), seen(range(25, 50)))
    assert np.array_equal(seen(range(60))[4 * 31 :], seen(range(31, 60)))


def test_the_shipped_weights_say_how_they_were_made():
    with zipfile.ZipFile(SHIPPED) as archive:
        about = json.loads(archive.read("about.json"))
        assert not any(
            b".py" in archive.read(name)[-20_000:] + archive.read(name)[:200_000]
            for name in archive.namelist()
        )
    assert f"--batch {about['batch']} --seed {about['seed']}" in about["command"]
    minutes = round(about["stages"]["network"]["seconds"] / 60)
    assert f"--steps {about['steps']} " in about["command"] or f"--minutes {minutes:.1f} " in about["command"]
    assert about["training_ranges"][0]["recipe"]["oscillators"] == [2, 6]
    assert SHIPPED.stat().st_size < 8e6


def test_muon_takes_the_steps_of_pytorchs_own():
    torch.manual_seed(0)
    start, gradients = torch.randn(24, 10), torch.randn(3, 24, 10)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimisers = (
        Muon([ours], 0.1, 0.03),
        torch.optim.Muon([theirs], 0.1, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()
