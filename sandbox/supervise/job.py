"""One command in a running sandbox, seen from outside: its start, its job control, its end."""

import errno
import os
import select
import signal
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.sandbox.confine import control
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.spec import Command, Exit
from cowtask.sandbox.supervise import signals

if TYPE_CHECKING:
    from cowtask.sandbox.supervise.terminal import Terminal

TIMED_OUT = Exit(124, timed_out=True)
KILLED = Exit(128 + signal.SIGKILL)
_CUT_OFF = KILLED._replace(
    error="the sandbox ended and took this command with it; the run that started it was ended"
)
_MOMENT = 0.05


class NotRunningError(SandboxError):
    """The sandbox ended before it got the command, which has certainly not run."""

    def __init__(self) -> None:
        super().__init__("the sandbox is no longer running", "`task doctor` may say why it ended")


class Job(ExitStack):
    """A command that has been started. Closing this kills it, if it still runs."""

    def __init__(self, runtime: Path, command: Command) -> None:
        super().__init__()
        if not command.argv or any("\0" in word for word in command.argv):
            raise SandboxError("a command needs a name, and its words cannot hold a zero byte")
        if (connected := control.connect(runtime)) is None:
            raise NotRunningError
        self._attached = self.enter_context(ExitStack())
        self.connection = self._attached.enter_context(connected[0])
        self.terminal: Terminal | None = None
        self.deadline = None if command.timeout is None else time.monotonic() + command.timeout
        self._command, self._asked_to_stop = command, False
        try:
            # A signal handler interrupts anything, so it only leaves a note here.
            self.signals, self._notes = map(self.enter_context, socket.socketpair())
            self._notes.setblocking(False)
            self._start(Surroundings._make(connected[1]))
        except BaseException:
            self.close()
            raise

    def _start(self, surroundings: Surroundings) -> None:
        command, place = self._command, "background"
        fds = list(command.stdio)
        if any(map(os.isatty, fds)):
            from cowtask.sandbox.supervise.terminal import Terminal

            inside = surroundings.mounted
            if not (pty := control.fetch(self.connection, "terminal") if inside else os.openpty()):
                raise NotRunningError
            self.terminal = Terminal(command.stdio, *pty)
            self._attached.callback(self.terminal.close)
            fds = self.terminal.fds
        self.enter_context(signals.hearing(self._note))
        if self.terminal and self.terminal.interactive:
            self.terminal.take()
            place = "foreground"
        env = surroundings.environment(command.env, command.cwd)
        settings = [f"{name}={value}" for name, value in env.items()]
        words = [place, command.cwd, str(len(command.argv)), *command.argv, *settings]
        try:
            wire.send(self.connection, "run", *words, fds=fds)
        except ConnectionError:
            raise NotRunningError from None
        except OSError as error:
            raise SandboxError(f"the command's streams cannot be used: {error.strerror}") from None

    def end_at_once(self, listeners: Iterable[socket.socket]) -> Exit | None:
        """Its end, if that comes within a moment and before anything else wants attention."""
        moment = min(_MOMENT, self._command.timeout or _MOMENT)
        _wait_for_any((self.connection, self.signals, *listeners), moment)
        return self.hear() if self.has_news() else None

    def detach(self) -> None:
        """Let go of the command and give the terminal back, but go on hearing signals."""
        self._attached.close()

    def has_news(self) -> bool:
        return _wait_for_any([self.connection], 0)

    def hear(self) -> Exit | None:
        """Take the next piece of news, which is the command's end unless it has stopped."""
        news, detail, *_ = *wire.receive(self.connection)[0], ""
        if news == "stopped":
            self._stopped(int(detail))
            return None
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
        if news == "lost":
            raise SandboxError(f"the sandbox failed, and ended the command: {detail}")
        return _CUT_OFF

    def pass_on(self, number: int) -> None:
        """Do for the command what a signal to this process means."""
        terminal = self.terminal
        if number not in (signal.SIGWINCH, signal.SIGCONT):
            self._asked_to_stop |= number == signal.SIGTSTP
            self.send_signal(number)
        elif terminal:
            terminal.resize()
            if number == signal.SIGCONT and terminal.interactive and not terminal.taken:
                self.resume_with_keys(terminal, insist=False)

    def send_signal(self, number: int) -> None:
        self._tell("signal", str(number))

    def resume_with_keys(self, terminal: "Terminal", insist: bool) -> None:
        # In the background, taking the terminal stops us until the user brings us forward.
        if insist or terminal.in_foreground:
            terminal.take()
        terminal.resize()
        self._tell("foreground")

    def _stopped(self, reason: int) -> None:
        """Do for the stopped command what a shell's job control would."""
        terminal = self.terminal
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
            self.resume_with_keys(terminal, wants_keys)
        else:
            self.send_signal(signal.SIGCONT.value)

    def _note(self, number: int) -> None:
        with suppress(OSError):
            self._notes.send(bytes([number]))

    def _tell(self, *words: str) -> None:
        with suppress(OSError):
            wire.send(self.connection, *words)


def _wait_for_any(sockets: Iterable[socket.socket], seconds: float) -> bool:
    poll = select.poll()
    for each in sockets:
        poll.register(each, select.POLLIN)
    return bool(poll.poll(seconds * 1000))
