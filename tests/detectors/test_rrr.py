"""The RRR detector and its two recipes, on drawn figures and with the shipped model."""

import dataclasses
import os
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from PIL import Image, ImageDraw
from skimage.measure import label

import gpuped
from gpuped.detectors import load_model, rrr
from gpuped.detectors.model import Run, Search
from gpuped.detectors.rrr_pictures import explain
from gpuped.detectors.rrr_regions import Segmenter
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.evaluation import evaluate, silent
from gpuped.evaluation.matching import iou
from gpuped.io.datasets import Example
from gpuped.io.datasets.example import no_boxes
from gpuped.io.images import as_rgb
from gpuped.io.model_file import write_model
from gpuped.samples import sample_paths
from gpuped.stages.batch import Batch
from gpuped.stages.look_up import EVIDENCE_COLUMNS, best_poses, find_sites
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE, PARTS, SCORE, SUBPIXEL, X0, Rows
from gpuped.stages.superpixels import superpixels
from gpuped.training import rrr as recipe
from gpuped.training.calibration import balance
from gpuped.training.rrr import paper as rrr_paper
from gpuped.training.rrr.body import MappedScene
from gpuped.training.rrr.scenes import plan_scenes

STREET = as_rgb(sample_paths()[0])[250:430, 40:200].copy()
PERSON = np.array([62, 37, 103, 146])
ALL = {"min_height": 80, "threshold": 0}


def drawn(seed, size=(150, 190)):
    """Clutter, and a figure with a round head, a broad shirt and two thin legs."""
    rng = np.random.default_rng(seed)
    picture, mask = Image.new("RGB", size[::-1], "grey"), Image.new("L", size[::-1])
    pen = ImageDraw.Draw(picture)
    for x, y, width, height in rng.uniform((0, 0, 15, 4), (*size[::-1], 60, 14), (25, 4)):
        pen.rectangle([x, y, x + width, y + height], tuple(rng.integers(60, 200, 3)))
    tall = rng.uniform(90, 110)
    corner = rng.uniform(4, (size[1] - 0.4 * tall - 4, size[0] - tall - 4))
    for shape, place, colour in [
        ("ellipse", (0.08, 0, 0.32, 0.25), "pink"),
        ("rectangle", (0, 0.25, 0.4, 0.62), "red"),
        ("rectangle", (0.04, 0.62, 0.15, 1), "navy"),
        ("rectangle", (0.25, 0.62, 0.36, 1), "navy"),
    ]:
        box = (np.tile(corner, 2) + tall * np.array(place)).tolist()
        getattr(pen, shape)(box, colour)
        getattr(ImageDraw.Draw(mask), shape)(box, 1)
    boxes = np.float32([mask.getbbox()])
    return Example(
        str(seed), size, lambda: np.array(picture), boxes, read_masks=lambda: np.array(mask)
    )


TRAINING, TESTS = [drawn(seed) for seed in range(8)], [drawn(seed) for seed in range(8, 14)]


def fit(module, parts, device=CPU, examples=TRAINING, **options):
    small = recipe.RrrRecipe(parts, trees=4, forest_scenes=16, body_scenes=24, mining_rounds=1)
    options |= {"settings": small} if module is recipe else {"parts": parts}
    return module.fit(examples, [], seed=0, device=device, progress=silent, **options)


fitted = cache(fit)
shipped = cache(lambda: load_model("rrr"))


@pytest.mark.parametrize(
    "module, parts", [(recipe, 3), (recipe, 1), (rrr_paper, 3), (rrr_paper, 2)]
)
def test_a_recipe_learns_drawn_figures(module, parts, tmp_path):
    write_model(fitted(module, parts), tmp_path / "model")
    detector = gpuped.load(tmp_path / "model", "cpu")
    assert evaluate(detector, TESTS, min_height=85, max_height=115).ap50 > 0.8
    centres = detector.detect(TESTS[0].read_image(), 85, 115, threshold=0).parts[0]
    left, top, right, bottom = TESTS[0].boxes[0]
    assert np.floor((centres[:, 1] - top) / (bottom - top) * parts).tolist() == list(range(parts))
    assert ((left < centres[:, 0]) & (centres[:, 0] < right)).all()


