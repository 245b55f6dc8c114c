"""Where a job's results go, and the checks that they will harm nothing there."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.formats import FORMAT_OF_SUFFIX, FORMATS, Format, Record, Table
from gpuped.io.sources import DRAWN_MARKER, Source
from gpuped.jobs.job import Job
from gpuped.jobs.naming import coco_ids, output_stems

_DRAWN_AS_JPEG = (".avif", ".heic", ".heif", ".jfif", ".jpe", ".mpo", ".webp")


class Outputs:
    """Sources are given by their index in the job's list."""

    def __init__(self, job: Job, sources: Sequence[Source]) -> None:
        self.job, self.sources = job, sources
        self.format_name = name = _format_name(job)
        self.videos = sum(source.is_video for source in sources)
        names = [source.shown for source in sources]
        self.format: Format = FORMATS.get(name) or Table.fitting(names, self.videos > 0)
        self.in_folder = self._needs_folder()
        named = job.draw or self.in_folder
        self.stems = output_stems(sources) if named else [""] * len(sources)
        if job.annotations and (name != "coco" or self.videos):
            raise InputError("--annotations gives ids to images, for --format coco")
        numbered = name == "coco" and not self.videos
        self.ids = coco_ids(sources, job.annotations) if numbered else range(1, len(sources) + 1)

    def image_id(self, index: int, record: Record, serial: int) -> int:
        """Return the number of the job's `serial`th record (from 0) in COCO and MOT results."""
        if self.format_name == "coco" and self.videos and len(self.sources) > 1:
            return serial + 1
        return self.ids[index] if record.frame is None else record.frame + 1

    def result_path(self, index: int, frame: int | None = None) -> Path | None:
        """Return the file for a record, or with no `frame` for a whole source. None is stdout."""
        if self.job.output is None or not self.in_folder:
            return self.job.output
        if self.format_name == "yolo" and self.sources[index].is_video:
            folder = self.job.output / f"{self.stems[index]}.frames"
            return folder if frame is None else folder / f"{frame:06}.txt"
        return self.job.output / f"{self.stems[index]}.txt"

    def drawn_path(self, index: int) -> Path | None:
        """Return the picture or video to draw for a source."""
        source = self.sources[index]
        if self.job.draw is None or source.problem:
            return None
        suffix = Path(source.name).suffix
        if source.is_video:
            suffix = ".mp4"
        elif suffix.lower() not in (".jpg", ".jpeg", ".png"):
            suffix = ".jpg" if suffix.lower() in _DRAWN_AS_JPEG else ".png"
        return self.job.draw / f"{self.stems[index]}{suffix}"

    def check(self, inputs: Sequence[Path], may_replace: bool) -> None:
        """Refuse to write over a source or another of the `inputs`, or unasked over anything."""
        output = self.job.output
        if (
            output
            and output.exists()
            and not (output.is_dir if self.in_folder else output.is_file)()
        ):
            raise InputError(f"--output {output} is not a {'folder' if self.in_folder else 'file'}")
        existing = [target for target in self._targets() if os.path.lexists(target)]
        if not existing:
            return
        names = [*map(str, inputs), *(source.name for source in self.sources if source.size)]
        taken = {_identity(name) for name in names} - {None}
        for target in existing:
            if _identity(target) in taken:
                raise InputError(f"{target} is an input, and is never replaced; write elsewhere")
        if not may_replace:
            resumable = output and not self.job.resume
            raise InputError(
                f"{existing[0]} exists; give --overwrite to replace it"
                + (", or --resume to complete its job" if resumable else "")
            )

    def make_folders(self) -> None:
        """Create the output folders, and keep drawings out of later searches of the sources."""
        output, draw = self.job.output, self.job.draw
        if output:
            (output if self.in_folder else output.parent).mkdir(parents=True, exist_ok=True)
        if draw:
            draw.mkdir(parents=True, exist_ok=True)
            roots = {Path(root).resolve() for root in {s.root for s in self.sources} if root}
            if roots & set(draw.resolve().parents) and not any(draw.iterdir()):
                (draw / DRAWN_MARKER).touch()

    def _targets(self) -> Iterator[Path]:
        if self.job.output and not self.in_folder:
            yield self.job.output
        for index, source in enumerate(self.sources):
            if self.in_folder and not source.problem and (path := self.result_path(index)):
                yield path
            if drawn := self.drawn_path(index):
                yield drawn

    def _needs_folder(self) -> bool:
        name, output = self.format_name, self.job.output
        several = len(self.sources) > 1
        if name == "mot" and 0 < self.videos < sum(not s.problem for s in self.sources):
            raise InputError("mot results describe videos, or one sequence of images, not both")
        if name not in ("mot", "yolo"):
            return False
        needed = (several or self.videos > 0) if name == "yolo" else self.videos > 1
        to_file = output is None or output.suffix.lower() == ".txt" or output.is_file()
        if needed and to_file:
            unit = "image or frame" if name == "yolo" else "video"
            raise InputError(f"{name} results are one file for each {unit}; give --output FOLDER")
        return (
            output is not None and not to_file and (needed or output.is_dir() or not output.suffix)
        )


def parts_folder(drawn: Path) -> Path:
    """Return the folder where a drawn video's segments wait to be joined."""
    return drawn.with_name(f".{drawn.name}.parts")


def part_path(drawn: Path, segment: int) -> Path:
    return parts_folder(drawn) / f"{segment}.nut"


def _format_name(job: Job) -> str:
    name = job.format
    if name is None and job.output:
        name = FORMAT_OF_SUFFIX.get(job.output.suffix.lower())
        if name is None:
            suffixes = ", ".join(FORMAT_OF_SUFFIX)
            raise InputError(f"give --format, or an output that ends in one of {suffixes}")
    name = name or ("table" if sys.stdout.isatty() else "jsonl")
    if name != "table" and name not in FORMATS:
        raise InputError(f"unknown format {name!r}; choose from table, {', '.join(FORMATS)}")
    return name


def _identity(name: str | Path) -> tuple[int, int] | None:
    """What a file is, however it is spelled or linked."""
    try:
        status = Path(name).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
