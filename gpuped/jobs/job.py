"""What a detection job is asked to do."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from gpuped.api.detector import Detector
from gpuped.api.scenes import limited
from gpuped.defaults import DEFAULT_MODEL
from gpuped.detectors import load_model, model_path
from gpuped.detectors.scene import Polygon
from gpuped.errors import InputError
from gpuped.io.nvdec import decoding_card
from gpuped.jobs.camera import Options


@dataclass(frozen=True, kw_only=True)
class Job(Options):
    """The options of `gpuped detect`, which docs/command.md describes."""

    model: str = DEFAULT_MODEL
    devices: tuple[str, ...] = ("auto",)
    ignore: tuple[Polygon, ...] = ()
    scene: bool = True
    full_search: bool = False
    output: Path | None = None  # None is stdout
    format: str | None = None
    annotations: Path | None = None
    draw: Path | None = None
    overwrite: bool = False
    resume: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resume and self.output is None:
            raise InputError("--resume needs the --output of the job to complete")
        if self.resume and self.overwrite:
            raise InputError("give --resume or --overwrite, not both")
        if self.scheduler and len(self.devices) > 1:
            raise InputError("with --scheduler, each worker has one device; give only one")

    def load_detectors(self) -> list[Detector]:
        """Check the options, and return the model on each device; on a cluster, here on the CPU."""
        model = limited(load_model(self.model), self.ignore, self.scene)
        Detector(model, "cpu").search(**self.search)
        devices = ("cpu",) if self.scheduler else self.devices
        detectors = [Detector(model, name, full_search=self.full_search) for name in devices]
        for detector in () if self.scheduler else detectors:
            decoding_card(self.decoder, detector.device)
        return detectors


def model_digest(model: str) -> str:
    """Return what identifies a model, whatever its file is called."""
    return hashlib.sha256(model_path(model).read_bytes()).hexdigest()