def test_the_papers_forest_only_compares_rays():
    forest = fitted(rrr_paper, 3).classifier.forest
    assert len(forest.nodes) == 40 and forest.depth <= 9
    assert not (forest.nodes >> 16).any() and (forest.nodes.view(np.uint8) < 32).all()


def test_the_papers_model_keeps_to_its_training_size():
    found = gpuped.Detector(fitted(rrr_paper, 3), CPU).detect(TESTS[0].read_image(), 32, None, 0)
    heights = found.xyxy[:, 3] - found.xyxy[:, 1]
    assert 80 < np.median(heights) <= heights.max() < 125


def test_the_papers_pipeline_on_the_gpu(gpu):
    images = [TESTS[0].read_image()[:, :90], STREET[:1, :1], STREET[:99, :50]]
    ours, theirs = (
        gpuped.Detector(fitted(rrr_paper, 3), device).detect_batch(images, 95, 105, threshold=0)
        for device in (CPU, gpu)
    )
    assert len(ours[0]) and ours == theirs


@pytest.mark.slow
@pytest.mark.parametrize("module", [recipe, rrr_paper])
def test_one_seed_gives_one_model_on_any_device(module, fast_gpu, tmp_path):
    write_model(fitted(module, 3), tmp_path / "cpu")
    write_model(fit(module, 3, fast_gpu), tmp_path / "gpu")
    assert (tmp_path / "cpu").read_bytes() == (tmp_path / "gpu").read_bytes()


@pytest.mark.parametrize("module", [recipe, rrr_paper])
def test_recipes_refuse_a_base_and_empty_masks(module):
    with pytest.raises(InputError, match="cannot be adapted"):
        fit(module, 3, base=shipped())
    empty = dataclasses.replace(TRAINING[0], read_masks=lambda: np.zeros(TRAINING[0].size, int))
    with pytest.raises(InputError, match="mask"):
        fit(module, 3, examples=[empty])


@pytest.mark.parametrize("module", [recipe, rrr_paper])
def test_people_without_masks_are_taken_beside_some_with(module):
    boxed = [dataclasses.replace(example, read_masks=None, dataset="b") for example in TRAINING[3:]]
    model = fit(module, 3, examples=[*TRAINING[:3], *boxed])
    assert evaluate(gpuped.Detector(model, CPU), TESTS, min_height=85, max_height=115).ap50 > 0.5


def test_bystanders_are_not_mined_as_mistakes():
    # The labelled person, a piece of them, and somewhere else.
    boxes = np.float32([[0, 0, 41, 100], [9, 50, 29, 99], [99, 0, 140, 100]])
    scene = MappedScene(None, None, boxes[:1], no_boxes(), has_bystanders=False)
    assert scene.is_background(boxes).tolist() == [False, True, True]
    crowded = dataclasses.replace(scene, has_bystanders=True)
    assert crowded.is_background(boxes).tolist() == [False, True, False]


def test_crowds_do_not_outweigh_the_other_datasets_in_calibration():
    def images(dataset, count, people):
        boxes = TRAINING[0].boxes.repeat(people, axis=0)
        return [
            dataclasses.replace(TRAINING[0], dataset=dataset, boxes=boxes) for _ in range(count)
        ]

    streets, crowds = images("streets", 150, 2), images("crowds", 60, 30)
    assert balance(streets + crowds) == streets + crowds[::6]
    assert balance(crowds) == crowds


def test_scenes_keep_boxes_on_their_masks():
    portraits = [drawn(seed, (125, 70)) for seed in range(3)]
    makers = plan_scenes([*TRAINING, *portraits], [], 18, np.random.default_rng(0))
    scenes = [make() for make in makers]
    assert max(len(scene.boxes) for scene in scenes) > 1  # portraits were pasted in
    assert any((scene.boxes[:, 3] > len(scene.masks) + 5).any() for scene in scenes)  # cut off
    for scene in scenes:
        if len(scene.boxes) and scene.boxes[-1, 3] <= len(scene.masks):
            ys, xs = np.nonzero(scene.masks == len(scene.boxes))
            box = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
            assert box == pytest.approx(scene.boxes[-1], abs=2)


