"""Starting a detached run. Each has a process of its own, so there is no daemon to look after.

That process is in a new session, has no terminal and is nobody's child. It tells its starter how
the start goes, and gives up if the starter has gone before the command could begin.
"""

import gc
import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from cowtask.runner.errors import SandboxError, TaskError
from cowtask.runner.observer import Observer
from cowtask.runner.runs.run import Run
from cowtask.runner.runs.setup import RunRequest, RunStart
from cowtask.runner.state import run_records
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox import disk
from cowtask.sandbox.supervise.output import USUAL_SIZE
from cowtask.sandbox.system import native

MOST_NOTICES = 100
_MAIN = "from cowtask.runner.runs.background import main; main()"


def start(workspace: OpenWorkspace, name: str, request: RunRequest) -> RunStart:
    """Returns once the command has started."""
    Run(workspace, name, request)  # It checks the request.
    env = {"TERM": os.environ.get("TERM") or "xterm-256color", **(request.env or {})}
    request = request._replace(argv=tuple(request.argv), env=env, detached=terminal_size())
    started: RunStart = detach(workspace, partial(_carry_out, name, request))
    return started


def detach(workspace: OpenWorkspace, work: "Callable[[OpenWorkspace, Starter], None]") -> Any:
    """Leave work, which must pickle, to a new process. Returns what it tells once it is running."""
    import subprocess

    ours, theirs = socket.socketpair()
    with clear_errors(), ours, ours.makefile("rb") as answers:
        with theirs:
            # With -P no module comes from the current folder.
            first = subprocess.Popen(
                [sys.executable, "-P", "-c", _MAIN],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        with first, suppress(EOFError, ConnectionError):
            ours.sendall(pickle.dumps((workspace._replace(observer=Observer()), work)))
            while True:
                kind, *words = pickle.load(answers)
                if kind == "running":
                    return words[0]
                if kind == "failed":
                    raise words[0]
                if kind == "notice":
                    workspace.observer.notice(*words)
                elif kind == "progress":
                    workspace.observer.progress(*words)
    raise SandboxError(
        "the process for the detached run ended before its command started",
        hint="run the command without `--detach` to see why",
    )


def terminal_size() -> tuple[int, int]:
    for fd in (1, 2, 0):
        with suppress(OSError):
            columns, rows = os.get_terminal_size(fd)
            if rows and columns:
                return rows, columns
    return USUAL_SIZE


def keep_notice(run_folder: Path, message: str) -> None:
    line = os.fsencode(" ".join(message.splitlines())) + b"\n"
    with suppress(OSError):
        disk.write_file(run_records.notices(run_folder), line, 0o600, os.O_APPEND)


class Starter(Observer):
    """Notices go to the starter while it listens, and later into a file for `attach` to show."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel: socket.socket | None = channel
        self._sending = threading.Lock()
        self.run: Run | None = None
        self._kept = 0

    def tell(self, *words: Any, last: bool = False) -> bool:
        with self._sending:
            if (channel := self._channel) is None:
                return False
            try:
                channel.sendall(pickle.dumps(words))
            except OSError:
                return False
            finally:
                if last:
                    self._channel = None
                    channel.close()
            return True

    def notice(self, message: str) -> None:
        if not self.tell("notice", message) and self.run and self._kept < MOST_NOTICES:
            self._kept += 1
            keep_notice(self.run.folder, message)

    def progress(self, activity: str, done: int, total: int) -> None:
        self.tell("progress", activity, done, total)

    def fail(self, error: TaskError) -> None:
        if not self.tell("failed", error, last=True):
            self.notice(error.message)


def main() -> None:
    """The run's own process. Its standard input is the channel to the starter."""
    if os.fork():
        os._exit(0)
    os.chdir("/")
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    with channel.makefile("rb") as orders:
        workspace, work = pickle.load(orders)
    starter = Starter(channel)
    try:
        work(workspace._replace(observer=starter), starter)
    except TaskError as error:
        starter.fail(error)
    except Exception as error:
        hint = "this is a fault in cowtask; without `--detach`, COWTASK_DEBUG=1 shows where"
        starter.fail(SandboxError(f"{type(error).__name__}: {error}", hint=hint))
    os._exit(0)


def _give_back_memory() -> None:
    """Freezing a large workspace takes much that the C library would keep for the whole run."""
    gc.collect()
    native.give_back_memory()


def _carry_out(name: str, request: RunRequest, workspace: OpenWorkspace, starter: Starter) -> None:
    run = Run(workspace, name, request)

    def running(start: RunStart) -> None:
        starter.tell("running", start, last=True)
        _give_back_memory()

    run.when_running = running
    with clear_errors(), closing(run):
        run.start()
        if not starter.tell("ready"):
            return
        starter.run = run
        result = run.follow()
        if result.timed_out:
            starter.notice("timed out; the changes so far are kept")
    if result.error:
        error = SandboxError(result.error, hint=result.hint)
        error.exit_code = result.exit_code
        raise error
    running(result.start)
