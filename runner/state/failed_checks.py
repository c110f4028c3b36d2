"""The checks that failed when a task's changes were last to be committed, and on which changes."""

import json
from collections.abc import Sequence
from pathlib import Path

from cowtask.sandbox import disk

_FILE = "failed-checks"


def read(task_folder: Path) -> dict[str, list[str]]:
    """The commands, by the digest of the changes. A power cut may have left the file unreadable."""
    try:
        return dict(json.loads((task_folder / _FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def save(task_folder: Path, digest: str, commands: Sequence[str]) -> None:
    if commands or read(task_folder):
        disk.save(task_folder / _FILE, json.dumps({digest: commands} if commands else {}).encode())
