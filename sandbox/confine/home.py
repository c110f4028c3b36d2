"""A task's lasting home folder: the private home, and the uppers of the toolchains' overlays.

The command owns all that is in the private home, so no symlink in it is ever followed.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.spec import Overlay

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Many programs share these, so the next name down says who wrote.
SHARED = (".cache", ".config", ".local", ".local/share", ".local/state")


class PrivateHome:
    """Puts things in the private home, and remembers that they are not the command's."""

    def __init__(self, home: Path) -> None:
        self.files = home / "files"
        self._home = home
        self._placed: dict[str, list[int]] = {}
        with suppress(OSError, ValueError):
            self._placed = json.loads((home / "placed.json").read_bytes())
        self._saved = dict(self._placed)

    def save(self) -> None:
        if self._placed != self._saved:
            disk.save(self._home / "placed.json", json.dumps(self._placed).encode())

    def write(self, name: str, data: bytes, mode: int = 0o600, origin: int = 0) -> None:
        """Put a file at `name`. `origin` marks the version of what it was copied from."""
        with self._parent(name) as (parent, leaf):
            _clear(parent, leaf)
            fd = os.open(leaf, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
            with open(fd, "wb") as file:
                file.write(data)
            self._placed[name] = [*_stamp(os.lstat(leaf, dir_fd=parent)), origin]

    def wants(self, name: str, origin: int) -> bool:
        """Whether a copy is missing or stale. One that the command changed is left alone."""
        if name not in self._placed:
            return not os.path.lexists(self.files / name)
        return self._placed[name][-1] != origin and self.is_placed(name)

    def is_placed(self, name: str) -> bool:
        try:
            return _stamp(os.lstat(self.files / name)) == self._placed[name][:-1]
        except (OSError, KeyError):
            return False

    def link(self, name: str, target: str) -> None:
        """Put a symlink at `name`, unless the command keeps something of its own there."""
        with self._parent(name) as (parent, leaf), suppress(OSError):
            if stat.S_ISLNK(_mode(parent, leaf)) and os.readlink(leaf, dir_fd=parent) == target:
                return
            if stat.S_ISDIR(_mode(parent, leaf)):
                os.rmdir(leaf, dir_fd=parent)
            elif self.is_placed(name):
                os.unlink(leaf, dir_fd=parent)
            os.symlink(target, leaf, dir_fd=parent)
            self._placed[name] = [*_stamp(os.lstat(leaf, dir_fd=parent)), 0]

    def mount_point(self, name: str, *, folder: bool) -> None:
        """Make the place for a mount, so that bubblewrap meets no symlink on its way there."""
        with self._parent(name) as (parent, leaf):
            if folder:
                os.close(_enter(parent, leaf))
                return
            if stat.S_ISREG(_mode(parent, leaf)):
                return
        self.write(name, b"")

    def layer(self, path: str, label: str) -> Overlay:
        """The overlay through which the host's folder `path` takes writes."""
        from hashlib import sha256

        folder = self._home / "layers" / sha256(os.fsencode(path)).hexdigest()[:16]
        if not (folder / "label").exists():
            for part in ("upper", "work"):
                (folder / part).mkdir(parents=True, exist_ok=True)
            (folder / "label").write_bytes(os.fsencode(label))
        return Overlay(folder / "upper", folder / "work", (Path(path),))

    def create(self) -> None:
        self.files.mkdir(0o700, parents=True, exist_ok=True)
        self.files.chmod(0o700)

    @contextmanager
    def _parent(self, name: str) -> Iterator[tuple[int, str]]:
        *folders, leaf = name.split("/")
        if not all(part not in ("", ".", "..") for part in (*folders, leaf)):
            raise ValueError(f"{name!r} is not a path beneath the home")
        fd = os.open(self.files, _FOLDER)
        try:
            for folder in folders:
                fd, outer = _enter(fd, folder), fd
                os.close(outer)
            yield fd, leaf
        finally:
            os.close(fd)


def place(home: Path, name: str, data: bytes, mode: int = 0o600) -> None:
    """Put a file in the private home while no sandbox runs. `written` will not list it."""
    private = PrivateHome(home)
    private.create()
    private.write(name, data, mode)
    private.save()


def written(home: Path) -> tuple[str, ...]:
    """Briefly, what commands wrote outside the workspace, such as "~/.cache/pip/"."""
    private = PrivateHome(home)
    found = set()
    for name in _owners(private.files, ""):
        path = private.files / name
        if any(not private.is_placed(name + rest) for rest in _files(str(path))):
            found.add(f"~/{name}/" if _is_folder(str(path)) else f"~/{name}")
    for layer in (home / "layers").glob("*/label"):
        if any(_files(str(layer.with_name("upper")))):
            found.add(os.fsdecode(layer.read_bytes()) + "/")
    return tuple(sorted(found))


def _owners(files: Path, prefix: str) -> Iterator[str]:
    for name in _names(str(files / prefix)):
        if prefix + name in SHARED and _is_folder(str(files / prefix / name)):
            yield from _owners(files, f"{prefix}{name}/")
        else:
            yield prefix + name


def _files(top: str) -> Iterator[str]:
    """What follows `top` in the path of each file beneath it, bytecode apart."""
    pending = [""]
    while pending:
        rest = pending.pop()
        if _is_folder(top + rest):
            pending += [f"{rest}/{name}" for name in _names(top + rest) if name != "__pycache__"]
        else:
            yield rest


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def _mode(parent: int, name: str) -> int:
    try:
        return os.lstat(name, dir_fd=parent).st_mode
    except FileNotFoundError:
        return 0


def _clear(parent: int, name: str) -> None:
    """Free a name for a file. A folder there is the command's work, so it only moves aside."""
    if stat.S_ISDIR(mode := _mode(parent, name)):
        _move_aside(parent, name)
    elif mode:
        os.unlink(name, dir_fd=parent)


def _move_aside(parent: int, name: str) -> None:
    os.rename(name, f"{name}.{os.urandom(4).hex()}", src_dir_fd=parent, dst_dir_fd=parent)


def _enter(parent: int, name: str) -> int:
    """Open a real folder of that name, whatever stood there."""
    mode = _mode(parent, name)
    if stat.S_ISLNK(mode):
        os.unlink(name, dir_fd=parent)
    elif mode and not stat.S_ISDIR(mode):
        _move_aside(parent, name)
    if not stat.S_ISDIR(mode):
        os.mkdir(name, 0o700, dir_fd=parent)
    elif mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=parent)
    return os.open(name, _FOLDER, dir_fd=parent)
