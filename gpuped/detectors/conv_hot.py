"""The default detector: learned filters propose, and the paper's features judge."""

from dataclasses import dataclass
from typing import ClassVar

from gpuped.detectors.two_stage import TwoStage


@dataclass(frozen=True, kw_only=True, eq=False)
class ConvHot(TwoStage):
    """A small 8-bit network as the first stage, and then trees on HOT and Haar features."""

    method: ClassVar[str] = "conv-hot"
