"""fsspec's calls, as calls of the API."""

import errno
import os
import shutil
import warnings
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

from fsspec import AbstractFileSystem
from fsspec.utils import isfilelike

from cowtask.runner import (
    ConflictError,
    FileInfo,
    Task,
    UsageError,
    Workspace,
)
from cowtask.runner.filesystem.errors import as_os_errors, os_error
from cowtask.runner.filesystem.links import resolve
from cowtask.runner.filesystem.upload import Upload
from cowtask.sandbox import disk

_TYPES = {"file": "file", "folder": "directory", "symlink": "link", "special": "other"}
_DEAD_LINK = "the symlink leads to nothing in the copy"


class TaskFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """The tasks of a workspace, each as a top folder.

    With `step` it is read-only, and shows the base (0) or the copy as that step left it.
    With `force` it writes during an open turn. A symlink is followed only within its copy.
    """

    protocol = "cowtask"
    cachable = False  # The default workspace depends on the current folder.

    def __init__(
        self,
        workspace: str | Path = ".",
        step: int | None = None,
        force: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        with as_os_errors(str(workspace)):
            self.workspace = Workspace(Workspace(workspace).root)
        self.step, self.force = None if step is None else int(step), force
        self._tasks: dict[str, Task] = {}
        # These are what another process gets, and its current folder may differ.
        self.storage_args = ()
        self.storage_options = {"workspace": str(self.workspace.root), "step": step, "force": force}

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        stripped = super()._strip_protocol(path)
        return stripped.lstrip("/") if isinstance(stripped, str) else stripped

    def info(self, path: str, **kwargs: Any) -> dict[str, Any]:
        path = self._strip_protocol(path)
        if not path:
            return {"name": "", "type": "directory", "size": 0}
        info = self._existing(path, follow=False)[1]
        if info.link and not self._is_dead_link(path):
            info = self._existing(path)[1]
        return _details(path, info)

    def ls(self, path: str, detail: bool = True, **kwargs: Any) -> list[Any]:
        path = self._strip_protocol(path)
        with as_os_errors(path):
            if path:
                task, info = self._existing(path)
                found = [_details(path, info)]
                if info.kind == "folder":
                    inside = task.listdir(info.path, step=self.step)
                    found = [_details(f"{path}/{os.path.basename(e.path)}", e) for e in inside]
            else:
                names = self.workspace.task_names()
                found = [{"name": name, "type": "directory", "size": 0} for name in names]
        return found if detail else [each["name"] for each in found]

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._existing(path)[1].modified or 0, UTC)

    def mkdir(self, path: str, create_parents: bool = True, **kwargs: Any) -> None:
        if not create_parents and not self.isdir(self._parent(path)):
            raise os_error(errno.ENOENT, self._parent(path))
        self.makedirs(path)

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        task, inner, info = self._writable(path)
        if info and not (exist_ok and info.kind == "folder"):
            raise os_error(errno.EEXIST, path)
        if info is None:
            with as_os_errors(path):
                task.mkdir(inner, force=self.force)

    def rmdir(self, path: str) -> None:
        if self._existing(path, follow=False)[1].kind != "folder":
            raise os_error(errno.ENOTDIR, path)
        self.rm_file(path)

    def rm_file(self, path: str, recursive: bool = False) -> None:
        task, inner, info = self._writable(path, follow=False)
        if info is None:
            raise os_error(errno.ENOENT, path)
        with as_os_errors(path):
            if info.kind == "folder" and not recursive and task.listdir(inner):
                raise os_error(errno.ENOTEMPTY, path)
            task.delete(inner, recursive=recursive, force=self.force)

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        if maxdepth is not None:
            super().rm(path, recursive, maxdepth)
            return
        # A folder goes in one write, and the links in it are not followed.
        for each in reversed(self.expand_path(path)):
            self.rm_file(each, recursive)

    def get_file(self, rpath: str, lpath: Any = None, *args: Any, **kwargs: Any) -> None:
        to_path = lpath is not None and not isfilelike(lpath) and not kwargs.get("outfile")
        if to_path and self._is_dead_link(rpath):
            # Made anew outside the copy, it would lead later reads and writes anywhere.
            warnings.warn(f"skipped {rpath}: {_DEAD_LINK}", stacklevel=2)
            return
        super().get_file(rpath, lpath, *args, **kwargs)

    def cp_file(self, path1: str, path2: str, **kwargs: Any) -> None:
        if self._is_dead_link(path1):
            raise os_error(errno.ENOENT, path1, _DEAD_LINK)  # A recursive copy goes on after this.
        source, info = self._existing(path1)
        if info.kind == "folder":
            self.makedirs(path2, exist_ok=True)
            return
        task, inner, _ = self._writable(path2)
        with as_os_errors(path2), source.open(info.path) as file:
            task.write(inner, file, mode=info.mode, force=self.force)

    def mv(
        self, path1: Any, path2: Any, recursive: bool = False, maxdepth: Any = None, **kwargs: Any
    ) -> None:
        """Within a task one path is moved in one write, its symlinks as they are."""
        if isinstance(path1, str) and isinstance(path2, str) and maxdepth is None:
            task, inner, info = self._writable(path1, follow=False)
            into = info and (path2.endswith("/") or self.isdir(path2))
            whole = f"{path2.rstrip('/')}/{os.path.basename(inner)}" if into else path2
            other, target, _ = self._writable(whole, follow=False)
            if info and task is other and not (into and path1.endswith("/")):
                with as_os_errors(path2):
                    if target != inner:
                        task.move(inner, target, force=self.force)
                return
        super().mv(path1, path2, recursive, maxdepth, **kwargs)

    def put_file(self, lpath: str, rpath: str, mode: str = "overwrite", **kwargs: Any) -> None:
        if os.path.isdir(lpath):
            self.makedirs(rpath, exist_ok=True)
            return
        with open(lpath, "rb") as file:
            self._store(rpath, *self._writable(rpath)[:2], mode == "create", file)

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **kwargs: Any) -> None:
        with self.open(path, "xb" if mode == "create" else "wb") as file:
            file.write(value)

    def _open(
        self, path: str, mode: str = "rb", autocommit: bool = True, **kwargs: Any
    ) -> IO[bytes]:
        if mode == "rb":
            task, found = self._existing(path)
            if found.kind != "file":
                raise os_error(errno.EISDIR if found.kind == "folder" else errno.EINVAL, path)
            with as_os_errors(path):
                file = task.open(found.path, step=self.step)
            file.size = found.size  # type: ignore[attr-defined]
            return file
        if mode not in ("wb", "xb", "ab"):
            raise ValueError(f"the mode {mode} is not supported")
        task, inner, info = self._writable(path)
        if info and (mode == "xb" or info.kind == "folder"):
            raise os_error(errno.EEXIST if mode == "xb" else errno.EISDIR, path)
        if mode == "ab" and task.name not in self.workspace.task_names():
            self.makedirs(task.name)  # Only now can it tell what there is to append to.
            info = self._writable(path)[2]
        spool = disk.scratch_file()
        if mode == "ab" and info:
            with self._open(path) as old:
                shutil.copyfileobj(old, spool)
            spool.flush()
        return Upload(spool, partial(self._store, path, task, inner, mode == "xb"), autocommit)

    def _store(self, path: str, task: Task, inner: str, exclusive: bool, file: IO[bytes]) -> None:
        with as_os_errors(path):
            try:
                task.write(inner, file, exclusive=exclusive, force=self.force)
            except ConflictError as error:
                there = exclusive and task.stat(inner)
                raise os_error(errno.EEXIST if there else errno.ENOTDIR, path) from error

    def _is_dead_link(self, path: str) -> bool:
        """Whether it is a symlink that dangles, loops or leads out."""
        if not self._strip_protocol(path) or not self._existing(path, follow=False)[1].link:
            return False
        try:
            self._existing(path)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EACCES, errno.ELOOP):
                return True
            raise
        return False

    def _existing(self, path: str, *, follow: bool = True) -> tuple[Task, FileInfo]:
        task, _, info = self._find(path, follow)
        if info is None:
            raise os_error(errno.ENOENT, path)
        return task, info

    def _writable(self, path: str, *, follow: bool = True) -> tuple[Task, str, FileInfo | None]:
        if self.step is not None:
            raise os_error(errno.EROFS, path, "a step can only be read")
        return self._find(path, follow)

    def _find(self, path: str, follow: bool) -> tuple[Task, str, FileInfo | None]:
        """The task, the path in it with its symlinks resolved, and what stands there."""
        name, _, inner = self._strip_protocol(path).partition("/")
        parts = [part for part in inner.split("/") if part]
        inner = "/".join(parts)
        with as_os_errors(path):
            if name not in self._tasks:
                self._tasks[name] = self.workspace.task(name, create=True)
            task = self._tasks[name]
            try:
                # Nothing is found beneath a symlink, so the usual path takes one look.
                info = None if ".." in parts else task.stat(inner, step=self.step)
                if info and not (follow and info.link):
                    return task, info.path, info
                return task, *resolve(task, self.workspace.root, self.step, path, parts, follow)
            except UsageError:
                if name not in self.workspace.task_names():
                    return task, inner, None
                try:
                    task.stat("", step=self.step)
                except UsageError as error:  # Every step has a root, so there is no such step.
                    raise os_error(errno.ENOENT, path, error.message) from error
                raise


def _details(name: str, info: FileInfo) -> dict[str, Any]:
    facts = {"name": name, "type": _TYPES[info.kind], "size": info.size, "mode": info.mode}
    return facts | {"mtime": info.modified, "islink": bool(info.link), "destination": info.link}
