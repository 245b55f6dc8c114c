"""The functions of CUDA's runtime and driver that CuPy calls on gpuped's behalf.

Each has CUDA's name and parameters, annotated with their C types. It writes its results through
pointers, and fails by raising `CudaError`.
"""

import ctypes
import sys
import traceback
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_ulonglong
from ctypes import c_void_p as Handle

import numpy as np

from bench.stand_in import binaries, machine
from bench.stand_in.machine import MACHINE, CudaError, Event, Function, Module, bytes_at
from gpuped.devices.driver import Copy

CALLS = {}
IntOut, SizeOut, HandleOut = POINTER(c_int), POINTER(c_size_t), POINTER(Handle)
UNREGISTERED, PINNED, ON_CARD = range(3)  # kinds of memory
MAJOR, MINOR = 75, 76  # attributes of a card: its compute capability


class PointerAttributes(ctypes.Structure):
    _fields_ = (("type", c_int), ("device", c_int), ("on_device", Handle), ("on_host", Handle))


def call(function):
    """Make a function callable from C, returning a status."""
    name, is_finalizing = function.__name__, sys.is_finalizing

    def with_status(*arguments):
        if is_finalizing():  # CuPy frees what it holds after this module has gone
            return 0
        MACHINE.calls[name] += 1
        try:
            function(*arguments)
        except CudaError as error:
            return error.args[0]
        except BaseException:  # a kernel's fault, or the stand-in's own
            traceback.print_exc()
            return machine.LAUNCH_FAILED
        return 0

    CALLS[name] = ctypes.CFUNCTYPE(c_int, *function.__annotations__.values())(with_status)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(CALLS[name]))  # so it must never be freed


def require_one_card(*indices):
    if len(set(indices)) > 1:
        raise CudaError(machine.WRONG_HANDLE)


# Cards and contexts


@call
def cudaDriverGetVersion(version: IntOut):
    version[0] = 13000


@call
def cudaGetLastError():
    pass


@call
def cuGetErrorName(status: c_int, name: POINTER(c_char_p)):
    name[0] = b"CUDA_ERROR"


@call
def cuGetErrorString(status: c_int, text: POINTER(c_char_p)):
    text[0] = b"the stand-in driver refused"


@call
def cudaGetDeviceCount(count: IntOut):
    count[0] = len(MACHINE.cards)


@call
def cudaGetDevice(index: IntOut):
    index[0] = MACHINE.thread.card


@call
def cudaSetDevice(index: c_int):
    MACHINE.use_card(index)


@call
def cuCtxGetCurrent(context: HandleOut):
    context[0] = 1 + MACHINE.thread.card if MACHINE.thread.has_context else None


@call
def cudaGetDeviceProperties(address: Handle, index: c_int):
    from cuda.bindings.runtime import cudaDeviceProp

    card, properties = MACHINE.cards[index], cudaDeviceProp(address)
    properties.name = machine.NAME.encode().ljust(256, b"\0")
    properties.major, properties.minor = divmod(card.architecture, 10)
    properties.totalGlobalMem = card.memory


@call
def cudaDeviceGetAttribute(value: IntOut, attribute: c_int, index: c_int):
    major, minor = divmod(MACHINE.cards[index].architecture, 10)
    value[0] = {MAJOR: major, MINOR: minor}.get(attribute, 0)


@call
def cudaDeviceSynchronize():
    MACHINE.forbid_captures(MACHINE.use_card())
    MACHINE.wait_for_all()


# Memory


@call
def cudaMemGetInfo(free: SizeOut, total: SizeOut):
    card = MACHINE.use_card()
    total[0] = MACHINE.cards[card].memory
    free[0] = max(total[0] - MACHINE.used_bytes(card), 0)


@call
def cudaMalloc(address: HandleOut, nbytes: c_size_t):
    address[0] = MACHINE.allocate(MACHINE.use_card(), nbytes)


@call
def cudaHostAlloc(address: HandleOut, nbytes: c_size_t, flags: c_uint):
    MACHINE.use_card()
    address[0] = MACHINE.allocate(None, nbytes)


@call
def cudaFree(address: Handle):
    MACHINE.free(address)


@call
def cudaFreeHost(address: Handle):
    MACHINE.free(address)


@call
def cudaPointerGetAttributes(attributes: POINTER(PointerAttributes), address: Handle):
    home = MACHINE.allocation_at(address or 0)
    if not home:
        attributes[0] = PointerAttributes(UNREGISTERED, -2, None, address)
    elif home.card is None:
        attributes[0] = PointerAttributes(PINNED, MACHINE.thread.card, address, address)
    else:
        attributes[0] = PointerAttributes(ON_CARD, home.card, address, None)


@call
def cudaMemcpyAsync(target: Handle, source: Handle, nbytes: c_size_t, kind: c_int, stream: Handle):
    MACHINE.copy(target, source, nbytes, MACHINE.stream(stream))


@call
def cudaMemcpy(target: Handle, source: Handle, nbytes: c_size_t, kind: c_int):
    MACHINE.copy(target, source, nbytes, MACHINE.stream(None))
    MACHINE.wait(MACHINE.stream(None).mark())


