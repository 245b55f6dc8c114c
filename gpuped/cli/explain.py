"""`gpuped explain`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpuped.cli.options import MaxHeightOption, MinHeightOption, ModelOption, OverwriteOption
from gpuped.cli.terminal import say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.errors import InputError

PictureOption = Annotated[
    Path | None,
    Option(
        "--output", "-o", metavar="FILE", help="A PNG or JPEG file.  [default: IMAGE-MODEL.png]"
    ),
]


def explain(
    image: Annotated[Path, Argument(metavar="IMAGE")],
    model: ModelOption = DEFAULT_MODEL,
    min_height: MinHeightOption = None,
    max_height: MaxHeightOption = None,
    output: PictureOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Draw what a model sees in an image, stage by stage."""
    from gpuped.api import load
    from gpuped.api.detector import check_search
    from gpuped.io.drawing import contact_sheet, draw, save_picture
    from gpuped.io.images import as_rgb
    from gpuped.io.targets import check_target

    output = output or Path(f"{image.stem}-{Path(model).stem}.png")
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--output {output} must end in .png or .jpg")
    check_target(output, overwrite, [image, model])
    detector = load(model, "cpu")
    search, _ = detector.search(min_height, max_height, threshold=0)
    pixels = as_rgb(image, lambda size: check_search(detector.model, size, search))
    kind = "rrr" if detector.model.method == "rrr" else "window"
    stages = import_module(f"gpuped.detectors.{kind}_pictures").explain(
        detector.model, pixels, search
    )
    found = detector.detect(pixels, min_height, max_height)
    save_picture(contact_sheet({"Detections": draw(pixels, found)} | stages), output)
    say(f"saved {output}")
