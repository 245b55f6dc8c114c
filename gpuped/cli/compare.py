"""`gpuped compare`."""

from typing import Annotated

import typer

from gpuped.cli.options import MinHeightOption, ModelOption
from gpuped.cli.terminal import print_table, progress_bar, say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.errors import InputError
from gpuped.io.text import counted

SIMULATED_SIDE = 384  # pixels


def compare(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Images, folders or video.  [default: samples]"),
    ] = None,
    model: ModelOption = DEFAULT_MODEL,
    device: Annotated[
        str, typer.Option("--device", "-d", metavar="D", help="auto, cuda, cuda:N or cuda-sim.")
    ] = "auto",
    min_height: MinHeightOption = None,
    frames: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many pictures, from the first.")
    ] = 8,
) -> None:
    """Compare the CPU with a GPU, stage by stage. A mismatch gives exit status 1."""
    from gpuped.api import load
    from gpuped.devices import get_device
    from gpuped.devices.selection import is_card
    from gpuped.diagnostics import parity
    from gpuped.diagnostics.frames import first_frames, reduced

    if device == "cpu":
        raise InputError("the CPU is always one side; --device names the other")
    detector, images = load(model, "cpu"), first_frames(sources or [], frames)
    search, _ = detector.search(min_height, None, threshold=0)
    gpu = get_device(device)
    if not is_card(gpu):
        reason = "As asked," if gpu.is_gpu else "There is no usable GPU, so"
        say(f"{reason} the simulator runs the kernels, on pictures reduced to {SIMULATED_SIDE} px.")
        gpu = gpu if gpu.is_gpu else get_device("cuda-sim")
        images = [reduced(image, SIMULATED_SIDE) for image in images]
    with progress_bar() as progress:
        batches = (
            progress("Comparing", n, len(images)) or [image] for n, image in enumerate(images)
        )
        differences = parity.compare(detector.model, gpu, batches, search)
    print_table(
        ["stage", "values", "unequal", "largest difference"],
        [
            (row.stage, f"{row.values:,}", f"{row.unequal:,}", f"{row.largest:g}")
            for row in differences
        ],
        title=f"{model}: cpu against {gpu.name}, {counted(len(images), 'picture')}",
    )
    if wrong := [row.stage for row in differences if row.unequal]:
        say(f"error: the outputs differ, first in: {wrong[0]}")
        raise typer.Exit(1)
    say("The outputs are identical.")
