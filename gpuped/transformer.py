"""The HOT + Haar descriptor, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from gpuped.detectors.channels import Channels
from gpuped.devices import get_device
from gpuped.devices.threads import parallel_map
from gpuped.errors import InputError
from gpuped.io.images import as_rgb
from gpuped.stages.batch import Batch
from gpuped.stages.descriptor import Descriptor, describe
from gpuped.stages.haar.kinds import KINDS
from gpuped.stages.hot.templates import BINS, TEMPLATE_COUNT
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import CELL, FIRST, PITCH, Tiles

CHANNELS = Channels(("hot",))
SHAPE = 32, len(CHANNELS), 16  # of the window, in cells
CPU_CHUNK, GPU_CHUNK = 8, 256  # images


class HotHaarFeatures(TransformerMixin, BaseEstimator):
    """Turn pictures of one window each into rows of byte features.

    A picture is scaled to 128 px tall, and its middle 64 px across are described; the edge pixels
    of a narrower one repeat. The features are the square roots of the HOT histograms of 16×16
    blocks, 8 px apart, and of the sizes of the basic Haar set over the window's contrast.

    Parameters
    ----------
    hot, haar : bool
        Which of the two kinds to compute: 3360 and 1156 features.
    device : {"cpu", "auto", "cuda", "cuda:N", "cuda-sim"}
        Every device gives the same bytes.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> pictures = np.zeros((4, 128, 64), np.uint8)
    >>> pictures[:2, 16:112, 24:40] = 200
    >>> pipeline = make_pipeline(HotHaarFeatures(), SVC()).fit(pictures, [1, 1, 0, 0])
    >>> pipeline.predict(pictures).tolist()
    [1, 1, 0, 0]
    """

    def __init__(self, *, hot: bool = True, haar: bool = True, device: str = "cpu") -> None:
        self.hot = hot
        self.haar = haar
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing: the features are fixed."""
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return (N, D) uint8 for N paths, PIL images, or RGB or grey arrays, of any sizes."""
        if getattr(X, "ndim", 1) not in (1, 3, 4) or isinstance(X, str):
            raise InputError("expected a list of pictures, or an (N, H, W) or (N, H, W, 3) array")
        descriptor, device, pictures = self._descriptor(), get_device(self.device), list(X)
        step = GPU_CHUNK if device.is_gpu else CPU_CHUNK

        def chunk(first: int) -> np.ndarray:
            batch = Batch.pack([as_rgb(image) for image in pictures[first : first + step]], device)
            heights, widths = np.transpose(batch.sizes)
            rows, channels, cols = SHAPE
            scale = heights / (CELL * rows)
            places = {"top": 0, "left": (widths / (CELL * scale) - cols) / 2}
            source = np.arange(len(heights))
            tiles = Tiles.cut(
                batch.sizes, source=source, scale=scale, rows=rows, cols=cols, **places
            )
            integrals = CHANNELS.atlas(build_octaves(batch), tiles).integrals
            corners = tiles.table[:, FIRST] * channels * PITCH
            count = device.upload(np.array([len(tiles)], np.int32))
            features = device.empty((len(tiles), len(descriptor)), np.uint8)
            describe(integrals, corners, descriptor, 0, count, features)
            return device.download(features)

        chunks = (map if device.is_gpu else parallel_map)(chunk, range(0, len(pictures), step))
        return np.concatenate([np.empty((0, len(descriptor)), np.uint8), *chunks])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each feature: what it is, its first rectangle's size, and its corner, in pixels."""
        names = []
        for kind, channel, *cells, _ in self._descriptor().features.tolist():
            formula, template = divmod(channel, TEMPLATE_COUNT)
            what = f"hot{formula + 1}-{template}" if channel < BINS else list(KINDS)[kind]
            y, x, height, width = (CELL * count for count in cells)
            names.append(f"{what}_{width}x{height}+{x}+{y}")
        return np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _descriptor(self) -> Descriptor:
        if not (self.hot or self.haar):
            raise InputError("at least one of hot and haar must be true")
        return Descriptor.of(SHAPE, hot=self.hot, haar=self.haar)
