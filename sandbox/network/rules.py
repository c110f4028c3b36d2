"""What a sandbox may reach, as plain values. Cheap to import."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from cowtask.lazy import NamedTuple

Mode = Literal["public", "ask", "listed", "none", "host"]

# From the most open to the most closed.
MODES: tuple[Mode, ...] = ("host", "public", "ask", "listed", "none")

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NAME = r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}"
_FORMS = "write HOST or HOST:PORT, such as api.test, *.example.com or localhost:5432"


def _join(host: str, port: int | None) -> str:
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class HostPattern(NamedTuple):
    """A name, an address or `*.` and a domain; on one port, or on all."""

    host: str
    port: int | None = None

    def __str__(self) -> str:
        return _join(self.host, self.port)

    @property
    def wild(self) -> bool:
        return self.host.startswith("*.")

    def matches(self, host: str, port: int | None) -> bool:
        """Whether this covers `host`, spelled as `normal_host` spells it."""
        if self.port not in (None, port):
            return False
        if self.wild:
            return host.endswith(self.host[1:])
        return host == self.host or (host in _LOOPBACK and self.host in _LOOPBACK)


class Visit(NamedTuple):
    """A host that the command asked for."""

    host: str
    port: int
    allowed: bool

    @property
    def target(self) -> str:
        """The value of `--allow-host` that opens exactly this."""
        return _join(self.host, self.port)


class Registry(NamedTuple):
    """A package registry that the user's own settings name."""

    host: str
    port: int
    tls: bool
    path: str = ""
    """That of its URL, with no slash at the end."""

    @property
    def is_local(self) -> bool:
        return self.host in _LOOPBACK


class Asking(NamedTuple):
    """How the user is asked about a new host. No sandbox can see or write these files."""

    questions: Path
    answers: tuple[Path, ...]
    seconds: float
    """How long a request is held. With 0, nobody is asked, and only earlier answers count."""
    tell: Callable[[str], None] = lambda _: None
    """Gets the target of each new question. It must not block."""


class Network(NamedTuple):
    """A network mode, and the host patterns that the user allowed."""

    mode: Mode = "public"
    allow: tuple[str, ...] = ()
    asking: Asking | None = None
    """Counts under `ask` only."""
    registries: Callable[[], Sequence[Registry]] = tuple
    """Counts under `public` only. It is first called when a private address is met."""
    registry_ports: tuple[int, ...] = ()
    """The ports of registries on the user's own loopback, which appear on the sandbox's too."""

    def patterns(self) -> tuple[HostPattern, ...]:
        """The patterns in force: none under `none`, where nothing opens, nor under `host`."""
        if self.mode in ("none", "host"):
            return ()
        return tuple(parse_host(text) for text in self.allow)

    def names(self, host: str, port: int | None) -> bool:
        """Whether a pattern with no wildcard opens the host. No answer takes that back."""
        return any(not each.wild and each.matches(host, port) for each in self.patterns())

    def local_ports(self) -> tuple[int, ...]:
        """The ports of the user's machine that appear on the sandbox's own loopback."""
        return tuple(sorted({port for host, port in self.patterns() if port and host in _LOOPBACK}))


def normal_host(text: str) -> str:
    """The one spelling of a name or an address. Raises ValueError for anything else."""
    if ":" in text and "%" not in text:
        from ipaddress import IPv6Address

        return str(IPv6Address(text))
    name = text if text.isascii() else text.encode("idna").decode("ascii")
    name = name.lower().removesuffix(".")
    if len(name) > 253 or not re.fullmatch(_NAME, name):
        raise ValueError(f"{text!r} is not a host name")
    return name


def parse_host(text: str) -> HostPattern:
    """Read HOST[:PORT]. Raises ValueError with a sentence that can be shown to the user."""
    if bracketed := re.fullmatch(r"\[(.*:.*)\](?::(.*))?", text):
        host, port = bracketed.groups()
    elif text.count(":") == 1 and "/" not in text:
        host, port = text.split(":")
    else:
        host, port = text, None
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise ValueError(f"the port in {text!r} must be a number from 1 to 65535")
    wildcard = "*." if host.startswith("*.") and ":" not in host else ""
    try:
        host = wildcard + normal_host(host.removeprefix(wildcard))
    except ValueError:
        raise ValueError(f"{text!r} is not a host: {_FORMS}") from None
    if host.isdecimal():
        raise ValueError(f"{text!r} is a port without a host: write localhost:{host}")
    return HostPattern(host, int(port) if port else None)
