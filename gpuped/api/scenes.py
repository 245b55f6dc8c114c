"""The places that users ask a detector to ignore."""

from dataclasses import replace
from itertools import chain

from gpuped.detectors.model import Model
from gpuped.detectors.scene import Polygon, Scene
from gpuped.errors import InputError
from gpuped.io.shapes import Shapes, read_shapes

Places = Shapes
"""A polygon or several: each "X,Y,X,Y,X,Y", a list of (x, y) corners, or a LabelMe file."""


def limited(model: Model, ignore: Places = (), scene: bool = True) -> Model:
    """Return the model with more places to ignore, and without its own scene unless `scene`."""
    own = model.scene if scene else None
    polygons = read_polygons(ignore)
    return replace(model, scene=(own or Scene()).ignoring(polygons) if polygons else own)


def read_polygons(ignore: Places, places: Shapes = None) -> tuple[Polygon, ...]:
    """Return the polygons to ignore, with those that the LabelMe files of `places` label so."""
    if isinstance(ignore, tuple) and ignore and all(isinstance(one, Polygon) for one in ignore):
        return ignore
    shapes, drawn = read_shapes(ignore, "polygon"), read_shapes(places, None)
    for zone in drawn:
        if zone.kind == "zone" and any(zone.points == shape.points for shape in shapes):
            raise InputError(
                f"the zone {zone.name!r} would be both counted and ignored; "
                'start the labels of the shapes to ignore with "ignore"'
            )
    shapes += [shape for shape in drawn if shape.kind == "polygon"]
    return tuple(dict.fromkeys(Polygon(tuple(chain(*one.points)), one.size) for one in shapes))
