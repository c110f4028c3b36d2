"""The methods of a task that read and write single paths of its copy."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO

from cowtask.runner.tasks.workspace import OpenWorkspace

if TYPE_CHECKING:
    from cowtask.runner.files.show import FileInfo


class Files:
    """No symlink is followed. `step` names an earlier state: 0 is the base.

    A write makes the task if it is new, and is a step tied to no turn unless one is open.
    """

    _workspace: OpenWorkspace
    _name: str

    def open(self, path: str, *, step: int | None = None) -> BinaryIO:
        """Read a file of the copy. Reading a symlink gives its target."""
        from cowtask.runner.files.show import open_file

        return open_file(self._workspace, self._name, path, step)

    def stat(self, path: str, *, step: int | None = None) -> FileInfo | None:
        """What stands at a path of the copy; None for nothing."""
        from cowtask.runner.files.show import stat

        return stat(self._workspace, self._name, path, step)

    def listdir(self, folder: str = ".", *, step: int | None = None) -> tuple[FileInfo, ...]:
        """What a folder of the copy holds, by name and without `.git`."""
        from cowtask.runner.files.show import listing

        return listing(self._workspace, self._name, folder, step)

    def write(
        self,
        path: str,
        data: bytes | IO[bytes],
        *,
        mode: int | None = None,
        exclusive: bool = False,
        force: bool = False,
    ) -> None:
        """Replace or create a file of the copy, and the folders above it. A file keeps its mode.

        With `exclusive`, a path that exists is a conflict.
        """
        from cowtask.runner.files.write import write_file

        write_file(
            self._workspace, self._name, path, data, mode=mode, exclusive=exclusive, force=force
        )

    def mkdir(self, path: str, *, force: bool = False) -> None:
        """Make a folder of the copy and those above it, unless it is there."""
        from cowtask.runner.files.write import make_folder

        make_folder(self._workspace, self._name, path, force=force)

    def delete(self, path: str, *, recursive: bool = False, force: bool = False) -> None:
        """Delete a file, a symlink or an empty folder of the copy; with `recursive`, any folder."""
        from cowtask.runner.files.write import delete

        delete(self._workspace, self._name, path, recursive=recursive, force=force)

    def move(self, path: str, to: str, *, force: bool = False) -> None:
        """Give a file, a symlink or a folder of the copy a new path. Only a file is replaced."""
        from cowtask.runner.files.write import move

        move(self._workspace, self._name, path, to, force=force)

    def edit(self, path: str, *, force: bool = False) -> AbstractContextManager[Path]:
        """Lend a draft of a file, outside the copy, and merge it back when the block ends.

        If that fails, the draft stays and the error's hint names it.
        """
        from cowtask.runner.files.edit import draft

        return draft(self._workspace, self._name, path, force)

    def step(self, title: str, *, force: bool = False) -> AbstractContextManager[None]:
        """Open a turn of one step, which takes in every write and run until the block ends.

        A task with nothing of its own first follows the workspace, as before a run.
        """
        from cowtask.runner.files.step import open_step

        return open_step(self._workspace, self._name, title, force)
