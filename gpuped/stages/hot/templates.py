"""The eight templates, and the order of the channels that count them."""

# Each template is a pixel P and two of its neighbours, here as (dy, dx, dy, dx). The set is its
# own mirror image.
TEMPLATES = (
    (0, -1, 0, 1),  # ─
    (-1, 0, 1, 0),  # │
    (-1, -1, 1, 1),  # ╲
    (-1, 1, 1, -1),  # ╱
    (0, -1, -1, 0),  # ┘
    (-1, 0, 0, 1),  # └
    (0, 1, 1, 0),  # ┌
    (1, 0, 0, -1),  # ┐
)
TEMPLATE_COUNT = len(TEMPLATES)
FORMULA_COUNT = 4
BINS = FORMULA_COUNT * TEMPLATE_COUNT

# After the bins come a cell's mean brightness and mean gradient magnitude, for Haar features.
BRIGHTNESS, CONTRAST, CHANNELS = range(BINS, BINS + 3)
MARGIN = 2  # pixels: a template's neighbours, and then theirs for the gradient
MAX_BLOCK = 127  # pixels along a side; a column's count then fits seven bits

CONSTANTS = {name: value for name, value in globals().items() if name.isupper()}
"""The constants above, for kernels."""
