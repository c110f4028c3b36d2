"""The page's requests. Each is a POST of JSON, since a file's name need not fit in a URL."""

import json
from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cowtask.runner import TaskError, UsageError, Workspace
from cowtask.runner.web.diffs import Diffs
from cowtask.runner.web.page_state import PageState
from cowtask.runner.web.views import PageViews

_STATUS = {"usage": 400, "conflict": 409, "stale": 409, "busy": 409}

_Number = Annotated[int, Meta(ge=0, lt=2**31)]
# An empty list is refused, since the API would take it to mean every change.
_Selectors = Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(min_length=1)]
_FIELD_TYPES: dict[str, Any] = {
    **dict.fromkeys(("task", "key", "path", "reviewed", "note", "name", "theme", "host"), str),
    **dict.fromkeys(("step", "turn", "checkpoint"), _Number),
    **dict.fromkeys(("approve", "dry_run", "markers", "whole", "on", "expanded"), bool),
    **dict.fromkeys(("private", "deny", "always"), bool),
    "only": _Selectors,
}


def application(workspace: Workspace, prefix: str) -> Starlette:
    # The page sends paths that start at the workspace's root, not at the current folder.
    workspace = Workspace(workspace.root)
    page_state = PageState(workspace)
    views = PageViews(workspace, page_state)
    diffs = Diffs(workspace, views)

    def on_task(method: str) -> Callable[..., Any]:
        return lambda task, **given: getattr(workspace.task(task), method)(**given)

    def fork(task: str, name: str, step: int) -> str:
        return workspace.task(task).fork(name, step=step).name

    def start() -> dict[str, Any]:
        return {"workspace": str(workspace.root), "preferences": page_state.preferences()}

    routes = [
        _route("start", start),
        _route("revision", workspace.revision),
        _route("tasks", views.tasks),
        _route("task", views.task, "task"),
        _route("history", views.history),
        _route("file", diffs.of_task, "task key", "whole"),
        _route("step-file", diffs.of_step, "task step path"),
        _route("checkpoint-file", diffs.of_checkpoint, "checkpoint path"),
        _route("commits-file", diffs.of_commits, "task path"),
        _route("prefer", lambda **given: page_state.prefer(given), "", "expanded theme"),
        _route("mark", views.mark, "task key on"),
        _route("commit", on_task("commit"), "task reviewed", "only approve dry_run"),
        _route("rollback", on_task("rollback"), "task reviewed", "only dry_run"),
        _route("undo", on_task("undo"), "task", "step turn only dry_run"),
        _route("redo", on_task("redo"), "task", "step turn only dry_run"),
        _route("undo-checkpoint", workspace.undo, "checkpoint", "dry_run"),
        _route("redo-checkpoint", workspace.redo, "checkpoint", "dry_run"),
        _route("back", on_task("back"), "task step", "dry_run"),
        _route("sync", on_task("sync"), "task", "markers dry_run"),
        _route("tell", on_task("tell"), "task note"),
        _route("allow", views.allow, "task host", "private deny always"),
        _route("fork", fork, "task name step"),
        Route("/pictures/{task}/{key}/{side}", diffs.picture),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(
        routes=[Mount(prefix, routes=routes)],
        exception_handlers={TaskError: _error_response, Exception: _error_response},
    )


def _route(name: str, function: Callable[..., Any], needed: str = "", optional: str = "") -> Route:
    """A route that passes the request's fields to `function`. Spaces separate their names."""
    run: Callable[..., Awaitable[Any]] = (
        function
        if iscoroutinefunction(function)
        else lambda **given: run_in_threadpool(function, **given)
    )

    async def endpoint(request: Request) -> Response:
        return _json(await run(**_fields(await request.body(), needed, optional)))

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def _fields(body: bytes, needed: str, optional: str) -> dict[str, Any]:
    """Read a JSON object that has every needed field, and may have the optional ones."""
    try:
        # msgspec's own parser refuses the lone surrogates that stand for bytes that are not UTF-8.
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError("the request is not a JSON object")
    if missing := set(needed.split()) - fields.keys():
        raise UsageError(f"the request lacks: {', '.join(sorted(missing))}")
    for name, value in fields.items():
        if name not in f"{needed} {optional}".split():
            raise UsageError(f"the request has an unknown field: {name}")
        try:
            msgspec.convert(value, _FIELD_TYPES[name])
        except (msgspec.ValidationError, UnicodeEncodeError):
            raise UsageError(f"the request has a wrong value for: {name}") from None
    return fields


def _json(value: object, status: int = 200) -> Response:
    # Escaped to ASCII, names that are not UTF-8 survive the trip to the page and back.
    text = json.dumps(value, default=vars, separators=(",", ":"))
    return Response(text, status, media_type="application/json")


def _error_response(_: Request, error: Exception) -> Response:
    if not isinstance(error, TaskError):
        error = TaskError(f"{type(error).__name__}: {error}", hint="this is a fault in cowtask")
    facts = {"kind": error.kind, "message": error.message, "hint": error.hint}
    return _json({"error": facts}, _STATUS.get(error.kind, 500))
