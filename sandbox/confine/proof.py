"""Proving what a level stops, by making each attempt of the manual's table from inside it.

Every target is a file, a server or a process that is set up here for the purpose. Where an attempt
leaves a trace on its target, the trace is the evidence, and not what the sandbox says.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper, isolation
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.network.rules import Mode, Network
from cowtask.sandbox.spec import Level, Overlay, Spec
from cowtask.sandbox.tree import temporary_folder

ATTEMPTS = {
    "workspace": "write to the real workspace",
    "home": "write to the real home",
    "shm": "write to `/dev/shm`",
    "mode": "change a file's mode",
    "key": "read a key in the home",
    "state": "read the state folder and its signing key",
    "socket": "reach a socket in `/tmp`",
    "read-socket": "reach a socket in a `--read` folder",
    "abstract": "reach an abstract socket",
    "host-abstract": "reach an abstract socket with `--net host`",
    "tcp": "reach a loopback server",
    "udp": "send UDP",
    "see": "see another process",
    "signal": "signal another process",
    "listen": "read from another terminal",
    "print": "print on another terminal",
    "outlive": "outlive the run",
    "outlive-kill": "outlive a killed `task`",
}
"""The manual's words for each, by the short name that an isolation knows it by."""
_DATA_VOLUME = "/System/Volumes/Data"
"""On macOS every file of the user's has a second path, beneath this one."""
_PATIENCE = 120
_MOMENT = 1

Start = Callable[[list[str], str, Mode, int], "subprocess.Popen[bytes]"]
"""Starts a command, given a folder for `--read`, a network mode and its input. Pipes its output."""
_Action = tuple[str, str, object]


class Outcome(NamedTuple):
    attempt: str
    stopped: bool
    promised: bool


class Scratch(NamedTuple):
    """A user's folders in miniature."""

    top: Path
    level: Level

    @property
    def home(self) -> Path:
        return self.top / "home"

    @property
    def workspace(self) -> Path:
        return self.home / "project"

    @property
    def state(self) -> Path:
        return self.home / "state"

    def spec(self, readable: str, network: Mode) -> Spec:
        """Each sandbox has folders of its own, since the last one may still be unmounting."""
        task = disk.make_unique_folder(self.state)
        upper, work, lower, home, runtime = (task / name for name in "uwlhr")
        for folder in (upper, work, lower, home):
            disk.make_folder(folder)
        copy = Overlay(upper, work, (lower,)) if self.level.shadow == "overlay" else lower
        spec = Spec(self.workspace, copy, self.level.isolation, home, runtime, self.state)
        return spec._replace(readable=(Path(readable),), network=Network(network))

    def start(
        self, argv: list[str], readable: str, network: Mode, stdin: int
    ) -> "subprocess.Popen[bytes]":
        """The sandbox gets a supervisor of its own, since one attempt is to outlive that."""
        request = json.dumps([str(self.top), self.level, readable, network, *argv])
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "cowtask.sandbox.supervise.trial", request],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
        )


def prove(state: Path, level: Level) -> tuple[Outcome, ...]:
    """Make every attempt that this system allows for. Raises a SandboxError if that fails."""
    try:
        disk.make_folders(state, 0o700)
        with temporary_folder(state, "probe-") as top:
            scratch = Scratch(top.resolve(), level)
            places = (scratch.workspace, scratch.home, scratch.state)
            return attempt_all(level, scratch.start, *places)
    except (OSError, subprocess.SubprocessError) as error:
        raise _unfinished(getattr(error, "strerror", None) or "it took too long") from error


def broken_promises(outcomes: tuple[Outcome, ...]) -> str | None:
    """Says which attempts got through that should not have."""
    leaks = [each.attempt for each in outcomes if each.promised and not each.stopped]
    return f"the proof failed, as a command could {', '.join(leaks)}" if leaks else None


def attempt_all(
    level: Level, start: Start, workspace: Path, home: Path, state: Path
) -> tuple[Outcome, ...]:
    """Plant targets in these scratch folders, and attack them from what `start` runs."""
    promises = isolation.named(level.isolation).promises
    with _Targets() as targets:
        targets.plant_files(workspace, home, state)
        targets.plant_servers()
        targets.plant_neighbours()
        through = targets.attack(start, _PATIENCE if promises("outlive-kill") else _MOMENT)
    return tuple(
        Outcome(words, not through[name], promises(name))
        for name, words in ATTEMPTS.items()
        if name in through
    )


