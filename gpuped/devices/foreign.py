"""Users' arrays on their way into and out of gpuped."""

import dataclasses
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from gpuped.devices.array import DeviceArray
from gpuped.devices.selection import cupy_backend, get_card
from gpuped.devices.strided import Strided
from gpuped.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

DLPACK_CUDA = (2, 13)  # device and managed memory

_backend = cache(cupy_backend)


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack_device__") or is_on_gpu(value)


def is_on_gpu(value: Any) -> bool:
    """Return whether `value` is an array in a GPU's memory."""
    if isinstance(value, np.ndarray):
        return False
    if type(value).__module__ == "cupy":  # whose __dlpack_device__ would ask the driver
        return hasattr(value, "__dlpack_device__")
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in DLPACK_CUDA
    return isinstance(value, DeviceArray | Strided) or hasattr(value, "__cuda_array_interface__")


def borrow(array: Any) -> np.ndarray | Strided:
    """Return any array as it lies, with no copy: NumPy's on the host, `Strided` on a GPU."""
    if isinstance(array, np.ndarray | Strided):
        return array
    if isinstance(array, DeviceArray):
        return Strided.of(array)
    backend = _backend() if is_on_gpu(array) else None
    try:
        view: Any = backend.from_foreign(array) if backend else np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"cannot read this {type(array).__name__}: {error}") from None
    if not backend:
        return view
    return Strided(
        get_card(view.data.device_id), view.data, view.shape, view.dtype, 0, view.strides
    )


def adopt(array: Any) -> np.ndarray | DeviceArray:
    """Return any array as stages need it: in C order, on the device where it is."""
    if isinstance(array, DeviceArray):
        return array
    view = borrow(array)
    if isinstance(view, Strided):
        return view.packed()
    return np.require(
        view, view.dtype.newbyteorder("="), ["C", "ALIGNED", "WRITEABLE", "ENSUREARRAY"]
    )


def snapshot(array: Any) -> np.ndarray | Strided:
    """Return a copy of any array, on its own device, after which the array may change."""
    view = borrow(array)
    if isinstance(view, np.ndarray):
        return view.copy("K")
    copy = view.copy() if view.size else view
    view.device.synchronize()  # its owner may refill it on any stream
    return copy


def to_host(array: Any) -> np.ndarray:
    """Return any array as NumPy's, fetched from its GPU if need be."""
    adopted = adopt(array)
    return adopted.device.download(adopted) if isinstance(adopted, DeviceArray) else adopted


def public(stage: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a stage take arrays of NumPy, CuPy and other libraries, with any strides.

    The first array decides the device, and the kind of array that comes back: alone, or in a tuple,
    list or dataclass. On a card, the work is queued on CuPy's current stream.
    """

    @wraps(stage)
    def call(*args: Any, **kwargs: Any) -> Any:
        arrays = [value for value in (*args, *kwargs.values()) if is_array(value)]
        if any(map(is_on_gpu, arrays)) and not is_on_gpu(arrays[0]):
            raise InputError(f"{stage.__name__} was given arrays on both the host and a GPU")
        adopted: dict[int, Any] = {id(array): adopt(array) for array in arrays}
        result = stage(
            *(adopted.get(id(value), value) for value in args),
            **{name: adopted.get(id(value), value) for name, value in kwargs.items()},
        )
        if not arrays or isinstance(arrays[0], np.ndarray | DeviceArray | Strided):
            return result
        return _export(result, arrays[0], adopted[id(arrays[0])])

    return call


def _export(result: Any, like: Any, adopted: np.ndarray | DeviceArray) -> Any:
    """Return `result` with its arrays in the library, and on the device, of the array `like`."""
    if isinstance(result, tuple | list):
        items = (_export(item, like, adopted) for item in result)
        return getattr(result, "_make", type(result))(items)
    if isinstance(result, np.ndarray | DeviceArray):
        if isinstance(adopted, DeviceArray):
            placed = adopted.device.upload(result) if isinstance(result, np.ndarray) else result
            result = _backend().to_cupy(placed)
            if not isinstance(like, type(result)):  # its library knows nothing of CuPy's stream
                adopted.device.synchronize()
        return _as_kind_of(like, result)
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        names = [field.name for field in dataclasses.fields(result) if field.init]
        fields = {name: _export(getattr(result, name), like, adopted) for name in names}
        return dataclasses.replace(result, **fields)
    return result


def _as_kind_of(like: Any, array: Any) -> Any:
    if isinstance(like, type(array)):
        return array
    if hasattr(like, "__array_namespace__"):
        return like.__array_namespace__().from_dlpack(array)
    library = sys.modules.get(type(like).__module__.partition(".")[0])  # PyTorch has no namespace
    return library.from_dlpack(array) if library and hasattr(library, "from_dlpack") else array
