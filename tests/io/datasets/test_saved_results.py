"""Whatever `detect` writes, `evaluate --results` reads; and so it does other detectors' results."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from gpuped.errors import InputError
from gpuped.io.datasets import Example, read_dataset
from gpuped.io.datasets.results import read_results, results_for
from gpuped.io.datasets.saved import read_saved
from gpuped.io.datasets.thinning import searched_frames
from tests import footage
from tests import labelled_sets as sets
from tests.labelled_sets import BOXES, save

pytest_plugins = "tests.command_fixtures"

SIZE = 64, 96
FORMATS = ["jsonl", "csv", "coco", "mot", "yolo", "table"]


def box_of(number):
    """What `NumberReader` finds. Numbers 13 apart have boxes that do not overlap."""
    return [] if number == footage.NOBODY else [[number, 20, number + 12, 50]]


def numbers_for(count, first=0):
    return [footage.NOBODY if n == 2 else 13 * (first + n) % 64 for n in range(count)]


def label_images(names):
    for name, number in zip(names, numbers_for(len(names)), strict=True):
        footage.save_image(path := Path("set", name), number)
        save(path.with_suffix(".xml"), sets.voc_text(path.name, box_of(number), SIZE))
    return len(names)


def label_frames(path, numbers):
    rows = (f"{n},1,{x + 1},21,12,30,1\n" for n, k in enumerate(numbers, 1) for x, *_ in box_of(k))
    save(path, "".join(rows))


def label_video(name, count=6, first=0):
    label_frames(Path("set", name).with_suffix(".txt"), numbers := numbers_for(count, first))
    footage.save_video(Path("set", name), list(map(footage.picture, numbers)), rate=10)
    return count


def label_sequences(*names):
    for first, name in enumerate(names):
        label_frames(Path("set", name, "gt/gt.txt"), numbers := numbers_for(5, first))
        for frame, number in enumerate(numbers, 1):
            footage.save_image(f"set/{name}/img1/{frame:06}.png", number)
    return 5 * len(names)


SETS = {
    "one image": lambda: label_images(["a.png"]),
    "images": lambda: label_images(["B.png", "a 10.png", "a 9.png", "=c.v2.png", "c_2.png"]),
    "numbered images": lambda: label_images(["0.png", "1.png", "2.png", "3.png", "10.png"]),
    "namesakes": lambda: label_images(["1.png", "north/1.png", "south/1.png", "south/2.png"]),
    "one video": lambda: label_video("clip.v2.mp4"),
    "videos": lambda: sum(
        label_video(name, first=n) for n, name in enumerate(["a/x.mp4", "b/x.mp4", "y_1.mp4"])
    ),
    "one sequence": lambda: label_sequences("walk"),
    "sequences": lambda: label_sequences("walk", "run"),
}


def round_trip(detect, command, form, *options, keep_journal=False):
    is_many_videos = len(list(Path("set").rglob("*.mp4"))) > 1
    is_one_image = [path.name for path in Path("set").rglob("*.png")] == ["a.png"]
    in_folder = (form == "yolo" and not is_one_image) or (form == "mot" and is_many_videos)
    output = "out" if in_folder else "out.txt"
    assert detect("set", "--format", form, "--output", output, *options).status == 0
    for journal in () if keep_journal else Path().rglob(".*resume"):
        journal.unlink()
    outcome = command("evaluate", "set", "--results", output, "--json")
    assert outcome.status == 0, outcome.err
    return outcome, json.loads(outcome.out)[output]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", SETS)
def test_whatever_detect_writes_evaluate_reads(detect, command, name, form):
    count = SETS[name]()
    _, figures = round_trip(detect, command, form)
    assert (figures["images"], figures["ap50"], figures["false_per_image"]) == (count, 1, 0)
    assert figures["mean_iou"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("fps", "keep_journal"), [(2, False), (4, True)])
def test_frames_that_fps_skipped_are_not_misses(detect, command, form, fps, keep_journal):
    label_video("clip.mp4", 50)
    outcome, figures = round_trip(detect, command, form, "--fps", fps, keep_journal=keep_journal)
    assert (figures["images"], figures["ap50"]) == (5 * fps, 1)
    assert f"{50 - 5 * fps} more were not searched" in outcome.err


def test_mot_results_for_images_named_in_another_order(detect, command):
    label_images(["a.png", "b.png", "c.png", "d.png"])
    detect("set/d.png", "set/b.png", "set/a.png", "--output", "out.txt")
    figures = json.loads(command("evaluate", "set", "--results", "out.txt", "--json").out)
    assert (figures["out.txt"]["ap50"], figures["out.txt"]["mean_iou"]) == (1, 1)


@pytest.mark.parametrize("form", FORMATS)
def test_video_whose_pixels_are_not_square(detect, command, reader, form):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    numbers = [0, 14, 28]
    save(
        Path("set/gt.txt"),
        "".join(f"{n},1,{k // 2 + 1},21,6,30\n" for n, k in enumerate(numbers, 1)),
    )
    footage.save_video("set/x.mp4", [footage.picture(k)[:, ::2] for k in numbers], prepare=squeeze)
    example = read_dataset("set")[1]
    assert example.size == example.read_image().shape[:2] == SIZE
    assert example.boxes.tolist() == box_of(14)
    assert round_trip(detect, command, form)[1]["mean_iou"] == 1
    [figures] = json.loads(command("evaluate", "set", *reader, "--json").out).values()
    assert (figures["ap50"], figures["mean_iou"]) == (1, 1)


def test_a_recording_that_starts_between_key_frames(detect, command, reader):
    frames = [footage.picture(13 * number % 64) for number in range(260)]
    options = {"x264-params": "keyint=20:min-keyint=20:scenecut=0"}
    whole = footage.save_video(Path("whole.ts"), frames, options=options).read_bytes()
    save(Path("set/gt.txt"), "").with_name("cut.ts").write_bytes(
        whole[len(whole) // 188 // 25 * 188 :]
    )
    seen = [footage.number_of(record) for record in footage.records(detect("set").out)]
    assert len(seen) == 240
    label_frames(Path("set/gt.txt"), seen)
    for order in (":", "150::50"):
        outcome = command("evaluate", "set", *reader, "--frames", order, "--json")
        assert [figures["ap50"] for figures in json.loads(outcome.out).values()] == [1]


def test_results_that_skip_frames_without_saying_which(command):
    label_video("clip.mp4", 20)
    rows = Path("set/clip.txt").read_text().splitlines(keepends=True)
    save(Path("theirs.txt"), "".join(rows[n] for n in (0, 3, 7, 12)))
    assert "seems to skip frames" in command("evaluate", "set", "--results", "theirs.txt").err
    for frames, images, recall in (("listed", 4, 1), ("all", 20, 4 / 19)):
        given = "--results", "theirs.txt", "--results-frames", frames, "--json"
        figures = json.loads(command("evaluate", "set", *given).out)["theirs.txt"]
        assert (figures["images"], figures["recall"]) == (images, pytest.approx(recall, abs=1e-4))


@pytest.mark.parametrize("seed", range(20))
def test_thinning_at_any_rate_is_noticed_and_a_poor_detector_is_not_taken_for_it(seed):
    rng, frames = np.random.default_rng(seed), np.arange(400)
    found = frames[rng.random(400) < rng.uniform(0.5, 1)]
    assert searched_frames(found.tolist(), frames) is None
    period = rng.choice([1.2, 1.25, 1.5, 5 / 3, 2, 2.5, 5, 12.5, 25])
    kept = np.ceil(np.arange(0, 399, period) - 1e-9).astype(int).tolist()
    if period % 1:
        with pytest.raises(ValueError, match="skip frames"):
            searched_frames(kept, frames)
    else:
        assert list(searched_frames(kept[:4] + kept[5:], frames)) == kept


def test_results_that_stop_early():
    with pytest.raises(ValueError, match="ends at frame 49"):
        searched_frames(range(50), range(200))


def boxes_in(path, examples, **options):
    results = read_results(path, examples, **options)
    return [None if found is None else found.xyxy.round(2).tolist() for found in results]


def stills(*names, ids=None):
    ids = ids or [None] * len(names)
    return [Example(name, (96, 128), None, image_id=n) for name, n in zip(names, ids, strict=True)]


def coco_results(path, *ids):
    entries = [{"image_id": n, "bbox": [x, 0, 5, 5], "score": 1} for x, n in enumerate(ids)]
    return save(path / "theirs.json", json.dumps(entries))


@pytest.mark.parametrize(
    ("stems", "given", "expected"),
    [
        (["x", "y", "z"], [3, 1], [1, None, 0]),
        (["x", "y", "z"], ["z", "x"], [1, None, 0]),
        (["000", "001", "002"], [0, 1, 2], [0, 1, 2]),
        (["000", "001", "002"], [1, 2, 3], [0, 1, 2]),
        (["1", "2", "3"], [2], [None, 0, None]),
    ],
)
def test_an_image_id_is_the_labels_id_or_the_stem(tmp_path, stems, given, expected):
    examples = stills(*(f"/set/{stem}.jpg" for stem in stems), ids=[1, 2, 3])
    found = boxes_in(coco_results(tmp_path, *given), examples)
    assert [boxes[0][0] if boxes else None for boxes in found] == expected


def test_an_image_id_that_could_be_either(tmp_path):
    examples = stills("/set/2.jpg", "/set/1.jpg", ids=[1, 2])
    path = coco_results(tmp_path, 1, 2)
    with pytest.raises(InputError, match="--results-ids"):
        read_results(path, examples[:1], among=examples)
    assert boxes_in(path, examples, ids="id") == [[[0, 0, 5, 5]], [[1, 0, 6, 5]]]
    assert boxes_in(path, examples, ids="name") == [[[1, 0, 6, 5]], [[0, 0, 5, 5]]]


def test_results_with_several_classes(tmp_path):
    sets.coco(tmp_path / "set")
    examples = read_dataset(tmp_path / "set")
    entries = [{"image_id": 11, "category_id": n, "bbox": [n, 2, 3, 4], "score": 7} for n in (0, 2)]
    path = save(tmp_path / "theirs.json", json.dumps(entries))
    with pytest.raises(InputError, match=r"theirs\.json: it has 2 classes"):
        read_results(path, examples)
    assert boxes_in(path, examples, kind=2) == [[], [[2, 2, 5, 6]], []]
    with pytest.raises(InputError, match="none of its boxes"):
        read_results(path, examples[:1], kind=2)


@pytest.mark.parametrize("tail", ["0.75", "0.75 1", "0.75 31"])
@pytest.mark.parametrize("shape", ["box", "outline", "pose"])
def test_the_rows_that_ultralytics_saves_for_a_video(tmp_path, shape, tail):
    sets.mot_video(tmp_path / "set")
    for frame, boxes in enumerate(BOXES[:2], 1):
        rows = sets.yolo_text(boxes, 0, sets.outline if shape == "outline" else sets.centred)
        rows = rows.replace("\n", " 0.4 0.4 0.9" * 17 * (shape == "pose") + f" {tail}\n")
        save(tmp_path / f"labels/clip_{frame}.txt", rows)
    assert boxes_in(tmp_path / "labels", read_dataset(tmp_path / "set")) == BOXES
    video = str(tmp_path / "set/clip.mkv")
    first, second = results_for(tmp_path / "labels", [video])[video]
    assert (first.frame, second.frame, second.found.confidence.tolist()) == (0, 1, [0.75])
    ids = second.found.tracker_id
    assert ([] if ids is None else list(map(str, ids))) == tail.split()[1:]


@pytest.mark.parametrize("shape", [sets.centred, sets.outline])
def test_yolo_rows_without_a_confidence(tmp_path, shape):
    save(tmp_path / "a.txt", sets.yolo_text(BOXES[0], 0, shape))
    with pytest.raises(InputError, match="line 1: it has no confidence"):
        list(read_saved(tmp_path))


def test_a_mot_file_for_each_sequence(tmp_path):
    for name in ("one", "two"):
        sets.mot_frames(tmp_path / name)
        (tmp_path / name / "seq").rename(tmp_path / name / name.upper())
    examples = read_dataset(tmp_path / "one") + read_dataset(tmp_path / "two")
    path = save(tmp_path / "out/TWO.txt", sets.mot_text())
    assert boxes_in(path, examples) == boxes_in(path.parent, examples) == [[], [], [], *BOXES]
    with pytest.raises(InputError, match="which of 2 sequences"):
        read_results(path.rename(tmp_path / "boxes.txt"), examples)


def record(source, **more):
    return json.dumps({"source": source, "xyxy": [[1, 2, 3, 4]], "confidence": [1], **more}) + "\n"


def test_results_for_namesakes_go_to_the_right_folder(tmp_path):
    examples = stills("/data/north/a.jpg", "/data/south/a.jpg", "/data/south/b.jpg")
    path = save(tmp_path / "x.jsonl", record("C:\\work\\south\\a.jpg") + record("east/b.jpg"))
    assert boxes_in(path, examples) == [None, [[1, 2, 3, 4]], None]
    with pytest.raises(InputError, match="any of 2"):
        read_results(save(path, record("a.jpg")), examples)
    with pytest.raises(InputError, match=r"is 64×48, but .* is 128×96"):
        read_results(save(path, record("b.jpg", width=64, height=48)), examples)
    with pytest.raises(InputError, match=r"two records of b\.jpg"):
        read_results(save(path, record("b.jpg") * 2), examples)


def test_rows_of_one_frame_stay_together_however_they_are_sorted_or_timed(tmp_path):
    rows = "x.mp4,3,0.3,1,1,2,2,0.5", "x.mp4,1,0.1,1,1,2,2,0.6", "x.mp4,3,,5,5,6,6,0.7"
    path = save(tmp_path / "x.csv", "\n".join(["source,frame,time,x0,y0,x1,y1,confidence", *rows]))
    assert [(frame.frame, len(frame.found)) for frame in read_saved(path)] == [(1, 1), (3, 2)]


@pytest.mark.parametrize(
    "text",
    [
        record("clip.mp4", frame=4, time=0.5, id=[7]),
        "source,frame,time,x0,y0,x1,y1,confidence,id\nclip.mp4,4,0.5,1,2,3,4,1,7\n",
        "Tracks\n\nSource;Frame;Time;x0;y0;x1;y1;Confidence;ID\r\n"
        "clip.mp4;4;0,5;1;2;3;4;1,0;7\r\n;;;",
        '[{"image_id": 5, "file_name": "clip.mp4", "frame": 4, "time": 0.5, "id": 7, '
        '"bbox": [1, 2, 2, 2], "score": 1}]',
        "5,7,2,3,2,2,1,-1,-1,-1\n",
        "source frame time id confidence x0 y0 x1 y1\nclip.mp4 4 0.500 7 1.00 1 2 3 4\n",
    ],
)
def test_tracks_keep_their_identities(tmp_path, text):
    [frame] = results_for(save(tmp_path / "tracks", text), ["clip.mp4"])["clip.mp4"]
    assert (frame.frame, frame.time) == (4, None if frame.format == "mot" else 0.5)
    assert (frame.found.xyxy.tolist(), frame.found.tracker_id.tolist()) == ([[1, 2, 3, 4]], [7])
