"""The helper, seen from outside: starting its processes, and what they are told and answer."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader

from cowtask.lazy import NamedTuple
from cowtask.sandbox import inside
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.errors import MountError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.inside.plans import Layers, Rules
from cowtask.sandbox.spec import Overlay

FOLDER = os.path.dirname(os.path.realpath(inside.__file__))
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))

_PATIENCE = 60
_KEPT_VARIABLES = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH")


def command_line(module: str, python: str = PYTHON, folder: str = FOLDER) -> list[str]:
    """The command that runs a module of the helper, given where Python and the helper are."""
    start = f"import sys; sys.path.append(sys.argv[1]); from inside.{module} import main; main()"
    options = ["-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}"]
    return [python, *options, "-c", start, os.path.dirname(folder)]


def keep_compiled() -> None:
    """Let Python compile the helper where an installer has not. It cannot in a sandbox."""
    if sys.dont_write_bytecode or not os.access(FOLDER, os.W_OK):
        return
    for name in os.listdir(FOLDER):
        if name.endswith(".py"):
            SourceFileLoader(name, f"{FOLDER}/{name}").get_code(name)


class Helper:
    """A helper process. It ends by itself when the channel closes, as it does if we are killed."""

    def __init__(self, argv: list[str]) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            # In a session of its own it has no terminal, and gets none of the terminal's signals.
            self._process = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ},
                start_new_session=True,
            )
        self._channel.settimeout(_PATIENCE)

    def tell(self, *words: str, fds: tuple[int, ...] = ()) -> None:
        # If it has died, `hear` will say so.
        with suppress(ConnectionError):
            wire.send(self._channel, *words, fds=fds)

    def hear(self) -> tuple[list[str], list[int]]:
        try:
            return wire.receive(self._channel)
        except TimeoutError:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            return ["closed"], []

    def complaint(self) -> str:
        """The last line that it wrote before it gave up."""
        assert self._process.stderr
        os.set_blocking(self._process.stderr.fileno(), False)
        lines = (self._process.stderr.read() or b"").decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else "it ended without a message"

    def hang_up(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def release(self) -> None:
        """Let it end without waiting for it, since unmounting an overlay flushes the filesystem."""
        assert self._process.stderr
        self.hang_up()
        self._channel.close()
        self._process.stderr.close()
        threading.Thread(target=self._process.wait, daemon=True).start()


class Setup(NamedTuple):
    """What an isolation has prepared for the start of a sandbox."""

    surroundings: Surroundings
    wardens: Iterator[Helper]
    """Each is started only when it is asked for, after the one before has failed."""
    local_ports: tuple[int, ...] = ()
    """The host's loopback ports to listen on inside."""
    rules: Rules | None = None
    scratch: str | None = None
    library: str | None = None


def layers_of(overlay: Overlay) -> Layers:
    return Layers(
        lowers=[os.path.abspath(lower) for lower in overlay.lowers],
        upper=os.path.abspath(overlay.upper),
        work=os.path.abspath(overlay.work),
    )


def more_telling(earlier: str, later: str) -> str:
    """Of two tries' complaints. An old bubblewrap's about overlays is never why all failed."""
    return earlier if earlier and "Unknown option" in later else later


def has_listener() -> bool:
    """Whether a sandbox could have system calls stopped for its warden."""
    trial = Helper(command_line("seccomp"))
    try:
        return trial.hear()[0] == ["free"]
    finally:
        trial.release()


def mount_error(workspace: str, reason: str) -> MountError:
    return MountError(
        f"the overlay of {workspace} could not be mounted: {reason}",
        "`--shadow clone` needs no overlay",
    )
