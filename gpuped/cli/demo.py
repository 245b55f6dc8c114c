"""`gpuped demo`."""

from itertools import count
from pathlib import Path

from gpuped.cli.options import DeviceOption, ModelOption
from gpuped.cli.terminal import say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.io.text import counted
from gpuped.samples import CREDIT, sample_paths


def demo(model: ModelOption = DEFAULT_MODEL, device: DeviceOption = "auto") -> None:
    """Find the people in a bundled picture, and save it with their boxes."""
    from gpuped.api import load
    from gpuped.io.drawing import draw, save_picture
    from gpuped.io.formats import Record, Table
    from gpuped.io.images import as_rgb

    sample = sample_paths()[0]
    detector, image = load(model, device), as_rgb(sample)
    found = detector.detect(image)
    names = (Path(f"gpuped-demo{f'-{n}' if n > 1 else ''}.jpg") for n in count(1))
    path = next(name for name in names if not name.exists())
    save_picture(draw(image, found, CREDIT), path)
    table, record = Table.fitting([sample.name], False), Record.of(image, found)
    print(table.header + table.text(record, sample.name, 1, True), end="", flush=True)
    people = counted(len(found), "person", "people")
    say(f"{model} found {people} on {detector.device.name}; the picture is {path} ({CREDIT})")
