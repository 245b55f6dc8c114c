"""What a job has done with each source, so that `--resume` can bring its results up to date."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuped.errors import InputError
from gpuped.io.journal import Journal
from gpuped.io.targets import IN_PROGRESS, last_change
from gpuped.jobs.outputs import Outputs
from gpuped.jobs.results import Mark, without


@dataclass
class Entry:
    """One source's share of the results."""

    facts: list[Any]  # its name without the folder, its size, and when it was changed
    is_video: bool
    stem: str
    image_id: Any
    start: int = 0  # the bytes of the one output file that hold its records
    end: int = 0
    records: int = 0
    people: int = 0
    problem: str | None = None
    is_finished: bool = False
    segment: int = 0  # until it is finished: the one being written,
    first_frame: int = 0  # the number of that segment's first frame,
    written: int = 0  # and how many of its records have come


class Checkpoint:
    """Kept in a hidden journal that outlasts the job; a job that writes to stdout has none.

    A source is known by its path from the output, so entries outlast their places in the list.
    """

    def __init__(self, layout: Outputs, options: Mapping[str, Any]) -> None:
        self._layout, self._options = layout, dict(options)
        output = layout.job.output
        self._journal = Journal(output, layout.in_folder) if output else None
        self._home = self._journal.path.parent if self._journal else Path()
        if layout.job.draw and not layout.job.live:
            self._options["draw"] = os.path.relpath(layout.job.draw, self._home)
        self._keys = self._source_keys()
        self._changed: dict[str, Entry | None] = {}
        self._own_changes: dict[str, int | None] = {}
        self._outdated: list[Entry] = []
        self._retried: set[int] = set()
        self.entries: dict[str, Entry] = {}
        self.own: dict[Path, int] = {}  # as `Rights` takes it
        self.mark = Mark()
        self.next_id = 1  # of a COCO image, where those are numbered record by record
        self.tracking_state: Any = None

    @property
    def is_kept(self) -> bool:
        return self._journal is not None

    def exists(self) -> bool:
        return bool(self._journal and self._journal.path.exists())

    def entry(self, index: int) -> Entry | None:
        return self.entries.get(self._keys[index])

    def is_finished(self, index: int) -> bool:
        return bool((entry := self.entry(index)) and entry.is_finished)

    def position(self, index: int) -> list[Any]:
        """Return what says which file this is, and how many of its records are written."""
        entry = self.entry(index)
        return [*self._facts(index), entry.records if entry else 0]

    def update(self, index: int) -> Entry:
        """Return a source's entry, begun if need be, which the next `save` is to include."""
        key, layout = self._keys[index], self._layout
        if key not in self.entries:
            facts, is_video = self._facts(index), layout.sources[index].is_video
            start = self.mark.length
            entry = Entry(facts, is_video, layout.stems[index], layout.ids[index], start, start)
            self.entries[key] = entry
        self._changed[key] = self.entries[key]
        return self.entries[key]

    def claim(self, paths: Iterable[Path]) -> None:
        """Record that the job is about to write these, before it does."""
        claims = dict.fromkeys(paths, IN_PROGRESS)
        self.own |= claims
        if claims and self._journal:
            changes = dict.fromkeys(map(self._relative, claims), IN_PROGRESS)
            self._own_changes |= changes
            self._journal.write({"own": changes}, durably=False)

    def seal(self, paths: Iterable[Path]) -> None:
        """Record these as they are now; any later change to them is someone else's."""
        if self._journal:
            self._own_changes |= {self._relative(path): last_change(path) for path in paths}

    def save(self, tracking_state: Any, durably: bool = True) -> None:
        """Record all that has changed; if `durably`, on the disk itself, after the results."""
        if not self._journal:
            return
        mark = self.mark
        if durably and mark.file and Path(mark.file).exists():
            with Path(mark.file).open("rb+") as file:
                os.fsync(file.fileno())
        entries = {} if self._layout.job.live else self._changed
        self._journal.write(
            {
                "options": self._options,
                "sources": {key: entry and dict(vars(entry)) for key, entry in entries.items()},
                "own": self._own_changes,
                "mark": [mark.file and self._relative(Path(mark.file)), mark.length, mark.crc],
                "next_id": self.next_id,
                "tracking": tracking_state,
            },
            durably,
        )
        self._changed, self._own_changes = {}, {}

    def load(self) -> None:
        """Read the journal, and refuse it unless going on would give results of the same kind."""
        assert self._journal
        job = self._layout.job
        try:
            state = self._journal.read()
            obstacle = self._changed_option(state["options"])
            self.entries = {key: Entry(**fields) for key, fields in state["sources"].items()}
            self.own = {self._named(name): int(stamp) for name, stamp in state["own"].items()}
            file, length, crc = state["mark"]
            self.mark = Mark(file and str(self._named(file)), int(length), int(crc))
            self.next_id, self.tracking_state = int(state["next_id"]), state["tracking"]
        except (ValueError, LookupError, TypeError, AttributeError):
            obstacle = f"{self._journal.path} is damaged, or from another version of gpuped"
        if not (obstacle or job.live):
            obstacle = self._match_sources()
        if obstacle:
            raise InputError(
                f"cannot {'add to' if job.live else 'resume'} {job.output}: {obstacle}"
            )

    def remaining(self) -> list[int]:
        """Return the sources to do: first any that was begun, and last those that failed before."""
        entries = [self.entry(index) for index in range(len(self._keys))]
        begun = [index for index, entry in enumerate(entries) if entry and not entry.is_finished]
        others = [index for index, entry in enumerate(entries) if not entry]
        return begun + sorted(others, key=self._retried.__contains__)

    def drop_outdated(self) -> None:
        """Take the records of sources that have changed out of the output file."""
        spans = sorted((old.start, old.end) for old in self._outdated if old.end > old.start)
        if self._layout.in_folder or not spans:
            return
        for key, entry in self.entries.items():
            if shift := sum(end - start for start, end in spans if end <= entry.start):
                entry.start, entry.end = entry.start - shift, entry.end - shift
                self._changed[key] = entry
        with without(self.mark, spans, self._layout.format) as self.mark:
            self.save(self.tracking_state)

    def _changed_option(self, before: dict[str, Any]) -> str | None:
        if before.get("live") != self._options.get("live"):
            return f"it was written with{'' if before.get('live') else 'out'} --live"
        for name in before | self._options:
            if (old := before.get(name)) != self._options.get(name):
                was = "" if name == "model" else f" (it was {'not given' if old is None else old})"
                return f"--{name.replace('_', '-')} has changed{was}"
        return None

    def _match_sources(self) -> str | None:
        """Set aside the entries of sources that have changed. Those of sources now gone stay."""
        layout, listed = self._layout, set(self._keys)
        gone = {tuple(entry.facts): key for key, entry in self.entries.items() if key not in listed}
        named: dict[int, Entry] = {}
        for index, source in enumerate(layout.sources):
            if not self.entry(index) and (moved := gone.pop(tuple(self._facts(index)), None)):
                self._keys[index] = moved
            if not (entry := self.entry(index)):
                continue
            named[index] = entry
            if source.is_stream and entry.records and not entry.is_finished:
                return (
                    "a stream cannot be read twice; its results are intact, so use a new --output"
                )
            if entry.problem and not entry.records and entry.facts == self._facts(index):
                self._retried.add(index)  # the cause may have been a permission, or a network
            if index in self._retried or self._is_outdated(index, entry):
                self._outdated.append(self.entries.pop(self._keys[index]))
                self._changed[self._keys[index]] = None
        if layout.in_folder and not any(self.entry(i) for i in self.remaining()[:1]):
            self.mark = Mark()  # no file is half written
        if not self.mark.recover():
            return "its results have been changed"
        absent = {key: self.entries[key] for key in self.entries.keys() - set(self._keys)}
        for key, entry in absent.items():
            if not entry.is_finished:  # others will follow it, so if it comes back it starts again
                entry.facts, self._changed[key] = [], entry
        layout.keep_names(named, list(absent.values()))
        return None

    def _is_outdated(self, index: int, entry: Entry) -> bool:
        source, drafts = self._layout.sources[index], self._layout.drafts
        if source.problem:
            return not entry.records  # else it has gone since, and its results stay
        if source.is_stream:
            return not entry.records
        has_lost_parts = entry.segment and not entry.is_finished and drafts and not drafts.is_dir()
        return entry.facts != self._facts(index) or bool(has_lost_parts)

    def _facts(self, index: int) -> list[Any]:
        source = self._layout.sources[index]
        name = source.shown if source.is_stream else os.path.basename(source.shown)  # noqa: PTH119
        return [name, source.size, source.modified]

    def _source_keys(self) -> list[str]:
        uses: Counter[str] = Counter()
        keys = []
        for source in self._layout.sources:
            is_path = self._journal and not source.is_stream
            key = self._relative(source.shown or ".") if is_path else source.shown
            keys.append(f"{key}\n{uses[key]}" if uses[key] else key)  # a file may be named twice
            uses[key] += 1
        return keys

    def _relative(self, path: str | Path) -> str:
        return os.path.relpath(path, self._home)

    def _named(self, name: str) -> Path:
        """Spell a path as the job does, which may differ from how its earlier runs did."""
        path = os.path.normpath(self._home.absolute() / name)
        for root in filter(None, (self._layout.job.output, self._layout.job.draw)):
            whole = os.path.abspath(root)  # noqa: PTH100
            if path == whole or path.startswith(whole + os.sep):
                return root / path[len(whole) + 1 :]
        return Path(path)
