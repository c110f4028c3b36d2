"""Turning one run into turns and steps."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from cowtask.runner.state.records import OUTSIDE, WORK
from cowtask.runner.tasks import steps
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.session import Site
from cowtask.sandbox.spec import Command, Spec


class Recorder:
    """A run is a turn with at least one step. A joined command's changes are tied to no turn."""

    key_variables: Sequence[str] = ()
    listen: Callable[[bytes], Awaitable[bytes]] | None = None

    def __init__(
        self, site: Site, name: str, title: str, argv: Sequence[str], *, joined: bool
    ) -> None:
        self._site, self._name, self._title, self._joined = site, name, title, joined
        self._turn: int | None = None

    def equip(self, task: OpenTask, spec: Spec, command: Command) -> tuple[Spec, Command]:
        return spec, command

    def begin(self, task: OpenTask) -> None:
        if self._joined:
            steps.catch_up(task)

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        """Entered once the sandbox has started, while the write lock is still held."""
        with self._site.open() as state:
            self._turn = steps.begin_turn(OpenTask.named(state, self._name), self._title)
        yield

    def finish(self, task: OpenTask) -> None:
        if self._joined:
            steps.record(task, OUTSIDE, self._title)
            return
        try:
            steps.record(task, WORK, self._title, turn=self._turn, even_if_empty=True)
        finally:
            steps.end_turn(task)
