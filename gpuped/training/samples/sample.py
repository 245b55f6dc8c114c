"""A sample is a labelled image as another camera might have seen it."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from gpuped.evaluation.matching import iou, reshape, share_inside

SIZE = np.array([640, 448])  # the most pixels across and down
LEAST_HEIGHT = 24  # pixels in the image itself; a smaller person has nothing to teach
MAX_ASPECT = 1.1  # of what is left of a person, width over height
LEAST_SHOWN = 0.38, 0.55  # of a person's height and width, for them to count as one
MAX_SCALPED = 0.08  # of the height, that may be lost from the top


@dataclass(frozen=True)
class Augmentation:
    """How samples differ from their images. Shares are of the samples."""

    heights: tuple[float, float] = (60, 220)  # pixels of the person in focus, even in the log
    least: float = 56  # the least height that is searched
    leaning: float = 0.4
    lean: float = 23  # degrees, either way
    squashed: float = 0.25  # foreshortened, as from above
    cut: float = 0.22  # end at the frame, part of the way down the person in focus
    hidden: float = 0.2  # have something in front of someone's legs
    degraded: float = 0.24  # see `tint_and_degrade`
    night: float = 0.12  # of those with people, which tips a doubt in the dark towards a person
    collages: float = 0.14  # made of masked people pasted on the negatives
    overheads: float = 0.0  # of those people, who are seen from above
    max_aspect: float = MAX_ASPECT


@dataclass(frozen=True)
class Sample:
    pixels: np.ndarray
    people: np.ndarray  # (N, 4): what can be seen of each
    ignore: np.ndarray
    has_bystanders: bool = False  # people without labels
    least: float = 0  # the least height to search
    max_aspect: float = MAX_ASPECT

    def nearest(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the person whom each box fits best, and how well; a blank box if there is none."""
        people = np.concatenate([self.people, np.zeros((1, 4))])
        fits = fit_between(boxes[:, None], people[None])
        return people[fits.argmax(axis=1)], fits.max(axis=1)

    def is_known(self, boxes: np.ndarray, fits: np.ndarray) -> np.ndarray:
        """Return which boxes the labels can judge, given how well they fit their nearest."""
        is_doubtful = (share_inside(boxes[:, None], self.ignore) >= 0.5).any(axis=1)
        is_doubtful |= (iou(boxes[:, None], self.ignore) >= 0.35).any(axis=1)
        if self.has_bystanders:  # only what lies on a labelled person is sure to be nobody else
            is_piece = (share_inside(boxes[:, None], self.people) >= 0.75).any(axis=1)
            is_doubtful |= ~is_piece & (fits < 0.25)
        return (fits >= 0.5) | ~is_doubtful


