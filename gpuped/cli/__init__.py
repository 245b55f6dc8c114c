"""The `gpuped` command.

Each subcommand is a function in the module of the same name. It imports what it needs inside its
body, so that `gpuped --help` does not wait for NumPy and Numba.
"""

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

import typer

from gpuped.cli.terminal import Messages, say
from gpuped.errors import GpupedError

COMMANDS: list[str] = [
    "demo",
    "detect",
    "track",
    "count",
    "explain",
    "adapt",
    "train",
    "evaluate",
    "compare",
    "bench",
    "info",
]

# Help is plain text, because Rich would take longer to import than all the rest.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    app.command()(getattr(import_module(f"gpuped.cli.{_name}"), _name))


@app.callback()
def overview() -> None:
    """Find pedestrians in images and video, on NVIDIA GPUs or the CPU."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, and exit with its status."""
    # gpuped runs its own threads; idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or Python ends by searching all of Numba's objects for cycles
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about metadata; real faults are errors
    logging.getLogger("gpuped").handlers = [Messages()]
    logging.getLogger("tifffile").disabled = True  # as for Pillow's warnings
    try:
        app(arguments, prog_name="gpuped")
    except (GpupedError, OSError) as error:
        from gpuped.io.urls import without_secrets

        say(f"error: {without_secrets(str(error), arguments or sys.argv[1:])}")
    except MemoryError:
        say("error: out of memory")
    try:
        sys.stdout.flush()
    except OSError:  # a full disk, which Python would report again on its way out
        sys.stdout = None
    sys.exit(1)
