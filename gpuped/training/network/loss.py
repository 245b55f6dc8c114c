"""What the network learns: task-aligned assignment (Feng et al., 2021), near each person's middle.

Each person takes the few cells that already find them best. Those learn the box, and as their
score how well it fits. Every other known cell learns a score of nothing.
"""

import torch
from torch import Tensor
from torch.nn import functional

from gpuped.evaluation.matching import ASPECT
from gpuped.training.network.recipe import BOX_WEIGHT, NEAR_COLS, NEAR_ROWS, TAKEN

FEW = 4  # people in a crop


def detection_loss(
    odds: Tensor, boxes: Tensor, people: Tensor, known: Tensor, stride: int
) -> Tensor:
    """Return the loss for each person. `people` is (N, most, 4), padded with empty boxes."""
    cells, is_near = _near_cells(people, odds.shape[1], odds.shape[2], stride)
    odds, known = odds.flatten(1), known.flatten(1)
    guesses = boxes.flatten(1, 2).gather(1, cells.flatten(1)[..., None].expand(-1, -1, 4))
    fits, loose_fits = _fits(guesses.view(*cells.shape, 4), people[:, :, None])
    with torch.no_grad():
        near_fits = fits * is_near
        merit = odds.gather(1, cells.flatten(1)).view_as(cells).sigmoid().sqrt() * near_fits**4
        is_taken = is_near & (merit >= merit.topk(TAKEN).values[..., -1:])
        # A cell that two people take goes to the one whom it fits better.
        best = _greatest(odds, cells, near_fits * is_taken).gather(1, cells.flatten(1))
        is_taken &= near_fits >= best.view_as(cells)
        ceiling = near_fits.amax(-1, keepdim=True).clamp(min=0.2)
        weights = is_taken * ceiling * (merit + 1e-9) / (merit.amax(-1, keepdim=True) + 1e-9)
        targets = _greatest(odds, cells, weights)
        # A crowd has more to teach than a few people, though far from in proportion.
        shares = (FEW / weights.amax(-1).count_nonzero(1).clamp(min=FEW)).sqrt()[:, None]
        weights *= shares[..., None]
    counted = (known | (targets > 0)) * shares
    of_scores = functional.binary_cross_entropy_with_logits(odds, targets, counted, reduction="sum")
    of_boxes = (weights * (1 - loose_fits)).sum()
    return (of_scores + BOX_WEIGHT * of_boxes) / weights.sum().clamp(min=len(odds) / 4)


def _near_cells(people: Tensor, rows: int, cols: int, stride: int) -> tuple[Tensor, Tensor]:
    """Return the flat indices of the cells about each person's middle, and which may be taken."""
    middles = (people[..., None, :2] + people[..., None, 2:]) / 2
    sides = people[..., None, 2:] - people[..., None, :2]
    index = torch.arange(NEAR_ROWS * NEAR_COLS, device=people.device)
    steps = torch.stack([index % NEAR_COLS - NEAR_COLS // 2, index // NEAR_COLS - NEAR_ROWS // 2])
    places = (middles / stride).long() + steps.T
    is_near = ((places + 0.5) * stride - middles).abs() <= (0.4 * sides).clamp(min=0.75 * stride)
    x, y = places.unbind(-1)
    is_inside = (x >= 0) & (x < cols) & (y >= 0) & (y < rows)
    return (y * cols + x) * is_inside, is_near.all(-1) & is_inside & (sides[..., 1] > 0)


def _greatest(odds: Tensor, cells: Tensor, values: Tensor) -> Tensor:
    """Return the greatest of the values at each cell, or 0."""
    return torch.zeros_like(odds).scatter_reduce(1, cells.flatten(1), values.flatten(1), "amax")


def _fits(boxes: Tensor, people: Tensor) -> tuple[Tensor, Tensor]:
    """Return IoU and generalised IoU: the means of the plain ones and those at a fixed aspect."""
    boxes, people = (torch.stack([some, _reshaped(some)]) for some in (boxes, people))
    low, high = torch.minimum(boxes, people), torch.maximum(boxes, people)
    shared, hull = _area(high[..., :2], low[..., 2:]), _area(low[..., :2], high[..., 2:]) + 1e-3
    union = _area(*boxes.chunk(2, -1)) + _area(*people.chunk(2, -1)) - shared + 1e-3
    return (shared / union).mean(0), (shared / union + union / hull - 1).mean(0)


def _reshaped(boxes: Tensor) -> Tensor:
    x0, y0, x1, y1 = boxes.unbind(-1)
    middle, half = (x0 + x1) / 2, ASPECT / 2 * (y1 - y0)
    return torch.stack([middle - half, y0, middle + half, y1], dim=-1)


def _area(start: Tensor, stop: Tensor) -> Tensor:
    width, height = (stop - start).clamp(min=0).unbind(-1)
    return width * height
