"""Defaults that the library and the command share. Importing this module costs nothing."""

DEFAULT_MODEL = "conv-hot"
DEFAULT_MIN_HEIGHT = 64  # pixels
DEFAULT_INTERVAL = "1min"  # of a count's totals
DEFAULT_DECODER = "cpu"
DEFAULT_TIMEOUT = 15.0  # seconds that a stream may stay silent
