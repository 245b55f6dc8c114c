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
        self._weights, self._decay, self._dtype = weights, decay, dtype
        # All layers are orthogonalised at once, each padded with zeros, which stay zeros.
        rows, cols = max(map(len, weights)), max(weight[0].numel() for weight in weights)
        self.momenta = weights[0].new_zeros(len(weights), rows, cols)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        gradients = torch.zeros_like(self.momenta)
        for weight, padded in zip(self._weights, gradients, strict=True):
            assert weight.grad is not None
            _part(padded, weight).copy_(weight.grad)
        self.momenta.lerp_(gradients, 1 - MOMENTUM)
        moves = gradients.lerp(self.momenta, MOMENTUM)
        moves = (moves / (moves.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(self._dtype)
        linear, cubic, quintic = NEWTON_SCHULZ
        for _ in range(ITERATIONS):
            gram = moves @ moves.mT
            moves = linear * moves + (cubic * gram + quintic * gram @ gram) @ moves
        kept = 1 - rate * self._decay
        for weight, padded in zip(self._weights, rate * moves.float(), strict=True):
            weight.mul_(kept).sub_(_part(padded, weight))


def _part(padded: Tensor, weight: Tensor) -> Tensor:
    return padded[: len(weight), : weight[0].numel()].unflatten(1, weight.shape[1:])
