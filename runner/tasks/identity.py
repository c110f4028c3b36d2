"""Who the user is to Mercurial, Sapling and Jujutsu, as settings for the task's home.

Their own files stay outside, since those hold passwords and signing keys too.
"""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cowtask.runner.git.configuration import config_home, text_of
from cowtask.runner.git.private.home import Dotfiles
from cowtask.runner.settings import hgrc


def dotfiles(workspace: Path) -> Dotfiles:
    home, settings = Path.home(), config_home().parent
    mercurial = _named_by("HGRCPATH", "*.rc", [home / ".hgrc", settings / "hg/hgrc"])
    sapling = [home / ".hgrc", home / ".slconfig", settings / "sapling/sapling.conf"]
    texts = {
        ".hgrc": _mercurial(mercurial),
        ".config/sapling/sapling.conf": _mercurial(sapling) if sapling[2].exists() else "",
        ".config/jj/config.toml": _jujutsu(home, settings / "jj", workspace),
    }
    return {name: (os.fsencode(text), 0o600) for name, text in texts.items() if text}


def variables(passed: dict[str, str], kept: Collection[str]) -> dict[str, str]:
    """Without those that name the user's own files, and so would hide the ones in the home."""
    hiding = {"HGRCPATH", "JJ_CONFIG"}.difference(kept)
    return {name: value for name, value in passed.items() if not (value and name in hiding)}


def _named_by(variable: str, pattern: str, usual: list[Path]) -> list[Path]:
    """The files that a variable lists in place of the usual ones. A folder stands for its files."""
    listed = os.environ.get(variable)
    paths = usual if listed is None else map(Path, filter(None, listed.split(os.pathsep)))
    return [f for path in paths for f in (sorted(path.glob(pattern)) if path.is_dir() else [path])]


def _mercurial(files: list[Path]) -> str:
    """The user's name, and the bundled extensions, without which a repository may not open."""
    values = {(part, name): value for file in files for part, name, value in hgrc.read(file)}
    return "".join(
        f"[{section}]\n{name} = {value}\n"
        for (section, name), value in values.items()
        if (section, name) == ("ui", "username") or (section, value) == ("extensions", "")
    )


def _jujutsu(home: Path, settings: Path, workspace: Path) -> str:
    usual = [home / ".jjconfig.toml", settings / "config.toml", settings / "conf.d"]
    files = _named_by("JJ_CONFIG", "*.toml", usual)
    # Newer versions keep a repository's settings in the home, under a name that it holds.
    for kind, pointer in (("repos", "repo/config-id"), ("workspaces", "workspace-config-id")):
        if (name := text_of(workspace / ".jj" / pointer).strip()).isalnum():
            files.append(settings / kind / name / "config.toml")
    user: dict[str, Any] = {}
    for text in filter(None, map(text_of, files)):
        import tomllib

        # A broken file is for jj to complain about.
        with suppress(ValueError, TypeError, AttributeError):
            for table in _in_force(tomllib.loads(text), workspace):
                user.update(table.get("user", {}))
    known = [(key, user[key]) for key in ("name", "email") if isinstance(user.get(key), str)]
    return "".join(f"user.{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in known)


def _in_force(table: dict[str, Any], workspace: Path) -> Iterator[dict[str, Any]]:
    """A table and its scopes, as far as their conditions hold for every command here."""
    for condition, values in table.get("--when", {}).items():
        if condition in ("repositories", "workspaces"):
            holds = any(workspace.is_relative_to(os.path.expanduser(path)) for path in values)
        elif condition == "hostnames":
            holds = os.uname().nodename in values
        else:
            holds = condition == "platforms" and not {"unix", "linux"}.isdisjoint(values)
        if not holds:
            return
    yield table
    for scope in table.get("--scope", ()):
        yield from _in_force(scope, workspace)
