"""Who may be served, and what the browser may do with the answer.

The token is the first part of every path. It is not a cookie, because a browser sends a cookie to
every port of a host, and `--publish` serves a task's own pages on the same host.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        ports = (f":{port}", "") if port == 80 else (f":{port}",)
        self._hosts = {name + end for name in ("127.0.0.1", "localhost") for end in ports}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        why = self._refusal(scope)
        app = PlainTextResponse(f"Refused: {why}.\n", 403) if why else self._app
        await app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        if host not in self._hosts:
            return "this page answers only at its own loopback address"
        # Browsers name the origin of every request that is not a plain read.
        if origin != f"http://{host}" and (origin is not None or scope["method"] != "GET"):
            return "the request does not come from this page"
        given = scope["raw_path"][1:].partition(b"/")[0]
        if not secrets.compare_digest(given, self._token):
            return "open the whole address that `task ui` printed; each start makes a new one"
        return None
