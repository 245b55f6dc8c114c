"""The most accurate detector: its last judge weighs trees, an RBF SVM and RRR together."""

from dataclasses import dataclass
from typing import ClassVar

from gpuped.detectors.model import Run, Search
from gpuped.detectors.rrr import Rrr
from gpuped.detectors.two_stage import TwoStage
from gpuped.devices import Array
from gpuped.stages.batch import Batch, Size
from gpuped.stages.rows import Rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Fused(TwoStage):
    method: ClassVar[str] = "fused"
    rrr: Rrr

    @property
    def part_count(self) -> int:
        return self.rrr.part_count

    @property
    def stays_on_device(self) -> bool:
        return self.rrr.stays_on_device

    def ask_regions(self, batch: Batch, run: Run, boxes: Rows) -> Array:
        return self.rrr.look_up(batch, run, boxes)

    def check_size(self, size: Size, search: Search) -> None:
        super().check_size(size, search)
        self.rrr.check_size(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        return super().working_bytes(size, search) + self.rrr.working_bytes(size, search)
