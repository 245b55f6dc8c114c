"""Adam (Kingma and Ba, 2015), for layers that have no normalisation left in them."""

from collections.abc import Sequence

import numpy as np

FIRST_SHARE, SECOND_SHARE = 0.1, 0.01  # of each new gradient, in the running means
BIAS_STEP = 100  # a bias moves as the weight of a term of this size would


class Adam:
    """Moves (terms + 1, outputs) matrices in place, whose last rows are biases.

    A filter's steps are in proportion to its own weights, as each has a unit of its own. Terms are
    never negative, so a step of all weights would mostly shift a filter's output. They are
    therefore taken about their `means`, with the bias making up the difference.
    """

    def __init__(self, matrices: Sequence[np.ndarray], means: Sequence[np.ndarray]) -> None:
        self._matrices, self._means, self._done = matrices, means, 0
        self._sizes = [np.sqrt(np.square(matrix[:-1]).mean(axis=0)) for matrix in matrices]
        self._moments = [np.zeros((2, *matrix.shape), np.float32) for matrix in matrices]

    def step(self, gradients: Sequence[np.ndarray], rate: float) -> None:
        self._done += 1
        for matrix, means, sizes, (first, second), gradient in zip(
            self._matrices, self._means, self._sizes, self._moments, gradients, strict=True
        ):
            gradient[:-1] -= np.outer(means, gradient[-1])
            first += FIRST_SHARE * (gradient - first)
            second += max(SECOND_SHARE, 1 / self._done) * (gradient**2 - second)
            move = rate * sizes * first / (np.sqrt(second) + 1e-12)
            move[-1] = BIAS_STEP * move[-1] - means @ move[:-1]
            matrix -= move
