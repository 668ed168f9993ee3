"""A core lies between the autoencoders, and maps reflectance latents to index latents, state by state.

`start` turns the baseline's two latents into a memory of shape (batch, slot, latent). `forward`
takes latents of shape (batch, state, latent) and a memory, and returns latents and the new memory.
"""

import torch
from torch import Tensor, nn

from reflectornn.networks.settings import Architecture

KEEP_BIAS = 3.0  # of the top layer's gate, which then starts by keeping 95% of its hidden state
INPUT_GAIN = 1.5
HEADS, PAST_STATES = 8, 8
ANN_WIDTH = 1024


class Core(nn.Module):
    spare_slots = 0  # of memory, needed only to run a state at a time

    def start(self, index: Tensor, first: Tensor) -> Tensor:
        return torch.stack([index, first], 1)


class Recurrent(Core):
    """This is the paper's encoder and decoder, made of GRUs or LSTMs."""

    def __init__(self, architecture: Architecture, latent: int) -> None:
        super().__init__()
        self.layers, self.has_cell = architecture.layers, architecture.core == "lstm"
        self.encoder = None if architecture.decoder_only else self._stack(architecture, latent)
        self.decoder = self._stack(architecture, latent)
        self.head = nn.Linear(latent, latent)
        nn.init.eye_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def start(self, index: Tensor, first: Tensor) -> Tensor:
        hidden = index[:, None].expand(-1, self.layers * (1 + self.has_cell), -1)
        return hidden * 0 if self.encoder is None else self._run(self.encoder, first[:, None], hidden)[1]

    def forward(self, latents: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs, memory = self._run(self.decoder, latents, memory)
        return self.head(outputs), memory

    def _run(self, stack: nn.Module, latents: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden = memory.transpose(0, 1).contiguous()
        outputs, hidden = stack(latents, hidden.chunk(2) if self.has_cell else hidden)
        return outputs, (torch.cat(hidden) if self.has_cell else hidden).transpose(0, 1)

    def _stack(self, architecture: Architecture, latent: int) -> nn.Module:
        """Build the layers, initialised so that the top one keeps the baseline and gets undimmed spectra."""
        dropout = architecture.dropout if self.layers > 1 else 0
        stack = (nn.LSTM if self.has_cell else nn.GRU)(
            latent, latent, self.layers, batch_first=True, dropout=dropout
        )
        with torch.no_grad():
            for layer in range(self.layers):
                candidate = getattr(stack, f"weight_ih_l{layer}").split(latent)[2]
                nn.init.normal_(candidate, std=(INPUT_GAIN if layer else 0.7) / latent**0.5)
            gates = getattr(stack, f"bias_ih_l{self.layers - 1}").split(latent)
            gates[1].fill_(KEEP_BIAS)
            if self.has_cell:  # an LSTM has its own gates for taking in and for giving out
                gates[0].fill_(-KEEP_BIAS)
                gates[3].fill_(KEEP_BIAS)
        return stack


class Attentive(Core):
    """This is a Transformer. Its memory is the encoded baseline, then past states, padded with zeros."""

    spare_slots = PAST_STATES

    def __init__(self, architecture: Architecture, latent: int) -> None:
        super().__init__()
        shape = (latent, HEADS, 2 * latent, architecture.dropout)
        encoding = nn.TransformerEncoderLayer(*shape, batch_first=True, norm_first=True)
        decoding = nn.TransformerDecoderLayer(*shape, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(encoding, architecture.layers, enable_nested_tensor=False)
        self.decoder = nn.TransformerDecoder(decoding, architecture.layers)
        self.roles = nn.Parameter(0.1 * torch.randn(3, latent))  # index, first spectrum, a state's number
        self.head = nn.Linear(latent, latent)
        nn.init.zeros_(self.head.weight)

    def start(self, index: Tensor, first: Tensor) -> Tensor:
        return self.encoder(super().start(index, first) + self.roles[:2])

    def forward(self, latents: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        baseline, tokens, new = memory[:, :2], torch.cat([memory[:, 2:], latents], 1), latents.shape[1]
        present = tokens.abs().sum(-1) > 0
        places = torch.arange(tokens.shape[1], device=tokens.device)
        hidden = (places > places[:, None]) | (~present[:, None] & (places != places[:, None]))
        numbered = tokens + present.float().cumsum(1)[..., None] * self.roles[2]
        outputs = self.decoder(numbered, baseline, hidden.repeat_interleave(HEADS, 0), tgt_is_causal=False)
        return self.head(outputs[:, -new:]), torch.cat([baseline, tokens[:, new:]], 1)


class FeedForward(Core):
    """This is the paper's ANN. It takes each state on its own, together with the baseline."""

    def __init__(self, architecture: Architecture, latent: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs in (3 * latent, *[ANN_WIDTH] * (architecture.layers - 1)):
            layers += [nn.Linear(inputs, ANN_WIDTH), nn.ReLU(), nn.Dropout(architecture.dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(ANN_WIDTH, latent))

    def forward(self, latents: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        baseline = memory.flatten(1)[:, None].expand(-1, latents.shape[1], -1)
        return self.layers(torch.cat([baseline, latents], -1)), memory


CORES = {"gru": Recurrent, "lstm": Recurrent, "transformer": Attentive, "ann": FeedForward}
