"""Sleeping until a file changes in one of some folders.

On Linux the kernel is asked directly. watchfiles wakes twenty times a second to look for events,
which twenty idle runs cannot afford, so it serves only on macOS, where it uses FSEvents.
"""

import errno
import os
import select
import socket
import struct
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

# Written, given other attributes, moved out, moved in, made or deleted; in a folder and no link.
_WANTED = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x1000000 | 0x2000000
_OPENED = 0x20
_OVERFLOW = 0x4000
_STEP_MS = 50
_EVENT = struct.Struct("iIII")


class Overflow(Exception):
    """More happened than the kernel could keep."""


class _Inotify(ExitStack):
    def __init__(self, top: str, folders: Sequence[str], wanted: int = _WANTED) -> None:
        from cowtask.sandbox.inside.linux import call

        super().__init__()
        with ExitStack() as stack:
            self._woken, self._waker = map(stack.enter_context, socket.socketpair())
            self._fd = call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
            stack.callback(os.close, self._fd)
            self._folders = {}
            for folder in folders:
                path = os.fsencode(os.path.join(top, folder))
                try:
                    self._folders[call("inotify_add_watch", self._fd, path, wanted)] = folder
                except OSError as error:
                    if error.errno == errno.ENOSPC:
                        raise OSError("no inotify watches are left") from None
                    if error.errno not in (errno.EACCES, errno.ENOTDIR):
                        raise
            self.push(stack.pop_all())

    def wait(self, seconds: float | None) -> set[str]:
        """The paths that have changed; none if the time is up, or after `wake`."""
        poll = select.poll()
        for fd in (self._fd, self._woken.fileno()):
            poll.register(fd, select.POLLIN)
        poll.poll(None if seconds is None else seconds * 1000)
        data, at, paths = b"", 0, set()
        with suppress(BlockingIOError):
            data = os.read(self._fd, 1 << 20)
        while at < len(data):
            watch, mask, _, size = _EVENT.unpack_from(data, at)
            at += _EVENT.size + size
            if mask & _OVERFLOW:
                raise Overflow
            if name := data[at - size : at].rstrip(b"\0"):
                paths.add(os.path.join(self._folders[watch], os.fsdecode(name)))
        return paths

    def wake(self) -> None:
        with suppress(OSError):
            self._waker.shutdown(socket.SHUT_WR)


class _Watchfiles(ExitStack):
    def __init__(self, top: str, folders: Sequence[str]) -> None:
        from watchfiles import watch

        super().__init__()
        # FSEvents names each file by its real path.
        self._top, self._woken = os.path.realpath(top), threading.Event()
        batches = watch(
            *(os.path.join(self._top, folder) for folder in folders),
            watch_filter=None,
            recursive=False,
            debounce=_STEP_MS,
            step=_STEP_MS,
            rust_timeout=_STEP_MS,
            yield_on_timeout=True,
            stop_event=self._woken,
            ignore_permission_denied=True,
        )
        self._batches = self.enter_context(closing(batches))
        # The watch begins only when the first batch is asked for.
        self._early = self._next()

    def wait(self, seconds: float | None) -> set[str]:
        deadline = float("inf") if seconds is None else time.monotonic() + seconds
        paths, self._early = self._early | self._next(), set()
        while not (paths or self._woken.is_set()) and time.monotonic() < deadline:
            paths = self._next()
        return paths

    def _next(self) -> set[str]:
        return {path[len(self._top) + 1 :] for _, path in next(self._batches, ())} - {""}

    def wake(self) -> None:
        self._woken.set()


FileEvents = _Inotify | _Watchfiles


def watch(top: str, folders: Sequence[str]) -> FileEvents:
    """Watch these folders of `top`, but not their subfolders."""
    return (_Inotify if sys.platform == "linux" else _Watchfiles)(top, folders)


def watch_opens(folder: str) -> FileEvents | None:
    """Tells of the files that are opened in a folder. Only Linux can."""
    return _Inotify(folder, [""], _OPENED) if sys.platform == "linux" else None
