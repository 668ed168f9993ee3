import pytest
import torch
from torch import nn

import reflectornn as rr
from reflectornn.networks.batches import as_batch
from reflectornn.networks.feeds import as_tensors
from reflectornn.networks.paper_model import PaperModel
from reflectornn.networks.settings import Architecture, make_settings, read_table
from reflectornn.networks.weights import build, load_weights
from reflectornn.simulation.samples import draw_samples
from reflectornn.study.paper import COMPARISONS


def batch(count=3, states=5):
    return as_tensors(as_batch(draw_samples(2, count, states=states)))


def small(**changes):
    """A model whose every weight matters, as after training."""
    torch.manual_seed(0)
    model = PaperModel(Architecture(**{"latent": 32, "layers": 2, **changes})).eval()
    for weight in model.core.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    return model.requires_grad_(False)


def test_the_preset_is_the_published_model():
    settings = make_settings({"preset": "paper"})
    model, schedule = build(settings), settings.schedule
    assert (schedule.samples, schedule.validation, schedule.epochs) == (800_000, 50_000, 200)
    assert (schedule.batch, schedule.rate, schedule.decay) == (512, 1e-3, 0.98)
    for half in (model.core.encoder, model.core.decoder):
        assert (type(half), half.num_layers, half.hidden_size, half.dropout) == (nn.GRU, 5, 448, 0.1)
    assert sum(weight.numel() for weight in model.core.parameters()) > 10e6
    coders = model.autoencoders
    for path in (coders.index_encoder, coders.film_path, coders.bare_path):
        assert [x.stride for x in path if isinstance(x, nn.Conv1d)] == [(2,)] * 6
        assert isinstance(path[1], nn.BatchNorm1d)
    assert sum(isinstance(x, nn.ConvTranspose1d) for x in coders.index_decoder) == 6
    assert coders.encode_index(torch.ones(3, 2, 400)).shape == (3, 448)


@pytest.mark.parametrize("name", COMPARISONS)
def test_each_comparison_gives_the_same_a_state_at_a_time(name):
    model, data = small(**COMPARISONS[name].model), batch(1, states=9)
    start, step = model.graphs()
    fixed = data["nk"][:, 0], data["reflectance"][:, 0], data["bare"]
    memory, expected = start.module(*fixed), model.predict(data)[0]
    for state in range(1, 9):
        change, _, memory = step.module(data["reflectance"][:, state : state + 1], *fixed, memory)
        torch.testing.assert_close(fixed[0] + change[:, 0], expected[:, state - 1], atol=2e-4, rtol=0)


@pytest.mark.parametrize(
    ("changes", "sees_baseline", "remembers"),
    [
        ({}, True, True),
        ({"core": "lstm"}, True, True),
        ({"core": "transformer"}, True, True),
        ({"decoder_only": True}, False, True),
        ({"core": "ann"}, True, False),
    ],
)
def test_what_each_core_can_see(changes, sees_baseline, remembers):
    model, data = small(**changes), batch()

    def moved_by(name, state):
        other = {**data, name: data[name].clone()}
        other[name][:, state] *= 1.5
        return [
            bool(x) for x in (model.predict(other)[0] - model.predict(data)[0]).abs().amax((0, 2, 3)) > 1e-7
        ]

    assert moved_by("nk", 0) == [sees_baseline] * 4
    assert moved_by("reflectance", 2) == [False, True, remembers, remembers]
    assert not any(moved_by("nk", 2)), "the answer leaks in"


@pytest.mark.parametrize("kind", ["cnn", "dense"])
def test_standardising_the_latents_leaves_what_is_rebuilt_alone(kind):
    coders, data = small(autoencoder=kind).autoencoders, batch(100)
    before = coders.rebuild(data, -1)
    coders.standardise(data)
    torch.testing.assert_close(coders.rebuild(data, -1), before, atol=1e-3, rtol=0)
    assert coders.encode_index(data["nk"][:, -1]).std().item() == pytest.approx(0.25, rel=0.02)


def test_recipes_follow_the_window_unless_they_are_set():
    table = {"preset": "paper", "wavelength_nm": [800, 1598], "recipe": {"film_nm": [5, 20]}}
    recipe = make_settings(table).mixture[0].recipe
    assert (*recipe.centre_ev, *recipe.layer_nm, *recipe.film_nm) == pytest.approx((0.8, 2, 20, 1000, 5, 20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[model]\nlayer = 3", "no model.layer. Did you mean layers"),
        ("epochs = 3", r"belongs under \[schedule\]"),
        ("schedule = 3", "must be a section"),
        ("preset = 'papr'", "preset"),
        ("[schedule]\nepochs = 3", "belongs to the preset 'paper'"),
        ("preset = 'paper'\n[model]\ncore = 'rnn'", "model.core"),
        ("preset = 'paper'\n[model]\nlatent = 100", "multiple of 8"),
        ("[recipe]\nfilm_nm = [9, 3]", "film_nm must lie .* lower end first"),
        ("[recipe]\nfilm_nm = 9", "film_nm"),
        ("[recipe]\ndrude_share = 40", "drude_share must lie between 0 and 1"),
        ("[schedule]\nminutes = nan", "schedule.minutes"),
        ("wavelength_nm = [0.4, 0.8]", "wavelength_nm"),
        ("wavelength_nm = [800, 400]", "shortest"),
        ("preset = paper", "not a TOML file.*line 1"),
        ("preset = 'paper'\nstart_from = 'shipped'", "need its preset = 'shipped'"),
        ("start_from = 'absent.zip'", "absent.zip is not a model"),
    ],
)
def test_a_fault_in_the_settings_is_named(tmp_path, text, cause):
    (path := tmp_path / "settings.toml").write_text(text)
    with pytest.raises(rr.InputError, match=cause):
        settings = make_settings(read_table(path))
        load_weights(build(settings), settings)
