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
from typing import Any

import typer
from typer.core import TyperGroup

from gpuped.cli.terminal import ARGUMENTS, Messages, say
from gpuped.errors import GpupedError
from gpuped.io.urls import without_secrets

COMMANDS: list[str] = [
    "demo",
    "detect",
    "track",
    "count",
    "serve",
    "explain",
    "adapt",
    "train",
    "evaluate",
    "compare",
    "bench",
    "info",
]


class _Discreet(TyperGroup):
    def invoke(self, context: Any) -> Any:
        """Keep passwords out of the errors of usage too, which Typer prints by itself."""
        try:
            return super().invoke(context)
        except Exception as error:
            if hasattr(error, "format_message") and hasattr(error, "message"):
                error.message = without_secrets(error.message, ARGUMENTS)
            raise


# Help is plain text, because Rich would take longer to import than all the rest.
app = typer.Typer(
    cls=_Discreet,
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
    ARGUMENTS[:] = sys.argv[1:] if arguments is None else arguments
    try:
        app(arguments, prog_name="gpuped")
    except (GpupedError, OSError) as error:
        say(f"error: {error}")
    except MemoryError:
        say("error: out of memory")
    try:
        sys.stdout.flush()
    except OSError:  # a full disk, which Python would report again on its way out
        sys.stdout = None
    sys.exit(1)
