"""One small scene, written in each dataset format by that format's own rules."""

import json

import numpy as np
import pytest
from PIL import Image

HEIGHT, WIDTH = 96, 128
# 0-based xyxy, by image. The last image is empty.
BOXES = [[[8, 16, 32, 80], [64, 24, 88, 88]], [[40, 8, 72, 88]], []]


def painted(boxes, size=(HEIGHT, WIDTH)):
    instances = np.zeros(size, np.uint8)
    for number, (x0, y0, x1, y1) in enumerate(boxes, 1):
        instances[y0:y1, x0:x1] = number
    return instances


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        Image.fromarray(content).save(path)
    return path


def save_images(folder, name="{}.png", first=0):
    for number, boxes in enumerate(BOXES, first):
        save(folder / name.format(number), (painted(boxes) > 0).astype(np.uint8) * 200)


def voc_text(name, boxes, size=(HEIGHT, WIDTH), kind="person", difficult=0):
    objects = "".join(
        f"<object><name>{kind}</name><difficult>{difficult}</difficult>\n<bndbox>"
        f"<xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
        "</bndbox></object>\n"
        for x0, y0, x1, y1 in boxes
    )
    sides = f"<size><width>{size[1]}</width><height>{size[0]}</height></size>"
    return f"<annotation>\n<filename>{name}</filename>\n{sides}\n{objects}</annotation>\n"


def voc(root):
    save_images(root / "JPEGImages")
    for number, boxes in enumerate(BOXES):
        save(root / f"Annotations/{number}.xml", voc_text(f"{number}.png", boxes))


def coco(root, segmentation=lambda box: []):
    save_images(root / "images")
    people = [(10 + number, box) for number, boxes in enumerate(BOXES) for box in boxes]
    content = {
        "images": [
            {"id": 10 + n, "file_name": f"{n}.png", "height": HEIGHT, "width": WIDTH}
            for n in range(len(BOXES))
        ],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "Pedestrian"}],
        "annotations": [
            {"id": 0, "image_id": 10, "category_id": 1, "bbox": [0, 0, 50, 20]},
            *(
                {
                    "id": number,
                    "image_id": image,
                    "category_id": 2,
                    "bbox": [box[0], box[1], box[2] - box[0], box[3] - box[1]],
                    "segmentation": segmentation(box),
                }
                for number, (image, box) in enumerate(people, 1)
            ),
        ],
    }
    save(root / "annotations/instances.json", json.dumps(content, indent=1))


def outline(box):
    x0, y0, x1, y1 = box
    return [x0, y0, x1, y0, x1, y1, x0, y1]


def coco_polygons(root):
    coco(root, lambda box: [outline(box)])


def coco_packed_runs(root):
    coco_mask = pytest.importorskip("pycocotools.mask")

    def runs(box):
        encoded = coco_mask.encode(np.asfortranarray(painted([box])))
        return encoded | {"counts": encoded["counts"].decode()}

    coco(root, runs)


def coco_runs(root):
    def runs(box):
        changes = np.flatnonzero(np.diff(painted([box]).ravel("F"))) + 1
        counts = np.diff([0, *changes, HEIGHT * WIDTH]).tolist()
        return {"size": [HEIGHT, WIDTH], "counts": counts}

    coco(root, runs)


def centred(box):
    x0, y0, x1, y1 = box
    return [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]


def yolo_text(boxes, kind=0, shape=centred):
    rows = (np.reshape(shape(box), (-1, 2)) / (WIDTH, HEIGHT) for box in boxes)
    return "".join(f"{kind} {' '.join(f'{value:.7f}' for value in row.flat)}\n" for row in rows)


def yolo(root, kind=0, shape=centred, split="train"):
    save_images(root / "images" / split)
    for number, boxes in enumerate(BOXES[:2]):
        save(root / f"labels/{split}/{number}.txt", yolo_text(boxes, kind, shape))


def yolo_polygons(root):
    yolo(root, 1, outline)
    save(root / "data.yaml", "names:\n  0: car\n  1: PERSON\n")


def yolo_poses(root):
    yolo(root, 0, lambda box: centred(box) + outline(box))
    save(root / "data.yaml", "kpt_shape: [4, 2]\nnames: [person]\n")


def yolo_from_cvat(root):
    save_images(root / "obj_train_data")
    for number, boxes in enumerate(BOXES):
        save(root / f"obj_train_data/{number}.txt", yolo_text(boxes, 1))
    save(root / "obj.names", "bicycle\nperson\n")
    save(root / "train.txt", "".join(f"data/obj_train_data/{n}.png\n" for n in range(3)))


