"""Giving the copy the refs of a reftable repository."""

from pathlib import Path

from cowtask.runner.git.formats.folder import GitDirs
from cowtask.runner.git.formats.reftable import as_one_stack


def copy_tables(dirs: GitDirs, git: Path) -> None:
    (git / "reftable").mkdir(exist_ok=True)
    for name, data in as_one_stack(dirs).items():
        (git / "reftable" / name).write_bytes(data)
