"""Launches for suppression."""

from pathlib import Path

import numpy as np

from gpuped.devices.kernels import Kernels
from gpuped.stages import rows
from gpuped.stages.rows import Rows
from gpuped.stages.suppression.grid import BUCKETS, RATIO_ONE

THREADS = 512
FEW = 2 * THREADS  # undecided boxes in an image, from which they are kept one at a time
TALLY_COLUMNS = 5
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    BUCKETS=BUCKETS,
    RATIO_ONE=RATIO_ONE,
    THREADS=THREADS,
    FEW=FEW,
    TALLY_COLUMNS=TALLY_COLUMNS,
    **rows.COLUMNS,
)


def suppress(
    candidates: Rows,
    kept: Rows,
    sides: np.ndarray,
    shares: tuple[int, ...],
    penalty: int,
    span: int,
    quorum: int,
    doubt: int,
) -> None:
    device, capacity = candidates.device, candidates.capacity
    heads = device.zeros((len(sides), THREADS), np.int32)
    links, penalties = (device.empty(capacity, np.int32) for _ in range(2))
    kept_links = device.empty(kept.capacity, np.int32)
    tallies = device.empty((kept.capacity, TALLY_COLUMNS), np.uint64)
    KERNELS.launch(
        "deal_candidates",
        -(-capacity // THREADS),
        THREADS,
        *(candidates.data, candidates.count, capacity),
        *(heads, links, penalties),
    )
    KERNELS.launch(
        "suppress",
        len(sides),
        THREADS,
        *(
            candidates.data,
            heads,
            links,
            device.upload(sides),
            *shares,
            penalty,
            span,
            quorum,
            doubt,
        ),
        *(penalties, kept_links, tallies, kept.data, kept.count, kept.capacity),
    )
