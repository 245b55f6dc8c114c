"""The driver and its two commands, run with a toy method that finds bright blobs."""

import json
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.special import expit

import gpuped
from gpuped import Detections, detectors
from gpuped.detectors.model import Model
from gpuped.detectors.scene import HeightMap, Scene
from gpuped.errors import InputError
from gpuped.evaluation import score
from gpuped.evaluation.protocols import split_folds
from gpuped.io.datasets import Example, read_dataset
from gpuped.io.model_file import write_model
from gpuped.stages.batch import pixel_offsets
from gpuped.stages.rows import CANDIDATE_COLUMNS, SUBPIXEL
from gpuped.training import driver
from gpuped.training.calibration import calibrate, fit_calibration
from gpuped.training.likeness import thumbnail
from gpuped.training.split import hold_out
from tests import labelled_sets as sets
from tests.footage import PERSON, crop

pytest_plugins = "tests.command_fixtures"


@dataclass(frozen=True, kw_only=True, eq=False)
class Blobs(Model):
    """Scores lie far from 0, where an uncalibrated float32 confidence cannot tell them apart."""

    method = "blobs"
    seen: np.ndarray
    brightest: int = 255

    def working_bytes(self, size, search):
        return 1

    def find(self, batch, run):
        rows = run.rows("blobs", 16, CANDIDATE_COLUMNS)
        for index, (size, start) in enumerate(
            zip(batch.sizes, pixel_offsets(batch.sizes), strict=False)
        ):
            image = batch.pixels[start : start + 3 * size[0] * size[1]].reshape(*size, 3)
            for down, across in ndimage.find_objects(ndimage.label(image[..., 0])[0]):
                box = SUBPIXEL * np.array([across.start, down.start, across.stop, down.stop])
                strength = 10**9 + int(image[down.start, across.start, 0])
                if strength - 10**9 <= self.brightest:
                    rows.extend([np.array([[index, strength, *box, *[0] * 6]])])
        return rows


@pytest.fixture
def calls(monkeypatch):
    calls = []

    def fit(examples, negatives, **options):
        calls.append(SimpleNamespace(examples=examples, negatives=negatives, **options))
        return Blobs(seen=np.array([int(example.name[-6:-4]) for example in examples]))

    monkeypatch.setitem(sys.modules, "gpuped.training.blobs", SimpleNamespace(fit=fit))
    monkeypatch.setitem(driver.RECIPES, "blobs", driver.Recipe("blobs", "blobs"))
    monkeypatch.setitem(detectors.METHODS, "blobs", f"{__name__}.Blobs")
    return calls


@pytest.fixture
def street(command):
    """Twenty images of a bright person and a dim post, two of a post alone, and negatives."""
    here = Path.cwd()
    person, post = [8, 16, 32, 80], [64, 24, 88, 88]
    for number in range(34):
        people = [person] if number < 20 else []
        pixels = sets.painted(people) * (200 + number) + sets.painted([post]) * (20 + number)
        sets.save(here / f"{'street' if number < 22 else 'empty'}/{number:02}.png", pixels)
        if number < 22:
            sets.save(here / f"street/{number:02}.xml", sets.voc_text("", people))
    return here / "street"


def test_a_trained_model_is_calibrated_on_images_it_never_saw(street, calls):
    model = gpuped.train(street, "blobs", "models/a.safetensors", negatives="empty", device="cpu")
    assert (len(calls[0].examples), len(calls[0].negatives)) == (12, 12)  # and a gap of 4
    figures = model.provenance["validation"]
    assert (figures["images"], figures["negatives"]) == (4, 2)
    assert (figures["recall"], figures["false_per_image"], figures["false_per_negative"]) == (
        1,
        0,
        0,
    )
    found = gpuped.load("models/a.safetensors", "cpu").detect(street / "00.png")
    assert found.xyxy.tolist() == [[8, 16, 32, 80]]
    assert model.provenance["data"] == {"street": 12}
    assert str(street.parent) not in json.dumps(model.provenance)


def test_without_a_negatives_folder_the_recipe_gets_every_background(street, calls):
    gpuped.train(street, "blobs", device="cpu")
    assert (len(calls[0].examples), calls[0].negatives) == (14, [])


