"""The shipped ReflectoRNN uses attention across bands of the spectrum, and a GRU across states.

It has two halves so that it can run a spectrum at a time. `Encoder` reads the baseline once.
`Step` reads one spectrum and returns the change of n and k from the baseline.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reflectornn.networks.feeds import Batch
from reflectornn.networks.trainable import Graph, Trainable

PIXELS, BANDS, BAND = 400, 25, 16
WIDTH, HEADS, ENCODER_BLOCKS, STEP_BLOCKS = 96, 4, 6, 3
DARK = 0.01  # added to R before a logarithm, so that noise at a reflectance minimum stays tame


class Block(nn.Module):
    """Applies attention across all bands, then a gated three-tap convolution over neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width * 4 // 3
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.query_key_value = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.taps = nn.Linear(3 * width, 2 * hidden)
        self.merge = nn.Linear(hidden, width)
        for last in (self.mix, self.merge):
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, bands: Tensor) -> Tensor:
        triple = self.query_key_value(self.norms[0](bands)).unflatten(-1, (3, HEADS, -1))
        query, key, value = triple.permute(2, 0, 3, 1, 4)
        # Written out: on a CPU the fused kernel's backward pass is several times slower at this size.
        attended = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
        bands = bands + self.mix(attended.transpose(1, 2).flatten(2))
        padded = functional.pad(self.norms[1](bands), (0, 0, 1, 1))
        neighbours = torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], -1)
        signal, gate = self.taps(neighbours).chunk(2, -1)
        return bands + self.merge(signal * functional.silu(gate))


