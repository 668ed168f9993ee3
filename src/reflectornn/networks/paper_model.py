"""Defines the published ReflectoRNN and its comparisons: frozen autoencoders around a sequence core."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reflectornn.networks.autoencoders import PIXELS, Autoencoders, full_precision
from reflectornn.networks.cores import CORES, Core
from reflectornn.networks.feeds import Batch
from reflectornn.networks.settings import Architecture
from reflectornn.networks.trainable import Graph, Trainable

CLUES = 4


class PaperModel(Trainable):
    error_law: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.autoencoders = Autoencoders(architecture)
        self.core: Core = CORES[architecture.core](architecture, self.autoencoders.latent)
        self.register_buffer("error_law", torch.zeros(CLUES, 2))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        truth = batch["nk"][:, 1:]
        squares = ((self._index(batch) - truth) ** 2).mean((1, 2, 3))
        return squares.mean(), squares.detach().sqrt() / truth.mean((1, 2, 3))

    def predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nk, spectra = self._index(batch), batch["reflectance"]
        return nk, self.log_error(nk, batch["nk"][:, 0], spectra[:, 1:], spectra[:, 0])

    def log_error(self, nk: Tensor, baseline: Tensor, spectra: Tensor, first: Tensor) -> Tensor:
        return (_clues(nk, baseline, spectra, first) @ self.error_law)[..., None].expand_as(nk)

    @torch.no_grad()
    def learn_errors(self, batch: Batch) -> None:
        """Fit the error bands, which the paper lacks, as a power law in `_clues`. No answer changes."""
        nk, spectra = self._index(batch), batch["reflectance"]
        clues = _clues(nk, batch["nk"][:, 0], spectra[:, 1:], spectra[:, 0]).flatten(0, 1)
        errors = _log_rms(nk - batch["nk"][:, 1:]).flatten(0, 1)
        self.error_law.copy_(torch.linalg.pinv(clues) @ errors)

    def graphs(self) -> tuple[Graph, Graph]:
        start, curve = _Start(self), (1, PIXELS)
        baseline = {"nk": (1, 2, PIXELS), "first": curve, "bare": curve}
        memory = tuple(start(*map(torch.ones, baseline.values())).shape)
        inputs = {"spectra": (1, 1, PIXELS), **baseline, "memory": memory}
        return Graph(start, baseline, ("memory",)), Graph(
            _Step(self), inputs, ("change", "log_error", "memory")
        )

    def _index(self, batch: Batch) -> Tensor:
        coders = self.autoencoders
        with full_precision(batch):
            latents = coders.encode_reflectance(batch["reflectance"], batch["bare"])
            index = coders.encode_index(batch["nk"][:, 0])
        answers = self.core(latents[:, 1:], self.core.start(index, latents[:, 0]))[0]
        with full_precision(batch):
            return coders.decode_index(answers.float())


class _Half(nn.Module):
    def __init__(self, model: PaperModel) -> None:
        super().__init__()
        self.model = model


class _Start(_Half):
    def forward(self, nk: Tensor, first: Tensor, bare: Tensor) -> Tensor:
        coders, core = self.model.autoencoders, self.model.core
        memory = core.start(coders.encode_index(nk), coders.encode_reflectance(first[:, None], bare)[:, 0])
        return functional.pad(memory, (0, 0, 0, core.spare_slots))


class _Step(_Half):
    def forward(
        self, spectra: Tensor, nk: Tensor, first: Tensor, bare: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        coders = self.model.autoencoders
        latents, memory = self.model.core(coders.encode_reflectance(spectra, bare), memory)
        index = coders.decode_index(latents)
        return index - nk[:, None], self.model.log_error(index, nk, spectra, first), memory.clone()


def _clues(nk: Tensor, baseline: Tensor, spectra: Tensor, first: Tensor) -> Tensor:
    """Return a constant and the log rms of n and k's change, the spectrum's, and the baseline's variation."""
    ratio = (spectra.clamp(min=0) + 0.01).log() - (first[:, None].clamp(min=0) + 0.01).log()
    change = _log_rms((nk - baseline[:, None]).flatten(2))
    relief = _log_rms((baseline - baseline.mean(-1, True)).flatten(1))[:, None].expand_as(change)
    return torch.stack([torch.ones_like(change), change, _log_rms(ratio - ratio.mean(-1, True)), relief], -1)


def _log_rms(values: Tensor) -> Tensor:
    return ((values**2).mean(-1) + 1e-6).log() / 2
