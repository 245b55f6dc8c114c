import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from gpuped.errors import InputError
from gpuped.io.datasets import frames, read_dataset, read_negatives, text
from gpuped.io.datasets.figures import split_figures
from tests import labelled_sets as sets
from tests.labelled_sets import BOXES, painted, save


def assert_scene(examples):
    assert len(examples) == len(BOXES)
    for example, boxes in zip(examples, BOXES, strict=True):
        np.testing.assert_allclose(example.boxes, np.reshape(boxes, (-1, 4)), atol=1e-3)
        assert not len(example.ignore)
        assert np.array_equal(example.read_image()[..., 0] > 100, painted(boxes) > 0)


def edit(path, old, new):
    content = path.read_text()
    assert old in content
    path.write_text(content.replace(old, new, 1))


@pytest.mark.parametrize("write", sets.WITH_MASKS + sets.BOXES_ONLY)
def test_every_format_gives_the_same_scene(tmp_path, write):
    write(tmp_path)
    for split in ("train", "test", "all"):
        assert_scene(examples := read_dataset(tmp_path, split=split))
    if write in sets.WITH_MASKS:
        for example, boxes in zip(examples, BOXES, strict=True):
            assert np.array_equal(example.read_masks(), painted(boxes))
    else:
        assert examples[0].read_masks is None


