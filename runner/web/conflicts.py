"""Settling a conflict hunk by hunk. The page is a merge tool: it gives the API a whole text."""

import hashlib
import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any, Literal

from starlette.concurrency import run_in_threadpool
from starlette.routing import Route

from cowtask import lazy, semantic
from cowtask.lazy import NamedTuple
from cowtask.runner import ConflictVersions, StaleReviewError, UsageError, Workspace
from cowtask.runner.web.highlighter import Highlighter
from cowtask.runner.web.lines import blocks, texts_of
from cowtask.runner.web.requests import action, route
from cowtask.runner.web.views import PageViews
from cowtask.semantic import Hunk

_CONTEXT = 3
_MARKED = lazy.pattern(
    rb"(?ms)^<{7} the (task|workspace)\r?\n(.*?)^>{7} the (?:task|workspace)(?:\r?\n|\Z)"
)
_MIDDLE = lazy.pattern(rb"(?m)^={7}\r?\n")
_BASE = lazy.pattern(rb"(?m)^\|{7} base\r?\n")

_Choice = Literal["mine", "task"] | dict[Literal["text"], str]
"""One side of a hunk, or the text that the user wrote in its place."""


class Clash(NamedTuple):
    """A hunk in conflict, and the text that leads up to it."""

    before: bytes
    mine: bytes
    task: bytes


class Conflict(NamedTuple):
    versions: ConflictVersions
    clashes: list[Clash]
    rest: bytes

    @property
    def digest(self) -> str:
        """Of what the user chooses between. The preview shows what becomes of the rest."""
        sides = [(clash.mine, clash.task) for clash in self.clashes]
        return hashlib.sha256(ascii(sides).encode()).hexdigest()

    def settled(self, choices: list[Any]) -> bytes:
        if len(choices) != len(self.clashes):
            raise UsageError(f"{self.versions.path} needs one choice for each hunk")
        parts = []
        for clash, choice in zip(self.clashes, choices, strict=True):
            is_side = isinstance(choice, str)
            text = getattr(clash, choice) if is_side else self._edited(clash, choice.get("text"))
            parts += [clash.before, text]
        return b"".join(parts) + self.rest

    def _edited(self, clash: Clash, text: str | None) -> bytes:
        """A browser's field gives line feeds only, and its last line may lack one."""
        try:
            data = (text or "").encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise UsageError("the edited text holds half of a character") from None
        ends_bare = clash is self.clashes[-1] and not self.rest and clash.mine[-1:] not in b"\n"
        if data and not data.endswith(b"\n") and not ends_bare:
            data += b"\n"
        model = clash.mine if b"\n" in clash.mine else self.versions.mine or b""
        return re.sub(rb"\r?\n", b"\r\n", data) if b"\r\n" in model else data


def split(versions: ConflictVersions, mine: bytes) -> Conflict:
    """`mine` is the user's file. It tells a marker from the line under a heading of 7 letters."""
    marked, task = versions.marked or b"", versions.task or b""
    clashes, done = [], 0
    for found in _MARKED.finditer(marked):
        readings = [pair[::-1] if found[1] == b"task" else pair for pair in _readings(found[2])]
        if not readings:
            continue
        if found.end() == len(marked):
            # The markers gave a last line its end.
            readings = [(_ending_as(a, mine), _ending_as(b, task)) for a, b in readings]
        sides = max(readings, key=lambda pair: (pair[0] in mine, pair[1] in task))
        clashes.append(Clash(marked[done : found.start()], *sides))
        done = found.end()
    return Conflict(versions, clashes, marked[done:])


def _readings(text: bytes) -> Iterator[tuple[bytes, bytes]]:
    for middle in _MIDDLE.finditer(text):
        yield _BASE.split(text[: middle.start()])[0], text[middle.end() :]


def _ending_as(side: bytes, whole: bytes) -> bytes:
    return side if whole[-1:] in b"\n" else side.removesuffix(b"\n").removesuffix(b"\r")


def _signed(sign: bytes, text: bytes) -> list[bytes]:
    return [sign + line for line in BytesIO(text)]


def _hunks(conflict: Conflict, context: int) -> Iterator[Hunk]:
    """Each clash as a change from the user's side to the task's."""
    texts = [*(clash.before for clash in conflict.clashes), conflict.rest]
    between = [_signed(b" ", text) for text in texts]
    old = new = 1
    for at, clash in enumerate(conflict.clashes):
        above, below = between[at][-context:], between[at + 1][:context]
        mine, task = _signed(b"-", clash.mine), _signed(b"+", clash.task)
        old, new, around = old + len(between[at]), new + len(between[at]), len(above + below)
        ranges = old - len(above), len(mine) + around, new - len(above), len(task) + around
        yield Hunk(at + 1, *ranges, "", (*above, *mine, *task, *below))
        old, new = old + len(mine), new + len(task)


def routes(workspace: Workspace, views: PageViews) -> list[Route]:
    highlighter = Highlighter()

    def read(task: str, key: str) -> Conflict:
        opened, change = workspace.task(task), views.change(task, key)
        versions = opened.conflict(change.path)
        # A sync that wrote markers has made the user's side the task's base.
        is_marked = versions.marked == opened.contents(change, "after")
        mine = opened.contents(change, "before") if is_marked else versions.mine
        return split(versions, mine or b"")

    async def conflict(task: str, key: str) -> dict[str, Any]:
        """Without hunks, it can only be settled as a whole."""
        try:
            found = await run_in_threadpool(read, task, key)
        except UsageError:
            return {"hunks": []}
        if not (found.versions.mine and found.versions.task):
            return {"hunks": []}
        # The lexer reads all lines, since a string or a comment may begin before a hunk.
        texts = texts_of(list(_hunks(found, context=2**31)))
        colours = await highlighter.colours(found.versions.path, *texts) or ({}, {})
        shown = await run_in_threadpool(blocks, list(_hunks(found, _CONTEXT)), colours)
        for hunk, clash in zip(shown, found.clashes, strict=True):
            hunk["mine"], hunk["task"] = (t.decode(errors="surrogateescape") for t in clash[1:])
        return {"hunks": shown, "digest": found.digest}

    def settle(
        task: str, key: str, digest: str, choices: list[Any], **options: bool
    ) -> dict[str, Any]:
        found, opened = read(task, key), workspace.task(task)
        path = found.versions.path
        if found.digest != digest:
            message = f"the hunks in conflict in {path} have changed again"
            raise StaleReviewError(message, hint="close this, and choose anew", paths=[path])
        data = found.settled(choices)
        mine = opened.contents(views.change(task, key), "workspace")
        outcome = opened.resolve_with(found.versions, data, **options)
        return vars(outcome) | {"hunks": blocks(semantic.hunks(path, mine, data), ({}, {}))}

    fields = "task key digest choices"
    return [
        route("conflict", conflict, "task key"),
        action("resolve-hunks", settle, fields, "force", digest=str, choices=list[_Choice]),
    ]
