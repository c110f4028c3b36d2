"""Why a sandbox does not work on this system, and what its user can do about it.

A failed trial says only that a call was refused. The system's own settings tell who refused it,
so advice that has been followed is not given again.
"""

import os
import re
import shlex
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.sandbox.system import mounts

NO_MOUNTER = "cowtask's own mounter may not use a user namespace"
"""How a complaint starts if bubblewrap mounts no overlays, and we may not either."""

_ROOT = Path("/")
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_PROFILE = "/etc/apparmor.d/cowtask-bwrap"
# Settings that forbid user namespaces when they are 0, and a value that allows them.
_SWITCHES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}
_INSTALL = "sudo apt-get update && sudo apt-get install -y bubblewrap"


class Obstacle(NamedTuple):
    why: str
    fix: str | None


def settings() -> list[object]:
    """What the fixes change. When it differs, the levels are tried anew."""
    return [*map(_sysctl, (_APPARMOR, *_SWITCHES)), _has(_PROFILE)]


def to_bubblewrap(complaint: str, program: str | None) -> Obstacle:
    """`program` is bubblewrap's path, if it is installed."""
    # The restriction spares a process that has CAP_SYS_ADMIN, which root in a container lacks.
    restricted = _sysctl(_APPARMOR) == "1" and (os.geteuid() != 0 or _in_container())
    if program is None:
        if restricted and not _in_container():
            return Obstacle(complaint, f"{_INSTALL} && {_allow_in_apparmor('/usr/bin/bwrap')}")
        return Obstacle(complaint, "install the package `bubblewrap`")
    for name, allowing in _SWITCHES.items():
        if _sysctl(name) == "0":
            why = f"user namespaces are turned off by {name} ({complaint})"
            return Obstacle(why, _set_for_good(name, allowing))
    if _in_container() and (options := _container_options(complaint)):
        words = " ".join(f"--security-opt {option}" for option in options)
        return Obstacle(
            f"the container forbids a sandbox inside it ({complaint})",
            f'start the container with `{words}`; in devcontainer.json, add them to "runArgs"',
        )
    if not restricted:
        return Obstacle(complaint, "allow user namespaces, and mounts in them")
    why = f"AppArmor lets only programs with a profile use user namespaces ({complaint})"
    if _in_container() or complaint.startswith(NO_MOUNTER):
        # No profile of ours applies in a container, nor where bubblewrap already has a strict one.
        return Obstacle(why, _set_for_good(_APPARMOR, 0))
    return Obstacle(why, _allow_in_apparmor(os.path.realpath(program)))


def to_overlay(state: Path, reason: str) -> Obstacle:
    """For a kernel that gave us the namespaces, but refused the mount."""
    why = f"an overlay cannot be mounted in {state}: {reason}"
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 11):
        return Obstacle(why, "use Linux 5.11 or later")
    mount = mounts.holding(os.path.realpath(state), mounts.table())
    if mount and mount.kind == "overlay" and _in_container():
        return Obstacle(
            f"{state} is on the container's own overlay, which cannot hold another",
            f"give the container a volume of yours there: `-v {shlex.quote(f'cowtask:{state}')}`",
        )
    if mount and mount.is_network:
        why = f"{state} is on a network disk ({mount.kind}), which cannot hold an overlay"
    return Obstacle(why, "set COWTASK_HOME to a folder on a local ext4, XFS or Btrfs disk")


def to_listener() -> Obstacle:
    """For a kernel that refused a seccomp listener. A process and its ancestors get only one."""
    if "microsoft" in _read("/proc/sys/kernel/osrelease").lower():
        return Obstacle(
            "WSL's mirrored networking holds the only seccomp listener",
            r"set networkingMode=nat in %UserProfile%\.wslconfig, and run `wsl.exe --shutdown`",
        )
    return Obstacle("no seccomp listener is free, as inside another sandbox", None)


def _allow_in_apparmor(program: str) -> str:
    if os.environ.get("GITHUB_ACTIONS") == "true" or not re.fullmatch(r"[\w/.+-]+", program):
        return f"sudo sysctl -w {_APPARMOR}=0"
    profile = f"abi <abi/4.0>, profile cowtask-bwrap {program} flags=(unconfined) {{ userns, }}"
    return f"echo '{profile}' | sudo tee {_PROFILE} && sudo apparmor_parser -r {_PROFILE}"


def _set_for_good(name: str, value: int) -> str:
    file = "/etc/sysctl.d/60-cowtask.conf"
    command = f"echo {name}={value} | sudo tee -a {file} && sudo sysctl -p {file}"
    return f"on the container's host: {command}" if _in_container() else command


def _container_options(complaint: str) -> list[str]:
    """The options of `docker run` or `podman run` that are still missing."""
    options = []
    # Bubblewrap mounts /proc late. If it got that far, the profiles have let it through.
    if "mount proc" not in complaint:
        if re.search(r"^Seccomp:\s*2", _read("/proc/self/status"), re.MULTILINE):
            options.append("seccomp=unconfined")
        label = _read("/proc/self/attr/current")
        if label.endswith("(enforce)"):
            options.append("apparmor=unconfined")
        elif ":container_t:" in label:
            options.append("label=disable")
    # The kernel refuses a new /proc while parts of the old one are covered.
    points = [mount.point for mount in mounts.table()]
    if any(point.startswith("/proc/") and "binfmt_misc" not in point for point in points):
        options.append("unmask=ALL" if _has("/run/.containerenv") else "systempaths=unconfined")
    return options


def _in_container() -> bool:
    return _has("/.dockerenv") or _has("/run/.containerenv")


def _sysctl(name: str) -> str:
    return _read("/proc/sys/" + name.replace(".", "/"))


def _has(path: str) -> bool:
    return os.path.exists(_ROOT / path[1:])


def _read(path: str) -> str:
    try:
        return (_ROOT / path[1:]).read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""
