"""The user's own proxy, as their environment names it."""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from cowtask.sandbox.network.peer import HttpError
from cowtask.sandbox.network.rules import HostPattern, normal_host, parse_host


class Upstream(NamedTuple):
    """A proxy to hand requests on to, and the headers that log in to it."""

    host: str
    port: int
    tls: bool
    login: tuple[tuple[bytes, bytes], ...]


def upstream_for(environ: Mapping[str, str], scheme: str, host: str, port: int) -> Upstream | None:
    """The proxy that the user's programs would use for this host, if any."""
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    name = next((name for name in names if environ.get(name)), None)
    exempt = (environ.get("no_proxy") or environ.get("NO_PROXY", "")).replace(",", " ").split()
    # Another machine's loopback is never what was meant.
    exempt += ["localhost", "127.0.0.0/8"]
    if name is None or any(_covers(entry, host, port) for entry in exempt):
        return None
    try:
        return _parse(environ[name])
    except ValueError:
        # The value may hold a password, so the message gives only the name.
        raise HttpError(502, f"{name} must be an http:// or https:// URL to be chained") from None


def _parse(value: str) -> Upstream:
    url = urlsplit(value if "://" in value else f"http://{value}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(url.scheme)
    login: tuple[tuple[bytes, bytes], ...] = ()
    if url.username:
        pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        login = ((b"Proxy-Authorization", b"Basic " + b64encode(pair)),)
    tls = url.scheme == "https"
    return Upstream(normal_host(url.hostname), url.port or (443 if tls else 80), tls, login)


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY (`*`, a block, or a domain with what is under it) applies."""
    if entry == "*":
        return True
    with suppress(ValueError):
        if "/" in entry:
            return ip_address(host) in ip_network(entry, strict=False)
        domain = parse_host(entry.lstrip("*."))
        below = HostPattern(f"*.{domain.host}", domain.port)
        return domain.matches(host, port) or below.matches(host, port)
    return False
