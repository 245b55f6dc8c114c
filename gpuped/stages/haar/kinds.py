"""The basic Haar set, as weights on the corners of an integral image.

A feature is a grid of equal rectangles. Its corner weights are the product of one stencil down
and one across: the differences of its rectangles' weights.
"""

_WHOLE = (-1, 1, 0, 0)  # rectangles weigh 1
_RISE = (1, -2, 1, 0)  # −1, 1
_FALL = (-1, 2, -1, 0)  # 1, −1
_LINE = (1, -3, 3, -1)  # −1, 2, −1

KINDS = {
    "sum": (_WHOLE, _WHOLE),
    "edge-x": (_WHOLE, _RISE),
    "edge-y": (_RISE, _WHOLE),
    "line-x": (_WHOLE, _LINE),
    "line-y": (_LINE, _WHOLE),
    "four": (_FALL, _RISE),
}
SUM = 0
STENCILS = tuple(KINDS.values())
GRIDS = tuple((3 - down.count(0), 3 - across.count(0)) for down, across in STENCILS)
"""How many rectangles each kind has, down and across."""
