"""The page's requests. Each is a POST of JSON, since a file's name need not fit in a URL."""

import json
from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cowtask.runner import TaskError, Workspace
from cowtask.runner.web import fields
from cowtask.runner.web.files import Files
from cowtask.runner.web.memory import Memory
from cowtask.runner.web.views import Views

_STATUS = {"usage": 400, "conflict": 409, "stale": 409, "busy": 409}


def application(workspace: Workspace, prefix: str) -> Starlette:
    # The page's paths start at the root, wherever it was started.
    workspace = Workspace(workspace.root)
    memory = Memory(workspace)
    views = Views(workspace, memory)
    files = Files(workspace, views)

    def on_task(method: str) -> Callable[..., Any]:
        return lambda task, **given: getattr(workspace.task(task), method)(**given)

    def fork(task: str, name: str, step: int) -> str:
        return workspace.task(task).fork(name, step=step).name

    def start() -> dict[str, Any]:
        return {"workspace": str(workspace.root), "preferences": memory.preferences()}

    routes = [
        _call("start", start),
        _call("revision", workspace.revision),
        _call("tasks", views.tasks),
        _call("task", views.task, "task"),
        _call("history", views.history),
        _call("file", files.of_task, "task key", "whole"),
        _call("step-file", files.of_step, "task step path"),
        _call("checkpoint-file", files.of_checkpoint, "checkpoint path"),
        _call("commits-file", files.of_commits, "task path"),
        _call("prefer", lambda **given: memory.prefer(given), "", "expanded theme"),
        _call("mark", views.mark, "task key on"),
        _call("commit", on_task("commit"), "task reviewed", "only approve dry_run"),
        _call("rollback", on_task("rollback"), "task reviewed", "only dry_run"),
        _call("undo", on_task("undo"), "task", "step turn only dry_run"),
        _call("redo", on_task("redo"), "task", "step turn only dry_run"),
        _call("undo-checkpoint", workspace.undo, "checkpoint", "dry_run"),
        _call("redo-checkpoint", workspace.redo, "checkpoint", "dry_run"),
        _call("back", on_task("back"), "task step", "dry_run"),
        _call("sync", on_task("sync"), "task", "markers dry_run"),
        _call("tell", on_task("tell"), "task note"),
        _call("fork", fork, "task name step"),
        Route("/pictures/{task}/{key}/{side}", files.picture),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(
        routes=[Mount(prefix, routes=routes)],
        exception_handlers={TaskError: _refused, Exception: _refused},
    )


def _call(name: str, function: Callable[..., Any], needed: str = "", optional: str = "") -> Route:
    run: Callable[..., Awaitable[Any]] = (
        function
        if iscoroutinefunction(function)
        else lambda **given: run_in_threadpool(function, **given)
    )

    async def endpoint(request: Request) -> Response:
        return _json(await run(**fields.parse(await request.body(), needed, optional)))

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def _json(value: object, status: int = 200) -> Response:
    # Escaped to ASCII, names that are not UTF-8 survive the trip to the page and back.
    text = json.dumps(value, default=vars, separators=(",", ":"))
    return Response(text, status, media_type="application/json")


def _refused(_: Request, error: Exception) -> Response:
    if not isinstance(error, TaskError):
        error = TaskError(f"{type(error).__name__}: {error}", hint="this is a fault in cowtask")
    facts = {"kind": error.kind, "message": error.message, "hint": error.hint}
    return _json({"error": facts}, _STATUS.get(error.kind, 500))
