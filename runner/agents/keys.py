"""Keeping an agent's API keys with the proxy, which sends each only where the user has set.

What an agent says of its keys comes from the user's own variables and files. A project's files can
make it call another host, but that host gets the mask.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile

from cowtask.runner.agents import configs
from cowtask.runner.agents.protocol import Agent, ApiKey, Visit
from cowtask.runner.secrets.guess import is_secret_name
from cowtask.runner.secrets.keys import fits_a_header, hidden, hidden_in, mask_for
from cowtask.runner.secrets.masks import MARKER
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.network import trust
from cowtask.sandbox.network.keys import PLAIN, Key, is_loopback, parse_site, pattern_of
from cowtask.sandbox.spec import Command, Spec

# A shorter one is a stand-in for a local model, such as "ollama", which answers may well contain.
_SHORTEST = 12
_LEADING = r"\w+=.*|-\w+|&&|export|(?:\S*/)?(?:env|(?:ba|z|da)?sh)"
_ADDRESS = r"""(?i)(?:base[-_]?url|api[-_]base)["']? *[=:] *["']?(https?://[^\s"'/]+)"""


class AgentKeys:
    """Those of one run, after the keys of `--secret`."""

    def __init__(self, agent: Agent, visit: Visit, spec: Spec, command: Command) -> None:
        self._agent, self._spec, self._passed = agent, spec, command.passed
        self._level = isolation.named(spec.isolation)
        self.held = list(spec.keys.held)
        self._inside: dict[str, str] = {}
        """Why each of the other keys is not held."""
        self._visit = visit._replace(env={**visit.env, **_assigned(command.argv)})
        self._addresses = agent.key_addresses(self._visit)

    def hide(self, env: Mapping[str, str], loaded: Mapping[str, str]) -> dict[str, str]:
        """`env` with masks. `loaded` are the variables in it that may be keys, by their names."""
        found = [
            ApiKey(name, loaded[name], self._addresses.get(name, ()))
            for name in self._names(loaded)
        ]
        for key in (*found, *self._agent.stored_keys(self._visit, self._addresses)):
            self._take(key._replace(value=key.value.strip()))
        return hidden_in(env, self.held, but=self._passed)

    def _names(self, env: Mapping[str, str]) -> Iterator[str]:
        own = (name for name in self._agent.own_keys() if is_secret_name(name.encode()))
        for name in dict.fromkeys((*self._addresses, *own)):
            if name in env and name not in self._agent.lists_of_keys:
                yield name

    def _take(self, found: ApiKey) -> None:
        name, value, addresses = found
        passed = (self._visit.env.get(each, "") for each in self._passed)
        if len(value) < _SHORTEST or MARKER.decode() in value or any(value in p for p in passed):
            return
        if any(key.value == value for key in self._spec.keys.held):
            return
        sites = tuple(dict.fromkeys(_sites(addresses)))
        if why := self._obstacle(name, value, sites):
            self._inside[name] = why
            return
        for at, key in enumerate(self.held):
            if key.value == value:
                self.held[at] = key._replace(sites=tuple(dict.fromkeys((*key.sites, *sites))))
                return
        number = sum(key.name == name for key in self.held)
        self.held.append(Key(name, mask_for(name, number), value, sites))

    def _obstacle(self, name: str, value: str, sites: tuple[str, ...]) -> str | None:
        if not self._level.confines or self._spec.network.mode == "host":
            return "this run has no proxy"
        if name in self._agent.keys_in_urls or not fits_a_header(value):
            return "it does not send that in a header"
        if not sites:
            return f"its host is not known; `--secret {name}=HOST` keeps it outside"
        if not self._level.has_loopback and any(is_loopback(pattern_of(s).host) for s in sites):
            return f"under {self._level.label} it reaches localhost without the proxy"
        own = self._agent.own_variables().keys() & trust.VARIABLES
        if own and not all(site.startswith(PLAIN) for site in sites):
            return f"its settings set {min(own)}; export that instead"
        return None

    def is_hidden(self, value: str) -> bool:
        return MARKER.decode() in hidden(value, self.held)

    def notices(self) -> dict[str, str]:
        """Lines for the user, each by a word under which it is told once."""
        agent, visit = self._agent, self._visit
        lines = {
            f"{name} {why}": f"{agent.name} gets the real {name}, since {why}"
            for name, why in self._inside.items()
        }
        known = {pattern_of(site).host for key in self.held for site in key.sites}
        files = (top / name for top in (visit.workspace, visit.cwd) for name in agent.project_files)
        for file in dict.fromkeys(files) if self.held else ():
            for site in _sites(re.findall(_ADDRESS, configs.text_of(file))):
                if pattern_of(site).host not in known:
                    lines[site] = (
                        f"the project's {file.name} names {site}, which gets only masks for"
                        f" {agent.name}'s keys; if you trust that host, add"
                        f" `--secret {self.held[-1].name}={site}`"
                    )
        return lines


def _sites(addresses: Iterable[str]) -> Iterator[str]:
    for address in addresses:
        with suppress(ValueError):
            site = parse_site(re.sub(r"^(\w+://)(?:[^/]*@)?([^/?#]*).*", r"\1\2", address.strip()))
            if not pattern_of(site).wild:
                yield site


def _assigned(argv: Iterable[str]) -> dict[str, str]:
    """As in `env ANTHROPIC_BASE_URL=… claude`. Later words may be anyone's text, as in a prompt."""
    parts = (part for word in argv for part in word.split())
    leading = takewhile(re.compile(_LEADING).fullmatch, parts)
    settings = (re.fullmatch(r"""(\w+)=["']?(https?://[^"';]+)["';]*""", part) for part in leading)
    return {setting[1]: setting[2] for setting in settings if setting}
