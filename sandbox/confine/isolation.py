"""The isolations: the ways in which a command can be confined, each as one class.

Other modules store and show an isolation's name. To learn anything else, they pass that name to
`named` and ask the result. To add an isolation, write its class and list it in `ALL`.

Most commands load this module, so the code that builds a sandbox is imported only when needed.
"""

import os
import sys
from typing import TYPE_CHECKING, Protocol

from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.paths import within

if TYPE_CHECKING:
    from cowtask.sandbox.confine.helper import Setup
    from cowtask.sandbox.confine.home import PrivateHome
    from cowtask.sandbox.confine.host import Sight
    from cowtask.sandbox.confine.obstacles import Obstacle
    from cowtask.sandbox.spec import Command, Spec


class Isolation(Protocol):
    """One way to confine a command."""

    name: str
    """What the settings, the ledger and JSON call it."""
    label: str
    """What the first line of a run calls it."""
    systems: tuple[str, ...] | None
    """The values of `sys.platform` that it can run on; None for any."""
    offered: bool = True
    """Whether it is listed and chosen here without having been asked for by name."""
    needs_proof: bool = False
    """Whether it has to prove on each machine that it stops what it promises."""
    shadows: tuple[str, ...]
    """The shadows that it can run on, best first."""
    confines: bool
    has_mounts: bool
    """Whether the copy, the home and /tmp are at their usual paths, and files can be mounted."""
    has_loopback: bool
    """Whether the sandbox's localhost is its own, unless the network is the host's."""
    warning: str | None
    """What each run says first, if it protects less than the best isolation does."""
    weakness: str | None
    """Then, what a status says that the task ran with."""

    def shares(self, path: str) -> bool:
        """Whether a command can write to this path of the host, outside its task's folders."""

    def check_kernel(self) -> None:
        """Raise a SandboxError if the kernel is plainly unfit. Only a trial proves it fit."""

    def obstacle(self, complaint: str) -> "Obstacle | None":
        """Why its sandbox did not start, if the system tells more than the complaint does."""

    def without_listener(self, shadow: str) -> str | None:
        """What fails in its sandbox if no seccomp listener is free."""

    def limits(self, shadow: str) -> tuple[str, ...]:
        """What it does not stop on this kernel."""

    def promises(self, attempt: str) -> bool:
        """Whether it is meant to stop this one of `proof.ATTEMPTS` on this kernel."""

    def library(self) -> str | None:
        """The folder of the package that confines for it, if it has one and that is installed."""
        return None

    def prepare(
        self, spec: "Spec", command: "Command", sight: "Sight", home: "PrivateHome"
    ) -> "Setup":
        """Get a sandbox ready to be started."""


class Bubblewrap(Isolation):
    """Namespaces of its own, in which a command sees only what is mounted for it."""

    name = label = "bubblewrap"
    systems = ("linux",)
    offered = sys.platform == "linux"
    shadows = ("overlay", "clone")
    confines = has_mounts = has_loopback = True
    warning = weakness = None

    def shares(self, path: str) -> bool:
        return False

    def check_kernel(self) -> None:
        _compile_helper()

    def obstacle(self, complaint: str) -> "Obstacle":
        from cowtask.sandbox.confine import bubblewrap, obstacles

        return obstacles.to_bubblewrap(complaint, bubblewrap.find())

    def without_listener(self, shadow: str) -> str | None:
        return "folders of the workspace cannot be renamed" if shadow == "overlay" else None

    def limits(self, shadow: str) -> tuple[str, ...]:
        from cowtask.sandbox.inside import landlock

        limits = []
        if shadow == "clone":
            limits.append("each task takes a whole copy of the workspace")
        if landlock.abi() < landlock.SCOPES:
            limits.append("with `--net host`, the host's abstract unix sockets can be reached")
        return tuple(limits)

    def promises(self, attempt: str) -> bool:
        from cowtask.sandbox.inside import landlock

        return attempt != "host-abstract" or landlock.abi() >= landlock.SCOPES

    def prepare(
        self, spec: "Spec", command: "Command", sight: "Sight", home: "PrivateHome"
    ) -> "Setup":
        from cowtask.sandbox.confine import bubblewrap

        return bubblewrap.prepare(spec, sight, home)


class Landlock(Isolation):
    """The host's own paths, of which the kernel lets a command use only some."""

    name = label = "landlock"
    systems = ("linux",)
    offered = sys.platform == "linux"
    shadows = ("clone",)
    confines = True
    has_mounts = has_loopback = False
    warning = "Landlock protects less than bubblewrap; `task doctor` has the details and a fix"
    weakness = "Landlock, which protects less than bubblewrap"

    def shares(self, path: str) -> bool:
        return within(path, "/dev/shm")

    def check_kernel(self) -> None:
        from cowtask.sandbox.inside import landlock

        _compile_helper()
        if landlock.abi() < landlock.TRUNCATION:
            raise SandboxError(
                "the kernel's Landlock is off, or too old to protect files from being emptied",
                "use Linux 6.2 or later, with landlock in its `lsm=` list",
            )

    def obstacle(self, complaint: str) -> None:
        return None

    def without_listener(self, shadow: str) -> str:
        return "a command cannot open new terminals, as tmux does"

    def limits(self, shadow: str) -> tuple[str, ...]:
        from cowtask.sandbox.inside import landlock

        abi = landlock.abi()
        closed_by = (
            (landlock.TCP, "the network is open: its rules bind only programs that use the proxy"),
            (
                landlock.SCOPES,
                "your other processes can be signalled, and abstract sockets reached",
            ),
            (landlock.SOCKET_PATHS, "unix sockets such as Docker's or ssh-agent's can be reached"),
            (landlock.UDP, "UDP is open"),
        )
        always = [
            "the copy is at another path, so editable installs need reinstalling",
            "modes, times and attributes of files outside the copy can be changed",
            "/dev/shm and the process list are shared, and your other terminals can be printed on",
        ]
        if abi >= landlock.TCP:
            always.append(
                "TCP is limited by port, not by host; to reach a server of its own, "
                "the command needs `--allow-host localhost:PORT`"
            )
        return (*always, *(limit for version, limit in closed_by if abi < version))

    def promises(self, attempt: str) -> bool:
        from cowtask.sandbox.inside import landlock

        needs = {"tcp": landlock.TCP, "udp": landlock.UDP}
        needs |= dict.fromkeys(("abstract", "host-abstract", "signal"), landlock.SCOPES)
        needs |= dict.fromkeys(("socket", "read-socket"), landlock.SOCKET_PATHS)
        never = ("shm", "mode", "see", "print")
        return attempt not in never and landlock.abi() >= needs.get(attempt, 0)

    def prepare(
        self, spec: "Spec", command: "Command", sight: "Sight", home: "PrivateHome"
    ) -> "Setup":
        from cowtask.sandbox.confine import direct

        return direct.prepare(spec, command, sight, home, confined=True)


