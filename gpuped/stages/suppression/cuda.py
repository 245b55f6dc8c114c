"""Launches for suppression."""

from pathlib import Path

import numpy as np

from gpuped.devices.kernels import Kernels
from gpuped.stages import rows
from gpuped.stages.rows import Rows
from gpuped.stages.suppression.grid import BUCKETS, RATIO_ONE

THREADS, VOTE_THREADS = 512, 128
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    BUCKETS=BUCKETS,
    RATIO_ONE=RATIO_ONE,
    THREADS=THREADS,
    **rows.COLUMNS,
)


def suppress(
    candidates: Rows, kept: Rows, sides: np.ndarray, shares: tuple[int, ...], penalty: int
) -> None:
    device, capacity = candidates.device, candidates.capacity
    heads = device.zeros((len(sides), THREADS), np.int32)
    links, penalties = (device.empty(capacity, np.int32) for _ in range(2))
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
        *(candidates.data, heads, links, device.upload(sides), *shares, penalty, penalties),
        *(kept.data, kept.count, kept.capacity),
    )


def vote(candidates: Rows, kept: Rows, sides: np.ndarray, span: int) -> None:
    device, boxes = kept.device, (kept.data, kept.count, kept.capacity)
    heads = device.zeros((len(sides), BUCKETS * BUCKETS), np.int32)
    links, sums = device.empty(kept.capacity, np.int32), device.empty((kept.capacity, 5), np.uint64)
    grid, table = -(-kept.capacity // VOTE_THREADS), device.upload(sides)
    KERNELS.launch("list_kept", grid, VOTE_THREADS, *boxes, table, heads, links, sums)
    KERNELS.launch(
        "cast_votes",
        -(-candidates.capacity // VOTE_THREADS),
        VOTE_THREADS,
        *(candidates.data, candidates.count, candidates.capacity),
        *(kept.data, table, heads, links, span, sums),
    )
    KERNELS.launch("move_kept", grid, VOTE_THREADS, sums, *boxes)