def mot_text(tail="1,-1,-1,-1"):
    return "".join(
        f"{frame},7,{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},{tail}\n"
        for frame, boxes in enumerate(BOXES, 1)
        for x0, y0, x1, y1 in boxes
    )


def mot_frames(root):
    save_images(root / "seq/img1", "{:06}.png", first=1)
    save(root / "seq/gt/gt.txt", mot_text("1,1,1.0") + "1,9,1,1,50,20,0,3,1.0\n")
    save(root / "seq/det/det.txt", mot_text())


def mot_from_cvat(root):
    save_images(root / "img1", "frame_{:06}.PNG")
    save(root / "gt/gt.txt", mot_text("1,2,1.0"))
    save(root / "gt/labels.txt", "car\nperson\n")


def save_video(path, frames, codec="ffv1", **options):
    av = pytest.importorskip("av")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options=options)
        stream.height, stream.width = frames[0].shape
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())


def mot_video(root):
    save_video(root / "clip.mkv", [(painted(boxes) > 0).astype(np.uint8) * 200 for boxes in BOXES])
    save(root / "gt.txt", mot_text())


def pascal(root):
    save_images(root / "PNGImages")
    for number, boxes in enumerate(BOXES):
        save(root / f"PedMasks/{number}_mask.png", painted(boxes))
        lines = [
            "# Compatible with PASCAL Annotation Version 1.00",
            f'Image filename : "Set/PNGImages/{number}.png"',
            f"Image size (X x Y x C) : {WIDTH} x {HEIGHT} x 3",
            f"Objects with ground truth : {len(boxes)} {{ }}",
        ]
        for n, (x0, y0, x1, y1) in enumerate(boxes, 1):
            thing = f'object {n} "PASpersonWalking"'
            corners = f"({x0 + 1}, {y0 + 1}) - ({x1}, {y1})"
            lines.append(f"Bounding box for {thing} (Xmin, Ymin) - (Xmax, Ymax) : {corners}")
            lines.append(f'Pixel mask for {thing} : "Set/PedMasks/{number}_mask.png"')
        save(root / f"Annotation/{number}.txt", "\n".join(lines))
    save(root / "readme.txt", "An example:\n" + (root / "Annotation/0.txt").read_text())


def original_inria(root):
    save_images(root / "Train/pos")
    save_images(root / "Train/neg")
    for number, boxes in enumerate(BOXES):
        lines = [
            "# PASCAL Annotation Version 1.00\n",
            f'Image filename : "Train/pos/{number}.png"',
            'Database : "Rhône-Alpes"',
            "# Top left pixel co-ordinates : (0, 0)",
        ]
        for n, (x0, y0, x1, y1) in enumerate(boxes, 1):
            lines.append(f'Center point on object {n} "PASperson" (X, Y) : (9, 9)')
            lines.append(f'Bounding box for object {n} "PASperson" : {x0, y0} - {x1 - 1, y1 - 1}')
        save(root / f"Train/annotations/{number}.txt", "").write_text("\n".join(lines), "latin-1")


def masks(root, colour=lambda instances: instances, name="masks/{}.png"):
    save_images(root / "images")
    for number, boxes in enumerate(BOXES):
        save(root / name.format(number), colour(painted(boxes)))


def white_masks(root):
    masks(root, lambda instances: (instances > 0).astype(np.uint8) * 255, "images/{}_mask.png")


def jpeg_masks(root):
    masks(root, lambda instances: (instances > 0).astype(np.uint8) * 255, "masks/{}.jpg")


def masks_from_cvat(root):
    def colour(instances):
        rgb = (instances > 0)[..., None] * np.array([200, 30, 90], np.uint8)
        rgb[:6] = 0, 0, 142
        return rgb

    masks(root, colour, "SegmentationClass/{}.png")
    rows = "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncar:0,0,142::\nperson:200,30,90::"
    save(root / "labelmap.txt", rows)


WITH_MASKS = [
    coco_polygons, coco_runs, coco_packed_runs, yolo_polygons, pascal,
    masks, white_masks, jpeg_masks, masks_from_cvat,
]  # fmt: skip
BOXES_ONLY = [
    voc, coco, yolo, yolo_poses, yolo_from_cvat, mot_frames, mot_from_cvat, mot_video,
    original_inria,
]  # fmt: skip
