"""Which files, images and splits a dataset's folders and statements mean."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from gpuped.errors import InputError
from gpuped.io.datasets import finder, read_dataset
from gpuped.io.datasets.dataset import open_dataset
from tests import labelled_sets as sets
from tests.labelled_sets import BOXES, HEIGHT, WIDTH, save

PERSON, CAR = [8, 16, 32, 80], [0, 0, 50, 20]
BLANK = np.zeros((HEIGHT, WIDTH), np.uint8)
NAMES = "names: [car, person]\n"


def yolo_image(root, image):
    save(root / f"{image}.png", BLANK)
    text = sets.yolo_text([CAR], 0) + sets.yolo_text([PERSON], 1)
    save(root / f"{image.replace('images', 'labels')}.txt", text)


def coco_text(*names):
    images = [{"id": n, "file_name": name} for n, name in enumerate(names)]
    labels = [{"image_id": n, "category_id": 1, "bbox": [8, 16, 24, 64]} for n in range(len(names))]
    kinds = [{"id": 1, "name": "person"}]
    return json.dumps({"images": images, "annotations": labels, "categories": kinds})


def images_of(root, split="all", part=""):
    examples = read_dataset(root / part, split=split)
    for example in examples:
        np.testing.assert_allclose(example.boxes, [PERSON], atol=1e-3)
    return [Path(example.name).relative_to(root).with_suffix("").as_posix() for example in examples]


@pytest.mark.parametrize(
    ("image", "table", "text", "parts"),
    [
        ("train/images/a", "data.yaml", NAMES, ["train", "train/labels", "train/images"]),
        ("images/val/a", "dataset.yml", "names:\n  0: no\n  1: person", ["labels/val", "images"]),
        ("obj_train_data/a", "obj.names", "car\nperson\n", ["obj_train_data"]),
        ("sites/door/images/a", "door.yaml", "val: sites/door/images\n" + NAMES, ["sites/door"]),
        ("door/images/a", "data.yaml", NAMES, ["door"]),
        ("images/a", "classes.txt", "0 car\n1 person\n", ["labels"]),
    ],
)
def test_class_names_are_found_above_the_folder_named(tmp_path, image, table, text, parts):
    yolo_image(tmp_path, image)
    save(tmp_path / table, text)
    save(tmp_path / "runs/args.yaml", "task: detect\nbroken: [\n")
    for part in ["", *parts]:
        assert images_of(tmp_path, part=part) == [image]


def test_several_classes_without_names_need_choosing(tmp_path):
    yolo_image(tmp_path, "mine/images/a")
    save(tmp_path / "theirs.yaml", "train: theirs/images\nnames: [person, car]\n")
    with pytest.raises(InputError, match=r"no names.*pick from 0, 1 with --classes"):
        read_dataset(tmp_path / "mine")
    assert read_dataset(tmp_path / "mine", ["1"])[0].boxes.round().tolist() == [PERSON]


def test_two_tables_of_names_that_differ(tmp_path):
    yolo_image(tmp_path, "images/a")
    save(tmp_path / "new.yaml", NAMES)
    save(tmp_path / "old.yaml", "names: [person, car]\n")
    with pytest.raises(InputError, match=r"new\.yaml or of .*old\.yaml"):
        read_dataset(tmp_path)
    assert images_of(tmp_path, part="new.yaml") == ["images/a"]


@pytest.mark.parametrize(
    "statement",
    [
        "train: images/north\nval: images/test",
        "train: [images/north]\nval:\n  - ./images/test/\ntest: images/gone",
        "train: ../images/north\nval: ../images/test",
        "path: ../datasets/mine\ntrain: images/north\nval: images/test\ntest:",
        "train: C:\\Users\\me\\mine\\images\\north\nval: /content/mine/images/test",
        "Train: one.txt\nValidation: lists/other.txt",
    ],
)
def test_splits_that_a_manifest_states(tmp_path, statement):
    for folder in ("north", "test", "train"):
        yolo_image(tmp_path, f"images/{folder}/a")
    save(tmp_path / "one.txt", "./images/north/a.png\n")
    save(tmp_path / "lists/other.txt", "data/images/test/a.png\n")
    save(tmp_path / "data.yaml", NAMES + statement)
    for part in ("", "data.yaml"):
        assert images_of(tmp_path, "train", part) == ["images/north/a"]
        assert images_of(tmp_path, "test", part) == ["images/test/a"]
    assert (
        open_dataset(tmp_path, None, "test").split == "val, by data.yaml, as it has no test split"
    )


def test_a_manifest_kept_apart_from_its_data(tmp_path):
    for folder in ("a", "b"):
        yolo_image(tmp_path, f"sets/mine/images/{folder}/1")
    save(tmp_path / "configs/x.yaml", NAMES + "path: ../sets/mine\ntrain: images/a\nval: images/b")
    assert images_of(tmp_path, "val", "configs/x.yaml") == ["sets/mine/images/b/1"]


def test_a_split_that_is_also_the_training_split_is_called_so(tmp_path):
    yolo_image(tmp_path, "images/a")
    save(tmp_path / "data.yaml", NAMES + "train: images\nval: images")
    assert "1 of the images are in its train split too" in open_dataset(tmp_path, None, "val").split


def test_lists_split_one_folder_and_its_empty_images(tmp_path):
    for name in "ab":
        yolo_image(tmp_path, f"images/{name}")
    for name in "cd":
        save(tmp_path / f"images/{name}.png", BLANK)
    save(tmp_path / "classes.txt", "car\nperson")
    save(tmp_path / "train.txt", "/data/images/a.png\n/data/images/c.png")
    save(tmp_path / "valid.txt", "images/b.png\nimages/d.png")
    for split, stems in (("train", "ac"), ("val", "bd")):
        assert [Path(e.name).stem for e in read_dataset(tmp_path, split=split)] == list(stems)


@pytest.mark.parametrize(
    ("training", "test"),
    [
        ("training", "testing"),
        ("Train", "Validation"),
        ("train2017", "val2017"),
        ("VisDrone2019-DET-train", "VisDrone2019-DET-test-dev"),
        ("obj_train_data", "obj_Test_data"),
        ("train_half", "val_half"),
        ("train_station", "test"),
    ],
)
def test_splits_by_the_names_of_folders(tmp_path, training, test):
    save(tmp_path / "classes.txt", "car\nperson")
    for folder in (training, test, "test_track"):
        yolo_image(tmp_path, f"{folder}/a")
    assert set(images_of(tmp_path, "train")) == {f"{training}/a", "test_track/a"}
    assert images_of(tmp_path, "test") == [f"{test}/a"]


def test_sites_and_photos_with_the_names_of_splits(tmp_path):
    images = ["crash_test/a", "lobby/test", "lobby/train", "test_track/a", "train_station/a"]
    for image in images:
        save(tmp_path / f"{image}.png", BLANK)
        save(tmp_path / f"{image}.json", sets.labelme_text("", [sets.shape("rectangle", PERSON)]))
    assert images_of(tmp_path, "train") == images_of(tmp_path, "test") == images


def test_splits_inside_one_label_file(tmp_path):
    body = ""
    for split in ("Train", "Test"):
        save(tmp_path / f"cvat/images/{split}/a.png", BLANK)
        save(tmp_path / f"coco/{split}/a.png", BLANK)
        body += f'<image name="a.png" subset="{split}">{sets.cvat_box(PERSON)}</image>'
    save(tmp_path / "cvat/annotations.xml", sets.cvat_text(body))
    save(tmp_path / "coco/all.json", coco_text("Train/a.png", "Test/a.png"))
    assert images_of(tmp_path / "cvat", "test") == ["images/Test/a"]
    assert images_of(tmp_path / "coco", "train") == ["Train/a"]


def test_every_coco_export_is_read_but_not_its_companions(tmp_path):
    for name in "ab":
        save(tmp_path / f"images/{name}.png", BLANK)
    save(tmp_path / "annotations/instances_default.json", coco_text("a.png"))
    save(tmp_path / "annotations/person_keypoints_default.json", coco_text("a.png"))
    save(tmp_path / "annotations/second batch.json", coco_text("b.png"))
    captions = {"images": [{"file_name": "a.png"}], "annotations": [{"caption": "A street"}]}
    save(tmp_path / "annotations/words.json", json.dumps(captions))
    assert images_of(tmp_path) == ["images/a", "images/b"]


def cameras(root, form, names=("cam1", "cam2"), frames="12"):
    images = [f"{camera}/{frame}" for camera in names for frame in frames]
    for image in images:
        save(root / f"images/{image}.png", BLANK)
        if form == "voc":
            save(root / f"Annotations/{image}.xml", sets.voc_text(f"{image[-1]}.png", [PERSON]))
        elif form == "yolo":
            save(root / f"labels/{image}.txt", sets.yolo_text([PERSON]))
    if form == "coco":
        save(root / "all.json", coco_text(*(f"D:\\work\\{image}.jpg" for image in images)))
    for camera in names if form == "cocos" else ():
        save(root / f"annotations/{camera}.json", coco_text(*(f"{n}.png" for n in frames)))
    return [f"images/{image}" for image in images]


@pytest.mark.parametrize("form", ["voc", "yolo", "coco", "cocos"])
@pytest.mark.parametrize("names", [("cam1", "cam2"), ("north", "south")])
def test_a_namesake_never_stands_in_for_a_missing_image(tmp_path, form, names):
    assert cameras(tmp_path, form, names) == images_of(tmp_path)
    (tmp_path / f"images/{names[0]}/2.png").unlink()
    for path in tmp_path.glob(f"*/{names[1]}/2.[tx]*"):
        path.unlink()
    with pytest.raises(InputError, match=r"its image, .*2.*, is missing"):
        read_dataset(tmp_path)


def test_nor_does_another_splits_folder(tmp_path):
    cameras(tmp_path, "yolo", ("train", "val"))
    shutil.rmtree(tmp_path / "images/train")
    with pytest.raises(InputError, match="is missing"):
        read_dataset(tmp_path, split="train")


@pytest.mark.parametrize("other", ["previews", "images", "AnnotationsVisualization", "Annotations"])
def test_the_formats_own_folder_wins(tmp_path, other):
    sets.voc(tmp_path)
    sets.save_images(tmp_path / other)
    assert {Path(e.name).parent.name for e in read_dataset(tmp_path)} == {"JPEGImages"}
    (tmp_path / "JPEGImages/1.png").unlink()
    with pytest.raises(InputError, match="is missing"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("form", ["voc", "yolo", "coco", "cocos"])
def test_clips_whose_frames_share_names_take_linear_work(tmp_path, monkeypatch, form):
    fit, calls = finder.Finder._fit, []
    monkeypatch.setattr(finder.Finder, "_fit", lambda *given: calls.append(0) or fit(*given))
    images = cameras(tmp_path, form, [f"clip{number}" for number in range(60)])
    assert images_of(tmp_path) == images
    assert len(calls) <= 3 * len(images)


def test_videos_that_share_a_name(tmp_path):
    for camera in ("north", "south"):
        sets.save_clip(tmp_path / f"videos/{camera}/clip.mkv")
        save(tmp_path / f"labels/{camera}/clip.txt", sets.mot_text())
    names = [Path(example.name).parent.name for example in read_dataset(tmp_path)]
    assert names == ["north"] * 3 + ["south"] * 3


def test_other_files_among_the_labels_do_no_harm(tmp_path):
    sets.yolo(root := tmp_path / "yolo")
    save(root / "labels/train/notes.txt", "Checked on 3 May\n")
    save(root / "labels/train/deleted.txt", "")
    save(root / "runs/detect/train/train_batch0.png", BLANK)
    for number in range(3):
        save(root / f"found/{number}.txt", "0 0.5 0.5 0.1 0.1 0.9\n")
    save(root / "runs/detect/val/labels/0.txt", "0 0.5 0.5 0.1 0.1 0.9\n")
    zone = sets.labelme_text("0.png", [sets.shape("polygon", sets.outline(CAR), "door")])
    save(root / "images/train/0.json", zone)
    sets.mot_video(root := tmp_path / "mot")
    save(root / "clip.txt", "1,-1,5,5,20,40,0.9,-1,-1,-1\n")
    save(root / "clip.csv", "source,frame,time,width,height,x0,y0,x1,y1,confidence\n")
    for root in tmp_path.iterdir():
        assert [example.boxes.round().tolist() for example in read_dataset(root)] == BOXES


def test_a_folder_labelled_partly_in_voc_and_partly_in_yolo(tmp_path):
    sets.save_images(tmp_path)
    save(tmp_path / "0.xml", sets.voc_text("0.png", BOXES[0]))
    save(tmp_path / "1.txt", sets.yolo_text(BOXES[1]))
    dataset = open_dataset(tmp_path, None, "all")
    assert [example.boxes.round().tolist() for example in dataset.examples] == BOXES[:2]
    assert dataset.format == "VOC XML and YOLO"
    assert dataset.notes["images with no labels, left out"] == 1


def test_a_half_labelled_folder_is_not_taken_for_background(tmp_path):
    for number in range(25):
        save(tmp_path / f"{number}.png", BLANK)
    save(tmp_path / "0.txt", sets.yolo_text([PERSON]))
    assert images_of(tmp_path) == ["0"]
    save(tmp_path / "data.yaml", "names: [person]")
    assert len(read_dataset(tmp_path)) == 25


@pytest.mark.parametrize("has_testing", [True, False])
def test_kittis_lists_of_ids(tmp_path, has_testing):
    sets.kitti(tmp_path)
    if not has_testing:
        shutil.rmtree(tmp_path / "testing")
    for split, ids in (("train", "02"), ("val", "1"), ("test", "012")):
        save(tmp_path / f"ImageSets/{split}.txt", "".join(f"00000{n}\n" for n in ids))
    for split, people in (("train", [2, 0]), ("test", [1])):
        dataset = open_dataset(tmp_path, None, split)
        assert [len(example.boxes) for example in dataset.examples] == people
        assert not any(dataset.notes.values())


def test_a_split_may_be_in_another_format_than_the_rest(tmp_path):
    for split in ("train", "val"):
        yolo_image(tmp_path, f"images/{split}/a")
    save(tmp_path / "data.yaml", NAMES + "train: images/train\nval: images/val")
    save(tmp_path / "annotations/instances_val.json", coco_text("a.png"))
    formats = [open_dataset(tmp_path, None, split).format for split in ("train", "val")]
    assert formats == ["YOLO", "COCO JSON"]


def test_the_urls_that_label_studio_records(tmp_path):
    images = ["north/a b", "south/a b"]
    for image in images:
        save(tmp_path / f"{image}.png", BLANK)
    urls = (f"/data/local-files/?d={image.replace(' ', '%20')}.png" for image in images)
    save(tmp_path / "result.json", coco_text(*urls))
    assert images_of(tmp_path) == images
