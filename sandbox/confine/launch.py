"""Setting a sandbox up and taking it down. Commands come later, through its control socket."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cowtask.sandbox.confine import access, isolation, obstacles, package_settings, ssh
from cowtask.sandbox.confine.helper import Helper, Setup, more_telling, mount_error
from cowtask.sandbox.confine.home import PrivateHome, copy_usual
from cowtask.sandbox.confine.host import survey
from cowtask.sandbox.confine.proxies import without_proxies
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.inside.plans import SandboxPlan
from cowtask.sandbox.spec import Command, Overlay, Spec
from cowtask.sandbox.system import native


class Launch:
    """A running sandbox with no command yet, and the listeners that its warden made inside."""

    def __init__(
        self,
        spec: Spec,
        command: Command,
        *,
        hooks: bool = False,
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        _check(spec, command)
        self._runtime = spec.runtime
        try:
            with access.listen(spec.runtime) as listener:
                setup = _prepare(spec, command)
                plan = _plan(spec, setup, hooks)
                self._warden, port, fds = _start(spec, setup, plan, listener, meanwhile)
        except OSError as error:
            raise _not_set_up(error) from error
        listeners = [socket.socket(fileno=fd) for fd in fds]
        self._listeners = tuple(listeners)
        self.hook = listeners.pop() if hooks else None
        self.proxy = listeners.pop() if plan["proxy"] else None
        self.local = dict(zip(setup.local_ports, listeners, strict=True))
        surroundings = setup.surroundings._replace(proxy_port=port, hook=plan["hook"])
        try:
            access.announce(spec.runtime, plan["key"], surroundings)
        except OSError as error:
            self.end()
            raise _not_set_up(error) from error

    def pass_to(self, pid: int) -> None:
        """From now on the sandbox ends with that process, a fork of ours, and not with this one."""
        with _death_notice(pid) as heir:
            self._warden.tell("new-supervisor", fds=tuple(heir))

    def end(self) -> None:
        """Return once no process is left in the sandbox. It is unmounted in the background."""
        with suppress(OSError):
            access.withdraw(self._runtime)
        self._warden.hang_up()
        _, *failure = self._warden.hear()[0]
        self._warden.release()
        for listener in self._listeners:
            listener.close()
        if failure:
            raise SandboxError(f"the sandbox failed: {failure[0]}", "the changes so far are kept")


def _prepare(spec: Spec, command: Command) -> Setup:
    sight, private = survey(spec, command), PrivateHome(spec.home)
    private.create()
    wanted, dotfiles = isolation.named(spec.isolation), spec.dotfiles
    moved, ssh_settings = None, None
    try:
        if wanted.confines:
            carried, moved = package_settings.carry(spec, command.env, sight, private)
            dotfiles = {**carried, **(dotfiles or {})}
        if isolation.has_own_network(spec):
            dotfiles = without_proxies(dotfiles, sight.home, command.env)
        if wanted.confines and spec.network.mode not in ("host", "none"):
            spec, ssh_settings = ssh.equip(spec, sight, private, has_mounts=wanted.has_mounts)
        copy_usual(private, sight.home, command.env, spec.secrets, dotfiles)
        setup = wanted.prepare(spec, command, sight, private)
    finally:
        private.save()
    surroundings = setup.surroundings._replace(moved=moved, ssh_settings=ssh_settings)
    return setup._replace(surroundings=surroundings)


def _plan(spec: Spec, setup: Setup, hooks: bool) -> SandboxPlan:
    surroundings = setup.surroundings
    return SandboxPlan(
        confined=isolation.named(spec.isolation).confines,
        key=os.urandom(16).hex(),
        copy=surroundings.copy,
        scratch=setup.scratch,
        rules=setup.rules,
        library=setup.library,
        hook=f"{surroundings.run}/cowtask.sock" if hooks else None,
        proxy=surroundings.own_network and spec.network.mode != "none",
        local_ports=list(setup.local_ports),
    )


def _start(
    spec: Spec,
    setup: Setup,
    plan: SandboxPlan,
    listener: socket.socket,
    meanwhile: Callable[[], object] | None,
) -> tuple[Helper, int, list[int]]:
    """The first warden that gets ready, its proxy's port, and its listeners."""
    complaint = ""
    for warden in setup.wardens:
        with _death_notice(os.getpid()) as ourselves:
            warden.tell("plan", wire.pack(plan), fds=(listener.fileno(), *ourselves))
        try:
            if meanwhile:
                meanwhile()
            (answer, *words), fds = warden.hear()
        except BaseException:
            warden.release()
            raise
        if answer == "ready":
            return warden, int(words[0]), fds
        said = words[0] if answer == "ended" and words else warden.complaint()
        if answer == "no-namespace":
            said = f"{obstacles.NO_MOUNTER}: {words[0]}"
        complaint = more_telling(complaint, said)
        warden.release()
        if answer == "no-mount":
            raise mount_error(str(spec.workspace), words[0])
        if answer == "no-port":
            raise SandboxError(
                f"localhost:{words[0]} cannot be opened in the sandbox: {words[1]}",
                "a port below 1024 needs `--net host`",
            )
    if isinstance(spec.copy, Overlay) and "overlay" in complaint:
        raise mount_error(str(spec.workspace), complaint)
    raise SandboxError(f"the sandbox could not start: {complaint}", "run `task doctor`")


@contextmanager
def _death_notice(pid: int) -> Iterator[list[int]]:
    """Tells the warden of a death even if a forked process keeps its channel open."""
    fds = [] if (notice := native.death_notice(pid)) is None else [notice]
    try:
        yield fds
    finally:
        wire.close_all(fds)


def _not_set_up(error: OSError) -> SandboxError:
    return SandboxError(f"the sandbox could not be set up: {error}")


def _check(spec: Spec, command: Command) -> None:
    wanted = isolation.named(spec.isolation)
    if wanted.name != spec.isolation:
        raise SandboxError(f"there is no isolation called {spec.isolation!r}")
    if wanted.systems and sys.platform not in wanted.systems:
        raise SandboxError(f"{wanted.name} does not run on this system", "run `task doctor`")
    if isinstance(spec.copy, Overlay) and not wanted.has_mounts:
        raise SandboxError("an overlay needs bubblewrap", "use `--shadow clone`")
    if not command.argv:
        raise SandboxError("there is no command to run")
