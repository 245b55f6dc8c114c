"""Spread a cluster's workers over the cards of their machines."""

import os
from functools import cache
from itertools import count
from typing import Any

from gpuped.devices import selection

CLAIM = "gpuped card"  # kept with the scheduler's record of a worker, and so gone when it goes


def device_of_worker(name: str) -> str:
    """Within a Dask task, return the device that this worker should use for `name`."""
    from distributed import get_worker

    if name not in selection.ANY_CARD or not selection.has_nvidia_card():
        return name
    return _device(name, get_worker().address)


@cache
def _device(name: str, address: str) -> str:
    from distributed import get_client

    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    return selection.nth_device(name, get_client().run_on_scheduler(_claim, address, visible))


def _claim(address: str, visible: str, dask_scheduler: Any) -> int:
    """Give a worker the first free turn among those on its host that see the same cards."""
    workers = dask_scheduler.workers
    me = workers[address]
    taken = [other.extra.get(CLAIM) for other in workers.values() if other.host == me.host]
    free = next(turn for turn in count() if (visible, turn) not in taken)
    return me.extra.setdefault(CLAIM, (visible, free))[1]
