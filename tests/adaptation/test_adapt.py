"""`gpuped adapt` from footage to model file, with a toy model and a toy recipe."""

import json
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

import gpuped
from gpuped import detectors
from gpuped.adaptation.agreement import Agreement
from gpuped.adaptation.background import find_foreground, paint
from gpuped.adaptation.crowding import crowded
from gpuped.adaptation.perspective import Perspective
from gpuped.adaptation.pseudo_labels import label
from gpuped.detectors.model import Calibration, Model
from gpuped.detectors.scene import Scene
from gpuped.evaluation import silent
from gpuped.evaluation.matching import iou, share_inside
from gpuped.io.datasets import Example, read_dataset
from gpuped.io.model_file import write_model
from gpuped.stages.rows import CANDIDATE_COLUMNS, SUBPIXEL
from gpuped.training import cascade
from tests.fixed_camera import SIZE, save_frames, snapshots, standing, view, walker, with_people

pytest_plugins = "tests.command_fixtures"

POSTER = standing(215, 50)


@dataclass(frozen=True, kw_only=True, eq=False)
class Reds(Model):
    """Finds red shapes. It thinks most of the poster, unless it has learned better."""

    method = "cascade"
    calibration: Calibration = Calibration(1e-3, 0, 0.5)  # noqa: RUF009
    poster: int = 3000
    is_blind: bool = False

    def working_bytes(self, size, search):
        return 1

    def find(self, batch, run):
        rows = run.rows("reds", 16, CANDIDATE_COLUMNS)
        [(height, width)] = batch.sizes
        pixels = batch.pixels[: 3 * height * width].reshape(height, width, 3)
        shapes = ndimage.find_objects(ndimage.label(pixels[..., 0] > pixels[..., 1] + 120.0)[0])
        for down, across in shapes * (not self.is_blind):
            box = np.array([across.start, down.start, across.stop, down.stop])
            score = self.poster if down.stop < 0.31 * height else 2000
            rows.extend([np.array([[0, score, *SUBPIXEL * box, *[0] * 6]])])
        return rows


def frames(count=40):
    return [with_people([POSTER, walker(time)], seed=time) for time in range(count)]


def found_in(boxes, truth):
    return (iou(np.float32(truth), boxes) > 0.7).any()


@pytest.fixture
def adapt(command, monkeypatch):
    """Run the command on `door/`. Training gives `adapt.result`, and notes `adapt.examples`."""

    def run(*arguments):
        return command("adapt", "--from=base", "-dcpu", "-odoor.safetensors", *arguments)

    def fit(examples, negatives, **options):
        run.examples = examples
        return run.result

    run.result = Reds(poster=-3000)
    monkeypatch.setitem(detectors.METHODS, "cascade", f"{__name__}.Reds")
    monkeypatch.setattr(cascade, "fit", fit)
    write_model(Reds(), Path("base"))
    save_frames(Path("door"), frames())
    return run


def test_from_footage_to_a_model_a_sheet_and_labels(adapt):
    status, table, log = adapt("door", "--save-labels=labels", "--ignore=0,100,60,100,60,180,0,180")
    assert status == 0 and "agreement" in table and "not accuracy" in log
    assert "model-labelled by gpuped itself" in log
    assert [example.frame for example in adapt.examples] == list(range(1, len(adapt.examples) + 1))
    assert len(adapt.examples) <= 33

    detector = gpuped.load("door.safetensors", "cpu")
    provenance = detector.model.provenance
    assert provenance["agreement"]["before"]["ap50"] < provenance["agreement"]["after"]["ap50"] == 1
    assert str(Path.cwd()) not in json.dumps(provenance)
    person, ignored, giant = standing(130, 150), standing(30, 150), [160, 5, 200, 100]
    found = detector.detect(with_people([POSTER, person, ignored, giant]))
    assert len(found) == 1 and found_in(found.xyxy, person)
    with Image.open("door-sheet.jpg") as sheet:
        assert sheet.width > 2000 and np.array(sheet).std() > 20

    saved = COCO("labels/annotations.json")
    assert "Model-labelled" in saved.dataset["info"]["description"] and len(saved.imgs) == 40
    for time, example in enumerate(read_dataset("labels")):
        is_ignored = walker(time)[0] + walker(time)[2] < 120 and walker(time)[3] > 102
        assert found_in(example.ignore if is_ignored else example.boxes, walker(time))


