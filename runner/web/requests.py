"""How the page's requests are read and answered.

Each is a POST of JSON, since a file's name need not fit in a URL.
"""

import json
from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cowtask.runner import TaskError, UsageError, as_previewed, preview
from cowtask.runner.web import remedies

_STATUS = {"usage": 400, "conflict": 409, "stale": 409, "busy": 409}

Number = Annotated[int, Meta(ge=0, lt=2**31)]
Text = Annotated[str, Meta(min_length=1)]
# An empty list is refused, since the API would take it to mean every change.
Selectors = Annotated[list[Text], Meta(min_length=1)]
_SHARED_TYPES: dict[str, Any] = {
    **dict.fromkeys(("task", "key", "path", "name", "reviewed", "previewed"), str),
    **dict.fromkeys(("step", "turn", "checkpoint"), Number),
    **dict.fromkeys(("dry_run", "force"), bool),
    "only": Selectors,
}


def route(
    name: str, function: Callable[..., Any], /, needed: str = "", optional: str = "", **types: Any
) -> Route:
    """A route that passes the request's fields to `function`. Spaces separate their names.

    `types` are those of the fields that not all routes share.
    """
    run: Callable[..., Awaitable[Any]] = (
        function
        if iscoroutinefunction(function)
        else lambda **given: run_in_threadpool(function, **given)
    )
    known = {field: (_SHARED_TYPES | types)[field] for field in f"{needed} {optional}".split()}

    async def endpoint(request: Request) -> Response:
        return _json(await run(**_fields(await request.body(), needed, known)))

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def action(
    name: str, function: Callable[..., Any], /, needed: str = "", optional: str = "", **types: Any
) -> Route:
    """A route that writes. `function` takes `dry_run`, and gives a value of the API or a dict.

    The answer to a dry run also has `preview` and `open_turn`. A request that sends the first back
    as `previewed` is refused if it would now do something else.
    """

    def run(*, dry_run: bool = False, previewed: str | None = None, **given: Any) -> Any:
        if dry_run:
            shown = preview(function, **given)
            facts = shown.result if isinstance(shown.result, dict) else vars(shown.result)
            return facts | {"preview": shown.digest, "open_turn": shown.open_turn}
        if previewed is None:
            return function(**given, dry_run=False)
        return as_previewed(previewed, function, **given)

    return route(name, run, needed, f"{optional} dry_run previewed", **types)


def _fields(body: bytes, needed: str, types: dict[str, Any]) -> dict[str, Any]:
    """Read a JSON object that has every needed field, and none without a type."""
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
        if name not in types:
            raise UsageError(f"the request has an unknown field: {name}")
        try:
            msgspec.convert(value, types[name])
        except (msgspec.ValidationError, UnicodeEncodeError):
            raise UsageError(f"the request has a wrong value for: {name}") from None
    return fields


def _json(value: object, status: int = 200) -> Response:
    # Escaped to ASCII, names that are not UTF-8 survive the trip to the page and back.
    text = json.dumps(value, default=vars, separators=(",", ":"))
    return Response(text, status, media_type="application/json")


def error_response(_: Request, error: Exception) -> Response:
    if not isinstance(error, TaskError):
        error = TaskError(f"{type(error).__name__}: {error}", hint="this is a fault in cowtask")
    facts = {"kind": error.kind, "message": error.message, "hint": error.hint, "paths": error.paths}
    return _json({"error": facts | remedies.of_error(error)}, _STATUS.get(error.kind, 500))
