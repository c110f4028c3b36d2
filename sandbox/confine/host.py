"""What of the host a sandbox sees: the system's folders, and the user's toolchains and caches.

Every level builds on the one list that `survey` makes. Paths are strings here, since `pathlib`
would slow the start of each run.
"""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping

from cowtask.lazy import NamedTuple
from cowtask.sandbox.confine.certificates import named_certificates
from cowtask.sandbox.confine.home import SHARED
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.lookup import children, is_socket, trace, which
from cowtask.sandbox.paths import nearest, parent, within
from cowtask.sandbox.spec import Command, Spec
from cowtask.sandbox.system import mounts

SYSTEM: tuple[str, ...] = (
    *("/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"),
    *("/nix/store", "/gnu/store", "/etc/resolv.conf"),
)
_SERVICE_DATA: tuple[str, ...] = ()
if sys.platform == "darwin":
    # Homebrew's services keep their databases and logs here, and the user owns them.
    _SERVICE_DATA = ("/opt/homebrew/var", "/usr/local/var")
    # Not all of /System, since /System/Volumes/Data is the disk that holds the homes.
    SYSTEM += (
        *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
        *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
        *("/Applications/Xcode.app", "/Library/Preferences/com.apple.dt.Xcode.plist"),
        *("/private/etc", "/private/var/db/dyld", "/private/var/db/timezone"),
        "/private/var/select",
    )
# Root owns these files, so it could read them even without any capability.
_ROOTS_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"),
    *(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("rsa", "ecdsa", "ed25519")),
)
# All links in these are followed. Elsewhere in /etc, deeper links lead to services' data and logs.
_TRUST_FOLDERS = ("/etc/ssl", "/etc/pki", "/etc/ca-certificates", "/etc/crypto-policies")
_NEVER_LINKED = ("/proc", "/dev", "/tmp", "/var/tmp", "/home", "/root")
_STAND_IN_HOME = "/home/cowtask"

# Beneath the home. Without an overlay, a toolchain is read-only and a cache starts empty.
TOOLCHAINS = """
    .asdf .bun .deno .dotnet .ghcup .local/bin .local/lib .local/pipx .local/share/fnm
    .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python
    .local/share/uv/tools .npm-global .nvm .pyenv .rbenv .rustup .rye .sdkman .volta anaconda3
    go/bin miniconda3 miniforge3
""".split()  # noqa: SIM905
CACHES = """
    .cache/ccache .cache/deno .cache/go-build .cache/ms-playwright .cache/node .cache/node-gyp
    .cache/pip .cache/pnpm .cache/pre-commit .cache/pypoetry .cache/uv .cache/yarn .cargo .gem
    .gradle .m2 .npm .nuget/packages go/pkg
""".split()  # noqa: SIM905
TOOLCHAIN_VARIABLES = ("GOROOT", "JAVA_HOME", "NVM_DIR", "PYENV_ROOT", "RUSTUP_HOME")
CACHE_VARIABLES = (
    *("CARGO_HOME", "GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME", "NPM_CONFIG_CACHE"),
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache"),
)
# These folders hold keys, so they are not shown even if PATH names them.
_KEY_FOLDERS = (".aws", ".azure", ".docker", ".gnupg", ".kube", ".password-store", ".ssh")
_TOKEN_NAMES = {
    *(
        dot + word + ending
        for dot in ("", ".")
        for word in ("credential", "credentials", "secret", "secrets", "token", "tokens", "auth")
        for ending in ("", ".toml", ".json", ".yaml", ".yml", ".txt")
    ),
    *(".envrc", ".git-credentials", ".netrc", ".npmrc", ".pypirc", ".git", "_logs"),
    *("gradle.properties", "settings.xml", "settings-security.xml", *_KEY_FOLDERS),
}
_TOKEN_STARTS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".env.")
_TOKEN_ENDS = (".pem", ".key", ".p12", ".env")
_DEEPER_TOKENS = ("etc/npmrc", "corefx/cryptography")
_MAX_SEARCHED = 500
_INSTALL_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "Cellar")
_INSTALL_PARTS = ("bin", "include", "lib", "lib64", "libexec", "share")
_MOST_TRUST_FOLDERS = 40


class View(NamedTuple):
    """A real path of the host, shown at the same path."""

    path: str
    kind: str
    """Read-only ("system", "read"), or taking writes where it can ("toolchain", "cache")."""
    withheld: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    """The parts of a cache that must be seen even when it starts empty."""

    @property
    def bound(self) -> tuple[str, ...]:
        """What is shown of it where there is no overlay. A read-only cache would break programs."""
        return self.programs if self.kind == "cache" else (self.path,)


