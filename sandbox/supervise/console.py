"""The terminal of a detached command, which lasts while the user's terminals come and go.

Its output is kept. A terminal that attaches first gets a drawing of the screen, and from then on
the command's own bytes, so that all works as in the foreground. Nobody who reads holds the command
up: a terminal that falls behind gets a new drawing instead.
"""

import os
import socket
import termios
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from cowtask import lazy
from cowtask.sandbox.inside import wire
from cowtask.sandbox.supervise import escapes, output

if TYPE_CHECKING:
    from cowtask.sandbox.supervise.screen import Screen

_CHUNK = 1 << 16
# More than a terminal holds, so a background process that keeps writing cannot hold us up.
_LAST_CHUNKS = 256
_MOST_UNDRAWN = 1 << 18
_MOST_UNSENT = 1 << 20
_MOST_UNREAD = 16 << 20
_KEPT_LINES = 1000
_LARGEST_SIDE = 1000
_LAST_SECONDS = 2.0
_QUESTION = lazy.pattern(rb"\x1b\[(?:[56]n|0?c)")
_IUTF8 = 0x4000


class _Picture:
    """The screen, drawn only when it is needed, since emulating a terminal is slow."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._screen: Screen | None = None
        self._joiner, self._modes = escapes.Joiner(), escapes.Modes()
        self._undrawn = bytearray()

    def add(self, data: bytes, *, answer: bool) -> bytes:
        """Programs wait for a terminal's answers. With `answer`, this gives them."""
        data = self._joiner.whole(data)
        self._modes.hear(data)
        if answer and _QUESTION.search(data):
            return self._drawn().take(data)
        self._undrawn += data
        if len(self._undrawn) > _MOST_UNDRAWN:
            if escapes.is_lines(bytes(self._undrawn)):
                del self._undrawn[: -_MOST_UNDRAWN // 2]  # That would only scroll away.
            else:
                self._drawn()
        return b""

    def resize(self, size: tuple[int, int]) -> None:
        # Plain lines are better wrapped at the new width.
        if not escapes.is_lines(bytes(self._undrawn)):
            self._drawn()
        self._size = size
        if self._screen:
            self._screen.resize(*size)

    def drawing(self) -> bytes:
        return self._drawn().drawing() + self._modes.entering() + self._joiner.unfinished

    def _drawn(self) -> "Screen":
        if self._screen is None:
            from cowtask.sandbox.supervise.screen import Screen

            self._screen = Screen(*self._size, _KEPT_LINES)
        self._screen.take(bytes(self._undrawn))
        self._undrawn.clear()
        return self._screen


class _Viewer:
    """An attached terminal. Its keys come on `connection`, and it is sent output on `display`."""

    def __init__(self, connection: socket.socket, display: socket.socket) -> None:
        self.connection, self.display = connection, display
        display.setblocking(False)
        self.unsent = bytearray()
        self.needs_drawing = True
        self.wanted = anyio.Event()
        self.scope = anyio.CancelScope()


class Console:
    def __init__(self, folder: Path, size: tuple[int, int], typed: Callable[[bytes], None]) -> None:
        """`size` is in rows and columns."""
        self._output, self._size = output.Writer(folder), _bounded(size)
        self._picture, self._typed = _Picture(self._size), typed
        self._pty: tuple[int, ...] = ()
        self._viewer: _Viewer | None = None
        self._followers: list[socket.socket] = []
        self._unread, self._has_keys = bytearray(), anyio.Event()

    def open(self, master: int, slave: int) -> None:
        self._pty = master, slave
        os.set_blocking(master, False)
        mode = termios.tcgetattr(slave)
        mode[0] |= _IUTF8
        termios.tcsetattr(slave, termios.TCSANOW, mode)
        termios.tcsetwinsize(master, self._size)
        self._output.note_size(self._size)

    async def keep_output(self, heard: Callable[[], None]) -> None:
        while True:
            await anyio.wait_readable(self._pty[0])
            if self._read():
                heard()

    def _read(self) -> bool:
        data = b""
        with suppress(OSError):
            while len(data) < _CHUNK and (more := os.read(self._pty[0], _CHUNK)):
                data += more
        if not data:
            return False
        self._output.add(data)
        if answers := self._picture.add(data, answer=self._viewer is None):
            with suppress(OSError):
                os.write(self._pty[0], answers)
        for follower in self._followers:
            with suppress(OSError):
                follower.send(b".")
        if viewer := self._viewer:
            viewer.unsent += data
            if len(viewer.unsent) > _MOST_UNSENT:
                viewer.needs_drawing = True
                viewer.unsent.clear()
            viewer.wanted.set()
        return True

    async def tell_of_output(self, connection: socket.socket) -> None:
        """Send a byte whenever there is more to read, until either side leaves."""
        if not self._pty:
            return
        connection.setblocking(False)
        self._followers.append(connection)
        try:
            connection.send(b".")
            await anyio.wait_readable(connection)
        finally:
            self._followers.remove(connection)

    async def attend(
        self, connection: socket.socket, display: socket.socket, size: tuple[int, int]
    ) -> None:
        """Serve a terminal until it leaves, or another takes its place."""
        if not self._pty:
            return
        if former := self._viewer:
            with suppress(OSError):
                wire.send(former.connection, "replaced")
            former.scope.cancel()
        viewer = self._viewer = _Viewer(connection, display)
        try:
            self._resize(size)
            with viewer.scope:
                async with anyio.create_task_group() as group:
                    group.start_soon(self._show, viewer)
                    with suppress(OSError):
                        await self._hear(viewer)
                    group.cancel_scope.cancel()
        finally:
            if self._viewer is viewer:
                self._viewer = None

    async def _show(self, viewer: _Viewer) -> None:
        with suppress(OSError):
            while True:
                await anyio.wait_writable(viewer.display)
                self._draw_if_needed(viewer)
                with suppress(BlockingIOError):
                    del viewer.unsent[: viewer.display.send(viewer.unsent)]
                if not viewer.unsent:
                    viewer.wanted = anyio.Event()
                    await viewer.wanted.wait()

    def _draw_if_needed(self, viewer: _Viewer) -> None:
        if viewer.needs_drawing:
            # The first byte cancels a sequence that was cut off.
            viewer.unsent[:] = b"\x18" + self._picture.drawing()
            viewer.needs_drawing = False

    async def _hear(self, viewer: _Viewer) -> None:
        while True:
            await anyio.wait_readable(viewer.connection)
            request, *words = wire.receive(viewer.connection)[0]
            if request == "size":
                self._resize((int(words[0]), int(words[1])))
            elif request == "keys":
                self._type(bytes.fromhex(words[0]))
            else:
                return

    def _type(self, keys: bytes) -> None:
        """Keys wait here for a command that does not read, so that the user can still detach."""
        self._typed(keys)
        self._unread += keys[: _MOST_UNREAD - len(self._unread)]
        self._has_keys.set()

    async def pass_keys(self) -> None:
        # A descriptor of its own, since an event loop lets only one task wait on each.
        master = os.dup(self._pty[0])
        try:
            while True:
                self._has_keys = anyio.Event()
                while self._unread:
                    await anyio.wait_writable(master)
                    with suppress(BlockingIOError):
                        del self._unread[: os.write(master, self._unread)]
                await self._has_keys.wait()
        finally:
            os.close(master)

    def _resize(self, size: tuple[int, int]) -> None:
        if all(size) and (size := _bounded(size)) != self._size:
            self._read()
            self._size = size
            self._picture.resize(size)
            termios.tcsetwinsize(self._pty[0], size)
            self._output.note_size(size)

    def close(self) -> None:
        """Keep and show the last output, and send the readers away."""
        if not self._pty:
            return
        for _ in range(_LAST_CHUNKS):
            if not self._read():
                break
        readers = list(self._followers)
        if viewer := self._viewer:
            self._draw_if_needed(viewer)
            with suppress(OSError):
                viewer.display.settimeout(_LAST_SECONDS)
                viewer.display.sendall(viewer.unsent)
            viewer.scope.cancel()
        for reader in readers:
            with suppress(OSError):
                reader.shutdown(socket.SHUT_RDWR)
        pty, self._pty = self._pty, ()
        wire.close_all(list(pty))


def _bounded(size: tuple[int, int]) -> tuple[int, int]:
    return min(size[0], _LARGEST_SIDE), min(size[1], _LARGEST_SIDE)
