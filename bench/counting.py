"""Compare the counting example of docs/recipes.md with the crossings in the PETS 2009 labels.

    python -m bench.counting DATA/pets2009

It needs an environment with `trackers`, which the example describes.
"""

import argparse
import csv
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

RECIPES = Path(__file__).parent.parent / "docs" / "recipes.md"
HEIGHT = 576


def recipe(heading: str) -> str:
    """Return the Python example under a heading of the page."""
    section = RECIPES.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1]
    return re.findall(r"```python\n(.*?)```", section, re.DOTALL)[0]


def labelled_crossings(labels: Path, x: float) -> dict[str, int]:
    """Count the times that a labelled person's centre passes a vertical line, each way."""
    rows = np.loadtxt(labels, delimiter=",")
    rows = rows[np.lexsort((rows[:, 0], rows[:, 1]))]
    right = (rows[:, 2] - 1 + rows[:, 4] / 2 > x).astype(int)
    moves = np.diff(right)[np.diff(rows[:, 1]) == 0]
    return {"in": int((moves > 0).sum()), "out": int((moves < 0).sum())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds vtest.avi and gt.txt")
    parser.add_argument("--lines", type=int, nargs="+", default=[384], help="x of each line")
    arguments = parser.parse_args()
    example: dict[str, Any] = {"__name__": "example"}
    exec(recipe("Counting people across a line"), example)
    for x in arguments.lines:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "crossings.csv")
            example["count_crossings"](arguments.folder / "vtest.avi", (x, 0), (x, HEIGHT), output)
            ways = [row["direction"] for row in csv.DictReader(output.read_text().splitlines())]
        truth = labelled_crossings(arguments.folder / "gt.txt", x)
        each = ", ".join(f"{way} {ways.count(way)} of {count}" for way, count in truth.items())
        total = sum(truth.values())
        print(f"x = {x}: {len(ways)} crossings of {total} ({len(ways) / total - 1:+.1%}); {each}")


if __name__ == "__main__":
    main()
