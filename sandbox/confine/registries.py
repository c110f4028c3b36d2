"""The package registries that the user's own settings and variables name.

Nothing in the workspace counts, even where a link or a variable leads there. Every run only looks
through the bytes for a loopback address. They are parsed when one is there, or when the proxy meets
a private address.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from cowtask.sandbox.confine.host import home_of
from cowtask.sandbox.lookup import trace
from cowtask.sandbox.network.rules import Registry, normal_host
from cowtask.sandbox.paths import within

Env = Mapping[str, str]

_MAX_FILE = 1 << 20
_LOOPBACK = (b"localhost", b"127.0.0.1", b"[::1]")
_PIP_KEYS = ("index-url", "extra-index-url", "find-links")
_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "GOPROXY", "GOSUMDB"),
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
)
# The machine's own settings, which an administrator writes for all its users.
SYSTEM_FILES = {
    "pip": ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/Library/Application Support/pip/pip.conf"),
    "uv": ("/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml"),
    "npm": ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/opt/homebrew/etc/npmrc"),
    "maven": ("/etc/maven/settings.xml",),
}


class UserSettings:
    """Those of pip, uv, npm, Cargo, Go and Maven. Each file is read once."""

    def __init__(self, env: Env, workspace: str) -> None:
        self._env, self._workspace = env, os.path.realpath(workspace)

    def name_loopback(self) -> bool:
        """A quick look, which may say yes for a mere comment."""
        texts = [*map(os.fsencode, self._variables()), *(data for _, data in self._files)]
        named = [rest.partition(b"}")[0] for text in texts for rest in text.split(b"${")[1:]]
        names = (os.fsdecode(name).removeprefix("env.").removesuffix("?") for name in named)
        texts += (os.fsencode(self._env.get(name, "")) for name in names)
        return any(word in text for text in map(bytes.lower, texts) for word in _LOOPBACK)

    def registries(self) -> tuple[Registry, ...]:
        values = self._variables()
        for tool, data in self._files:
            # The tool itself will say what is wrong with its file.
            with suppress(ValueError, RecursionError):
                values += _READERS[tool](data, self._env)
        return tuple(dict.fromkeys(found for value in values for found in _registries(value)))

    def _variables(self) -> list[str]:
        # `npm run` and `npx` export the project's own `.npmrc`, in lower case.
        under_npm = "npm_command" in self._env or "npm_execpath" in self._env
        return [
            value
            for name, value in self._env.items()
            if name in _VARIABLES
            or (name.startswith("CARGO_REGISTRIES_") and name.endswith("_INDEX"))
            or (
                name.lower().startswith("npm_config_")
                and _is_npm_key(name[len("npm_config_") :].lower())
                and not (under_npm and name.startswith("npm_config_"))
            )
        ]

    @cached_property
    def _files(self) -> list[tuple[str, bytes]]:
        return [
            (tool, data)
            for tool, paths in _paths(self._env).items()
            for path in (*paths, *SYSTEM_FILES.get(tool, ()))
            if (data := users_file(path, self._workspace))
        ]


def users_file(path: str, workspace: str) -> bytes | None:
    """The contents of a settings file, unless the way to it leads through the real `workspace`."""
    if not (os.path.isabs(path) and os.path.isfile(path)):
        return None
    real, links = trace(path)
    if any(within(each, workspace) for each in (real, *links)):
        return None
    try:
        with open(real, "rb") as file:
            return file.read(_MAX_FILE)
    except OSError:
        return None


def go_file(env: Env) -> str:
    """Where `go env -w` writes."""
    folder = _config(env)
    if sys.platform == "darwin":
        folder = f"{home_of(env)[0]}/Library/Application Support"
    return env.get("GOENV") or f"{folder}/go/env"


def _config(env: Env) -> str:
    return env.get("XDG_CONFIG_HOME") or f"{home_of(env)[0]}/.config"


def _paths(env: Env) -> dict[str, tuple[str, ...]]:
    home, config = home_of(env)[0], _config(env)
    cargo = env.get("CARGO_HOME") or f"{home}/.cargo"
    npm = env.get("NPM_CONFIG_USERCONFIG") or env.get("npm_config_userconfig")
    return {
        "pip": (
            *(f"{config}/pip/pip.conf", f"{home}/.pip/pip.conf", env.get("PIP_CONFIG_FILE", "")),
            f"{home}/Library/Application Support/pip/pip.conf",
        ),
        "uv": (f"{config}/uv/uv.toml", env.get("UV_CONFIG_FILE", "")),
        "npm": (f"{home}/.npmrc", npm or "", env.get("NPM_CONFIG_GLOBALCONFIG", "")),
        "cargo": (f"{cargo}/config.toml", f"{cargo}/config"),
        "go": (go_file(env),),
        "maven": (
            f"{home}/.m2/settings.xml",
            *(f"{env[v]}/conf/settings.xml" for v in ("MAVEN_HOME", "M2_HOME") if env.get(v)),
        ),
    }


def _registries(value: str) -> Iterator[Registry]:
    """A value may list several URLs, and put a name or a protocol before one."""
    from urllib.parse import urlsplit

    for text in re.findall(r"""(?i)(?<![^\s,|=+"'])https?://[^\s,|"']+""", value):
        with suppress(ValueError):
            url = urlsplit(text)
            tls = url.scheme == "https"
            port = url.port or (443 if tls else 80)
            yield Registry(normal_host(url.hostname or ""), port, tls, url.path.rstrip("/"))


def _text(data: bytes) -> str:
    return "\n".join(data.decode("utf-8-sig", "replace").splitlines())


def _pip(data: bytes, env: Env) -> Iterator[str]:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(_text(data))
    except configparser.Error as error:
        raise ValueError from error
    for section in parser.values():
        for key, value in section.items():
            if key.replace("_", "-").removeprefix("--") in _PIP_KEYS:
                yield value


def _uv(data: bytes, env: Env) -> Iterator[str]:
    import tomllib

    top = tomllib.loads(_text(data))
    for table in (top, *_tables(top.get("pip"))):
        yield from _strings(table.get(key) for key in _PIP_KEYS)
        yield from _strings(index.get("url") for index in _tables(table.get("index")))


def _cargo(data: bytes, env: Env) -> Iterator[str]:
    import tomllib

    top = tomllib.loads(_text(data))
    for group, key in (("registries", "index"), ("source", "registry")):
        for named in _tables(top.get(group)):
            yield from _strings(each.get(key) for each in _tables([*named.values()]))


def _tables(value: object) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]


def _strings(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        yield from (s for s in (value if isinstance(value, list) else [value]) if type(s) is str)


def _assignments(data: bytes) -> Iterator[tuple[str, str]]:
    for line in _text(data).splitlines():
        key, _, value = line.partition("=")
        if not key.lstrip().startswith(("#", ";")):
            yield key.strip().strip("\"'"), value


def _is_npm_key(key: str) -> bool:
    return key == "registry" or (key.startswith("@") and key.endswith(":registry"))


def _npm(data: bytes, env: Env) -> Iterator[str]:
    for key, value in _assignments(data):
        if _is_npm_key(key):
            value = re.split("[#;]", value)[0]
            yield re.sub(r"\$\{([^}?]*)\??\}", lambda name: env.get(name[1], ""), value)


def _go(data: bytes, env: Env) -> Iterator[str]:
    return (value for key, value in _assignments(data) if key in ("GOPROXY", "GOSUMDB"))


def _maven(data: bytes, env: Env) -> Iterator[str]:
    from cowtask.sandbox.confine import maven

    settings = maven.read(data, env)
    return maven.urls(settings) if settings else iter(())


_READERS: dict[str, Callable[[bytes, Env], Iterator[str]]] = {
    "pip": _pip,
    "uv": _uv,
    "npm": _npm,
    "cargo": _cargo,
    "go": _go,
    "maven": _maven,
}
