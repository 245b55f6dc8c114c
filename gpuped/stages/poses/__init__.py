"""Poses: the response of a whole body at each cell, and the boxes and part centres it implies."""

from dataclasses import dataclass

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.stages.distance_transform import transform_maps
from gpuped.stages.planes import Planes
from gpuped.stages.poses import cpu, cuda
from gpuped.stages.poses.body import SCORE_ONE, Body
from gpuped.stages.rows import Rows

__all__ = ["SCORE_ONE", "Body", "Response", "find_peaks", "respond"]


@dataclass(frozen=True)
class Response:
    """The score of the best pose with its root at each cell."""

    planes: Planes
    maps: Array  # (cells, CHANNELS) int8
    totals: Array  # (cells,) int32
    argmax: Array  # (limbs · cells,) int32: where a limb that rests at each cell settles


def respond(planes: Planes, maps: Array, scores: Array, body: Body) -> Response:
    """Add to the root's `scores` the distance transform of each limb's, read where it rests."""
    device = device_of(scores)
    shapes = np.tile(planes.shapes, (body.parts - 1, 1))
    limbs = transform_maps(scores.reshape(-1), shapes, body.stiffness.repeat(len(planes), axis=0))
    totals = device.empty(planes.cells, np.int32)
    (cuda if device.is_gpu else cpu).respond(planes, body, scores, limbs, totals)
    return Response(planes, maps, totals, limbs.argmax)


def find_peaks(response: Response, body: Body, min_score: int, found: Rows) -> None:
    """Append a candidate for each cell that beats its 8 neighbours; the first of equals wins."""
    twin = cuda if found.device.is_gpu else cpu
    arrays = response.maps, response.totals, response.argmax
    twin.find_peaks(response.planes, body, *arrays, max(min_score, body.floor), found)
