"""Setting a sandbox up and taking it down. Commands come later, through its control socket."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from cowtask.sandbox.confine import control, helper
from cowtask.sandbox.confine.dotfiles import copy_settings
from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.confine.overlays import mount_error
from cowtask.sandbox.confine.sight import Sight, survey
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.inside.plans import Plan
from cowtask.sandbox.spec import Command, Overlay, Spec


class Launch:
    """A running sandbox with no command yet, and the listeners that its warden made inside."""

    def __init__(self, spec: Spec, command: Command, *, hooks: bool = False) -> None:
        _check(spec, command)
        self._spec, self._command, self._hooks = spec, command, hooks
        own_network = spec.network.mode != "host" and spec.isolation != "none"
        self._plan = Plan(
            isolation=spec.isolation,
            key=os.urandom(16).hex(),
            copy="",
            scratch=None,
            rules=None,
            hook=None,
            proxy=own_network and spec.network.mode != "none",
            local_ports=[],
        )
        try:
            sight, private = survey(spec, command), PrivateHome(spec.home)
            private.create()
            copy_settings(private, sight.home, spec.settings, command.env)
            with control.listen(spec.runtime) as listener:
                prepare = self._with_mounts if spec.isolation == "bubblewrap" else self._direct
                surroundings, attempts = prepare(sight, private, own_network)
                private.save()
                self._plan["copy"], self._plan["hook"] = surroundings.copy, surroundings.hook
                self._warden, port, fds = self._start(attempts, listener)
        except OSError as error:
            raise SandboxError(f"the sandbox could not be set up: {error}") from error
        listeners = [socket.socket(fileno=fd) for fd in fds]
        self.listeners = tuple(listeners)
        self.hook = listeners.pop() if hooks else None
        self.proxy = listeners.pop() if self._plan["proxy"] else None
        self.local = dict(zip(self._plan["local_ports"], listeners, strict=True))
        try:
            control.announce(
                spec.runtime, self._plan["key"], surroundings._replace(proxy_port=port)
            )
        except OSError as error:
            self.end()
            raise SandboxError(f"the sandbox could not be set up: {error}") from error

    def end(self) -> None:
        """Return once no process is left in the sandbox. Its mounts go later, unused."""
        with suppress(OSError):
            control.withdraw(self._spec.runtime)
        self._warden.hang_up()
        self._warden.hear()
        self._warden.release()
        for listener in self.listeners:
            listener.close()

    def _with_mounts(
        self, sight: Sight, private: PrivateHome, own_network: bool
    ) -> tuple[Surroundings, Iterator[helper.Helper]]:
        from cowtask.sandbox.confine.bubblewrap import attempts
        from cowtask.sandbox.confine.root import RUN, Root

        self._plan["local_ports"] = list(self._spec.network.local_ports())
        surroundings = Surroundings(
            workspace=sight.workspace,
            copy=sight.workspace,
            home=sight.home,
            temporary="/tmp",
            run=RUN,
            hook="/run/cowtask.sock" if self._hooks else None,
            own_network=own_network,
            mounted=True,
        )
        root = Root(self._spec, sight, private)
        return surroundings, attempts(root, self._spec.runtime, own_network=own_network)

    def _direct(
        self, sight: Sight, private: PrivateHome, own_network: bool
    ) -> tuple[Surroundings, Iterator[helper.Helper]]:
        from cowtask.sandbox.confine import direct

        assert isinstance(self._spec.copy, Path)
        direct.link_toolchains(sight, private)
        copy, home = os.path.realpath(self._spec.copy), os.path.realpath(private.files)
        scratch = self._plan["scratch"] = direct.make_scratch(sight)
        if self._spec.isolation == "landlock":
            writable, stdio = [copy, home, scratch], self._command.stdio
            self._plan["rules"] = direct.rules(sight, writable, stdio, self._spec.network)
        surroundings = Surroundings(
            workspace=sight.workspace,
            copy=copy,
            home=home,
            temporary=scratch,
            run=scratch,
            hook=f"{scratch}/cowtask.sock" if self._hooks else None,
            own_network=own_network,
            mounted=False,
        )
        return surroundings, map(helper.Helper, [helper.command_line("warden")])

    def _start(
        self, attempts: Iterator[helper.Helper], listener: socket.socket
    ) -> tuple[helper.Helper, int, list[int]]:
        workspace, complaint = str(self._spec.workspace), ""
        for warden in attempts:
            with ExitStack() as cleanup:
                fds = [listener.fileno()]
                if sys.platform == "linux":
                    # A process that we forked could keep the channel open after our death.
                    with suppress(OSError, AttributeError):
                        fds.append(os.pidfd_open(os.getpid()))
                        cleanup.callback(os.close, fds[-1])
                warden.tell("plan", wire.pack(self._plan), fds=tuple(fds))
            (answer, *words), fds = warden.hear()
            if answer == "ready":
                return warden, int(words[0]), fds
            complaint = warden.complaint()
            warden.release()
            if answer == "no-mount":
                raise mount_error(workspace, words[0])
            if answer == "no-port":
                raise SandboxError(
                    f"localhost:{words[0]} cannot be opened in the sandbox: {words[1]}",
                    "a port below 1024 needs `--net host`",
                )
        if isinstance(self._spec.copy, Overlay) and "overlay" in complaint:
            raise mount_error(workspace, complaint)
        raise SandboxError(f"the sandbox could not start: {complaint}", "run `task doctor`")


def _check(spec: Spec, command: Command) -> None:
    if spec.isolation not in ("bubblewrap", "landlock", "none"):
        raise SandboxError(f"there is no isolation called {spec.isolation!r}")
    if spec.isolation != "none" and sys.platform != "linux":
        raise SandboxError(f"{spec.isolation} needs Linux", "`--no-sandbox` runs unconfined")
    if spec.isolation != "bubblewrap" and isinstance(spec.copy, Overlay):
        raise SandboxError("an overlay needs bubblewrap", "use `--shadow clone`")
    if not command.argv:
        raise SandboxError("there is no command to run")
