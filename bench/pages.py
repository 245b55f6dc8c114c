"""The tables and the chart in the docs, made from the record."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from statistics import mean

from bench.record import Record
from bench.report import Row, markdown, update_docs
from bench.rivals import TITLES
from bench.speed import CAMERAS
from bench.suite import Scope, label
from gpuped.detectors import shipped_models

ROOT = Path(__file__).parents[1]
PAGES = "README.md", "docs/benchmarks.md", "docs/models.md"
CHART = PurePosixPath("docs/images/speed-and-accuracy.png")

STREET_TRIALS = "shanghai", "prw", "adl-rundle-6"
CAMERA_TRIALS = "factory", "prw"  # on which nothing was tuned
SEEN = "trained on it"
CARD_CAPTIONS = {
    "latency": "One 640×480 frame from host memory:",
    "batches": "Frames/s at 640×480, by where the pixels start:",
    "sizes": "Frames/s in batches on the card, each with as many pixels as 256 frames of 640×480:",
}
SHOWN_VERSIONS = "python", "numba", "openvino", "opencv-python-headless", "cupy-cuda13x"

Line = tuple[tuple[str, ...], str, Callable[[float], str]]
"""The trials to average, the figure, and how to show it."""


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def rate(value: float) -> str:
    return f"{value:.3f}"


# For each marker in the docs: its first column's heading, and its lines.
ACCURACY_TABLES: dict[str, tuple[str, dict[str, Line]]] = {
    "accuracy": (
        "AP50",
        {
            "Factory: steep, indoors": (("factory",), "ap50", percent),
            "PRW: a campus": (("prw",), "ap50", percent),
            "INRIA test": (("inria",), "ap50", percent),
            "Penn-Fudan, from 100 px": (("penn-fudan-100",), "ap50", percent),
            "Penn-Fudan, cut off": (("cropped",), "ap50", percent),
            "Tuned on: Shanghai, crowds from above": (("shanghai",), "ap50", percent),
            "Tuned on: ADL-Rundle-6, close and hidden": (("adl-rundle-6",), "ap50", percent),
            "Tuned on: surveillance cameras": (("cctv",), "ap50", percent),
            "Tuned on: COCO's everyday photos": (("coco",), "ap50", percent),
        },
    ),
    "miss_rates": (
        "Miss rate",
        {
            "INRIA test, from 100 px": (("inria-100",), "miss_rate", percent),
            "PETS 2009, from 50 px": (("pets-50",), "miss_rate", percent),
        },
    ),
    "thresholds": (
        "At the threshold",
        {
            "People found, Factory and PRW, %": (CAMERA_TRIALS, "recall", percent),
            "People found, INRIA test, %": (("inria",), "recall", percent),
            "Still found leaning, %": (("spoilt",), "leaning", percent),
            "Still found at night, %": (("spoilt",), "night", percent),
            "False boxes an image, Factory and PRW": (CAMERA_TRIALS, "false_per_image", rate),
            "False boxes an image, held-out negatives": (("negatives",), "false_per_image", rate),
            "Everyday negatives with a box, %": (("negatives",), "everyday", percent),
            "Boxes changed by a new JPEG, %": (("steadiness",), "changed", percent),
            "False boxes an image, bare ground": (("bare-ground",), "false_per_image", rate),
            "Calibration error, three streets": (STREET_TRIALS, "calibration_error", rate),
        },
    ),
}


def write_docs(record: Record, root: Path = ROOT) -> None:
    """Fill the places for which the record has figures, and leave the others."""
    blocks: dict[str, list[Row] | str] = {**accuracy_tables(record)}
    blocks |= {name: list(map(_titled, rows)) for name, rows in record.speed.items()}
    if record.speed:
        blocks["machine"] = _machine(record.machine)
    if card := [name for name in CARD_CAPTIONS if name in blocks]:
        tables = (f"{CARD_CAPTIONS[name]}\n\n{markdown(record.speed[name])}" for name in card)
        blocks["card"] = "\n".join([f"On {record.machine['GPU']}.\n", *tables])
    if points := speed_and_accuracy(record):
        from bench.chart import save_chart

        blocks["headline"] = list(_headline(record, points))
        save_chart(root / CHART, points)
        blocks["chart"] = f"![Speed against accuracy]({CHART.relative_to('docs')})\n"
    for page in PAGES:
        update_docs(root / page, blocks)


def accuracy_tables(record: Record, others: Iterable[str] = ()) -> dict[str, list[Row]]:
    """Return the lines whose trials have run, for the shipped models, `others` and the rivals."""
    measured = {name for table in record.accuracy.values() for name in table}
    names = [name for name in (*shipped_models(), *others, *TITLES) if name in measured]
    tables = {}
    for marker, (heading, lines) in ACCURACY_TABLES.items():
        rows: list[Row] = [
            {heading: text, **{title(name): _cell(record, name, line) for name in names}}
            for text, line in lines.items()
            if record.accuracy.keys() >= set(line[0])
        ]
        if rows:
            tables[marker] = rows
    return tables


def speed_and_accuracy(record: Record) -> dict[str, tuple[float, float]]:
    """Return each detector's milliseconds a frame and mean AP50, both on Factory and PRW."""
    points = {}
    for row in record.speed.get("one_thread", []):
        name = str(row["Detector"])
        ap50 = _mean(record, name, CAMERA_TRIALS, "ap50")
        if ap50 is not None:
            points[name] = float(row[CAMERAS]), ap50
    return points


def title(name: str) -> str:
    return TITLES.get(name, name)


def _headline(record: Record, points: Mapping[str, tuple[float, float]]) -> Iterable[Row]:
    times = {row["Detector"]: row for row in record.speed["one_thread"]}
    trials = {"Factory": "factory", "PRW": "prw", "INRIA": "inria"}
    for name in points:
        yield {
            "Detector": title(name),
            **{
                f"AP50, {text}": _cell(record, name, ((trial,), "ap50", percent))
                for text, trial in trials.items()
            },
            **{
                f"ms, {label(size)}": times[name][f"{label(size)} street"]
                for size in (Scope.base, Scope.large)
            },
        }


def _mean(record: Record, name: str, trials: Iterable[str], figure: str) -> float | None:
    results = [record.accuracy.get(trial, {}).get(name, {}) for trial in trials]
    return mean(each[figure] for each in results) if all(figure in one for one in results) else None


def _cell(record: Record, name: str, line: Line) -> str:
    trials, figure, show = line
    if (value := _mean(record, name, trials, figure)) is not None:
        return show(value)
    return SEEN if any(record.accuracy.get(trial, {}).get(name) == {} for trial in trials) else ""


def _titled(row: Row) -> Row:
    return row | {"Detector": title(str(row["Detector"]))} if "Detector" in row else row


def _machine(machine: Mapping[str, str]) -> str:
    software = ", ".join(f"{name} {machine[name]}" for name in SHOWN_VERSIONS if name in machine)
    return f"The machine: {machine['CPU']}; {software}.\n"
