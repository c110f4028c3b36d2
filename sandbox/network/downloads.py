"""Holding the requests to a private registry to downloads, wherever the proxy can read them."""

from collections.abc import Sequence

import h11

from cowtask.sandbox.network.gate import refusal
from cowtask.sandbox.network.http import Destination, HttpError
from cowtask.sandbox.network.rules import Registry

# These only read, though they are POSTs: npm's audit, and the fetch of Cargo's index from git.
_QUERIES = (
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits/quick",
    "/git-upload-pack",
)
_UPGRADES = (b"upgrade", b"http2-settings")
# With these, a GET can become another method.
_DISGUISES = (b"x-http-method", b"x-http-method-override", b"x-method-override")


def check(request: h11.Request, to: Destination, registries: Sequence[Registry]) -> None:
    """Raise a 403 unless a request that is no tunnel is a download."""
    headers = dict(request.headers)
    if request.method == b"POST":
        reads = any(to.path == each.path + query for each in registries for query in _QUERIES)
    else:
        has_body = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0))
        reads = request.method in (b"GET", b"HEAD") and not has_body
    if not reads or not headers.keys().isdisjoint(_DISGUISES):
        raise refusal(to.host, to.port, "is open only for downloads")


def without_upgrade(request: h11.Request) -> h11.Request:
    """Cargo offers HTTP/2. If the server took that up, the later requests could not be judged."""
    kept = [pair for pair in request.headers.raw_items() if pair[0].lower() not in _UPGRADES]
    return h11.Request(
        method=request.method,
        target=request.target,
        headers=kept,
        http_version=request.http_version,
    )


def destination_within(tunnel: Destination, request: h11.Request) -> Destination:
    """Where a request goes that a client sent as if to the registry itself."""
    if request.method == b"CONNECT" or not request.target.startswith(b"/"):
        raise HttpError(400, "this port takes only requests for a path of the registry")
    return tunnel._replace(path=request.target.decode("latin-1"))
