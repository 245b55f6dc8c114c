"""Draw the samples that matter most, without bias."""

import numpy as np


def priority_sample(
    weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw about in proportion to weight; return rising indices, and the chance that each had."""
    if len(weights) <= count:
        return np.arange(len(weights)), np.ones(len(weights))
    priorities = (weights + 1e-300) / (1 - rng.random(len(weights)))
    bar = np.partition(priorities, -count - 1)[-count - 1]
    chosen = np.flatnonzero(priorities > bar)
    return chosen, np.minimum((weights[chosen] + 1e-300) / bar, 1)
