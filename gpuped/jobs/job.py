"""What a detection job is asked to do."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuped.defaults import DEFAULT_MODEL, DEFAULT_TIMEOUT
from gpuped.detectors import model_path
from gpuped.detectors.scene import Polygon
from gpuped.errors import InputError
from gpuped.io.video import check_timing


@dataclass(frozen=True, kw_only=True)
class Job:
    """The options of `gpuped detect`, which docs/command.md describes."""

    model: str = DEFAULT_MODEL
    devices: tuple[str, ...] = ("auto",)
    min_height: float | None = None
    max_height: float | None = None
    threshold: float | None = None
    ignore: tuple[Polygon, ...] = ()
    scene: bool = True
    full_search: bool = False
    fps: float | None = None
    frame_rate: float | None = None
    live: bool = False
    timeout: float = DEFAULT_TIMEOUT
    output: Path | None = None  # None is stdout
    format: str | None = None
    annotations: Path | None = None
    draw: Path | None = None
    overwrite: bool = False
    resume: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        check_timing(self.fps, self.timeout, self.frame_rate)
        if self.resume and self.output is None:
            raise InputError("--resume needs the --output of the job to complete")
        if self.resume and self.overwrite:
            raise InputError("give --resume or --overwrite, not both")
        if self.scheduler and len(self.devices) > 1:
            raise InputError("with --scheduler, each worker has one device; give only one")

    @property
    def search(self) -> dict[str, Any]:
        """The options of `Detector.detect`."""
        return {name: getattr(self, name) for name in ("min_height", "max_height", "threshold")}


def model_digest(model: str) -> str:
    """Return what identifies a model, whatever its file is called."""
    return hashlib.sha256(model_path(model).read_bytes()).hexdigest()
