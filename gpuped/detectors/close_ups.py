"""The network runs again on a close-up of each box that it doubts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuped.detectors.model import Run
from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.box_head import BoxHead
from gpuped.stages.close_ups import Framing, close_up_input, reconsider
from gpuped.stages.convolution import Maps, Network, run_network
from gpuped.stages.convolution.maps import Used
from gpuped.stages.fusion import set_aside
from gpuped.stages.network_input.formulas import BLOCK
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows

MOST_SCORE = 1 << 20
DOUBTFUL = 0.2  # the first guess of their share of the proposals
CPU_GROUP = 8  # close-ups whose maps stay in cache together


@dataclass(frozen=True)
class CloseUps:
    framing: Framing
    margin: int  # a box keeps its score only if its close-up scores so much more
    sure: int = MOST_SCORE  # from this score up, a box keeps it unseen

    def __post_init__(self) -> None:
        if max(abs(self.margin), abs(self.sure)) > MOST_SCORE:
            raise ValueError("its close-ups' margin or sure score is out of range")

    @property
    def cells(self) -> Size:
        """The rows and columns of one's input."""
        return self.framing.rows // BLOCK, self.framing.cols // BLOCK

    def bytes_each(self, network: Network) -> int:
        return round(self.cells[0] * self.cells[1] * network.bytes_per_cell)

    def check(
        self,
        network: Network,
        head: BoxHead,
        octaves: Array,
        sizes: tuple[Size, ...],
        boxes: Rows,
        run: Run,
        least: int,
    ) -> Rows:
        """Return the boxes that score `least` or more afterwards. No score rises."""
        checked = run.rows("checked", boxes.capacity, CANDIDATE_COLUMNS)
        doubtful = run.rows("close-ups", round(DOUBTFUL * boxes.capacity), CANDIDATE_COLUMNS)
        set_aside(boxes, least, max(self.sure, least), 0, doubtful, checked)
        most = max(run.memory_budget // self.bytes_each(network), 1)
        most = most if run.device.is_gpu else CPU_GROUP
        stride, framing = BLOCK * network.strides[-1], self.framing

        def check_group(first: int) -> None:
            span = range(first, min(first + most, doubtful.capacity))
            inputs = close_up_input(octaves, sizes, doubtful, span, framing)
            maps, used = _maps(self.cells, len(span)), Used(doubtful.count, first)
            features = run_network(inputs, maps, network, used)
            reconsider(
                features,
                stride,
                head,
                sizes,
                doubtful,
                span,
                framing,
                margin=self.margin,
                least=least,
                out=checked,
            )

        run.each(check_group, range(0, doubtful.capacity, most))
        run.note("close-ups", checked)
        return checked


@lru_cache(32)
def _maps(size: Size, count: int) -> Maps:
    """The same object each time, as the convolutions keep their plans by it."""
    return Maps(np.tile(size, (count, 1)))
