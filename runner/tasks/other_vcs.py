"""What a command did in `.hg`, `.jj`, `.sl` and `.svn`, all of which stays in the copy."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from cowtask.runner.apply.reading import entry_at
from cowtask.runner.patches.entry import plain
from cowtask.runner.patches.other_vcs import SYSTEMS, folder_kind
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import base_name, join, parent
from cowtask.sandbox.tree import Stat

# What merely looking rewrites, and what follows the files anyway.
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
            place = shlex.quote(f"./{place}" if place.startswith("-") else place)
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
