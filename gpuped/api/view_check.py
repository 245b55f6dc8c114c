"""Search with a camera's model only the images that show that camera's view."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from gpuped.api.inputs import as_images, host_groups, is_ready, on_host
from gpuped.api.pending import Pending
from gpuped.detectors import load_model, shipped_models
from gpuped.detectors.landmarks import Landmarks
from gpuped.detectors.model import Model
from gpuped.detectors.scene import Scene
from gpuped.devices.foreign import to_host
from gpuped.devices.threads import parallel_map
from gpuped.io.images import SizeCheck, check_size
from gpuped.yuv import Yuv

Submit = Callable[[list[Any]], Pending]


def submit_by_view(
    images: Iterable[Any], landmarks: Landmarks, check: SizeCheck, own: Submit, other: Submit
) -> Pending:
    """Pass the images that show the landmarks to `own`, and the rest to `other`."""

    def read(image: Any) -> Any:
        return image if is_ready(image) else on_host(image, check)

    def is_own(image: Any) -> bool:
        if not isinstance(image, Yuv):
            return landmarks.are_in(np.asarray(on_host(image, check)))
        check_size(*image.size)
        check(image.size)
        luma = image.planes[0]
        return landmarks.are_in(luma if isinstance(luma, np.ndarray) else to_host(luma))

    checked, sent = as_images(images, check), []
    groups: Iterable[list[Any]] = (parallel_map(read, some) for some in host_groups(checked))
    if isinstance(checked, list) and all(map(is_ready, checked)):  # a GPU takes these all at once
        groups = [checked]
    for group in groups:
        sent += [(own if shows else other)(list(run)) for shows, run in groupby(group, is_own)]
    return Pending(lambda: [found for part in sent for found in part.result()])


def for_other_views(model: Model) -> tuple[Model, str]:
    """Return what stands in for a camera's model, and a warning that says so.

    Places to ignore are the user's wish, and stay.
    """
    assert model.scene and model.scene.landmarks
    name, ignore = model.scene.landmarks.fallback, model.scene.ignore
    is_shipped = name in shipped_models()
    warning = (
        "warning: a frame does not show the view that this model learned: the camera has moved or "
        "zoomed, it is another one, or the light is new. Its scene is set aside for such frames"
        f"{f', and {name} searches them' * is_shipped}. If this lasts, run `gpuped adapt` again"
    )
    scene = Scene(ignore=ignore) if ignore else None
    return replace(load_model(name) if is_shipped else model, scene=scene), warning
