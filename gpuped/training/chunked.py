"""Work on many images in parallel, a few at a time, with progress."""

from collections.abc import Callable, Sequence

from gpuped.devices.threads import Item, Result, parallel_map
from gpuped.evaluation import Progress


def map_with_progress(
    work: Callable[[Item], Result], items: Sequence[Item], step: str, progress: Progress
) -> list[Result]:
    results: list[Result] = []
    for start in range(0, len(items), 32):
        results += parallel_map(work, items[start : start + 32])
        progress(step, len(results), len(items))
    return results
