"""What classes, odd boxes and rotations mean, and what a run says of them."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from gpuped.errors import InputError
from gpuped.io.datasets import read_dataset
from gpuped.io.datasets.dataset import open_dataset
from gpuped.io.datasets.labelme import read_drawing
from tests import labelled_sets as sets
from tests.labelled_sets import HEIGHT, WIDTH, save

pytest_plugins = "tests.command_fixtures"

PERSON, OTHER = [8, 16, 32, 80], [64, 24, 88, 88]
BLANK = np.zeros((HEIGHT, WIDTH), np.uint8)


def write(root, form, objects, name="a"):
    """Save one image with these classes and boxes."""
    save(root / f"{name}.png", BLANK)
    kinds = sorted({kind for kind, _ in objects})
    if form == "voc":
        each = (sets.voc_text("", [box], kind=kind) for kind, box in objects)
        body = "".join(text[text.index("<object>") : text.index("</annotation>")] for text in each)
        save(root / f"{name}.xml", f"<annotation>{body}</annotation>")
    elif form == "yolo":
        rows = (sets.yolo_text([box], kinds.index(kind)) for kind, box in objects)
        save(root / f"{name}.txt", "".join(rows))
        save(root / "classes.txt", "\n".join(kinds))
    elif form == "kitti":
        save(root / f"{name}.txt", "".join(sets.kitti_text([box], kind) for kind, box in objects))
    elif form == "labelme":
        shapes = [sets.shape("rectangle", box, kind) for kind, box in objects]
        save(root / f"{name}.json", sets.labelme_text(f"{name}.png", shapes))
    elif form == "cvat":
        boxes = "".join(sets.cvat_box(box, f'label="{kind}"') for kind, box in objects)
        save(root / "all.xml", sets.cvat_text(f'<image name="{name}.png">{boxes}</image>'))
    elif form == "mot":
        save(root / "labels.txt", "\n".join(kinds))
        rows = (
            f"1,1,{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},1,{kinds.index(kind) + 1},1\n"
            for kind, (x0, y0, x1, y1) in objects
        )
        save(root / "gt.txt", "".join(rows))
        (root / f"{name}.png").rename(root / "1.png")
    else:
        labels = [
            {"image_id": 1, "category_id": kinds.index(kind), "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for kind, (x0, y0, x1, y1) in objects
        ]
        content = {"images": [{"id": 1, "file_name": f"{name}.png"}], "annotations": labels}
        content["categories"] = [{"id": n, "name": kind} for n, kind in enumerate(kinds)]
        save(root / "all.json", json.dumps(content))


FORMS = ["voc", "yolo", "kitti", "labelme", "cvat", "mot", "coco"]
LIKE_PEOPLE = [
    "child", "Rider", "people", "ignore", "DontCare", "Person_sitting", "Cyclist", "person?",
    "ignored regions", "partially-visible persons", "person group", "crowd", "person on bike",
]  # fmt: skip
THINGS = [
    "car",
    "traffic light",
    "head",
    "Human face",
    "pedestrian crossing",
    "manhole",
    "no-person",
]


def read_one(root, *options, **more):
    [example] = read_dataset(root, *options, **more)
    return example.boxes.round(2).tolist(), example.ignore.round(2).tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(5))
def test_random_scenes_read_the_same_in_every_format(tmp_path, form, seed):
    """Boxes may leave the frame or be flat. The oracle counts pixels."""
    rng = np.random.default_rng(seed)
    objects, people, ignore = [("person", PERSON)], [PERSON], []
    for number in range(40):
        kind = str(rng.choice([["person", "Pedestrian"], LIKE_PEOPLE, THINGS][number % 3]))
        corner = rng.integers(-20, (WIDTH - 2, HEIGHT - 2))
        size = rng.integers(22, 60, 2) * (1, number != 3)
        box = [*corner.tolist(), *(corner + size).tolist()]
        objects.append((kind, box))
        seen = sets.painted([np.maximum(box, 0)]).sum()
        if kind not in THINGS and seen:
            is_person = kind not in LIKE_PEOPLE and seen >= size.prod() / 2
            (people if is_person else ignore).append(np.clip(box, 0, (WIDTH, HEIGHT) * 2).tolist())
    write(tmp_path, form, objects)
    assert read_one(tmp_path) == (people, ignore)


def test_people_is_one_person_only_in_a_dataset_with_no_other_word(tmp_path):
    write(tmp_path, "yolo", [("people", PERSON), ("car", OTHER)])
    assert read_one(tmp_path) == ([PERSON], [])
    save(tmp_path / "classes.txt", "car\npeople\nperson")
    with pytest.raises(InputError, match="pick from car, people"):
        read_dataset(tmp_path)


def test_a_class_like_people_can_be_counted(tmp_path):
    write(tmp_path, "voc", [("person", PERSON), ("child", OTHER)])
    assert read_one(tmp_path, ["person", "child"]) == ([PERSON, OTHER], [])
    assert read_one(tmp_path, ["child"]) == ([OTHER], [PERSON])


def test_a_run_says_what_it_understood(command, tmp_path):
    objects = [("person", PERSON), ("person", [9, 9, 30, 9]), ("person", [130, 9, 150, 50])]
    objects += [("person", PERSON), ("people", OTHER), ("car", OTHER), ("car", PERSON)]
    for split in ("train", "val"):
        write(tmp_path / "set" / split, "coco", objects)
        save(tmp_path / f"set/{split}/b.png", BLANK)
    save(tmp_path / "none.json", "[]")
    outcome = command("evaluate", tmp_path / "set", "--results", tmp_path / "none.json")
    assert outcome.err.splitlines()[:-1] == [
        "set (val): 1 person in 1 image",
        "  format: COCO JSON",
        "  split: val, by its name, as it has no test split",
        "  people: person (1)",
        "  ignore regions: people (1)",
        "  left out: car (2)",
        "  images with no labels, left out: 1",
        "  boxes with no area, skipped: 1",
        "  boxes outside their image, skipped: 1",
        "  repeated boxes, counted once: 1",
    ]


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ([0.1, 0.2, 0.3, 0.9], "no area"),
        ([140, 20, 160, 80], "outside its image"),
        ([60, 50, 20, 40], "wrong way round"),
    ],
)
def test_a_flaw_is_a_slip_in_one_box_and_a_misreading_in_many(tmp_path, box, cause):
    good = [("person", [x, 5, x + 20, 60]) for x in range(20)]
    write(tmp_path, "kitti", [*good, ("person", box)])
    assert read_one(tmp_path)[0][:20] == [box for _, box in good]
    write(tmp_path, "kitti", [*good[:2], *[("person", box)] * 3])
    with pytest.raises(InputError, match=f"line 3: .*{cause}.*3 of 5 people"):
        read_dataset(tmp_path)


def test_broken_labels_that_nothing_needs_do_no_harm(tmp_path):
    write(tmp_path, "coco", [("car", OTHER), ("person", PERSON)])
    content = json.loads((tmp_path / "all.json").read_text())
    content["annotations"] += [
        {"image_id": 1, "category_id": 0, "bbox": "n/a"},
        {"image_id": 1, "category_id": 1, "bbox": [], "segmentation": []},
        {"image_id": 7, "category_id": 1, "bbox": [1, 1, 9, 9]},
        {"image_id": 1, "category_id": -1, "bbox": [1, 1, 9, 9]},
    ]
    save(tmp_path / "all.json", json.dumps(content))
    assert read_one(tmp_path) == ([PERSON], [[1, 1, 10, 10]])


def test_coco_boxes_given_as_corners(tmp_path):
    boxes = [[x, 30, x + (x + 20), 30 + 90] for x in range(40, 100, 10)]
    write(tmp_path, "coco", [("person", box) for box in boxes])
    with pytest.raises(InputError, match="look like two corners"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "row",
    [
        "0 {box} 0.87",
        "0 {box} 0.87 1",
        "0 {box} 0.87 12",
        "0 {box} 12",
        "0 12 {box}",
        "0 -1 {box}",
        "0 {outline} 0.87",
        "0 {outline} 0.87 12",
        "0 {box}" + " 0.9 0.9 2 0 0 0" * 8 + " 0.1 0.1 1",
    ],
)
def test_yolo_rows_with_more_than_a_box(tmp_path, row):
    box, outline = (sets.yolo_text([PERSON], 0, way)[2:-1] for way in (sets.centred, sets.outline))
    save(tmp_path / "a.png", BLANK)
    save(tmp_path / "a.txt", row.format(box=box, outline=outline))
    assert read_one(tmp_path) == ([PERSON], [])


def test_a_triangle_among_outlines(tmp_path):
    save(tmp_path / "a.png", BLANK)
    save(tmp_path / "a.txt", sets.yolo_text([PERSON], 0, sets.outline) + "0 .5 .5 .75 1 .25 1")
    assert read_one(tmp_path) == ([PERSON, [32, 48, 96, 96]], [])


def rotated_photo(root, name, box):
    """It is stored 128 wide and 96 tall, as its labels state, and shown 96 wide and 128 tall."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(BLANK).save(root / f"{name}.jpg", exif=exif)
    save(root / f"{name}.xml", sets.voc_text(f"{name}.jpg", [box]))


