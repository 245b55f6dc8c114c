"""A new light for each crop of a batch, whenever it is used. Black stays black."""

import torch
from torch import Tensor
from torch.nn import functional

LAMPS = 0.2


def relit(rgb: Tensor, lamps: float = LAMPS) -> Tensor:
    """Change the gamma, colour and light of (N, 3, H, W) bytes; return floats from 0 to 255.

    A share `lamps` of them get a light so coloured that it tells nothing of skin or clothes.
    """

    def noise(share: float, spread: float, *shape: int) -> Tensor:
        """Return normal values for `share` of the crops, and zeros for the rest."""
        is_chosen = torch.rand(len(rgb), 1, 1, device=rgb.device) < share
        return spread * is_chosen * torch.randn(len(rgb), *(shape or (1, 1)), device=rgb.device)

    same = torch.eye(3, device=rgb.device)
    colour, hue = same - 1 / 3, same.roll(1, dims=0) - same.roll(-1, dims=0)
    mixing = 1 / 3 + colour * noise(0.6, 0.35).exp() + hue * noise(0.4, 0.15)
    cast = noise(0.8, 0.04, 3, 1) + noise(0.15, 0.25, 3, 1)
    lamp = noise(lamps, 0.7, 3, 1)
    cast += lamp - lamp.amax(dim=1, keepdim=True)
    exposure = noise(0.8, 0.2) - noise(0.12, 1.0).abs()
    patches = noise(0.3, 0.45, 4, 4).exp()[:, None]

    light = rgb.flatten(2).float().div_(255).pow_(noise(0.5, 0.35).exp())
    light = (255 * (cast + exposure).exp() * mixing @ light).view(rgb.shape)
    return light.mul_(functional.interpolate(patches, rgb.shape[2:], mode="bilinear")).clamp_(
        0, 255
    )


def mirrored(rgb: Tensor, people: Tensor, known: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Mirror half of a batch: its pixels, its (N, people, 4) boxes and its (N, rows, cols) mask."""
    is_chosen = torch.rand(len(rgb), 1, 1, device=rgb.device) < 0.5
    x0, y0, x1, y1 = people.unbind(-1)
    width = rgb.shape[-1]
    return (
        torch.where(is_chosen[..., None], rgb.flip(-1), rgb),
        torch.where(is_chosen, torch.stack([width - x1, y0, width - x0, y1], dim=-1), people),
        torch.where(is_chosen, known.flip(-1), known),
    )
