"""What people's masks say about regions and body parts. Both RRR recipes start here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuped.detectors.model import Model
from gpuped.errors import InputError
from gpuped.io.datasets import Example
from gpuped.stages.part_scores import Filters
from gpuped.stages.planes import CELLS_PER_HEIGHT
from gpuped.stages.poses.body import EDGE_ONE, MAX_NUDGE, MAX_OFFSET, SCORE_ONE, Body, root_last
from gpuped.stages.rays import UNUSED, rays_of
from gpuped.stages.regions import Regions
from gpuped.training.rrr.scenes import MaskedScene

FLOOR = -7 * SCORE_ONE  # odds of one in a thousand
LEASH = 2  # cells; limbs seldom go further
GRID_VARIANCE = 1 / 6  # cells²: a limb and the root are each rounded to the grid


@dataclass(frozen=True)
class LabelledRegions:
    """The regions of one image, at every level, that are not under an ignored box."""

    features: np.ndarray  # (regions, RAY_FEATURES) int16
    areas: np.ndarray  # (regions,)
    parts: np.ndarray  # (regions,): the part that covers most of the region; −1 for background
    heights: np.ndarray  # (regions,): of that part's owner, in image pixels
    skeletons: np.ndarray  # (people, parts + 2, 2): (y, x) part centroids, then the box's corners


def refuse_adaptation(base: Model | None) -> None:
    if base is not None:
        raise InputError("an rrr model cannot be adapted; train it anew, or adapt cascade")


def with_masks(examples: Sequence[Example]) -> list[Example]:
    """Return the examples that can label regions: those with masks, and those with nobody."""
    return [example for example in examples if example.read_masks or not len(example.boxes)]


def label_regions(scene: MaskedScene, regions: Regions, parts: int) -> LabelledRegions:
    """Cut each person into `parts` slices of equal height; a part's region is over half person."""
    download, shrink, rays = regions.device.download, regions.shrink, rays_of(regions)
    masks = scene.masks[::shrink, ::shrink]
    finest, ancestors = download(regions.labels), download(regions.ancestors)
    centres, features = download(rays.centres) * shrink, download(rays.log_lengths)
    tall = np.maximum(scene.boxes[:, 3] - scene.boxes[:, 1], 1)

    pixel = np.flatnonzero(masks)
    y, x = np.multiply(np.divmod(pixel, masks.shape[1]), shrink) + 0.5
    person = masks.ravel()[pixel] - 1
    slices = ((y - scene.boxes[person, 1]) / tall[person] * parts).astype(int).clip(0, parts - 1)
    owner, owners = person * parts + slices, max(len(tall) * parts, 1)
    cover = np.bincount(
        (ancestors[finest[pixel]].astype(int) * owners + owner[:, None]).ravel(),
        minlength=regions.slots * owners,
    ).reshape(-1, owners)
    sizes = np.bincount(finest, minlength=regions.slots)
    areas = np.bincount(ancestors.ravel(), sizes.repeat(regions.levels), regions.slots)
    likeliest = cover.argmax(axis=1)
    part = np.where(2 * cover.sum(axis=1) > areas, likeliest % parts, -1)
    heights = np.append(tall, 1)[likeliest // parts]

    hidden = (centres[:, None] >= scene.ignore[:, :2]) & (centres[:, None] < scene.ignore[:, 2:])
    keep = (features[:, -1] != UNUSED) & ((part >= 0) | ~hidden.all(axis=2).any(axis=1))
    counts, *sums = (np.bincount(owner, w, len(tall) * parts) for w in (None, y, x))
    centroids = (np.stack(sums, axis=1) / counts.clip(1)[:, None]).reshape(-1, parts, 2)
    skeletons = np.hstack([centroids, scene.boxes.reshape(-1, 2, 2)[..., ::-1]])
    whole = counts.reshape(-1, parts).all(axis=1) & (scene.boxes[:, 3] < len(scene.masks) + 2)
    return LabelledRegions(features[keep], areas[keep], part[keep], heights[keep], skeletons[whole])


@dataclass(frozen=True)
class PartSprings:
    """The Gaussian model of the parts about the middle one, in the form that `Body` takes."""

    offsets: np.ndarray
    stiffness: np.ndarray
    box: np.ndarray  # (4,): the mean box about the mean of the parts

    def body(self, filters: Filters, bias: int) -> Body:
        """Return a body whose box is always the mean one."""
        nudges = Filters(np.zeros((4, *filters.weights.shape), np.int8), 1)
        edges = np.stack([self.box, np.zeros_like(self.box)])
        return Body(filters, self.offsets, self.stiffness, bias, FLOOR, edges, nudges, LEASH)


def learn_layout(images: Sequence[LabelledRegions], slack: float = 1) -> PartSprings:
    """Fit each limb's mean and variance about the root, with every person also seen mirrored.

    The variances are multiplied by `slack`.
    """
    skeletons = np.concatenate([image.skeletons for image in images])
    if not len(skeletons):
        raise InputError("no person has a mask that reaches from the top of their box to its foot")
    heights = skeletons[:, -1, 0] - skeletons[:, -2, 0]
    points = skeletons * (CELLS_PER_HEIGHT / heights)[:, None, None]
    centres = points[:, root_last(points.shape[1] - 2)]
    apart = centres - centres[:, -1:]
    offsets = np.rint(apart.mean(axis=0) * (1, 0)).clip(-MAX_OFFSET, MAX_OFFSET)
    variances = ((apart - offsets) ** 2).mean(axis=0)[:-1] + GRID_VARIANCE
    (top, left), (bottom, right) = (points[:, -2:] - centres.mean(axis=1, keepdims=True)).mean(0)
    reach = np.array([(right - left) / 2, -top, (right - left) / 2, bottom]) * EDGE_ONE
    box = np.rint(reach).clip(MAX_NUDGE + 1, 15 * EDGE_ONE) * (-1, -1, 1, 1)
    stiffness = np.ceil(SCORE_ONE / (2 * slack * variances))
    return PartSprings(offsets.astype(np.int32), stiffness.astype(np.int32), box.astype(np.int32))
