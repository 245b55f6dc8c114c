"""The most accurate detector: the cascade's candidates, rescored by an RBF SVM and by RRR."""

from dataclasses import dataclass
from typing import ClassVar

from gpuped.detectors.hot_haar import HotHaar
from gpuped.detectors.model import Run, Search
from gpuped.detectors.rrr import Rrr
from gpuped.devices import Array
from gpuped.stages.batch import Batch, Size
from gpuped.stages.fusion import Blend
from gpuped.stages.rows import Rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Fused(HotHaar):
    """The pipeline of `HotHaar`, in which the first stage's score and RRR's count too."""

    method: ClassVar[str] = "fused"
    rrr: Rrr
    blend: Blend

    @property
    def part_count(self) -> int:
        return self.rrr.part_count

    @property
    def stays_on_device(self) -> bool:
        return self.rrr.stays_on_device

    def check_size(self, size: Size, search: Search) -> None:
        super().check_size(size, search)
        self.rrr.check_size(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        return super().working_bytes(size, search) + self.rrr.working_bytes(size, search)

    def _other_sources(self, batch: Batch, run: Run, boxes: Rows) -> tuple[Array, Blend]:
        return self.rrr.look_up(batch, run, boxes), self.blend
