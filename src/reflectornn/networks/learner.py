"""Runs one stage of training under Lightning, on any devices, and resumes it from its checkpoint."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, RichProgressBar
from torch import Tensor, nn

from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.networks.feeds import Batch, Feed

CHECKPOINT_SECONDS = 20
CURVE_POINTS, FEWEST_STEPS_APART = 200, 20
CURVE_COLUMNS = ("step", "samples", "seconds", "rate", "loss", "ras", "validation_loss", "validation_ras")
STEPS_BEFORE_CAPTURE = 3


@dataclass(frozen=True)
class Machine:
    """These settings say how to compute. They may change when a run resumes."""

    devices: int = 1
    bf16: bool = False
    compiled: bool = False
    quiet: bool = False


@dataclass(frozen=True)
class Stage:
    name: str
    module: nn.Module  # from a batch to the loss and each sample's 1 - RAS
    feed: Feed
    optimisers: Callable[[bool], list[torch.optim.Optimizer]]  # told whether a GPU will replay their step
    rate: Callable[[float, int], float]  # the share of the full learning rate, by progress and step
    steps: int
    seconds: float
    clip: float | None = None  # the gradient's largest norm
    same_shapes: bool = False  # whether all batches are shaped alike
    norms_settle: float = 0.0  # the progress after which batch norm keeps its statistics


@dataclass
class Record:
    """Records how far a stage of training has come."""

    steps: int = 0
    seconds: float = 0.0
    curves: tuple[tuple[float, ...], ...] = ()  # rows of CURVE_COLUMNS

    def columns(self) -> dict[str, tuple[float, ...]]:
        return dict(zip(CURVE_COLUMNS, zip(*self.curves, strict=True), strict=True))


class Learner(lightning.LightningModule):
    def __init__(self, stage: Stage, held_out: Batch, checkpoint: Path) -> None:
        super().__init__()
        self.automatic_optimization = False  # two optimisers may share one backward pass
        self.stage, self.module, self.held_out, self.checkpoint = stage, stage.module, held_out, checkpoint
        self.record, self._random_state = Record(), torch.get_rng_state()
        self._replay: _Replay | None = None

    @property
    def progress(self) -> float:
        return max(self.record.steps / self.stage.steps, self.record.seconds / self.stage.seconds)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        if self.stage.same_shapes and self.device.type == "cuda" and self.trainer.world_size == 1:
            self._replay = _Replay(self._learn)
        optimisers = self.stage.optimisers(self._replay is not None)
        self._full_rates = [optimiser.defaults["lr"] for optimiser in optimisers]
        return optimisers

    def on_train_start(self) -> None:
        torch.set_rng_state(self._random_state)
        if self.global_rank:
            torch.manual_seed(self.record.steps * self.trainer.world_size + self.global_rank)
        for optimiser in self.trainer.optimizers:
            group = optimiser.param_groups[0]
            if "capturable" in group:  # a checkpoint brings the settings of the machine that wrote it
                group["capturable"] = self._replay is not None
            group["lr"] = torch.zeros((), device=self.device) if self._replay else 0.0
        self._set_modes()
        self._began, self._due = time.monotonic() - self.record.seconds, 0.0

    def training_step(self, batch: Batch, _: int) -> None:
        record, share = self.record, self.stage.rate(self.progress, self.record.steps)
        for optimiser, rate in zip(self.trainer.optimizers, self._full_rates, strict=True):
            if self._replay:
                optimiser.param_groups[0]["lr"].fill_(rate * share)
            else:
                optimiser.param_groups[0]["lr"] = rate * share
        loss, relative = (self._replay or self._learn)(batch)
        before = self.progress
        # All devices go by one clock, so that they save and stop together.
        record.steps += 1
        record.seconds = self.trainer.strategy.broadcast(time.monotonic() - self._began)
        if before < self.stage.norms_settle <= self.progress:
            self._set_modes()
            self._replay = self._replay and _Replay(self._learn)
        crossed = int(before * CURVE_POINTS) < int(self.progress * CURVE_POINTS)
        last_point = record.curves[-1][0] if record.curves else -FEWEST_STEPS_APART
        if self.progress >= 1 or (crossed and record.steps - last_point >= FEWEST_STEPS_APART):
            self._add_point(self._full_rates[0] * share, loss, relative)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        # Lightning's ModelCheckpoint does not save by the clock under manual optimisation.
        if self.record.seconds >= self._due or self.progress >= 1:
            if self.trainer.is_global_zero:
                with replacing(self.checkpoint) as partial:
                    self.trainer.save_checkpoint(partial, weights_only=False)  # with the optimisers' state
            else:
                self.trainer.save_checkpoint(self.checkpoint, weights_only=False)  # only waits for the first
            self._due = self.record.seconds + CHECKPOINT_SECONDS

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(record=vars(self.record), random_state=torch.get_rng_state(), loops=None)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.record, self._random_state = Record(**checkpoint["record"]), checkpoint["random_state"]

    def _set_modes(self) -> None:
        self.module.train()
        for layer in self.module.modules():
            if isinstance(layer, nn.BatchNorm1d):
                layer.train(self.progress < self.stage.norms_settle)

    def _learn(self, batch: Batch) -> tuple[Tensor, Tensor]:
        loss, relative = self.module(batch)
        self.zero_grad()
        with torch.autocast(self.device.type, enabled=False):
            self.manual_backward(loss)
            if self.stage.clip:
                nn.utils.clip_grad_norm_(self.parameters(), self.stage.clip)
            for optimiser in self.trainer.optimizers:
                optimiser.step()
        return loss.detach(), relative

    def _add_point(self, rate: float, loss: Tensor, relative: Tensor) -> None:
        if not loss.isfinite():
            raise InputError(
                f"Training diverged by step {self.record.steps}. Start again, in a new folder, with a lower "
                "rate or narrower ranges."
            )
        self.module.eval()
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            held_loss, held = self.module({name: x.to(self.device) for name, x in self.held_out.items()})
        self._set_modes()
        record, scores = self.record, (loss, 1 - relative.median(), held_loss, 1 - held.median())
        samples = record.steps * self.stage.feed.size
        record.curves += ((record.steps, samples, record.seconds, rate, *map(float, scores)),)
        self.log("validation RAS", record.curves[-1][-1], prog_bar=True)


class _Replay:
    """Records a step as a CUDA graph. A GPU runs these small kernels faster than Python can start them."""

    def __init__(self, step: Callable[[Batch], tuple[Tensor, Tensor]]) -> None:
        self._step, self._calls, self._graph = step, 0, torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        self._calls += 1
        if self._calls <= STEPS_BEFORE_CAPTURE:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                answer = self._step(batch)
            torch.cuda.synchronize()
            return answer
        if self._calls == STEPS_BEFORE_CAPTURE + 1:
            self._batch = {name: values.clone() for name, values in batch.items()}
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._answer = self._step(self._batch)
        for name, values in batch.items():
            self._batch[name].copy_(values)
        self._graph.replay()
        return self._answer


@dataclass
class _Remaining:
    """Yields the batches that a learner has not yet seen."""

    learner: Learner

    def __len__(self) -> int:
        return self.learner.stage.steps - self.learner.record.steps

    def __iter__(self) -> Iterator[Batch]:
        learner, stage = self.learner, self.learner.stage
        numbers = range(learner.record.steps, stage.steps)
        for batch in stage.feed.batches(
            numbers, learner.global_rank, learner.trainer.world_size, learner.device
        ):
            if learner.progress >= 1:
                return
            yield batch


def run_stage(stage: Stage, held_out: Batch, checkpoint: Path, machine: Machine) -> Record:
    """Trains `stage.module` in place to the end of the stage, from the checkpoint if there is one."""
    learner = Learner(stage, held_out, checkpoint)
    if checkpoint.exists():
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        learner.load_state_dict(saved["state_dict"])
        learner.on_load_checkpoint(saved)
        if learner.progress >= 1:
            return learner.record
        print(f"Resuming from {checkpoint}, at step {learner.record.steps}", flush=True)
    if machine.compiled:
        stage.module.compile(dynamic=False)
    bar: list[Callback] = [] if machine.quiet else [RichProgressBar()]
    trainer = lightning.Trainer(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",  # left to itself, it takes Apple's MPS
        devices=machine.devices,
        max_epochs=1,
        precision="bf16-mixed" if machine.bf16 else "32-true",
        callbacks=bar,
        logger=False,
        benchmark=stage.same_shapes,
        enable_progress_bar=not machine.quiet,
        enable_model_summary=False,
        enable_checkpointing=False,
    )
    resume_from = checkpoint if checkpoint.exists() else None
    trainer.fit(learner, _Remaining(learner), ckpt_path=resume_from, weights_only=True)
    return learner.record
