import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench import stand_in
from gpuped.devices import get_device
from gpuped.devices.gpu import Gpu
from gpuped.devices.selection import cupy_backend, has_nvidia_card
from gpuped.devices.simulator import Simulator
from gpuped.errors import DeviceError


def require(tool):
    """Return `tool()`. Where it is missing, skip the test, but never in CI."""
    try:
        return tool()
    except DeviceError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that reaches a reader whose package is missing, but never in CI."""
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if os.environ.get("CI") or error.name not in ("av", "pillow_heif", "pycocotools"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def simulator():
    """A fresh simulated card that does not check kernels, and so is quicker."""
    return Gpu("cuda-sim", require(Simulator))


@pytest.fixture
def checking_simulator():
    return Gpu("cuda-sim", require(lambda: Simulator(checking=True)))


@pytest.fixture
def card():
    try:
        return get_device("cuda")
    except DeviceError as error:
        if stand_in.is_installed():
            raise
        pytest.skip(str(error))


@pytest.fixture
def real_card(card):
    """For tests that run CuPy's own kernels."""
    if stand_in.is_installed():
        pytest.skip("the stand-in driver runs only gpuped's kernels")
    return card


@pytest.fixture
def over_stand_in(simulator, nvrtc):
    """A function that runs `python -m MODULE ARGUMENT...` over the stand-in driver."""
    require(stand_in.check_cupy)

    def run(*arguments, folder=None):
        command = [sys.executable, Path(stand_in.__file__).with_name("__main__.py"), *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use a card, for `pytest -m card`."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        names = [*getattr(item, "fixturenames", ()), *map(parameters.get, ("gpu", "fast_gpu"))]
        if "card" in names:
            item.add_marker("card")


CARDS = ["card"] if has_nvidia_card() else []


@pytest.fixture(params=["checking_simulator", *CARDS])
def gpu(request):
    """The checking simulator, and then a card, or the stand-in for one, where there is one."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["simulator", *CARDS])
def fast_gpu(request):
    """Like `gpu`, for tests of the logic around kernels."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def opencv_hog():
    if not hasattr(pytest.importorskip("cv2"), "HOGDescriptor"):
        pytest.skip("this OpenCV has no HOG detector")


@pytest.fixture
def nvrtc():
    require(cupy_backend)
    from gpuped.devices import nvrtc

    return nvrtc
