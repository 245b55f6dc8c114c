"""Write labelled frames as a COCO dataset, to be corrected and given to `train`."""

import json
from pathlib import Path

from gpuped.adaptation.pseudo_labels import PseudoLabels
from gpuped.atomic import atomic_path
from gpuped.errors import InputError
from gpuped.io.targets import check_target

ANNOTATIONS = "annotations.json"


def check_folder(folder: Path) -> None:
    """Refuse a folder with anything in it. Labels may have been corrected, and are never lost."""
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and labels are never replaced; name a new folder")
    check_target(folder / ANNOTATIONS, overwrite=False)


def write_labels(folder: Path, labelled: PseudoLabels) -> None:
    """Save the frames, named in time order, and their boxes. Ignore regions become crowds."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images = []
    annotations: list[dict[str, object]] = []
    for number, (snapshot, example) in enumerate(
        zip(labelled.snapshots, labelled.examples, strict=True), 1
    ):
        name = f"images/{number:04}.jpg"
        with (folder / name).open("xb") as file:
            file.write(snapshot.jpeg)
        images.append(
            {"id": number, "file_name": name, "height": snapshot.size[0], "width": snapshot.size[1]}
        )
        for is_crowd, boxes in enumerate((example.boxes, example.ignore)):
            for x0, y0, x1, y1 in boxes.tolist():
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number,
                        "category_id": 1,
                        "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
                        "area": round((x1 - x0) * (y1 - y0), 2),
                        "iscrowd": is_crowd,
                    }
                )
    content = {
        "info": {"description": f"Model-labelled by {labelled.labeller}, through gpuped adapt"},
        "licenses": [],
        "categories": [{"id": 1, "name": "person"}],
        "images": images,
        "annotations": annotations,
    }
    with atomic_path(folder / ANNOTATIONS) as draft:
        draft.write_text(json.dumps(content))
