"""Measure speed and memory, at default settings.

    python -m bench [DATA] [--network XML] [--camera MODEL VIDEO] [--only SECTION]... [--docs]

DATA holds the datasets as docs/evaluation.md lays them out. Without it, frames are made from the
bundled samples. The sections for tuning run only when --only names them.
"""

import argparse
import sys
import time
from pathlib import Path

from bench import camera, card, floors, functions, pages, processes, speed, stand_in, tuning
from bench.frames import Footage
from bench.record import Record, add_shared_options
from bench.report import markdown
from bench.rivals import load_rivals
from bench.suite import QUICK, Scope, Suite
from gpuped.devices import CPU, get_device
from gpuped.devices.gpu import Gpu
from gpuped.devices.selection import is_card
from gpuped.diagnostics.machine import describe, versions
from gpuped.errors import GpupedError

DOCUMENTED = (
    *(speed.one_thread, speed.two_threads, camera.camera, camera.still),
    *(card.latency, card.batches, card.sizes),
    *(processes.start, processes.memory, processes.long_jobs),
)
FOR_TUNING = (tuning.stages, tuning.odd_pictures, functions.functions, floors.floors)
SECTIONS = {section.__name__: section for section in (*DOCUMENTED, *FOR_TUNING)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--camera", type=Path, nargs=2, metavar=("MODEL", "VIDEO"))
    parser.add_argument("--device", default="auto", help="the GPU side; cpu for none")
    parser.add_argument("--only", action="append", choices=SECTIONS, help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="tiny frames, to try the suite itself")
    add_shared_options(parser)
    options = parser.parse_args(arguments)
    device = get_device(options.device)
    gpu = device if isinstance(device, Gpu) else None
    is_simulated = gpu and (not is_card(gpu) or stand_in.is_installed())
    is_recorded = options.data and not (options.quick or is_simulated)
    if options.docs and not is_recorded:
        parser.error("--docs takes only real measurements: on DATA, and not quick or simulated")
    for path in options.camera or ():
        if not path.is_file():
            parser.error(f"{path} is not a file")

    record = Record.read(options.output)
    machine = {"CPU": describe(CPU), **({"GPU": describe(gpu)} if gpu else {}), **versions()}
    if machine != record.machine:
        record.machine, record.speed = machine, {}
    footage = Footage.read(options.data) if options.data else Footage.bundled()
    scope, rivals = QUICK if options.quick else Scope(), load_rivals(options.network)
    suite = Suite(scope, footage, gpu, rivals, options.camera)
    for name in options.only or [section.__name__ for section in DOCUMENTED]:
        start = time.perf_counter()
        if rows := list(SECTIONS[name](suite)):
            record.speed[name] = rows
            about = (SECTIONS[name].__doc__ or "").partition("\n")[0]
            print(f"## {name} ({time.perf_counter() - start:.0f} s)\n\n{about}\n")
            print(markdown(rows), flush=True)
        if is_recorded:
            record.write(options.output)
    if options.docs:
        pages.write_docs(record)


if __name__ == "__main__":
    try:
        main()
    except GpupedError as error:
        sys.exit(f"error: {error}")