@call
def cudaMemsetAsync(target: Handle, value: c_int, nbytes: c_size_t, handle: Handle):
    if not MACHINE.skips(stream := MACHINE.stream(handle)):
        stream.submit(Copy(bytes_at(target, nbytes), np.full(nbytes, value, np.uint8)))


# Streams and events. No stream waits for the default one, as if all were non-blocking.


@call
def cudaStreamCreateWithPriority(stream: HandleOut, flags: c_uint, priority: c_int):
    stream[0] = MACHINE.register(MACHINE.new_stream())


@call
def cudaStreamDestroy(stream: Handle):
    pass  # its work must still be done


@call
def cudaStreamSynchronize(stream: Handle):
    MACHINE.wait(MACHINE.stream(stream).mark())


@call
def cudaStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint):
    if mark := MACHINE.objects[event].mark:
        MACHINE.stream(stream).queue.follow(mark)


@call
def cudaEventCreateWithFlags(event: HandleOut, flags: c_uint):
    event[0] = MACHINE.register(Event(MACHINE.use_card()))


@call
def cudaEventDestroy(event: Handle):
    del MACHINE.objects[event]


@call
def cudaEventRecord(handle: Handle, stream: Handle):
    event = MACHINE.objects[handle]
    require_one_card(event.card, MACHINE.stream(stream).card)
    event.mark = MACHINE.stream(stream).mark()


@call
def cudaEventQuery(event: Handle):
    mark = MACHINE.objects[event].mark
    if mark and mark.time is None:
        raise CudaError(machine.NOT_READY)


@call
def cudaEventSynchronize(event: Handle):
    if mark := MACHINE.objects[event].mark:
        MACHINE.wait(mark)


@call
def cudaEventElapsedTime(milliseconds: POINTER(c_float), start: Handle, stop: Handle):
    marks = MACHINE.objects[start].mark, MACHINE.objects[stop].mark
    milliseconds[0] = 1000 * MACHINE.simulator.seconds_between(*marks)


# Graphs, which are tuples of operations


@call
def cudaStreamBeginCapture(handle: Handle, mode: c_int):
    if (stream := MACHINE.stream(handle)).is_default:
        raise CudaError(machine.NOT_WHILE_CAPTURING)
    stream.captured = []


@call
def cudaStreamIsCapturing(stream: Handle, status: IntOut):
    status[0] = MACHINE.stream(stream).captured is not None


@call
def cudaStreamEndCapture(handle: Handle, graph: HandleOut):
    stream = MACHINE.stream(handle)
    if stream.is_spoiled:
        stream.captured, stream.is_spoiled = None, False
        raise CudaError(machine.CAPTURE_SPOILED)
    graph[0], stream.captured = MACHINE.register(tuple(stream.captured)), None


@call
def cudaGraphInstantiate(runnable: HandleOut, graph: Handle, flags: c_ulonglong):
    runnable[0] = MACHINE.register(MACHINE.objects[graph])


@call
def cudaGraphLaunch(runnable: Handle, stream: Handle):
    MACHINE.stream(stream).queue.replay(MACHINE.objects[runnable])


@call
def cudaGraphDestroy(graph: Handle):
    del MACHINE.objects[graph]


@call
def cudaGraphExecDestroy(runnable: Handle):
    del MACHINE.objects[runnable]


# Kernels. The driver's functions, unlike the runtime's, make no context by themselves.


@call
def cuModuleLoadData(module: HandleOut, address: Handle):
    if not MACHINE.thread.has_context:
        raise CudaError(machine.INVALID_CONTEXT)
    compiled, source = MACHINE.compiled_at(address)
    if not binaries.runs_on(compiled, MACHINE.cards[MACHINE.thread.card].architecture):
        raise CudaError(machine.NO_BINARY)
    module[0] = MACHINE.register(Module(MACHINE.thread.card, compiled, source))


@call
def cuModuleUnload(module: Handle):
    pass


@call
def cuModuleGetFunction(function: HandleOut, handle: Handle, kernel: c_char_p):
    module, name = MACHINE.objects[handle], kernel.decode()
    if name not in module.functions:
        if (sizes := binaries.parameter_sizes(module.code, name)) is None:
            raise CudaError(machine.NOT_FOUND)
        parameters = module.source.signatures[name].parameters
        passed = [8 if each.is_pointer else each.dtype.itemsize for each in parameters]
        assert passed == sizes, f"{name} takes parameters of {sizes} bytes, not {passed}"
        module.functions[name] = MACHINE.register(Function(module.card, module.source, name))
    function[0] = module.functions[name]


@call
def cuLaunchKernel(
    handle: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared: c_uint,
    stream_handle: Handle,
    arguments: HandleOut,
    extra: Handle,
):
    if not MACHINE.thread.has_context:
        raise CudaError(machine.INVALID_CONTEXT)
    function, stream = MACHINE.objects[handle], MACHINE.stream(stream_handle)
    require_one_card(function.card, stream.card, MACHINE.thread.card)
    if not MACHINE.skips(stream):
        shape = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
        stream.submit(function.launch(*shape, shared, arguments))
