"""The simulator and the checked launch catch what a card would get wrong in silence."""

from pathlib import Path

import numpy as np
import pytest

from gpuped.devices import get_device
from gpuped.devices.driver import Copy
from gpuped.devices.kernels import Kernels
from gpuped.errors import DeviceError, DeviceMemoryError

FOLDER = Path(__file__).parents[1] / "kernels"
THREADS = 320
STARTS = (0, 7, 7, 100, 319)
FAULTS = Kernels(FOLDER / "faults.cu")
COLLECTIVES = Kernels(FOLDER / "collectives.cu", THREADS=THREADS, STARTS=STARTS)


@pytest.mark.parametrize(
    ("kernel", "blocks", "message"),
    [
        ("write_past_end", 1, "out-of-bounds write of 4 bytes, in thread 63"),
        ("missing_barrier", 1, "race in shared memory"),
        ("missing_warp_barrier", 1, "race in shared memory"),
        ("blocks_collide", 2, "race in global memory: write after another thread's write"),
        ("read_unwritten", 1, "atomic of unwritten global memory"),
        ("read_unwritten_shared", 1, "read of unwritten shared memory"),
        ("past_dynamic_shared", 1, "out-of-bounds write of 4 bytes, in thread 4"),
        ("misaligned", 1, "misaligned access"),
        ("overflow", 1, "signed overflow"),
        ("divergent_barrier", 1, "different barriers"),
        ("absent_lanes", 1, "lanes that never arrive"),
    ],
)
def test_planted_fault_is_caught_on_its_line(checking_simulator, kernel, blocks, message):
    out = checking_simulator.empty(64, np.int32)
    FAULTS.launch(kernel, blocks, 64, out, shared=16)
    with pytest.raises(DeviceError, match=message) as caught:
        checking_simulator.download(out)
    for number, line in enumerate(FAULTS.source.path.read_text().splitlines(), 1):
        if line.endswith(f"// {kernel}"):
            assert f"faults.cu:{number}" in str(caught.value)


def test_large_block_needs_launch_bounds(checking_simulator):
    out = checking_simulator.empty(512, np.int32)
    FAULTS.launch("blocks_collide", 1, 512, out)
    with pytest.raises(DeviceError, match="__launch_bounds__"):
        checking_simulator.download(out)


def test_scalars_are_converted_by_the_signature(gpu):
    out = gpu.empty(4, np.float32)
    FAULTS.launch("scale", 1, 4, gpu.upload(np.arange(4, dtype=np.int32)), 0.75, np.int64(2), out)
    assert gpu.download(out).tolist() == [2, 2.75, 3.5, 4.25]


def test_wrong_arguments_are_refused(gpu):
    numbers, out = gpu.zeros(4, np.int32), gpu.empty(4, np.float32)
    elsewhere = get_device("cuda-sim:1").zeros(4, np.int32)
    for arguments, error, message in [
        ((gpu.zeros(4, np.int64), 1.0, 0, out), TypeError, "`in` must be a device array of int32"),
        ((np.zeros(1, np.int32), 1.0, 0, out), TypeError, "not ndarray"),
        ((numbers, out, 0, out), TypeError, "`factor` must be float32"),
        ((numbers, 1.0, 0.7, out), TypeError, "`extra` must be uint8, not float"),
        ((numbers, 1.0, np.int64(256), out), OverflowError, "256"),
        ((numbers, 1.0, out), TypeError, "takes 4 arguments"),
        ((elsewhere, 1.0, 0, out), TypeError, "one device"),
    ]:
        with pytest.raises(error, match=message):
            FAULTS.launch("scale", 1, 4, *arguments)


@pytest.mark.parametrize(
    ("grid", "block", "shared"), [((1, 65536), 1, 0), (1, (64, 32), 0), (1, 1, 49153), (-1, 1, 0)]
)
def test_launches_past_cudas_limits_are_refused(simulator, grid, block, shared):
    with pytest.raises(ValueError, match="CUDA"):
        FAULTS.launch("overflow", grid, block, simulator.empty(1, np.int32), shared=shared)


