"""The table of the page's requests."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cowtask.runner import TaskError, Workspace
from cowtask.runner.web import attempts, board, conflicts
from cowtask.runner.web.diffs import Diffs
from cowtask.runner.web.page_state import PageState
from cowtask.runner.web.requests import Number, Selectors, Text, action, error_response, route
from cowtask.runner.web.views import PageViews


def application(workspace: Workspace, prefix: str) -> Starlette:
    # The page sends paths that start at the workspace's root, not at the current folder.
    workspace = Workspace(workspace.root)
    page_state = PageState(workspace)
    views = PageViews(workspace, page_state)
    diffs = Diffs(workspace, views)

    def on_task(method: str) -> Callable[..., Any]:
        return lambda task, **given: getattr(workspace.task(task), method)(**given)

    def fork(task: str, name: str, dry_run: bool, **given: Any) -> dict[str, str] | str:
        workspace.task(task).fork(name, dry_run=dry_run, **given)
        return {"name": name} if dry_run else name

    def withdraw_note(task: str, number: int, dry_run: bool) -> dict[str, str]:
        return {"text": workspace.task(task).withdraw_note(number, dry_run=dry_run)}

    def start() -> dict[str, Any]:
        return {"workspace": str(workspace.root), "preferences": page_state.preferences()}

    def prefer(**choices: Any) -> None:
        page_state.prefer(choices)

    commit: dict[str, Any] = {
        **dict.fromkeys(("approve", "git", "with_needs", "rebase", "squash"), bool),
        **dict.fromkeys(("branch", "message"), str),
        "despite": list[str],
    }
    options = f"only force {' '.join(commit)}"
    routes = [
        route("start", start),
        route("revision", lambda: workspace.revision() + page_state.revision()),
        route("tasks", views.tasks),
        route("task", views.task, "task"),
        route("history", views.history),
        route("checkpoint", workspace.changes, "checkpoint"),
        route("git-commit", views.git_commit, "task commit", commit=Text),
        route("file", diffs.of_task, "task key", "whole", whole=bool),
        route("needs", diffs.needs, "task only"),
        route("step-file", diffs.of_step, "task step path"),
        route("checkpoint-file", diffs.of_checkpoint, "checkpoint path"),
        route("commits-file", diffs.of_commits, "task path"),
        route("prefer", prefer, "", "expanded theme", expanded=bool, theme=str),
        route("mark", views.mark, "task key on", on=bool),
        route("tell", on_task("tell"), "task note", "replacing", note=str, replacing=Number),
        action("withdraw-note", withdraw_note, "task number", number=Number),
        action("commit", on_task("commit"), "task reviewed", options, **commit),
        action("rollback", on_task("rollback"), "task reviewed", "only force"),
        action("undo", on_task("undo"), "task", "step turn only force"),
        action("redo", on_task("redo"), "task", "step turn only force"),
        action("undo-checkpoint", workspace.undo, "checkpoint", "only force"),
        action("redo-checkpoint", workspace.redo, "checkpoint", "only force"),
        action("back", on_task("back"), "task step", "force"),
        action("sync", on_task("sync"), "task", "markers force", markers=bool),
        action(
            "resolve",
            on_task("resolve"),
            "task selectors take",
            "force",
            selectors=Selectors,
            take=str,
        ),
        action("fork", fork, "task name step", "force"),
        *board.routes(workspace, views),
        *conflicts.routes(workspace, views),
        *attempts.routes(workspace),
        Route("/pictures/{task}/{key}/{side}", diffs.picture),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(
        routes=[Mount(prefix, routes=routes)],
        exception_handlers={TaskError: error_response, Exception: error_response},
    )
