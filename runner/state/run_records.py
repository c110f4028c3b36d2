"""What is kept of a task's recent runs. Each has a numbered folder in the task's.

A run holds the lock in its folder for as long as its command lasts, and writes its end before it
lets go. So a record with no end and a free lock is that of a run that a kill or a reboot ended.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.state.locks import Lock, is_held
from cowtask.sandbox import disk

Ending = Literal["exited", "stopped", "interrupted"]
"""The command ended by itself; the user ended it; or a hang-up, a kill or a reboot did."""

Serving = Literal["published", "guessed"]
"""It listens on a port that the user has published; or on another that is no random one."""

_PAUSE, _END_PATIENCE = 0.02, 30.0


class RunRecord(NamedTuple):
    folder: Path
    title: str
    command: list[str]
    """Its words, without their secrets."""
    agent: str | None
    started: float
    detached: bool
    joined: bool
    hooked: bool = False
    """Whether it is, or may start, an agent whose hooks tell of its turns."""
    mounts: Sequence[str] = ()
    """The files that its sandbox was given for agents' hooks."""
    keeper: int | None = None
    """The process beneath which the command runs."""
    serving: bool = False
    """It is stored only for a published port, whose server stays one through a restart."""
    writes: bool = False
    """Whether it went on changing files while it listened, and so does more than serve."""
    ports: tuple[tuple[int, int], ...] = ()
    """Pairs of a host port and a port inside. Only the run that started the sandbox has any."""
    ending: Ending | None = None
    """None while the command runs."""
    ended: float | None = None
    """None also if the run had no time to write it."""
    exit_code: int | None = None
    budget: int | None = None
    """The run that hears its agent's hooks holds it to this."""
    limit: str | None = None
    """The one that has ended it."""

    @property
    def number(self) -> int:
        return int(self.folder.name)


def lock(folder: Path) -> Lock:
    return Lock(folder / "command.lock")


def notices(folder: Path) -> Path:
    """What a detached run had to say when nobody was there, a line for each."""
    return folder / "notices"


def question(task_folder: Path) -> Path:
    """A file that exists while an agent waits for an answer in the middle of its turn."""
    return task_folder / "runs" / "asking"


def owner(records: list[RunRecord]) -> RunRecord | None:
    """The run that started the newest sandbox."""
    return next((record for record in reversed(records) if not record.joined), None)


def folders(task_folder: Path) -> list[Path]:
    """Oldest first."""
    try:
        names = os.listdir(task_folder / "runs")
    except FileNotFoundError:
        return []
    return [task_folder / "runs" / name for name in sorted(filter(str.isdecimal, names), key=int)]


def every(task_folder: Path) -> list[RunRecord]:
    """Oldest first."""
    records = [record for folder in folders(task_folder) if (record := read(folder))]
    published = first.ports if (first := owner(records)) else ()
    return [
        each._replace(serving=bool(serves(each, published)))
        if not (each.ending or each.serving)
        else each
        for each in records
    ]


def read(folder: Path) -> RunRecord | None:
    """None if the record has been removed, or a power cut has left it unreadable."""
    record = _load(folder)
    with suppress(FileNotFoundError):
        if record is None or record.ending:
            return record
        if is_held(lock(folder).file):
            return record
    # It may have written its end since it was read.
    record = _load(folder)
    return record and record._replace(ending=record.ending or "interrupted")


def await_end(record: RunRecord, seconds: float) -> RunRecord:
    """For a run that is about to end. Gives its record as it is then, or when the time is up."""
    deadline = time.monotonic() + seconds
    while (now := read(record.folder)) and not now.ending and time.monotonic() < deadline:
        time.sleep(_PAUSE)
    return now or record._replace(ending=record.ending or "exited")


def let_sandbox_end(task_folder: Path) -> None:
    """If no command is left, wait for the sandbox's end, so that the next finds the task idle."""
    deadline = time.monotonic() + _END_PATIENCE
    with suppress(OSError):
        while is_held(task_folder / "run.lock") and time.monotonic() < deadline:
            records = every(task_folder)
            if not (owner(records) and all(record.ending for record in records)):
                return
            time.sleep(_PAUSE)


def serves(record: RunRecord, published: Sequence[tuple[int, int]]) -> Serving | None:
    """Why a running command counts as a server now, if it does."""
    if record.agent or record.keeper is None:
        return None
    from cowtask.sandbox.supervise import ports
    from cowtask.sandbox.system import processes

    listening = processes.listening(record.keeper)
    if any(inner in listening for _, inner in published):
        return "published"
    if not record.writes and any(ports.was_chosen(*each) for each in listening.items()):
        return "guessed"
    return None


def _load(folder: Path) -> RunRecord | None:
    try:
        record = RunRecord(folder, **json.loads((folder / "about").read_bytes()))
        return record._replace(ports=tuple((host, inner) for host, inner in record.ports))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def save(record: RunRecord) -> None:
    fields = record._asdict()
    disk.save(fields.pop("folder") / "about", json.dumps(fields).encode())
