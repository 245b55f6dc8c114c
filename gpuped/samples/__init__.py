"""Two frames of a street scene, for the demo and the examples. NOTICE.md credits them."""

from pathlib import Path

CREDIT = "PETS 2009 footage, copyright University of Reading"


def sample_paths() -> list[Path]:
    """Return the bundled 768×576 JPEG files."""
    return sorted(Path(__file__).parent.glob("*.jpg"))
