"""A sandbox from its start to the end of its last process."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING, Self

from cowtask.sandbox.confine import helper, isolation
from cowtask.sandbox.confine.launch import Launch
from cowtask.sandbox.network.keys import Keyring, Keys
from cowtask.sandbox.network.rules import Network, Visit
from cowtask.sandbox.spec import Command, Exit, Spec
from cowtask.sandbox.supervise.control import Control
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
        self._keyring: Keyring | None = None
        self._launch: Launch | None = None
        self._job: Job | None = None
        self._own_network = False
        self.control: Control | None = None
        """Set it before `run`, so that other processes can reach the command."""
        self.ports: tuple[tuple[int, int], ...] = ()
        """The published ones, as pairs of the real host port and the port inside."""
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
        has_loopback = isolation.named(spec.isolation).has_loopback
        sandbox._own_network = has_loopback and spec.network.mode != "host"
        keyring = sandbox._keyring = Keyring(spec.keys)

        def while_starting() -> None:
            keyring.prepare()
            helper.keep_compiled()
            if meanwhile:
                meanwhile()

        try:
            sandbox._publish(spec.publish)
            launch = Launch(spec, command, hooks=bool(listen), meanwhile=while_starting)
        except BaseException:
            sandbox.close()
            raise
        sandbox._launch = launch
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

    @property
    def ended_by(self) -> str | None:
        """ "stop" or "signal", if one of those ended the command."""
        return self._job.ended_by if self._job else None

    def lend(self, owner: Path, keys: Keys) -> None:
        """Until this is closed, the run with that folder holds the keys of our command."""
        from cowtask.sandbox.supervise.lending import lend

        if lent := lend(owner, keys):
            self.enter_context(lent[0])
            env = self._command.env
            for old, new in lent[1].items():
                env = {name: value.replace(old, new) for name, value in env.items()}
            self._command = self._command._replace(env=env)

    def pass_to(self, pid: int) -> None:
        """Leave the sandbox that this process started to a fork of it."""
        assert self._launch
        self._launch.pass_to(pid)

    def run(
        self, joined: Joined | None = None, *, meanwhile: Callable[[], object] | None = None
    ) -> Exit:
        """Run the command, and wait for `joined`. What is left running ends with the sandbox.

        `meanwhile` is brief work to do while waiting. It is left out if the command is brief too.
        """
        with self._start_job() as job:
            # The event loop is slow to load. No command waits for it, and a brief one needs none.
            ended = None if job.console else job.end_at_once(self._services)
            if ended and (joined is None or joined.shut_out()):
                return ended
            from cowtask.sandbox.supervise.supervisor import follow_blocking

            if meanwhile:
                meanwhile()
            return follow_blocking(job, self._services, self._publish, joined, ended)

    async def run_async(self, joined: Joined | None = None) -> Exit:
        from cowtask.sandbox.supervise.supervisor import follow

        with self._start_job() as job:
            return await follow(job, self._services, self._publish, joined, None)

    def _start_job(self) -> Job:
        if self.control:
            self.control.keyring = self._keyring
        self._job = Job(self._runtime, self._command, self.control)
        return self._job

    def _publish(self, wanted: Iterable[tuple[int, int]]) -> Services:
        """Publish all of these that are not published yet, or none. Gives the new services."""
        ports = list(self.ports)
        services: Services = {}
        with ExitStack() as opened:
            for outer, inner in wanted:
                if any(inner == port and (outer <= 0 or outer == host) for host, port in ports):
                    continue
                # On the host's network, the server's own port is the published one.
                if not self._own_network and (outer <= 0 or outer == inner):
                    ports.append((inner, inner))
                    continue
                from cowtask.sandbox.supervise.ports import open_port

                listener = opened.enter_context(open_port(outer, inner))
                inside = self._runtime if self._own_network else None
                services[listener] = partial(_carry_in, inner, inside)
                ports.append((listener.getsockname()[1], inner))
            self.push(opened.pop_all())
        self.ports = tuple(ports)
        self._services.update(services)
        if self.control:
            self.control.published(self.ports)
        return services

    async def _reach_out(self, network: Network, port: int | None, listener: socket) -> None:
        from cowtask.sandbox.network.proxy import Proxy

        proxy = self._proxy or Proxy(network, self._environ, self._keyring, heard=self._heard)
        self._proxy = proxy
        await (proxy.serve(listener) if port is None else proxy.forward(listener, port))

    def _heard(self) -> None:
        """On a shared loopback, only the proxy knows that the network is used."""
        if self._job and self._job.meter:
            self._job.meter.heard()


async def _carry_in(port: int, runtime: Path | None, listener: socket) -> None:
    from cowtask.sandbox.supervise.supervisor import publish

    await publish(port, runtime, listener)


async def _answer_hooks(listen: Callable[[bytes], bytes], listener: socket) -> None:
    from cowtask.sandbox.supervise.supervisor import answer_hooks

    await answer_hooks(listen, listener)
