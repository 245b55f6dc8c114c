"""Two frames and two clips of a street, for the demos and the examples. NOTICE.md credits them."""

from pathlib import Path

CREDIT = "PETS 2009 footage, copyright University of Reading"


def sample_paths() -> list[Path]:
    """Return the bundled 768×576 JPEG files."""
    return sorted(Path(__file__).parent.glob("*.jpg"))


def clip_paths() -> list[Path]:
    """Return the bundled MP4 files, of 15 seconds each."""
    return sorted(Path(__file__).parent.glob("*.mp4"))
