"""Where a job's results go, and the checks that they will harm nothing there."""

import hashlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuped.errors import InputError
from gpuped.io.formats import FORMAT_OF_SUFFIX, FORMATS, Format, Record, Table
from gpuped.io.sources import Source
from gpuped.io.targets import Rights
from gpuped.jobs.job import Job
from gpuped.jobs.naming import coco_ids, free_ids, free_stems, output_stems

if TYPE_CHECKING:
    from gpuped.jobs.checkpoint import Entry

LIVE_FORMATS = ("jsonl", "csv", "table")  # those that say when a frame was seen
_DRAWN_AS_JPEG = (".avif", ".heic", ".heif", ".jfif", ".jpe", ".mpo", ".webp")


class Outputs:
    """Sources are given by their index in the job's list."""

    def __init__(self, job: Job, sources: Sequence[Source], is_tracked: bool) -> None:
        self.job, self.sources = job, sources
        self.is_tracked = is_tracked
        self.format_name = name = _format_name(job)
        self.videos = sum(source.is_video for source in sources)
        form = FORMATS.get(name) or Table.fitting([s.shown for s in sources], self.videos > 0)
        self.format: Format = form.having(ids=is_tracked, clock=job.live)
        self.in_folder = self._needs_folder()
        named = job.draw or self.in_folder
        self.stems = output_stems(sources) if named else [""] * len(sources)
        if job.live:  # each run draws new files
            self.stems = [f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}" for stem in self.stems]
        if job.annotations and (name != "coco" or self.videos):
            raise InputError("--annotations gives ids to images, for --format coco")
        numbered = name == "coco" and not self.videos
        places = list(range(1, len(sources) + 1))
        self.ids: list[Any] = coco_ids(sources, job.annotations) if numbered else places
        self._numbers_records = name == "coco" and self.videos > 0 and len(sources) > 1
        self.drafts = job.draw and job.draw / f".gpuped-drafts-{self._job_name(job.draw)}"

    def keep_names(self, earlier: Mapping[int, "Entry"], gone: Sequence["Entry"]) -> None:
        """Give sources the stems and ids that earlier runs did, and new ones no name in use."""
        known = [*earlier.values(), *gone]
        videos = self.videos + sum(entry.is_video for entry in gone)
        if self.format_name == "mot" and gone and videos and not self.in_folder:
            raise InputError("mot results are one file for each video; give --output FOLDER")
        self._numbers_records |= self.format_name == "coco" and videos > 0 and bool(gone)
        new = [index for index in range(len(self.sources)) if index not in earlier]
        stems = [(self.sources[index].is_video, self.stems[index]) for index in new]
        stems = free_stems(stems, [(entry.is_video, entry.stem) for entry in known])
        ids = [self.ids[index] for index in new]
        ids = ids if self.job.annotations else free_ids(ids, [entry.image_id for entry in known])
        for index, (_, stem), image_id in zip(new, stems, ids, strict=True):
            self.stems[index], self.ids[index] = stem, image_id
        for index, entry in earlier.items():
            self.stems[index], self.ids[index] = entry.stem, entry.image_id

    def image_ids(self, index: int, records: Sequence[Record], next_id: int) -> Sequence[Any]:
        """Return the numbers of a source's records in COCO and MOT results."""
        if self._numbers_records:
            return range(next_id, next_id + len(records))
        return [self.ids[index] if r.frame is None else r.frame + 1 for r in records]

    def has_file_for_each_frame(self, index: int) -> bool:
        return self.format_name == "yolo" and self.sources[index].is_video

    def result_path(self, index: int, frame: int | None = None) -> Path | None:
        """Return the file for a record, or with no `frame` for a whole source. None is stdout."""
        if self.job.output is None or not self.in_folder:
            return self.job.output
        if self.has_file_for_each_frame(index):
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

    def draft_path(self, index: int) -> Path | None:
        """Return where a file is drawn, until the writer puts it in its place."""
        drawn = self.drawn_path(index)
        if not (drawn and self.drafts) or self.sources[index].is_stream:
            return None
        return self.drafts / f"{_digest(self.stems[index])}{drawn.suffix}"

    def workers_draw(self, index: int) -> bool:
        """Return whether a source can be drawn where it is searched, with no wait for order."""
        return not (self.is_tracked or self.sources[index].is_stream)

    def targets(self, index: int) -> list[Path]:
        """Return what is written for one source alone."""
        has_results = self.in_folder and not self.sources[index].problem
        results = self.result_path(index) if has_results else None
        return [path for path in (results, self.drawn_path(index)) if path]

    def shared_targets(self) -> list[Path]:
        """Return what is written for all sources together."""
        return [self.job.output] if self.job.output and not self.in_folder else []

    def check(self, rights: Rights, indices: Iterable[int]) -> list[Path]:
        """Refuse whatever may not be written for these sources; return what will be replaced."""
        output = self.job.output
        is_right_kind = output and (output.is_dir() if self.in_folder else output.is_file())
        if output and output.exists() and not is_right_kind:
            raise InputError(f"--output {output} is not a {'folder' if self.in_folder else 'file'}")
        targets = [*self.shared_targets(), *(path for i in indices for path in self.targets(i))]
        if output in targets[1:] and output in self.shared_targets():
            raise InputError(f"--output {output} is also where a drawing would go")
        existing = [target for target in targets if os.path.lexists(target)]
        for target in existing:
            rights.check(target)
        return existing

    def make_folders(self, keep_drafts: bool) -> None:
        """Create the output, so that it can be locked, and the folder for drawings."""
        output, draw = self.job.output, self.job.draw
        if draw:
            draw.mkdir(parents=True, exist_ok=True)
        if self.drafts and not keep_drafts:
            shutil.rmtree(self.drafts, ignore_errors=True)
        if output:
            (output if self.in_folder else output.parent).mkdir(parents=True, exist_ok=True)
            if not output.exists():
                output.touch()

    def clear_frames(self, index: int) -> None:
        """Remove a video's file for each frame, as its new results may be for other frames."""
        if folder := self.result_path(index):
            for stale in folder.glob(f"{'[0-9]' * 6}*.txt"):
                stale.unlink()

    def _job_name(self, draw: Path) -> str:
        """Jobs may share a folder of drawings, and one that is resumed must find its drafts."""
        output = self.job.output
        return _digest(os.path.relpath(output, draw)) if output else secrets.token_hex(8)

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
    if job.live and name not in LIVE_FORMATS:
        raise InputError(f"{name} results hold no clock time; with --live, use jsonl or csv")
    return name


def _digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
