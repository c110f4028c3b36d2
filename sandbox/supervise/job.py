"""One command in a running sandbox, seen from outside: its start, its signals and its end."""

import errno
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal, Protocol

from cowtask.sandbox.confine import access
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.spec import Command, Exit
from cowtask.sandbox.supervise.meter import Spent
from cowtask.sandbox.system.processes import maker_of

if TYPE_CHECKING:
    from cowtask.sandbox.supervise.control import Control
    from cowtask.sandbox.supervise.terminal import Terminal

TIMED_OUT = Exit(124, timed_out=True)
OVER_LIMIT = Exit(124)
KILLED = Exit(128 + signal.SIGKILL)
_CUT_OFF = KILLED._replace(
    error="the sandbox ended and took this command with it; the run that started it was ended"
)
_MOMENT = 0.05


Services = dict[socket.socket, Callable[[socket.socket], Awaitable[None]]]
"""What serves each listener. It is loaded and started by the first connection."""

_SIGNALS = (
    *(signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP),
    *(signal.SIGTSTP, signal.SIGCONT, signal.SIGWINCH),
)
_INTERRUPT_PATIENCE = 5.0
# A process has one handler for each signal, which all of its commands share.
_listeners: list[Callable[[int], None]] = []
_former: dict[int, Any] = {}


class Joined(Protocol):
    """The commands that have joined a sandbox. They need its services until they end."""

    may_leave: bool
    """Whether `leave` is worth calling."""
    unattended: bool
    """Whether nobody waits for this process, so that it has no reason to cut its own wait short."""

    def shut_out(self) -> bool:
        """If none is running, let no more join and say so."""

    def wait(self) -> None:
        """Block until none is running."""

    def outlast(self, ended: Exit) -> None:
        """Called once, if some are running when the first command ends. It may block."""

    def leave(self) -> None:
        """Called next, while the event loop stands still. It may return in a forked process."""

    def announce_wait(self) -> None:
        """Called once, if they then go on for more than a moment."""


class NotRunningError(SandboxError):
    """The sandbox ended before it got the command, which has certainly not run."""

    def __init__(self) -> None:
        super().__init__("the sandbox is no longer running", "`task doctor` may say why it ended")