def test_empty_grid_runs_nothing(gpu):
    out = gpu.zeros(64, np.int32)
    FAULTS.launch("write_past_end", (3, 0), 8, out)
    assert not gpu.download(out).any()


@pytest.mark.parametrize("block", [THREADS, (16, 10, 2)])
def test_collectives_match_numpy(gpu, block):
    values = np.random.default_rng(0).integers(-(2**40), 2**40, THREADS)
    warps, groups, bits = values.reshape(-1, 32), values.reshape(-1, 8), 1 << np.arange(32)
    expected = [
        warps.sum(1).repeat(32),
        warps.cumsum(1).ravel(),
        values.sum(),
        values.min(),
        values.max(),
        values.cumsum() - values,
        values.sum(),
        groups[:, [3, 4, 5, 6, 7, 5, 6, 7]].ravel(),
        ((warps > 0) @ bits).repeat(32),
        ((warps[:, :, None] % 4 == warps[:, None] % 4) @ bits).ravel(),
        (values > 0).sum(),
        values[::-1],
        np.searchsorted(STARTS, np.arange(THREADS), "right") - 1,
    ]
    out = gpu.empty((len(expected), THREADS), np.int64)
    COLLECTIVES.launch("collectives", 1, block, gpu.upload(values), out, shared=8 * THREADS)
    np.testing.assert_array_equal(gpu.download(out), np.broadcast_arrays(*expected))


def test_intrinsics_match_their_definitions(gpu):
    words = np.random.default_rng(1).integers(0, 2**32, (64, 3), np.uint32)
    a, b, c = words.T.astype(np.uint64)
    octets = words.view(np.uint8).reshape(64, 3, 4).astype(int)
    signed = words.view(np.int8).reshape(64, 3, 4).astype(int)
    selectors = words[:, 2:] >> 4 * np.arange(4) & 7
    weights = 256 ** np.arange(4)
    expected = [
        (octets[:, 0] * octets[:, 1]).sum(1) + words[:, 2],
        (signed[:, 0] * signed[:, 1]).sum(1) + words[:, 2],
        np.take_along_axis(octets.reshape(64, 12), selectors, 1) @ weights,
        (b << 32 | a) >> c % 32,
        (b << 32 | a) << c % 32 >> 32,
        a * b >> 32,
        abs(octets[:, 0] - octets[:, 1]) @ weights,
    ]
    out = gpu.empty((64, 7), np.uint32)
    COLLECTIVES.launch("intrinsics", 1, 64, gpu.upload(words), out)
    np.testing.assert_array_equal(gpu.download(out).T, [row.astype(np.uint32) for row in expected])


def test_device_arrays_are_opaque_and_start_as_garbage(simulator):
    array = simulator.empty((2, 4), np.uint8)
    for misuse in (np.asarray, bool, lambda x: x[0], lambda x: x + 1):
        with pytest.raises(TypeError):
            misuse(array)
    assert simulator.download(array.reshape(-1).view(np.uint32)).tolist() == [0xCDCDCDCD] * 2


@pytest.mark.parametrize("ordered", [False, True])
def test_streams_run_in_order_only_when_told_to(simulator, ordered):
    driver, array = simulator.driver, simulator.empty(4, np.uint8)
    writer, reader = driver.new_stream(), driver.new_stream()
    pinned, seen = driver.allocate_pinned(4), driver.allocate_pinned(4)
    pinned[:] = 1
    writer.submit(Copy(array, pinned))
    pinned[:] = 2  # too early: the copy has not run
    if ordered:
        reader.follow(writer.mark())
    reader.submit(Copy(seen, array))
    driver.wait(reader.mark())
    assert seen[0] == (2 if ordered else 0xCD)


def test_memory_cap_counts_living_arrays(simulator):
    simulator.driver.memory_cap = 1000
    held = simulator.empty(600, np.uint8)
    with pytest.raises(DeviceMemoryError):
        simulator.empty(600, np.uint8)
    del held
    assert simulator.empty(1000, np.uint8).nbytes == 1000
