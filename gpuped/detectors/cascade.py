"""The quickest detector with no network: boosted trees all the way."""

from dataclasses import dataclass
from typing import ClassVar

from gpuped.detectors.two_stage import TwoStage


@dataclass(frozen=True, kw_only=True, eq=False)
class Cascade(TwoStage):
    """A quick judge on colour and gradient channels, and then a thorough one that reads HOT too."""

    method: ClassVar[str] = "cascade"