@pytest.mark.parametrize(
    "write",
    [
        *(sets.voc, sets.coco, sets.yolo_polygons, sets.mot_from_cvat, sets.pascal),
        *(sets.kitti, sets.labelme, sets.cvat),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_labels_as_windows_saves_them(tmp_path, write, encoding):
    write(root := tmp_path / "caméra [1]")
    for path in list(root.rglob("*")):
        if path.suffix in (".xml", ".json", ".txt", ".yaml"):
            path.write_text(path.read_text().replace("\n", " \r\n") + "\r\n\r\n", encoding)
            path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert_scene(read_dataset(root))


@pytest.mark.parametrize(
    "respell",
    [
        lambda rows: "frame,id,x,y,w,h,flag,a,b,c\n" + rows,
        lambda rows: rows.replace(",", ";").replace(";1;-1", ";1,0;-1"),
        lambda rows: rows.replace(",", " "),
        lambda rows: rows + rows,
        lambda rows: rows.replace(",", "\t"),
        lambda rows: rows.replace(",", ", ") + ",,,,\n",
    ],
)
def test_mot_rows_from_a_spreadsheet(tmp_path, respell):
    sets.mot_video(tmp_path)
    save(tmp_path / "gt.txt", respell(sets.mot_text()))
    assert_scene(read_dataset(tmp_path))


def test_yolo_rows_with_decimal_commas(tmp_path):
    sets.yolo(tmp_path)
    save(tmp_path / "labels/train/0.txt", sets.yolo_text(BOXES[0]).replace(".", ","))
    assert_scene(read_dataset(tmp_path))


@pytest.mark.parametrize(
    ("write", "part"),
    [
        (sets.coco, "annotations/instances.json"),
        (sets.voc, "Annotations"),
        (sets.yolo, "images/train"),
        (sets.yolo, "labels/train"),
        (sets.yolo_polygons, "data.yaml"),
        (sets.mot_frames, "seq/gt/gt.txt"),
        (sets.mot_video, "gt.txt"),
        (sets.mot_video, "clip.mkv"),
        (sets.kitti, "training/label_2"),
        (sets.cvat_tracks, "annotations.xml"),
        (sets.cvat_tracks, "clip.mkv"),
    ],
)
def test_a_dataset_can_be_named_by_a_part(tmp_path, monkeypatch, write, part):
    write(tmp_path)
    assert_scene(read_dataset(tmp_path / part))
    monkeypatch.chdir((tmp_path / part).parent)
    assert_scene(read_dataset((tmp_path / part).name))


@pytest.mark.parametrize(
    ("write", "file", "old", "new", "cause"),
    [
        (sets.voc, "Annotations/1.xml", "<xmax>72", "<xmax>12", "object 1.*no area"),
        (sets.voc, "Annotations/1.xml", "<xmax>72", "<xmax>nan", "'nan' is not a number"),
        (sets.voc, "Annotations/1.xml", "<width>128", "<width>640", "640×96 image"),
        (sets.voc, "Annotations/1.xml", "</annotation>", "", "no element found"),
        (sets.coco, "annotations/instances.json", "1.png", "gone.png", "gone.png, is missing"),
        (sets.coco, "annotations/instances.json", "    8,", '"x",', "annotation 1.*not a number"),
        (sets.kitti, "training/label_2/000001.txt", " 0.01", "", "line 1.*has 14"),
        (sets.kitti, "training/label_2/000001.txt", " 72", " n/a", "line 1.*not a number"),
        (sets.labelme, "json/1.json", '"points"', '"dots"', "shape 1.*no 'points'"),
        (sets.cvat, "annotations.xml", 'xtl="40"', "", "1.png, shape 2.*no 'xtl'"),
        (sets.cvat_tracks, "annotations.xml", ' frame="1"', ' frame="7"', "frame 7, is missing"),
        (sets.coco, "annotations/instances.json", "]\n}", "]", "line"),
        (sets.yolo, "labels/train/1.txt", "0.4375000", "56", "line 1.*outside"),
        (sets.yolo, "labels/train/1.txt", " 0.4375000", "", "line 1.*must hold"),
        (sets.yolo_polygons, "labels/train/1.txt", "1 ", "5 ", "class 5"),
        (sets.yolo_polygons, "data.yaml", "0: car", "[", "line"),
        (sets.mot_video, "gt.txt", "2,7", "9,7", "line 3.*frame 9, is missing"),
        (sets.mot_video, "gt.txt", "1,7", "0,7", "line 1.*from 1"),
        (sets.mot_video, "gt.txt", "2,7,41", "2,7,441", "line 3.*outside"),
        (sets.mot_video, "gt.txt", "1,7", "frame,id,x1,y1,x2,y2\n1,7", "not corners"),
        (sets.mot_video, "gt.txt", "1,7", "n/a,7", "line 1.*not a number"),
        (sets.pascal, "Annotation/1.txt", "Image filename", "Image", "does not start"),
        (sets.pascal, "Annotation/1.txt", "Bounding", "Bonding", "lists 1 objects"),
    ],
)
def test_a_bad_label_is_named_with_its_cause(tmp_path, write, file, old, new, cause):
    write(tmp_path)
    edit(tmp_path / file, old, new)
    with pytest.raises(InputError, match=f"{file}: .*{cause}"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "write",
    [
        *(sets.voc, sets.coco, sets.yolo, sets.pascal, sets.masks, sets.mot_from_cvat),
        *(sets.kitti, sets.labelme, sets.cvat, sets.cvat_tracks_with_frames),
    ],
)
def test_a_missing_image_is_named(tmp_path, write):
    write(tmp_path)
    image = read_dataset(tmp_path)[1].name
    shutil.move(image, tmp_path / ".moved")
    with pytest.raises(InputError, match="missing"):
        read_dataset(tmp_path)


def test_folders_that_are_not_one_dataset(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no such file"):
        read_dataset(tmp_path / "absent")
    sets.save_images(tmp_path / "photos")
    with pytest.raises(InputError, match="found no labels"):
        read_dataset(tmp_path)
    sets.coco(tmp_path / "a")
    sets.yolo(tmp_path / "b")
    with pytest.raises(InputError, match="different formats"):
        read_dataset(tmp_path)
    shutil.copy(tmp_path / "a/annotations/instances.json", tmp_path / "a/instances_copy.json")
    with pytest.raises(InputError, match="both label"):
        read_dataset(tmp_path / "a")
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="past the limit"):
        read_dataset(tmp_path / "b")


def test_classes_are_picked_by_name_or_number(tmp_path):
    sets.coco(tmp_path / "coco")
    for classes in (["CAR"], "car", ["1"]):
        assert read_dataset(tmp_path / "coco", classes)[0].boxes.tolist() == [[0, 0, 50, 20]]
    with pytest.raises(InputError, match="pedestrain; pick from Pedestrian, car"):
        read_dataset(tmp_path / "coco", ["pedestrain"])
    sets.yolo(tmp_path / "yolo", kind=3)
    assert_scene(read_dataset(tmp_path / "yolo", ["3"]))
    with pytest.raises(InputError, match=r"numbers but no names.*pick from 3"):
        read_dataset(tmp_path / "yolo")


def test_hard_people_become_ignore_regions(tmp_path):
    sets.voc(tmp_path / "voc")
    edit(tmp_path / "voc/Annotations/0.xml", "<difficult>0", "<difficult>1")
    sets.coco_polygons(tmp_path / "coco")
    edit(tmp_path / "coco/annotations/instances.json", '"id": 1,\n   "image', '"iscrowd": 1,"image')
    sets.pascal(tmp_path / "pascal")
    save(tmp_path / "pascal/added-object-list.txt", "# image name (\\t) object index\n0.png\t1\n")
    for number, tail in enumerate(["0,1,1.0", "1,1,0.1", "0,7,1.0"]):
        sets.mot_frames(tmp_path / f"mot{number}")
        edit(tmp_path / f"mot{number}/seq/gt/gt.txt", "1,1,1.0", tail)
    for root in tmp_path.iterdir():
        first = read_dataset(root)[0]
        assert (first.ignore.tolist(), first.boxes.tolist()) == (BOXES[0][:1], BOXES[0][1:])
        assert first.read_masks is None or np.array_equal(first.read_masks(), painted(BOXES[0][1:]))


def test_mot_boxes_may_hang_over_the_edge(tmp_path):
    sets.mot_video(tmp_path)
    save(tmp_path / "gt.txt", "1,1,-4,11,20,50,1\n1,2,-14,11,20,50,1\n")
    first = read_dataset(tmp_path)[0]
    assert (first.boxes.tolist(), first.ignore.tolist()) == ([[0, 10, 15, 60]], [[0, 10, 5, 60]])


def test_training_and_test_parts_stay_apart(tmp_path):
    for split in ("train", "valid"):
        sets.yolo(tmp_path / "yolo", split=split)
        sets.coco(tmp_path / "coco" / split)
    for root in tmp_path.iterdir():
        assert len(read_dataset(root)) == 6
        for asked, given in [("train", "train"), ("test", "valid")]:
            assert_scene(examples := read_dataset(root, split=asked))
            assert all(f"/{given}/" in example.name for example in examples)
    sets.voc(root := tmp_path / "voc")
    save(root / "ImageSets/Main/train.txt", "0\n2\n")
    save(root / "ImageSets/Main/test.txt", "1\n")
    assert [len(e.boxes) for e in read_dataset(root, split="train")] == [2, 0]
    assert [(e.dataset, len(e.boxes)) for e in read_dataset(root, split="test")] == [
        ("voc (test)", 1)
    ]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_labels_follow_an_exif_rotation(tmp_path, orientation, drawn_on):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = painted(BOXES[0][:1])
    Image.fromarray(stored * 200).save(tmp_path / "photo.jpg", exif=exif)
    with Image.open(tmp_path / "photo.jpg") as photo:
        upright = (np.array(ImageOps.exif_transpose(photo)) > 100).astype(np.uint8)
    save(tmp_path / "photo_mask.png", stored if drawn_on == "stored" else upright)
    [example] = read_dataset(tmp_path)
    assert np.array_equal(example.read_masks(), upright)
    assert np.array_equal(painted(example.boxes.astype(int), example.size), upright)
    assert np.array_equal(example.read_image()[..., 0] > 100, upright)


@pytest.mark.parametrize(
    ("labelled", "expected"),
    [
        (range(1, 40, 4), range(0, 40, 4)),
        ([3, 4, 5, 9, 10], range(10)),
        (range(1, 100), range(100)),
    ],
)
def test_frames_that_nobody_labelled_are_not_taken_as_empty(tmp_path, labelled, expected):
    sets.save_video(tmp_path / "clip.mkv", [np.zeros((32, 32), np.uint8)] * 100)
    save(tmp_path / "gt.txt", "".join(f"{frame},1,2,2,8,20\n" for frame in labelled))
    assert [example.frame for example in read_dataset(tmp_path)] == list(expected)


def test_video_frames_can_be_read_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "CACHE_BYTES", 10_000)
    pictures = [np.full((32, 32), 5 * (number % 50), np.uint8) for number in range(260)]
    sets.save_video(tmp_path / "clip.mp4", pictures, "libx264", g="40", bf="2", crf="5")
    video = frames.Frames(tmp_path / "clip.mp4")
    assert video.count == 260
    for number in [259, 0, *range(115, 125), *np.random.default_rng(0).permutation(260)[:30]]:
        assert round(video.read(number).mean() / 5) == number % 50


def test_a_figure_in_pieces_is_one_person_and_a_neighbour_is_another():
    pieces = [[10, 5, 20, 15], [8, 17, 24, 50], [8, 53, 24, 85], [27, 20, 43, 85], [100, 5, 102, 7]]
    figures = split_figures(painted(pieces) > 0)
    head, trunk, legs, neighbour, speck = (figures[y0, x0] for x0, y0, _, _ in pieces)
    assert head == trunk == legs != neighbour
    assert (sorted([head, neighbour]), speck) == ([1, 2], 0)


def test_a_coco_mask_of_the_wrong_size_is_named(tmp_path):
    sets.coco_runs(tmp_path)
    path = tmp_path / "annotations/instances.json"
    content = json.loads(path.read_text())
    content["annotations"][1]["segmentation"]["size"] = [10**6, 10**6]
    save(path, json.dumps(content))
    with pytest.raises(InputError, match="annotation 1: its mask is not the size"):
        read_dataset(tmp_path)[0].read_masks()


def test_negatives(tmp_path):
    with pytest.raises(InputError, match="not a folder of images"):
        read_negatives(tmp_path)
    sets.save_images(tmp_path / "empty street/day", "{}.JPG")
    negatives = read_negatives(tmp_path / "empty street")
    assert [(e.dataset, e.size, e.is_occupied) for e in negatives] == [
        ("empty street", (96, 128), False)
    ] * 3


@pytest.mark.parametrize("cells", ["#VALUE!,20,40,100", "#N/A,#N/A,#N/A,#N/A", "9,9,#DIV/0!,9"])
def test_a_spreadsheet_error_is_neither_a_comment_nor_a_header(tmp_path, cells):
    save(tmp_path / "1.png", np.zeros((160, 200), np.uint8))
    save(tmp_path / "gt.txt", f"# exported\n1,1,{cells},1\n1,2,80,22,41,101,1  # a note\n")
    with pytest.raises(InputError, match=r"line 2: '#.*' is not a number"):
        read_dataset(tmp_path)
