"""The diff of one file for the page: its lines, its pictures, or the reason why it is omitted."""

from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from cowtask import semantic
from cowtask.runner import FileChange, FileDiff, TaskError, UnmetNeed, UsageError, Workspace
from cowtask.runner.web.highlighter import Highlighter
from cowtask.runner.web.lines import blocks, texts_of, with_gaps
from cowtask.runner.web.views import PageViews, conflicts_with_workspace

Shown = dict[str, Any]

_PICTURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}


def picture_type(data: bytes | None) -> str | None:
    """A picture is known by its first bytes, not its name. These formats can hold no script."""
    if data and data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next(
        (kind for start, kind in _PICTURES.items() if (data or b"").startswith(start)), None
    )


def _shares(
    change: FileChange, before: bytes | None, after: bytes | None, hunks: int
) -> list[list[str]]:
    """For each hunk, the symbols that have a share in it."""
    if hunks > 1 and len(change.symbols) > 1:
        return semantic.hunk_symbols(change.path, before or b"", after or b"")
    return [[symbol.name for symbol in change.symbols]] * hunks


class Diffs:
    def __init__(self, workspace: Workspace, views: PageViews) -> None:
        self._workspace, self._views, self._highlighter = workspace, views, Highlighter()

    async def of_task(self, task: str, key: str, whole: bool = False) -> Shown:
        change = self._views.change(task, key)
        shown = await self._compare(task, change, "after", whole)
        if conflicts_with_workspace(change):
            shown["workspace"] = await self._compare(task, change, "workspace", whole)
        return shown

    async def of_step(self, task: str, step: int, path: str) -> Shown:
        change = await run_in_threadpool(self._views.step_change, task, step, path)
        shown = await self._compare(task, change, "after", whole=False)
        return {"omitted": "a picture"} if "pictures" in shown else shown

    async def of_checkpoint(self, checkpoint: int, path: str) -> Shown:
        diffs = await run_in_threadpool(list, self._workspace.diff(checkpoint, only=[path]))
        for diff in diffs:
            if path in (diff.path, diff.origin):
                if diff.omitted:
                    return {"omitted": diff.omitted}
                return await self._lines(path, diff.hunks, diff.hunks)
        return {"hunks": []}

    async def of_commits(self, task: str, path: str) -> Shown:
        """What each git commit does to a path."""

        def read() -> list[FileDiff]:
            return list(self._workspace.task(task).diff(commits=True, only=[path]))

        commits = []
        for diff in await run_in_threadpool(read):
            if path in (diff.path, diff.origin):
                shown: Shown = {"omitted": diff.omitted}
                if not diff.omitted:
                    shown = await self._lines(path, diff.hunks, diff.hunks)
                facts = ("commit", "subject", "refs", "yours")
                commits.append(shown | {name: getattr(diff, name) for name in facts})
        return {"commits": commits}

    def needs(self, task: str, only: list[str]) -> tuple[UnmetNeed, ...]:
        """What a commit of these would lack, whether or not it could be made now."""
        opened = self._workspace.task(task)
        return opened.commit(only=only, approve=True, force=True, dry_run=True).unmet_needs

    def picture(self, request: Request) -> Response:
        name, key, side = (request.path_params[part] for part in ("task", "key", "side"))
        data = self._workspace.task(name).contents(self._views.change(name, key), side)
        if kind := picture_type(data):
            return Response(data, media_type=kind)
        raise UsageError("that is not a PNG, JPEG, GIF or WebP picture")

    async def _compare(self, name: str, change: FileChange, side: Any, whole: bool) -> Shown:
        def read() -> tuple[bytes | None, bytes | None]:
            task = self._workspace.task(name)
            return task.contents(change, "before"), task.contents(change, side)

        try:
            before, after = await run_in_threadpool(read)
        except TaskError as error:
            return {"omitted": error.message}
        sides = {"before": before, side: after}
        if pictures := [each for each, data in sides.items() if picture_type(data)]:
            present = [each for each, data in sides.items() if data is not None]
            if pictures == present:
                return {"pictures": pictures}
        if any(data and semantic.is_binary(data) for data in sides.values()):
            return {"omitted": "binary"}
        hunks = await run_in_threadpool(semantic.hunks, change.path, before, after)
        filled = with_gaps(hunks, before or b"")
        shown = await self._lines(change.path, filled if whole else hunks, filled)
        if side == "after":
            shown["shares"] = await run_in_threadpool(_shares, change, before, after, len(hunks))
        return shown | {"deleted": after is None}

    async def _lines(
        self, path: str, hunks: tuple[semantic.Hunk, ...], context: tuple[semantic.Hunk, ...]
    ) -> Shown:
        """The lexer reads `context`, since a string or comment may begin before a hunk."""
        colours = await self._highlighter.colours(path, *texts_of(context))
        if colours is None and len(context) > len(hunks):
            colours = await self._highlighter.colours(path, *texts_of(hunks))
        return {"hunks": await run_in_threadpool(blocks, hunks, colours or ({}, {}))}
