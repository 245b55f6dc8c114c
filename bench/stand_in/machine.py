"""The machine that the stand-in pretends to be. Tests change its fields, and read them back."""

import ctypes
import threading
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import numpy as np

from gpuped.devices.driver import Copy, Launch
from gpuped.devices.simulator import SimulatedStream, Simulator
from gpuped.devices.simulator.execution import GARBAGE

NAME = "Stand-in driver with no card"

# CUDA's own numbers, which its runtime and its driver share.
INVALID_VALUE, OUT_OF_MEMORY, BUSY, NO_SUCH_DEVICE = 1, 2, 46, 101
INVALID_CONTEXT, NO_BINARY, WRONG_HANDLE, NOT_FOUND, NOT_READY = 201, 209, 400, 500, 600
LAUNCH_FAILED, NOT_SUPPORTED, NOT_WHILE_CAPTURING, CAPTURE_SPOILED = 719, 801, 900, 901


class CudaError(Exception):
    """Ends a call with the status that is its argument."""


@dataclass(eq=False)
class Card:
    architecture: int = 90
    memory: int = 8 << 30
    is_busy: bool = False  # another program has it to itself
    has_context: bool = False


@dataclass(eq=False)
class Allocation:
    card: int | None  # None for pinned memory on the host
    address: int
    nbytes: int
    array: np.ndarray


@dataclass(eq=False)
class Stream:
    card: int
    queue: SimulatedStream
    is_default: bool = False
    captured: list | None = None  # the operations of a graph that is being captured
    is_spoiled: bool = False  # that capture can only be ended, which fails

    def submit(self, operation):
        if self.is_spoiled:
            raise CudaError(CAPTURE_SPOILED)
        if self.captured is None:
            self.queue.submit(operation)
        else:
            self.captured.append(operation)

    def mark(self):
        if self.captured is not None:
            raise CudaError(NOT_WHILE_CAPTURING)
        return self.queue.mark()


@dataclass(eq=False)
class Event:
    card: int
    mark: object = None  # the simulator's event, once it has been recorded


@dataclass(eq=False)
class Module:
    card: int
    code: bytes
    source: object
    functions: dict = field(default_factory=dict)  # handles, by name


@dataclass(eq=False)
class Function:
    card: int
    source: object
    name: str

    def launch(self, grid, block, shared, pointers):
        """Read the arguments now, as CUDA does; the launch itself runs later."""
        parameters = self.source.signatures[self.name].parameters
        kinds = [np.dtype(np.uint64) if each.is_pointer else each.dtype for each in parameters]
        arguments = tuple(
            bytes_at(pointers[index], kind.itemsize).view(kind)[0]
            for index, kind in enumerate(kinds)
        )
        return Launch(self.source, self.name, grid, block, shared, arguments, False)


class Thread(threading.local):
    card = 0
    has_context = False


class Machine:
    """Cards, and all that has been made on them. Device memory is host memory."""

    def __init__(self):
        self.cards = [Card(), Card()]
        self.is_installed = False
        self.is_idle = False  # the streams that a program makes do nothing, and download zeros
        self.calls = Counter()
        self.thread = Thread()
        self.allocations = {}  # by address
        self.objects = {}  # by handle
        self._handles = count(16)  # 0 to 2 name default streams
        self._default_streams = {}
        self._compiled = {}  # the last code that each thread compiled, and its source

    @cached_property
    def simulator(self):
        return Simulator()

    def noting_sources(self, compile_code):
        """Wrap gpuped's compiler: the simulator runs a module from its source, not its code."""

        def compile_and_note(source, *rest):
            code = compile_code(source, *rest)
            self._compiled[threading.get_ident()] = code, source
            return code

        return compile_and_note

    def compiled_at(self, address):
        """Return the code at an address, and its source, if this thread has just compiled it."""
        code, source = self._compiled.pop(threading.get_ident(), (None, None))
        if code is None or ctypes.string_at(address, len(code)) != code:
            raise CudaError(NOT_SUPPORTED)  # one of CuPy's own kernels
        return code, source

    def use_card(self, index=None):
        """Make a context on a card, by default the thread's, as most calls do; return its index."""
        index = self.thread.card if index is None else index
        if not 0 <= index < len(self.cards):
            raise CudaError(NO_SUCH_DEVICE)
        if self.cards[index].is_busy:
            raise CudaError(BUSY)
        self.cards[index].has_context = self.thread.has_context = True
        self.thread.card = index
        return index

    def register(self, thing):
        handle = next(self._handles)
        self.objects[handle] = thing
        return handle

    def new_stream(self, is_default=False):
        return Stream(self.use_card(), self.simulator.new_stream(), is_default)

    def stream(self, handle):
        if handle and handle > 2:
            return self.objects[handle]
        card = self.use_card()
        return self._default_streams.get(card) or self._default_streams.setdefault(
            card, self.new_stream(is_default=True)
        )

    def skips(self, stream):
        return self.is_idle and not stream.is_default

    def wait(self, mark):
        self.simulator.wait(mark)

    def forbid_captures(self, card):
        """Fail if any of a card's streams is being captured, and spoil those captures."""
        streams = [each for each in list(self.objects.values()) if isinstance(each, Stream)]
        capturing = [each for each in streams if each.card == card and each.captured is not None]
        for stream in capturing:
            stream.is_spoiled = True
        if capturing:
            raise CudaError(NOT_WHILE_CAPTURING)

    def wait_for_all(self):
        for stream in [*self._default_streams.values(), *list(self.objects.values())]:
            if isinstance(stream, Stream) and stream.captured is None:
                self.wait(stream.mark())

    def used_bytes(self, card):
        return sum(each.nbytes for each in list(self.allocations.values()) if each.card == card)

    def allocate(self, card, nbytes):
        if card is not None and self.used_bytes(card) + nbytes > self.cards[card].memory:
            raise CudaError(OUT_OF_MEMORY)
        array = np.empty(nbytes + 512, np.uint8)
        if not self.is_idle:
            array[:] = GARBAGE
        address = array.ctypes.data + -array.ctypes.data % 512
        self.allocations[address] = Allocation(card, address, nbytes, array)
        return address

    def free(self, address):
        self.wait_for_all()
        self.allocations.pop(address, None)

    def allocation_at(self, address):
        """Return the allocation that holds an address, or None for ordinary host memory."""
        for each in list(self.allocations.values()):
            if each.address <= address < each.address + each.nbytes:
                return each
        return None

    def copy(self, target, source, nbytes, stream):
        """Queue a copy. Ordinary host memory is read at once, and written before this returns."""
        target_home, source_home = self.allocation_at(target), self.allocation_at(source)
        for address, home in ((target, target_home), (source, source_home)):
            if home and address + nbytes > home.address + home.nbytes:
                raise CudaError(INVALID_VALUE)
        if self.skips(stream):
            if not target_home or target_home.card is None:
                ctypes.memset(target, 0, nbytes)
            return
        given = bytes_at(source, nbytes)
        stream.submit(Copy(bytes_at(target, nbytes), given if source_home else given.copy()))
        if not target_home:
            self.wait(stream.mark())


def bytes_at(address, nbytes):
    return np.frombuffer((ctypes.c_char * nbytes).from_address(address), np.uint8)


MACHINE = Machine()
