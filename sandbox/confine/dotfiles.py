"""Copying the user's settings into a private home."""

import os
import re
import stat
from collections.abc import Iterator, Mapping

from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.errors import SandboxError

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


def copy_settings(
    private: PrivateHome, real_home: str, more: tuple[str, ...], env: Mapping[str, str]
) -> None:
    """Copy the usual settings less their secrets, and those in `more` as they are."""
    config = env.get("XDG_CONFIG_HOME") or f"{real_home}/.config"
    verbatim = set(map(os.path.normpath, more))
    for top in dict.fromkeys([*more, *USUAL]):
        if os.path.isabs(top) or {"..", "."} & set(top.split("/")) or not top:
            raise SandboxError(f"cannot copy the setting {top!r}: it must lie beneath the home")
        top = os.path.normpath(top)
        source = (
            config + top.removeprefix(".config")
            if top.startswith(".config/")
            else f"{real_home}/{top}"
        )
        for rest, status in _files(source):
            name = top + rest
            if not private.wants(name, status.st_mtime_ns):
                continue
            try:
                with open(source + rest, "rb") as file:
                    data = file.read()
            except OSError:
                continue
            data = data if top in verbatim else without_secrets(name, data)
            private.write(name, data, status.st_mode & 0o700 | 0o600, status.st_mtime_ns)


def without_secrets(name: str, data: bytes) -> bytes:
    """Drop the lines that set a secret, and the logins in URLs."""
    if name.startswith((".config/nvim/", ".terminfo/")):
        return data
    data = _EXPORTED.sub(rb"\1true", data)
    is_shell = re.search(r"(profile|shrc|shenv|aliases|\.fish)$", name)
    data = _ASSIGNED.sub(b"true\n" if is_shell else b"", data)
    return _LOGIN_IN_URL.sub(rb"\1", _SIGNING.sub(b"", data))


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
