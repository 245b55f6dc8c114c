"""The sink of `detect` and `track`: it writes and draws records, and saves the position."""

import logging
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuped.errors import InputError
from gpuped.io.drawing import Trails
from gpuped.io.formats import Record
from gpuped.io.targets import Rights
from gpuped.io.text import printable
from gpuped.jobs.annotator import Annotator
from gpuped.jobs.camera import Camera, Item, Sink, Update
from gpuped.jobs.checkpoint import Checkpoint, Entry
from gpuped.jobs.outputs import Outputs
from gpuped.jobs.results import Mark, append, at_end, drop_torn_line
from gpuped.jobs.tracking import Identities, Tracking
from gpuped.jobs.video_writer import join_parts, parts

SAVE_EVERY = 1.0  # seconds; the most work that a kill can make `--resume` repeat

_log = logging.getLogger("gpuped")


@dataclass
class _Open:
    """A source that is being written."""

    mark: Mark  # in its own file, if it has one
    annotator: Annotator | None
    until: float = 0.0


class Writer(Sink):
    """Making one starts the output, or takes it up where the checkpoint says."""

    def __init__(
        self, layout: Outputs, checkpoint: Checkpoint, rights: Rights, identities: Identities
    ) -> None:
        self._layout, self._checkpoint, self._rights = layout, checkpoint, rights
        self._identities, self._saved_issued = identities, identities.issued
        self._open: dict[int, _Open] = {}
        self._trails: dict[Camera, Trails] = {}
        self._camera: Camera | None = None  # of files, which can be taken up again
        self._joined: list[Path] = []  # parts of drawn videos, which go after the next save
        self._saved_at = 0.0
        self._save()  # first, so that no earlier job's position can outlive its results
        checkpoint.claim(layout.shared_targets())
        if not layout.in_folder:
            output = layout.job.output
            if layout.job.live and output and checkpoint.mark.file:
                drop_torn_line(output)
                checkpoint.mark = at_end(output)
            checkpoint.mark = append(checkpoint.mark, output, "", layout.format)
            self._save()

    def begin(self, camera: Camera) -> None:
        """Let a camera go on from the saved state of tracking, if that is its own."""
        state = self._checkpoint.tracking_state or {}
        if state.get("tracker") and state["source"] == self._checkpoint.position(
            camera.items[0].index
        ):
            (tracking,) = camera.steps
            assert isinstance(tracking, Tracking)
            tracking.restore(state["tracker"])
            self._trails[camera] = Trails(state["trails"])

    def write(self, update: Update) -> None:
        """Write an update's results, and move the position past them."""
        index = update.item.index
        if update.is_last:
            self._trails.pop(update.camera, None)
            return
        state = self._open.get(index) or self._begin(update.item, update.camera)
        entry = self._checkpoint.update(index)
        state.until = update.until or state.until
        if self._layout.job.live and self._identities.issued > self._saved_issued:
            self._save(durably=False)  # first, or after a kill they would be given again
        if records := update.records:
            self._write_records(index, records, entry)
            entry.written += len(records)
            entry.records += len(records)
            entry.people += sum([len(record.found.confidence) for record in records])
        if state.annotator:
            try:
                state.annotator.add(records, update.frames, entry.segment)
            except InputError as error:
                self._note_problem(entry, str(error))
        self._note_problem(entry, update.problem)
        if update.segment_frames is not None:
            if state.annotator:
                state.annotator.end_segment(entry.segment)
            entry.segment, entry.written = entry.segment + 1, 0
            entry.first_frame += update.segment_frames
        if update.ends_source:
            self._finish(index, entry)

    def settle(self, camera: Camera, is_ending: bool) -> None:
        if not camera.is_stream:
            self._camera = camera
        if self._joined or time.monotonic() - self._saved_at >= SAVE_EVERY:
            self._save()

    def flush(self) -> None:
        self._save()

    def close(self) -> None:
        layout, is_stopped = self._layout, sys.exception() is not None
        with suppress(OSError) if is_stopped else nullcontext(), ExitStack() as stack:
            if layout.drafts and not (is_stopped and self._checkpoint.is_kept):
                stack.callback(shutil.rmtree, layout.drafts, ignore_errors=True)
            for state in self._open.values():
                if state.annotator:
                    stack.enter_context(closing(state.annotator))
            if layout.job.output is None:
                sys.stdout.write(layout.format.footer)

    def _begin(self, item: Item, camera: Camera) -> _Open:
        layout, checkpoint, index = self._layout, self._checkpoint, item.index
        is_resumed = checkpoint.entry(index) is not None
        targets = layout.targets(index)
        for target in targets:  # again, as someone may have made it since the job began
            self._rights.check(target)
        checkpoint.claim(targets)
        path = layout.drawn_path(index) if item.source.is_stream else layout.draft_path(index)
        annotator = None
        if path and not layout.workers_draw(index):
            if camera not in self._trails or (item.source.is_video and not is_resumed):
                self._trails[camera] = Trails()
            annotator = Annotator(layout.job, item, path, self._trails[camera])
        self._open[index] = _Open(checkpoint.mark if is_resumed else Mark(), annotator)
        return self._open[index]

    def _write_records(self, index: int, records: Sequence[Record], entry: Entry) -> None:
        layout, checkpoint, form = self._layout, self._checkpoint, self._layout.format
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
        layout, state = self._layout, self._open.pop(index)
        if state.annotator:
            state.annotator.close()
        draft, drawn = layout.draft_path(index), layout.drawn_path(index)
        if draft and drawn:
            if entry.is_video:
                join_parts(draft, entry.segment, state.until)
                self._joined += parts(draft, entry.segment)
            if draft.exists() and entry.records:
                drawn.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(draft, drawn)
        entry.is_finished = True
        self._checkpoint.seal(layout.targets(index))

    def _save(self, durably: bool = True) -> None:
        if any(one.annotator and one.annotator.has_open_part for one in self._open.values()):
            return
        self._saved_issued = self._identities.issued
        if self._checkpoint.is_kept:
            self._checkpoint.save(self._tracking_state(), durably)
        if durably:
            self._saved_at = time.monotonic()
        while self._joined:
            self._joined.pop().unlink()

    def _tracking_state(self) -> Any:
        camera, checkpoint = self._camera, self._checkpoint
        state = {"issued": self._identities.issued}
        if not camera:
            return (checkpoint.tracking_state or {}) | state
        tracker = next((one.save() for one in camera.steps if isinstance(one, Tracking)), None)
        waiting = (item.index for item in camera.items if not checkpoint.is_finished(item.index))
        if not tracker or (index := next(waiting, None)) is None:
            return state
        trails = self._trails.get(camera, Trails()).save()
        return state | {"tracker": tracker, "source": checkpoint.position(index), "trails": trails}
