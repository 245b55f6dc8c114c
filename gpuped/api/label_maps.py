"""Users' label maps, split into connected regions."""

import logging
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from gpuped.devices import Array, Device
from gpuped.devices.array import DeviceArray
from gpuped.devices.foreign import adopt, is_array
from gpuped.devices.selection import cupy_backend, is_card
from gpuped.errors import InputError
from gpuped.io.images import check_size

logger = logging.getLogger("gpuped")


def connected_regions(label_map: Any, device: Device) -> tuple[Array, int]:
    """Return an (H, W) int32 map on `device` with ids 1 to count, and that count.

    Every value is a region, zero and negative ones too, and so is each of its 4-connected pieces.
    cuCIM does the work on a card where it is installed, and scikit-image otherwise.
    """
    if not is_array(label_map):
        raise InputError(f"a label map is an array, not {type(label_map).__name__}")
    values = adopt(label_map)
    if values.ndim != 2 or values.dtype.kind not in "biu":
        raise InputError(f"a label map is (H, W) integers, not {values.shape} {values.dtype}")
    check_size(*values.shape)
    label_on_card = _cucim_label() if is_card(device) else None
    if isinstance(values, DeviceArray) and not (label_on_card and values.device is device):
        values = values.device.download(values)
    if label_on_card:
        backend = cupy_backend()
        placed = values if isinstance(values, DeviceArray) else device.upload(values)
        array = backend.to_cupy(placed)
        labels, count = backend.on_card(array.device.id, _label_every_value, array, label_on_card)
        return adopt(labels), count

    from skimage.measure import label

    labels, count = _label_every_value(values, label)
    return device.upload(labels), count


@cache
def _cucim_label() -> Any:
    """Return cuCIM's `label`, or None. It is often built for another CuPy or NumPy."""
    if find_spec("cucim") is None:
        return None
    try:
        from cucim.skimage.measure import label
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        logger.warning("cuCIM does not load (%s), so regions are labelled on the CPU.", reason)
        return None
    return label


def _label_every_value(values: Any, label: Any) -> tuple[Any, int]:
    labels, count = label(values, connectivity=1, return_num=True)
    if (zeros := values == 0).any():  # which `label` takes for background
        pieces, extra = label(zeros, connectivity=1, return_num=True)
        labels, count = labels + (pieces + count) * zeros, count + extra
    return labels.astype(np.int32, order="C"), int(count)
