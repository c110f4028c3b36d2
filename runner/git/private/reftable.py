"""Giving the copy the refs of a reftable repository."""

from pathlib import Path

from cowtask.runner.git.formats.folder import GitDirs
from cowtask.runner.git.formats.reftable import as_one_stack
from cowtask.sandbox import disk


def copy_tables(dirs: GitDirs, git: Path) -> None:
    disk.make_folders(git / "reftable")
    for name, data in as_one_stack(dirs).items():
        disk.write_file(git / "reftable" / name, data)
