"""The network in floats, as it is trained."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from gpuped.stages.box_head.head import OUTPUTS
from gpuped.stages.convolution.layers import strides
from gpuped.stages.network_input.formulas import BLOCK, CHANNELS, NO_CHROMA, TONE_LINES, TONE_SHIFT
from gpuped.stages.pixels.colour import BLUE, GREEN, RED
from gpuped.training.network.recipe import Shape

MIDDLE, SPREAD = 64, 32  # the first layer sees (input − MIDDLE) / SPREAD
LENGTH_UNIT = 16  # pixels, of the head's lengths
FIRST_GUESS = -4.5, 0.75, 1.75, 0.75, 1.75


def network_input(rgb: Tensor) -> Tensor:
    """Give (N, 3, H, W) pixels from 0 to 255 as `stages.network_input` would."""
    red, green, blue = rgb.unbind(1)
    luma = (RED / 256 * red).add_(green, alpha=GREEN / 256).add_(blue, alpha=BLUE / 256).round_()
    u, v = ((colour - luma).add_(NO_CHROMA).clamp_(0, 255) for colour in (blue, red))
    tone = reduce(torch.minimum, ((slope * luma).add_(offset) for slope, offset in TONE_LINES))
    planes = torch.stack([one.byte() for one in (luma, u, v, tone.div_(2 ** (TONE_SHIFT - 1)))], 1)
    cells = functional.pixel_unshuffle(planes >> 1, BLOCK)
    return cells.contiguous(memory_format=torch.channels_last)


class FloatNetwork(nn.Module):
    def __init__(self, shapes: Sequence[Shape]) -> None:
        super().__init__()
        self.shapes = shapes
        self.stride = BLOCK * strides([shape.wiring for shape in shapes])[-1]
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        inputs = CHANNELS
        for index, (outputs, side, wiring) in enumerate(shapes):
            padding = side // 2 if index else 0
            self.convolutions.append(
                nn.Conv2d(inputs, outputs, side, wiring.stride, padding, bias=False)
            )
            self.norms.append(nn.BatchNorm2d(outputs, momentum=0.03))
            inputs = outputs
        self.head = nn.Linear(inputs, OUTPUTS)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias.data = torch.tensor(FIRST_GUESS)

    def activations(self, inputs: Tensor) -> list[Tensor]:
        """Return each layer's output."""
        # Padded for the first, 2×2 layer before it is centred: the integer one pads with zeros.
        maps = functional.pad(inputs, (1, 0, 1, 0)).float().sub_(MIDDLE).div_(SPREAD)
        outputs: list[Tensor] = []
        for shape, convolution, norm in zip(
            self.shapes, self.convolutions, self.norms, strict=True
        ):
            maps = norm(convolution(maps))
            if shape.wiring.doubles:
                maps = functional.interpolate(maps, scale_factor=2.0).to(maps.dtype)
            if shape.wiring.adds is not None:
                maps = maps + outputs[shape.wiring.adds]
            maps = maps.relu_()
            outputs.append(maps)
        return outputs

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return each cell's log-odds, (N, rows, cols), and its box, (N, rows, cols, 4)."""
        features = self.activations(inputs)[-1].permute(0, 2, 3, 1)
        with torch.autocast(inputs.device.type, enabled=False):
            outputs = self.head(features.float())
        down, across = (torch.arange(side, device=inputs.device) for side in outputs.shape[1:3])
        cells = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)
        middles, lengths = (cells + 0.5) * self.stride, outputs[..., 1:] * LENGTH_UNIT
        boxes = torch.cat([middles - lengths[..., :2], middles + lengths[..., 2:]], dim=-1)
        return outputs[..., 0], boxes
