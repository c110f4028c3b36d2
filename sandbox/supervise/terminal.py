"""The user's terminal, and the pty that stands in for it.

The command never holds the user's terminal, so it cannot type into it or outstay the run on it.
"""

import fcntl
import os
import select
import termios
import tty
from collections.abc import Callable
from contextlib import suppress

_CHUNK = 4096
# More than a terminal holds, so a background process that keeps writing cannot hold us up.
_LAST_CHUNKS = 256


class Terminal:
    """A pty that replaces those of the command's three streams that are terminals."""

    def __init__(self, stdio: tuple[int, int, int], master: int, slave: int) -> None:
        self.master, self._slave = master, slave
        self._is_terminal = [os.isatty(fd) for fd in stdio]
        terminals = [fd for fd in stdio if os.isatty(fd)]
        # Descriptors of our own, since an event loop lets only one task wait on each.
        self.input = os.dup(terminals[0])
        self.output = os.dup(next((fd for fd in stdio[1:] if os.isatty(fd)), terminals[0]))
        self._saved: list[int | list[bytes | int]] | None = None
        self._unwritten = b""
        self._size = b""
        self.when_taken: Callable[[], None] = lambda: None
        self.fds = [*(slave if os.isatty(fd) else fd for fd in stdio), slave]
        os.set_blocking(master, False)
        with suppress(termios.error):
            termios.tcsetattr(slave, termios.TCSANOW, termios.tcgetattr(self.input))
        self.resize()

    @property
    def interactive(self) -> bool:
        """Whether the keyboard is plainly the command's. In a pipeline a pager may want it."""
        return all(self._is_terminal[:2]) and self.in_foreground

    @property
    def in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.input) == os.getpgrp()
        except OSError:
            # It is not our controlling terminal, so it has no foreground job.
            return True

    @property
    def taken(self) -> bool:
        return self._saved is not None

    def take(self) -> None:
        """Pass every key on as it is: the command's terminal echoes, edits and interrupts."""
        with suppress(termios.error):
            saved = self._saved or termios.tcgetattr(self.input)
            tty.setraw(self.input, termios.TCSADRAIN)
            if not self._is_terminal[1]:
                # The rest of the pipeline still writes bare newlines to it.
                mode = termios.tcgetattr(self.input)
                mode[tty.OFLAG] = saved[tty.OFLAG]
                termios.tcsetattr(self.input, termios.TCSANOW, mode)
            self._saved = saved
        self.when_taken()

    def give_back(self) -> None:
        saved, self._saved = self._saved, None
        if saved is not None:
            with suppress(termios.error):
                termios.tcsetattr(self.input, termios.TCSADRAIN, saved)

    def resize(self) -> None:
        with suppress(OSError):
            size = fcntl.ioctl(self.output, termios.TIOCGWINSZ, bytes(8))
            if size != self._size:
                self._size = size
                fcntl.ioctl(self.master, termios.TIOCSWINSZ, size)

    @property
    def line_waits(self) -> bool:
        """Whether the user typed a line for our standard input that nothing has read."""
        if self.taken or not self._is_terminal[0] or not self.in_foreground:
            return False
        try:
            # A pager turns line editing off, and the keys are then its own.
            by_lines = termios.tcgetattr(self.input)[tty.LFLAG] & termios.ICANON
            return bool(by_lines and any(fcntl.ioctl(self.input, termios.FIONREAD, bytes(4))))
        except (termios.error, OSError):
            return False

    def read_keys(self) -> bytes:
        return os.read(self.input, _CHUNK)

    def type(self, keys: bytes) -> bytes:
        """Pass keys to the command. Returns those that it has no room for yet."""
        try:
            return keys[os.write(self.master, keys) :]
        except BlockingIOError:
            return keys

    def has_output(self) -> bool:
        """Whether the command has written something that is not shown yet."""
        if not self._unwritten:
            with suppress(OSError):
                self._unwritten = os.read(self.master, _CHUNK)
        return bool(self._unwritten)

    def show(self) -> None:
        try:
            self._unwritten = self._unwritten[os.write(self.output, self._unwritten) :]
        except BlockingIOError:
            return
        except OSError:
            # The user's terminal is gone. The command must not block on its own.
            self._unwritten = b""

    def drain(self) -> None:
        """Show what the command has written so far."""
        for _ in range(_LAST_CHUNKS):
            if not self.has_output():
                return
            while self._unwritten:
                select.select([], [self.output], [])
                self.show()

    def close(self) -> None:
        self.drain()
        self.give_back()
        for fd in (self.master, self._slave, self.input, self.output):
            os.close(fd)
