"""Other version control in a task: what a command did there, and who the user is to it."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cowtask.runner import other_vcs
from cowtask.runner.apply.targets import entry_at
from cowtask.runner.git.user_repository import config_home, text_of
from cowtask.runner.other_vcs import SYSTEMS, folder_kind
from cowtask.runner.patch import plain
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import shell_word, some
from cowtask.sandbox.paths import base_name, join, parent
from cowtask.sandbox.tree import Stat

if TYPE_CHECKING:
    from cowtask.runner.git.private.home import Dotfiles

# These files hold no work: read-only commands rewrite them, or they mirror the working files.
_MERCURIAL = r"w?cache|(?:dirstate|treestate|blackbox|fsmonitor|runlog).*|wlock|store/lock"
_BOOKKEEPING = {
    ".hg": _MERCURIAL,
    ".sl": _MERCURIAL,
    ".jj": r"working_copy|repo/index|repo/config\.toml|(?:.*/)?(?:[^/]*[._])?lock",
    ".svn": r"tmp|wc\.db-journal",
}
_SHOWS = {".hg": "hg log -R", ".sl": "sl log -R", ".jj": "jj log -R", ".svn": "svn status"}


def own_work(task: OpenTask, tops: Sequence[str]) -> list[str]:
    """Those of these touched folders that hold something which exists nowhere else."""
    return [top for top in sorted(tops) if task.shadow.find(top) and _differs(task, top)]


def losses(task: OpenTask, tops: Sequence[str]) -> list[str]:
    """Words for what would go with the copy, such as "Mercurial work in .hg"."""
    kinds = _by_kind(own_work(task, tops)).items()
    return [f"{SYSTEMS[kind]} work in {some(folders, 3)}" for kind, folders in kinds]


def summaries(task: OpenTask, tops: Sequence[str]) -> Iterator[str]:
    """One line for each system."""
    for kind, folders in _by_kind(sorted(tops)).items():
        if worked := own_work(task, folders):
            place = os.path.relpath(f"/{parent(worked[0])}", f"/{task.state.subfolder}")
            place = shell_word(f"./{place}" if place.startswith("-") else place)
            yield (
                f"{SYSTEMS[kind]}'s {some(worked, 3)} changed and stays in the copy: commit applies"
                " files only, and the task keeps its base until it is rolled back;"
                f" `task run {task.name} -- {_SHOWS[kind]} {place}` shows what it holds"
            )
        elif gone := [top for top in folders if not task.shadow.find(top)]:
            yield (
                f"{SYSTEMS[kind]}'s {some(gone, 3)} was deleted in the copy;"
                " the workspace keeps its own"
            )


def _by_kind(tops: Sequence[str]) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = {}
    for top in tops:
        kinds.setdefault(folder_kind(base_name(top)) or "", []).append(top)
    return kinds


def _differs(task: OpenTask, top: str) -> bool:
    bookkeeping = _BOOKKEEPING[folder_kind(base_name(top)) or ""]
    found = task.shadow.find(top)
    pending: list[tuple[str, Stat | None]] = [(top, found and found.stat)]
    try:
        while pending:
            path, stat = pending.pop()
            if re.fullmatch(bookkeeping, path[len(top) + 1 :]):
                continue
            if stat and stat.is_folder:
                pending += ((join(path, n), s) for n, s in task.shadow.touched(path).items())
            elif not _is_as_in_base(task, path):
                return True
    except (PermissionError, FileNotFoundError):
        return True  # It cannot be shown to be the same.
    return False


def _is_as_in_base(task: OpenTask, path: str) -> bool:
    now, frozen = task.shadow.find(path), task.frozen.find(path)
    if path in task.overrides:
        # The first release committed such paths.
        return task.overrides[path] == (now and plain(entry_at(path, now, None)))
    if now is None or frozen is None:
        return frozen is None and (now is None or now.stat.is_special)
    same_size = now.stat.size == frozen.stat.size
    return same_size and plain(entry_at(path, now, None)) == plain(entry_at(path, frozen, None))


def dotfiles(workspace: Path) -> "Dotfiles":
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
    values = {(part, name): value for file in files for part, name, value in other_vcs.read(file)}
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
