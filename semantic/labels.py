"""Labels for changed files: workers name the symbols while this process counts the lines."""

import os
import select
from collections.abc import Iterable

from .languages import language_of
from .lines import count_changes
from .references.facts import FAMILIES, References, Version
from .values import Labels, is_binary
from .workers import OutlineError, Worker

# Starting a worker takes about as long as labelling this much.
_BYTES_PER_WORKER = 200_000

Files = Iterable[tuple[str, bytes | None, bytes | None]]


def label(path: str, before: bytes | None, after: bytes | None) -> Labels:
    """What changed between two versions of a file. The path only tells the language."""
    return label_many([(path, before, after)])[0]


def label_many(files: Files) -> list[Labels]:
    """`label` for each (path, before, after). Reads one file ahead of the workers, no more."""
    return _run(_Batch("label"), files).labels


def screen_many(files: Files) -> list[Labels]:
    """`label_many`, without the symbols of new files, or of those that surely lose no test."""
    return _run(_Batch("screen"), files).labels


def label_with_references(files: Files) -> list[tuple[Labels, References]]:
    """`label_many`, and from the same parse what each file defines and uses."""
    batch = _run(_Batch("label_with_references"), files)
    return [(each, batch.references.get(at, References())) for at, each in enumerate(batch.labels)]


def _run(batch: "_Batch", files: Files) -> "_Batch":
    try:
        for path, before, after in files:
            batch.add(path, before, after)
        while batch.running:
            batch.collect()
    finally:
        for worker, _ in batch.running.values():
            worker.stop()
    return batch


class _Batch:
    def __init__(self, job: str) -> None:
        self.labels: list[Labels] = []
        self.references: dict[int, References] = {}
        self._job = job
        self.running: dict[int, tuple[Worker, int]] = {}
        self._bytes = 0
        affinity = getattr(os, "sched_getaffinity", None)
        self._cores = len(affinity(0)) if affinity else os.cpu_count() or 1

    def add(self, path: str, before: bytes | None, after: bytes | None) -> None:
        old, new = before or b"", after or b""
        binary = is_binary(old) or is_binary(new)
        index = len(self.labels)
        self.labels.append(Labels(binary=binary))
        if before is None and after == b"":  # It can make a folder a package.
            self.references[index] = References(None, Version())
        if binary or old == new:
            return
        is_wanted = old or self._job != "screen"
        if is_wanted and (language := language_of(path, new, old)):
            self._bytes += len(old) + len(new)
            if len(self.running) >= min(self._cores, 1 + self._bytes // _BYTES_PER_WORKER):
                self.collect()
            is_read = language.name in FAMILIES and not language.large
            job = "label" if self._job == "label_with_references" and not is_read else self._job
            try:
                worker = Worker.start(job, language, before, after)
                self.running[worker.fileno()] = (worker, index)
            except OutlineError as error:
                self._give_up(index, error)
        added, removed = count_changes(old, new)
        self.labels[index] = self.labels[index]._replace(added=added, removed=removed)

    def collect(self) -> None:
        """Waits until a worker is done."""
        poll = select.poll()
        for descriptor in self.running:
            poll.register(descriptor, select.POLLIN)
        for descriptor, _ in poll.poll():
            worker, index = self.running.pop(descriptor)
            try:
                found = worker.finish()
            except OutlineError as error:
                self._give_up(index, error)
            else:
                if not isinstance(found, Labels):
                    found, self.references[index] = found
                counted = self.labels[index]
                self.labels[index] = counted._replace(symbols=found.symbols, marks=found.marks)

    def _give_up(self, index: int, error: OutlineError) -> None:
        self.labels[index] = self.labels[index]._replace(reason=str(error), settled=error.settled)