def test_a_person_is_found_in_a_region_map_without_pixels(gpu):
    labels = superpixels(STREET)[1]
    found = gpuped.Detector(shipped(), "cpu").detect_regions(labels, **ALL)
    assert iou(found.xyxy[0], PERSON) > 0.6
    assert gpuped.Detector(shipped(), gpu).detect_regions(labels, **ALL) == found


@pytest.mark.parametrize(
    "labels",
    [
        superpixels(STREET)[1] * 1000 - 5000,
        superpixels(STREET)[1] % 7,
        np.zeros((120, 90), int),
        np.arange(120 * 90).reshape(120, 90)[::-1],
    ],
    ids=["gaps and negatives", "not connected", "one region", "one per pixel"],
)
def test_a_region_map_equals_its_relabelled_form(labels):
    # With no floor, even a map of nobody has boxes to compare.
    body = dataclasses.replace(shipped().body, floor=-(2**29))
    detector = gpuped.Detector(dataclasses.replace(shipped(), body=body), "cpu")
    found = detector.detect_regions(labels, **ALL)
    tidy = label(labels - labels.min() + 1, connectivity=1)
    assert len(found) and found == detector.detect_regions(tidy, **ALL)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 processors")
@pytest.mark.parametrize("processor, features", [("x86-64", ""), ("x86-64-v3", "+ssse3,+avx2")])
def test_narrower_vectors_give_the_same_boxes(processor, features):
    if features and "+avx2" not in get_host_cpu_features().flatten().split(","):
        pytest.skip("this processor has no AVX2")
    check = (
        "from tests.pinned import FOLDER, boxes_of, read_boxes;"
        "path = FOLDER / 'version-1' / 'rrr.safetensors';"
        "assert boxes_of(path) == read_boxes(path.with_suffix('.json'))"
    )
    target = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", check], env=os.environ | target, cwd=root, check=True)


@pytest.mark.parametrize("grain", [0, 2, 8])
@pytest.mark.parametrize("ground", [np.s_[440:, :60], np.s_[440:, 300:360], np.s_[:1, :1]])
def test_blank_ground_up_to_the_top_edge_gets_no_box(ground, grain):
    patch = Image.fromarray(as_rgb(sample_paths()[0])[ground]).resize((320, 240))
    noise = np.random.default_rng(0).normal(0, grain, (240, 320, 1))
    image = (np.array(patch) + noise).clip(0, 255).astype(np.uint8)
    assert not len(gpuped.Detector(shipped(), CPU).detect(image))


def test_a_person_whose_legs_are_cut_off_is_found():
    left, top, right, bottom = PERSON
    end = bottom - (bottom - top) * 35 // 100
    found = gpuped.Detector(shipped(), CPU).detect(STREET[:end], **ALL)
    assert iou(found.xyxy[0], np.array([left, top, right, end])) > 0.6


def test_too_many_regions_are_refused(monkeypatch):
    monkeypatch.setattr(rrr, "MAX_REGIONS", 99)
    with pytest.raises(InputError, match="100 regions"):
        gpuped.Detector(shipped(), "cpu").detect_regions(np.arange(100).reshape(10, 10))


def test_looking_up_the_best_box_gives_its_score_whatever_the_budget():
    batch, run = Batch.pack([STREET[:20], STREET], CPU), Run(CPU, Search(64))
    boxes = shipped().find(batch, run)
    evidence, best = shipped().look_up(batch, run, boxes), boxes.data[:, SCORE].argmax()
    assert evidence[best, 0] == pytest.approx(boxes.data[best, SCORE], abs=2 * 4096)
    assert evidence[best, 1:] == pytest.approx(boxes.data[best, PARTS:], abs=8 * 16)
    assert np.array_equal(shipped().look_up(batch, Run(CPU, Search(64), 1), boxes), evidence)


def test_looking_up_no_box_does_no_work(monkeypatch):
    monkeypatch.setattr(Segmenter, "segment", None)
    nobody = Rows(CPU, 0, CANDIDATE_COLUMNS)
    assert not len(shipped().look_up(Batch.pack([STREET], CPU), Run(CPU, Search(64)), nobody))


