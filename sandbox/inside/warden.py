"""The helper's first process. Its standard input is the channel to the supervisor."""

import os
import sys
from _socket import AF_INET, AF_UNIX, SOMAXCONN, socket, socketpair
from select import select

from . import processes, server, wire

if sys.platform == "linux":
    from . import landlock, linux, notices, renames, terminals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plans import SandboxPlan


def main() -> None:
    channel = socket(fileno=0)
    words, fds = wire.receive(channel)
    if words[0] != "plan":
        return
    plan: SandboxPlan = wire.unpack(words[1])  # type: ignore[assignment]
    control, *supervisor = fds
    processes.deafen()
    if sys.platform == "linux":
        linux.become_warden()
    failure = []
    try:
        _guard(plan, channel, control, supervisor)
    except Exception as error:
        failure = [processes.cause(error)]
    finally:
        processes.end_descendants()
        if plan["scratch"]:
            _remove(plan["scratch"])
    try:
        wire.send(channel, "ended", *failure)
    finally:
        # Exiting unmounts, which can take long, so the supervisor has been told already.
        os._exit(0)


def _guard(plan: "SandboxPlan", channel: socket, control: int, supervisor: list[int]) -> None:
    """Start the server, and return when the supervisor hangs up or dies."""
    listeners = []
    for port in [*plan["local_ports"], *([0] if plan["proxy"] else [])]:
        try:
            listeners.append(_listen(AF_INET, ("127.0.0.1", port)))
        except OSError as error:
            wire.send(channel, "no-port", str(port), str(error.strerror))
            return
    proxy_port = listeners[-1].getsockname()[1] if plan["proxy"] else 0
    if plan["hook"]:
        listeners.append(_listen(AF_UNIX, plan["hook"]))
    passed = [listener.detach() for listener in listeners]
    link, far_link = socketpair()

    def serve() -> None:
        wire.close_all([link.detach(), *passed, *supervisor])
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _confine(plan, proxy_port, far_link)
        server.serve(plan, socket(fileno=control), far_link)

    processes.fork(serve)
    wire.close_all([far_link.detach(), control])
    words, stops = wire.receive(link)
    if words[0] == "confined":
        wire.send(channel, "ready", str(proxy_port), fds=passed)
        if sys.platform == "linux":  # See `wire.send`.
            wire.close_all(passed)
        _watch(channel, supervisor, stops, plan)
    link.close()


def _listen(family: int, address: str | tuple[str, int]) -> socket:
    listener = socket(family)
    listener.bind(address)
    listener.listen(SOMAXCONN)
    return listener


def _confine(plan: "SandboxPlan", proxy_port: int, link: socket) -> None:
    stops: list[int] = []
    if sys.platform == "linux" and plan["confined"]:
        linux.drop_privileges()
    if plan["rules"] and plan["library"]:
        from . import seatbelt

        seatbelt.restrict(plan["library"], plan["rules"], proxy_port)
    elif sys.platform == "linux" and plan["rules"]:
        landlock.restrict(plan["rules"], proxy_port)
    elif sys.platform == "linux" and plan["confined"]:
        landlock.close_abstract_sockets()
    elif plan["confined"]:
        raise NotImplementedError("nothing here can confine a command")
    if sys.platform == "linux" and plan["confined"]:
        stops = notices.watch(terminals.WATCHED if plan["rules"] else renames.WATCHED)
    wire.send(link, "confined", fds=stops)
    wire.close_all(stops)


def _watch(channel: socket, supervisor: list[int], stops: list[int], plan: "SandboxPlan") -> None:
    alarm = processes.child_alarm()
    while True:
        ready = select([channel.fileno(), *supervisor, alarm, *stops], [], [])[0]
        if channel.fileno() in ready:
            wire.close_all(supervisor)
            words, supervisor = wire.receive(channel)
            if words != ["new-supervisor"]:
                return
        elif any(end in ready for end in supervisor):
            return
        if alarm in ready:
            os.read(alarm, 4096)
            processes.reap()
        if sys.platform == "linux" and stops and stops[0] in ready:
            attend = terminals.attend if plan["rules"] else renames.attend
            if not notices.answer(stops[0], attend):
                stops = []


def _remove(folder: str) -> None:
    try:
        if os.path.islink(f"{folder}/tmp"):
            os.unlink(f"{folder}/tmp")
        os.rmdir(folder)
    except OSError:
        from shutil import rmtree

        # No process is left that could swap a folder for a link meanwhile.
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path) and os.stat(path).st_uid == os.geteuid():
                    os.chmod(path, 0o700)
        rmtree(folder, ignore_errors=True)
