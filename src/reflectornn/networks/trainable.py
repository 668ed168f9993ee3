"""Defines what training and export need from a model of any family."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from reflectornn.networks.feeds import Batch


class Graph(NamedTuple):
    """A graph is one half of a model. Two halves let the model run one spectrum at a time."""

    module: nn.Module
    inputs: dict[str, tuple[int, ...]]  # names that `inference.Proposer` knows, with their shapes
    outputs: tuple[str, ...]


class Trainable(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the loss, and each sample's relative error 1 - RAS."""

    @abstractmethod
    def predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return later states' n and k and the log of their likely error, as (batch, state, 2, pixel)."""

    @abstractmethod
    def graphs(self) -> tuple[Graph, Graph]:
        """Return the half that reads the baseline, and the half that reads each later spectrum."""

    def learn_errors(self, batch: Batch) -> None:
        """Fits the likely error to held-out samples, if training has not."""
