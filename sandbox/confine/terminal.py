"""The relay between the user's terminal and the command's own.

The command never holds the user's terminal, so it cannot type into it or outstay the run on it.
"""

import fcntl
import os
import select
import termios
import tty
from contextlib import suppress

import anyio

_CHUNK = 4096
# More than a terminal holds, so a background process that keeps writing cannot hold us up.
_LAST_CHUNKS = 256


class Terminal:
    """Stands a pty in for those of the three streams that are terminals."""

    def __init__(self, stdio: tuple[int, int, int], master: int, slave: int) -> None:
        self._master, self._slave = master, slave
        self._is_terminal = [os.isatty(fd) for fd in stdio]
        terminals = [fd for fd in stdio if os.isatty(fd)]
        # Descriptors of our own, since an event loop lets only one task wait on each.
        self._input = os.dup(terminals[0])
        self._output = os.dup(next((fd for fd in stdio[1:] if os.isatty(fd)), terminals[0]))
        self._saved: list[int | list[bytes | int]] | None = None
        self._unwritten = b""
        self._size = b""
        self._taken = anyio.Event()
        self.fds = [*(slave if os.isatty(fd) else fd for fd in stdio), slave]
        os.set_blocking(master, False)
        with suppress(termios.error):
            termios.tcsetattr(slave, termios.TCSANOW, termios.tcgetattr(self._input))
        self.resize()

    @property
    def interactive(self) -> bool:
        """Whether the keyboard is plainly the command's. In a pipeline a pager may want it."""
        return all(self._is_terminal[:2]) and self.in_foreground

    @property
    def in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self._input) == os.getpgrp()
        except OSError:
            # It is not our controlling terminal, so no shell shares it out.
            return True

    @property
    def taken(self) -> bool:
        return self._saved is not None

    def take(self) -> None:
        """Pass every key on as it is: the command's terminal echoes, edits and interrupts."""
        with suppress(termios.error):
            saved = self._saved or termios.tcgetattr(self._input)
            tty.setraw(self._input, termios.TCSADRAIN)
            if not self._is_terminal[1]:
                # The rest of the pipeline still writes bare newlines to it.
                mode = termios.tcgetattr(self._input)
                mode[tty.OFLAG] = saved[tty.OFLAG]
                termios.tcsetattr(self._input, termios.TCSANOW, mode)
            self._saved = saved
        self._taken.set()

    def give_back(self) -> None:
        saved, self._saved = self._saved, None
        if saved is not None:
            self._taken = anyio.Event()
            with suppress(termios.error):
                termios.tcsetattr(self._input, termios.TCSADRAIN, saved)

    def resize(self) -> None:
        with suppress(OSError):
            size = fcntl.ioctl(self._output, termios.TIOCGWINSZ, bytes(8))
            if size != self._size:
                self._size = size
                fcntl.ioctl(self._master, termios.TIOCSWINSZ, size)

    @property
    def line_waits(self) -> bool:
        """Whether the user typed a line for our standard input that nothing has read."""
        if self.taken or not self._is_terminal[0] or not self.in_foreground:
            return False
        try:
            # A pager turns line editing off, and the keys are then its own.
            by_lines = termios.tcgetattr(self._input)[tty.LFLAG] & termios.ICANON
            return bool(by_lines and any(fcntl.ioctl(self._input, termios.FIONREAD, bytes(4))))
        except (termios.error, OSError):
            return False

    async def relay_keys(self) -> None:
        with suppress(OSError):
            while True:
                await self._taken.wait()
                await anyio.wait_readable(self._input)
                if not self.taken:
                    continue
                if not (keys := os.read(self._input, _CHUNK)):
                    return
                while keys:
                    await anyio.wait_writable(self._master)
                    with suppress(BlockingIOError):
                        keys = keys[os.write(self._master, keys) :]

    async def relay_output(self) -> None:
        while True:
            await anyio.wait_readable(self._master)
            self._read()
            while self._unwritten:
                await anyio.wait_writable(self._output)
                self._write()

    def drain(self) -> None:
        """Show what the command has written so far."""
        for _ in range(_LAST_CHUNKS):
            self._read()
            if not self._unwritten:
                return
            while self._unwritten:
                select.select([], [self._output], [])
                self._write()

    def close(self) -> None:
        self.drain()
        self.give_back()
        for fd in (self._master, self._slave, self._input, self._output):
            os.close(fd)

    def _read(self) -> None:
        with suppress(OSError):
            self._unwritten += os.read(self._master, _CHUNK)

    def _write(self) -> None:
        try:
            self._unwritten = self._unwritten[os.write(self._output, self._unwritten) :]
        except BlockingIOError:
            return
        except OSError:
            # The user's terminal is gone. The command must not block on its own.
            self._unwritten = b""
