"""Syntax colours for the page. A separate process finds them, so a slow lexer can be stopped."""

from contextlib import suppress
from importlib import import_module

import anyio
import anyio.to_process

from cowtask.runner.colours import Colours, Lines, colours_of

_MOST_CHARACTERS = 300_000
_DEADLINE_SECONDS = 5.0
_START_SECONDS = 60.0


class Highlighter:
    def __init__(self) -> None:
        self._lock = anyio.Lock()

    async def colours(self, path: str, old: Lines, new: Lines) -> Colours | None:
        """None if there is too much text. Text that takes too long stays plain."""
        if sum(len(line) for side in (old, new) for line in side.values()) > _MOST_CHARACTERS:
            return None
        async with self._lock:
            with anyio.move_on_after(_START_SECONDS) as limit, suppress(anyio.BrokenWorkerProcess):
                # A busy machine is slow to start the process, which is not the lexer's fault.
                await anyio.to_process.run_sync(_start, cancellable=True)
                limit.deadline = anyio.current_time() + _DEADLINE_SECONDS
                return await anyio.to_process.run_sync(colours_of, path, old, new, cancellable=True)
        return {}, {}


def _start() -> None:
    import_module("pygments.lexers")