class Job(ExitStack):
    """A command that has been started. Closing this kills it, if it still runs."""

    def __init__(self, runtime: Path, command: Command, control: "Control | None" = None) -> None:
        super().__init__()
        self.control, self.console = control, control.console if control else None
        self.meter = control.meter if control else None
        self._spent: Spent | None = None
        self.ended_by: Literal["stop", "signal"] | None = None
        """What made us end the command, if anything but its timeout did."""
        if not command.argv or any("\0" in word for word in command.argv):
            raise SandboxError("a command needs a name, and its words cannot hold a zero byte")
        if (connected := access.connect(runtime)) is None:
            raise NotRunningError
        self._attached = self.enter_context(ExitStack())
        self.connection = self._attached.enter_context(connected[0])
        self.terminal: Terminal | None = None
        self.deadline = None if command.timeout is None else time.monotonic() + command.timeout
        self._command = command
        self.early_end: Exit | None = None
        """The exit of a command with limits that could not be started."""
        self._asked_to_stop = self._heard_start = False
        try:
            # A signal handler can interrupt any code, so it only writes to this socket.
            self.signals, self._notes = map(self.enter_context, socket.socketpair())
            self._notes.setblocking(False)
            self._start(Surroundings._make(connected[1]))
        except BaseException:
            self.close()
            raise

    def _start(self, surroundings: Surroundings) -> None:
        command, place = self._command, "background"
        fds = list(command.stdio)
        if self.meter:
            self._attached.callback(self.meter.close)
            fds = list(self.meter.prepare(None if self.console else command.stdio))
        if self.console:
            master, slave = self._open_pty(surroundings)
            self.console.open(master, slave)
            self._attached.callback(self.console.close)
            fds, place = [slave] * 4, "foreground"
        elif any(map(os.isatty, fds)):
            from cowtask.sandbox.supervise.terminal import Terminal

            self.terminal = Terminal((fds[0], fds[1], fds[2]), *self._open_pty(surroundings))
            self._attached.callback(self.terminal.close)
            fds = self.terminal.fds
        self.enter_context(hearing(self._note))
        if self.terminal and self.terminal.interactive:
            self.terminal.take()
            place = "foreground"
        if self.meter and self.meter.holds:
            place += " held"
        env = surroundings.environment(command.env, command.cwd)
        settings = [f"{name}={value}" for name, value in env.items()]
        words = [place, command.cwd, str(len(command.argv)), *command.argv, *settings]
        try:
            wire.send(self.connection, "run", *words, fds=fds)
        except ConnectionError:
            raise NotRunningError from None
        except OSError as error:
            raise SandboxError(f"the command's streams cannot be used: {error.strerror}") from None
        # A held command reads the connection itself, so no signal may be sent to it before "go".
        while self.meter and self.meter.holds and not (self._heard_start or self.early_end):
            _wait_for_any([self.connection], -1)
            self.early_end = self.hear()

    def _open_pty(self, surroundings: Surroundings) -> Sequence[int]:
        inside = surroundings.mounted
        if not (pty := access.fetch(self.connection, "terminal") if inside else os.openpty()):
            raise NotRunningError
        return pty

    def end_at_once(self, listeners: Iterable[socket.socket]) -> Exit | None:
        """The command's exit, if that comes within a moment and before any signal or connection."""
        if self.early_end:
            return self.early_end
        deadline = time.monotonic() + min(_MOMENT, self._command.timeout or _MOMENT)
        while (left := deadline - time.monotonic()) > 0:
            _wait_for_any((self.connection, self.signals, *listeners), left)
            if not self.has_news():
                break
            if ended := self.hear():
                return self.conclude(ended)
        return None

    def conclude(self, ended: Exit) -> Exit:
        """How the command has ended, once its limits are taken into account."""
        if self.meter is None:
            return ended
        self.meter.finish(self._spent, failed=bool(ended.code and not self.ended_by))
        return OVER_LIMIT if self.meter.passed else ended

    def detach(self) -> None:
        """Let go of the command and give the terminal back, but go on hearing signals."""
        self._attached.close()

    def has_ended(self) -> bool:
        """Whether its end waits to be heard."""
        return self.has_news() and self._heard_start

    def has_news(self) -> bool:
        return _wait_for_any([self.connection], 0)

    def hear(self) -> Exit | None:
        """Read the keeper's next message. Gives the command's exit, or None if it goes on."""
        words, fds = wire.receive(self.connection)
        news, detail, *_ = *words, ""
        if news == "started":
            self._heard_start = True
            keeper = _maker_of(fds[0])
            if self.meter:
                self.meter.start(keeper, partial(self.ask_to_end, signal.SIGTERM.value))
            if self.control:
                self.control.started(keeper)
            return None
        if news == "held" and self.meter:
            self.meter.hold(*map(_maker_of, fds))
            self._tell("go")
            return None
        if news == "stopped":
            self._stopped(int(detail))
            return None
        if news == "exited":
            self._spent = Spent(float(words[2]), int(words[3])) if words[2:] else None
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
        """Pass a signal that this process got on to the command, or to its terminal."""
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

    def ask_to_end(self, number: int) -> None:
        """Once it has ended, what it started ends too, though the sandbox may go on."""
        self._tell("signal", str(number), "wholly")
        self.send_signal(signal.SIGCONT.value)

    def resume_with_keys(self, terminal: "Terminal", insist: bool) -> None:
        # In the background, taking the terminal stops us until the user brings us forward.
        if insist or terminal.in_foreground:
            terminal.take()
        terminal.resize()
        self._tell("foreground")

    def _stopped(self, reason: int) -> None:
        """Do for the stopped command what a shell's job control would."""
        if self.console:
            # After Ctrl-Z there is no shell to bring it back.
            if reason != signal.SIGSTOP:
                self._tell("foreground")
            return
        terminal = self.terminal
        wants_keys = terminal is not None and reason in (signal.SIGTTIN, signal.SIGTTOU)
        by_key = terminal is not None and terminal.taken and not wants_keys
        if not (wants_keys or by_key or self._asked_to_stop):
            return
        self._asked_to_stop = False
        if terminal:
            terminal.drain()  # We are about to stop too, also if it only asks a question.
        if not wants_keys and on_main_thread():
            if terminal:
                terminal.give_back()
            suspend(whole_job=by_key)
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


def _maker_of(token: int) -> int | None:
    with socket.socket(fileno=token) as end:
        return maker_of(end)


def _wait_for_any(sockets: Iterable[socket.socket], seconds: float) -> bool:
    poll = select.poll()
    for each in sockets:
        poll.register(each, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def hearing(listener: Callable[[int], None]) -> Iterator[None]:
    """Call `listener` for each signal. Off the main thread, signals stay the program's own."""
    if not on_main_thread():
        yield
        return
    if not _listeners:
        for number in _SIGNALS:
            # An ignored signal stays ignored, as under nohup. None means a handler in C.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                _former[number] = signal.signal(number, _tell_listeners)
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
        while _former and not _listeners:
            signal.signal(*_former.popitem())


@contextmanager
def putting_off_interrupts() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends, unless it comes again after a few seconds."""
    if not on_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    times: list[float] = []

    def note(*_: object) -> None:
        times.append(time.monotonic())
        if times[-1] - times[0] > _INTERRUPT_PATIENCE:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if times:
        raise KeyboardInterrupt


def suspend(*, whole_job: bool) -> None:
    """Stop as Ctrl-Z would have stopped us, and return when the shell resumes us."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    try:
        os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
    finally:
        signal.signal(signal.SIGTSTP, handler)


def _tell_listeners(number: int, _: FrameType | None) -> None:
    for listener in tuple(_listeners):
        listener(number)