def test_a_method_that_needs_masks_takes_negatives_without_them(street, calls, monkeypatch):
    monkeypatch.setitem(driver.RECIPES, "blobs", driver.Recipe("blobs", "blobs", needs_masks=True))
    for path in street.glob("*.xml"):
        sets.save(path.with_name(f"{path.stem}_mask.png"), sets.painted([[8, 16, 32, 80]]))
        path.unlink()
    gpuped.train(street, "blobs", negatives="empty", device="cpu")
    assert calls[0].examples[0].read_masks().sum() == 24 * 64 and len(calls[0].negatives) == 10


def test_one_seed_gives_one_model(street, calls):
    for name, seed in [("a", 5), ("b", 5), ("c", 6)]:
        gpuped.train([street], "blobs", name, seed=seed, device="cpu")
    a, b, c = (street.with_name(name).read_bytes() for name in "abc")
    assert a == b != c
    assert calls[2].seed == 6


@pytest.fixture
def blind(street):
    """A model that misses the last of the people."""
    write_model(Blobs(seen=np.arange(3), brightest=218), street.with_name("a"))
    return street.with_name("a")


def test_adapting_takes_the_method_from_the_model(street, calls, blind, caplog):
    second = gpuped.train(street, base=street.with_name("a"), device="cpu")
    assert calls[0].base.brightest == 218
    assert second.provenance["adapted_from"] == "a"
    assert second.provenance["before"]["ap50"] < second.provenance["validation"]["ap50"] == 1
    assert "too few to be sure of a gain" in caplog.text
    with pytest.raises(InputError, match="a blobs model cannot be adapted by the method cascade"):
        gpuped.train(street, "cascade", base="a")


def test_a_model_that_is_no_better_is_not_saved(street, calls, command):
    gpuped.train(street, "blobs", "a", device="cpu")
    status, _, errors = command("train", "street", "--from=a", "-ob", "-dcpu")
    assert status == 1 and "no better than a, and was not saved: AP50 went from 100.0%" in errors
    assert not Path("b").exists()


@pytest.mark.parametrize("count", [3, 10])
def test_a_few_images_are_too_few_to_adapt_on(street, calls, blind, command, count):
    status, _, errors = command("train", "street", "--from=a", "-ob", f"--frames=:{count}")
    assert status == 1 and f"{count} images with people are too few" in errors
    assert not calls


@pytest.mark.parametrize(
    ("size", "tallest", "kept"), [((48, 64), 40, 1), ((48, 64), 20, 0), ((9, 90), 40, 0)]
)
def test_a_scene_stays_if_the_labels_bear_it_out(street, calls, blind, size, tallest, kept):
    scene = Scene(HeightMap(size, 1, (10,), (tallest,)))
    write_model(replace(detectors.load_model(blind), scene=scene), blind)
    assert gpuped.train(street, base=blind, device="cpu").scene == (scene if kept else None)


def test_a_model_keeps_the_heights_that_it_was_made_for(street, calls):
    short = [replace(e, boxes=e.boxes * 0.625) for e in read_dataset(street)]
    gpuped.train(short, "blobs", "a", device="cpu")
    assert gpuped.load("a", "cpu").search(None, None, None)[0].min_height == 40
    assert gpuped.train(short, "blobs", min_height=64, device="cpu").min_height == 64


def test_only_the_datasets_so_named_have_bystanders(street, calls, command):
    shutil.copytree("street", "crowd")
    for arguments in ("street crowd --bystanders crowd/", "street --bystanders crowd"):
        command(*f"train {arguments} --negatives empty --method blobs -oa --overwrite".split())
        marks = {(example.dataset, example.has_bystanders) for example in calls.pop().examples}
        assert marks == {("street", False), ("crowd", True)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--method blobs -o street/00.png", "00.png exists"),
        ("--method blobs -o street --overwrite", "not a file"),
        ("--method blobs -o street/00.png/a", "not a writable folder"),
        ("--method blob -o a", "must be one of conv-hot, cascade"),
        ("--method rrr -o a", "00.png: its people have boxes but no masks"),
        ("--method blobs -o a --negatives .", "00.png is among the negatives"),
        ("--method blobs -o a --negatives nowhere", "nowhere: it is not a folder"),
        ("--method blobs -o a --frames :1", "at least 2 images"),
        ("--method blobs -o a --frames 1-5", "takes a slice"),
        ("--method blobs -o a --classes cyclist", "pick from person"),
        ("--method blobs -o a --bystanders street", "give --negatives"),
        ("street --method blobs -o a", "00.png is given twice"),
    ],
)
def test_faults_are_named_before_training(street, calls, command, arguments, cause):
    status, _, errors = command(*f"train street {arguments}".split())
    assert status == 1 and cause in errors.splitlines()[-1]
    assert not calls


