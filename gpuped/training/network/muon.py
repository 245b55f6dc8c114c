"""The Muon optimiser (Jordan et al., 2024): momentum, made orthogonal before it is applied.

PyTorch's own takes only matrices, not filters.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 4


class Muon:
    def __init__(self, weights: Sequence[Tensor], decay: float, dtype: torch.dtype) -> None:
        """The weights must be laid out with their channels last."""
        self._weights, self._decay, self._dtype = weights, decay, dtype
        self.momenta = [torch.zeros_like(_matrix(weight)) for weight in weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        linear, cubic, quintic = NEWTON_SCHULZ
        for weight, momentum in zip(self._weights, self.momenta, strict=True):
            assert weight.grad is not None
            gradient = _matrix(weight.grad)
            move = gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
            move = (move / (move.norm() + 1e-7)).to(self._dtype)
            for _ in range(ITERATIONS):
                gram = move @ move.T
                move = move.addmm(
                    gram.addmm(gram, gram, beta=cubic, alpha=quintic), move, beta=linear
                )
            _matrix(weight).mul_(1 - rate * self._decay).sub_(move, alpha=rate)


def _matrix(filters: Tensor) -> Tensor:
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)
