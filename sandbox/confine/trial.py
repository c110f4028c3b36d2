"""Trying one level for real, and saying what it leaves open on this kernel."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox.confine import access
from cowtask.sandbox.confine.launch import Launch
from cowtask.sandbox.confine.overlays import mount_error
from cowtask.sandbox.errors import MountError, SandboxError
from cowtask.sandbox.spec import Command, Level, Overlay, Spec

_RESTRICTIONS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "give bwrap an AppArmor profile that allows `userns`",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "set the sysctl kernel.unprivileged_userns_clone to 1",
    ),
    ("user/max_user_namespaces", "0", "raise the sysctl user.max_user_namespaces"),
)


def try_level(state: Path, level: Level) -> tuple[bool, str | None, str | None, tuple[str, ...]]:
    """Whether it works, why not, the fix, and its limits."""
    if level.isolation == "none":
        return True, None, None, ("nothing is confined: the command can do all that you can",)
    try:
        _check_kernel(level)
        _start(state, level)
    except MountError as error:
        reason = error.message.partition("could not be mounted: ")[2]
        fix = "use Linux 5.11 or later, with COWTASK_HOME on ext4, XFS or Btrfs"
        return False, f"an overlay cannot be mounted in {state}: {reason}", fix, ()
    except SandboxError as error:
        why = error.message.removeprefix("the sandbox could not start: ")
        blocked = level.isolation == "bubblewrap" and why != error.message
        return False, why, _unblock() if blocked else error.hint, ()
    return True, None, None, _limits(level)


def _check_kernel(level: Level) -> None:
    if sys.platform != "linux":
        raise SandboxError("sandboxes need Linux")
    # The helper is mounted read-only, so this is its one chance to be compiled for good.
    from cowtask.sandbox.inside import landlock, warden  # noqa: F401

    if level.isolation == "landlock" and landlock.abi() < landlock.TRUNCATION:
        raise SandboxError(
            "the kernel's Landlock is off, or too old to protect files from being emptied",
            "use Linux 6.2 or later, with landlock in its `lsm=` list",
        )


def _start(state: Path, level: Level) -> None:
    try:
        state.mkdir(0o700, parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(
            prefix="probe-", dir=state, ignore_cleanup_errors=True
        )
    except OSError as error:
        raise SandboxError(f"{state} cannot be written: {error.strerror}") from None
    with scratch:
        top = Path(scratch.name)
        for name in ("workspace", "upper", "work", "lower", "lower/folder"):
            (top / name).mkdir()
        overlay = Overlay(top / "upper", top / "work", (top / "lower",))
        copy = overlay if level.shadow == "overlay" else top / "lower"
        spec = Spec(
            top / "workspace", copy, level.isolation, top / "home", top / "run", top / "run"
        )
        launch = Launch(spec, Command(("true",), "", {"HOME": "/", "PATH": ""}))
        try:
            _replace_folder(spec)
        finally:
            launch.end()


def _replace_folder(spec: Spec) -> None:
    """An overlay may mount on a filesystem that cannot hold its whiteouts and attributes."""
    if (copy := access.running_copy(spec.runtime)) is None:
        raise SandboxError("the sandbox ended as soon as it had started")
    try:
        os.rmdir("folder", dir_fd=copy)
        os.mkdir("folder", dir_fd=copy)
    except OSError as error:
        raise mount_error(str(spec.workspace), f"it takes no writes ({error.strerror})") from None
    finally:
        os.close(copy)


def _unblock() -> str:
    for name, blocking, fix in _RESTRICTIONS:
        with suppress(OSError):
            if Path("/proc/sys", name).read_text().strip() == blocking:
                return fix
    return "allow user namespaces; in a container, its seccomp and AppArmor profiles must too"


def _limits(level: Level) -> tuple[str, ...]:
    from cowtask.sandbox.inside import landlock

    abi = landlock.abi()
    if level.isolation == "landlock":
        return landlock_limits(abi)
    limits = []
    if level.shadow == "clone":
        limits.append("each task takes a whole copy of the workspace")
    if abi < landlock.SCOPES:
        limits.append("with `--net host`, the host's abstract unix sockets can be reached")
    return tuple(limits)


def landlock_limits(abi: int) -> tuple[str, ...]:
    from cowtask.sandbox.inside import landlock

    closed_by = (
        (landlock.TCP, "the network is open: its rules bind only programs that use the proxy"),
        (landlock.SCOPES, "your other processes can be signalled, and abstract sockets reached"),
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