def test_a_truncated_image_is_named_before_training(street, calls):
    Image.effect_noise((128, 96), 50).save(street / "07.png", "JPEG")
    (street / "07.png").write_bytes((street / "07.png").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"07\.png"):
        gpuped.train(street, "blobs", device="cpu")
    assert not calls


def test_the_commands_from_training_to_plots(street, calls, command):
    status, table, log = command(
        "train", "street", "--method=blobs", "-o$a$", "--frames=::2", "-dcpu"
    )
    assert log.splitlines()[-3:] == ["checking images", "calibrating", "wrote $a$"]
    assert status == 0 and "AP50" in table and "100.0%" in table
    assert set(detectors.load_model("$a$").seen) < set(range(0, 22, 2))

    sets.save(street.with_name("none.json"), "[]")
    options = "-m $a$ --results none.json --method blobs --folds 3 -d cpu --frames 14: --json"
    options += " --plot p.png --sheet s.png"
    status, output, errors = command("evaluate", "street", *options.split())
    figures = json.loads(output)
    assert status == 0 and "$a$ was trained on street" in errors
    assert {name: (f["ap50"], f["images"]) for name, f in figures.items()} == {
        "$a$": (1, 8),
        "blobs, 3 folds": (pytest.approx(1, abs=0.1), 8),
        "none.json": (0, 8),
    }
    assert figures["none.json"]["miss_rate"] == 1
    for name in ("p.png", "s.png"):
        with Image.open(name) as picture:
            assert np.array(picture.convert("L")).std() > 10
    status, _, errors = command("evaluate", "street", "-m$a$", "--plot=p.png")
    assert status == 1 and "p.png exists" in errors
    status, _, errors = command(
        "evaluate", "street", "-m$a$", "--plot=street/01.png", "--overwrite"
    )
    assert status == 1 and "is an input" in errors


def stills(count, dataset="", people=1):
    boxes = np.tile(np.float32([0, 0, 41, 100]), (people, 1))
    return [Example(str(n), (100, 900), None, boxes, dataset=dataset) for n in range(count)]


@pytest.mark.parametrize(("count", "held"), [(2, 1), (10, 2), (50, 10), (100, 10), (614, 61)])
def test_the_split_is_a_partition(count, held):
    examples, negatives = stills(count), stills(1500, people=0)
    split = hold_out(examples, negatives, seed=1)
    assert (len(split.held_examples), len(split.held_negatives)) == (held, 200)
    assert sorted(split.examples + split.held_examples, key=examples.index) == examples
    assert set(split.negatives) == set(negatives) - set(split.held_negatives)


def test_a_dataset_holds_out_the_same_images_in_any_company():
    first, second = stills(60, "a"), stills(90, "b")
    assert set(hold_out(first, []).held_examples) < set(hold_out(second + first, []).held_examples)


def test_augmented_copies_of_a_photo_stay_on_one_side():
    copies = [replace(e, name=f"{n // 3}_jpg.rf.{n:032x}.jpg") for n, e in enumerate(stills(60))]
    split = hold_out(copies, [])
    for training, test in [(split.examples, split.held_examples), *split_folds(copies, 5)]:
        photos = [{example.name.partition("_")[0] for example in side} for side in (training, test)]
        assert len(test) == 12 and not photos[0] & photos[1]


def test_held_out_frames_have_no_neighbour_in_training():
    split = hold_out([replace(frame, video="clip") for frame in stills(100)], [])
    assert [int(frame.name) for frame in split.held_examples] == list(range(90, 100))
    assert int(split.examples[-1].name) == 87


def texture(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((320, 240)))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_consecutive_frames_saved_as_images_are_held_out_by_time(is_shuffled):
    names = np.random.default_rng(0).permutation(100) if is_shuffled else range(100)
    frames = [replace(e, name=f"f{n}.jpg") for e, n in zip(stills(100), names, strict=True)]
    thumbnails = {}
    for time, frame in enumerate(frames):
        pixels = texture(0)
        pixels[60:180, 2 * time : 2 * time + 40] = 0
        thumbnails[frame] = thumbnail(pixels)
    split = hold_out(sorted(frames, key=lambda frame: frame.name), [], 0, thumbnails)
    held, training = (
        np.array([frames.index(frame) for frame in side])
        for side in (split.held_examples, split.examples)
    )
    assert len(held) == 10 and len(training) >= 60
    assert np.abs(held[:, None] - training).min() > 2


