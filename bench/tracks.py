"""Figures of tracks against labels. Nothing here uses gpuped's own counting.

Tracks are (N, 6) rows of frame (from 0), identity, and four corners.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from gpuped.evaluation.matching import iou

Box = tuple[float, float, float, float]


def read_labels(path: Path) -> np.ndarray:
    """Read a MOT file of people."""
    rows = np.loadtxt(path, delimiter=",", ndmin=2)[:, :6] - (1, 0, 1, 1, 0, 0)
    rows[:, 4:] += rows[:, 2:4]
    return rows


def as_tracks(frames: Iterable[tuple[int, Any]]) -> np.ndarray:
    """Take frame numbers, each with anything that has `xyxy` and `tracker_id`."""
    rows = [np.c_[np.full(len(one), frame), one.tracker_id, one.xyxy] for frame, one in frames]
    tracks = np.vstack(rows)
    return tracks[tracks[:, 1] >= 0]


def overlaps(truth: np.ndarray, tracks: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """Return for each frame the true identities, the tracked ones, and their boxes' IoUs."""
    frames = np.union1d(truth[:, 0], tracks[:, 0])
    pairs = ((truth[truth[:, 0] == frame], tracks[tracks[:, 0] == frame]) for frame in frames)
    return [
        (a[:, 1].astype(int), b[:, 1].astype(int), iou(a[:, None, 2:], b[:, 2:])) for a, b in pairs
    ]


def idf1(truth: np.ndarray, tracks: np.ndarray) -> float:
    """Return the F1 of boxes at IoU 0.5, once each person has one track (Ristani et al., 2016)."""
    shared = np.zeros((int(truth[:, 1].max()) + 1, int(tracks[:, 1].max(initial=0)) + 1))
    for people, identities, ious in overlaps(truth, tracks):
        shared[np.ix_(people, identities)] += ious >= 0.5
    return (
        2 * shared[linear_sum_assignment(shared, maximize=True)].sum() / (len(truth) + len(tracks))
    )


def crossings(tracks: np.ndarray, line: Sequence[float], margin: float = 0) -> tuple[int, int]:
    """Count the steps of feet over a line that spans the frame: `in`, and `out`.

    Boxes within `margin` body heights of it are left out, so that dithering counts once.
    """
    identities, feet, heights = _walks(tracks)
    start, (run, rise) = np.array(line[:2]), np.subtract(line[2:], line[:2])
    beyond = (feet - start) @ (rise, -run) / np.hypot(run, rise) / heights
    is_kept = _is_clear(identities, beyond, margin)
    moves = np.diff((beyond[is_kept] > 0).astype(int))[np.diff(identities[is_kept]) == 0]
    return int((moves > 0).sum()), int((moves < 0).sum())


def visits(tracks: np.ndarray, zone: Box, margin: float = 0) -> tuple[int, int]:
    """Return the number of visits of feet to a rectangle, as above, and of boxes in it."""
    identities, feet, heights = _walks(tracks)
    depth = np.minimum(feet - zone[:2], zone[2:] - feet).min(axis=1) / heights
    is_kept = _is_clear(identities, depth, margin)
    is_inside = depth[is_kept] >= 0
    stays = is_inside[1:] & is_inside[:-1] & (np.diff(identities[is_kept]) == 0)
    return int(is_inside.sum() - stays.sum()), int((depth >= 0).sum())


def _is_clear(identities: np.ndarray, distances: np.ndarray, margin: float) -> np.ndarray:
    """A person's first and last boxes always count."""
    changes = np.diff(identities, prepend=-1, append=-1) != 0
    return (abs(distances) >= margin) | changes[1:] | changes[:-1]


def _walks(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the identities, feet and heights, person by person and in order of time."""
    rows = tracks[np.lexsort((tracks[:, 0], tracks[:, 1]))]
    feet = np.column_stack([(rows[:, 2] + rows[:, 4]) / 2, rows[:, 5]])
    return rows[:, 1], feet, rows[:, 5] - rows[:, 3]
