"""One command in a running sandbox, seen from outside: its signals, its terminal, its end."""

import errno
import os
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from cowtask.sandbox.confine import control, signals
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.spec import Command, Exit

if TYPE_CHECKING:
    from cowtask.sandbox.confine.terminal import Terminal

# Seconds between asking a command to end and ending it.
GRACE = 2.0
_GLANCE = 0.25
_TIMED_OUT = Exit(124, timed_out=True)
_KILLED = Exit(128 + signal.SIGKILL)
_CUT_OFF = _KILLED._replace(
    error="the sandbox ended and took this command with it; it lasts as long as its first command"
)


async def run(runtime: Path, command: Command) -> Exit:
    if not command.argv or any("\0" in word for word in command.argv):
        raise SandboxError("a command needs a name, and its words cannot hold a zero byte")
    if (connected := control.connect(runtime)) is None:
        raise _not_running()
    connection, fields = connected
    surroundings = Surroundings._make(fields)
    env = surroundings.environment(command.env, command.cwd)
    with connection, ExitStack() as cleanup:
        terminal = None
        if any(map(os.isatty, command.stdio)):
            from cowtask.sandbox.confine.terminal import Terminal

            pty = control.fetch(connection, "terminal") if surroundings.mounted else os.openpty()
            if not pty:
                raise _not_running()
            terminal = Terminal(command.stdio, *pty)
            cleanup.callback(terminal.close)
        return await _Job(connection, command, terminal).run(env)


def _not_running() -> SandboxError:
    return SandboxError("the sandbox is no longer running", "run the command again")


class _Job:
    def __init__(self, connection: socket.socket, command: Command, terminal: "Terminal | None"):
        self._connection, self._command, self._terminal = connection, command, terminal
        self._timed_out = False
        self._asked_to_stop = False
        self._patience = anyio.CancelScope()
        # A signal handler interrupts anything, so it only leaves a note here.
        self._signals, self._notes = socket.socketpair()

    async def run(self, env: dict[str, str]) -> Exit:
        terminal = self._terminal
        with self._signals, self._notes, signals.hearing(self._note):
            self._notes.setblocking(False)
            self._start(env)
            words = ["closed"]
            async with anyio.create_task_group() as group:
                group.start_soon(self._pass_signals)
                if self._command.timeout is not None:
                    group.start_soon(self._time_out, self._command.timeout)
                if terminal:
                    group.start_soon(terminal.relay_keys)
                    group.start_soon(terminal.relay_output)
                    group.start_soon(self._watch, terminal)
                with self._patience:
                    words = await self._last_words()
                group.cancel_scope.cancel()
        return _TIMED_OUT if self._timed_out else self._exit(*words)

    def _start(self, env: dict[str, str]) -> None:
        command, terminal, place = self._command, self._terminal, "background"
        if terminal and terminal.interactive:
            terminal.take()
            place = "foreground"
        settings = [f"{name}={value}" for name, value in env.items()]
        words = [place, command.cwd, str(len(command.argv)), *command.argv, *settings]
        try:
            wire.send(
                self._connection, "run", *words, fds=terminal.fds if terminal else command.stdio
            )
        except ConnectionError:
            raise _not_running() from None
        except OSError as error:
            raise SandboxError(f"the command's streams cannot be used: {error.strerror}") from None

    async def _last_words(self) -> list[str]:
        while True:
            await anyio.wait_readable(self._connection)
            words = wire.receive(self._connection)[0]
            if words[0] != "stopped":
                return words
            self._stopped(int(words[1]))

    def _exit(self, news: str, detail: str = "") -> Exit:
        if news == "exited":
            return Exit(int(detail))
        if news == "not-started":
            missing = int(detail) == errno.ENOENT
            reason = "command not found" if missing else os.strerror(int(detail))
            error = f"{self._command.argv[0]}: {reason}"
            return Exit(127 if missing else 126, not_found=missing, error=error)
        if news == "no-folder":
            raise SandboxError(
                f"cannot enter {self._command.cwd} in the copy: {detail}",
                "start from a folder that the copy has",
            )
        if news == "failed":
            raise SandboxError(f"the command could not be started: {detail}")
        return _KILLED if self._patience.cancelled_caught else _CUT_OFF

    def _stopped(self, reason: int) -> None:
        """Do for the stopped command what a shell's job control would."""
        terminal = self._terminal
        wants_keys = terminal is not None and reason in (signal.SIGTTIN, signal.SIGTTOU)
        by_key = terminal is not None and terminal.taken and not wants_keys
        if not (wants_keys or by_key or self._asked_to_stop):
            return
        self._asked_to_stop = False
        if not wants_keys and signals.on_main_thread():
            if terminal:
                terminal.drain()
                terminal.give_back()
            signals.suspend(whole_job=by_key)
        if terminal and (wants_keys or terminal.interactive or by_key):
            self._resume_with_keys(terminal, wants_keys)
        else:
            self._tell("signal", str(signal.SIGCONT.value))

    def _resume_with_keys(self, terminal: "Terminal", insist: bool) -> None:
        # In the background, taking the terminal stops us until the user brings us forward.
        if insist or terminal.in_foreground:
            terminal.take()
        terminal.resize()
        self._tell("foreground")

    def _note(self, number: int) -> None:
        with suppress(OSError):
            self._notes.send(bytes([number]))

    async def _pass_signals(self) -> None:
        terminal = self._terminal
        while True:
            await anyio.wait_readable(self._signals)
            for number in self._signals.recv(64):
                if number in (signal.SIGTERM, signal.SIGHUP):
                    self._end(number)
                elif number not in (signal.SIGWINCH, signal.SIGCONT):
                    self._asked_to_stop |= number == signal.SIGTSTP
                    self._tell("signal", str(number))
                elif terminal:
                    terminal.resize()
                    if number == signal.SIGCONT and terminal.interactive and not terminal.taken:
                        self._resume_with_keys(terminal, insist=False)

    async def _watch(self, terminal: "Terminal") -> None:
        """Look for what no signal tells: a resize off the main thread, a poll for keys."""
        while True:
            waited = terminal.line_waits
            await anyio.sleep(_GLANCE)
            terminal.resize()
            if waited and terminal.line_waits:
                self._resume_with_keys(terminal, insist=False)

    async def _time_out(self, seconds: float) -> None:
        await anyio.sleep(seconds)
        self._timed_out = True
        self._end(signal.SIGTERM.value)

    def _end(self, number: int) -> None:
        """Ask the command to end. When we hang up after the grace, its keeper kills it."""
        self._tell("signal", str(number))
        self._tell("signal", str(signal.SIGCONT.value))
        self._patience.deadline = min(self._patience.deadline, anyio.current_time() + GRACE)

    def _tell(self, *words: str) -> None:
        with suppress(OSError):
            wire.send(self._connection, *words)
