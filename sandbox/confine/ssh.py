"""Settings that lead ssh through the proxy, and to the keys that the user gave with `--read`.

ssh heeds neither the proxy variables nor HOME. So these settings take the place of the system's
where files can be mounted, and elsewhere git is told of them.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress

from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper
from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.confine.host import Sight
from cowtask.sandbox.paths import within
from cowtask.sandbox.spec import Spec

SYSTEM_FILE = "/etc/ssh/ssh_config"
_FOLDER = ".config/cowtask-ssh"
_USUAL_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa")
_DEEPEST_INCLUDE = 3


def equip(
    spec: Spec, sight: Sight, private: PrivateHome, *, has_mounts: bool
) -> tuple[Spec, str | None]:
    """Gives the settings' path in the sandbox too, unless ssh finds them by itself."""
    home = sight.home if has_mounts else os.path.realpath(private.files)
    given = [os.path.realpath(path) for path in spec.readable]
    keys, folder = [path for path in given if _is_key(path)], f"{sight.home}/.ssh"
    private.offer(f"{_FOLDER}/tunnel.py", _contents(f"{helper.FOLDER}/tunnel.py"))
    # The list of hosts tells where the user works, so a task gets it only along with a key.
    if keys:
        private.offer(f"{_FOLDER}/known_hosts", _contents(f"{folder}/known_hosts"))
    tunnel = shlex.join([helper.PYTHON, "-I", "-S", f"{home}/{_FOLDER}/tunnel.py"])
    has_own = any(within(os.path.realpath(f"{folder}/config"), path) for path in given)
    known = (f"{home}/.ssh/known_hosts", f"{home}/{_FOLDER}/known_hosts")
    lines = [
        *[f'Include "{folder}/config"'] * has_own,
        "Host * !localhost !127.0.0.1 !::1",
        f"  ProxyCommand {tunnel.replace('%', '%%')} '%h' %p",
        "Host *",
        *(f"  IdentityFile {_word(key)}" for key in keys),
        *(f"  IdentityFile {_word(f'{home}/.ssh/{name}')}" for name in _USUAL_KEYS),
        f"  UserKnownHostsFile {' '.join(map(_word, known))}",
        *_flattened(SYSTEM_FILE, _DEEPEST_INCLUDE),
    ]
    settings = os.fsencode("\n".join([*lines, ""]))
    if not (has_mounts and os.path.isfile(SYSTEM_FILE) and not os.path.islink(SYSTEM_FILE)):
        private.offer(f"{_FOLDER}/config", settings)
        return spec, f"{home}/{_FOLDER}/config"
    # Nothing is mounted from the home, where the command could leave a link in the file's place.
    file = spec.runtime / "ssh_config"
    if _contents(str(file)) != settings:
        disk.save(file, settings)
    return spec._replace(mounts={**spec.mounts, SYSTEM_FILE: file}), None


def _flattened(path: str, depth: int) -> Iterator[str]:
    """In a user namespace root's files belong to nobody, and ssh refuses to include those."""
    for line in os.fsdecode(_contents(path)).splitlines():
        keyword, *patterns = line.replace("=", " ", 1).split() or ["#"]
        if keyword.lower() != "include":
            yield from [line] * (not keyword.startswith("#"))
            continue
        from glob import glob

        for pattern in patterns if depth else ():
            for file in sorted(
                glob(os.path.join(os.path.dirname(SYSTEM_FILE), pattern.strip('"')))
            ):
                # A file that only root may read is not the task's to see.
                if os.path.isfile(file) and os.stat(file).st_mode & 0o004:
                    yield from (*_flattened(file, depth - 1), "Host *")


def _word(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "?")
    return f'"{escaped}"'


def _is_key(path: str) -> bool:
    start = _contents(path, 64).lstrip()
    return start.startswith(b"-----BEGIN ") and b"PRIVATE KEY" in start


def _contents(path: str, size: int = -1) -> bytes:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(size)
    return b""
