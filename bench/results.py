"""What the accuracy benchmarks share: their arguments, their JSON files and their tables."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuped.atomic import atomic_path
from gpuped.cli.terminal import print_table
from gpuped.devices.threads import set_threads

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Table = dict[str, dict[str, float]]  # by row, then by column

INRIA_TRAIN, INRIA, NEGATIVES = "inria/train", "inria/test", "inria/train-negatives"
PENN_FUDAN, CCP, PETS = "PennFudanPed", "ccp", "pets2009"
SHANGHAI, FACTORY, PRW, ADL = "shanghai/val", "factory", "prw", "adl-rundle-6"
COCO, CCTV = "coco/val", "cctv/val"
EVERYDAY_NEGATIVES = "everyday-negatives"


def start(module: str, description: str, arguments: list[str] | None) -> tuple[Path, Path]:
    """Parse a benchmark's command line; return the folders of the data and of the results."""
    parser = argparse.ArgumentParser(
        f"python -m bench.{module}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help="the datasets, as docs/evaluation.md lays them out")
    parser.add_argument("--output", type=Path, default=Path("build"), metavar="DIR")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args(arguments)
    set_threads(options.threads)
    options.output.mkdir(parents=True, exist_ok=True)
    return options.data, options.output


def save_json(path: Path, figures: Mapping[str, Any]) -> None:
    with atomic_path(path) as draft:
        draft.write_text(json.dumps(figures, indent=1) + "\n")


def save_plot(path: Path, figure: "Figure") -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft, format="png", dpi=80)


def show(title: str, table: Table) -> None:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    cells = [
        [name, *(f"{row[column]:.4g}" if column in row else "" for column in columns)]
        for name, row in table.items()
    ]
    print_table([title, *columns], cells)
