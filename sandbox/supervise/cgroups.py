"""Having the kernel hold a command to its limits, with cgroup v2.

A cgroup is made only where the user may: in a scope that their systemd gives us, or in a subtree
that was delegated to them. The limits are set on one cgroup, and the command runs in a child of
it. So a command that mounts cgroups in a namespace of its own still cannot reach its limits.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.limits import Limit, Limits

CONTROLLERS: dict[Limit, str] = {"memory": "memory", "cpus": "cpu", "processes": "pids"}

_TOP = Path("/sys/fs/cgroup")
_PREFIX = "cowtask-"
_PERIOD = 100_000
_MOST_PIDS = 1 << 22
_PATIENCE, _PAUSE = 5.0, 0.005
# The file that tells of a passed limit, and its line.
_EVENTS: dict[Limit, tuple[str, bytes]] = {
    "memory": ("memory.events", b"oom"),
    "processes": ("pids.events", b"max"),
}


class Unavailable(Exception):
    """Its text says why no cgroup can be made here."""


class Cgroup:
    """A new cgroup that has one process in it, and then all that this one starts."""

    def __init__(self, limits: Limits, pid: int, keeper: int) -> None:
        """`keeper` is a process that outlasts the command. The limits do not hold for it."""
        wanted = {name: c for name, c in CONTROLLERS.items() if getattr(limits, name) is not None}
        above = _place(pid, keeper)
        self.holds = tuple(name for name in wanted if _hands_down(above, wanted[name]))
        if not self.holds:
            raise Unavailable(f"{above} has no {' or '.join(wanted.values())} controller")
        for stale in above.glob(f"{_PREFIX}*-*"):
            if not os.path.exists(f"/proc/{stale.name.split('-')[1]}"):
                _remove(stale)
        self._folder = above / f"{_PREFIX}{os.getpid()}-{pid}"
        self._events: list[tuple[Limit, int]] = []
        try:
            self._build(limits, pid)
        except OSError as error:
            self.close()
            raise Unavailable(f"no cgroup can be made in {above}: {error.strerror}") from None

    def _build(self, limits: Limits, pid: int) -> None:
        folder, command = self._folder, self._folder / "command"
        disk.make_folders(command, 0o755)
        if "memory" in self.holds:
            _set(folder / "memory.max", limits.memory)
            _set(folder / "memory.oom.group", 1)
            if (folder / "memory.swap.max").exists():
                _set(folder / "memory.swap.max", 0)
        if "cpus" in self.holds and limits.cpus:
            cpus = min(limits.cpus, os.cpu_count() or limits.cpus)
            _set(folder / "cpu.max", f"{round(cpus * _PERIOD)} {_PERIOD}")
        if "processes" in self.holds and limits.processes:
            _set(folder / "pids.max", min(limits.processes, _MOST_PIDS))
            # Before Linux 6.11 a refused fork is counted only in the cgroup that made it.
            _set(folder / "cgroup.subtree_control", "+pids")
        for name in _EVENTS.keys() & self.holds:
            for each in (folder, command) if name == "processes" else (folder,):
                self._events.append((name, os.open(each / _EVENTS[name][0], os.O_RDONLY)))
        _set(command / "cgroup.procs", pid)

    @property
    def alarms(self) -> list[int]:
        """Descriptors that `poll` marks with POLLPRI when `passed` may have news."""
        return [fd for _, fd in self._events]

    def passed(self) -> Limit | None:
        for name, fd in self._events:
            with suppress(OSError):
                words = os.pread(fd, 4096, 0).split()
                if words[words.index(_EVENTS[name][1]) + 1] != b"0":
                    return name
        return None

    def kill(self) -> None:
        """Every process at once, however fast they fork. It needs Linux 5.14."""
        with suppress(OSError):
            _set(self._folder / "cgroup.kill", 1)

    def close(self) -> None:
        while self._events:
            os.close(self._events.pop()[1])
        self.kill()
        deadline = time.monotonic() + _PATIENCE
        while not _remove(self._folder) and time.monotonic() < deadline:
            time.sleep(_PAUSE)


def trial() -> tuple[tuple[Limit, ...], str | None]:
    """The limits that a cgroup can hold here, found by making one; and why not the others."""
    with _waiting_process() as first, _waiting_process() as second:
        try:
            made = Cgroup(Limits(memory=1 << 30, cpus=1, processes=100), first.pid, second.pid)
        except Unavailable as error:
            return (), str(error)
        made.close()
    lacking = [controller for name, controller in CONTROLLERS.items() if name not in made.holds]
    return made.holds, f"no {' or '.join(lacking)} controller is delegated" if lacking else None


def _waiting_process() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(["/bin/sh", "-c", "read _"], stdin=subprocess.PIPE)


def _place(pid: int, keeper: int) -> Path:
    """A cgroup in which the user may make others."""
    if sys.platform != "linux" or not (_TOP / "cgroup.controllers").exists():
        raise Unavailable("this system does not use cgroup v2")
    if scope := _scope_from_systemd((pid, keeper)):
        return scope
    own = _cgroup_of("self")
    # A cgroup with processes in it cannot have limited children, unless it is the machine's root.
    if not (own / "cgroup.type").exists() and os.access(own / "cgroup.procs", os.W_OK):
        return own
    if own != _TOP and _is_delegated(own.parent):
        return own.parent
    raise Unavailable("no systemd user manager answers, and no cgroup is delegated to you")


def _is_delegated(folder: Path) -> bool:
    if not (folder.is_relative_to(_TOP) and os.access(folder / "cgroup.procs", os.W_OK)):
        return False
    if os.geteuid() != 0 or folder == _TOP:
        return True
    # Root can write to all of them, so it goes by the mark that systemd leaves.
    if sys.platform == "linux":
        with suppress(OSError):
            return not {"user.delegate", "trusted.delegate"}.isdisjoint(os.listxattr(folder))
    return False


def _scope_from_systemd(pids: tuple[int, int]) -> Path | None:
    """Have the user's manager move both to a scope. It removes that when the last has ended."""
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    if not (
        runtime and os.path.exists(f"{runtime}/systemd") and (busctl := shutil.which("busctl"))
    ):
        return None
    name = f"{_PREFIX}{pids[0]}-{os.urandom(4).hex()}.scope"
    call = [busctl, "--user", f"--timeout={_PATIENCE}", "call", "org.freedesktop.systemd1"]
    call += ["/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit"]
    call += ["ssa(sv)a(sa(sv))", name, "fail", "3", "PIDs", "au", "2", *map(str, pids)]
    call += ["Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0"]
    if subprocess.run(call, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode:
        return None
    deadline = time.monotonic() + _PATIENCE
    while any(_cgroup_of(pid).name != name for pid in pids):
        if time.monotonic() > deadline:
            return None
        time.sleep(_PAUSE)
    scope = _cgroup_of(pids[0])
    try:
        _move(pids, scope / "keeper")
    except OSError as error:
        raise Unavailable(f"systemd does not delegate {scope}: {error.strerror}") from None
    return scope


def _move(pids: Iterable[int], folder: Path) -> None:
    disk.make_folders(folder, 0o755)
    for pid in pids:
        _set(folder / "cgroup.procs", pid)


def _cgroup_of(pid: int | str) -> Path:
    try:
        return _TOP / Path(f"/proc/{pid}/cgroup").read_text().partition("0::/")[2].rstrip("\n")
    except OSError:
        raise Unavailable("the command ended before it could be given a cgroup") from None


def _hands_down(folder: Path, controller: str) -> bool:
    """Whether its children have that controller. The machine's root is left as it is."""
    control = folder / "cgroup.subtree_control"
    try:
        if controller not in control.read_text().split():
            if not (folder / "cgroup.type").exists():
                return False
            _set(control, f"+{controller}")
    except OSError:
        return False
    return True


def _set(file: Path, value: object) -> None:
    disk.write_file(file, str(value).encode())


def _remove(folder: Path) -> bool:
    """Says whether it is gone. The kernel keeps one that still has a process."""
    for each, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            disk.remove_folder(each)
    return not folder.exists()
