"""Defines the paper's two autoencoders: one for n and k, and one with separate paths for R and R0."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from reflectornn.networks.feeds import Batch
from reflectornn.networks.settings import Architecture

PIXELS = 400
CHANNELS, LENGTHS = (16, 16, 32, 48, 64, 96), (200, 100, 50, 25, 13, 7)
TAPS, NORMALISED_LAYERS = 5, 2
DENSE_WIDTH = 640
WEIGHTED, MIRROR_GAIN = (nn.Conv1d, nn.ConvTranspose1d, nn.Linear), 0.6
LEAK = 0.9  # spectra are nearly a linear family, so a mild bend learns them fastest
INDEX_LEVEL, REFLECTANCE_LEVEL, REFLECTANCE_SPREAD = (3.0, 0.7), 0.3, 0.25
INDEX_LATENT, REFLECTANCE_LATENT = 0.25, 1.0  # their rms after pretraining; a GRU's state lies within 1
WEAKEST_DIRECTION = 1e-3  # of the strongest one's variance


def full_precision(batch: Batch) -> torch.autocast:
    """Turn bf16 off. It rounds a spectrum by more than the autoencoders' error, and is no faster here."""
    return torch.autocast(batch["bare"].device.type, enabled=False)


def _encoder(kind: str, curves: int, latent: int) -> nn.Sequential:
    """Build an encoder from (batch, curve, pixel) to (batch, latent)."""
    if kind == "none":
        return nn.Sequential(nn.Flatten())
    if kind == "dense":
        hidden = nn.Linear(curves * PIXELS, DENSE_WIDTH)
        return nn.Sequential(nn.Flatten(), hidden, nn.LeakyReLU(LEAK), nn.Linear(DENSE_WIDTH, latent))
    layers: list[nn.Module] = []
    for depth, (before, after) in enumerate(pairwise((curves, *CHANNELS))):
        layers.append(nn.Conv1d(before, after, TAPS, stride=2, padding=TAPS // 2))
        layers += [nn.BatchNorm1d(after)] * (depth < NORMALISED_LAYERS) + [nn.LeakyReLU(LEAK)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(CHANNELS[-1] * LENGTHS[-1], latent))


def _decoder(kind: str, latent: int) -> nn.Sequential:
    """Build a decoder from (batch, latent) to (batch, 2, pixel)."""
    curves = nn.Unflatten(1, (2, PIXELS))
    if kind == "none":
        return nn.Sequential(curves)
    if kind == "dense":
        hidden = nn.Linear(latent, DENSE_WIDTH)
        return nn.Sequential(hidden, nn.LeakyReLU(LEAK), nn.Linear(DENSE_WIDTH, 2 * PIXELS), curves)
    shape = (CHANNELS[-1], LENGTHS[-1])
    layers: list[nn.Module] = [nn.Linear(latent, shape[0] * shape[1]), nn.Unflatten(1, shape)]
    sizes = [(2, PIXELS), *zip(CHANNELS, LENGTHS, strict=True)]
    for (before, _), (after, length) in pairwise(reversed(sizes)):
        widen = nn.ConvTranspose1d(before, after, TAPS, 2, TAPS // 2, output_padding=1 - length % 2)
        layers += [nn.LeakyReLU(LEAK), widen]
    return nn.Sequential(*layers)


@torch.no_grad()
def _start_as_inverses(encoder: nn.Sequential, decoder: nn.Sequential) -> None:
    """Make the layers orthogonal and mirror each by its transpose where possible, so no signal is lost."""
    down, up = ([x for x in half if isinstance(x, WEIGHTED)] for half in (encoder, decoder))
    for layer, mirror in zip(down, reversed(up), strict=True):
        nn.init.orthogonal_(layer.weight)
        layer.weight /= layer.weight.flatten(1).norm(dim=1).mean()
        transposed = layer.weight.T if isinstance(layer, nn.Linear) else MIRROR_GAIN * layer.weight
        if transposed.shape == mirror.weight.shape:
            mirror.weight.copy_(transposed)


class Autoencoders(nn.Module):
    index_level: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        kind = architecture.autoencoder
        self.latent = latent = 2 * PIXELS if kind == "none" else architecture.latent
        self.index_encoder, self.index_decoder = _encoder(kind, 2, latent), _decoder(kind, latent)
        self.film_path, self.bare_path = _encoder(kind, 1, latent // 2), _encoder(kind, 1, latent // 2)
        self.reflectance_decoder = _decoder(kind, latent)
        self.register_buffer("index_level", torch.tensor(INDEX_LEVEL)[:, None], persistent=False)
        if kind == "cnn":
            _start_as_inverses(self.index_encoder, self.index_decoder)
            for path in (self.film_path, self.bare_path):
                _start_as_inverses(path, self.reflectance_decoder)

    def encode_index(self, nk: Tensor) -> Tensor:
        """Encode n and k from (batch, 2, pixel) to (batch, latent)."""
        return self.index_encoder(nk - self.index_level)

    def decode_index(self, latents: Tensor) -> Tensor:
        """Decode n and k from (batch, state, latent) to (batch, state, 2, pixel)."""
        curves = self.index_decoder(latents.flatten(0, 1)) + self.index_level
        return curves.unflatten(0, latents.shape[:2])

    def encode_reflectance(self, spectra: Tensor, bare: Tensor) -> Tensor:
        """Encode spectra (batch, state, pixel) and R0 (batch, pixel) to (batch, state, latent)."""
        film, without = (
            path((curves.reshape(-1, 1, PIXELS) - REFLECTANCE_LEVEL) / REFLECTANCE_SPREAD)
            for path, curves in ((self.film_path, spectra), (self.bare_path, bare))
        )
        film = film.unflatten(0, spectra.shape[:2])
        return torch.cat([film, without[:, None].expand_as(film)], -1)

    def rebuild(self, batch: Batch, state: int) -> list[tuple[Tensor, Tensor]]:
        """Return pairs of rebuilt and true curves, each (batch, 2, pixel): n and k, then R and R0."""
        nk, spectrum, bare = batch["nk"][:, state], batch["reflectance"][:, state], batch["bare"]
        rebuilt = self.reflectance_decoder(self.encode_reflectance(spectrum[:, None], bare)[:, 0])
        return [
            (self.decode_index(self.encode_index(nk)[:, None])[:, 0], nk),
            (REFLECTANCE_LEVEL + REFLECTANCE_SPREAD * rebuilt, torch.stack([spectrum, bare], 1)),
        ]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the loss and each sample's 1 - RAS.

        The two autoencoders share no weights, so each learns from its own MSE.
        """
        with full_precision(batch):
            pairs = self.rebuild(batch, state=-1)  # the last states vary the most
        errors = [((rebuilt - truth) ** 2).mean((1, 2)) for rebuilt, truth in pairs]
        relative = [
            x.detach().sqrt() / truth.mean((1, 2)) for x, (_, truth) in zip(errors, pairs, strict=True)
        ]
        return errors[0].mean() + errors[1].mean() / REFLECTANCE_SPREAD**2, (relative[0] + relative[1]) / 2

    @torch.no_grad()
    def standardise(self, batch: Batch) -> None:
        """Rescales the latents to suit a recurrent core. What the autoencoders rebuild stays the same."""
        self.eval()
        index = self.encode_index(batch["nk"][:, -1])
        film, bare = self.encode_reflectance(batch["reflectance"][:, -1:], batch["bare"])[:, 0].chunk(2, -1)
        half = self.latent // 2
        _rescale(index, self.index_encoder[-1], self.index_decoder[0], slice(None), INDEX_LATENT)
        _rescale(film, self.film_path[-1], self.reflectance_decoder[0], slice(half), REFLECTANCE_LATENT)
        _rescale(bare, self.bare_path[-1], self.reflectance_decoder[0], slice(half, None), REFLECTANCE_LATENT)


def _rescale(latents: Tensor, last: nn.Module, first: nn.Module, part: slice, size: float) -> None:
    """Folds a half whitening of `latents` into the layer that makes them, and its inverse into the next."""
    assert isinstance(last, nn.Linear) and isinstance(first, nn.Linear)
    centre = latents.mean(0)
    variance, directions = torch.linalg.eigh(latents.double().T.cov())
    gain = (variance + WEAKEST_DIRECTION * variance.max()) ** -0.25
    gain *= size / (gain**2 * variance).mean().sqrt()
    whiten, restore = ((directions * factor @ directions.T).float() for factor in (gain, 1 / gain))
    last.weight.copy_(whiten @ last.weight)
    last.bias.copy_(whiten @ (last.bias - centre))
    first.bias.add_(first.weight[:, part] @ centre)
    first.weight[:, part] = first.weight[:, part] @ restore
