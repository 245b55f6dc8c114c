"""Choosing a device, and keeping compiled code."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import gpuped
from gpuped.devices import CPU, cache, get_device, selection, wheels
from gpuped.devices.simulator import Simulator
from gpuped.errors import DeviceError


@pytest.fixture(autouse=True)
def nothing_chosen_yet(monkeypatch):
    monkeypatch.setattr(selection, "_gpus", {})
    monkeypatch.setattr(selection, "_cuda_process", None)
    selection._automatic.cache_clear()
    yield
    selection._automatic.cache_clear()


@pytest.fixture
def two_cards(simulator, monkeypatch):
    """A machine with two cards, of which the first is broken."""

    def open_card(index):
        return Simulator(memory_cap=index << 20)

    backend = SimpleNamespace(card_count=lambda: 2, Cuda=open_card)
    monkeypatch.setattr(selection, "cupy_backend", lambda: backend)
    monkeypatch.setattr(selection, "has_nvidia_card", lambda: True)


def refusal(name):
    with pytest.raises(DeviceError) as caught:
        get_device(name)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "CUDA", "cuda:0,cuda:1", "", 0, None])
def test_unknown_names_are_refused(name):
    assert "use auto, cpu, cuda, cuda:N or cuda-sim" in refusal(name)


def test_cuda_without_cupy_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(wheels, "installed_wheels", list)
    assert 'CuPy is not installed; run pip install "gpuped[cuda13]"' in refusal("cuda")


def test_cuda_without_nvrtc_says_how_to_get_it(nvrtc, monkeypatch):
    def load_nvrtc():
        from cuda.pathfinder import DynamicLibNotFoundError

        raise DynamicLibNotFoundError('Failure finding "libnvrtc.so"\nand more')

    monkeypatch.setattr(nvrtc.nvrtc, "getVersion", load_nvrtc)
    assert "NVRTC, CUDA's compiler, is not installed; run pip" in refusal("cuda")


@pytest.mark.parametrize(
    ("installed", "advice"),
    [
        (["cupy-cuda12x"], 'uninstall cupy-cuda12x, and then pip install "gpuped[cuda12]"'),
        (["cupy-cuda13x", "cupy-cuda12x"], "uninstall cupy-cuda13x cupy-cuda12x, and then"),
        (["cupy"], "uninstall cupy, and then"),
    ],
)
def test_advice_never_puts_one_cupy_over_another(monkeypatch, installed, advice):
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace())  # as half a wheel leaves it
    monkeypatch.setattr(wheels, "installed_wheels", lambda: installed)
    assert f"CuPy does not load; run pip {advice}" in refusal("cuda")


def test_an_old_nvrtc_is_refused(nvrtc, monkeypatch):
    monkeypatch.setattr(nvrtc.nvrtc, "getVersion", lambda: (12, 1))
    with pytest.raises(DeviceError, match=r"older than 12\.4"):
        selection.cupy_backend().Cuda(0)


def test_cuda_without_a_driver_says_so(nvrtc):
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        assert "there is no NVIDIA driver; install one" in refusal("cuda:1")
    else:
        pytest.skip("this machine has a driver")


@pytest.mark.parametrize("has_card", [False, True])
def test_auto_says_once_why_a_card_is_not_used(monkeypatch, caplog, has_card):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(selection, "has_nvidia_card", lambda: has_card)
    assert get_device("auto") is get_device("auto") is CPU
    assert ["CuPy is not installed" in message for message in caplog.messages] == [True] * has_card


def test_auto_takes_the_first_card_that_works_and_cuda_never_falls_back(two_cards):
    assert get_device("auto") is get_device("cuda:1")
    assert "no room" in refusal("cuda")
    assert "2 card(s)" in refusal("cuda:2")


def test_after_a_fork_auto_moves_to_the_cpu_and_cuda_explains(two_cards, monkeypatch, caplog):
    assert get_device("auto").is_gpu
    child = os.getpid() + 1
    monkeypatch.setattr(os, "getpid", lambda: child)
    assert get_device("auto") is CPU
    assert '"spawn"' in caplog.messages[-1]
    assert '"spawn"' in refusal("cuda:1")


def test_twins_are_cached_outside_the_package_until_changed_or_damaged(tmp_path):
    package, folder = tmp_path / "gpuped", tmp_path / "cache"
    unneeded = shutil.ignore_patterns("__pycache__", "models")
    shutil.copytree(Path(gpuped.__file__).parent, package, ignore=unneeded)
    (package / "twin.py").write_text(
        "from gpuped.devices.jit import jit\n"
        "from gpuped.helper import ANSWER\n"
        "print(jit(lambda: ANSWER)())\n"
    )

    def run(answer):
        (package / "helper.py").write_text(f"ANSWER = {answer}\n")
        files = set(package.rglob("*"))
        command = [sys.executable, "-B", "-c", "import gpuped.twin"]
        environment = os.environ | {"GPUPED_CACHE_DIR": str(folder)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert set(package.rglob("*")) == files
        return done.stdout.strip(), "Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [("1", True), ("1", False), ("2", True)]
    for pattern, kept in [("*.nbi", 0), ("*.nbc", 0.5)]:
        for file in folder.rglob(pattern):
            os.truncate(file, int(kept * file.stat().st_size))
        assert run(2) == ("2", True)
    assert run(2) == ("2", False)


@pytest.mark.parametrize("kept", [0, 5, 500, 1000])
def test_a_kernel_that_was_cut_short_is_built_again(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    builds = []

    def build(draft):
        builds.append(draft.write_bytes(bytes(1000)))

    os.truncate(cache.cached_file(".cubin", "recipe", build), kept)
    for _ in range(2):
        assert cache.contents(cache.cached_file(".cubin", "recipe", build)) == bytes(1000)
    assert len(builds) == 2


def test_an_unusable_cache_folder_is_reported_and_replaced(tmp_path, monkeypatch, caplog):
    from gpuped.devices.cache import cache_folder

    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUPED_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert cache_folder.__wrapped__().is_dir()
    assert "GPUPED_CACHE_DIR" in caplog.text
