"""Finding the programs and caches that a command needs beyond the system's folders."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping

from cowtask.sandbox.confine.home import SHARED
from cowtask.sandbox.confine.host import children, trace
from cowtask.sandbox.paths import within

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

# Folders of the home that PATH may name, but that no program's place is worth showing.
_KEY_FOLDERS = (".aws", ".azure", ".docker", ".gnupg", ".kube", ".password-store", ".ssh")
_TOKEN_NAME = re.compile(
    r"\.?(credentials?|secrets?|tokens?|auth)(\.(toml|json|ya?ml|txt))?|.*\.(pem|key|p12|env)"
    r"|id_(rsa|dsa|ecdsa|ed25519).*|\.env\..*|\.envrc|\.(git-credentials|netrc|npmrc|pypirc|git)"
    r"|gradle\.properties|settings(-security)?\.xml|_logs|" + "|".join(map(re.escape, _KEY_FOLDERS))
)
_DEEPER_TOKENS = ("etc/npmrc", "corefx/cryptography")
_MAX_SEARCHED = 500
_INSTALL_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "Cellar")
_INSTALL_PARTS = ("bin", "include", "lib", "lib64", "libexec", "share")


def usual(home: str, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The well-known folders that exist, each with its kind: "toolchain" or "cache"."""
    for kind, names, variables in (
        ("toolchain", TOOLCHAINS, TOOLCHAIN_VARIABLES),
        ("cache", CACHES, CACHE_VARIABLES),
    ):
        for path in [f"{home}/{name}" for name in names] + [env.get(v, "") for v in variables]:
            if os.path.isabs(path) and os.path.isdir(path):
                yield path, kind


def too_wide(folder: str, home: str) -> bool:
    """Whether showing the folder as a toolchain would show much else, or keys."""
    return (
        within(home, folder)
        or folder in ("/tmp", "/var", "/var/tmp", "/run", *(f"{home}/{n}" for n in SHARED))
        or any(within(folder, top) for top in ("/proc", "/dev"))
        or any(part in _KEY_FOLDERS for part in folder.split("/"))
    )


def install_around(folder: str, home: str) -> list[str]:
    """What the programs in a real folder need: their whole install, if they are part of one."""
    prefix, name = os.path.split(folder)
    if "/node_modules/" in folder + "/":
        return [folder.partition("/node_modules")[0] + "/node_modules"]
    if name not in ("bin", "sbin") or too_wide(prefix, home):
        return [folder]
    if any(os.path.exists(f"{prefix}/{mark}") for mark in _INSTALL_MARKS):
        return [prefix]
    if os.path.isdir(f"{prefix}/lib") and not os.path.exists(f"{prefix}/.git"):
        return [folder, *(f"{prefix}/{part}" for part in _INSTALL_PARTS)]
    return [folder]


def install_of(program: str, home: str) -> list[str]:
    """A program, and its install if it has one. A lone script does not bring its neighbours."""
    real = trace(program)[0]
    if not (os.path.isfile(real) and os.access(real, os.X_OK)):
        return []
    folder = os.path.dirname(real)
    install = install_around(folder, home)
    return [program] if install == [folder] and not folder.endswith("/bin") else [*install, program]


def interpreter_of(script: str) -> str | None:
    try:
        with open(script, "rb") as file:
            line = file.readline(256)
    except OSError:
        return None
    named = re.match(rb"#!\s*(/[^\s\0]+)", line)
    return os.fsdecode(named[1]) if named else None


def pythons(virtualenvs: list[str]) -> Iterator[str]:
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


def tokens_in(folder: str, *, strict: bool) -> list[str]:
    """The files to withhold from a toolchain. `strict` is for one that could be any folder."""
    found = [path for path in children(folder) if _TOKEN_NAME.fullmatch(os.path.basename(path))]
    if strict:
        found += _private_data(folder, found)
    found += [f"{folder}/{name}" for name in _DEEPER_TOKENS if os.path.exists(f"{folder}/{name}")]
    return [path for path in found if not os.path.islink(path)]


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
