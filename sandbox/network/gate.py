"""Deciding where a request may go: by the rules, the user's answers and the user's registries.

A request is judged twice: by its name before that is resolved, and then by its addresses.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache

import anyio

from cowtask.lazy import NamedTuple
from cowtask.sandbox.network import questions
from cowtask.sandbox.network.http import HttpError
from cowtask.sandbox.network.questions import Question
from cowtask.sandbox.network.reach import (
    Reach,
    is_plainly_private,
    may_be_registry,
    permitted,
    reach_of,
)
from cowtask.sandbox.network.rules import Asking, HostPattern, Network, Registry

Resolver = Callable[[str], Awaitable[list[str]]]

# A command must not bury the user in questions.
MAX_QUESTIONS = 20
_GLANCE = 0.1


class Way(NamedTuple):
    """Where a request that was admitted may go."""

    addresses: list[str]
    reach: Reach
    registries: tuple[Registry, ...] = ()
    """If there are any, it was admitted only to download from these."""


class Gate:
    def __init__(self, network: Network, resolve: Resolver) -> None:
        self._network, self._resolve = network, resolve
        self._registries = cache(network.registries)
        asking = network.asking if network.mode == "ask" else None
        self._asker = _Asker(asking) if asking else None

    async def admit(self, host: str, port: int, *, chained: bool) -> Way:
        """Raises a 403 for what is refused. `chained` says that the user's proxy will connect."""
        reach = reach_of(self._network, host, port)
        if self._asker and not self._network.names(host, port):
            reach = await self._asker.about_name(host, port, reach)
        if reach is Reach.NOWHERE and not self.registries_at(host, port):
            raise refusal(host, port, "is not an allowed host")
        found = await self._resolve(host)
        if reach is not Reach.NOWHERE:
            addresses = permitted(reach, found)
            # The user's proxy picks an address itself, so then every one must be permitted.
            if addresses == found or (addresses and not chained):
                return Way(addresses, reach)
        if self._asker:
            await self._asker.about_private_address(host, port)
            return Way(found, Reach.ANYWHERE)
        if (registries := self.registries_at(host, port)) and all(map(may_be_registry, found)):
            return Way(found, Reach.ANYWHERE, registries)
        raise refusal(host, port, "has a local or private address")

    def registries_at(self, host: str, port: int) -> tuple[Registry, ...]:
        known = self._registries() if self._network.mode == "public" else ()
        return tuple(each for each in known if HostPattern(*each[:2]).matches(host, port))


def refusal(host: str, port: int, why: str, opener: str = "--allow-host {}") -> HttpError:
    return HttpError(403, f"{host} {why}; {opener.format(HostPattern(host, port))} opens it")


class _Asker:
    """Holds requests until the user has answered. Those for one host share a question."""

    def __init__(self, asking: Asking) -> None:
        self._asking = asking
        self._open: dict[tuple[str, int, bool], Question] = {}

    async def about_name(self, host: str, port: int, listed: Reach) -> Reach:
        """`listed` is what the wildcards say. An answer can take that back by denying."""
        answered = self._answered(host, port)
        if listed is Reach.NOWHERE and answered is Reach.NOWHERE:
            return await self._ask(host, port, private=is_plainly_private(host))
        return Reach.ANYWHERE if Reach.ANYWHERE in (listed, answered) else Reach.PUBLIC

    async def about_private_address(self, host: str, port: int) -> None:
        """The command chose the name, and the user could not tell from it where it leads."""
        await self._ask(host, port, private=True)

    def _answered(self, host: str, port: int) -> Reach:
        answer = questions.answer_to(self._asking.answers, host, port)
        if answer is None:
            return Reach.NOWHERE
        if answer.word == "deny":
            raise _unanswered(host, port, "was denied by the user")
        anywhere = answer.word == "allow-private" or is_plainly_private(host)
        return Reach.ANYWHERE if anywhere else Reach.PUBLIC

    async def _ask(self, host: str, port: int, *, private: bool) -> Reach:
        key, seconds = (host, port, private), self._asking.seconds
        enough = (Reach.ANYWHERE,) if private else (Reach.PUBLIC, Reach.ANYWHERE)
        question = self._open.get(key) or self._post(host, port, private)
        try:
            while (reach := self._answered(host, port)) not in enough:
                if time.time() >= question.expires:
                    raise _unanswered(host, port, f"got no answer from the user in {seconds:g} s")
                await anyio.sleep(_GLANCE)
            return reach
        finally:
            if self._open.get(key) is question:
                del self._open[key]
                self._save()

    def _post(self, host: str, port: int, private: bool) -> Question:
        if not self._asking.seconds:
            raise _unanswered(host, port, "is not an allowed host")
        if len(self._open) >= MAX_QUESTIONS:
            raise _unanswered(host, port, f"was not asked about, as {MAX_QUESTIONS} hosts wait")
        now = time.time()
        question = Question(host, port, private, now, now + self._asking.seconds)
        self._open[host, port, private] = question
        self._save()
        self._asking.tell(question.target)
        return question

    def _save(self) -> None:
        # On a full disk the question is not listed, and the request is refused in the end.
        with suppress(OSError):
            questions.post(self._asking.questions, self._open.values())


def _unanswered(host: str, port: int, why: str) -> HttpError:
    return refusal(host, port, why, "outside the sandbox, `task allow {}`")
