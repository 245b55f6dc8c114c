"""ROC, precision-recall and miss-rate curves for several detectors side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from gpuped.evaluation.figures import Figures

FALSE_RATE = "false boxes per image"


def plot_curves(results: Mapping[str, Figures]) -> Figure:
    """Return a Matplotlib figure with all three plots; `savefig` writes it."""
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    plots = plot_roc, plot_precision_recall, plot_miss_rate
    for plot, axes in zip(plots, figure.subplots(1, 3), strict=True):
        plot(axes, results)
    return figure


def plot_roc(axes: Any, results: Mapping[str, Figures], most_false: float = 2) -> None:
    """Plot the share of people found against false boxes per image."""
    for figures in results.values():
        axes.step(*_rates(figures), where="post")
    axes.set(title="ROC", xlabel=FALSE_RATE, ylabel="share of people found")
    axes.set(xlim=(0, most_false), ylim=(0, 1.01))
    _finish(axes, list(results), "lower right")


def plot_precision_recall(axes: Any, results: Mapping[str, Figures]) -> None:
    for figures in results.values():
        curve = figures.curve
        axes.step(np.append(0, curve.recall), np.append(1, curve.precision), where="pre")
    axes.set(title="Precision and recall", xlabel="recall", ylabel="precision")
    axes.set(xlim=(0, 1), ylim=(0, 1.01))
    names = [f"{name}: AP50 {100 * figures.ap50:.1f}" for name, figures in results.items()]
    _finish(axes, names, "lower left")


def plot_miss_rate(axes: Any, results: Mapping[str, Figures]) -> None:
    axes.set(xscale="log", yscale="log", xlim=(0.003, 10), ylim=(0.02, 1.05))
    for figures in results.values():
        false_rate, recall = _rates(figures)
        axes.step(false_rate.clip(1e-4), (1 - recall).clip(1e-4), where="post")
    axes.set(title="Miss rate", xlabel=FALSE_RATE, ylabel="miss rate")
    axes.set_yticks(ticks := [0.02, 0.05, 0.1, 0.2, 0.5, 1], map(str, ticks))
    axes.yaxis.set_minor_formatter(NullFormatter())
    names = [f"{name}: MR {100 * figures.miss_rate:.1f}" for name, figures in results.items()]
    _finish(axes, names, "lower left")


def _rates(figures: Figures) -> tuple[np.ndarray, np.ndarray]:
    return np.append(0, figures.curve.false_per_image), np.append(0, figures.curve.recall)


def _finish(axes: Any, names: list[str], corner: str) -> None:
    axes.grid(alpha=0.3)
    # Matplotlib would hide a name that starts with _, and typeset one between $ signs.
    legend = axes.legend(axes.lines, [f" {name}" for name in names], loc=corner)
    for text in legend.get_texts():
        text.set_parse_math(False)
