"""Each public stage function, beside other libraries' versions of the same operation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import segmentation, transform
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from bench.report import Row
from bench.suite import Suite, label, require
from gpuped.devices.gpu import Gpu
from gpuped.devices.selection import is_card
from gpuped.devices.threads import get_threads
from gpuped.stages.distance_transform import distance_transform
from gpuped.stages.forest import forest_scores
from gpuped.stages.haar import haar_features
from gpuped.stages.hot import gradient_magnitude, hot_histograms
from gpuped.stages.integral import integral_image
from gpuped.stages.pyramid import pyramid_level
from gpuped.stages.rays import RAY_FEATURES, cast_rays
from gpuped.stages.rbf import Svm, rbf_scores
from gpuped.stages.superpixels import superpixels
from gpuped.stages.suppression import suppress
from gpuped.training.rrr.sklearn_trees import differences, export_trees

TREES, DEPTH, LEAF_ONE = 40, 9, 512  # the paper's forest
PATCH = 32  # pixels; a patch is one row of the SVM's features


@dataclass(frozen=True)
class Case:
    """`function(array)`, and peers. A GPU peer is given its library, and the array as CuPy's."""

    name: str
    input: str
    function: Callable[[Any], Any]
    array: np.ndarray
    cpu_peers: dict[str, Callable[[], object]] = field(default_factory=dict)
    gpu_peers: dict[str, Callable[[Any, Any], object]] = field(default_factory=dict)
    has_kernel: bool = True


def functions(suite: Suite) -> Iterator[Row]:
    for case in _cases(suite):
        expected = case.function(case.array)
        ours = {"gpuped": partial(case.function, case.array)}
        cpu = suite.race(ours | case.cpu_peers)
        gpu = _on_gpu(suite, suite.gpu, case, expected) if suite.gpu and case.has_kernel else {}
        for who in {**cpu, **gpu}:
            row: Row = {"function": case.name, "input": case.input, "by": who}
            for side, times in (("CPU", cpu), ("GPU", gpu)):
                if (seconds := times.get(who)) is None:
                    continue
                row[f"{side} ms"] = seconds if isinstance(seconds, str) else 1000 * seconds
                if who != "gpuped" and not isinstance(seconds, str):
                    row["gpuped is faster by"] = seconds / float(times["gpuped"])
            yield row


def _on_gpu(suite: Suite, gpu: Gpu, case: Case, expected: Any) -> dict[str, float | str]:
    array = gpu.upload(case.array)
    actual = case.function(array)
    pairs = (
        zip(actual, expected, strict=True) if isinstance(actual, tuple) else [(actual, expected)]
    )
    require(all(np.array_equal(gpu.download(a), b) for a, b in pairs), f"{case.name} on the GPU")

    def finish(call: Callable[..., object], *arguments: Any) -> None:
        call(*arguments)
        gpu.synchronize()

    calls, skipped = {"gpuped": partial(finish, case.function, array)}, {}
    for name, peer in case.gpu_peers.items() if is_card(gpu) else ():
        cupy = import_module("cupy")
        try:
            library = import_module("cucim.skimage") if name.startswith("cuCIM") else cupy
            call = partial(finish, peer, library, cupy.asarray(case.array))
            call()
            calls[name] = call
        except (ImportError, AttributeError, RuntimeError):  # cuCIM, a function of it, or cuBLAS
            skipped[name] = "skipped: not installed"
    return {**suite.race(calls), **skipped}


