"""The suite's tables as Markdown, and their places in the docs."""

import re
from collections.abc import Mapping
from pathlib import Path

from gpuped.atomic import atomic_path

Row = dict[str, str | float]


def markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(column, "")) for column in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def update_docs(path: Path, tables: Mapping[str, list[Row] | str]) -> None:
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->` for each table or text."""

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        if name not in tables:
            return match[0]
        table = tables[name]
        return (
            f"<!-- {name} -->\n{table if isinstance(table, str) else markdown(table)}<!-- end -->"
        )

    text = re.sub(r"(?s)<!-- (\w+) -->.*?<!-- end -->", fill, path.read_text("utf-8"))
    with atomic_path(path) as draft:
        draft.write_text(text, "utf-8")


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return re.sub(r"([\\|<>*\[\]`])", r"\\\1", " ".join(value.split()))
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
