"""The files through which a proxy asks the user about a host, and gets the answer.

They lie in the state folder, which no sandbox sees, so only the user can answer. The proxy alone
writes the questions. Answers are only ever appended, a line for each, so they need no lock.
"""

import heapq
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from cowtask.lazy import NamedTuple
from cowtask.sandbox import disk
from cowtask.sandbox.network.reach import is_plainly_private
from cowtask.sandbox.network.rules import HostPattern, parse_host

Word = Literal["allow", "allow-private", "deny"]
_WORDS: tuple[Word, ...] = ("allow", "allow-private", "deny")


class Answer(NamedTuple):
    when: str
    """In UTC and ISO 8601, so that it sorts as text."""
    word: Word
    pattern: HostPattern


class Question(NamedTuple):
    host: str
    port: int
    private: bool
    """Whether the host is known to be on the user's own machine or network."""
    asked: float
    expires: float

    @property
    def target(self) -> str:
        return str(HostPattern(self.host, self.port))

    def is_settled_by(self, answer: Answer | None) -> bool:
        """A yes to a name that looked public says nothing of a private address behind it."""
        if answer is None:
            return False
        return answer.word != "allow" or not self.private or is_plainly_private(self.host)


def post(file: Path, questions: Iterable[Question]) -> None:
    if listed := list(questions):
        disk.save(file, json.dumps(listed).encode())
    else:
        disk.discard(file)


def posted(file: Path) -> list[Question]:
    """A killed run leaves its questions behind."""
    try:
        return [Question(*each) for each in json.loads(file.read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def record(file: Path, word: Word, pattern: HostPattern) -> None:
    from datetime import UTC, datetime

    line = f"{datetime.now(UTC).isoformat(timespec='microseconds')} {word} {pattern}\n"
    # An editor or a power cut may have left the last line open.
    if file.exists() and file.read_bytes()[-1:] not in (b"", b"\n"):
        line = f"\n{line}"
    with disk.create(file, 0o600, os.O_APPEND) as fd:
        disk.write(fd, line.encode())
        disk.flush(fd)


def answer_to(files: Iterable[Path], host: str, port: int) -> Answer | None:
    """The newest that covers the host."""
    answers = list(heapq.merge(*map(_answers, files)))
    return next((each for each in reversed(answers) if each.pattern.matches(host, port)), None)


def _answers(file: Path) -> Iterator[Answer]:
    """A line that cannot be read is no answer, so the user is asked again."""
    try:
        lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return
    for line in lines:
        with suppress(ValueError):
            when, word, pattern = line.split()
            if not when.startswith("#"):
                yield Answer(when, _WORDS[_WORDS.index(word)], parse_host(pattern))