def fit_between(boxes: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Return the mean of the plain IoU and of the one that evaluation takes, at a fixed aspect."""
    narrow = [reshape(some.reshape(-1, 4)).reshape(some.shape) for some in (boxes, people)]
    return (iou(boxes, people) + iou(*narrow)) / 2


def frame(source: Sample, augmentation: Augmentation, rng: np.random.Generator) -> Sample:
    """Zoom on someone, mirror, squash, tilt and crop."""
    heights = source.people[:, 3] - source.people[:, 1]
    tall = np.flatnonzero(heights >= LEAST_HEIGHT)
    ignore = np.concatenate([source.ignore, np.delete(source.people, tall, axis=0)])
    source = replace(source, max_aspect=augmentation.max_aspect)
    people, full = source.people[tall], np.array(source.pixels.shape[1::-1])
    focus = rng.integers(len(people)) if len(people) else None
    if focus is None:
        zoom = min((SIZE.prod() / full.prod()) ** 0.5 * np.exp(rng.uniform(-0.3, 0.7)), 2)
        scales = zoom * np.exp(rng.uniform(-0.3, 0.3, 2))
    else:
        height = heights[tall[focus]]
        wanted = np.exp(rng.uniform(*np.log(augmentation.heights)))
        zoom = min(wanted, max(1.2 * height, min(2 * height, 72))) / height
        squash = rng.uniform(0.65, 1) if rng.random() < augmentation.squashed else 1
        scales = zoom * np.array([np.exp(rng.normal(0, 0.07)) / squash**0.5, squash**0.5])
    angle = np.radians(rng.uniform(-1, 1) * augmentation.lean) * (
        rng.random() < augmentation.leaning
    )

    people, ignore = (turned(boxes * np.tile(scales, 2), angle) for boxes in (people, ignore))
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * full * scales @ rotation(angle).T
    sides = np.sort(corners, axis=0)[1:3]  # as a rule, little of this lies outside the picture
    bounds = np.concatenate([sides[0], np.maximum(sides[1], sides[0] + 1)])
    crop = _crop(bounds, None if focus is None else people[focus], source, augmentation, rng)
    pixels = render(Image.fromarray(source.pixels), scales, angle, crop, rng)
    shift = np.tile(crop[:2], 2)
    sample = replace(source, pixels=pixels, people=people - shift, ignore=ignore - shift)
    size = np.tile(crop[2:] - crop[:2], 2)
    sample = with_visible(sample, sample.people.clip(0, size))
    shown = sample.ignore.clip(0, size)
    sample = replace(sample, ignore=shown[(shown[:, 2:] > shown[:, :2]).all(axis=1)])
    return _mirrored(sample) if rng.random() < 0.5 else sample


def with_visible(sample: Sample, visible: np.ndarray) -> Sample:
    """Shrink each person to a visible part; too little of one becomes an ignore region."""
    whole, shown = sample.people[:, 2:] - sample.people[:, :2], visible[:, 2:] - visible[:, :2]
    counts = (
        (shown[:, ::-1] >= LEAST_SHOWN * whole[:, ::-1]).all(axis=1)
        & (visible[:, 1] - sample.people[:, 1] <= MAX_SCALPED * whole[:, 1])
        & (shown[:, 0] <= sample.max_aspect * shown[:, 1])
    )
    return replace(
        sample, people=visible[counts], ignore=np.concatenate([sample.ignore, visible[~counts]])
    )


def _crop(
    bounds: np.ndarray,
    person: np.ndarray | None,
    source: Sample,
    augmentation: Augmentation,
    rng: np.random.Generator,
) -> np.ndarray:
    """Choose the whole pixels of the turned picture to keep."""
    if person is None:
        size = np.minimum(SIZE, bounds[2:] - bounds[:2])
        corner = bounds[:2] + rng.random(2) * (bounds[2:] - bounds[:2] - size)
        crop = np.concatenate([corner, corner + size])
    else:
        bounds = np.concatenate([np.minimum(bounds, person)[:2], np.maximum(bounds, person)[2:]])
        extent = person[2:] - person[:2]
        most = np.minimum(SIZE, extent[1] * np.array([3.5, 2])) if source.has_bystanders else SIZE
        size = np.minimum(np.maximum(most, extent), bounds[2:] - bounds[:2])
        corner = person[:2] - rng.random(2) * (size - extent)
        corner = np.clip(corner, bounds[:2], bounds[2:] - size)
        crop = np.concatenate([corner, corner + size])
        if rng.random() < augmentation.cut:
            crop[3] = person[1] + rng.uniform(0.42, 0.9) * extent[1]
        if rng.random() < augmentation.cut / 4:
            crop[2] = person[0] + rng.uniform(0.5, 1) * extent[0]
        if rng.random() < augmentation.cut / 6:
            crop[1] = person[1] + rng.uniform(-0.05, 0.08) * extent[1]
    crop = np.rint(crop)
    return np.concatenate([crop[:2], np.maximum(crop[2:], crop[:2] + 1)])


def render(
    source: Image.Image,
    scales: np.ndarray,
    angle: float,
    crop: np.ndarray,
    rng: np.random.Generator,
    reducing_gap: float | None = None,
) -> np.ndarray:
    """Resize what the crop needs, with no aliasing, and then turn it. The gap is Pillow's."""
    back, full = rotation(-angle), np.array(source.size) * scales
    needed = crop[[[0, 1], [0, 3], [2, 1], [2, 3]]] @ back.T
    start = np.clip(np.floor(needed.min(axis=0)), 0, np.maximum(full - 1, 0))
    stop = np.clip(np.ceil(needed.max(axis=0)), np.minimum(start + 1, full), full)
    region = np.concatenate([start / scales, np.minimum(stop / scales, source.size)])
    size = tuple((crop[2:] - crop[:2]).astype(int))
    between = tuple(np.maximum(np.rint(stop - start), 1).astype(int)) if angle else size
    picture = source.resize(between, Image.Resampling.BILINEAR, tuple(region), reducing_gap)
    picture = picture.convert("RGB")
    if angle:
        matrix = np.column_stack([back, back @ crop[:2] - start]).ravel().tolist()
        fill = (int(rng.integers(256)),) * 3
        picture = picture.transform(
            size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=fill
        )
    return np.array(picture)


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def turned(boxes: np.ndarray, angle: float) -> np.ndarray:
    """Turn boxes about the origin, taking a person for the ellipse in one."""
    matrix = rotation(angle)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix.T
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ matrix.T**2)
    return np.hstack([centres - halves, centres + halves])


def _mirrored(sample: Sample) -> Sample:
    width = sample.pixels.shape[1]
    people, ignore = (
        boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
        for boxes in (sample.people, sample.ignore)
    )
    pixels = np.array(Image.fromarray(sample.pixels).transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    return replace(sample, pixels=pixels, people=people, ignore=ignore)
