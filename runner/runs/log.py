"""A run's own record: begun with its command, kept current, and ended before its lock is free."""

import re
import threading
import time
from contextlib import suppress
from typing import Any

from cowtask.runner.state import run_records
from cowtask.runner.state.run_records import Ending, RunRecord
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.tree import remove_tree

KEPT_DETACHED = 3
"""How many detached runs keep their output after they have ended."""

_ANSWER = rb"[\ryn\d\x03\x1b]|\x1b\[(?:13|27)(?:;1)?u"


class RunLog:
    def __init__(self, task: OpenTask, **facts: Any) -> None:
        """The write lock is held. `facts` are those of a `RunRecord`."""
        earlier = run_records.every(task.folder)
        folders = run_records.folders(task.folder)
        self.folder = task.folder / "runs" / str(int(folders[-1].name) + 1 if folders else 1)
        self.record = RunRecord(self.folder, started=time.time(), **facts)
        self._question = run_records.question(task.folder)
        # Hooks and the watcher are answered on threads of their own.
        self._saving = threading.Lock()
        disk.make_folders(self.folder, 0o700)
        self._lock = run_records.lock(self.folder).take()
        try:
            run_records.save(self.record)
            kept = self._worth_keeping(earlier)
            for record in kept:
                if record.ending and record.ended is None:
                    run_records.save(record._replace(ended=self.record.started - 0.001))
            for folder in set(folders) - {record.folder for record in kept}:
                remove_tree(folder)
            if not self.record.joined:
                self.set_asking(False)
        except BaseException:
            self._lock.release()
            raise

    def _worth_keeping(self, earlier: list[RunRecord]) -> list[RunRecord]:
        with_output = [each for each in earlier if each.ending and each.detached][-KEPT_DETACHED:]
        owner = run_records.owner(earlier) if self.record.joined else None
        return [each for each in earlier if not each.ending or each in (*with_output, owner)]

    def update(self, **facts: Any) -> None:
        """On a full disk the run goes on, and its record stays behind."""
        with self._saving, suppress(OSError):
            self.record = self.record._replace(**facts)
            run_records.save(self.record)

    def set_asking(self, asking: bool) -> None:
        with suppress(OSError):
            (disk.touch if asking else disk.discard)(self._question)

    def typed(self, keys: bytes) -> None:
        """No hook tells that the user has answered an agent's question, until its call ends."""
        if re.fullmatch(_ANSWER, keys) and self._question.exists():
            self.set_asking(False)

    def end(self, ending: Ending, exit_code: int | None) -> None:
        if self.record.ending is None:
            self.update(ending=ending, ended=time.time(), exit_code=exit_code)
        self._lock.release()

    def withdraw(self) -> None:
        """The command was never started."""
        with suppress(OSError):
            remove_tree(self.folder)
        self._lock.release()
