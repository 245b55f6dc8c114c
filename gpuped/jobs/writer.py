"""Pass a job's steps through its follower, write and draw them, and save the position."""

import logging
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from gpuped.errors import InputError
from gpuped.io.formats import Record
from gpuped.io.targets import Rights
from gpuped.io.text import printable
from gpuped.jobs.checkpoint import Checkpoint, Entry
from gpuped.jobs.films import join_parts, parts
from gpuped.jobs.follower import Follower
from gpuped.jobs.outputs import Outputs
from gpuped.jobs.painter import Painter
from gpuped.jobs.results import Mark, append, at_end, drop_torn_line
from gpuped.jobs.tasks import Step

SAVE_EVERY = 1.0  # seconds; the most work that a kill can make `--resume` repeat

_log = logging.getLogger("gpuped")


@dataclass
class _Open:
    """A source that is being written."""

    mark: Mark  # in its own file, if it has one
    painter: Painter | None
    until: float = 0.0


@dataclass
class Writer:
    """A context manager that saves the position however the job ends."""

    layout: Outputs
    checkpoint: Checkpoint
    rights: Rights
    follower: Follower
    records: int = 0  # written by this run
    dropped: dict[int, int] = field(default_factory=dict)  # frames, by live camera
    _open: dict[int, _Open] = field(default_factory=dict)
    _saved_at: float = 0.0
    _saved_issued: int = 0
    _is_torn: bool = False  # a step is only partly written, so the last saved position must stand

    def __enter__(self) -> "Writer":
        layout, checkpoint, output = self.layout, self.checkpoint, self.layout.job.output
        self._save()  # first, so that no earlier job's position can outlive its results
        checkpoint.claim(layout.shared_targets())
        if not layout.in_folder:
            if layout.job.live and output and checkpoint.mark.file:
                drop_torn_line(output)
                checkpoint.mark = at_end(output)
            checkpoint.mark = append(checkpoint.mark, output, "", layout.format)
            self._save()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        layout = self.layout
        # On a full disk the position saved before still holds.
        with suppress(*([OSError] if failure else [])), ExitStack() as stack:
            if layout.drafts and not (failure and self.checkpoint.is_kept):
                stack.callback(shutil.rmtree, layout.drafts, ignore_errors=True)
            stack.callback(self.follower.close)
            for state in self._open.values():
                if state.painter:
                    stack.enter_context(closing(state.painter))
            if not self._is_torn:
                self._stop_streams()
                self._save()
            if layout.job.output is None:
                sys.stdout.write(layout.format.footer)

    def write(self, step: Step) -> None:
        """Write a step's results, and move the position past them."""
        self._is_torn = True
        index, follower = step.source, self.follower
        source = self.layout.sources[index]
        state = self._open.get(index) or self._begin(index)
        entry = self.checkpoint.update(index)
        records = _numbered(step.records, entry.first_frame)
        entry.written += len(records)
        state.until = step.until or state.until
        if step.picture is not None:
            follower.see(source, step.picture)
        records = follower.take(source, records) if records else []
        if step.is_outage:
            records = records + follower.pause(source)
        if step.ends_source:
            records = records + follower.end(source, state.until)
        self._put(index, records, step)
        self._note_problem(entry, step.problem)
        if step.dropped:
            self.dropped[index] = step.dropped
        if step.segment_frames is not None:
            if state.painter:
                state.painter.end_segment(entry.segment)
            entry.segment, entry.written = entry.segment + 1, 0
            entry.first_frame += step.segment_frames
        if step.ends_source:
            self._finish(index, entry)
        self._is_torn = False
        if time.monotonic() - self._saved_at >= SAVE_EVERY:
            self._save()

    def _begin(self, index: int) -> _Open:
        layout, checkpoint = self.layout, self.checkpoint
        source, is_resumed = layout.sources[index], checkpoint.entry(index) is not None
        targets = layout.targets(index)
        for target in targets:  # again, as someone may have made it since the job began
            self.rights.check(target)
        checkpoint.claim(targets)
        if not is_resumed:
            self.follower.begin(source)
        path = layout.drawn_path(index) if source.is_stream else layout.draft_path(index)
        is_painted = path and not layout.workers_draw(index)
        painter = Painter(layout.job, source, path, self.follower) if path and is_painted else None
        self._open[index] = _Open(checkpoint.mark if is_resumed else Mark(), painter)
        return self._open[index]

    def _put(self, index: int, records: list[Record], step: Step) -> None:
        """Write and draw the records that the follower has let go."""
        state, entry = self._open[index], self.checkpoint.update(index)
        if self.layout.job.live and self.follower.issued > self._saved_issued:
            self._save(durably=False)  # first, or after a kill they would be given again
        if records and not self.follower.files:
            self._write_records(index, records, entry)
        entry.records += len(records)
        entry.people += sum([len(record.found.confidence) for record in records])
        self.records += len(records)
        self.follower.flush()
        if state.painter:
            try:
                state.painter.paint(records, step.frames, entry.segment)
            except InputError as error:
                self._note_problem(entry, str(error))

    def _write_records(self, index: int, records: list[Record], entry: Entry) -> None:
        layout, checkpoint, form = self.layout, self.checkpoint, self.layout.format
        state, name = self._open[index], layout.sources[index].shown
        if layout.format_name == "csv" and not layout.job.output and sys.stdout.isatty():
            name = printable(name)  # the other formats escape what a terminal would obey
        ids = layout.image_ids(index, records, checkpoint.next_id)
        if isinstance(ids[-1], int):
            checkpoint.next_id = max(checkpoint.next_id, ids[-1] + 1)
        if layout.has_file_for_each_frame(index):
            if not entry.records:
                layout.clear_frames(index)
            for record, image_id in zip(records, ids, strict=True):
                text = form.text(record, name, image_id, True)
                append(Mark(), layout.result_path(index, record.frame), text, form)
            return
        path, mark = layout.result_path(index), state.mark if layout.in_folder else checkpoint.mark
        if path and layout.job.live:
            mark = at_end(path)  # it may have been rotated away
        text = form.texts(records, name, ids, mark.length <= len(form.header))
        state.mark = checkpoint.mark = append(mark, path, text, form)
        entry.end = checkpoint.mark.length

    def _note_problem(self, entry: Entry, problem: str | None) -> None:
        if problem and not entry.problem:
            entry.problem = problem
            _log.error(problem)

    def _finish(self, index: int, entry: Entry) -> None:
        layout, state = self.layout, self._open.pop(index)
        if state.painter:
            state.painter.close()
        draft, drawn = layout.draft_path(index), layout.drawn_path(index)
        if draft and drawn:
            if entry.is_video:
                join_parts(draft, entry.segment, state.until)
            if draft.exists() and entry.records:
                drawn.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(draft, drawn)
        entry.is_finished = True
        self.checkpoint.seal(layout.targets(index))
        if draft and entry.is_video:
            self._save()  # first, or a resumed job would look for the parts
            for part in parts(draft, entry.segment):
                part.unlink()

    def _stop_streams(self) -> None:
        """A stream cannot be resumed, so whatever the follower holds of it is written now."""
        for index, state in self._open.items():
            if (source := self.layout.sources[index]).is_stream:
                self._put(index, self.follower.end(source, state.until), Step(index))

    def _save(self, durably: bool = True) -> None:
        if not any(state.painter and state.painter.has_open_part for state in self._open.values()):
            self._saved_issued = self.follower.issued
            if self.checkpoint.is_kept:
                self.checkpoint.save(self.follower.save(), durably)
            if durably:
                self._saved_at = time.monotonic()


def _numbered(records: Sequence[Record], first_frame: int) -> list[Record]:
    """Count frames from the video's start instead of the segment's."""
    if not first_frame:
        return list(records)
    return [
        Record(width, height, found, first_frame + (frame or 0), time, appearance)
        for width, height, found, frame, time, appearance in records
    ]
