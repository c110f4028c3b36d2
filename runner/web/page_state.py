"""What the page keeps between starts: its preferences, and which files are marked "Reviewed".

They are kept in the state folder, since a browser's storage is lost when the port changes.
"""

import hashlib
import json
import os
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cowtask.runner import Workspace
from cowtask.sandbox import disk


def private_folder(workspace: Workspace) -> Path:
    disk.make_folders(workspace.state_home, 0o700)
    folder = workspace.state_home / "ui"
    disk.make_folders(folder, 0o700)
    return folder


class PageState:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._marks = hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:16]

    def preferences(self) -> dict[str, Any]:
        return self._read("preferences")

    def prefer(self, choices: dict[str, Any]) -> None:
        with self._lock:
            self._write("preferences", self.preferences() | choices)

    def revision(self) -> str:
        """Differs once a mark has been set or cleared, in any tab."""
        return hashlib.sha256(ascii(self._read(self._marks)).encode()).hexdigest()[:8]

    def reviewed(self, task: str) -> set[str]:
        return set(self._read(self._marks).get(task, ()))

    def mark(self, task: str, key: str, reviewed: bool, current: Collection[str]) -> None:
        """This also drops the marks of changes and tasks that no longer exist."""
        with self._lock:
            keys = self.reviewed(task) | {key} if reviewed else self.reviewed(task) - {key}
            marks = self._read(self._marks) | {task: sorted(keys.intersection(current))}
            names = marks.keys() & self._workspace.task_names()
            self._write(self._marks, {name: marks[name] for name in sorted(names)})

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((private_folder(self._workspace) / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, name: str, value: dict[str, Any]) -> None:
        disk.save(private_folder(self._workspace) / f"{name}.json", json.dumps(value).encode())