@pytest.mark.parametrize(
    ("way", "telling", "expected"),
    [
        ("upright", [10, 20, 40, 120], [[10, 20, 40, 120], PERSON]),
        ("stored", [20, 10, 120, 40], [[56, 20, 86, 120], [16, 8, 80, 32]]),
    ],
)
def test_labels_that_state_a_photos_sideways_size(tmp_path, way, telling, expected):
    rotated_photo(tmp_path, "b", PERSON)
    with pytest.raises(InputError, match=r"b\.xml: .*EXIF.*--drawn-on"):
        read_dataset(tmp_path)
    assert read_one(tmp_path, drawn_on=way) == (expected[1:], [])
    rotated_photo(tmp_path, "a", telling)
    assert [example.boxes[0].tolist() for example in read_dataset(tmp_path)] == expected


def test_a_swapped_size_is_a_slip_only_if_the_boxes_show_so(tmp_path):
    save(tmp_path / "a.png", BLANK)
    save(tmp_path / "a.xml", sets.voc_text("a.png", [[90, 10, 120, 80]], (WIDTH, HEIGHT)))
    assert read_one(tmp_path) == ([[90, 10, 120, 80]], [])
    save(tmp_path / "a.xml", sets.voc_text("a.png", [PERSON], (WIDTH, HEIGHT)))
    with pytest.raises(InputError, match="it is for a 96×128 image"):
        read_dataset(tmp_path)


