"""The network in floats, as it is trained."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gpuped.stages.box_head.head import OUTPUTS
from gpuped.stages.convolution.layers import strides
from gpuped.stages.network_input.formulas import BLOCK, CHANNELS
from gpuped.training.network.recipe import Shape

MIDDLE, SPREAD = 64, 32  # the first layer sees (input − MIDDLE) / SPREAD
LENGTH_UNIT = 16  # pixels, of the head's lengths
FIRST_GUESS = -4.5, 0.75, 1.75, 0.75, 1.75
STRIP = slice(30, 35)  # the rows of the input that the first layer's statistics come from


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
        """Return each layer's output, given (N, rows, cols, CHANNELS) uint8."""
        outputs = [self._first_layer(inputs).relu_()]
        layers = list(zip(self.shapes, self.convolutions, self.norms, strict=True))
        for shape, convolution, norm in layers[1:]:
            maps = norm(convolution(outputs[-1]))
            if shape.wiring.doubles:
                maps = functional.interpolate(maps, scale_factor=2.0).to(maps.dtype)
            if shape.wiring.adds is not None:
                maps = maps + outputs[shape.wiring.adds]
            outputs.append(maps.relu_())
        return outputs

    def _first_layer(self, inputs: Tensor) -> Tensor:
        """Fold the normalisation into the filters: on so large a map it costs more than they do."""
        place, norm = inputs.device.type, self.norms[0]
        assert isinstance(norm, nn.BatchNorm2d)
        weight = self.get_parameter("convolutions.0.weight") / SPREAD
        dtype = (
            torch.get_autocast_dtype(place) if torch.is_autocast_enabled(place) else weight.dtype
        )
        # Padded before it is centred: the integer layer pads with zeros.
        maps = functional.pad(inputs, (0, 0, 1, 0, 1, 0)).to(dtype).sub_(MIDDLE).permute(0, 3, 1, 2)
        variance, mean = norm.get_buffer("running_var"), norm.get_buffer("running_mean")
        if self.training:
            sums = functional.conv2d(maps[:, :, STRIP], weight).float()
            norm(sums.detach())  # for its running means
            variance, mean = torch.var_mean(sums, dim=(0, 2, 3))
        factors = norm.weight * (variance + norm.eps).rsqrt()
        return functional.conv2d(
            maps, weight * factors[:, None, None, None], norm.bias - mean * factors
        )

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
