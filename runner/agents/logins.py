"""Carrying an agent's login into the private home, and a refreshed token back out.

A refresh token may work only once, so one that was renewed inside must reach the real file.
This is the only write of a run to the real home: the token and expiry fields of the running
agent, where the real file has them already and has not changed since it was carried in.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.protocol import Agent, Login
from cowtask.runner.secrets.keys import hidden
from cowtask.runner.secrets.masks import contains_mask, secrets_in
from cowtask.runner.secrets.redactor import Redactor
from cowtask.sandbox import disk
from cowtask.sandbox.confine.home import place
from cowtask.sandbox.confine.proxies import without_proxy_variables
from cowtask.sandbox.network.keys import Key
from cowtask.sandbox.tree import Tree, read_small

_LARGEST_FILE = 1 << 20
_LONGEST_TOKEN = 1 << 14


class RunLogins:
    """When, in one run, each login is carried."""

    def __init__(self, agent: Agent | None, redact: Redactor, *, joined: bool) -> None:
        self._agent, self._redact, self._joined = agent, redact, joined
        self._own: list[Carrier] = []
        self._others: list[Carrier] = []

    def arrive(self, home: Path, keys: Sequence[Key] = (), *, own_network: bool = False) -> None:
        """The running agent's login gets masks for `keys`. With `own_network` it names no proxy."""
        for agent in AGENTS.values():
            carriers = [Carrier(agent, login, home, keys, own_network) for login in agent.logins]
            if agent is self._agent:
                self._own = carriers
            elif not self._joined:
                self._others += carriers
        for other in self._others:
            other.shut_out()
        for own in self._own:
            self._redact.learn(own.tokens())
            own.carry_in()

    def after_turn(self) -> None:
        for own in self._own:
            self._redact.learn(own.tokens())
            own.carry_back()

    def leave(self) -> None:
        """A joined agent's login stays until the sandbox ends, since another may be using it."""
        self.after_turn()
        if not self._joined:
            for carrier in (*self._own, *self._others):
                carrier.put_away()


class Carrier:
    """One agent's login, between the real home and a task's."""

    def __init__(
        self,
        agent: Agent,
        login: Login,
        home: Path,
        keys: Sequence[Key] = (),
        own_network: bool = False,
    ) -> None:
        self._login, self._home, self._keys = login, home, keys
        self._own_network = own_network
        self._real = agent.real(login.file)
        which = "" if login == agent.login else f".{self._real.name}"
        # Out of the command's reach. It outlasts a killed run, whose token the next one rescues.
        self._mark = home / f"{agent.name}{which}.login"
        # The digest of the copy, which differs from the real file by its masks.
        self._placed = self._mark.with_suffix(".placed")

    def carry_in(self) -> None:
        self.carry_back()
        real = self._read_real()
        if real is None:
            return
        with Tree(self._home) as tree:
            own = tree.find(f"files/{self._login.file}")
        is_current = self._is_carried(real) and not self._is_as_placed()
        if own is None or not (is_current or self._is_own_and_newer(own.stat.mtime)):
            place(self._home, self._login.file, masked := self._masked(real))
            disk.write_file(self._mark, _digest(real).encode())
            disk.write_file(self._placed, _digest(masked).encode())

    def carry_back(self) -> None:
        real = self._read_real()
        if real is None or not self._is_carried(real):
            return
        document, own = _parsed(real), _parsed(self._read_own())
        changed = False
        for field in self._login.fields:
            for theirs, ours, key in _places(document, own, field.split(".")):
                if ours[key] != theirs[key] and _is_like(ours[key], theirs[key]):
                    theirs[key], changed = ours[key], True
        if changed:
            self._replace_real(real, json.dumps(document, indent=2).encode())

    def put_away(self) -> None:
        """After a run. A copy that holds nothing new goes, so that other commands do not get it."""
        if not self._mark.exists():
            return
        self.carry_back()
        real, own = self._read_real(), self._read_own()
        if own is None:
            return
        real = real and self._masked(real)
        same = real and (_parsed(own) or own) == (_parsed(real) or real)
        if same or self._is_carried(own) or self._is_as_placed():
            with Tree(self._home) as tree:
                folder, name = tree.place(f"files/{self._login.file}")
                disk.remove((folder, name))
            disk.discard(self._mark)

    def shut_out(self) -> None:
        """Before another command runs. Whatever that does to a copy that stayed never returns."""
        self.put_away()
        if self._mark.exists():
            disk.write_file(self._mark, b"")

    def tokens(self) -> Iterator[str]:
        if self._real.name == ".env":
            secrets = secrets_in(self._login.file, self._read_real() or b"")
            yield from (os.fsdecode(value) for _, value in secrets)
        for document in map(_parsed, (self._read_real(), self._read_own())):
            for field in self._login.fields:
                for holder, _, key in _places(document, document, field.split(".")):
                    if isinstance(holder[key], str):
                        yield holder[key]

    def _is_carried(self, data: bytes) -> bool:
        return self._mark.exists() and self._mark.read_text() == _digest(data)

    def _is_as_placed(self) -> bool:
        return self._placed.exists() and self._placed.read_text() == _digest(
            self._read_own() or b""
        )

    def _masked(self, data: bytes) -> bytes:
        data = without_proxy_variables(self._login.file, data) if self._own_network else data
        return os.fsencode(hidden(os.fsdecode(data), self._keys))

    def _is_own_and_newer(self, mtime: int) -> bool:
        """Whether the user logged in inside the task, and later than outside."""
        return not self._mark.exists() and mtime > self._real.stat().st_mtime_ns

    def _read_real(self) -> bytes | None:
        return self._real.read_bytes() if self._real.is_file() else None

    def _read_own(self) -> bytes | None:
        with suppress(OSError), Tree(self._home) as tree:
            return read_small(tree, f"files/{self._login.file}", _LARGEST_FILE)
        return None

    def _replace_real(self, old: bytes, new: bytes) -> None:
        target = self._real.resolve()
        draft = target.with_name(f"{target.name}.{os.urandom(4).hex()}")
        try:
            with disk.create(draft) as fd:
                disk.set_mode(fd, target.stat().st_mode & 0o777)
                disk.write(fd, new)
                disk.flush(fd)
            if self._read_real() == old:
                disk.rename(draft, target)
                disk.write_file(self._mark, _digest(new).encode())
        finally:
            disk.discard(draft)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _parsed(data: bytes | None) -> Any:
    try:
        return json.loads(data or b"")
    except (ValueError, RecursionError):
        return None


def _places(first: Any, second: Any, keys: Sequence[str]) -> Iterator[tuple[Any, Any, str]]:
    """The two objects and the key at each place where both documents have a field."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first.keys() & (second.keys() if keys[0] == "*" else {keys[0]} & second.keys()):
            if keys[1:]:
                yield from _places(first[key], second[key], keys[1:])
            else:
                yield first, second, key


def _is_like(new: object, old: object) -> bool:
    """A token is replaced only by a token, and a time by a time."""
    if isinstance(new, str):
        is_token = new.isprintable() and not contains_mask(new.encode())
        return isinstance(old, str) and 0 < len(new) <= _LONGEST_TOKEN and is_token
    numbers = (int, float)
    return isinstance(new, numbers) and isinstance(old, numbers) and 0 < new < 1 << 53
