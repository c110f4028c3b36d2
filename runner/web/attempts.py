"""The grid of attempts: their comparison, the diff of one cell, and taking it."""

from collections.abc import Iterable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.routing import Route

from cowtask.runner import Comparison, FileDiff, Workspace
from cowtask.runner.colours import Colours
from cowtask.runner.web.highlighter import Highlighter
from cowtask.runner.web.lines import blocks, texts_of
from cowtask.runner.web.requests import Selectors, action, route


def routes(workspace: Workspace) -> list[Route]:
    highlighter = Highlighter()

    def compare(names: list[str]) -> Comparison:
        return workspace.compare(names)

    def check(names: list[str], dry_run: bool) -> dict[str, Any]:
        found = workspace.compare(names, check=True, dry_run=dry_run)
        passed = [] if dry_run else [each.task for each in found.attempts if each.passed]
        tasks = [each.task for each in found.attempts]
        return {"checks": found.checks, "tasks": tasks, "passed": passed}

    async def cell(task: str, path: str, name: str | None = None) -> dict[str, Any]:
        def read() -> list[FileDiff]:
            return list(workspace.task(task).diff(only=[_selector(path, name)]))

        files = []
        for diff in await run_in_threadpool(read):
            colours = await highlighter.colours(diff.path, *texts_of(diff.hunks))
            files.append(await run_in_threadpool(_shown, diff, colours))
        return {"files": files}

    def take(
        task: str, source: str, path: str, name: str | None = None, **options: bool
    ) -> dict[str, Any]:
        opened, only = workspace.task(task), [_selector(path, name)]
        diffs: Iterable[FileDiff] = opened.diff(to=source, only=only) if options["dry_run"] else ()
        files = [_shown(diff, None) for diff in diffs]
        return vars(opened.take(source, only=only, **options)) | {"files": files}

    return [
        route("compare", compare, "names", names=Selectors),
        route("cell", cell, "task path", "name"),
        action("check", check, "names", names=Selectors),
        action("take", take, "task source path", "name force", source=str),
    ]


def _selector(path: str, name: str | None) -> str:
    """Without a name, a cell stands for the whole file. The slash tells a file from a namesake."""
    return path if name is None else f"{path}/::={name}"


def _shown(diff: FileDiff, colours: Colours | None) -> dict[str, Any]:
    facts = {name: getattr(diff, name) for name in ("path", "origin", "change", "omitted")}
    return facts | {"hunks": blocks(diff.hunks, colours or ({}, {}))}
