"""The speed suite's own logic. Its figures are not tested."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from bench import floors
from bench.__main__ import SECTIONS, main
from bench.frames import Frames
from bench.report import update_docs
from gpuped.detectors.model import Search
from gpuped.diagnostics.profile import operations_of
from tests.dots import Dots, noise
from tests.test_compilation import FILES, sources_of

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


@pytest.mark.parametrize("size", [(10, 12), (40, 50), (130, 170)])
def test_frames_are_distinct_and_made_of_unscaled_pixels(size):
    pictures = [noise(1, 40, 50)[0], noise(1, 33, 61, seed=1)[0]]
    frames = Frames(pictures).take(size, 12)
    assert {frame.shape for frame in frames} == {(*size, 3)}
    assert len({frame.tobytes() for frame in frames}) == 12
    colours = np.concatenate([picture.reshape(-1, 3) for picture in pictures]) @ [1, 256, 65536]
    assert np.isin(np.stack(frames) @ [1, 256, 65536], colours).all()


def test_tables_replace_only_their_own_places(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("a\n<!-- one -->\nold\n<!-- end -->\nb\n<!-- two -->\nkept\n<!-- end -->\n")
    update_docs(page, {"one": [{"name": "x|<y>", "ms": 1234.5}, {"ms": 0.01234}]})
    assert page.read_text() == (
        "a\n<!-- one -->\n| name | ms |\n| --- | --- |\n| x\\|\\<y\\> | 1,234 |\n|  | 0.0123 |\n"
        "<!-- end -->\nb\n<!-- two -->\nkept\n<!-- end -->\n"
    )


def test_the_page_has_a_place_for_every_table():
    assert set(re.findall(r"<!-- (\w+) -->", PAGE.read_text("utf-8"))) == {
        *SECTIONS,
        "machine",
        "end",
    }


def test_a_kernels_bytes_are_those_it_touches(simulator, monkeypatch):
    image = np.zeros((10, 10, 3), np.uint8)
    image[3, :2, 0] = 255
    model = Dots()
    *_, counter, launch, _ = operations_of(model, simulator, [image], Search(64))
    floors.execution.execute(counter, False, ())
    monkeypatch.setitem(floors.OPERATIONS, "kernels.find_dots", lambda k: k.visits.count + k.dots)
    # 100 red bytes, and the rest of two pixels; the table; two rows; the count, read and written.
    assert floors.need(launch) == {"bytes": 104 + 24 + 32 + 8, "operations": 2 + 8}


def test_every_kernel_has_a_formula():
    kernels = {
        f"{source.path.parent.name}.{name}"
        for file in FILES
        for source in sources_of(file)
        for name in source.signatures
    }
    assert kernels == floors.OPERATIONS.keys()


def test_kernels_outside_the_models_have_floors(simulator):
    listed = set()
    operations = floors.lone_operations(simulator, noise(1, 24, 32))
    needs = floors.new_needs(operations, listed)
    assert needs["pixels.pack_rgb"]["bytes"] >= 2 * 24 * 32 * 3  # read by address, and written
    assert needs["haar.haar_features"]["operations"] > 0
    assert floors.new_needs(operations, listed) == {}


def test_simulated_or_quick_figures_cannot_reach_the_docs(simulator, capsys):
    for options in (["--quick"], ["--device", "cuda-sim"]):
        with pytest.raises(SystemExit):
            main([*options, "--docs", str(PAGE)])
        assert "only real measurements" in capsys.readouterr().err


@pytest.mark.slow
def test_the_whole_suite_runs(simulator, nvrtc, tmp_path):
    assert nvrtc.compile_source(floors.KERNELS.source, 90).cubin
    main(["--quick", "--device", "cuda-sim", "--output", str(tmp_path / "bench.json")])
    report = json.loads((tmp_path / "bench.json").read_text())
    assert report["hardware"]["GPU"] == "simulator" and "numba" in report["versions"]
    assert report["tables"].keys() == SECTIONS.keys() and all(report["tables"].values())