class Sight(NamedTuple):
    """All that a sandbox sees, parents first. The real home, workspace and state are not in it."""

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
    for path, kind in dict.fromkeys(_wanted(spec, command, sight)):
        real, links = trace(path)
        unsafe = kind not in ("system", "read") and _too_wide(real, home)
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
    yield from ((path, "system") for path in _linked_from_etc(sight))
    usual = list(_usual_toolchains(sight.home, command.env))
    yield from usual
    for path in map(os.path.abspath, spec.readable):
        _check_readable(path, sight)
        yield path, "read"
    certificates = named_certificates(command.env, sight.home, sight.workspace, SYSTEM)
    yield from ((path, "read") for path in certificates if _is_the_hosts(path, sight))
    known = [*SYSTEM, *(path for path, _ in usual)]
    entries = [entry for entry in _without_windows(command) if _is_the_hosts(entry, sight)]
    yield from ((entry, "entry") for entry in entries)
    yield from ((path, "found") for path in _programs(command, entries, sight, known))
    yield from ((path, "found") for path in _pythons(command, sight, known))


def _linked_from_etc(sight: Sight) -> Iterator[str]:
    """The links in /etc that lead out of the system's folders, to what every user may read."""
    shown = tuple(f"{path}/" for path in SYSTEM)
    folders = ["/etc"]
    for folder in folders:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        real = os.path.realpath(folder)
        for entry in entries:
            if entry.is_symlink():
                target = os.path.normpath(os.path.join(real, os.readlink(entry)))
                if target.startswith(shown) or (folder != "/etc" and parent(target) == real):
                    continue
                if not _is_public(os.path.realpath(target), sight):
                    continue
                yield entry.path
            if (
                entry.is_dir()
                and nearest(entry.path, _TRUST_FOLDERS)
                and len(folders) < _MOST_TRUST_FOLDERS
            ):
                folders.append(entry.path)


def _is_public(real: str, sight: Sight) -> bool:
    """Whether it is a file or folder of the system's that any user can reach and read."""
    private = [*_NEVER_LINKED, sight.home, sight.workspace, sight.hidden]
    if nearest(real, private) or any(within(path, real) for path in private):
        return False
    try:
        mode = os.stat(real).st_mode
        # The folders of /run hold sockets.
        plain = stat.S_ISREG(mode) or (stat.S_ISDIR(mode) and not within(real, "/run"))
        while (real := parent(real)).strip("/"):
            plain = plain and bool(os.stat(real).st_mode & stat.S_IXOTH)
    except OSError:
        return False
    return plain and bool(mode & stat.S_IROTH)


def _without_windows(command: Command) -> list[str]:
    """PATH less the Windows folders that WSL adds, but for one that has the command.

    They hold thousands of files on a slow disk, and Windows programs cannot start in a sandbox.
    """
    entries = list(dict.fromkeys(os.get_exec_path(command.env)))
    table = mounts.table() if sys.platform == "linux" else []
    if not any(mount.is_windows for mount in table):
        return entries
    found = which(command.argv[0], os.pathsep.join(entries)) or ""
    return [
        entry
        for entry in entries
        if not ((mount := mounts.holding(entry, table)) and mount.is_windows)
        or os.path.normpath(entry) == os.path.dirname(found)
    ]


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
    if special or real in ("/", "/tmp", "/private/tmp", "/run", sight.home):
        raise SandboxError(
            f"{path} cannot be made readable: the sandbox has its own",
            "name the files or folders that the command needs",
        )


def _programs(
    command: Command, entries: list[str], sight: Sight, known: list[str]
) -> Iterator[str]:
    """The installs that PATH and the command lead to."""
    programs: list[str] = []
    for entry in entries:
        real = os.path.realpath(entry)
        if _too_wide(real, sight.home):
            continue
        if nearest(real, known) and real != f"{sight.home}/.local/bin":
            continue
        install = _install_around(real, sight.home)
        yield from install
        if real in install:
            programs += filter(os.path.islink, children(real))
    name = command.argv[0]
    found = name if os.path.isabs(name) else None
    if "/" not in name:
        found = which(name, os.pathsep.join(entries))
    if found and _is_the_hosts(found, sight):
        interpreter = _interpreter_of(found) if os.path.isfile(found) else None
        programs += filter(None, [found, interpreter])
    yield from _with_installs(programs, sight.home)


def _pythons(command: Command, sight: Sight, known: list[str]) -> Iterator[str]:
    """The running Python, the virtualenvs of the workspace and of PATH, and their Pythons."""
    entries = [entry for entry in os.get_exec_path(command.env) if os.path.isabs(entry)]
    folders = {sight.workspace, os.path.join(sight.workspace, command.cwd)}
    virtualenvs = [f"{folder}/{name}" for folder in folders for name in (".venv", "venv")]
    virtualenvs += [os.path.dirname(entry) for entry in entries if not nearest(entry, known)]
    virtualenvs = [
        path
        for path in dict.fromkeys([*virtualenvs, sys.prefix])
        if os.path.isfile(f"{path}/pyvenv.cfg")
    ]
    yield from virtualenvs
    yield from _with_installs(_interpreters(virtualenvs), sight.home)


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
        return tuple(_tokens_in(path, strict=kind == "entry" or path.endswith("/bin")))
    if kind == "system" and (data := [each for each in _SERVICE_DATA if within(each, path)]):
        return tuple(filter(os.path.isdir, data))
    if kind == "system" and os.geteuid() == 0 and (path == "/etc" or path not in SYSTEM):
        secrets = map(os.path.realpath, filter(os.path.exists, _ROOTS_SECRETS))
        return tuple(secret for secret in secrets if within(secret, path))
    return ()


