"""What of the host a sandbox sees. Every level builds its root from this one list."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cowtask.sandbox.confine import toolchains
from cowtask.sandbox.confine.host import children, is_socket, nearest, trace
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.paths import within
from cowtask.sandbox.spec import Command, Spec

SYSTEM = (
    *("/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"),
    *("/nix/store", "/gnu/store", "/etc/resolv.conf"),
)
# Root reads these as their owner, with no capability.
_ROOTS_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"),
    *(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("rsa", "ecdsa", "ed25519")),
)
_CERTIFICATES = ("CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
_STAND_IN_HOME = "/home/cowtask"


class View(NamedTuple):
    """A real path of the host, shown at the same path."""

    path: str
    kind: str
    """Read-only ("system", "read"), or taking writes where it can ("toolchain", "cache")."""
    withheld: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    """The parts of a cache that must be seen even when it starts empty."""


class Sight(NamedTuple):
    """The views, parents first, and three real paths that no view shows."""

    views: list[View]
    links: dict[str, str]
    """The host's symlinks that lead to the views, and that no view holds."""
    home: str
    workspace: str
    hidden: str


def home_of(env: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The real path of a command's home, and the symlinks on the way to it."""
    named_home = env.get("HOME") or os.path.expanduser("~")
    home, links = trace(named_home)
    if not os.path.isabs(named_home) or home in ("/", "/tmp", *SYSTEM) or not os.path.isdir(home):
        return _STAND_IN_HOME, {}
    return home, links


def survey(spec: Spec, command: Command) -> Sight:
    home, links = home_of(command.env)
    workspace, more_links = trace(str(spec.workspace))
    sight = Sight([], links | more_links, home, workspace, os.path.realpath(spec.hidden))
    kinds: dict[str, str] = {}
    for path, kind in _wanted(spec, command, sight):
        real, links = trace(path)
        unsafe = kind not in ("system", "read") and toolchains.too_wide(real, home)
        if os.path.exists(real) and not unsafe:
            kinds.setdefault(real, kind)
            sight.links.update(links)
    sight.views.extend(_arrange(kinds, sight))
    holders = [*(view.path for view in sight.views), home, workspace, sight.hidden]
    for link in list(sight.links):
        if nearest(link, holders) not in (None, home):
            del sight.links[link]
    return sight


def _wanted(spec: Spec, command: Command, sight: Sight) -> Iterator[tuple[str, str]]:
    """Paths with their kinds. The first mention of a path counts."""
    yield from ((path, "system") for path in SYSTEM)
    usual = list(toolchains.usual(sight.home, command.env))
    yield from usual
    for path in map(os.path.abspath, spec.readable):
        _check_readable(path, sight)
        yield path, "read"
    for path in filter(os.path.isfile, (command.env.get(name, "") for name in _CERTIFICATES)):
        yield os.path.abspath(path), "read"
    known = [*SYSTEM, *(path for path, _ in usual)]
    entries = [entry for entry in os.get_exec_path(command.env) if _is_the_hosts(entry, sight)]
    yield from ((entry, "entry") for entry in entries)
    yield from ((path, "found") for path in _programs(command, entries, sight, known))
    yield from ((path, "found") for path in _pythons(command, sight, known))


def _is_the_hosts(path: str, sight: Sight) -> bool:
    """The workspace's links and scripts are not trusted to say what is shown."""
    real, links = trace(path)
    return os.path.isabs(path) and not any(within(p, sight.workspace) for p in (real, *links))


def _check_readable(path: str, sight: Sight) -> None:
    real = os.path.realpath(path)
    if not os.path.exists(real):
        raise SandboxError(f"{path} cannot be made readable: it does not exist")
    if is_socket(real):
        raise SandboxError(f"{path} cannot be made readable: a socket is a way out of the sandbox")
    # Unlike the rest of /dev, /dev/shm holds ordinary files, and so may the state folder.
    ordinary = within(os.path.dirname(real), "/dev/shm") or within(real, sight.hidden)
    special = within(real, "/proc") or (within(real, "/dev") and not ordinary)
    if special or real in ("/", "/tmp", "/run", sight.home):
        raise SandboxError(
            f"{path} cannot be made readable: the sandbox has its own",
            "name the files or folders that the command needs",
        )


def _programs(
    command: Command, entries: list[str], sight: Sight, known: list[str]
) -> Iterator[str]:
    """The installs that PATH and the command lead to."""
    programs: list[str] = []
    for entry in dict.fromkeys(entries):
        real = os.path.realpath(entry)
        if toolchains.too_wide(real, sight.home):
            continue
        if nearest(real, known) and real != f"{sight.home}/.local/bin":
            continue
        install = toolchains.install_around(real, sight.home)
        yield from install
        if real in install:
            programs += filter(os.path.islink, children(real))
    name = command.argv[0]
    found = name if os.path.isabs(name) else None
    if "/" not in name:
        found = shutil.which(name, path=os.pathsep.join(entries))
    if found and _is_the_hosts(found, sight):
        interpreter = toolchains.interpreter_of(found) if os.path.isfile(found) else None
        programs += filter(None, [found, interpreter])
    for program in programs:
        yield from toolchains.install_of(program, sight.home)


def _pythons(command: Command, sight: Sight, known: list[str]) -> Iterator[str]:
    """The running Python, the virtualenvs of the workspace and of PATH, and their Pythons."""
    entries = [entry for entry in os.get_exec_path(command.env) if os.path.isabs(entry)]
    folders = {sight.workspace, os.path.join(sight.workspace, command.cwd)}
    virtualenvs = [f"{folder}/{name}" for folder in folders for name in (".venv", "venv")]
    virtualenvs += [os.path.dirname(entry) for entry in entries if not nearest(entry, known)]
    virtualenvs = [
        path for path in [*virtualenvs, sys.prefix] if os.path.isfile(f"{path}/pyvenv.cfg")
    ]
    yield from virtualenvs
    for python in toolchains.pythons(virtualenvs):
        yield from toolchains.install_of(python, sight.home)


def _arrange(kinds: dict[str, str], sight: Sight) -> Iterator[View]:
    """Drop what another view shows already, and withhold what none may show."""
    barriers = [sight.home, sight.hidden, sight.workspace]
    views: dict[str, View] = {}
    for path, kind in sorted(kinds.items()):
        holder = nearest(path, [*views, *barriers])
        if holder == sight.workspace or (holder == sight.hidden and kind != "read"):
            continue
        if path in barriers:
            continue
        if holder in views:
            outer = views[holder]
            if kind == "read":
                views[holder] = outer._replace(withheld=_less(outer.withheld, path))
            elif outer.kind == "cache" and not nearest(path, outer.programs):
                views[holder] = outer._replace(programs=(*outer.programs, path))
            if kind != "cache" or outer.kind not in ("system", "read"):
                continue
        withheld = _withheld(path, kind)
        views[path] = View(path, "toolchain" if kind in ("entry", "found") else kind, withheld)
    yield from views.values()


def _less(paths: tuple[str, ...], asked: str) -> tuple[str, ...]:
    return tuple(path for path in paths if path != asked)


def _withheld(path: str, kind: str) -> tuple[str, ...]:
    if kind not in ("system", "read"):
        return tuple(toolchains.tokens_in(path, strict=kind == "entry" or path.endswith("/bin")))
    if path == "/etc" and os.geteuid() == 0:
        return tuple(filter(os.path.exists, _ROOTS_SECRETS))
    return ()
