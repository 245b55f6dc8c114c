"""Teachers: tiling and saved boxes with made-up detectors, and the real DETR on a few frames."""

import json
import sys

import numpy as np
import pytest
from scipy import ndimage

from gpuped import Detections
from gpuped.adaptation import teachers
from gpuped.adaptation.footage import pick_frames
from gpuped.adaptation.labels import sure_from
from gpuped.adaptation.network import HubDetector, people_classes
from gpuped.adaptation.teachers import NetworkTeacher, find_teacher
from gpuped.errors import InputError, ModelError
from gpuped.evaluation import silent
from gpuped.evaluation.matching import iou
from gpuped.io.images import as_rgb
from gpuped.io.sources import find_sources
from gpuped.samples import sample_paths
from tests.fixed_camera import snapshots, walker, with_people
from tests.footage import PERSON, save_video


class Myopic:
    """Finds the red shapes that are at least a tenth as tall as what it is shown."""

    def __init__(self, confidence=0.99):
        self.calls, self.confidence = 0, confidence

    def __call__(self, picture):
        self.calls += 1
        shapes = ndimage.find_objects(ndimage.label(picture[..., 0] > picture[..., 1] + 90.0)[0])
        boxes = np.float32([[x.start, y.start, x.stop, y.stop] for y, x in shapes]).reshape(-1, 4)
        boxes = boxes[boxes[:, 3] - boxes[:, 1] >= len(picture) / 10]
        return Detections(boxes, np.full(len(boxes), self.confidence, np.float32))


@pytest.mark.parametrize("confidence", [0.99, 0.4])
def test_tiles_find_small_people_and_count_nobody_twice(confidence):
    far = [[x, y, x + 6, y + 14] for x, y in [(10, 10), (117, 20), (200, 83), (30, 150)]]
    people = np.float32([*far, [100, 60, 140, 170]])
    found = NetworkTeacher("", Myopic(confidence)).label(
        snapshots([with_people(people)] * 4), [1] * 4, silent
    )
    assert len(found) == 4
    for one in found.values():
        assert len(one) == 5 and (iou(people[:, None], one.xyxy).max(axis=1) > 0.8).all()


def test_a_network_has_a_budget_and_spends_it_on_frames_with_people(monkeypatch):
    monkeypatch.setattr(teachers, "PASSES", 10)
    monkeypatch.setattr(teachers, "LEAST_FRAMES", 1)
    counts = [time % 2 for time in range(30)]
    frames = snapshots([with_people([walker(time)] * n) for time, n in enumerate(counts)])
    found = NetworkTeacher("", network := Myopic()).label(frames, counts, silent)
    places = [frame.place for frame in found]
    assert network.calls == 10 + 4 * teachers.TRIALS  # tiles were tried, and were no gain
    assert len(found) == 10 and all(map(len, found.values()))
    assert places == sorted(places) and places[0] < 5 and places[-1] > 25


def test_saved_boxes_meet_their_own_frames_of_a_video(tmp_path):
    video = save_video(tmp_path / "a.mp4", [with_people([walker(time)]) for time in range(30)])
    records = [
        {"source": "a.mp4", "frame": time, "xyxy": [walker(time)], "confidence": [0.9]}
        for time in range(0, 30, 7)
    ]
    (tmp_path / "boxes.jsonl").write_text("\n".join(map(json.dumps, records)))
    footage = find_sources([str(video)])
    teacher = find_teacher(tmp_path / "boxes.jsonl", None, footage, "cpu")
    found = teacher.label(pick_frames(footage, silent, teacher.wanted), [], silent)
    assert [frame.number for frame in found] == [0, 7, 14, 21, 28]
    assert all(iou(Myopic()(frame.read()).xyxy, one.xyxy) > 0.8 for frame, one in found.items())


@pytest.mark.parametrize(
    ("people", "others"),
    [((0.97, 1), (0.05, 0.6)), ((0.65, 0.92), (0.01, 0.25)), ((1, 1), (0, 0)), ((30, 90), (-9, 5))],
    ids=["like DETR", "like YOLO", "labels", "raw scores"],
)
def test_each_teacher_is_believed_on_its_own_scale(people, others):
    rng = np.random.default_rng(0)
    people, others = (rng.uniform(*span, 300).astype(np.float32) for span in (people, others))
    sure = sure_from(np.concatenate([people, others]))
    assert (people >= sure).mean() > 0.95 and (others >= sure).mean() < 0.05


@pytest.mark.parametrize(
    ("names", "kind", "expected"),
    [
        (["car", "Person", "people"], None, [1]),
        (["car", "people"], None, [1]),
        (["LABEL_0"], None, [0]),
        (["LABEL_0", "LABEL_1"], "1", [1]),
        (["LABEL_0", "LABEL_1"], 0, [0]),
        (["person", "Worker"], "worker", [1]),
        (["LABEL_0", "LABEL_1"], None, r"no class named person; .* from 0 \(LABEL_0\), 1"),
        (["dog"], None, "--teacher-class"),
        (["person"], "7", "no class 7"),
    ],
)
def test_a_networks_class_of_people_is_found_or_asked_for(names, kind, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            people_classes(dict(enumerate(names)), kind)
    else:
        assert people_classes(dict(enumerate(names)), kind) == expected


def test_a_missing_teacher_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="needs torch; install gpuped with its extra `teacher`"):
        find_teacher("detr", None, [], "cpu")
    with pytest.raises(InputError, match=r"runs/boxes\.json is neither detr"):
        find_teacher("runs/boxes.json", None, [], "cpu")


@pytest.mark.teacher
def test_detr_finds_the_people_in_the_samples():
    frames = snapshots([as_rgb(path) for path in sample_paths()])
    found = find_teacher("detr", None, [], "cpu").label(frames, [1, 1], silent)
    first, second = (one.xyxy[one.confidence >= 0.9] for one in found.values())
    assert 6 <= len(first) <= 10 and 5 <= len(second) <= 9
    assert iou(first, np.add(PERSON, (60, 260, 60, 260))).max() > 0.7


@pytest.mark.teacher
def test_a_folder_serves_as_its_name_on_the_hub_does(tmp_path):
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        "facebook/detr-resnet-50", allow_patterns=["*.json", "*.safetensors"]
    )
    teacher = find_teacher(folder, None, [], "cpu")
    assert (teacher.find(as_rgb(sample_paths()[0])).confidence >= 0.9).sum() >= 6
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ModelError, match="cannot load the teacher"):
        HubDetector(str(tmp_path))
