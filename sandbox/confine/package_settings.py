"""Copies of the package managers' settings that a task would not find among the usual ones.

They name the user's registries. Their logins and proxies stay outside.
"""

import os
import sys
from collections.abc import Mapping

from cowtask.sandbox.confine.home import PrivateHome, without_secrets
from cowtask.sandbox.confine.host import Sight
from cowtask.sandbox.confine.proxies import NAMED_SETTINGS
from cowtask.sandbox.confine.registries import go_file, users_file
from cowtask.sandbox.paths import nearest
from cowtask.sandbox.spec import Spec

_MAC = "Library/Application Support"
_FILE_VARIABLES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "GOENV")
# Go's other settings name folders of the host, which the task may not see.
_GO_KEYS = (b"GOPROXY", b"GOSUMDB", b"GONOPROXY", b"GONOSUMDB", b"GOPRIVATE", b"GOINSECURE")


def carry(
    spec: Spec, env: Mapping[str, str], sight: Sight, private: PrivateHome
) -> tuple[dict[str, tuple[bytes, int]], dict[str, str]]:
    """The files for the home; and for each that a variable names, its path there by its own."""
    files, moved = {}, {}
    shown = [view.path for view in sight.views]
    for variable in _FILE_VARIABLES:
        path = env.get(variable) or env.get(variable.lower(), "")
        data = users_file(path, sight.workspace)
        if data is not None and not nearest(os.path.realpath(path), shown):
            moved[path] = f"{NAMED_SETTINGS}{variable.lower()}"
            files[moved[path]] = _go_modules(data) if variable == "GOENV" else data
    if "GOENV" not in env and (data := users_file(go_file(env), sight.workspace)):
        files[f"{_MAC if sys.platform == 'darwin' else '.config'}/go/env"] = _go_modules(data)
    if data := users_file(f"{sight.home}/{_MAC}/pip/pip.conf", sight.workspace):
        files[f"{_MAC}/pip/pip.conf"] = data
    # Which of its logins stay depends on the run's variables, so it cannot be copied just once.
    if b"${" in (data := users_file(f"{sight.home}/.npmrc", sight.workspace) or b""):
        files[".npmrc"] = data
    _carry_maven(spec, sight, private)
    return {name: (data, 0o600) for name, data in files.items()}, moved


def _go_modules(data: bytes) -> bytes:
    lines = data.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"".join(line + b"\n" for line in lines if line.partition(b"=")[0] in _GO_KEYS)


def _carry_maven(spec: Spec, sight: Sight, private: PrivateHome) -> None:
    """The real file is withheld from `~/.m2`, unless the user gave it with `--read`."""
    path = f"{sight.home}/.m2/settings.xml"
    data = users_file(path, sight.workspace)
    if not data or os.path.realpath(path) in map(os.path.realpath, spec.readable):
        return
    from cowtask.sandbox.confine import maven

    if copy := maven.without_logins(data):
        copy = without_secrets("settings.xml", copy, spec.secrets)
        private.stand_in(os.path.realpath(folder := os.path.dirname(path)), "settings.xml", copy)
        if not os.path.islink(folder):
            private.offer(".m2/settings.xml", copy)  # It is seen where the cache has no overlay.
