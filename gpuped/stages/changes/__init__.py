"""Search a video's frame only where it has changed.

A window is *stirred* if its `core` touches a changed block, and only stirred windows count. Every
device drops the hits of the others. The CPU first cuts its tiles down, so it never sees most.
"""

from collections.abc import Callable

from gpuped.devices import Array
from gpuped.stages.cascade.trees import HIT_COLUMNS
from gpuped.stages.changes import cpu, cuda
from gpuped.stages.changes.grid import core
from gpuped.stages.pyramid.tiles import Tiles
from gpuped.stages.rows import Rows
from gpuped.stages.window import Window


def stirred_hits(
    hits: Rows,
    tiles: Tiles,
    window: Window,
    changes: Array,
    new_list: Callable[[str, int, int], Rows],
) -> Rows:
    """Return the hits whose windows are stirred.

    `changes` has a row for each image, as `grid` says. `new_list` is `Run.rows`.
    """
    out = new_list("stirred hits", hits.capacity, HIT_COLUMNS)
    (cuda if hits.device.is_gpu else cpu).stirred_hits(hits, tiles, core(window), changes, out)
    return out
