"""Defines each preset's stages of training: what learns, from which samples, and with which optimiser."""

import math

import torch
from torch import nn

from reflectornn.networks.batches import FreshBatches
from reflectornn.networks.feeds import FreshFeed, StoredFeed
from reflectornn.networks.learner import Stage
from reflectornn.networks.muon import Muon
from reflectornn.networks.paper_model import PaperModel
from reflectornn.networks.settings import PAPER_EPOCHS, Settings
from reflectornn.networks.shards import Shards
from reflectornn.networks.shipped_model import Block, ShippedModel

ADAM_OVER_MUON = 2 / 3
WARMING_STEPS, COOLING_SHARE = 200, 0.7
PRETRAINING_BATCH, PRETRAINING_RATE = 64, 1.5e-3
PRETRAINING_SHARE = 0.12  # of the minutes, at most
NORMS_SETTLE = 0.1  # a batch's own statistics are noise that no decoder can undo: it would cap RAS near 0.99


def shipped_stage(model: ShippedModel, settings: Settings) -> Stage:
    schedule = settings.schedule
    assert schedule.steps is not None

    def optimisers(_: bool) -> list[torch.optim.Optimizer]:
        inner = [module for module in model.modules() if isinstance(module, Block | nn.GRUCell)]
        matrices = [weight for module in inner for weight in module.parameters() if weight.ndim == 2]
        rest = [weight for weight in model.parameters() if all(weight is not other for other in matrices)]
        return [
            Muon(matrices, schedule.rate, weight_decay=0.03),
            torch.optim.AdamW(rest, ADAM_OVER_MUON * schedule.rate, (0.9, 0.98), weight_decay=0, fused=True),
        ]

    feed = FreshFeed(FreshBatches(settings.mixture, settings.wavelength, schedule.seed, schedule.batch))
    return Stage("network", model, feed, optimisers, _warm_then_cool, schedule.steps, _seconds(settings), 1.0)


def autoencoder_stage(model: PaperModel, settings: Settings, shards: Shards) -> Stage:
    schedule, feed = settings.schedule, StoredFeed(shards, PRETRAINING_BATCH)
    assert schedule.pretraining_epochs and schedule.epochs
    steps = min(schedule.pretraining_epochs, 4 * schedule.epochs) * feed.steps_an_epoch
    return Stage(
        "autoencoders",
        model.autoencoders,
        feed,
        lambda replayed: _adam(model.autoencoders, PRETRAINING_RATE, replayed, memory=0.95),
        _warm_then_cool,
        min(steps, schedule.steps or steps),
        PRETRAINING_SHARE * _seconds(settings),
        same_shapes=True,
        norms_settle=NORMS_SETTLE,
    )


def core_stage(model: PaperModel, settings: Settings, shards: Shards, seconds_spent: float) -> Stage:
    schedule, feed = settings.schedule, StoredFeed(shards, settings.schedule.batch)
    decay = schedule.decay
    assert schedule.epochs and decay
    steps = schedule.epochs * feed.steps_an_epoch
    model.autoencoders.requires_grad_(False)

    def rate(progress: float, _: int) -> float:
        """Decay the rate after each of the paper's epochs. A shorter run takes the same steps, sooner."""
        return decay ** math.floor(PAPER_EPOCHS * progress + 1e-9)

    return Stage(
        "network",
        model,
        feed,
        lambda replayed: _adam(model.core, schedule.rate, replayed),
        rate,
        min(steps, schedule.steps or steps),
        max(_seconds(settings) - seconds_spent, 1e-3),
        same_shapes=True,
    )


def _adam(
    module: nn.Module, rate: float, replayed: bool, memory: float = 0.999
) -> list[torch.optim.Optimizer]:
    return [torch.optim.Adam(module.parameters(), rate, (0.9, memory), fused=True, capturable=replayed)]


def _warm_then_cool(progress: float, step: int) -> float:
    warming = max((step + 1) / WARMING_STEPS, 10 * progress)
    return min(warming, 1, (1 - progress) / COOLING_SHARE)


def _seconds(settings: Settings) -> float:
    return 60 * (settings.schedule.minutes or math.inf)
