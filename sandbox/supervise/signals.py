"""Hearing this process's signals, for any number of commands at once."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_HEARD = (
    *(signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP),
    *(signal.SIGTSTP, signal.SIGCONT, signal.SIGWINCH),
)

_PATIENCE = 5.0
_listeners: list[Callable[[int], None]] = []
_former: dict[int, Any] = {}


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def hearing(listener: Callable[[int], None]) -> Iterator[None]:
    """Call `listener` for each signal. Off the main thread, signals stay the program's own."""
    if not on_main_thread():
        yield
        return
    if not _listeners:
        for number in _HEARD:
            # What is ignored stays so, as under nohup. None is a handler that is not Python's.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                _former[number] = signal.signal(number, _tell)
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
        if times[-1] - times[0] > _PATIENCE:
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


def _tell(number: int, _: FrameType | None) -> None:
    for listener in tuple(_listeners):
        listener(number)
