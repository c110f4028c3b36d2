"""Ignore rules as git reads them, and which paths of a task they keep from counting as changes."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.patch import is_file, is_leaf
from cowtask.runner.state.cache import Cache
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.tree import Tree, View, read_small

if TYPE_CHECKING:
    from dulwich.ignore import Pattern

    from cowtask.runner.git.formats.index import Tracked


class _Rules(NamedTuple):
    """The ignore files in force in a folder, strongest first, each with its own folder."""

    files: tuple[tuple[str, bytes], ...]
    digest: bytes

    def adding(self, folder: str, text: bytes | None) -> "_Rules":
        if not text:
            return self
        digest = hashlib.sha256(b"\0".join((self.digest, os.fsencode(folder), text))).digest()
        return _Rules(((folder, text), *self.files), digest[:12])


class Ignores:
    """Says which paths of one tree are ignored. The answers are saved when its block ends."""

    def __init__(
        self,
        read: Callable[[str], bytes | None],
        outer: Callable[[], list[bytes | None]],
        index: Path,
        cache: Cache | None,
        name: str,
    ) -> None:
        self._read, self._outer, self._index = read, outer, index
        self._cache, self._key = cache, f"ignores {name}"
        self._known: dict[tuple[object, str], bool] = (cache and cache.get(self._key)) or {}
        self._used: dict[tuple[object, str], bool] = {}
        self._rules: dict[str, _Rules] = {}
        self._folders = {"": False}
        self._patterns: dict[bytes, list[Pattern]] = {}

    def __enter__(self) -> "Ignores":
        return self

    def __exit__(self, *_: object) -> None:
        if self._cache and not self._used.keys() <= self._known.keys():
            # Old answers are kept while they do not outnumber those in use by far.
            old = self._known if len(self._known) < 2 * len(self._used) + 500 else {}
            self._cache.put(self._key, old | self._used)

    def ignored(self, path: str, is_folder: bool) -> bool:
        """A folder that holds a tracked file is not ignored, though the rest in it may be."""
        return self._excluded(path, is_folder) and not self.tracks(path)

    def tracks(self, path: str) -> bool:
        stamp = self._index_stamp
        return bool(stamp) and self._answer(stamp, path, lambda: self._tracked.holds(path))

    def _excluded(self, path: str, is_folder: bool) -> bool:
        above = parent(path)
        if above not in self._folders:
            for folder in reversed(list(ancestors(path))):
                if folder not in self._folders:
                    self._folders[folder] = self._excluded(folder, True)
        if self._folders[above]:
            return True
        rules = self._rules_in(above)
        asked = path + "/" if is_folder else path
        return bool(rules.files) and self._answer(
            rules.digest, asked, lambda: self._matches(rules, path, is_folder)
        )

    def _answer(self, basis: object, path: str, work_out: Callable[[], bool]) -> bool:
        key = (basis, path)
        if key not in self._used:
            self._used[key] = self._known[key] if key in self._known else work_out()
        return self._used[key]

    def _rules_in(self, folder: str) -> _Rules:
        if folder not in self._rules:
            rules = self._rules_in(parent(folder)) if folder else _Rules((), b"")
            for text in () if folder else self._outer():
                rules = rules.adding("", text)
            self._rules[folder] = rules.adding(folder, self._read(join(folder, ".gitignore")))
        return self._rules[folder]

    def _matches(self, rules: _Rules, path: str, is_folder: bool) -> bool:
        from dulwich.ignore import IgnoreFilter, read_ignore_patterns

        for folder, text in rules.files:
            if text not in self._patterns:
                lines = read_ignore_patterns(BytesIO(text.removeprefix(b"\xef\xbb\xbf")))
                self._patterns[text] = IgnoreFilter(lines).patterns[::-1]
            name = os.fsencode(path[len(folder) :].lstrip("/"))
            for pattern in self._patterns[text]:
                if pattern.matches(name, is_folder):
                    return pattern.is_exclude
        return False

    @cached_property
    def _index_stamp(self) -> tuple[int, ...]:
        try:
            found = os.lstat(self._index)
        except OSError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns

    @cached_property
    def _tracked(self) -> "Tracked":
        from cowtask.runner.git.formats.index import Tracked

        return Tracked(self._index)


def outer_rules(root: Path, copy: View | None = None) -> list[bytes | None]:
    """The rules from outside the work tree, weakest first: the user's, then the repository's."""
    files = user_repository.exclude_files(root)
    user, repository = (
        os.fsencode(user_repository.text_of(f)) for f in (files.user, files.repository)
    )
    return [user, read_small(copy, ".git/info/exclude") if copy else repository]


def workspace_ignores(root: Path, tree: Tree, cache: Cache | None, name: str) -> Ignores:
    dirs = user_repository.git_dirs(root)
    index = (dirs.git if dirs else root / ".git") / "index"
    return Ignores(
        lambda path: read_small(tree, path), lambda: outer_rules(root), index, cache, name
    )


def is_git(path: str) -> bool:
    return base_name(path).lower() == ".git"


def is_ignored(
    task: OpenTask, before: Ignores, now: Ignores, path: str, present: bool, is_folder: bool
) -> bool:
    """Whether a path is ignored by the rules `now`, and was so `before` if the base has it."""
    if present and not now.ignored(path, is_folder):
        return False
    if path in task.overrides:
        base = task.overrides[path]
        was_folder = base and not is_leaf(base)
    else:
        frozen = task.frozen.find(path)
        was_folder = frozen and frozen.stat.is_folder
    if was_folder is None and present:
        return True
    return before.ignored(path, is_folder if was_folder is None else was_folder)


def base_ignores(task: OpenTask, name: str | None = None) -> Ignores:
    """The answers are remembered under `name`, which by default is the task's own."""

    def read(path: str) -> bytes | None:
        if path not in task.overrides:
            return read_small(task.frozen, path)
        entry = task.overrides[path]
        return task.state.store.read(entry, path) if entry and is_file(entry) else None

    index, root = task.copy_folder / "git" / "index", task.state.root
    return Ignores(
        read, lambda: outer_rules(root), index, task.state.cache, name or f"base {task.id}"
    )


@contextmanager
def copy_ignores(task: OpenTask) -> Iterator[Ignores]:
    shadow = task.shadow
    has_index = shadow.files.find(".git/index")  # Not if `.git` is a link.
    index = task.copy_folder / ("files/.git/index" if has_index else "git/index")
    with Ignores(
        lambda path: read_small(shadow, path),
        lambda: outer_rules(task.state.root, shadow.files),
        index,
        task.state.cache,
        f"copy {task.id}",
    ) as ignores:
        yield ignores
