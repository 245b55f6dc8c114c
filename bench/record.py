"""The JSON file to which the speed and accuracy benchmarks add their figures."""

import argparse
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.report import Row
from bench.results import Table, save_json


@dataclass
class Record:
    machine: dict[str, str] = field(default_factory=dict)  # on which `speed` was measured
    speed: dict[str, list[Row]] = field(default_factory=dict)  # by section
    accuracy: dict[str, Table] = field(default_factory=dict)  # by trial, detector and figure

    @classmethod
    def read(cls, path: Path) -> "Record":
        if not path.exists():
            return cls()
        try:
            return cls(**json.loads(path.read_text("utf-8")))
        except (ValueError, TypeError):
            raise SystemExit(
                f"{path} is not a benchmark's record; choose another --output"
            ) from None

    def write(self, path: Path) -> None:
        save_json(path, asdict(self))


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--network", type=_file, metavar="XML", help="person-detection-0200.xml")
    parser.add_argument(
        "--output", type=Path, default=Path("bench.json"), help="the record to add the figures to"
    )
    parser.add_argument("--docs", action="store_true", help="put the record's figures in the docs")


def _file(name: str) -> Path:
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name} is not a file")
    return Path(name)
