"""Starting, watching and ending the helper's processes."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
    from collections.abc import Callable
else:
    import _signal as signal


def fork(job: "Callable[[], object]") -> int:
    """Run `job` in a child process, which never returns into the caller's code."""
    pid = os.fork()
    if pid:
        return pid
    try:
        job()
        os._exit(0)
    except ConnectionError:
        os._exit(1)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)


def cause(error: BaseException) -> str:
    """A failure in a few words, for the supervisor. Nobody reads a running helper's own errors."""
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"


def deafen() -> None:
    """Hold back every signal but a child's: a command's broad `kill` must not end its helper."""
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGCHLD})


def restore_signals() -> None:
    """Undo what Python, `deafen` and the user's shell did, for a command about to start."""
    for name in ("PIPE", "XFSZ", "CHLD", "INT", "QUIT", "TSTP", "TTIN", "TTOU"):
        signal.signal(getattr(signal, f"SIG{name}"), signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def child_alarm() -> int:
    """A descriptor that becomes readable when a child stops or ends."""
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return alarm


def signal_group(leader: int, number: int) -> None:
    try:
        os.killpg(leader, number)
    except (ProcessLookupError, PermissionError):
        return


def reap() -> bool:
    """Collect the children that ended. Says whether any are left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def end_descendants() -> None:
    """Kill every descendant and wait for it. On Linux their orphans come to us, so none escape."""
    while reap():
        if sys.platform == "linux" and not sum(map(_kill, descendants())):
            return
        os.wait()


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:
        # Unconfined, a command can start a process as another user.
        return False
    except ProcessLookupError:
        pass
    return True


def descendants() -> list[int]:
    if os.getpid() == 1:
        # The first process of a namespace reaches all the others at once.
        return [-1]
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        children.setdefault(parent, []).append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found
