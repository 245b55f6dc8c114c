"""Reproduce the HOT + Haar paper: an RBF SVM on INRIA windows, with each kind of feature.

Writes hot-haar-paper.json and hot-haar-det.png.
"""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from bench.results import INRIA, INRIA_TRAIN, NEGATIVES, Table, save_json, save_plot, show, start
from gpuped.cli.terminal import progress_bar
from gpuped.io.datasets import Example, read_dataset, read_negatives
from gpuped.training.split import held_negatives
from gpuped.training.svm import gaussian_kernel
from gpuped.transformer import HotHaarFeatures

WINDOW, PERSON = (64, 128), 96
TRAINING_NEGATIVES, TEST_NEGATIVES = 12_180, 40_000
RATES = 1e-2, 1e-3, 1e-4  # false alarms for each window
WIDTHS, COSTS = (0.5, 1.0, 2.0, 4.0), (1, 10)  # gamma times the total variance, and C
BLOCK = 4096  # test windows in one kernel matrix


def crop(picture: Image.Image, x: float, y: float, zoom: float) -> np.ndarray:
    """Return the window about a point. Past the picture's edge, its last pixels repeat."""
    half = np.array(WINDOW) * zoom / 2
    x0, y0, x1, y1 = np.rint([x - half[0], y - half[1], x + half[0], y + half[1]]).astype(int)
    inside = max(x0, 0), max(y0, 0), min(x1, picture.width), min(y1, picture.height)
    beyond = (inside[1] - y0, y1 - inside[3]), (inside[0] - x0, x1 - inside[2]), (0, 0)
    padded = Image.fromarray(np.pad(np.asarray(picture.crop(inside)), beyond, "edge"))
    return np.asarray(padded.resize(WINDOW, Image.Resampling.BILINEAR))


def people(examples: Sequence[Example]) -> list[np.ndarray]:
    """Return each person's window, followed by its mirror image."""
    windows = []
    for example in examples:
        picture = Image.fromarray(example.read_image())
        for x0, y0, x1, y1 in example.boxes.tolist():
            window = crop(picture, (x0 + x1) / 2, (y0 + y1) / 2, (y1 - y0) / PERSON)
            windows += [window, window[:, ::-1].copy()]
    return windows


def backgrounds(negatives: Sequence[Example], count: int, seed: int) -> list[np.ndarray]:
    """Return random windows, from the size of the window itself up to twice that."""
    rng, windows = np.random.default_rng(seed), []
    for example, share in zip(negatives, np.array_split(range(count), len(negatives)), strict=True):
        picture = Image.fromarray(example.read_image())
        for _ in share:
            zoom = min(2 ** rng.random(), *np.divide(picture.size, WINDOW))
            half = np.array(WINDOW) * zoom / 2
            x, y = half + rng.random(2) * (picture.size - 2 * half)
            windows.append(crop(picture, x, y, zoom))
    return windows


