"""A sandbox from its start to the end of its last process."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING, Self

from cowtask.sandbox.confine import isolation
from cowtask.sandbox.confine.launch import Launch
from cowtask.sandbox.network.rules import Network, Visit
from cowtask.sandbox.spec import Command, Exit, Spec
from cowtask.sandbox.supervise.job import Job, Joined, Services

if TYPE_CHECKING:
    from cowtask.sandbox.network.proxy import Proxy


class Sandbox(ExitStack):
    """The running sandbox at `runtime`, as one command uses it."""

    def __init__(self, runtime: Path, command: Command) -> None:
        super().__init__()
        self._runtime, self._command = runtime, command
        self._services: Services = {}
        self._proxy: Proxy | None = None
        # The proxy starts at its first request, and the caller may change its variables by then.
        self._environ = dict(os.environ)

    @classmethod
    def start(
        cls,
        spec: Spec,
        command: Command,
        *,
        listen: Callable[[bytes], bytes] | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> Self:
        """Start one that others can join. Closing it ends every process in it.

        `listen` answers the requests that come from inside, on the socket in COWTASK_SOCKET, one
        at a time. `meanwhile` is work for the time that the start takes.
        """
        sandbox = cls(spec.runtime, command)
        try:
            sandbox._publish(spec)
            launch = Launch(spec, command, hooks=bool(listen), meanwhile=meanwhile)
        except BaseException:
            sandbox.close()
            raise
        sandbox.callback(launch.end)
        for port, listener in launch.local.items():
            sandbox._services[listener] = partial(sandbox._reach_out, spec.network, port)
        if launch.proxy:
            sandbox._services[launch.proxy] = partial(sandbox._reach_out, spec.network, None)
        if launch.hook and listen:
            sandbox._services[launch.hook] = partial(_answer_hooks, listen)
        return sandbox

    @property
    def traffic(self) -> tuple[Visit, ...]:
        """The hosts that commands asked the proxy for."""
        return self._proxy.traffic if self._proxy else ()

    def run(
        self, joined: Joined | None = None, *, meanwhile: Callable[[], object] | None = None
    ) -> Exit:
        """Run the command, and wait for `joined`. What is left running ends with the sandbox.

        `meanwhile` is brief work to do while waiting. It is left out if the command is brief too.
        """
        with Job(self._runtime, self._command) as job:
            # The event loop is slow to load. No command waits for it, and a brief one needs none.
            ended = job.end_at_once(self._services)
            if ended and (joined is None or joined.shut_out()):
                return ended
            from cowtask.sandbox.supervise.supervisor import follow_blocking

            if meanwhile:
                meanwhile()
            return follow_blocking(job, self._services, joined, ended)

    async def run_async(self, joined: Joined | None = None) -> Exit:
        from cowtask.sandbox.supervise.supervisor import follow

        with Job(self._runtime, self._command) as job:
            return await follow(job, self._services, joined, None)

    def _publish(self, spec: Spec) -> None:
        own_network = isolation.named(spec.isolation).has_loopback and spec.network.mode != "host"
        for outer, inner in spec.publish:
            # On the host's network, the server's own port is the published one.
            if own_network or outer != inner:
                from cowtask.sandbox.supervise.supervisor import open_port, publish

                listener = self.enter_context(open_port(outer))
                inside = spec.runtime if own_network else None
                self._services[listener] = partial(publish, inner, inside)

    async def _reach_out(self, network: Network, port: int | None, listener: socket) -> None:
        from cowtask.sandbox.network.proxy import Proxy

        proxy = self._proxy = self._proxy or Proxy(network, self._environ)
        await (proxy.serve(listener) if port is None else proxy.forward(listener, port))


async def _answer_hooks(listen: Callable[[bytes], bytes], listener: socket) -> None:
    from cowtask.sandbox.supervise.supervisor import answer_hooks

    await answer_hooks(listen, listener)
