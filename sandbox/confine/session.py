"""Supervising a sandbox from its start to the end of its last process."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from cowtask.sandbox.confine import job
from cowtask.sandbox.confine.launch import Launch
from cowtask.sandbox.network.rules import Visit
from cowtask.sandbox.spec import Command, Exit, Spec

if TYPE_CHECKING:
    from cowtask.sandbox.network.proxy import Proxy

Listen = Callable[[bytes], Awaitable[bytes]]
_Service = Callable[[], Coroutine[object, object, None]]


class Sandbox:
    """A sandbox whose copy is mounted, and that other commands can join."""

    def __init__(self, spec: Spec, command: Command) -> None:
        self._spec, self._command = spec, command
        self._proxy: Proxy | None = None

    @property
    def traffic(self) -> tuple[Visit, ...]:
        """The hosts that commands asked the proxy for."""
        return self._proxy.traffic if self._proxy else ()

    async def run(self) -> Exit:
        """Run the command. What it leaves running ends with the sandbox."""
        return await job.run(self._spec.runtime, self._command)

    async def _serve(self, listener: socket, port: int | None) -> None:
        # Many runs never use the network, and need not wait for the proxy to load.
        await anyio.wait_readable(listener)
        from cowtask.sandbox.network.proxy import Proxy

        proxy = self._proxy = self._proxy or Proxy(self._spec.network, os.environ)
        await (proxy.serve(listener) if port is None else proxy.forward(listener, port))


@asynccontextmanager
async def open_sandbox(
    spec: Spec, command: Command, *, listen: Listen | None = None
) -> AsyncIterator[Sandbox]:
    """Start a sandbox for `command`. Leaving ends every process in it.

    `listen` answers the requests that come from inside, on the socket in COWTASK_SOCKET.
    """
    sandbox = Sandbox(spec, command)
    with ExitStack() as ports:
        jobs = _publishers(spec, ports)
        launch = await anyio.to_thread.run_sync(partial(Launch, spec, command, hooks=bool(listen)))
        try:
            jobs += [partial(sandbox._serve, sock, port) for port, sock in launch.local.items()]
            if launch.proxy:
                jobs.append(partial(sandbox._serve, launch.proxy, None))
            if launch.hook and listen:
                jobs.append(partial(_answer_hooks, launch.hook, listen))
            async with anyio.create_task_group() as group:
                for service in jobs:
                    group.start_soon(service)
                yield sandbox
                group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            error: BaseException = errors
            while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            raise error from error.__cause__
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(launch.end)


async def join(runtime: Path, command: Command) -> Exit:
    """Run one more command in the sandbox that is running at `runtime`."""
    return await job.run(runtime, command)


def _publishers(spec: Spec, ports: ExitStack) -> list[_Service]:
    own_network = spec.isolation == "bubblewrap" and spec.network.mode != "host"
    jobs: list[_Service] = []
    for outer, inner in spec.publish:
        # On the host's network, the server's own port is the published one.
        if own_network or outer != inner:
            from cowtask.sandbox.confine import services

            listener = ports.enter_context(services.open_port(outer))
            jobs.append(
                partial(services.publish, listener, inner, spec.runtime if own_network else None)
            )
    return jobs


async def _answer_hooks(listener: socket, listen: Listen) -> None:
    await anyio.wait_readable(listener)
    from cowtask.sandbox.confine.services import answer_hooks

    await answer_hooks(listener, listen)
