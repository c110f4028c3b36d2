"""Moving the refs and the index of a copy's `.git`, together with those in the record of its base.

Status compares the two. So the user's new commits enter both, and are no work of the task's. An
update is plain data, which the journal and the ledger can hold, and which can be reversed.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import files, refs
from cowtask.runner.git.formats.folder import DiskFolder, Folder, walk
from cowtask.runner.git.formats.index import GitEntry, SortedIndex, item
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.private.record import load_state, record_of, save_state
from cowtask.runner.git.work import to_item
from cowtask.sandbox import disk

T = TypeVar("T")

RefMoves = dict[str, tuple[str, str]]
"""The old and the new value of each ref, and of HEAD. An empty value stands for no ref."""
IndexMoves = dict[str, tuple[GitEntry | None, GitEntry | None]]


class GitUpdate(NamedTuple):
    """For one repository of a copy. `place` is its git folder within the `.git`."""

    worktree: str
    place: str
    refs: RefMoves
    staged: IndexMoves
    base_refs: RefMoves
    base_staged: IndexMoves
    start: tuple[str, str]
    tips: tuple[str | None, str | None]
    """The commits that the copy has checked out before and after."""
    shallow: list[str]
    """Where the user's history ends. These are only ever added."""

    def reverse(self) -> "GitUpdate":
        return self._replace(
            refs=_swapped(self.refs),
            staged=_swapped(self.staged),
            base_refs=_swapped(self.base_refs),
            base_staged=_swapped(self.base_staged),
            start=self.start[::-1],
            tips=self.tips[::-1],
        )

    def is_in(self, record: Path) -> bool:
        """Whether the base with this record has all that the update gives it."""
        if (base := load_state(record)) is None:
            return False
        values, index = all_refs(base), SortedIndex.read(DiskFolder(record))
        if any(index.entry(os.fsencode(p)) != new for p, (_, new) in self.base_staged.items()):
            return False
        moved = all(values.get(ref, "") == new for ref, (_, new) in self.base_refs.items())
        return moved and base.start == self.start[1]


class Start(NamedTuple):
    """What `--from` makes of the `.git` of a copy where no command has run, and of its base."""

    head: str
    commit: str
    staged: IndexMoves


def _moves_from_json(rows: dict[str, Any]) -> IndexMoves:
    return {path: (to_item(old), to_item(new)) for path, (old, new) in rows.items()}


def from_json(fields: list[Any]) -> GitUpdate:
    worktree, place, moved, staged, base_refs, base_staged, start, tips, shallow = fields
    moved, base_refs = ({r: tuple(pair) for r, pair in each.items()} for each in (moved, base_refs))
    return GitUpdate(
        worktree,
        place,
        moved,
        _moves_from_json(staged),
        base_refs,
        _moves_from_json(base_staged),
        tuple(start),
        tuple(tips),
        shallow,
    )


def all_refs(state: GitState) -> dict[str, str]:
    return {"HEAD": state.head, **state.refs}


def ref_moves(old: Mapping[str, str], new: Mapping[str, str]) -> RefMoves:
    names = {name for name, _ in old.items() ^ new.items()}
    return {name: (old.get(name, ""), new.get(name, "")) for name in sorted(names)}


def index_moves(old: Mapping[bytes, bytes], new: Mapping[bytes, bytes]) -> IndexMoves:
    """Between two results of `Index.staged`."""
    names = {name for name, _ in old.items() ^ new.items()}
    return {os.fsdecode(name): (item(old.get(name)), item(new.get(name))) for name in sorted(names)}


def copy_files(update: GitUpdate, git: Folder) -> dict[str, bytes | None]:
    """The files of the copy's git folder that change, each with its new bytes or None."""
    changed: dict[str, bytes | None] = {}
    moves = dict(update.refs)
    if head := moves.pop("HEAD", None):
        changed["HEAD"] = os.fsencode(f"{head[1]}\n")
    if moves:
        values = refs.read_refs(git) | {ref: new for ref, (_, new) in moves.items()}
        changed |= {name: None for name, _ in walk(git, "refs") if name in moves}
        changed |= refs.as_files({ref: value for ref, value in values.items() if value})
    if update.staged:
        changed["index"] = _index_after(git, update.staged)
    if not set(update.shallow) <= set(ends := refs.read_shallow(git)):
        changed["shallow"] = _lines({*ends, *update.shallow})
    return changed


def advance_base(update: GitUpdate, record: Path) -> None:
    """This may be done twice."""
    record = record_of(record, update.worktree)
    if (base := load_state(record)) is None:
        return
    if update.base_staged:
        files.replace(record / "index", _index_after(DiskFolder(record), update.base_staged))
    values = all_refs(base) | {ref: new for ref, (_, new) in update.base_refs.items()}
    head = values.pop("HEAD")
    state = base._replace(
        head=head,
        refs={ref: value for ref, value in values.items() if value},
        shallow=sorted({*base.shallow, *update.shallow}),
        start=update.start[1],
    )
    save_state(record, state)


def start_copy(fields: list[Any], git: Path, record: Path) -> None:
    """Carry out a `Start`, as the journal holds it.

    This may be done twice. The base learns of its start last. After that a command may have run,
    so a repeat does nothing.
    """
    if (base := load_state(record)) is None or base.start:
        return
    head, commit, staged = fields
    if staged:
        files.replace(record / "index", _index_after(DiskFolder(record), _moves_from_json(staged)))
        disk.discard(git / "index")  # It has the mode of the user's, which may be read-only.
        disk.copy_file(record / "index", git / "index")
        disk.flush_path(git / "index")
    files.replace(git / "HEAD", os.fsencode(f"{head}\n"))
    save_state(record, base._replace(head=head, start=commit))


def _index_after(git: Folder, moves: IndexMoves) -> bytes:
    """An entry that is no longer the expected one was staged since, and stays."""
    index, found = SortedIndex.read(git), git.entries("").get("index")
    due = {p: new for p, (old, new) in moves.items() if index.entry(os.fsencode(p)) == old}
    return index.updated(due, found.mtime // 10**9 if found else 0)


def _swapped(moves: Mapping[str, tuple[T, T]]) -> dict[str, tuple[T, T]]:
    return {name: (new, old) for name, (old, new) in moves.items()}


def _lines(oids: Iterable[str]) -> bytes:
    return "".join(f"{oid}\n" for oid in sorted(oids)).encode()
