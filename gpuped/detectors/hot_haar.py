"""HOT and Haar-like features, scored by an RBF SVM (Chethan and Sohail)."""

from dataclasses import dataclass
from typing import ClassVar

from gpuped.detectors.two_stage import TwoStage


@dataclass(frozen=True, kw_only=True, eq=False)
class HotHaar(TwoStage):
    """Boosted trees reject nearly every window, and the last judge is the paper's SVM."""

    method: ClassVar[str] = "hot-haar"
