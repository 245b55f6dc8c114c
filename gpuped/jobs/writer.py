"""Take a job's steps in order: write their records, finish drawn videos, save the position."""

import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuped.io.containers import is_url
from gpuped.io.text import printable
from gpuped.jobs.checkpoint import Checkpoint, Position
from gpuped.jobs.outputs import Outputs, part_path, parts_folder
from gpuped.jobs.results import Mark, append
from gpuped.jobs.tasks import Step

SAVE_EVERY = 1.0  # seconds; the most work that a kill can make `--resume` repeat


@dataclass
class Writer:
    """A context manager that saves the position however the job ends."""

    layout: Outputs
    checkpoint: Checkpoint | None
    position: Position
    _saved_at: float = 0.0

    def __enter__(self) -> "Writer":
        self._save()  # first, so that no earlier job's position can outlive its results
        mark, layout = self.position.mark, self.layout
        if not layout.in_folder:
            mark = append(mark, layout.job.output, "", layout.format)
            self.position = replace(self.position, mark=mark)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # On a full disk the position saved before still holds.
        with suppress(*([OSError] if failure else [])):
            self._save()
            if self.layout.job.output is None:
                sys.stdout.write(self.layout.format.footer)
        if failure and not self.checkpoint:  # nothing will come back for them
            for index in range(self.position.source, len(self.layout.sources)):
                if drawn := self._drawn_in_parts(index):
                    shutil.rmtree(parts_folder(drawn), ignore_errors=True)

    def write(self, step: Step) -> None:
        """Write a step's results, and move the position past them."""
        at = self.position
        at = replace(
            at,
            mark=self._write_records(step),
            written=at.written + len(step.records),
            records=at.records + len(step.records),
            people=at.people + sum(len(record.found) for record in step.records),
        )
        if step.problem and not (at.problems and at.problems[-1][0] == step.index):
            at = replace(at, problems=(*at.problems, (step.index, step.problem)))
        drawn = self._drawn_in_parts(step.index) if step.ends_source else None
        if drawn:
            _join(drawn, at.segment + 1, step.until)
        if step.ends_source:
            at = replace(at, source=step.index + 1, segment=0, first_frame=0, written=0)
        elif step.segment_frames is not None:
            first_frame = at.first_frame + step.segment_frames
            at = replace(at, segment=at.segment + 1, first_frame=first_frame, written=0)
        self.position = at
        if drawn or time.monotonic() - self._saved_at >= SAVE_EVERY:
            self._save()
        if drawn:  # only now, or a resumed job would look for them
            shutil.rmtree(parts_folder(drawn), ignore_errors=True)

    def _write_records(self, step: Step) -> Mark:
        layout, at, form = self.layout, self.position, self.layout.format
        mark, name = at.mark, layout.sources[step.index].shown
        if layout.format_name == "csv" and not layout.job.output and sys.stdout.isatty():
            name = printable(name)  # the other formats escape what a terminal would obey
        for serial, record in enumerate(step.records, at.records):
            if record.frame is not None:
                record = record._replace(frame=at.first_frame + record.frame)
            image_id = layout.image_id(step.index, record, serial)
            text = form.text(record, name, image_id, mark.length <= len(form.header))
            path = layout.result_path(step.index, record.frame)
            if path and record.frame == 0 and layout.format_name == "yolo":
                for stale in path.parent.glob("[0-9]*.txt"):  # of the job that this one overwrites
                    stale.unlink()
            mark = append(mark, path, text, form)
        return mark

    def _drawn_in_parts(self, index: int) -> Path | None:
        source = self.layout.sources[index]
        return (
            self.layout.drawn_path(index) if source.is_video and not is_url(source.name) else None
        )

    def _save(self) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.position)
        self._saved_at = time.monotonic()


def _join(drawn: Path, segments: int, until: float) -> None:
    from gpuped.io.encoding import join

    # A segment has no part if `fps` or damage left it no frame.
    parts = [part for number in range(segments) if (part := part_path(drawn, number)).exists()]
    if parts:
        whole = parts_folder(drawn) / "whole.mp4"  # where a kill leaves nothing behind for good
        join(parts, whole, until)
        whole.replace(drawn)
