"""Features and leaves of stored windows, computed by the twin that detection runs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.simd import cast, store, view
from gpuped.devices.threads import parallel_range
from gpuped.stages.cascade.trees import UNSIGNED
from gpuped.stages.deep_trees.cpu import LANES, descend, feature, integrate, leaf_sum
from gpuped.stages.deep_trees.trees import pack_tests

BINS = 64
RANGE_SAMPLES = 256  # that set the range of a feature's bins


@dataclass(frozen=True)
class Cutouts:
    """Some of the windows in (windows, rows, channels, CELL_PITCH) cells."""

    cells: np.ndarray
    cols: int
    chosen: np.ndarray

    @classmethod
    def all(cls, cells: np.ndarray, cols: int) -> "Cutouts":
        return cls(np.ascontiguousarray(cells), cols, np.arange(len(cells)))

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, index: np.ndarray | slice) -> "Cutouts":
        return Cutouts(self.cells, self.cols, self.chosen[index])

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.cells.shape[1], self.cells.shape[2], self.cols

    def values(self, splits: np.ndarray) -> np.ndarray:
        """Return the (splits, cutouts) int16 features, in rows that are padded at the end."""
        values = np.empty((len(splits), (self._groups | 1) * LANES), np.int16)
        self._run(_values, splits, splits[:, UNSIGNED].copy(), values)
        return values

    def binned(self, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `values`, as uint8 bins; also return the top value in each feature's bins."""
        some = self[:: len(self) // RANGE_SAMPLES + 1]
        spare, ranked = len(some) // 100, np.sort(some.values(splits)[:, : len(some)], axis=1)
        least, greatest = ranked[:, [spare, -1 - spare]].T.astype(np.int64, order="C")
        shifts = np.frexp((greatest - least) // BINS)[1].astype(np.int64)
        bins = np.empty((len(splits), (self._groups | 4) * LANES), np.uint8)
        self._run(_bins, splits, splits[:, UNSIGNED].copy(), least, shifts, bins)
        tops = least[:, None] + (np.arange(1, BINS + 1) << shifts[:, None]) - 1
        return bins, tops.clip(-(2**15), 2**15 - 1)

    def answers(self, splits: np.ndarray) -> np.ndarray:
        """Return (trees, cutouts) uint8: the answers to (trees, depth) splits, as bits."""
        answers = np.empty((self._groups, len(splits), LANES), np.uint8)
        self._run(_answers, splits, answers)
        return answers.swapaxes(0, 1).reshape(len(splits), -1)[:, : len(self)]

    def sums(self, splits: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """Return the (cutouts, outputs) sums of oblivious trees, which have no floor here."""
        sums = np.empty((self._groups * LANES, leaves.shape[2]), np.int64)
        self._run(_sums, splits, leaves, sums)
        return sums[: len(self)]

    @property
    def _groups(self) -> int:
        return -(-len(self) // LANES)

    def _run(self, twin: Callable[..., None], splits: np.ndarray, *more: np.ndarray) -> None:
        starts = np.resize(self.chosen, (self._groups, LANES)) * np.prod(self.cells.shape[1:])
        tests = pack_tests(splits, self.shape)
        parallel_range(twin, self._groups, self.cells, starts, self.shape, tests, *more)


@jit
def _room(shape: tuple[int, int, int]) -> np.ndarray:
    return np.empty((shape[0] + 1, shape[1], shape[2] + 1, LANES), np.uint16)


@jit
def _values(
    start: int,
    stop: int,
    cells: np.ndarray,
    starts: np.ndarray,
    shape: tuple[int, int, int],
    tests: np.ndarray,
    is_unsigned: np.ndarray,
    out: np.ndarray,
) -> None:
    integrals = _room(shape)
    for group in range(start, stop):
        integrate(cells, starts[group], integrals)
        for test in range(len(tests)):
            value = view(feature(integrals, tests, test), np.int16)
            store(
                out, test * out.shape[1] + group * LANES, abs(value) if is_unsigned[test] else value
            )


@jit
def _bins(
    start: int,
    stop: int,
    cells: np.ndarray,
    starts: np.ndarray,
    shape: tuple[int, int, int],
    tests: np.ndarray,
    is_unsigned: np.ndarray,
    least: np.ndarray,
    shifts: np.ndarray,
    out: np.ndarray,
) -> None:
    integrals = _room(shape)
    for group in range(start, stop):
        integrate(cells, starts[group], integrals)
        for test in range(len(tests)):
            value = cast(view(feature(integrals, tests, test), np.int16), np.int32)
            value = max(value, value * (-1 if is_unsigned[test] else 1))
            bins = min(max(value - least[test], 0) >> shifts[test], BINS - 1)
            store(out, test * out.shape[1] + group * LANES, cast(bins, np.uint8))


@jit
def _answers(
    start: int,
    stop: int,
    cells: np.ndarray,
    starts: np.ndarray,
    shape: tuple[int, int, int],
    tests: np.ndarray,
    out: np.ndarray,
) -> None:
    integrals = _room(shape)
    for group in range(start, stop):
        integrate(cells, starts[group], integrals)
        descend(integrals, tests, out[group])


@jit
def _sums(
    start: int,
    stop: int,
    cells: np.ndarray,
    starts: np.ndarray,
    shape: tuple[int, int, int],
    tests: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    integrals, reached = _room(shape), np.empty((len(tests), LANES), np.uint8)
    for group in range(start, stop):
        integrate(cells, starts[group], integrals)
        descend(integrals, tests, reached)
        for lane in range(LANES):
            for output in range(leaves.shape[2]):
                out[group * LANES + lane, output] = leaf_sum(leaves, 0, reached, lane, output)
