"""The chart of speed against accuracy."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.results import save_plot
from bench.rivals import TILED, TITLES

OURS, THEIRS = "#0b62a4", "#b3541e"


def save_chart(path: Path, points: Mapping[str, tuple[float, float]]) -> None:
    """Plot each detector's milliseconds a frame, as frames/s, against its AP50."""
    figure = Figure((9.5, 5.5), layout="constrained")
    axes = figure.subplots()
    places = {name: (1000 / spent, 100 * ap50) for name, (spent, ap50) in points.items()}
    for is_rival, colour, marker, legend in ((0, OURS, "o", "gpuped"), (1, THEIRS, "s", "others")):
        if group := [place for name, place in places.items() if (name in TITLES) == is_rival]:
            x, y = np.transpose(group)
            axes.scatter(x, y, s=70, c=colour, marker=marker, label=legend, zorder=3)
    axes.set(xscale="log", ylim=(0, 100))
    axes.margins(x=0.12)
    axes.set_xlabel("Frames a second on one CPU thread (log scale)", fontsize=12)
    axes.set_ylabel("Mean AP50 on Factory and PRW", fontsize=12)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False, fontsize=12)

    for name in places:
        axes.annotate(
            TITLES.get(name, name),
            places[name],
            (0, 9 if name in TITLES else -18),
            textcoords="offset points",
            ha="right" if name == TILED else "center",
            fontsize=12,
            color=THEIRS if name in TITLES else OURS,
        )
    save_plot(path, figure)
