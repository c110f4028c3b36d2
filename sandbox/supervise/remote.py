"""Asking the process that follows a command for something, through the socket in its folder."""

import os
import select
import signal
import socket
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from cowtask import lazy
from cowtask.sandbox.confine import access
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.supervise import escapes
from cowtask.sandbox.supervise.job import hearing
from cowtask.sandbox.system import native
from cowtask.sandbox.system.processes import maker_of

DETACH_KEY = "Ctrl-\\"
# As a plain terminal sends it, and as those do that a program has asked for more exact keys.
_DETACH = lazy.pattern(rb"\x1c|\x1b\[92(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;92~")
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_CHUNK = 1 << 16


def _ask(folder: Path, *words: str, fds: Sequence[int] = ()) -> socket.socket | None:
    """None if nobody follows the command any more."""
    if (connected := access.connect(folder)) is None:
        return None
    try:
        wire.send(connected[0], *words, fds=list(fds))
    except ConnectionError:
        connected[0].close()
        return None
    return connected[0]


def stop(folder: Path) -> bool:
    """Ask for the command's end, without waiting for it. Says whether anybody was there."""
    if connection := _ask(folder, "stop"):
        with connection, suppress(OSError):
            # Ctrl-Z may have put it to sleep.
            if pid := maker_of(connection):
                os.kill(pid, signal.SIGCONT)
    return connection is not None


def publish(folder: Path, wanted: Sequence[Sequence[int]]) -> None:
    """Have the sandbox publish more ports. Nothing happens if it has ended."""
    if connection := _ask(folder, "publish", *(f"{outer}:{inner}" for outer, inner in wanted)):
        with connection:
            try:
                answer, *words = wire.receive(connection)[0]
            except TimeoutError:
                hint = "if Ctrl-Z has stopped it, bring it back with `fg`"
                raise SandboxError("the run that has the sandbox does not answer", hint) from None
        if answer == "failed":
            raise SandboxError(*words)


def news_of_output(folder: Path) -> Iterator[None]:
    """Yields at once, whenever the command has written more, and last when it has ended."""
    yield
    if connection := _ask(folder, "follow"):
        with connection, suppress(ConnectionError):
            connection.settimeout(None)
            while connection.recv(_CHUNK):
                yield
    yield


def attach(
    folder: Path, keys: int, display: int
) -> Literal["ended", "detached", "replaced"] | None:
    """Make a terminal the command's, and afterwards leave it as it was. None if it is too late."""
    with ExitStack() as stack:
        shown, theirs, signals, notes = map(
            stack.enter_context, (*socket.socketpair(), *socket.socketpair())
        )
        saved = termios.tcgetattr(keys)
        tty.setraw(keys, termios.TCSADRAIN)
        stack.callback(_restore, keys, saved)
        stack.enter_context(hearing(lambda number: _note(notes, number)))
        with theirs:
            connection = _ask(folder, "attach", *_size(display), fds=[theirs.fileno()])
            if connection:  # The screen is drawn once the run has its end.
                native.await_input((keys, *(end.fileno() for end in (shown, signals, connection))))
        if connection is None:
            return None
        stack.enter_context(connection).settimeout(None)
        joiner, modes = escapes.Joiner(), escapes.Modes()
        stack.callback(lambda: _show(display, modes.leaving() + b"\r\n"))
        while True:
            ready = native.await_input((keys, shown.fileno(), signals.fileno()))
            if shown.fileno() in ready:
                if not (data := shown.recv(_CHUNK)):
                    return "replaced" if wire.receive(connection)[0] == ["replaced"] else "ended"
                data = joiner.whole(data)
                modes.hear(data)
                _show(display, data)
            if signals.fileno() in ready:
                if any(number in _ENDING_SIGNALS for number in signals.recv(64)):
                    return "detached"
                _tell(connection, "size", *_size(display))
            if keys in ready:
                typed = b""
                with suppress(OSError):
                    typed = os.read(keys, _CHUNK)
                before, *after = _DETACH.split(typed, 1)
                _tell(connection, "keys", before.hex())
                if after or not typed:
                    return "detached"


def _size(terminal: int) -> tuple[str, ...]:
    try:
        return tuple(map(str, termios.tcgetwinsize(terminal)))
    except termios.error:
        return "0", "0"


def _note(notes: socket.socket, number: int) -> None:
    with suppress(OSError):
        notes.send(bytes([number]), socket.MSG_DONTWAIT)


def _tell(connection: socket.socket, *words: str) -> None:
    with suppress(ConnectionError):
        wire.send(connection, *words)


def _show(display: int, data: bytes) -> None:
    """If the terminal is gone, reading its keys will tell."""
    with suppress(OSError):
        write_all(display, data)


def write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


def _restore(terminal: int, saved: list[int | list[bytes | int]]) -> None:
    with suppress(termios.error):
        termios.tcsetattr(terminal, termios.TCSADRAIN, saved)