def test_cvat_tracks_of_key_frames_in_part_of_a_video(tmp_path):
    sets.save_video(tmp_path / "videos/door.mkv", [BLANK] * 12)
    sets.save_video(tmp_path / "videos/hall.mkv", [BLANK])
    track = sets.cvat_track((2, [0, 0, 20, 50], 0), (6, [40, 8, 60, 58], 0), (8, PERSON, 1))
    meta = "<start_frame>2</start_frame><stop_frame>9</stop_frame><source>door.mp4</source>"
    save(tmp_path / "job.xml", sets.cvat_text(track, meta + "<frame_filter>step=2</frame_filter>"))
    assert [(example.frame, example.boxes.tolist()) for example in read_dataset(tmp_path)] == [
        (2, [[0, 0, 20, 50]]),
        (4, [[20, 4, 40, 54]]),
        (6, [[40, 8, 60, 58]]),
        (8, []),
    ]


def test_cvat_shapes_that_are_turned_or_flagged(tmp_path):
    save(tmp_path / "a.png", BLANK)
    body = (
        sets.cvat_box([10, 30, 70, 50], 'label="person" rotation="90"')
        + '<ellipse label="person" cx="90" cy="40" rx="10" ry="30"><attribute name="ignore">true'
        + '</attribute></ellipse><points label="person" points="3,4"/>'
    )
    save(tmp_path / "all.xml", sets.cvat_text(f'<image name="a.png">{body}</image>'))
    assert read_one(tmp_path) == ([[30, 10, 50, 70]], [[80, 10, 100, 70]])
    notes = open_dataset(tmp_path, None, "all").notes
    assert notes["labels that are not boxes or outlines, skipped"] == 1


def test_people_who_touch_are_told_apart_by_the_object_masks(tmp_path):
    boxes = [[8, 16, 32, 80], [32, 16, 56, 80]]
    save(tmp_path / "JPEGImages/a.png", BLANK)
    save(tmp_path / "SegmentationObject/a.png", sets.painted(boxes))
    save(tmp_path / "SegmentationClass/a.png", (sets.painted(boxes) > 0).astype(np.uint8) * 15)
    assert read_one(tmp_path) == (boxes, [])


def test_the_shapes_of_one_labelme_file(tmp_path):
    drawn = [
        sets.shape("line", [1, 2, 3, 4], "door"),
        sets.shape("rectangle", [9, 8, 1, 2], "till"),
    ]
    (line, area), size = read_drawing(save(tmp_path / "a.json", sets.labelme_text("a.png", drawn)))
    assert (line.label, line.is_line, line.points.tolist()) == ("door", True, [[1, 2], [3, 4]])
    assert (area.is_area, area.points.tolist()) == (True, [[1, 2], [9, 2], [9, 8], [1, 8]])
    assert size == (HEIGHT, WIDTH)
    with pytest.raises(InputError, match="not a LabelMe file"):
        read_drawing(save(tmp_path / "b.json", "[]"))


@pytest.mark.parametrize("form", ["labelme", "voc", "coco"])
@pytest.mark.parametrize("name", ["person1", "person-1", "Person_02", "pedestrian (3)", "1_person"])
def test_a_numbered_person_is_a_person(name, form, tmp_path):
    write(tmp_path, form, [(name, PERSON), ("child2", OTHER)])
    assert read_one(tmp_path) == ([PERSON], [OTHER])
    assert read_one(tmp_path, ["child"]) == ([OTHER], [PERSON])


def test_polygons_with_one_numbered_label_are_one_person(tmp_path):
    pieces = {"person-1": sets.halves(PERSON), "person-2": sets.halves(OTHER)}
    shapes = [sets.shape("polygon", half, name) for name in pieces for half in pieces[name]]
    save(tmp_path / "a.png", BLANK)
    save(tmp_path / "a.json", sets.labelme_text("a.png", shapes))
    assert read_one(tmp_path) == ([PERSON, OTHER], [])


def test_a_cvat_track_stays_after_its_last_key_frame(tmp_path):
    sets.save_video(tmp_path / "door.mkv", [BLANK] * 6)
    track = sets.cvat_track((1, OTHER, 0), (2, PERSON, 0))
    save(tmp_path / "job.xml", sets.cvat_text(track, "<stop_frame>4</stop_frame>"))
    found = [example.boxes.tolist() for example in read_dataset(tmp_path)]
    assert found == [[], [OTHER], [PERSON], [PERSON], [PERSON]]
