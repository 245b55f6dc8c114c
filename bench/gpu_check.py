"""Check gpuped on this machine's card, time it, and save one report, in under 8 minutes.

    python -m bench.gpu_check [--output gpu-check.md]

It runs from a bare checkout, and downloads nothing. It checks card 0; choose another with
CUDA_VISIBLE_DEVICES. The exit status is 1 unless every step that could run has passed.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from bench import stand_in
from bench.report import Row, markdown
from gpuped.atomic import atomic_path
from gpuped.detectors import shipped_models
from gpuped.devices import CPU, get_device
from gpuped.devices.threads import get_threads
from gpuped.diagnostics.machine import describe, versions
from gpuped.errors import GpupedError

ROOT = Path(__file__).parents[1]
# Seconds from the start. The checks run side by side, and then the timings have the card alone.
CHECKS_END, TIMINGS_END = 290, 450
GRACE = 5  # seconds for a step to end once it is told to
TABLES = ("latency", "batches", "sizes")
SANITIZER_TOOLS = ("memcheck", "synccheck")
SHOWN_LINES = 400  # of a step's output, from its end
PASSED = "passed"
NO_HARDWARE = (
    "**This report is from the stand-in driver. No GPU took part, and its times are the "
    "simulator's, on tiny frames: they say nothing about a card.**"
)


@dataclass(frozen=True)
class Step:
    title: str
    command: list[str]
    obstacle: str = ""  # why it cannot run here
    prints_markdown: bool = False


@dataclass(frozen=True)
class Outcome:
    step: Step
    verdict: str
    seconds: float = 0
    output: str = ""


def checks(is_real: bool) -> list[Step]:
    python = [sys.executable, "-m"]
    workers = ["-n", str(min(get_threads() // 2, 6))] if find_spec("xdist") else []
    tests = ["pytest", "-q", "-ra", "-p", "no:cacheprovider", "-m", "card and not slow", *workers]
    no_pytest = "" if find_spec("pytest") else "pytest is not installed"
    steps = [Step("The card's tests", [*python, *tests], no_pytest)]
    compare = [*python, "gpuped", "compare", "--device", "cuda"]
    compare += [] if is_real else ["--frames", "1", "--min-height", "200"]
    steps += [Step(f"Compare {name}", [*compare, "--model", name]) for name in shipped_models()]

    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path=Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"), "bin")
    )
    obstacle = "it needs a card" if not is_real else "" if sanitizer else "it is not installed"
    every_model = [*python, "gpuped", "info", "--device", "cuda"]
    for tool in SANITIZER_TOOLS:
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        command = [str(sanitizer), *options, *every_model]
        steps.append(Step(f"compute-sanitizer, {tool}", command, obstacle))
    return steps


def timings(is_real: bool) -> list[Step]:
    quick = [] if is_real else ["--quick"]
    kernels = [sys.executable, "-m", "bench.kernels", *quick]
    tables = [sys.executable, "-m", "bench", "--device", "cuda"]
    tables += [*(f"--only={table}" for table in TABLES), *quick]
    decoding = [sys.executable, "-m", "bench.decoding"]
    obstacle = "it needs a card" if not is_real else "" if find_spec("av") else "it needs PyAV"
    return [
        Step("Decoding on the card", decoding, obstacle, prints_markdown=True),
        Step("The time of each kernel", kernels, prints_markdown=True),
        Step("Latency and throughput", tables, prints_markdown=True),
    ]


def run(step: Step, deadline: float) -> Outcome:
    """Run a step, and keep what it has printed even if it must be stopped."""
    if step.obstacle:
        return Outcome(step, f"skipped: {step.obstacle}")
    start = time.monotonic()
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1", "COLUMNS": "100"}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        process = subprocess.Popen(step.command, cwd=ROOT, env=environment, stdout=log, stderr=log)
        try:
            status = process.wait(deadline - start)
            verdict = f"FAILED, with status {status}" if status else PASSED
        except subprocess.TimeoutExpired:
            verdict = "STOPPED: out of time"
            stop(process)
        log.seek(0)
        output = "".join(log.readlines()[-SHOWN_LINES:])
    print(f"{step.title}: {verdict}", flush=True)
    return Outcome(step, verdict, round(time.monotonic() - start), output)


def stop(process: subprocess.Popen[bytes]) -> None:
    """Interrupt it first, so that pytest ends its workers and lists what has failed so far."""
    process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE)
    process.kill()
    process.wait()


def report(machine: dict[str, str], outcomes: list[Outcome], is_real: bool) -> str:
    summary: list[Row] = [
        {"step": each.step.title, "result": each.verdict, "seconds": each.seconds}
        for each in outcomes
    ]
    parts = ["# gpuped on a card" if is_real else f"# gpuped with no card\n\n{NO_HARDWARE}"]
    parts += [markdown([{"": key, " ": text} for key, text in machine.items()]), markdown(summary)]
    for each in outcomes:
        if output := each.output.strip():
            body = output if each.step.prints_markdown else f"```\n{output}\n```"
            parts.append(f"## {each.step.title}\n\n{body}")
    return "\n\n".join(part.strip() for part in parts) + "\n"


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser("python -m bench.gpu_check", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-check.md"))
    output = parser.parse_args().output
    if not os.access(output.absolute().parent, os.W_OK):
        parser.error(f"cannot write in the folder of {output}")
    is_real = not stand_in.is_installed()
    machine = {"GPU": describe(get_device("cuda")), "CPU": describe(CPU), **versions()}
    print(f"Checking {machine['GPU']}. This takes up to 8 minutes.", flush=True)

    with ThreadPoolExecutor(max(min(get_threads() // 2, 6), 2)) as pool:
        outcomes = list(pool.map(lambda step: run(step, start + CHECKS_END), checks(is_real)))
    outcomes += [run(step, start + TIMINGS_END) for step in timings(is_real)]
    with atomic_path(output) as draft:
        draft.write_text(report(machine, outcomes, is_real), "utf-8")
    print(f"The report is in {output}.")
    return not all(each.verdict == PASSED or each.step.obstacle for each in outcomes)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GpupedError as error:
        sys.exit(f"error: {error}")
