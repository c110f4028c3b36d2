"""Diffs, in the form that `git apply` accepts."""

import base64
import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from cowtask import semantic
from cowtask.lazy import dataclass
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes import selectors
from cowtask.runner.changes.labels import FileChange
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.patch import FILE, SYMLINK, UNKNOWN, Entry, Patch, is_leaf
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State
from cowtask.runner.state.store import READ_LIMIT
from cowtask.runner.tasks.masked_patches import masked
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.steps import patch_of
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import size
from cowtask.semantic import Hunk

_ESCAPES = {ord("\t"): b"\\t", ord("\n"): b"\\n", ord('"'): b'\\"', ord("\\"): b"\\\\"}
# A short diff of a file above this size is remembered, since its symbols take long to find.
_SLOW_BYTES = 64 << 10
_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    """The diff of one change."""

    path: str
    change: str
    origin: str | None
    kind: str | None
    old_kind: str | None
    mode: int | None
    old_mode: int | None
    hunks: tuple[Hunk, ...]
    """Numbered as selectors count them. Symlinks have theirs too, of their targets."""
    omitted: str | None
    """Why there are no hunks though contents differ: binary, too large or secret values."""
    patch: bytes
    """This change for `git apply`. Empty for a folder, which a patch cannot hold."""
    digest: str | None = None
    """The SHA-256 of the new contents, where there are any."""
    old_digest: str | None = None
    commit: str | None = None
    """Among the diffs of git work: the commit that makes this change; None if it is staged."""
    subject: str | None = None
    """That commit's subject."""
    refs: tuple[str, ...] = ()
    """The lines of status that bring it, such as "branch fix" or "index"."""
    yours: bool = False
    """It holds work that the user had not committed."""


def task_patch(
    task: OpenTask, only: Sequence[str], step: int | None, turn: int | None, include_ignored: bool
) -> Patch:
    if step is not None or turn is not None:
        return patch_of(task, step, turn)
    include = partial(selectors.may_reach, task.state, only) if include_ignored else None
    return scan(task, include=include).patch


def diffs(state: State, patch: Patch, only: Sequence[str]) -> Iterator[FileDiff]:
    choices = selectors.choose(state, patch, only)
    # A wrong selector is refused before anything is shown.
    narrowed = [selectors.narrowed(state, choice) for choice in choices]
    for (whole, symbols), item in zip(choices, narrowed, strict=True):
        yield _diff(state, item, None if symbols is None else whole)


def _diff(state: State, item: ListedChange, whole: ListedChange | None) -> FileDiff:
    old, new = (side if is_leaf(side) else None for side in (item.before, item.after))
    hunks, omitted = _hunks(state, item.path, old, new)
    if item.before == item.after and not (item.old_path or whole):
        omitted = "secret values"  # They differed before they were masked.
    if whole:
        hunks = _numbered_as(hunks, _hunks(state, item.path, old, whole.after)[0])
    if old and new and old.kind != new.kind:
        # Git knows a change of kind only as a deletion and a creation.
        parts = [(old, None), (None, new)]
        text = b"".join(
            _text(state, item, *part, *_hunks(state, item.path, *part)) for part in parts
        )
    else:
        text = _text(state, item, old, new, hunks, omitted) if old or new else b""
    return FileDiff(
        path=item.path,
        change=item.change,
        origin=item.old_path,
        kind=item.after and item.after.kind,
        old_kind=item.before and item.before.kind,
        mode=item.after and item.after.mode,
        old_mode=item.before and item.before.mode,
        hunks=hunks,
        omitted=omitted,
        patch=text,
        digest=new and new.digest,
        old_digest=old and old.digest,
    )


def _hunks(
    state: State, path: str, old: Entry | None, new: Entry | None
) -> tuple[tuple[Hunk, ...], str | None]:
    if (old and old.digest) == (new and new.digest):
        return (), None
    if not all(state.store.fits(side) for side in (old, new) if side):
        return (), "too large"
    key = f"hunks {semantic.LABELS_VERSION} {old and old.digest} {new and new.digest} {path}"
    is_slow = bool(old and old.size > _SLOW_BYTES)
    if is_slow and (rows := state.cache.get(key)):
        return tuple(map(Hunk._make, rows)), None
    before, after = (side and state.store.read(side, path) for side in (old, new))
    if any(data and semantic.is_binary(data) for data in (before, after)):
        return (), "binary"
    with remembering_failures(state.cache):
        hunks = semantic.hunks(path, before, after)
    is_short = sum(len(line) for hunk in hunks for line in hunk.lines) < _SLOW_BYTES
    # With no symbol, the parser may have failed for a reason that passes.
    if is_slow and is_short and any(hunk.symbol for hunk in hunks):
        state.cache.put(key, list(map(tuple, hunks)))
    return hunks, None


