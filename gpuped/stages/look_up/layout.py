"""What a look-up notes about a box, and what it reports."""

# A site is one int32 row: a box's plane, or NO_PLANE, and the cells that its root may take. The
# bounds are inclusive.
PLANE, TOP, BOTTOM, LEFT, RIGHT = range(5)
SITE_COLUMNS = 5
NO_PLANE = -1
EVIDENCE_COLUMNS = 7  # a score, and three (x, y) pairs
