"""Copying the user's settings into a private home."""

import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator, Mapping

from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.passwords import password_spans, without_passwords
from cowtask.sandbox.spec import Secrets

USUAL = """
    .profile .bash_profile .bashrc .bash_aliases .zshenv .zprofile .zshrc .inputrc
    .config/fish/config.fish .gitconfig .config/git/config .config/git/ignore
    .config/git/attributes .gitignore_global .editorconfig .vimrc .nanorc .emacs .tmux.conf
    .config/nvim .config/helix/config.toml .config/tmux/tmux.conf .terminfo .tool-versions
    .config/mise/config.toml .npmrc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml
    .cargo/config.toml .cargo/env
""".split()  # noqa: SIM905

_MAX_FILE = 16 << 20
_MAX_FILES = 2000
# Raise this when more is kept out of the settings, so that older copies are made again.
_RULES = 2

_SECRET_NAME = (
    rb"[\w.:/@-]*(?:token|secret|password|passwd|api_?key|access_key|_auth|extraheader)"
    rb"(?![a-z])[\w-]*"
)
# In a shell file the assignment must leave a command behind, or `if ...; then fi` would not parse.
_EXPORTED = re.compile(rb"(?im)^([ \t]*)(?:export|set -\w*x\w*) +" + _SECRET_NAME + rb"[= ].*$")
_ASSIGNED = re.compile(rb"(?im)^[ \t]*" + _SECRET_NAME + rb"[ \t]*=.*\n?")
_LOGIN_IN_URL = re.compile(rb"(https?://)[^/@\s]+@")
# The keys stay outside, so a commit that must be signed would fail.
_SIGNING = re.compile(rb"(?im)^[ \t]*gpgsign[ \t]*=.*\n?")
_SHELL_FILE = r"(profile|shrc|shenv|aliases|\.fish)$"
_WORD = rb"""(?:[^\s'"\\;&|()<>`]|\\.|'[^'\n]*'|"(?:[^"\\\n]|\\.)*")++"""
_SHELL_VARIABLE = (
    rb"(?m)^([ \t]*)(?:(?:(?:export|readonly|declare|typeset) +(?:-\w+ +)?)?(\w+)="
    rb"|set +(?:-[\w-]+ +)*(\w+) +)(" + _WORD + rb")(?:[ \t]+#.*|[ \t]*)$"
)
# A password such as "postgres" is often one of these by chance.
_NEEDED = (b"USER", b"LOGNAME", b"HOME", b"PATH", b"SHELL", b"TERM", b"LANG", b"TZ")


def copy_settings(
    private: PrivateHome, real_home: str, names: tuple[str, ...], env: Mapping[str, str]
) -> None:
    """Copy these settings as they are."""
    _copy(private, real_home, names, env, None)


def copy_usual(
    private: PrivateHome,
    real_home: str,
    env: Mapping[str, str],
    secrets: Secrets,
    given: Mapping[str, tuple[bytes, int]] | None = None,
) -> None:
    """Copy the usual settings less their secrets. Those that are `given` take their place."""
    given = given or {}
    _copy(private, real_home, [name for name in USUAL if name not in given], env, secrets)
    for name, (data, mode) in given.items():
        data = data if b"\0" in data else without_secrets(name, data, secrets)
        if private.wants(name, origin := zlib.crc32(data, mode)):
            private.write(name, data, mode, origin)


def _copy(
    private: PrivateHome,
    real_home: str,
    tops: Iterable[str],
    env: Mapping[str, str],
    secrets: Secrets | None,
) -> None:
    config = env.get("XDG_CONFIG_HOME") or f"{real_home}/.config"
    # A copy is also stale once there are other secrets to keep out of it.
    known = [_RULES, *map(sorted, secrets or ())]
    edition = zlib.crc32(ascii(known).encode()) if secrets is not None else 0
    for top in tops:
        source = (
            config + top.removeprefix(".config")
            if top.startswith(".config/")
            else f"{real_home}/{top}"
        )
        for rest, status in _files(source):
            name, origin = top + rest, status.st_mtime_ns ^ edition
            if not private.wants(name, origin):
                continue
            try:
                with open(source + rest, "rb") as file:
                    data = file.read()
            except OSError:
                continue
            data = data if secrets is None else without_secrets(name, data, secrets)
            private.write(name, data, status.st_mode & 0o700 | 0o600, origin)


def without_secrets(name: str, data: bytes, secrets: Secrets) -> bytes:
    """Drop the known values, the lines that set a secret, and the passwords of connections."""
    if name.startswith(".terminfo/"):
        return data
    is_shell = re.search(_SHELL_FILE, name)
    if is_shell:
        # The line goes whole, or it would overwrite a variable that was passed in on purpose.
        data = re.sub(_SHELL_VARIABLE, lambda line: _unless_secret(line, secrets), data)
        for value in secrets.whole:
            pattern = rb"""\b(\w+)=(["']?)%b\2(?![^\s;&|)])""" % re.escape(value)
            data = re.sub(pattern, lambda m: m[0] if m[1] in _NEEDED else m[1] + b"=", data)
    for value in sorted(secrets.anywhere, key=len, reverse=True):
        # A word stands wherever a string can, but a number may have no quotes around it.
        data = data.replace(value, b"0" if value.isdigit() else b"withheld")
    if name.startswith(".config/nvim/"):
        return without_passwords(data)
    data = _EXPORTED.sub(rb"\1true", data)
    data = _ASSIGNED.sub(b"true\n" if is_shell else b"", data)
    return without_passwords(_LOGIN_IN_URL.sub(rb"\1", _SIGNING.sub(b"", data)))


def _unless_secret(line: re.Match[bytes], secrets: Secrets) -> bytes:
    import shlex

    value = os.fsencode("".join(shlex.split(os.fsdecode(line[4]))))
    secret = value in secrets.whole or any(known in value for known in secrets.anywhere)
    secret = secret or bool(password_spans(value))
    return line[1] + b"true" if secret and (line[2] or line[3]) not in _NEEDED else line[0]


def _files(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """What follows `top` in each file's path. Symlinks are followed: dotfiles often are links."""
    pending = [""]
    for count, name in enumerate(pending):
        if count == _MAX_FILES:
            return
        try:
            status = os.stat(top + name)
            if stat.S_ISDIR(status.st_mode):
                names = sorted(os.listdir(top + name))
                pending += [f"{name}/{child}" for child in names if child != ".git"]
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_FILE:
            yield name, status