def test_saved_boxes_teach(adapt):
    rows = [
        {"source": f"{time:04}.jpg", "xyxy": [walker(time), POSTER], "confidence": [0.9, 0.9]}
        for time in range(30)
    ]
    Path("yolo.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, _, log = adapt("door", "--teacher=yolo.jsonl")
    assert status == 0 and "30 people in 30 frames, model-labelled by yolo.jsonl" in log
    for time, example in enumerate(adapt.examples):
        assert np.allclose(example.boxes, [walker(time)]) and np.allclose(example.ignore, [POSTER])


def test_a_worse_model_is_not_saved(adapt):
    adapt.result = Reds(is_blind=True)
    status, _, log = adapt("door")
    assert status == 0 and "training was no gain" in log and "only the scene added" in log
    model = detectors.load_model("door.safetensors")
    assert not model.is_blind and not model.provenance["is_trained"] and model.scene


def test_labels_that_cannot_be_learned_give_no_model(adapt):
    heads = np.float32([walker(time) for time in range(40)])
    heads[:, 3] = heads[:, 1] + 0.3 * (heads[:, 3] - heads[:, 1])
    rows = [
        {"source": f"{time:04}.jpg", "xyxy": [head], "confidence": [0.9]}
        for time, head in enumerate(heads.tolist())
    ]
    Path("heads.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, _, log = adapt("door", "--teacher=heads.jsonl")
    assert status == 1 and "the labels by heads.jsonl could not be learned" in log
    assert not Path("door.safetensors").exists()


@pytest.mark.parametrize(
    ("box", "wrong"),
    [
        ((42, 20, 78, 70), 1),  # their upper half
        ((20, 0, 100, 150), 1),  # round them
        ((110, 30, 140, 110), 0),  # on something else that is doubtful
        ((50, 15, 84, 100), 0),  # on someone who may be behind them
    ],
)
def test_a_second_box_on_one_person_is_wrong_even_in_a_doubtful_place(box, wrong):
    person, doubtful = [40, 20, 80, 120], [[0, 0, 170, 170], [50, 15, 85, 102]]
    example = Example("", SIZE, view, np.float32([person]), np.float32(doubtful))
    found = gpuped.Detections(np.float32([person, box]), np.float32([0.9, 0.8]))
    figures = Agreement([example], [found])
    assert (figures.recall, figures.false_per_image) == (1, wrong)


def test_crowded_frames_show_people_where_their_labels_are():
    labelled = label(snapshots(frames(24)), gpuped.Detector(Reds(), "cpu"), None, (), silent)
    made = crowded(labelled.examples, labelled.foregrounds, labelled.perspective, 30, seed=0)
    assert len(made) == 30 and np.mean([len(one.boxes) for one in made]) > 4
    for example, source in zip(made, cycle(labelled.examples)):
        pixels = example.read_image()
        is_drawn = np.abs(pixels - view().astype(int)).max(axis=2) > 12
        inside = [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in example.boxes.round().astype(int)]
        assert np.mean([is_drawn[part].mean() > 0.7 for part in inside]) >= 0.8
        assert np.abs(labelled.perspective.misfit(example.boxes)).max() < 0.25
        assert (pixels == source.read_image())[~paint(example.boxes, SIZE, margin=0)].all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere", "nowhere: No such file"),
        ("door/000*.jpg", "only 10 frames to learn from"),
        ("door --ignore 0,0,240,0,240,180,0,180", "people were found in only 0 of the 40"),
        ("door --ignore 300,0,400,0,400,90", "lies outside the 240×180 frame"),
        ("door --ignore zones.json", "zones.json: no such file"),
        ("door --sheet door/0001.jpg --overwrite", "is an input"),
        ("door --sheet sheet.pdf", "must end in .jpg or .png"),
        ("door -o base --overwrite", "is an input"),
        ("door --save-labels door --overwrite", "labels are never replaced"),
        ("door --teacher yolo", "neither detr"),
        ("door --from rrr", "starts from a conv-hot or cascade model"),
        ("-", "is a stream"),
    ],
)
def test_faults_are_named_and_nothing_is_written(adapt, arguments, cause):
    status, _, log = adapt(*arguments.split())
    assert status == 1 and cause in log.splitlines()[-1]
    assert {path.name for path in Path().iterdir()} == {"base", "door"}


