"""One small scene, written in each dataset format by that format's own rules."""

import base64
import io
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
    save_clip(root / "clip.mkv")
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


def kitti_text(boxes, kind="Pedestrian"):
    pose = "1.89 0.48 1.20 1.84 1.47 8.41 0.01"
    return "".join(f"{kind} 0.00 0 -0.20 {' '.join(map(str, box))} {pose}\n" for box in boxes)


def kitti(root):
    for camera in ("image_2", "image_3"):
        save_images(root / "training" / camera, "{:06}.png")
    save_images(root / "testing/image_2", "{:06}.png")
    for number, boxes in enumerate(BOXES):
        cars = kitti_text([[0, 0, 50, 20]] * (number == 0), "Car")
        save(root / f"training/label_2/{number:06}.txt", kitti_text(boxes) + cars)
        for split in ("training", "testing"):
            save(root / f"{split}/calib/{number:06}.txt", "P0:" + " 7.07e+02" * 12)


def kitti_tracks(root):
    save_images(root / "image_02/0000", "{:06}.png")
    rows = (f"{n} 4 {kitti_text([box])}" for n, boxes in enumerate(BOXES) for box in boxes)
    save(root / "label_02/0000.txt", "".join(rows))


def labelme_text(name, shapes, size=(HEIGHT, WIDTH), **more):
    content = {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": name}
    sides = {"imageData": None, "imageHeight": size[0], "imageWidth": size[1]}
    return json.dumps(content | sides | more, indent=2)


def shape(kind, points, label="person", group=None):
    points = np.reshape(points, (-1, 2)).tolist()
    return {"label": label, "points": points, "group_id": group, "shape_type": kind, "flags": {}}


def labelme(root):
    """Its rectangles were dragged from the bottom right."""
    save_images(root / "photos")
    for number, boxes in enumerate(BOXES):
        shapes = [shape("rectangle", box[2:] + box[:2]) for box in boxes]
        shapes.append(shape("line", [0, 0, 90, 90], "door"))
        save(root / f"json/{number}.json", labelme_text(f"..\\photos\\{number}.png", shapes))


def halves(box):
    x0, y0, x1, y1 = box
    return outline([x0, y0, x1, y0 + 9]), outline([x0, y0 + 9, x1, y1])


def labelme_polygons(root):
    """Each person is in two pieces, and each image is only inside its label file."""
    for number, boxes in enumerate(BOXES):
        image = io.BytesIO()
        Image.fromarray((painted(boxes) > 0).astype(np.uint8) * 200).save(image, "PNG")
        shapes = [
            shape("polygon", half, group=n) for n, box in enumerate(boxes) for half in halves(box)
        ]
        data = base64.b64encode(image.getvalue()).decode()
        save(root / f"{number}.json", labelme_text(f"{number}.png", shapes, imageData=data))


def cvat_box(box, more='label="person"'):
    return '<box {} occluded="0" xtl="{}" ytl="{}" xbr="{}" ybr="{}" z_order="0"/>\n'.format(
        more, *box
    )


def cvat_text(body, meta=""):
    labels = "<labels><label><name>person</name></label><label><name>car</name></label></labels>"
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        f"<meta><task>{meta}{labels}</task></meta>\n{body}</annotations>\n"
    )


def cvat_images(name="{}.png", draw=cvat_box):
    return "".join(
        f'<image id="{n}" name="{name.format(n)}" width="{WIDTH}" height="{HEIGHT}">\n'
        f'<tag label="person"/>{"".join(map(draw, boxes))}</image>\n'
        for n, boxes in enumerate(BOXES)
    )


def cvat(root, draw=cvat_box):
    save_images(root / "images")
    save(root / "annotations.xml", cvat_text(cvat_images(draw=draw)))


def cvat_polygons(root):
    def draw(box):
        points = (
            ";".join(f"{x},{y}" for x, y in np.reshape(half, (-1, 2))) for half in halves(box)
        )
        return "".join(
            f'<polygon label="person" points="{p}" group_id="{box[0]}"/>' for p in points
        )

    cvat(root, draw)


def cvat_masks(root):
    def draw(box):
        x, y, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
        place = f'left="{x}" top="{y}" width="{width}" height="{height}"'
        return f'<mask label="person" rle="0, {width * height}" {place}/>'

    cvat(root, draw)


def save_clip(path):
    save_video(path, [(painted(boxes) > 0).astype(np.uint8) * 200 for boxes in BOXES])


def cvat_frames_of_video(root):
    save_clip(root / "clip.mkv")
    body = cvat_images("frame_{:06}")
    save(root / "annotations.xml", cvat_text(body, "<mode>interpolation</mode>"))


def cvat_track(*steps):
    boxes = (cvat_box(box, f'frame="{n}" outside="{gone}" keyframe="1"') for n, box, gone in steps)
    return f'<track id="0" label="person">\n{"".join(boxes)}</track>\n'


def cvat_tracks(root, save_footage=lambda root: save_clip(root / "clip.mkv")):
    save_footage(root)
    (first, second), [later], _ = BOXES
    body = cvat_track((0, first, 0), (1, later, 0), (2, later, 1))
    body += cvat_track((0, second, 0), (1, second, 1))
    meta = "<size>3</size><start_frame>0</start_frame><stop_frame>2</stop_frame>"
    save(root / "annotations.xml", cvat_text(body, meta))


def cvat_tracks_with_frames(root):
    cvat_tracks(root, lambda root: save_images(root / "images", "frame_{:06}.PNG"))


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
    labelme_polygons, cvat_polygons, cvat_masks, masks, white_masks, jpeg_masks, masks_from_cvat,
]  # fmt: skip
BOXES_ONLY = [
    voc, coco, yolo, yolo_poses, yolo_from_cvat, mot_frames, mot_from_cvat, mot_video,
    original_inria, kitti, kitti_tracks, labelme, cvat, cvat_frames_of_video, cvat_tracks,
    cvat_tracks_with_frames,
]  # fmt: skip
