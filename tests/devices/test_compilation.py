"""Every kernel compiles for real cards, with no spills and no double precision."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import gpuped
from gpuped.devices.kernels import MAX_SHARED, Kernels
from gpuped.stages.cascade.cuda import MAX_COPY
from gpuped.stages.convolution.layers import MAX_TERMS
from gpuped.stages.deep_trees.trees import MAX_CORNERS

PACKAGE = Path(gpuped.__file__).parent
FILES = sorted(str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.cu"))
OTHER_ARCHITECTURES = [pytest.param(number, marks=pytest.mark.slow) for number in (75, 80, 120)]
# The most dynamic shared memory that each file's launches ask for, on top of the static.
DYNAMIC_SHARED = {"convolution": 32 * MAX_TERMS, "cascade": MAX_COPY, "deep_trees": 2 * MAX_CORNERS}


def sources_of(file):
    """Return a .cu file with each set of constants that the modules beside it give."""
    found = set()
    for path in (PACKAGE / file).parent.glob("*.py"):
        if "Kernels(" not in path.read_text("utf-8"):  # others may need packages that are missing
            continue
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        module = import_module(".".join(parts).removesuffix(".__init__"))
        found |= {value.source for value in vars(module).values() if isinstance(value, Kernels)}
    return [source for source in found if source.path == PACKAGE / file]


@pytest.mark.parametrize("architecture", [90, *OTHER_ARCHITECTURES])
@pytest.mark.parametrize("file", FILES)
def test_kernels_compile_cleanly(nvrtc, file, architecture):
    sources = sources_of(file)
    assert sources, "no module launches this file"
    for source in sources:
        compiled = nvrtc.compile_source(source, architecture)
        entries = re.findall(r"\.entry (\w+)", compiled.ptx.decode())
        assert sorted(entries) == sorted(source.signatures), 'kernels must be extern "C"'
        spills = re.findall(r"(\d+) bytes spill", compiled.log)
        assert set(spills) == {"0"}, compiled.log
        static = max(map(int, re.findall(r"(\d+) bytes smem", compiled.log)), default=0)
        assert static + DYNAMIC_SHARED.get(source.path.parent.name, 0) <= MAX_SHARED
        assert b".f64" not in compiled.ptx


def test_cubins_are_compiled_once(nvrtc, monkeypatch):
    (source,) = sources_of("devices/kernels.cu")
    first = nvrtc.cached_code(source, nvrtc.Target(90))
    monkeypatch.delattr(nvrtc, "compile_source")
    assert nvrtc.cached_code(source, nvrtc.Target(90)) == first
    assert first.startswith(b"\x7fELF")
