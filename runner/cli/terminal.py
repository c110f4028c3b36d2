"""Writing to a terminal or a pipe. Names and text from a task are escaped first."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, islice
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from cowtask.runner import Observer

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
_JSON_NAMES = {"origin": "from", "destination": "to"}
_NAMED_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_BAR_AFTER_SECONDS = 1.0

output_errors: list[OSError] = []
"""Failed writes to the standard output. They are reported last, so no command stops half-way."""


def set_up() -> None:
    for name in ("stdout", "stderr"):
        # If the stream was closed, the next file to be opened must not get its descriptor.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def safe(text: str, keep: str = "") -> str:
    """Spell out whatever could move the cursor, hide or reorder text, or is not UTF-8."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else _escaped(c) for c in text)


def _escaped(character: str) -> str:
    code = ord(character)
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return _NAMED_ESCAPES.get(character) or f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def one_line(text: str, width: int = 70) -> str:
    """A title or a reply, cut to fit."""
    line = safe(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def has_colour(*, err: bool = False) -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return not plain and (sys.stderr if err else sys.stdout).isatty()


def paint(text: str, style: str | None, *, err: bool = False) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and has_colour(err=err) else text


@contextmanager
def writing_output() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        output_errors.append(error)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: str) -> None:
    """Write lines to standard output."""
    with writing_output():
        sys.stdout.write("".join(f"{line}\n" for line in lines))


def write_bytes(data: bytes) -> None:
    with writing_output():
        sys.stdout.buffer.write(data)


def page(lines: Iterable[str]) -> None:
    """On a terminal, what does not fit on the screen goes through the pager."""
    import shutil

    lines = iter(lines)
    rows = shutil.get_terminal_size().lines
    first = list(islice(lines, rows))
    if len(first) < rows or not sys.stdout.isatty():
        say(*first, *lines)
    else:
        from click import echo_via_pager

        os.environ.setdefault("LESS", "FRX")
        with writing_output():
            echo_via_pager((f"{line}\n" for line in chain(first, lines)), color=has_colour())


def tell(line: str) -> None:
    """Write a line to standard error."""
    with suppress(OSError):
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, default: bool = False) -> bool:
    with _asking() as click:
        return bool(click.confirm(question, default))


def prompt(question: str, default: str) -> str:
    with _asking() as click:
        return str(click.prompt(question, default))


@contextmanager
def _asking() -> Iterator[ModuleType]:
    import click

    try:
        yield click
    except click.Abort:
        raise KeyboardInterrupt from None


def cancel() -> NoReturn:
    say("cancelled; nothing changed")
    raise SystemExit(1)


def jsonable(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {_JSON_NAMES.get(key, key): jsonable(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return jsonable(value._asdict())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return jsonable(vars(value))


def print_json(value: Any) -> None:
    import json

    say(json.dumps(jsonable(value)))


class Reporter(Observer):
    """Shows notices, and on a terminal a bar for work that takes more than a second."""

    def __init__(self) -> None:
        self._wanted = sys.stderr.isatty()
        self._since: dict[str, float] = {}
        self._bar: tuple[Progress, TaskID] | None = None

    def notice(self, message: str) -> None:
        self.close()
        tell(f"task: {safe(message)}")

    def waiting_for_joined(self) -> None:
        # A command that joined the sandbox may be at the other end of a pipe from this process.
        # It would wait for the pipe to close while we wait for it, so our ends are closed now.
        errors_too = os.path.sameopenfile(1, 2) and not os.isatty(2)
        with open(os.devnull, "r+b") as nothing:
            for fd in (0, 1, 2) if errors_too else (0, 1):
                if not stat.S_ISREG(os.fstat(fd).st_mode):
                    os.dup2(nothing.fileno(), fd)

    def progress(self, activity: str, done: int, total: int) -> None:
        if not self._wanted:
            return
        if done >= total:
            self._since.pop(activity, None)
            self.close()
        elif self._bar:
            self._bar[0].update(self._bar[1], description=activity, completed=done, total=total)
        elif monotonic() - self._since.setdefault(activity, monotonic()) > _BAR_AFTER_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.start()
            self._bar = bar, bar.add_task(activity, completed=done, total=total)

    def close(self) -> None:
        if self._bar:
            self._bar[0].stop()
            self._bar = None