def describe(windows: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    transformer, hog = HotHaarFeatures(), cv2.HOGDescriptor()
    both = transformer.transform(windows)
    is_hot = np.char.startswith(transformer.get_feature_names_out().astype(str), "hot")
    return {
        "HOT": both[:, is_hot],
        "Haar": both[:, ~is_hot],
        "HOT + Haar": both,
        "HOG": np.stack([np.rint(255 * np.ravel(hog.compute(w))).astype("u1") for w in windows]),
    }


def fit_and_score(
    features: np.ndarray, is_person: np.ndarray, test: np.ndarray, width: float, cost: float
) -> np.ndarray:
    gamma = width / features.var(axis=0, dtype=np.float32).sum()
    svc = SVC(C=cost, kernel="precomputed")
    svc.fit(gaussian_kernel(features, features, gamma), is_person)
    blocks = np.split(test, range(BLOCK, len(test), BLOCK))
    kernels = (gaussian_kernel(block, features[svc.support_], gamma) for block in blocks)
    return np.concatenate([kernel @ svc.dual_coef_[0] for kernel in kernels]) + svc.intercept_[0]


def choose_settings(features: np.ndarray, is_person: np.ndarray) -> tuple[float, float]:
    """Fit on the first third of each class's training windows, and judge on the last third."""
    place = np.zeros(len(is_person))
    for kind in (is_person, ~is_person):
        place[kind] = np.linspace(0, 3, kind.sum())
    fit, judge = place < 1, place > 2

    def area(settings: tuple[float, float]) -> float:
        scores = fit_and_score(features[fit], is_person[fit], features[judge], *settings)
        return roc_auc_score(is_person[judge], scores, max_fpr=0.02)

    return max(product(WIDTHS, COSTS), key=area)


def miss_rates(scores: np.ndarray, is_person: np.ndarray, rates: Sequence[float]) -> np.ndarray:
    """Return the share of people missed when each share of the backgrounds passes."""
    alarms = np.sort(scores[~is_person])[::-1]
    bars = alarms[(np.array(rates) * len(alarms)).astype(int)]
    return (scores[is_person, None] <= bars).mean(axis=0)


def gain(first: np.ndarray, second: np.ndarray, is_person: np.ndarray) -> dict[str, float]:
    """Return how much less `second` misses at the middle rate, with a bootstrap's 95% interval."""
    rng, pairs = np.random.default_rng(0), np.flatnonzero(is_person).reshape(-1, 2)
    empty = np.flatnonzero(~is_person)

    def difference(rows: np.ndarray) -> float:
        one, other = (miss_rates(s[rows], is_person[rows], RATES[1:2]) for s in (first, second))
        return float(one[0] - other[0])

    draws = [
        difference(np.append(rng.choice(pairs, len(pairs)), rng.choice(empty, len(empty))))
        for _ in range(500)
    ]
    low, high = np.quantile(draws, [0.025, 0.975])
    return {"fewer_misses": difference(np.arange(len(is_person))), "low": low, "high": high}


def plot(scores: dict[str, np.ndarray], is_person: np.ndarray) -> Figure:
    figure, rates = Figure(figsize=(6.4, 4.4), layout="constrained"), np.logspace(-4, -1, 60)
    axes = figure.subplots()
    for name, some in scores.items():
        axes.loglog(rates, miss_rates(some, is_person, rates.tolist()), label=name)
    axes.set(xlabel="false alarms per window", ylabel="miss rate", title="RBF SVM on INRIA windows")
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    return figure


def main(arguments: list[str] | None = None) -> None:
    data, output = start("paper_hot_haar", __doc__, arguments)
    negatives = read_negatives(data / NEGATIVES)
    held = held_negatives(negatives, seed=0)

    def windows(
        folder: str, empty: Sequence[Example], count: int
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        persons = people(read_dataset(data / folder))
        features = describe(persons + backgrounds(empty, count, seed=0))
        return features, np.arange(len(persons) + count) < len(persons)

    training, taught = windows(
        INRIA_TRAIN, [n for n in negatives if n not in held], TRAINING_NEGATIVES
    )
    test, truth = windows(INRIA, held, TEST_NEGATIVES)
    table: Table = {}
    scores: dict[str, np.ndarray] = {}
    with progress_bar() as progress:
        for name, features in training.items():
            progress("fitting", len(scores), len(training))
            width, cost = choose_settings(features, taught)
            scores[name] = fit_and_score(features, taught, test[name], width, cost)
            missed = miss_rates(scores[name], truth, RATES).tolist()
            table[name] = {"features": features.shape[1], "width": width, "cost": cost}
            table[name] |= {f"missed at {r:g}": m for r, m in zip(RATES, missed, strict=True)}
    gains = {
        name: gain(scores[name], scores["HOT + Haar"], truth) for name in ("HOT", "Haar", "HOG")
    }
    counts = {"training": np.bincount(taught).tolist(), "test": np.bincount(truth).tolist()}
    save_json(output / "hot-haar-paper.json", {"windows": counts, "svm": table, "gains": gains})
    save_plot(output / "hot-haar-det.png", plot(scores, truth))
    show("features", table)
    show("HOT + Haar against", gains)


if __name__ == "__main__":
    main()
