"""Running one command. The keeper leads its session, as a login shell would.

The command cannot lead it: the kernel ignores Ctrl-Z for a job with no parent in its session.
"""

import errno
import os
import sys
from _socket import socket, socketpair
from fcntl import ioctl
from resource import RUSAGE_CHILDREN, getrusage
from select import select
from termios import TIOCSCTTY
from time import monotonic

from . import processes, wire
from .processes import signal

if sys.platform == "linux":
    from . import linux

_LAST_SECONDS = 0.5


def keep(client: socket, link: socket, copy: str, words: list[str], fds: list[int]) -> None:
    """Run the command in `words` on the three streams in `fds`; a fourth is its terminal.

    One that is held has limits. It starts only once they are set, and nothing of it outlasts them.
    """
    manner, cwd, count, *rest = words
    place, _, held = manner.partition(" ")
    argv, settings = rest[: int(count)], rest[int(count) :]
    env = {name: value for name, _, value in (setting.partition("=") for setting in settings)}
    terminal = fds[3] if len(fds) > 3 else None
    try:
        os.chdir(os.path.join(copy, cwd))
    except OSError as error:
        wire.send(client, "no-folder", str(error.strerror))
        return
    os.setsid()
    if terminal is not None:
        ioctl(terminal, TIOCSCTTY, 0)
    if sys.platform == "linux":
        linux.adopt_orphans()  # So that all of the command's processes can be told from others'.
    alarm = processes.child_alarm()
    failure, report = os.pipe()
    keepers_token = _token()

    def start() -> None:
        try:
            os.setpgid(0, 0)
            if held:
                wire.send(client, "held", fds=[_token()[0], keepers_token[0]])
                if wire.receive(client)[0] != ["go"]:
                    return
            if terminal is not None and place == "foreground":
                os.tcsetpgrp(terminal, os.getpid())
            for stream, fd in enumerate(fds[:3]):
                os.dup2(fd, stream)
            processes.restore_signals()
            news = f"not-started {_execute(argv, env)}"
        except Exception as error:  # Otherwise our exit code would look like the command's.
            news = f"failed {processes.cause(error)}"
        os.write(report, os.fsencode(news))

    pid = processes.fork(start)
    wire.close_all([report, *fds[:3]])
    if news := os.read(failure, 4096):
        wire.send(client, *os.fsdecode(news).split(" ", 1))
        return
    ended = False
    try:
        wire.send(client, "started", fds=keepers_token[:1])
        ended = _follow(pid, client, link, alarm, terminal, bool(held))
    except Exception as error:
        wire.send(client, "lost", processes.cause(error))
    finally:
        # What a finished command left running is the warden's to end, where it can find it.
        if not ended or sys.platform != "linux":
            processes.signal_group(pid, signal.SIGKILL)
        if not ended and sys.platform == "linux":
            processes.end_descendants()


def _token() -> list[int]:
    """A socket tells its holder who made it, by the id that the holder's own namespace gives."""
    return [end.detach() for end in socketpair()]


def _execute(argv: list[str], env: dict[str, str]) -> int:
    """Become the command, found as a shell finds it. Returns only an error number."""
    folders = [""] if "/" in argv[0] else env.get("PATH", os.defpath).split(":")
    number = errno.ENOENT
    for path in (os.path.join(folder, argv[0]) for folder in folders if argv[0]):
        try:
            os.execve(path, argv, env)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                os.execve("/bin/sh", ["sh", path, *argv[1:]], env)
            if error.errno != errno.ENOENT and os.path.exists(path):
                number = error.errno or number
    return number


def _follow(
    pid: int, client: socket, link: socket, alarm: int, terminal: int | None, wholly: bool
) -> bool:
    """Pass signals in and news out. Says whether the command ended by itself."""
    while True:
        ready = select([client.fileno(), link.fileno(), alarm], [], [])[0]
        if link.fileno() in ready:
            return False
        if client.fileno() in ready:
            request, *words = wire.receive(client)[0]
            if request == "foreground" and terminal is not None:
                os.tcsetpgrp(terminal, pid)
                processes.signal_group(pid, signal.SIGCONT)
            elif request == "signal":
                processes.signal_group(pid, int(words[0]))
                wholly |= "wholly" in words
            else:
                return False
        if alarm in ready:
            os.read(alarm, 4096)
            status = _news_of(pid)
            if status is not None and os.WIFSTOPPED(status):
                wire.send(client, "stopped", str(os.WSTOPSIG(status)))
            elif status is not None:
                if wholly and sys.platform == "linux":
                    _end_the_rest(link, alarm)
                code = os.waitstatus_to_exitcode(status)
                wire.send(client, "exited", str(code if code >= 0 else 128 - code), *_spent())
                # Our end hangs the terminal up, so wait until its last output has been read.
                while link not in select([client, link], [], [])[0]:
                    if wire.receive(client)[0] == ["closed"]:
                        break
                return True


def _spent() -> tuple[str, str]:
    """The processor time of all that has ended, and the bytes that the largest process had."""
    used = getrusage(RUSAGE_CHILDREN)
    unit = 1 if sys.platform == "darwin" else 1024
    return str(used.ru_utime + used.ru_stime), str(used.ru_maxrss * unit)


def _news_of(pid: int) -> int | None:
    """Its status, if it has stopped or ended. The orphans that have ended are collected too."""
    news = None
    try:
        while (found := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
            news = found[1] if found[0] == pid else news
    except ChildProcessError:
        pass
    return news


def _end_the_rest(link: socket, alarm: int) -> None:
    """A wrapper often ends at once. Its children get a moment to do so too."""
    deadline = monotonic() + _LAST_SECONDS
    while processes.reap() and (left := deadline - monotonic()) > 0:
        if select([link.fileno(), alarm], [], [], left)[0] != [alarm]:
            break
        os.read(alarm, 4096)
    processes.end_descendants()
