"""A site to try, whose cameras are two bundled clips."""

import os
import shutil
from pathlib import Path

from gpuped.samples import clip_paths

_FILE = """\
# The page changes this file as you draw.
output: counts/
snapshots: 10min
cameras:
  street:
    source: street.mp4
    lines:
      lamp post: [480, 170, 480, 460]
    ignore:
      far lawn: [0, 40, 300, 40, 300, 130, 0, 130]
  corner:
    source: corner.mp4
    zones:
      junction: {points: [150, 130, 370, 110, 420, 290, 150, 290], max_occupancy: 3, max_dwell: 5s}
"""


def write_demo(folder: Path) -> Path:
    """Return the site's file."""
    for clip in clip_paths():
        shutil.copy(clip, folder)
    path = folder / "site.yaml"
    token = "token: ${GPUPED_TOKEN}\n" if "GPUPED_TOKEN" in os.environ else ""
    path.write_text(_FILE + token, "utf-8")
    return path
