"""Implements Muon (Jordan and others), a momentum method that makes each matrix's step nearly orthogonal.

PyTorch's own always works in bfloat16, which a processor without AVX-512 does some ten times more slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5  # of Newton and Schulz
MOMENTUM, ADAMS_RMS = 0.95, 0.2


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure and closure()
        for group in self.param_groups:
            for matrix in (x for x in group["params"] if x.grad is not None):
                momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                step = _orthogonal(matrix.grad.lerp(momentum, MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(step, alpha=group["lr"] * ADAMS_RMS * max(matrix.shape) ** 0.5)
        return loss


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    (first, third, fifth), matrix = QUINTIC, matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first
        )
    return matrix