def _cases(suite: Suite) -> Iterator[Case]:
    (image,), size = suite.footage.street.take(suite.scope.base, 1), label(suite.scope.base)
    grey, labels = pyramid_level(image, 1), superpixels(image)[1]
    count = int(labels.max()) + 1
    yield Case(
        "superpixels",
        size,
        superpixels,
        image,
        {
            "scikit-image felzenszwalb": partial(segmentation.felzenszwalb, image, scale=300),
            "scikit-image slic": partial(segmentation.slic, image, n_segments=count),
        },
        {"cuCIM slic": lambda cucim, x: cucim.segmentation.slic(x, n_segments=count)},
    )
    yield Case("cast_rays", f"{count} regions", partial(cast_rays, count=count), labels)
    yield _forest(cast_rays(labels, count).log_lengths, suite.scope.rows)
    yield _distances(gradient_magnitude(grey) > 200, size)
    yield Case("pyramid_level", size, partial(pyramid_level, scale=1.5), image)

    def sobel(filters: Any, x: Any) -> Any:
        x = x.astype(np.float32)
        return np.hypot(*(filters.sobel(x, axis, mode="nearest") for axis in (0, 1)))

    require(np.array_equal(gradient_magnitude(grey), sobel(ndimage, grey) // 1), "Sobel")
    yield Case(
        "gradient_magnitude",
        size,
        gradient_magnitude,
        grey,
        {"SciPy sobel": partial(sobel, ndimage, grey)},
        {
            "CuPy sobel": lambda _, x: sobel(import_module("cupyx.scipy.ndimage"), x),
            "cuCIM sobel": lambda cucim, x: cucim.filters.sobel(x),
        },
    )
    yield Case("hot_histograms", size, hot_histograms, grey)
    require(np.array_equal(integral_image(grey), transform.integral_image(grey)), "integrals")
    yield Case(
        "integral_image",
        size,
        integral_image,
        grey,
        {"scikit-image": partial(transform.integral_image, grey)},
        {
            "CuPy cumsum": lambda _, x: x.cumsum(0, np.int64).cumsum(1),
            "cuCIM": lambda cucim, x: cucim.transform.integral_image(x),
        },
    )
    yield _haar(grey, size)
    yield _svm(grey, suite.scope.rows)
    corners = np.random.default_rng(0).uniform(0, 600, (suite.scope.rows, 2))
    boxes = np.hstack([corners, corners + np.array([41, 100])])
    pick = partial(suppress, scores=corners.sum(axis=1) % 1)
    yield Case("suppress", f"{len(boxes)} boxes", pick, boxes, has_kernel=False)


def _forest(rays: np.ndarray, rows: int) -> Case:
    """Real rays with random labels, which grow full trees. The peer gets ready-made columns."""
    rng = np.random.default_rng(0)
    features = rays[rng.integers(0, len(rays), rows)] + rng.integers(
        0, 64, (rows, RAY_FEATURES), np.int16
    )
    pairs = rng.integers(0, RAY_FEATURES, (200, 2))
    columns = np.ascontiguousarray(differences(features, pairs))
    model = RandomForestClassifier(TREES, max_depth=DEPTH, random_state=0)
    model.fit(columns, rng.integers(0, 4, rows))
    values = [LEAF_ONE * tree.tree_.value[:, 0] for tree in model.estimators_]
    scores = partial(forest_scores, export_trees(model.estimators_, pairs, values, RAY_FEATURES))
    error = np.abs(scores(features) / (TREES * LEAF_ONE) - model.predict_proba(columns)).max()
    require(error <= 0.5 / LEAF_ONE, "the forest equals scikit-learn's")

    def predict(jobs: int) -> object:
        return model.set_params(n_jobs=jobs).predict_proba(columns)

    peers: dict[str, Callable[[], object]] = {
        f"scikit-learn predict_proba, n_jobs={jobs}": partial(predict, jobs)
        for jobs in (1, get_threads())
    }
    return Case(
        "forest_scores", f"{rows} rows, {TREES} trees of depth {DEPTH}", scores, features, peers
    )


def _distances(marked: np.ndarray, size: str) -> Case:
    scores = np.where(marked, 0, -(2**29)).astype(np.int32)
    peer = partial(ndimage.distance_transform_edt, ~marked, return_indices=True)
    require(np.allclose(-distance_transform(scores).best, peer()[0] ** 2), "distances")
    on_gpu = {
        "cuCIM": lambda _, x: import_module(
            "cucim.core.operations.morphology"
        ).distance_transform_edt(x < 0, return_indices=True)
    }
    return Case("distance_transform", size, distance_transform, scores, {"SciPy": peer}, on_gpu)


def _haar(grey: np.ndarray, size: str) -> Case:
    def by_slicing(library: Any, x: Any) -> Any:
        sums = library.pad(x, (1, 0)).cumsum(0, np.int64).cumsum(1)
        bands = sums[8:] - sums[:-8]
        return bands[:, 8:] - 2 * bands[:, 4:-4] + bands[:, :-8]

    edges = partial(haar_features, kind="edge-x", height=8, width=4)
    require(np.array_equal(edges(grey), by_slicing(np, grey)), "Haar features")
    peer = partial(by_slicing, np, grey)
    return Case("haar_features", size, edges, grey, {"NumPy": peer}, {"CuPy": by_slicing})


def _svm(grey: np.ndarray, rows: int) -> Case:
    """Patches with random labels, which makes nearly all that are fitted supports."""
    rng = np.random.default_rng(0)
    windows = np.lib.stride_tricks.sliding_window_view(grey, (PATCH, PATCH))
    patches = windows[tuple(rng.integers(0, windows.shape[:2], (rows, 2)).T)].reshape(rows, -1)
    fitted, features = patches[: rows * 3 // 4], patches[rows * 3 // 4 :]
    model = SVC().fit(fitted, np.arange(len(fitted)) % 2)
    svm = Svm.from_sklearn(model)
    peer = partial(model.decision_function, features.astype(np.float64))
    require(
        np.allclose(rbf_scores(features, svm), peer(), atol=1e-3), "the SVM equals scikit-learn's"
    )
    kept: list[Any] = []

    def with_cupy(cupy: Any, x: Any) -> Any:
        if not kept:
            supports = cupy.asarray(svm.supports, np.float32)
            kept.extend([supports, (supports**2).sum(1), cupy.asarray(svm.weights)])
        supports, lengths, weights = kept
        x = x.astype(np.float32)
        distances = (x**2).sum(1)[:, None] + lengths - 2 * x @ supports.T
        return cupy.exp(-svm.gamma * distances) @ weights + svm.bias

    return Case(
        "rbf_scores",
        f"{len(features)} rows, {len(svm.supports)} supports of {PATCH**2}",
        partial(rbf_scores, svm=svm),
        features,
        {"scikit-learn decision_function": peer},
        {"CuPy matmul": with_cupy},
    )
