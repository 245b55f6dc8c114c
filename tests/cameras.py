"""The cameras on loopback. A test file that imports them is skipped where PyAV is missing."""

import pytest

pytest.importorskip("av")

from bench.loopback.cameras import KINDS, Camera, Clip, numbered_clip

__all__ = ["KINDS", "Camera", "Clip", "numbered_clip"]
