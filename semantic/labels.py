"""Labels for changed files: workers name the symbols while this process counts the lines."""

import os
import select
from collections.abc import Iterable

from cowtask.lazy import NamedTuple

from . import failures
from .languages import Language, language_of
from .lines import count_changes
from .references.facts import FAMILIES, References, Version
from .values import Labels, is_binary
from .workers import OutlineError, Versions, Worker

# Starting a worker takes about as long as labelling this much.
_BYTES_PER_WORKER = 200_000
# Handing a small file to a worker costs as much as screening it. So once the first worker has had
# its share, files go in parcels of about this size.
_PARCEL_BYTES = 48_000

Files = Iterable[tuple[str, bytes | None, bytes | None]]


def label(path: str, before: bytes | None, after: bytes | None) -> Labels:
    """What changed between two versions of a file. The path only tells the language."""
    return label_many([(path, before, after)])[0]


def label_many(files: Files) -> list[Labels]:
    """`label` for each (path, before, after). Reads only a little ahead of the workers."""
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
        batch.send()
        while batch.running:
            batch.collect()
    finally:
        for worker, _ in batch.running.values():
            worker.stop()
    return batch


class _File(NamedTuple):
    number: int
    job: str
    language: Language
    versions: Versions


class _Batch:
    def __init__(self, job: str) -> None:
        self.labels: list[Labels] = []
        self.references: dict[int, References] = {}
        self._job = job
        self.running: dict[int, tuple[Worker, list[_File]]] = {}
        self._parcel: list[_File] = []
        self._bytes = self._bytes_sent = 0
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
            is_read = language.name in FAMILIES and not language.large
            job = "label" if self._job == "label_with_references" and not is_read else self._job
            self._pack(_File(index, job, language, (before, after)), len(old) + len(new))
        added, removed = count_changes(old, new)
        self.labels[index] = self.labels[index]._replace(added=added, removed=removed)

    def _pack(self, file: _File, size: int) -> None:
        has_failed = failures.recall(file.language.name, filter(None, file.versions))
        is_alone = has_failed or size > _PARCEL_BYTES or self._bytes < _BYTES_PER_WORKER
        if is_alone or (self._parcel and self._parcel[0][1:3] != file[1:3]):
            self.send()
        self._parcel.append(file)
        self._bytes += size
        if is_alone or self._bytes - self._bytes_sent > _PARCEL_BYTES:
            self.send()

    def send(self) -> None:
        parcel, self._parcel, self._bytes_sent = self._parcel, [], self._bytes
        if parcel:
            self._start(parcel)

    def _start(self, parcel: list[_File]) -> None:
        while len(self.running) >= min(self._cores, 1 + self._bytes // _BYTES_PER_WORKER):
            self.collect()
        _, job, language, versions = parcel[0]
        try:
            if len(parcel) > 1:
                worker = Worker.start_each(job, language, [file.versions for file in parcel])
            else:
                worker = Worker.start(job, language, *versions)
            self.running[worker.fileno()] = worker, parcel
        except OutlineError as error:
            self._fail(parcel, error)

    def collect(self) -> None:
        """Waits until a worker is done."""
        poll = select.poll()
        for descriptor in self.running:
            poll.register(descriptor, select.POLLIN)
        worker, parcel = self.running.pop(poll.poll()[0][0])
        try:
            answer = worker.finish()
        except OutlineError as error:
            self._fail(parcel, error)
            return
        for (index, *_), found in zip(parcel, answer if parcel[1:] else [answer], strict=True):
            if not isinstance(found, Labels):
                found, self.references[index] = found
            counted = self.labels[index]
            self.labels[index] = counted._replace(symbols=found.symbols, marks=found.marks)

    def _fail(self, parcel: list[_File], error: OutlineError) -> None:
        """Only the file that is at fault loses its labels, so those of a parcel go again, alone."""
        if len(parcel) > 1:
            for file in parcel:
                self._start([file])
            return
        index = parcel[0].number
        self.labels[index] = self.labels[index]._replace(reason=str(error), settled=error.settled)
