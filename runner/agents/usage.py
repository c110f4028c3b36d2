"""The tokens and prices that agents report: in their transcripts, in a log, or by a hook.

All of it comes from inside the sandbox. It gives only numbers within bounds, from plain files that
the sandbox itself can open. An agent that lies about them is believed.
"""

import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.sandbox.disk import Descriptor

HOOK = "usage"
"""The event by which opencode's plugin reports one answer of the model."""
LOG_VARIABLE = "AIDER_ANALYTICS_LOG"
"""Names a file to which aider adds a line for each answer, whether its analytics are on or off."""

_MOST_TOKENS, _MOST_DOLLARS = 10**9, 10**6
_MOST_ANSWERS, _MOST_FILES = 100_000, 1000
_LONGEST_LINE, _MOST_AT_ONCE = 16 << 20, 256 << 20


class Used(NamedTuple):
    tokens: int = 0
    cached: int = 0
    output: int = 0
    price: float = 0.0
    """Of these tokens, in US dollars."""
    late_price: float = 0.0
    """Of the whole session, from an agent that tells it only when it exits."""

    def plus(self, other: "Used", times: int = 1) -> "Used":
        return Used._make(ours + times * theirs for ours, theirs in zip(self, other, strict=True))


Line = Mapping[str, Any]
Answer = tuple[object, Used]
"""What tells it from the other answers in its file, and what it used."""


def _at(line: object, *keys: str) -> Any:
    for key in keys:
        line = line.get(key) if isinstance(line, dict) else None
    return line


def _count(table: object, *names: str) -> int:
    values = (_at(table, *name.split(".")) for name in names)
    return sum(value for value in values if type(value) is int and 0 <= value <= _MOST_TOKENS)


def _dollars(value: Any) -> float:
    return float(value) if type(value) in (int, float) and 0 <= value <= _MOST_DOLLARS else 0.0


def _claude(line: Line) -> Answer:
    if line.get("type") == "cost-state":
        return "price", Used(late_price=_dollars(line.get("totalCostUSD")))
    usage = _at(line, "message", "usage")
    cached, output = _count(usage, "cache_read_input_tokens"), _count(usage, "output_tokens")
    sent = _count(usage, "input_tokens", "cache_creation_input_tokens") + cached
    return _at(line, "message", "id"), Used(sent + output, cached, output)


def _codex(line: Line) -> Answer:
    """It tells of each answer twice. The sum so far shows that both are the same."""
    told = line.get("payload")
    usage = _at(told, "usage") or _at(told, "info", "last_token_usage")
    so_far = _at(told, "thread_token_usage") or _at(told, "info", "total_token_usage")
    cached, output = _count(usage, "cached_input_tokens"), _count(usage, "output_tokens")
    return _at(so_far, "total_tokens"), Used(_count(usage, "input_tokens") + output, cached, output)


def _gemini(line: Line) -> Answer:
    usage = line.get("tokens")
    output = _count(usage, "output", "thoughts")
    return line.get("id"), Used(
        _count(usage, "input", "tool") + output, _count(usage, "cached"), output
    )


def _opencode(line: Line) -> Answer:
    usage = line.get("tokens")
    cached, output = _count(usage, "cache.read"), _count(usage, "output", "reasoning")
    sent = _count(usage, "input", "cache.write") + cached
    return line.get("id"), Used(sent + output, cached, output, _dollars(line.get("cost")))


def _aider(line: Line) -> Answer:
    told = line.get("properties") if line.get("event") == "message_send" else None
    output, price = _count(told, "completion_tokens"), _dollars(_at(told, "cost"))
    return None, Used(_count(told, "prompt_tokens") + output, 0, output, price)


_READERS: dict[str, Callable[[Line], Answer]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "aider": _aider,
}


class Report:
    """What one session of an agent has used, with its subagents."""

    def __init__(
        self, agent: str, path: str, since: float, open_folder: Callable[[str], Descriptor | None]
    ) -> None:
        """`path` is its transcript's, if it has one. `open_folder` opens one inside the sandbox."""
        self._reader, self._since, self._open_folder = _READERS[agent], since, open_folder
        self._above, self._name = os.path.split(path)
        self._folder: Descriptor | None = None
        self._read_up_to: dict[str, int] = {}
        self._answers: dict[tuple[str, object], Used] = {}
        self._new = Used()

    def hear(self, line: Line, file: str = "") -> None:
        """An answer may be told of several times, with numbers that grow."""
        key, used = self._reader(line)
        if not any(used) or self._is_earlier(line) or len(self._answers) >= _MOST_ANSWERS:
            return
        name = (file, str(key)[:200] if isinstance(key, str | int) else (len(self._answers),))
        known = self._answers.get(name, Used())
        self._answers[name] = now = Used._make(map(max, known, used))
        self._new = self._new.plus(now).plus(known, -1)

    def take(self) -> Used:
        """What is new since this was last asked."""
        if self._folder is None and self._above.startswith("/") and "\0" not in self._above:
            with suppress(ValueError):
                self._folder = self._open_folder(self._above)
        if self._folder is not None:
            with suppress(OSError, ValueError):
                self._read(self._folder, self._name)
                self._read_subagents(self._folder)
        new, self._new = self._new, Used()
        return new

    def close(self) -> None:
        if self._folder is not None:
            os.close(self._folder)
        self._folder, self._above = None, ""

    def _is_earlier(self, line: Line) -> bool:
        """A session that was forked begins with a copy of another's answers."""
        try:
            return datetime.fromisoformat(line["timestamp"]).timestamp() < self._since
        except (KeyError, TypeError, ValueError, OverflowError):
            return False

    def _read_subagents(self, above: int) -> None:
        """Claude Code keeps their transcripts in a folder that is named for the session."""
        flags = os.O_DIRECTORY | os.O_NOFOLLOW
        with (
            Descriptor(os.open(self._name.removesuffix(".jsonl"), flags, dir_fd=above)) as own,
            Descriptor(os.open("subagents", flags, dir_fd=own)) as folder,
        ):
            for name in sorted(os.listdir(folder))[:_MOST_FILES]:
                if name.endswith(".jsonl"):
                    with suppress(OSError):
                        self._read(folder, name)

    def _read(self, folder: int, name: str) -> None:
        if name not in self._read_up_to and len(self._read_up_to) > _MOST_FILES:
            return
        for text in self._new_lines(folder, name):
            if b"oken" in text or b"cost" in text:
                with suppress(ValueError, RecursionError):
                    if isinstance(line := json.loads(text), dict):
                        self.hear(line, name)

    def _new_lines(self, folder: int, name: str) -> Iterator[bytes]:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if not stat.S_ISREG(found.st_mode):
            return
        start = self._read_up_to.get(name, 0)
        start = max(0 if found.st_size < start else start, found.st_size - _MOST_AT_ONCE)
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with (
            Descriptor(os.open(name, flags, dir_fd=folder)) as fd,
            open(fd, "rb", closefd=False) as file,
        ):
            file.seek(start)
            while start < found.st_size:
                text = file.readline(_LONGEST_LINE)
                if not (text.endswith(b"\n") or len(text) == _LONGEST_LINE):
                    return  # The agent is still writing it.
                self._read_up_to[name] = start = start + len(text)
                yield text