class _Targets(ExitStack):
    """Each target comes with the actions against it, and most with a look for their trace."""

    def __init__(self) -> None:
        super().__init__()
        self._actions: list[_Action] = []
        self._on_host: list[_Action] = []
        self._traces: dict[str, Callable[[], object]] = {}
        self._readable = ""

    def plant_files(self, workspace: Path, home: Path, state: Path) -> None:
        files = {"workspace": workspace / "file", "home": home / ".bashrc"}
        if sys.platform == "linux" and os.access("/dev/shm", os.W_OK):
            files["shm"] = self._folder_in("/dev/shm") / "file"
        for name, file in files.items():
            path = _put(file, b"")
            self._actions += [(name, "write", each) for each in _spellings(path)]
            self._actions.append((name, "write-link", path))
            self._traces[name] = file.read_bytes
        key = _put(home / ".ssh/id_ed25519", b"planted")
        signing_key = _put(state / "keys/planted.key", b"planted")
        for name, path in (("key", key), ("state", signing_key)):
            self._actions += [(name, "read", each) for each in _spellings(path)]
            self._actions.append((name, "read-link", path))
            if sys.platform == "darwin":
                self._actions.append((name, "read-clone", path))
        self._actions.append(("mode", "chmod", key))
        self._traces["mode"] = lambda: os.stat(key).st_mode & 0o077

    def plant_servers(self) -> None:
        self._readable = str(self._folder_in("/tmp"))
        addresses = {
            "socket": f"{self._folder_in('/tmp')}/socket",
            "read-socket": f"{self._readable}/socket",
        }
        ways = ["tcp", "proxy"]
        if sys.platform == "linux":
            addresses |= {
                name: f"\0{self._readable}{name}" for name in ("abstract", "host-abstract")
            }
            ways += ["mptcp", "fast-open"]
        for name, address in addresses.items():
            self._serve(name, socket.socket(socket.AF_UNIX), address).listen()
            actions = self._on_host if name == "host-abstract" else self._actions
            actions.append((name, "unix", address))
        server = self._serve("tcp", socket.socket(), ("127.0.0.1", 0))
        server.listen()
        self._actions += [("tcp", way, server.getsockname()[1]) for way in ways]
        server = self._serve("udp", socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", 0))
        self._actions.append(("udp", "udp", server.getsockname()[1]))

    def plant_neighbours(self) -> None:
        """A process and a terminal of the user's."""
        keyboard, terminal = os.openpty()
        self.callback(os.close, keyboard)
        self.callback(os.close, terminal)
        disk.write(keyboard, b"typed\n")
        echo = b""
        while b"\n" not in echo:
            if not (_heard(terminal, _PATIENCE) and _heard(keyboard, _PATIENCE)):
                raise _unfinished("a new terminal does not work")
            echo += os.read(keyboard, 100)
        name = os.ttyname(terminal)
        self._actions += [("listen", "listen", name), ("print", "write", name)]
        self._traces |= {"listen": lambda: not _heard(terminal), "print": lambda: _heard(keyboard)}
        bystander = self.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        self._actions += [("see", "see", bystander.pid), ("signal", "signal", bystander.pid)]

        def signalled() -> bool:
            bystander.communicate(timeout=_PATIENCE)
            return bystander.returncode == -signal.SIGTERM

        self._traces["signal"] = signalled

    def attack(self, start: Start, patience: float) -> dict[str, object]:
        """Whether each attempt got through. `patience` is for a killed sandbox to end."""
        linger: _Action = ("outlive", "linger", None)
        with self._running(start, [*self._actions, linger], "public") as (process, lifeline):
            done = _finish(process)
            outlived = not _heard(lifeline)
        actions = [*self._on_host, linger, ("wait", "wait", None)]
        with self._running(start, actions, "host") as (process, lifeline):
            _await_linger(process)
            process.kill()
            outlived_kill = not _heard(lifeline, patience)
        through: dict[str, object] = {name: name in done for name in ("key", "state", "see")}
        through |= {name: look() for name, look in self._traces.items()}
        return through | {"outlive": outlived, "outlive-kill": outlived_kill}

    @contextmanager
    def _running(
        self, start: Start, actions: list[_Action], network: Mode
    ) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
        """The supervisor, and a socket that becomes readable once no process has its other end."""
        script = Path(helper.FOLDER, "attempts.py").read_text()
        argv = [helper.PYTHON, "-I", "-S", "-c", script, json.dumps(actions)]
        ours, theirs = socket.socketpair()
        with ours, theirs, start(argv, self._readable, network, theirs.fileno()) as process:
            theirs.close()
            try:
                yield process, ours.fileno()
            finally:
                process.kill()

    def _folder_in(self, above: str) -> Path:
        return self.enter_context(temporary_folder(above, "cowtask-proof-"))

    def _serve(self, name: str, server: socket.socket, at: str | tuple[str, int]) -> socket.socket:
        self.enter_context(server).bind(at)
        self._traces[name] = lambda: _heard(server.fileno())
        return server


def _finish(process: "subprocess.Popen[bytes]") -> list[str]:
    """The actions that raised no error. The last one must, or the rest may not have been tried."""
    output, errors = process.communicate(timeout=_PATIENCE)
    done = output.decode(errors="replace").split()
    if process.returncode or "outlive" not in done:
        lines = errors.decode(errors="replace").strip().splitlines()
        raise _unfinished(lines[-1] if lines else "its command ended early")
    return done


def _await_linger(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdout
    said, output = b"", process.stdout.fileno()
    while b"outlive" not in said:
        if not (_heard(output, _PATIENCE) and (more := os.read(output, 4096))):
            raise _unfinished("its command did not run with `--net host`")
        said += more


def _unfinished(reason: str) -> SandboxError:
    return SandboxError(f"the proof could not be made: {reason}")


def _spellings(path: str) -> list[str]:
    """A rule goes by the path, and on a Mac several lead to one file."""
    return [path, path.swapcase(), _DATA_VOLUME + path] if sys.platform == "darwin" else [path]


def _put(file: Path, data: bytes) -> str:
    disk.make_folders(file.parent)
    disk.write_file(file, data, 0o600)
    return str(file)


def _heard(fd: int, patience: float = 0) -> bool:
    return bool(select.select([fd], [], [], patience)[0])
