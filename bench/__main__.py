"""Measure every speed figure in the docs.

    python -m bench [SOURCE...] [--output bench.json] [--docs docs/benchmarks.md]

Frames come from the sources (images, folders or video), or else from the bundled samples.
"""

import argparse
import json
import sys
import time
from pathlib import Path

from bench import floors, functions, peers, processes, speed
from bench.frames import Frames
from bench.report import Row, markdown, update_docs
from bench.suite import NOT_MEASURED, QUICK, Scope, Suite
from gpuped.devices import CPU, get_device
from gpuped.devices.gpu import Gpu
from gpuped.devices.selection import is_card
from gpuped.diagnostics.frames import first_frames
from gpuped.diagnostics.machine import describe, versions
from gpuped.errors import GpupedError
from gpuped.io.targets import check_target
from tests import stand_in

SECTIONS = {
    section.__name__: section
    for section in (
        *(peers.peers, speed.latency, speed.batches, speed.sizes, speed.threads, speed.stages),
        *(
            speed.odd_pictures,
            functions.functions,
            floors.floors,
            processes.start,
            processes.memory,
        ),
    )
}
SOURCE_FRAMES = 256


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--device", default="auto", help="the GPU side; cpu for none")
    parser.add_argument("--onnx", metavar="FILE", help="a detector to time as a peer")
    parser.add_argument("--only", action="append", choices=SECTIONS, help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="tiny frames, to try the suite itself")
    parser.add_argument("--output", type=Path, default=Path("bench.json"))
    parser.add_argument("--overwrite", action="store_true", help="replace the output")
    parser.add_argument("--docs", type=Path, metavar="FILE", help="put the tables in this page")
    options = parser.parse_args(arguments)
    device = get_device(options.device)
    is_simulated = device.is_gpu and (not is_card(device) or stand_in.is_installed())
    if options.docs and (options.quick or is_simulated):
        parser.error("--docs takes only real measurements: not --quick, and not the simulator")
    for path in filter(None, (options.docs, options.onnx)):
        if not Path(path).is_file():
            parser.error(f"{path} is not a file")
    check_target(options.output, options.overwrite)

    pictures = first_frames(options.sources, SOURCE_FRAMES)
    gpu = device if isinstance(device, Gpu) else None
    suite = Suite(QUICK if options.quick else Scope(), Frames(pictures), gpu, options.onnx)
    origin = ", ".join(Path(source).name for source in options.sources) or "the bundled samples"
    machine = {
        "CPU": describe(CPU),
        "GPU": describe(gpu) if gpu else NOT_MEASURED,
        "frames": f"cut from {len(pictures)} of {origin}",
        "software": ", ".join(f"{name} {version}" for name, version in versions().items()),
    }
    tables: dict[str, list[Row]] = {
        "machine": [{"": key, " ": text} for key, text in machine.items()]
    }
    report = {"hardware": machine, "versions": versions(), "quick": options.quick}
    seconds: dict[str, float] = {}
    for name in options.only or SECTIONS:
        start = time.perf_counter()
        tables[name] = list(SECTIONS[name](suite))
        seconds[name] = round(time.perf_counter() - start, 1)
        print(f"## {name} ({seconds[name]} s)\n\n{markdown(tables[name])}", flush=True)
        so_far = report | {"seconds": seconds, "tables": {key: tables[key] for key in seconds}}
        options.output.write_text(json.dumps(so_far, indent=1, default=float) + "\n")
    if options.docs:
        update_docs(options.docs, tables)


if __name__ == "__main__":
    try:
        main()
    except GpupedError as error:
        sys.exit(f"error: {error}")