def own_labels(pictures):
    return label(snapshots(pictures), gpuped.Detector(Reds(), "cpu"), None, (), silent).examples


def test_a_poster_is_background_and_someone_who_stands_for_long_is_not():
    waiting = standing(120, 170)
    pictures = [
        with_people([POSTER, standing(20 + 2 * time, 90), *[waiting] * (time >= 6)], seed=time)
        for time in range(30)
    ]
    for time, example in enumerate(own_labels(pictures)):
        assert found_in(example.boxes, waiting) == (time >= 6)
        assert not share_inside(
            np.float32(POSTER), np.vstack([example.boxes, example.ignore])
        ).any()


def test_what_moves_but_is_not_recognised_is_doubtful():
    pictures = frames(24)
    pictures[0][110:175, 150:175] = 0
    example = own_labels(pictures)[0]
    assert found_in(example.ignore, [150, 110, 175, 175]) and len(example.boxes) == 1


def test_a_thing_that_swings_at_one_spot_is_not_learned_as_the_cameras_people():
    pictures = [with_people([standing(30 + time % 5 * 7, 80)], seed=time) for time in range(30)]
    assert all(len(example.boxes) == 1 for example in own_labels(pictures))
    for time, pixels in enumerate(pictures):  # and now the real people, who are not recognised
        pixels[60:170, 80 + time % 3 * 53 :][:, :53] = 0
    with pytest.raises(gpuped.GpupedError, match="keeps to one spot"):
        own_labels(pictures)


def test_the_scene_allows_someone_plain_who_does_not_fit_the_ground():
    on_stairs = [180, 5, 215, 95]
    pictures = [
        with_people([standing(20 + 4 * time, 80 + 3 * time)], seed=time) for time in range(30)
    ]
    pictures[0] = with_people([on_stairs])
    scene = label(snapshots(pictures), gpuped.Detector(Reds(), "cpu"), None, (), silent).scene
    assert scene.allows(np.float32([on_stairs]), SIZE).all()


def test_each_light_has_its_own_background():
    shade = np.where(np.arange(SIZE[1])[:, None] < 120, view() // 3, view())
    pictures = [with_people([walker(t)], shade if t >= 15 else view(), t) for t in range(30)]
    boxes = [np.float32([walker(time)]) for time in range(30)]
    for box, part in zip(boxes, find_foreground(snapshots(pictures), boxes, silent), strict=True):
        assert part.moved_share(box) > 0.7 and part.moved.mean() < 0.07


def test_heights_are_fitted_in_spite_of_hidden_people_and_false_boxes():
    rng = np.random.default_rng(0)
    people = np.float32([standing(*place) for place in rng.uniform((20, 90), (220, 150), (200, 2))])
    seen = people + rng.normal(0, 1, people.shape)
    seen[:40, 3] -= 25
    seen[40:50, 1] -= 60
    perspective = Perspective.fit(seen, SIZE)
    unseen = np.float32([standing(30, 60), standing(200, 175)])
    assert np.abs(perspective.misfit(unseen)).max() < 0.05
    scene = Scene(replace(perspective.height_map(people), least=0))
    cut_off, giant, dwarf = [100, 146, 130, 180], [100, 2, 130, 70], [100, 150, 105, 162]
    allowed = scene.allows(np.float32([*unseen, cut_off, giant, dwarf]), SIZE)
    assert allowed.tolist() == [True, True, True, False, False]
