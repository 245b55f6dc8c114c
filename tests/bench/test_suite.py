"""The speed suite's own logic. Its figures are not tested."""

import re
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from bench import floors, pages, suite
from bench.__main__ import DOCUMENTED, SECTIONS, main
from bench.accuracy import TRIALS
from bench.frames import Frames, save_video
from bench.record import Record
from bench.report import update_docs
from bench.suite import Scope, Suite
from gpuped.detectors.model import Search
from gpuped.devices.threads import get_threads
from gpuped.diagnostics.profile import operations_of
from tests.devices.test_compilation import FILES, sources_of
from tests.dots import Dots, noise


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


def test_a_slow_contender_has_its_turns_and_a_quick_one_its_time(monkeypatch):
    clock, order = SimpleNamespace(now=0), []

    def work(name, seconds):
        order.append(name)
        clock.now += seconds + 100 * (len(order) == 1)  # the first call is held up

    monkeypatch.setattr(suite, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    race = Suite(Scope(turns=3, seconds=5), None).race
    assert race({"s": partial(work, "s", 9), "q": partial(work, "q", 1)}) == {"s": 9, "q": 1}
    assert "".join(order) == "sqsqsqqq"


def test_a_whole_record_fills_every_place_in_the_docs(tmp_path):
    (tmp_path / pages.CHART).parent.mkdir(parents=True)
    for page in pages.PAGES:
        text = (pages.ROOT / page).read_text("utf-8")
        unfilled = re.sub(r"(?s)(<!-- \w+ -->).*?(<!-- end -->)", r"\1UNFILLED\2", text)
        (tmp_path / page).write_text(unfilled, "utf-8")
    names = "ap50 miss_rate recall false_per_image calibration_error leaning night everyday changed"
    figures = dict.fromkeys(names.split(), 0.5)
    accuracy = {trial: {"rrr": figures, "network": figures} for trial in TRIALS}
    accuracy["factory"]["rrr"] = figures | {"ap50": 0.9}
    accuracy["cropped"]["rrr"] = {}
    times = {"Factory and PRW": 7, "640×480 street": 5, "1920×1080 street": 30}
    rows = [{"Detector": name, **times} for name in ("rrr", "network")]
    speed = {section.__name__: rows for section in DOCUMENTED}

    pages.write_docs(Record({"CPU": "A CPU", "GPU": "A card"}, speed, accuracy), tmp_path)
    readme, benchmarks, models = ((tmp_path / page).read_text("utf-8") for page in pages.PAGES)
    assert "UNFILLED" not in benchmarks and (tmp_path / pages.CHART).exists()
    assert "| rrr | 90.0 | 50.0 | 50.0 | 5 | 30 |" in readme
    assert "| Penn-Fudan, cut off | trained on it | 50.0 |" in models
    assert all(f"| {heading} | rrr |" in models for heading, _ in pages.ACCURACY_TABLES.values())
    assert benchmarks.count("| rrr | 7 |") == len(DOCUMENTED)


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
    for options in ([], ["data", "--quick"], ["data", "--device", "cuda-sim"]):
        with pytest.raises(SystemExit):
            main([*options, "--docs"])
        assert "only real measurements" in capsys.readouterr().err


@pytest.mark.slow
def test_the_whole_suite_runs(simulator, nvrtc, tmp_path, capsys):
    assert nvrtc.compile_source(floors.KERNELS.source, 90).cubin
    save_video(video := tmp_path / "a.mp4", noise(3, 144, 96))
    model, output = pages.ROOT / "gpuped/models/cascade.safetensors", tmp_path / "bench.json"
    options = ["--quick", "--device=cuda-sim", f"--output={output}", "--camera", model, video]
    main([*map(str, options), *(f"--only={name}" for name in SECTIONS)])
    printed = set(re.findall(r"(?m)^## (\w+)", capsys.readouterr().out))
    assert printed == SECTIONS.keys() - ({"two_threads"} if get_threads() < 2 else set())
    assert not output.exists()
