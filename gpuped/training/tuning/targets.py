"""How each cell's score and box should change: the gradient of the loss that the network had.

Cells are given to people as in `training.network.loss`, so that scores keep their meaning. A box
is pulled edge by edge, which near its person is what that module's IoU does.
"""

import numpy as np
from scipy.special import expit

from gpuped.training.network.recipe import BOX_WEIGHT, NEAR_COLS, NEAR_ROWS, TAKEN
from gpuped.training.samples.sample import fit_between

CLOSE = 0.05  # of a person's side; an edge that is nearer than this to theirs is pulled less
NEAR = np.argwhere(np.ones((NEAR_COLS, NEAR_ROWS))) - (NEAR_COLS // 2, NEAR_ROWS // 2)
OUTWARDS = np.array([-1, -1, 1, 1])


def loss_gradient(
    outputs: np.ndarray, people: np.ndarray, known: np.ndarray, stride: int
) -> np.ndarray:
    """Return the gradient for (N, rows, cols, 5) outputs.

    `people` is (N, most, 4), padded with empty boxes. `known` marks the cells that are background
    unless a person takes them.
    """
    crops, numbers = np.nonzero(people[..., 3] > people[..., 1])
    boxes = people[crops, numbers][:, None]
    middles, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    places, counts = (middles // stride).astype(int) + NEAR, np.array(known.shape[:0:-1])
    centres = (places + 0.5) * stride
    is_near = np.abs(centres - middles) <= np.maximum(0.4 * sides, 0.75 * stride)
    is_near = (is_near & (places >= 0) & (places < counts)).all(axis=-1)
    places = places.clip(0, counts - 1)
    cells = crops[:, None], places[..., 1], places[..., 0]  # (people, near) each

    chances = expit(outputs[..., 0])
    guesses = np.tile(centres, 2) + OUTWARDS * outputs[cells][..., 1:]
    fits = fit_between(guesses, boxes) * is_near
    merit = np.sqrt(chances[cells]) * fits**4 + 1e-9
    is_taken = is_near & (merit >= np.sort(merit, axis=1)[:, -TAKEN, None])
    best, targets = np.zeros((2, *known.shape))
    np.maximum.at(best, cells, fits * is_taken)
    is_taken &= fits >= best[cells]
    weights = is_taken * merit * (fits.max(axis=1).clip(0.2) / merit.max(axis=1))[:, None]
    np.maximum.at(targets, cells, weights)

    gradient = np.zeros_like(outputs)
    gradient[..., 0] = (chances - targets) * (known | (targets > 0))
    lengths = np.tile(sides, 2)
    pulls = (OUTWARDS * (guesses - boxes) / (CLOSE * lengths)).clip(-1, 1) / lengths
    np.add.at(gradient[..., 1:], cells, BOX_WEIGHT * (weights * fits)[..., None] * pulls)
    return gradient