class ToBands(nn.Module):
    """Cuts curves into bands, and embeds each band with its position."""

    def __init__(self, curves: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(curves * BAND, width)
        self.position = nn.Parameter(0.1 * torch.randn(BANDS, width))

    def forward(self, curves: list[Tensor], seen: Tensor) -> Tensor:
        stacked = torch.stack(curves, -1) * seen[..., None]
        return self.embed(stacked.unflatten(-2, (BANDS, BAND)).flatten(-2)) + self.position


class ToCurves(nn.Module):
    """Draws curves from bands. Neighbouring pieces overlap and fade, so that they join smoothly."""

    fade: Tensor

    def __init__(self, curves: int, width: int) -> None:
        super().__init__()
        self.draw = nn.Linear(width, curves * 2 * BAND)
        nn.init.zeros_(self.draw.weight)
        nn.init.zeros_(self.draw.bias)
        fade = torch.sin(torch.pi * (torch.arange(2 * BAND) + 0.5) / (2 * BAND)) ** 2
        self.register_buffer("fade", fade, persistent=False)

    def forward(self, bands: Tensor) -> Tensor:
        """Map (batch, band, width) to (batch, curve, pixel)."""
        pieces = self.draw(bands).float().unflatten(-1, (-1, 2 * BAND)).transpose(1, 2) * self.fade
        rising = functional.pad(pieces[..., :BAND].flatten(-2), (0, BAND))
        falling = functional.pad(pieces[..., BAND:].flatten(-2), (BAND, 0))
        return (rising + falling)[..., BAND // 2 : -BAND // 2]


class Encoder(nn.Module):
    """Maps the baseline's n, k, R and R0 to a context, the hidden stack's reflection and the thickness."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.to_bands = ToBands(10, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(blocks)), nn.LayerNorm(width))
        self.to_mirror = ToCurves(2, width)
        self.to_thickness = nn.Linear(width, 1)

    def forward(self, nk: Tensor, first: Tensor, bare: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`nk` is (batch, 2, pixel) and the rest (batch, pixel). `seen` is 1 inside the window."""
        n, k = nk.unbind(1)
        both_seen = seen[:, 2:] * seen[:, :-2]
        slopes = functional.pad((nk[..., 2:] - nk[..., :-2]) * both_seen[:, None], (1, 1))
        curves = [
            *((n - 3) / 1.5, k - 0.5, *_squash(30 * slopes).unbind(1)),
            *(4 * first - 1.3, 4 * bare - 1.3, _log(first) + 1.3, _log(bare) + 1.3),
            *(_squash(5 * (_log(first) - _log(bare))), seen),
        ]
        context = self.blocks(self.to_bands(curves, seen))
        root_nm = 6 + 3 * self.to_thickness(context).float().mean((1, 2))
        return context, self.to_mirror(context), root_nm


class Step(nn.Module):
    """Maps spectra to the change of n and k from the baseline, and to the log of its likely error."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.to_bands = ToBands(6, width)
        self.from_context = nn.Linear(width, 2 * width)
        self.before = nn.Sequential(*(Block(width) for _ in range(blocks - 1)))
        self.norm = nn.LayerNorm(width)
        self.memory = nn.GRUCell(width, width)
        self.after = nn.Sequential(Block(width), nn.LayerNorm(width))
        self.to_change, self.to_error = ToCurves(2, width), ToCurves(2, width)
        self.to_scale = nn.Linear(width, 1)

    def forward(
        self, spectra: Tensor, first: Tensor, seen: Tensor, context: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`spectra` is (batch, state, pixel). The change and the error are (batch, state, 2, pixel)."""
        first, seen = first[:, None], seen[:, None]

        def mean(values: Tensor) -> Tensor:
            return (values * seen).sum(-1, keepdim=True) / seen.sum(-1, keepdim=True)

        # The change is nearly linear in the ratio, so its shape and its size enter apart.
        ratio = _log(spectra) - _log(first)
        shape = ratio - mean(ratio)
        size = mean(shape.abs()) + 1e-3
        difference = spectra - first * mean(spectra).clamp(min=1e-3) / mean(first).clamp(min=1e-3)
        curves = [
            *(_squash(shape / size), _squash(3 * difference / size), _squash(10 * ratio)),
            *(4 * spectra - 1.3, _log(spectra) + 1.3, (size.log() + 3).expand_as(ratio)),
        ]
        gate, offset = self.from_context(context)[:, None].chunk(2, -1)
        bands = self.to_bands(curves, seen) * (1 + gate) + offset
        bands = self.before(bands.flatten(0, 1)).unflatten(0, spectra.shape[:2])
        remembered = []
        for state in self.norm(bands).unbind(1):
            memory = self.memory(state.flatten(0, 1), memory.flatten(0, 1)).unflatten(0, (-1, BANDS))
            remembered.append(memory)
        bands = self.after((bands + torch.stack(remembered, 1)).flatten(0, 1))
        scale = size.flatten(0, 1)[..., None] ** 0.5 * self.to_scale(bands).float().mean(1, True).exp()
        change = scale * self.to_change(bands)
        log_error = self.to_error(bands.detach()) + scale.detach().log() - 2
        return change.unflatten(0, spectra.shape[:2]), log_error.unflatten(0, spectra.shape[:2]), memory


class ShippedModel(Trainable):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.step = Encoder(WIDTH, ENCODER_BLOCKS), Step(WIDTH, STEP_BLOCKS)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        (nk, log_error, mirror, root_nm), seen = self._run(batch), batch["seen"]

        def mean(values: Tensor) -> Tensor:
            return (values.flatten(1, -2).mean(1) * seen).sum(1) / seen.sum(1)

        error = nk - batch["nk"][:, 1:]
        relative = (mean(error**2) + 1e-8).sqrt() / mean(batch["nk"][:, 1:])
        surprise = mean(error.detach().abs() * torch.exp(-log_error) + log_error)  # Laplace likelihood
        thickness_error = root_nm - batch["thickness"].sqrt()
        calibration = mean((mirror - batch["mirror"]).abs()) + 0.1 * thickness_error.abs()
        # The root keeps the few hopeless samples from drowning the many that can be made precise.
        loss = 0.3 * (relative + 0.01).sqrt() + 0.15 * calibration + 0.01 * surprise
        return loss.mean(), relative.detach()

    def predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self._run(batch)[:2]

    def graphs(self) -> tuple[Graph, Graph]:
        curve, bands = (1, PIXELS), (1, BANDS, WIDTH)
        baseline = {"nk": (1, 2, PIXELS), "first": curve, "bare": curve, "seen": curve}
        state = {"spectra": (1, 1, PIXELS), "first": curve, "seen": curve, "context": bands, "memory": bands}
        return (
            Graph(self.encoder, baseline, ("context", "mirror", "root_nm")),
            Graph(self.step, state, ("change", "log_error", "memory")),
        )

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        nk, spectra, seen = batch["nk"], batch["reflectance"], batch["seen"]
        context, mirror, root_nm = self.encoder(nk[:, 0], spectra[:, 0], batch["bare"], seen)
        change, log_error, _ = self.step(
            spectra[:, 1:], spectra[:, 0], seen, context, torch.zeros_like(context)
        )
        return nk[:, :1] + change, log_error, mirror, root_nm


def _log(reflectance: Tensor) -> Tensor:
    return (reflectance.clamp(min=-DARK / 2) + DARK).log()


def _squash(values: Tensor) -> Tensor:
    return values / (1 + values.abs()).sqrt()