def _numbered_as(hunks: tuple[Hunk, ...], whole: tuple[Hunk, ...]) -> tuple[Hunk, ...]:
    """The hunks of a selection keep the numbers that they have in the whole file's diff."""

    def number(hunk: Hunk) -> int:
        middle = hunk.old_start + hunk.old_count // 2
        starts = [other.number for other in whole if other.old_start <= middle]
        return starts[-1] if starts else 1

    return tuple(hunk._replace(number=number(hunk)) for hunk in hunks)


def _quoted(prefix: str, path: str) -> bytes:
    name = os.fsencode(prefix + path)
    if path.isprintable() and '"' not in path and "\\" not in path:
        return name
    escaped = (_ESCAPES.get(c) or (bytes([c]) if 32 <= c < 127 else b"\\%03o" % c) for c in name)
    return b'"%s"' % b"".join(escaped)


def _git_mode(entry: Entry) -> bytes:
    return b"120000" if entry.kind == SYMLINK else b"100755" if entry.mode & 0o100 else b"100644"


def _text(
    state: State,
    item: ListedChange,
    old: Entry | None,
    new: Entry | None,
    hunks: tuple[Hunk, ...],
    omitted: str | None,
) -> bytes:
    source = item.old_path or item.path
    a, b = _quoted("a/", source), _quoted("b/", item.path)
    lines = []
    if old and new:
        if _git_mode(old) != _git_mode(new):
            lines += [b"old mode " + _git_mode(old), b"new mode " + _git_mode(new)]
        if item.old_path:
            lines += [b"rename from " + _quoted("", source), b"rename to " + _quoted("", item.path)]
    elif either := old or new:
        lines.append((b"deleted file mode " if old else b"new file mode ") + _git_mode(either))
    names = (a if old else b"/dev/null", b if new else b"/dev/null")
    if omitted == "binary":
        lines += _binary(*(side and state.store.read(side, item.path) for side in (old, new)))
    elif omitted == "too large":
        lines.append(b"Binary files %s and %s differ" % names)
    elif hunks:
        # A tab ends a name that has a space in it.
        lines += [
            sign + name + b"\t" * (b" " in name)
            for sign, name in zip((b"--- ", b"+++ "), names, strict=True)
        ]
    if not lines:
        return b""  # Only permission bits changed that git does not know.
    header = b"\n".join([b"diff --git %s %s" % (a, b), *lines, b""])
    return header + b"".join(hunk._replace(symbol=_heading(hunk)).patch() for hunk in hunks)


def _heading(hunk: Hunk) -> str:
    """Its symbol, kept to one line, and the number that selects it."""
    return " ".join((*hunk.symbol.split(), f"#{hunk.number}"))


def _binary(before: bytes | None, after: bytes | None) -> list[bytes]:
    def blob(data: bytes | None) -> bytes:
        if data is None:
            return b"0" * 40
        return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest().encode()

    lines = [b"index %s..%s" % (blob(before), blob(after)), b"GIT binary patch"]
    for data in (after or b"", before or b""):
        packed = zlib.compress(data)
        lines.append(b"literal %d" % len(data))
        for start in range(0, len(packed), len(_LENGTHS)):
            chunk = packed[start : start + len(_LENGTHS)]
            lines.append(_LENGTHS[len(chunk) - 1 : len(chunk)] + base64.b85encode(chunk, pad=True))
        lines.append(b"")
    return lines


Side = Literal["before", "after", "workspace"]


def contents(state: State, change: FileChange, side: Side) -> bytes | None:
    path, entry = change.path, None
    if side == "before":
        entry = Entry(change.old_kind or "", 0, change.old_digest or "", change.old_size)
    elif side == "after":
        entry = Entry(change.kind or "", 0, change.digest or "", change.size)
    elif side == "workspace":
        reader = Reader(state, state.workspace, quick=True)
        # A moved file still has its old name there, unless the user moved it too.
        path = next((each for each in reversed(change.paths) if reader.entry(each)), path)
        entry = masked(state, path, reader.entry(path))
    else:
        raise UsageError(f"a side is before, after or workspace, not {side!r}")
    if entry is None or entry.kind not in (FILE, SYMLINK):
        return None
    if entry.digest == UNKNOWN:
        raise TaskError(f"{path} is ignored, and the workspace's has changed since", paths=[path])
    if not state.store.fits(entry):
        raise TaskError(f"{path} is larger than {size(READ_LIMIT)}", paths=[path])
    return state.store.read(entry, path)
