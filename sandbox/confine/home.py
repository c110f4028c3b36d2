"""A task's private home and temporary folders, and the user's settings that are copied there.

The folder of the home also holds the uppers of the toolchains' overlays. The command owns all that
is in these folders, so no symlink in them is ever followed.
"""

import json
import os
import re
import stat
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.sandbox import disk
from cowtask.sandbox.passwords import password_spans, without_passwords
from cowtask.sandbox.paths import TEMPORARY_FOLDERS

if TYPE_CHECKING:
    from cowtask.sandbox.spec import Overlay, Secrets

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Many programs share these folders, so what was written is listed by the folders in them.
SHARED = (".cache", ".config", ".local", ".local/share", ".local/state")

_TMPDIR_NOTE = "tmpdir"
_USUAL_SETTINGS = """
    .profile .bash_profile .bashrc .bash_aliases .zshenv .zprofile .zshrc .inputrc
    .config/fish/config.fish .gitconfig .config/git/config .config/git/ignore
    .config/git/attributes .gitignore_global .editorconfig .vimrc .nanorc .emacs .tmux.conf
    .config/nvim .config/helix/config.toml .config/tmux/tmux.conf .terminfo .tool-versions
    .config/mise/config.toml .npmrc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml
    .cargo/config.toml .cargo/env
""".split()  # noqa: SIM905
_MAX_FILE = 16 << 20
_MAX_FILES = 2000
# Raise this when more is kept out of the settings, so that older copies are made again.
_RULES = 3
_SECRET_NAME = (
    rb"[\w.:/@-]*(?:token|secret|password|passwd|api_?key|access_key|_auth|extraheader)"
    rb"(?![a-z])[\w-]*"
)
# In a shell file the assignment must leave a command behind, or `if ...; then fi` would not parse.
_EXPORTED = rb"(?im)^([ \t]*)(?:export|set -\w*x\w*) +" + _SECRET_NAME + rb"[= ].*$"
_ASSIGNED = rb"(?im)^[ \t]*" + _SECRET_NAME + rb"[ \t]*=.*\n?"
_LOGIN_IN_URL = rb"(https?://)[^/@\s]+@"
# The keys stay outside, so a commit that must be signed would fail.
_SIGNING = rb"(?im)^[ \t]*gpgsign[ \t]*=.*\n?"
_SHELL_FILE = r"(profile|shrc|shenv|aliases|\.fish)$"
_WORD = rb"""(?:[^\s'"\\;&|()<>`]|\\.|'[^'\n]*'|"(?:[^"\\\n]|\\.)*"|(?!))++"""
_SHELL_VARIABLE = (
    rb"(?m)^([ \t]*)(?:(?:(?:export|readonly|declare|typeset) +(?:-\w+ +)?)?(\w+)="
    rb"|set +(?:-[\w-]+ +)*(\w+) +)(" + _WORD + rb")(?:[ \t]+#.*|[ \t]*)$"
)
# These variables are kept even if their value, such as "postgres", is also a password.
_NEEDED = (b"USER", b"LOGNAME", b"HOME", b"PATH", b"SHELL", b"TERM", b"LANG", b"TZ")


class PrivateHome:
    """Puts things in the private home, and remembers that they are not the command's."""

    def __init__(self, home: Path) -> None:
        self.files = home / "files"
        self._home = home
        self.stand_ins: dict[str, list[str]] = {}
        """For a folder of the host, the layers that go on top of it."""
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
            disk.write_file((parent, leaf), data, mode, os.O_EXCL)
            self._placed[name] = [*_stamp(os.lstat(leaf, dir_fd=parent)), origin]

    def offer(self, name: str, data: bytes, mode: int = 0o600) -> None:
        """Put a file at `name`, unless it is there already or the command has changed it."""
        if self.wants(name, origin := zlib.crc32(data, mode)):
            self.write(name, data, mode, origin)

    def stand_in(self, folder: str, name: str, data: bytes) -> None:
        """Have the overlay of the host's `folder` show `data` in place of its file `name`."""
        layer = self._home / "stand-ins" / f"{zlib.crc32(os.fsencode(folder) + data):x}"
        if not (layer / name).exists():
            disk.save(layer / name, data)
        self.stand_ins.setdefault(folder, []).append(str(layer.absolute()))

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
                disk.remove_folder((parent, leaf))
            elif self.is_placed(name):
                disk.remove((parent, leaf))
            disk.make_link((parent, leaf), target)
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

    def layer(self, path: str, label: str) -> "Overlay":
        """The overlay through which the host's folder `path` takes writes."""
        from hashlib import sha256

        from cowtask.sandbox.spec import Overlay

        folder = self._home / "layers" / sha256(os.fsencode(path)).hexdigest()[:16]
        if not (folder / "label").exists():
            for part in ("upper", "work"):
                disk.make_folders(folder / part)
            disk.write_file(folder / "label", os.fsencode(label))
        return Overlay(folder / "upper", folder / "work", (Path(path),))

    def create(self) -> None:
        disk.make_folders(self.files, 0o700)
        disk.set_mode(self.files, 0o700)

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
    """The path of each file beneath `top`, without that prefix. Bytecode is left out."""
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
        disk.remove((parent, name))


def _move_aside(parent: int, name: str) -> None:
    disk.rename((parent, name), (parent, f"{name}.{os.urandom(4).hex()}"))