class Seatbelt(Isolation):
    """The host's own paths, of which macOS lets a command use only some.

    Its library does the same with Landlock. That protects less than our own use of Landlock, so
    on Linux it is there only to be tested.
    """

    name = "seatbelt"
    offered = sys.platform == "darwin"
    label = name if offered else "seatbelt, rehearsed with Landlock"
    systems = ("darwin", "linux")
    shadows = ("clone",)
    confines = needs_proof = True
    has_mounts = has_loopback = False
    warning = None if offered else "on Linux, `--isolation seatbelt` is only for testing cowtask"
    weakness = "Seatbelt, which protects less than bubblewrap"

    def shares(self, path: str) -> bool:
        return within(path, "/dev/shm")

    def check_kernel(self) -> None:
        if not self.library():
            raise SandboxError(
                "the Python package nono-py is not installed",
                "install cowtask again" if self.offered else "install cowtask's `dev` extra",
            )
        _compile_helper()
        if sys.platform == "linux":
            Landlock().check_kernel()

    def obstacle(self, complaint: str) -> None:
        return None

    def without_listener(self, shadow: str) -> None:
        return None

    def limits(self, shadow: str) -> tuple[str, ...]:
        limits = [
            "the copy is at another path, so editable installs need reinstalling",
            "to reach a server of its own, the command needs `--allow-host localhost:PORT`",
        ]
        if sys.platform == "linux":
            limits.append("all that Landlock leaves open, and unix sockets such as Docker's")
        else:
            limits += [
                "names can be looked up whatever `--net` says, which can carry data out",
                "a server that the command starts can be reached from your network",
                "a process that leaves its process group outlives the run, still confined",
                "the arguments and variables of your other processes may be readable",
                "sizes and times of all files can be read, and shared memory is shared",
            ]
        return tuple(limits)

    def promises(self, attempt: str) -> bool:
        if sys.platform == "linux":
            return attempt not in ("socket", "read-socket") and Landlock().promises(attempt)
        return attempt not in ("see", "outlive", "outlive-kill")

    def library(self) -> str | None:
        from importlib.util import find_spec

        found = find_spec("nono_py")
        return os.path.dirname(found.origin) if found and found.origin else None

    def prepare(
        self, spec: "Spec", command: "Command", sight: "Sight", home: "PrivateHome"
    ) -> "Setup":
        from cowtask.sandbox.confine import direct

        self.check_kernel()
        setup = direct.prepare(spec, command, sight, home, confined=True)
        return setup._replace(library=self.library())


class Unconfined(Isolation):
    """No sandbox: the command only starts in the copy. It is used with `--no-sandbox` alone."""

    name = "none"
    label = weakness = "no sandbox"
    systems = None
    shadows = ("clone",)
    confines = has_mounts = has_loopback = False
    warning = "unconfined: the command can change anything that you can"

    def shares(self, path: str) -> bool:
        return True

    def check_kernel(self) -> None:
        return None

    def obstacle(self, complaint: str) -> None:
        return None

    def without_listener(self, shadow: str) -> None:
        return None

    def limits(self, shadow: str) -> tuple[str, ...]:
        return ("nothing is confined: the command can do all that you can",)

    def promises(self, attempt: str) -> bool:
        return sys.platform == "linux" and attempt in ("outlive", "outlive-kill")

    def prepare(
        self, spec: "Spec", command: "Command", sight: "Sight", home: "PrivateHome"
    ) -> "Setup":
        from cowtask.sandbox.confine import direct

        return direct.prepare(spec, command, sight, home, confined=False)


BEST: Isolation = Bubblewrap()
UNCONFINED: Isolation = Unconfined()
ALL = (BEST, Landlock(), Seatbelt(), UNCONFINED)
"""Best first."""
CHOICES = ("auto", *(each.name for each in ALL if each.confines))
"""The values of `--isolation` and of its setting."""


def has_own_network(spec: "Spec") -> bool:
    """Whether its commands reach out only through our proxy, if at all."""
    return named(spec.isolation).confines and spec.network.mode != "host"


def named(name: str | None) -> Isolation:
    """The isolation of that name. A task that has not run yet has none, and gets the best."""
    return next((each for each in ALL if each.name == name), BEST)


def _compile_helper() -> None:
    """A sandbox cannot write to the helper's folder, so importing it here saves its bytecode."""
    from cowtask.sandbox.inside import warden  # noqa: F401
