"""The table that drives one pass of the distance transform."""

import numpy as np

# A row is one map, as a pass sees it: LENGTH × LINES in C order, each line running down a column.
# The pass writes it transposed, so two passes cover both axes. A last row holds the totals.
LENGTH, LINES, STIFFNESS, FIRST_VALUE, FIRST_LINE = range(5)
PASS_COLUMNS = 5


def pass_table(shapes: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """Describe packed maps of (N, 2) `shapes`, with (N,) `stiffness` down their columns."""
    table = np.zeros((len(shapes) + 1, PASS_COLUMNS), np.int64)
    table[:-1, :STIFFNESS], table[:-1, STIFFNESS] = shapes, stiffness
    table[1:, FIRST_VALUE] = shapes.prod(axis=1).cumsum()
    table[1:, FIRST_LINE] = shapes[:, 1].cumsum()
    return table
