"""How the fields of a model file of each released format version become those of the next."""

from collections.abc import Callable
from typing import Any

Values = dict[str, Any]
"""A model's settings and arrays, by dotted name."""

MIGRATIONS: dict[int, Callable[[str, Values], Values]] = {}
"""By the version that each starts from. A migration is given the model's method too."""
