"""`gpuped bench`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from gpuped.cli import options
from gpuped.cli.terminal import print_table, progress_bar, say
from gpuped.defaults import DEFAULT_MODEL
from gpuped.io.text import counted

if TYPE_CHECKING:
    from gpuped.diagnostics.speed import Speed

MAX_FRAMES = 256


def bench(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Images, folders or video.  [default: samples]"),
    ] = None,
    model: options.ModelOption = DEFAULT_MODEL,
    device: options.DeviceOption = "auto",
    batch: Annotated[int, typer.Option(metavar="N", min=1, help="Frames in each call.")] = 32,
    min_height: options.MinHeightOption = None,
    threads: options.ThreadsOption = None,
    seconds: Annotated[
        float, typer.Option(metavar="S", min=0, max=3600, help="How long to run each timing.")
    ] = 2,
    as_json: options.JsonOption = False,
) -> None:
    """Measure frames/s, latency, memory and time per stage. "auto" measures CPU and GPU."""
    from gpuped.api.detector import Detector
    from gpuped.detectors import load_model
    from gpuped.devices import CPU, get_device
    from gpuped.devices.selection import is_card
    from gpuped.devices.threads import set_threads
    from gpuped.diagnostics.frames import first_frames
    from gpuped.diagnostics.machine import versions
    from gpuped.diagnostics.speed import measure

    set_threads(threads)
    weights, chosen = load_model(model), get_device(device)
    frames = first_frames(sources or [], min(max(batch, 8), MAX_FRAMES))
    if chosen.is_gpu and not is_card(chosen):
        say("These are the simulator's times, which say nothing about a GPU's.")
    devices = [CPU, chosen] if device == "auto" and chosen.is_gpu else [chosen]
    speeds: list[Speed] = []
    with progress_bar() as progress:
        for each in devices:
            progress(f"Timing {each.name}", len(speeds), len(devices))
            speeds.append(measure(Detector(weights, each), frames, batch, min_height, seconds))
    min_height = weights.min_height if min_height is None else min_height
    sizes = sorted({f"{frame.shape[1]}×{frame.shape[0]}" for frame in frames})
    if as_json:
        settings = {"model": model, "frames": len(frames), "sizes": sizes, "batch": batch}
        report = settings | {"min_height": min_height, "versions": versions()}
        print(json.dumps(report | {"results": [asdict(speed) for speed in speeds]}, indent=2))
        return
    size = sizes[0] if len(sizes) == 1 else "mixed sizes"
    title = f"{model}, {counted(len(frames), 'frame')} of {size}, min height {min_height:g}"
    names = [speed.device for speed in speeds]
    print_table(["", *names, *["speed-up"] * (len(speeds) - 1)], _rows(speeds, batch), title)
    for speed in speeds:
        say(f"{speed.device}: {speed.hardware}; latency over {speed.latency_samples} calls")


def _rows(speeds: list["Speed"], batch: int) -> list[list[str]]:
    def row(name: str, values: list[float], power: int) -> list[str]:
        """`power` is 1 where more is faster, −1 where less is, and 0 for no ratio."""
        first, *others = values
        ratios = [f"{(x / first) ** power:,.1f}×" if power and x and first else "" for x in others]
        return [name, *(f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in values), *ratios]

    stages = dict.fromkeys(stage for speed in reversed(speeds) for stage in speed.stage_ms)
    return [
        row(f"frames/s, in batches of {batch}", [speed.frames_per_second for speed in speeds], 1),
        row("median latency, ms", [speed.median_ms for speed in speeds], -1),
        row("99th percentile, ms", [speed.p99_ms for speed in speeds], -1),
        row("peak working memory, MB", [speed.peak_memory_mb for speed in speeds], 0),
        ["ms per frame (CPU: one thread)"],
        *(
            row(f"  {name}", [speed.stage_ms.get(name, 0) for speed in speeds], -1)
            for name in stages
        ),
    ]