def _enter(parent: int, name: str) -> int:
    """Open a real folder of that name, whatever stood there."""
    mode = _mode(parent, name)
    if stat.S_ISLNK(mode):
        disk.remove((parent, name))
    elif mode and not stat.S_ISDIR(mode):
        _move_aside(parent, name)
    if not stat.S_ISDIR(mode):
        disk.make_folder((parent, name))
    elif mode & stat.S_IRWXU != stat.S_IRWXU:
        disk.set_folder_mode((parent, name), stat.S_IMODE(mode) | stat.S_IRWXU)
    return os.open(name, _FOLDER, dir_fd=parent)


def make_temporary(store: Path) -> PrivateHome:
    """Make the temporary folders in `store`, on disk, so that work there outlasts a killed run."""
    private = PrivateHome(store)
    private.create()
    for folder in TEMPORARY_FOLDERS:
        private.mount_point(folder[1:], folder=True)
        disk.set_mode(private.files / folder[1:], 0o1777)
    return private


def last_tmpdir(runtime: Path) -> str | None:
    """What TMPDIR was in the last run without mounts."""
    try:
        return os.fsdecode((runtime / _TMPDIR_NOTE).read_bytes())
    except FileNotFoundError:
        return None


def save_tmpdir(runtime: Path, path: str) -> None:
    if path != last_tmpdir(runtime):
        disk.save(runtime / _TMPDIR_NOTE, os.fsencode(path))


def copy_usual(
    private: PrivateHome,
    real_home: str,
    env: Mapping[str, str],
    secrets: "Secrets",
    given: Mapping[str, tuple[bytes, int]] | None = None,
) -> None:
    """Copy the usual settings less their secrets. Those that are `given` take their place."""
    given = given or {}
    _copy(private, real_home, [name for name in _USUAL_SETTINGS if name not in given], env, secrets)
    for name, (data, mode) in given.items():
        data = data if b"\0" in data else without_secrets(name, data, secrets, env)
        private.offer(name, data, mode)


def _copy(
    private: PrivateHome,
    real_home: str,
    tops: Iterable[str],
    env: Mapping[str, str],
    secrets: "Secrets",
) -> None:
    config = env.get("XDG_CONFIG_HOME") or f"{real_home}/.config"
    # A copy is also stale once there are other secrets to keep out of it.
    known = [_RULES, *map(sorted, secrets)]
    edition = zlib.crc32(ascii(known).encode())
    for top in tops:
        source = (
            config + top.removeprefix(".config")
            if top.startswith(".config/")
            else f"{real_home}/{top}"
        )
        for rest, status in _settings_files(source):
            name, origin = top + rest, status.st_mtime_ns ^ edition
            if not private.wants(name, origin):
                continue
            try:
                with open(source + rest, "rb") as file:
                    data = file.read()
            except OSError:
                continue
            data = without_secrets(name, data, secrets)
            private.write(name, data, status.st_mode & 0o700 | 0o600, origin)


def without_secrets(
    name: str, data: bytes, secrets: "Secrets", variables: Container[str] = ()
) -> bytes:
    """Drop the known values, the lines that set a secret, and the passwords of connections.

    A tool's line stays if it only refers to one of the command's `variables`.
    """
    if name.startswith(".terminfo/"):
        return data
    is_shell = re.search(_SHELL_FILE, name)
    if is_shell:
        # Remove the whole line, or it would overwrite a variable that was passed in on purpose.
        data = re.sub(_SHELL_VARIABLE, lambda line: _unless_secret(line, secrets), data)
        for value in secrets.whole:
            pattern = rb"""\b(\w+)=(["']?)%b\2(?![^\s;&|)])""" % re.escape(value)
            data = re.sub(pattern, lambda m: m[0] if m[1] in _NEEDED else m[1] + b"=", data)
    for value in sorted(secrets.anywhere, key=len, reverse=True):
        # A number may have no quotes around it, so only another number keeps the file valid.
        data = data.replace(value, b"0" if value.isdigit() else b"withheld")
    if name.startswith(".config/nvim/"):
        return without_passwords(data)
    data = re.sub(_EXPORTED, rb"\1true", data)
    data = re.sub(
        _ASSIGNED, lambda line: b"true\n" if is_shell else _if_reference(line[0], variables), data
    )
    data = re.sub(_SIGNING, b"", data)
    return without_passwords(re.sub(_LOGIN_IN_URL, rb"\1", data))


def _if_reference(line: bytes, variables: Container[str]) -> bytes:
    found = re.fullmatch(rb"""[^=]*=[ \t]*["']?\$\{(\w+)\??\}["']?\s*""", line)
    return line if found and found[1].decode() in variables else b""


def _unless_secret(line: re.Match[bytes], secrets: "Secrets") -> bytes:
    import shlex

    value = os.fsencode("".join(shlex.split(os.fsdecode(line[4]))))
    secret = value in secrets.whole or any(known in value for known in secrets.anywhere)
    secret = secret or bool(password_spans(value))
    return line[1] + b"true" if secret and (line[2] or line[3]) not in _NEEDED else line[0]


def _settings_files(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Each file's path without the prefix `top`. It follows symlinks, which dotfiles often are."""
    pending = [""]
    for count, name in enumerate(pending):
        if count == _MAX_FILES:
            return
        try:
            status = os.stat(top + name)
            if stat.S_ISDIR(status.st_mode):
                names = sorted(os.listdir(top + name))
                pending += [f"{name}/{child}" for child in names if child != ".git"]
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_FILE:
            yield name, status