def test_near_copies_under_other_names_stay_on_one_side():
    photos = stills(90)
    thumbnails = {e: thumbnail(texture(n % 30) // (1 + n // 30)) for n, e in enumerate(photos)}
    split = hold_out(photos, [], 0, thumbnails)
    held, training = (
        {int(e.name) % 30 for e in side} for side in (split.held_examples, split.examples)
    )
    assert (len(held), len(training)) == (4, 26)


def simulated(rng, count, people):
    """A person scores N(3, 1.5) thousand; each image also has ten false boxes at N(-3, 1.5)."""
    rows = np.float32([[0, 0, 41, 100]] * people + [[500, 0, 541, 100]] * 10)
    means = np.array([3] * people + [-3] * 10)
    return [Detections(rows, (1000 * rng.normal(means, 1.5)).round()) for _ in range(count)]


@pytest.mark.parametrize(("count", "error"), [(150, 0.03), (10, 0.12)])
def test_confidence_and_threshold_hold_on_fresh_data(count, error):
    rng = np.random.default_rng(0)
    calibration, _ = fit_calibration(stills(count), simulated(rng, count, 1), [])
    fresh = [
        Detections(d.xyxy, calibration.confidence(d.confidence)) for d in simulated(rng, 999, 1)
    ]
    figures = score(stills(999), fresh, calibration.threshold)
    curve = figures.curve
    best = (2 * curve.recall / (curve.recall / curve.precision + 1)).max()
    assert figures.calibration_error < error
    assert 2 * figures.recall / (figures.recall + figures.false_per_image + 1) > best - 0.03


def test_the_threshold_rises_to_keep_negatives_quiet():
    rng = np.random.default_rng(0)
    found = simulated(rng, 600, 1)
    noisy = [replace(d, confidence=d.confidence + 1500) for d in simulated(rng, 200, 0)]
    calibration, figures = fit_calibration(stills(600), found, noisy)
    logits = calibration.slope * np.array([d.confidence for d in noisy]) + calibration.offset
    assert 12 <= (expit(logits) >= calibration.threshold).sum() <= 14
    assert figures["false_per_negative"] <= 0.07


def test_unlabelled_bystanders_do_not_lower_the_confidence():
    rng = np.random.default_rng(0)
    found, negatives = simulated(rng, 100, 1), simulated(rng, 100, 0)
    bystander = np.float32([[200, 0, 241, 100]])
    crowded = [
        Detections(np.vstack([d.xyxy, bystander]), np.append(d.confidence, 3000)) for d in found
    ]
    photos = [replace(still, has_bystanders=True) for still in stills(100)]
    calibration, figures = fit_calibration(photos, crowded, negatives)
    assert calibration == fit_calibration(photos, found, negatives)[0]
    assert calibration.confidence(np.array(3000)) > 0.9 and figures["false_per_image"] >= 1


@pytest.mark.parametrize("rows", [[], [[0, 0, 41, 100]], [[500, 0, 541, 100]]])
def test_one_image_is_enough_to_calibrate(rows):
    found = Detections(np.float32(rows).reshape(-1, 4), np.full(len(rows), 5000.0))
    calibration, figures = fit_calibration(stills(1), [found], [])
    assert 0 < calibration.threshold < 1
    assert (figures["recall"], figures["false_per_image"]) == (figures["ap50"], 0)


def test_the_threshold_spares_each_dataset_of_negatives_and_not_just_their_sum():
    def negative(dataset, pixels):
        return Example(dataset, pixels.shape[:2], pixels.copy, np.empty((0, 4)), dataset=dataset)

    person, model = crop(), gpuped.load("conv-hot", "cpu").model
    pets = [negative("pets", person)] * 3
    pets += [negative("pets", 0 * person)] * 22
    skies = [negative("skies", 0 * person)] * 50
    people = [Example("one", person.shape[:2], person.copy, np.float32([PERSON]))] * 9
    counts = []
    for share in (1.0, 0.04):
        fitted, _ = calibrate(model, people, pets + skies, boxed_share=share, device="cpu")
        found = gpuped.Detector(fitted, "cpu").detect_batch([one.read_image() for one in pets])
        counts.append(sum(map(bool, map(len, found))))
    assert counts == [3, 0]
