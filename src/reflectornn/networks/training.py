"""Trains the network on fresh simulated samples, and resumes from its last checkpoint."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, RichProgressBar
from lightning.pytorch.loggers import CSVLogger
from torch import Tensor

from reflectornn.errors import InputError
from reflectornn.networks.batches import draw_batch
from reflectornn.networks.model import Block, Encoder, Step

WIDTH, ENCODER_BLOCKS, STEP_BLOCKS = 96, 6, 3
MUON_RATE, ADAM_RATE = 3e-3, 2e-3
CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    seed: int


class Learner(lightning.LightningModule):
    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.automatic_optimization = False  # two optimisers share one backward pass
        self.schedule = schedule
        self.encoder, self.step = Encoder(WIDTH, ENCODER_BLOCKS), Step(WIDTH, STEP_BLOCKS)
        self.steps_done = 0

    def errors(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The error of n and k, its predicted log size, and the errors of mirror and root thickness."""
        nk, spectra, seen = batch["nk"], batch["reflectance"], batch["seen"]
        context, mirror, root_nm = self.encoder(nk[:, 0], spectra[:, 0], batch["bare"], seen)
        change, log_error, _ = self.step(
            spectra[:, 1:], spectra[:, 0], seen, context, torch.zeros_like(context)
        )
        return (
            nk[:, :1] + change - nk[:, 1:],
            log_error,
            mirror - batch["mirror"],
            root_nm - batch["thickness"].sqrt(),
        )

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The loss, and each sample's relative error 1 - RAS."""
        (error, log_error, mirror_error, thickness_error), seen = self.errors(batch), batch["seen"]

        def mean(values: Tensor) -> Tensor:
            return (values.flatten(1, -2).mean(1) * seen).sum(1) / seen.sum(1)

        relative = (mean(error**2) + 1e-8).sqrt() / mean(batch["nk"][:, 1:])
        surprise = mean(error.detach().abs() * torch.exp(-log_error) + log_error)  # Laplace likelihood
        calibration = mean(mirror_error.abs()) + 0.1 * thickness_error.abs()
        # The root keeps the few hopeless samples from drowning the many that can be made precise.
        loss = 0.3 * (relative + 0.01).sqrt() + 0.15 * calibration + 0.01 * surprise
        return loss.mean(), relative.detach()

    def training_step(self, batch: dict[str, Tensor], _: int) -> None:
        loss, relative = self(batch)
        self.zero_grad()
        self.manual_backward(loss)
        torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        warming = (self.steps_done + 1) / min(200, self.schedule.steps / 10)
        cooling = (1 - self.steps_done / self.schedule.steps) / 0.7
        optimisers: Any = self.optimizers()
        for optimiser, rate in zip(optimisers, (MUON_RATE, ADAM_RATE), strict=True):
            optimiser.param_groups[0]["lr"] = rate * min(warming, 1, cooling)
            optimiser.step()
        self.steps_done += 1
        self.log("ras", 1 - relative.median(), prog_bar=True)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        inner = [module for module in self.modules() if isinstance(module, Block | torch.nn.GRUCell)]
        matrices = [weight for module in inner for weight in module.parameters() if weight.ndim == 2]
        rest = [weight for weight in self.parameters() if all(weight is not other for other in matrices)]
        return [
            torch.optim.Muon(matrices, MUON_RATE, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, ADAM_RATE, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
        ]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(schedule=asdict(self.schedule), steps_done=self.steps_done)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["schedule"] != asdict(self.schedule):
            raise InputError(
                f"This folder holds a run with other settings, {checkpoint['schedule']}. "
                "Repeat them to resume it, or choose another folder."
            )
        self.steps_done = checkpoint["steps_done"]


@dataclass
class Batches:
    """The batches that a learner has yet to see."""

    learner: Learner

    def __len__(self) -> int:
        return self.learner.schedule.steps

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        schedule = self.learner.schedule
        for number in range(self.learner.steps_done, schedule.steps):
            batch = draw_batch(schedule.seed, number, schedule.batch)
            yield {name: torch.from_numpy(values) for name, values in batch.items()}


class Saver(Callback):
    """Saves by the clock, which Lightning's ModelCheckpoint does not do under manual optimisation."""

    def __init__(self, path: Path) -> None:
        self.path, self.due = path, 0.0

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any, **__: Any) -> None:
        if time.monotonic() >= self.due:
            self.save(trainer)

    def save(self, trainer: lightning.Trainer) -> None:
        partial = self.path.with_suffix(".partial")
        trainer.save_checkpoint(partial, weights_only=False)  # with the optimisers' state
        partial.replace(self.path)
        self.due = time.monotonic() + CHECKPOINT_SECONDS


def fit(folder: Path, schedule: Schedule, *, bf16: bool, compiled: bool) -> Learner:
    """Train to the end of the schedule, from the checkpoint in `folder` if there is one."""
    torch.manual_seed(schedule.seed)
    learner = Learner(schedule)
    if compiled:
        learner.compile(dynamic=False)
    saver = Saver(folder / "checkpoint.ckpt")
    trainer = lightning.Trainer(
        devices=1,
        max_epochs=1,
        precision="bf16-mixed" if bf16 else "32-true",
        callbacks=[saver, RichProgressBar()],
        logger=CSVLogger(folder, "curves"),
        log_every_n_steps=min(20, schedule.steps),
        enable_model_summary=False,
        enable_checkpointing=False,
    )
    resume_from = saver.path if saver.path.exists() else None
    if resume_from:
        print(f"Resuming from {resume_from}")
    trainer.fit(learner, Batches(learner), ckpt_path=resume_from, weights_only=True)
    saver.save(trainer)
    return learner
