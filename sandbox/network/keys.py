"""The keys that the proxy holds for a sandbox, whose commands have only masks for them.

Every run loads this module. Certificates are slow to load, and only a run with a key makes any.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple
from cowtask.sandbox.network.rules import HostPattern, parse_host

if TYPE_CHECKING:
    from ssl import SSLContext

    from cowtask.sandbox.network.authority import Authority

PLAIN = "http://"
"""Before a host, it lets a key go there without TLS."""


def is_loopback(host: str) -> bool:
    return host in ("localhost", "127.0.0.1", "::1") or host.endswith(".localhost")


def parse_site(text: str) -> str:
    """The one spelling of HOST[:PORT], or of a URL without a path. Raises ValueError."""
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        return str(parse_host(text))
    host, port = parse_host(rest.removesuffix("/"))
    if scheme == "http":
        return f"{PLAIN}{HostPattern(host, port or 80)}"
    if scheme == "https":
        return str(HostPattern(host, port or 443))
    raise ValueError(f"a key cannot be sent by {scheme}")


def by_name(texts: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The sites in texts of the form NAME=HOST[,HOST]. Raises ValueError."""
    found: dict[str, tuple[str, ...]] = {}
    for text in texts:
        name, _, hosts = text.partition("=")
        # Nothing is quoted, since the likely mistake is to give the value.
        if not (hosts and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", name)):
            raise ValueError("write NAME=HOST[,HOST], such as GITHUB_TOKEN=api.github.com")
        try:
            sites = [parse_site(host.strip()) for host in hosts.split(",")]
        except ValueError:
            forms = "api.github.com, *.example.com or localhost:8443"
            raise ValueError(f"{name}= must be followed by hosts, such as {forms}") from None
        found[name] = tuple(dict.fromkeys((*found.get(name, ()), *sites)))
    return found


def pattern_of(site: str) -> HostPattern:
    return parse_host(site.removeprefix(PLAIN))


class Key(NamedTuple):
    """A value, the mask that stands for it, and the sites that it may be sent to."""

    name: str
    mask: str
    value: str
    sites: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Key({self.name}, {self.sites})"

    def patterns(self, *, tls: bool) -> list[HostPattern]:
        return [pattern_of(site) for site in self.sites if site.startswith(PLAIN) != tls]

    def goes_to(self, host: str, port: int, *, tls: bool) -> bool:
        # The names of loopback are one host, except to a certificate.
        if is_loopback(host) and not tls:
            plain = self.patterns(tls=False)
            return any(is_loopback(each.host) and each.port == port for each in plain)
        return any(
            each.matches(host, port) and (each.wild or each.host == host)
            for each in self.patterns(tls=tls)
        )


class Keys(NamedTuple):
    """Those of one command, and what it takes to open TLS for their hosts."""

    held: tuple[Key, ...] = ()
    folder: Path | None = None
    """For the files that make clients trust the run's authority. The sandbox can read it."""
    roots: str = ""
    """The authorities that the user trusts beyond the system's, as PEM."""
    java_roots: str | None = None
    """The trust store of the user's JVM."""
    projects_roots: str = ""
    """Those that the project's settings name. Its clients trust them, and the proxy does not."""


class Keyring:
    """The keys of the command that started a sandbox, and of those that have joined it."""

    def __init__(self, keys: Keys) -> None:
        self._own = keys
        self.held = list(keys.held)
        self._authorities: list[Authority] = []
        self._roots = ""
        self._verifying: SSLContext | None = None

    def prepare(self) -> None:
        """Call it before the first command starts."""
        self._vouch_for(self._own)

    @contextmanager
    def lent(self, keys: Keys) -> Iterator[dict[str, str]]:
        """Hold more keys for a while. Gives new masks for those that stand for another value."""
        self._vouch_for(keys)
        renamed: dict[str, str] = {}
        lent = []
        for key in keys.held:
            mask, number = key.mask, 1
            while any(each.mask == mask and each.value != key.value for each in self.held):
                number += 1
                mask = renamed[key.mask] = key.mask.replace(key.name, f"{number}_{key.name}", 1)
            lent.append(key._replace(mask=mask))
        self.held += lent
        try:
            yield renamed
        finally:
            for key in lent:
                self.held.remove(key)

    def going_to(self, host: str, port: int, *, tls: bool) -> list[Key]:
        return [key for key in self.held if key.goes_to(host, port, tls=tls)]

    def watches_local(self, port: int) -> bool:
        """Whether a key may go to this port of the user's own machine."""
        patterns = (pattern_of(site) for key in self.held for site in key.sites)
        return any(is_loopback(each.host) and each.port in (None, port) for each in patterns)

    def posing_as(self, host: str) -> "SSLContext":
        """For the command's side of a tunnel to a host that a key goes to."""
        return next(each for each in self._authorities if each.covers(host)).context_for(host)

    def verifying(self) -> "SSLContext":
        """For the real server's side."""
        if self._verifying is None:
            from cowtask.sandbox.network.authority import verifying

            self._verifying = verifying(self._roots)
        return self._verifying

    def _vouch_for(self, keys: Keys) -> None:
        """An authority's names are fixed, so hosts that come later get one more."""
        hosts = {each.host for key in keys.held for each in key.patterns(tls=True)}
        hosts = {host for host in hosts if not any(a.covers(host) for a in self._authorities)}
        if not (hosts and keys.folder):
            return
        from cowtask.sandbox.network import authority

        authorities = [*self._authorities, authority.Authority(hosts)]
        roots = self._roots + keys.roots
        authority.publish(authorities, keys.folder, roots, keys.java_roots, keys.projects_roots)
        self._authorities, self._roots, self._verifying = authorities, roots, None
