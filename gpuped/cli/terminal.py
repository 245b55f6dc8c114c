"""Messages and progress go to stderr, and tables to stdout. No text is read as markup."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from gpuped.io.text import printable
from gpuped.io.urls import without_secrets

ARGUMENTS: list[str] = []  # the command's, as any of them may be a URL with a password


def say(message: object) -> None:
    """Print one line on stderr, above the progress bar if there is one."""
    print(printable(without_secrets(str(message), ARGUMENTS)), file=sys.stderr, flush=True)


class Messages(logging.Handler):
    """Says what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(("error: " if record.levelno >= logging.ERROR else "") + record.getMessage())


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Print a table on stdout."""
    from rich import box
    from rich.table import Column, Table

    table = Table(
        *(Column(printable(name), overflow="fold") for name in columns),
        title=title and printable(title),
        title_justify="left",
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        table.add_row(*map(printable, row))
    _console(stderr=False).print(table)


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """Yield `progress(step, done, total, note="")`, which shows one step at a time.

    `total` is None where it is unknown. Off a terminal nothing is drawn, or imported.
    """
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return

    from rich import progress as rich

    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[note]}", markup=False),
        rich.TimeRemainingColumn(),
        console=_console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # piped results must stay on stdout
    )
    task, shown = bar.add_task("", total=None, note=""), ""

    def progress(step: str, done: float, total: float | None, note: str = "") -> None:
        nonlocal shown
        if step != shown:
            shown = step
            bar.reset(task, description=printable(step))
        bar.update(task, completed=done, total=total, note=note)

    with bar:
        yield progress


@contextmanager
def logged_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Like `progress_bar`, but a log, which has no bar, gets each step's name once."""
    log = cache(say)
    with progress_bar() as bar:
        yield bar if sys.stderr.isatty() else lambda step, done, total: log(step)


def _console(**settings: Any) -> Any:
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, **settings)
