"""A real card, through CuPy."""

import threading
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from gpuped.devices.array import DeviceArray
from gpuped.devices.driver import CardDriver, Copy, Launch, Operation, Stream
from gpuped.devices.nvrtc import cached_code, target_for
from gpuped.devices.source import KernelSource
from gpuped.devices.wheels import install_advice
from gpuped.errors import DeviceError, DeviceMemoryError

OUT_OF_MEMORY = 2  # the status in both the runtime and the driver
OLD_DRIVER = 35
BUSY = 46
CAPTURE_SPOILED = 901
OLDEST_NVRTC = (12, 4)  # 12.0 and 12.1 cannot link the dot-product intrinsics

Result = TypeVar("Result")

# A wait for a whole card fails while any of its streams is being captured, and spoils the capture.
_capture_lock = threading.Lock()


def on_card(index: int, function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """Call a function with a card current, and turn CuPy's errors into ours.

    The thread goes back to its own card only if it had one. `cupy.cuda.Device` always goes back,
    which takes memory on card 0, or fails if card 0 is busy.
    """
    try:
        previous = runtime.getDevice() if driver.ctxGetCurrent() else None
        if previous != index:
            runtime.setDevice(index)
        try:
            return function(*args, **kwargs)
        finally:
            if previous not in (None, index):
                runtime.setDevice(previous)
    except (
        cupy.cuda.memory.OutOfMemoryError,
        runtime.CUDARuntimeError,
        driver.CUDADriverError,
    ) as error:
        status = getattr(error, "status", OUT_OF_MEMORY)
        if status == OUT_OF_MEMORY:
            raise DeviceMemoryError(f"cuda:{index} is out of memory: {error}") from None
        if status == BUSY:
            raise DeviceError(f"cuda:{index} is busy or unavailable; see nvidia-smi") from None
        raise DeviceError(f"cuda:{index} failed: {error}") from error


def _on_card(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        return on_card(self.index, method, self, *args, **kwargs)

    return call


def _address(array: DeviceArray | np.ndarray) -> int:
    return array.address if isinstance(array, DeviceArray) else array.ctypes.data


class CudaStream(Stream):
    def __init__(self, card: "Cuda", stream: cupy.cuda.Stream) -> None:
        self.card, self.index, self.stream = card, card.index, stream

    @_on_card
    def submit(self, operation: Operation) -> None:
        if isinstance(operation, Launch):
            arguments = tuple(
                np.uint64(value.address) if isinstance(value, DeviceArray) else value
                for value in operation.arguments
            )
            function = self.card.module(operation.source).get_function(operation.kernel)
            function(operation.grid, operation.block, arguments, operation.shared, self.stream)
            return
        target, nbytes = _address(operation.target), operation.target.nbytes
        if isinstance(operation, Copy):
            source = _address(operation.source)
            runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, self.stream.ptr)
        else:
            runtime.memsetAsync(target, 0, nbytes, self.stream.ptr)

    @_on_card
    def capture(self, operations: Sequence[Operation]) -> cupy.cuda.Graph | None:
        try:
            with _capture_lock:
                return self._capture(operations)
        except runtime.CUDARuntimeError as error:
            if error.status != CAPTURE_SPOILED:
                raise
            return None

    def _capture(self, operations: Sequence[Operation]) -> cupy.cuda.Graph:
        self.stream.begin_capture()  # in relaxed mode, so other threads may allocate meanwhile
        try:
            for operation in operations:
                self.submit(operation)
        finally:
            graph = self.stream.end_capture()
        return graph

    @_on_card
    def replay(self, graph: cupy.cuda.Graph) -> None:
        graph.launch(self.stream)

    @_on_card
    def mark(self, timed: bool = False) -> cupy.cuda.Event:
        # A wait for a blocking event sleeps. Otherwise it spins, and takes a core from decoding.
        return self.stream.record(cupy.cuda.Event(block=True, disable_timing=not timed))

    @_on_card
    def follow(self, event: cupy.cuda.Event) -> None:
        self.stream.wait_event(event)


class Cuda(CardDriver):
    def __init__(self, index: int) -> None:
        self.index = index
        if cupy.cuda.nvrtc.getVersion() < OLDEST_NVRTC:
            raise DeviceError("NVRTC is older than 12.4; run pip install -U nvidia-cuda-nvrtc-cu12")
        properties = on_card(index, runtime.getDeviceProperties, index)
        self.architecture = 10 * properties["major"] + properties["minor"]
        self.target = target_for(self.architecture)
        self.description = (
            f"{properties['name'].decode()}, sm_{self.architecture}, "
            f"{properties['totalGlobalMem'] / 2**30:.0f} GiB"
        )
        self._modules: dict[KernelSource, cupy.cuda.Module] = {}

    def module(self, source: KernelSource) -> cupy.cuda.Module:
        """Return a file's kernels, loaded for good: graphs point into them."""
        if source not in self._modules:
            module = cupy.cuda.Module()
            module.load(cached_code(source, self.target))
            self._modules.setdefault(source, module)
        return self._modules[source]

    @_on_card
    def allocate(self, nbytes: int) -> cupy.cuda.MemoryPointer:
        return cupy.cuda.alloc(nbytes)

    @_on_card
    def allocate_pinned(self, nbytes: int) -> np.ndarray:
        return np.frombuffer(cupy.cuda.alloc_pinned_memory(nbytes), np.uint8, nbytes)

    @_on_card
    def free_bytes(self) -> int:
        pool = cupy.get_default_memory_pool()
        free, limit = runtime.memGetInfo()[0] + pool.free_bytes(), pool.get_limit()
        return max(min(free, limit - pool.used_bytes()), 0) if limit else free

    @_on_card
    def trim(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()

    def current_stream(self) -> Stream:
        return CudaStream(self, cupy.cuda.get_current_stream(self.index))

    @_on_card
    def new_stream(self) -> Stream:
        return CudaStream(self, cupy.cuda.Stream(non_blocking=True))

    @_on_card
    def wait(self, event: cupy.cuda.Event) -> None:
        event.synchronize()

    @_on_card
    def seconds_between(self, start: cupy.cuda.Event, stop: cupy.cuda.Event) -> float:
        return cupy.cuda.get_elapsed_time(start, stop) / 1000


def card_count() -> int:
    """Return how many cards CUDA offers; raise `DeviceError` if it cannot start."""
    try:
        return runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        if not runtime.driverGetVersion():
            raise DeviceError(
                "there is no NVIDIA driver; install one (in Docker, pass --gpus all)"
            ) from None
        remedy = "see nvidia-smi and CUDA_VISIBLE_DEVICES"
        if error.status == OLD_DRIVER:
            remedy = f"update the driver, or {install_advice('cuda12')}"
        raise DeviceError(f"CUDA cannot start ({error}); {remedy}") from None


def versions() -> dict[str, str]:
    newest = runtime.driverGetVersion()  # such as 13020; 0 with no driver
    return {
        "NVRTC": "{}.{}".format(*cupy.cuda.nvrtc.getVersion()),
        "CUDA driver": f"{newest // 1000}.{newest % 1000 // 10}" if newest else "none",
    }


def from_foreign(array: Any) -> cupy.ndarray:
    """Return another library's array as CuPy's, with no copy, ordered on the current stream."""
    if isinstance(array, cupy.ndarray):
        return array
    if hasattr(array, "__dlpack_device__"):
        return on_card(array.__dlpack_device__()[1], _from_dlpack, array)
    return _from_interface(array)


def _from_dlpack(array: Any) -> cupy.ndarray:
    try:
        return cupy.from_dlpack(array)
    except NotImplementedError:  # PyAV's planes take no stream; FFmpeg fills them on the null one
        if (stream := cupy.cuda.get_current_stream()).ptr:
            stream.wait_event(cupy.cuda.Stream.null.record())
        return cupy.from_dlpack(array.__dlpack__())


def _from_interface(array: Any) -> cupy.ndarray:
    """Read `__cuda_array_interface__`. `cupy.asarray` would copy it to the current card."""
    interface = array.__cuda_array_interface__
    address, dtype = interface["data"][0], np.dtype(interface["typestr"])
    if interface.get("mask") is not None or not dtype.isnative:
        raise TypeError("it has a mask, or its bytes are swapped")
    index = runtime.pointerGetAttributes(address).device if address else runtime.getDevice()
    if index < 0:
        raise TypeError("its address is not in a card's memory")
    if "stream" not in interface:  # before version 3, any stream may be writing it
        with _capture_lock:
            on_card(index, runtime.deviceSynchronize)
    elif interface["stream"] is not None:
        on_card(index, runtime.streamSynchronize, interface["stream"])
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 0, array, index), 0)
    return cupy.ndarray(interface["shape"], dtype, memory, interface.get("strides"))


def to_cupy(array: DeviceArray) -> cupy.ndarray:
    return cupy.ndarray(array.shape, array.dtype, array.memory + array.offset)