def _usual_toolchains(home: str, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The well-known folders that exist, each with its kind: "toolchain" or "cache"."""
    for kind, names, variables in (
        ("toolchain", TOOLCHAINS, TOOLCHAIN_VARIABLES),
        ("cache", CACHES, CACHE_VARIABLES),
    ):
        for path in [f"{home}/{name}" for name in names] + [env.get(v, "") for v in variables]:
            if os.path.isabs(path) and os.path.isdir(path):
                yield path, kind


def _too_wide(folder: str, home: str) -> bool:
    """Whether showing the folder as a toolchain would show much else, or keys."""
    return (
        within(home, folder)
        or folder.removeprefix("/private") in ("", "/tmp", "/var", "/var/tmp", "/run")
        or folder.removeprefix(f"{home}/") in SHARED
        or f"{folder}/".startswith(("/proc/", "/dev/"))
        or not set(folder.split("/")).isdisjoint(_KEY_FOLDERS)
    )


def _install_around(folder: str, home: str) -> list[str]:
    """What the programs in a real folder need: their whole install, if they are part of one."""
    prefix, name = os.path.split(folder)
    if "/node_modules/" in folder + "/":
        return [folder.partition("/node_modules")[0] + "/node_modules"]
    if name not in ("bin", "sbin") or _too_wide(prefix, home):
        return [folder]
    if any(os.path.exists(f"{prefix}/{mark}") for mark in _INSTALL_MARKS):
        return [prefix]
    if os.path.isdir(f"{prefix}/lib") and not os.path.exists(f"{prefix}/.git"):
        return [folder, *(f"{prefix}/{part}" for part in _INSTALL_PARTS)]
    return [folder]


def _with_installs(programs: Iterable[str], home: str) -> Iterator[str]:
    """Each program, and its install if it has one. A lone script does not bring its neighbours."""
    installs: dict[str, list[str]] = {}
    for program in dict.fromkeys(programs):
        if not (os.path.isfile(program) and os.access(program, os.X_OK)):
            continue
        folder = os.path.dirname(trace(program)[0])
        if folder not in installs:
            installs[folder] = _install_around(folder, home)
        if installs[folder] != [folder] or folder.endswith("/bin"):
            yield from installs[folder]
        yield program


def _interpreter_of(script: str) -> str | None:
    try:
        with open(script, "rb") as file:
            line = file.readline(256)
    except OSError:
        return None
    named = re.match(rb"#!\s*(/[^\s\0]+)", line)
    return os.fsdecode(named[1]) if named else None


def _interpreters(virtualenvs: list[str]) -> Iterator[str]:
    """The running Python, and those behind the virtualenvs."""
    yield sys.executable
    for folder in virtualenvs:
        python = f"{folder}/bin/python"
        # The workspace is not trusted to name what is shown, unless that is plainly a Python.
        for candidate in (python, _base_python(folder)):
            name = os.path.basename(trace(candidate)[0])
            if re.fullmatch(r"(python|pypy)[\d.]*t?", name):
                yield candidate


def _base_python(virtualenv: str) -> str:
    """Where a virtualenv that holds copies, not links, has its standard library from."""
    path = f"{virtualenv}/pyvenv.cfg"
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return "/"
    with open(path, "rb") as file:
        named = re.search(rb"^home *= *(/[^\0\r\n]*)", file.read(4096), re.MULTILINE)
    return os.fsdecode(named[1]) + "/python3" if named else "/"


def _tokens_in(folder: str, *, strict: bool) -> list[str]:
    """The files to withhold from a toolchain. `strict` is for one that could be any folder."""
    found = [path for path in children(folder) if _is_token(os.path.basename(path))]
    if strict:
        found += _private_data(folder, found)
    found += [f"{folder}/{name}" for name in _DEEPER_TOKENS if os.path.exists(f"{folder}/{name}")]
    return [path for path in found if not os.path.islink(path)]


def _is_token(name: str) -> bool:
    return name in _TOKEN_NAMES or name.startswith(_TOKEN_STARTS) or name.endswith(_TOKEN_ENDS)


def _private_data(folder: str, withheld: list[str]) -> list[str]:
    """Key folders, and data that only its owner may read: at the top, and some way down."""
    found, paths = [], children(folder)
    for path in paths:
        try:
            mode = 0 if path in withheld else os.lstat(path).st_mode
        except OSError:
            continue
        private = stat.S_ISREG(mode) and not mode & (stat.S_IXUSR | stat.S_IRGRP | stat.S_IROTH)
        if private or (mode and os.path.basename(path) in (*_KEY_FOLDERS, ".env")):
            found.append(path)
        elif stat.S_ISDIR(mode) and len(paths) < _MAX_SEARCHED:
            paths.extend(children(path))
    return found
