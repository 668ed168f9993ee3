"""What training and export need of a model, whichever family it is of."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from reflectornn.networks.feeds import Batch


class Graph(NamedTuple):
    """One half of a model, to run a spectrum at a time."""

    module: nn.Module
    inputs: dict[str, tuple[int, ...]]  # names that `inference.Proposer` knows, with their shapes
    outputs: tuple[str, ...]


class Trainable(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and each sample's relative error 1 - RAS."""

    @abstractmethod
    def predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """n and k after the baseline, and the log of their likely error: (batch, state, 2, pixel)."""

    @abstractmethod
    def graphs(self) -> tuple[Graph, Graph]:
        """The half that reads the baseline, and the half that reads each later spectrum."""

    def learn_errors(self, batch: Batch) -> None:
        """Fits the likely error to held-out samples, if training has not."""