@pytest.mark.parametrize("leash", [0, 2])
def test_look_ups_from_their_surroundings_equal_those_from_whole_planes(gpu, leash):
    model = dataclasses.replace(shipped(), body=dataclasses.replace(shipped().body, leash=leash))
    images = [STREET[:20], STREET[:, :100], STREET[:90]]
    rows = np.zeros((5, CANDIDATE_COLUMNS), np.int32)
    rows[:, IMAGE] = 0, 1, 1, 2, 2
    corners = [PERSON, PERSON, (-9, -20, 20, 50), (130, 20, 170, 95), (0, 0, 9, 900)]
    rows[:, X0:PARTS] = np.multiply(corners, SUBPIXEL)

    def boxes_on(device):
        boxes = Rows(device, 0, CANDIDATE_COLUMNS)
        boxes.data, boxes.count = device.upload(rows), device.upload(np.int32([len(rows)]))
        return boxes

    regions = model.segmenter.segment(Batch.pack(images, CPU))
    (whole,) = model.responses(regions, Run(CPU, Search(64)))
    expected = np.zeros((len(rows), EVIDENCE_COLUMNS), np.int32)
    sites = find_sites(whole.planes, whole.planes, model.body, boxes_on(CPU))
    best_poses(whole.planes, whole.maps, model.body, sites, expected)
    assert expected.any(axis=1).tolist() == [False, True, True, True, True]
    for device in (CPU, gpu):
        found = model.look_up(Batch.pack(images, device), Run(device, Search(64)), boxes_on(device))
        assert np.array_equal(device.download(found), expected)


@pytest.mark.parametrize(
    "part, change",
    [
        ("body", {"offsets": np.int32([[-40, 0], [5, 0], [0, 0]])}),
        ("body", {"stiffness": np.int32([[1, 1]])}),
        ("body", {"leash": -1}),
        ("body", {"floor": -(2**30)}),
        ("body", {"edges": np.zeros((2, 4), np.int32)}),
        ("classifier", {"link": np.zeros(5, np.uint8)}),
        ("classifier", {"parts": 4}),
        ("classifier", {"reach": (-(2**15), 0)}),
        ("segmenter", {"felzenszwalb": (300,)}),
    ],
)
def test_a_model_that_kernels_could_not_follow_is_refused(part, change):
    with pytest.raises(ValueError):
        broken = dataclasses.replace(getattr(shipped(), part), **change)
        dataclasses.replace(shipped(), **{part: broken})


def test_pictures_light_up_on_the_person():
    pictures = explain(shipped(), STREET, Search(64))
    assert {picture.shape for picture in pictures.values()} == {STREET.shape}
    left, top, right, bottom = PERSON
    redness = pictures["Response"][..., 0] - pictures["Response"][..., 1]
    y, x = np.unravel_index(redness.argmax(), redness.shape)
    assert left < x < right and top < y < bottom
    lower = pictures["Part probabilities"][..., 2]
    assert lower[bottom - 30 : bottom, left:right].mean() > lower.mean()
    assert explain(shipped(), STREET[:1, :1], Search(64))["Response"].shape == (1, 1, 3)


@pytest.mark.slow
def test_the_papers_reproduction_runs(tmp_path, opencv_hog):
    from bench import paper_rrr

    trained_on = []

    def fit_rrr(examples):
        trained_on.append(examples)
        return gpuped.Detector(fitted(recipe, 3), "cpu")

    results, tables = paper_rrr.reproduce(TESTS[:5], fit_rrr, silent)
    assert [len(examples) for examples in trained_on] == [4] * 5
    assert paper_rrr.summary(results["rrr"][paper_rrr.PUBLISHED])["best_box_right"] > 0.5
    assert tables["class"]["lower"]["auc"] > 0.6
    ours, theirs = (tables["segmenter"][name] for name in ("gpuped", "Felzenszwalb"))
    assert ours["regions"] <= theirs["regions"]
    paper_rrr.plot(results).savefig(tmp_path / "roc.png")
    assert Image.open(tmp_path / "roc.png").width > 500
