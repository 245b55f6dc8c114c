"""The soft cascade: boosted trees slid over every window of every tile."""

from collections.abc import Callable

from gpuped.devices import Array, device_of
from gpuped.stages.cascade import cpu, cuda
from gpuped.stages.cascade.trees import HIT_COLUMNS, Trees
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import Rows

__all__ = ["Trees", "scan_windows"]

# The first guess of a list's length. Spare rows are cheap, so even a crowd seldom passes it.
WINDOWS_PER_HIT, SPARE_HITS = 8, 1024


def scan_windows(
    integrals: Array,
    tiles: Tiles,
    trees: Trees,
    min_score: int,
    new_list: Callable[[str, int, int], Rows],
) -> Rows:
    """Return the hits: windows that stay on or above every floor, and end on `min_score` or more.

    A window's score is the sum of the leaves that it reaches. `new_list` is `Run.rows`.
    """
    windows = tiles.places((trees.rows, trees.cols))
    hits = new_list("hits", SPARE_HITS + windows // WINDOWS_PER_HIT, HIT_COLUMNS)
    twin = cuda if device_of(integrals).is_gpu else cpu
    twin.scan_windows(integrals, tiles, trees, min_score, hits)
    return hits
