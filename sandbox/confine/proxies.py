"""Keeping the user's own proxy out of a sandbox that has a network of its own.

That proxy cannot be reached from there, and a program prefers its own settings to our variables.
A shell's start-up files must not take the trust in our proxy away either.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from cowtask.sandbox.network import trust

Dotfiles = Mapping[str, tuple[bytes, int]]

_SHELL_FILES = (
    *(".profile", ".bash_profile", ".bashrc", ".bash_aliases", ".zshenv", ".zprofile", ".zshrc"),
    ".config/fish/config.fish",
)
_TOOL_FILES = (
    *(".gitconfig", ".config/git/config", ".npmrc", ".config/pip/pip.conf", ".pip/pip.conf"),
    *(".config/uv/uv.toml", "Library/Application Support/pip/pip.conf"),
)
NAMED_SETTINGS = ".config/cowtask-settings/"
"""Where a task's home has the copies of files that variables such as PIP_CONFIG_FILE name."""
_INCLUDED_BY_GIT = ".config/git/carried/config-"
_VARIABLE = r"(?:https?|all|no|pip|cargo_http)_proxy|(?:npm_config|yarn)_(?:https?_|no_?)?proxy"
# A shell line can be of any shape, so the variable gets another name and the line stays whole.
_SET_IN_SHELL = r"(?<![\w$./-])(?<!\$\{)(?:%s)(?![\w./(-])"
_IN_SHELL = (_SET_IN_SHELL % rf"(?i:{_VARIABLE}|\{{[\w,]+\}}_proxy)").encode()
# A key of JSON or TOML with its string, and a line of a `.env` file.
_IN_TABLE = rf"""(?im)((?:^|[{{,])\s*"?(?:{_VARIABLE}))("?\s*[:=]\s*)"(?:[^"\\\n]|\\.)*\""""
_IN_ENV_FILE = rf"(?im)^[ \t]*(?:export +)?(?:{_VARIABLE})[ \t]*=.*$"
_IN_JAVA = (
    r"""-D(?:https?\.(?:proxy\w+|nonProxyHosts)|socksProxy\w+)=(?:[^\s"']|"[^"]*"|'[^']*')*"""
)
# Git allows a setting on its section's line. npm's and uv's may be lists.
_IN_TOOL = (
    rb"(?im)^([ \t]*\[[^\]\n]*\])?[ \t]*(?:https?[-_]|no[-_]?)?proxy(?:\[\])?[ \t]*[=:]"
    rb"(?:[ \t]*\[[^\]]*\])?.*$"
)


def is_variable(name: str) -> bool:
    """Whether the variable chooses a proxy."""
    return name[-5:].lower() == "proxy" and bool(re.fullmatch(_VARIABLE, name.lower()))


def without_java_proxy(options: str) -> str:
    """A JVM's options, less those that choose a proxy or log in to it."""
    return re.sub(_IN_JAVA, "", options).strip() if "roxy" in options else options


def without_proxy_variables(name: str, data: bytes) -> bytes:
    """An agent's file of settings or variables, without those that choose a proxy."""
    if os.path.basename(name) == ".env":
        return re.sub(_IN_ENV_FILE.encode(), b"", data)
    return re.sub(_IN_TABLE.encode(), rb'\1_outside\2""', data)


def settings_file(name: str, home: str, env: Mapping[str, str]) -> str:
    """Where the user has the file that is at `name` in a task's home."""
    if name.startswith(".config/") and (config := env.get("XDG_CONFIG_HOME")):
        return config + name.removeprefix(".config")
    return f"{home}/{name}"


def without_proxies(given: Dotfiles, home: str, env: Mapping[str, str]) -> Dotfiles:
    """`given`, and those of the user's settings that name a proxy, all without it."""
    files = dict(given)
    included = [name for name in given if name.startswith((_INCLUDED_BY_GIT, NAMED_SETTINGS))]
    for name in (*_SHELL_FILES, *_TOOL_FILES, *included):
        data, mode = given.get(name) or (_contents(settings_file(name, home, env)), 0o600)
        # The command has these already, as the user set them or as the run needs them.
        had = [each for each in trust.CHANGED if each in env and each.encode() in data]
        if (b"proxy" not in data.lower() and not had) or b"\0" in data:
            continue
        if name in _SHELL_FILES:
            if had:
                data = re.sub((_SET_IN_SHELL % "|".join(had)).encode(), rb"\g<0>_outside", data)
            data = re.sub(rb"-D(?=https?\.proxy|socksProxy)", b"-Doutside.", data)
            files[name] = re.sub(_IN_SHELL, rb"\g<0>_outside", data), mode
        else:
            files[name] = re.sub(_IN_TOOL, rb"\1", data), mode
    return files


def _contents(path: str) -> bytes:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read()
    return b""
