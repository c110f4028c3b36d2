"""Verdicts on the blobs that a filter should have made: LFS pointers, and encrypted files.

The filters ran in the sandbox, if at all, so nothing that they should ensure is taken on trust.
"""

import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.formats import attributes, gitcrypt, lfs
from cowtask.runner.git.formats.folder import LARGE, Subfolder, Unreadable, read
from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.private import filters, stand_in
from cowtask.runner.git.private.record import LFS_OBJECTS
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.work import GitChange, GitFileChange
from cowtask.runner.settings.model import Verdict
from cowtask.sandbox.paths import join

_UNSEEN = "so its change can be committed only by you, after `task commit` has applied the file"
# Shorter lines, such as `debug = true`, are in many files that hold no secret.
_TELLING_LINE = 16
_WORD = lazy.pattern(rb"[\w\x80-\xff]+")


class Objection(NamedTuple):
    verdict: Verdict
    reason: str


def with_objections(change: GitChange, objections: Sequence[Objection]) -> GitChange:
    if not objections:
        return change
    denied = change.verdict == "deny" or any(each.verdict == "deny" for each in objections)
    reasons = dict.fromkeys((*change.reasons, *(each.reason for each in objections)))
    return change._replace(verdict="deny" if denied else "ask", reasons=tuple(reasons))


class Filtered:
    """Checks the blobs of one repository. `head` is the base's commit."""

    def __init__(self, repository: Repository, store: ObjectStore, head: str | None) -> None:
        self._repository, self._store, self._head = repository, store, head
        self._keys = cache(lambda name: gitcrypt.read_keys(self._dirs, name) if self._dirs else [])

    def objections(
        self,
        files: Sequence[GitFileChange],
        commit: str | None,
        fetched: Callable[[], bool] = lambda: False,
    ) -> Iterator[Objection]:
        """Check the changes of a `commit`, or those that are staged on it.

        `fetched` tells whether the commit came from a remote.
        """
        own = None
        for path, before, after in files:
            if after and stat.S_ISREG(after.mode) and not (before and before.oid == after.oid):
                own = own or self._attributes_at(commit, {f.path: f.after for f in files})
                # The command can edit the attributes, so the user's count as well.
                names = {each.filter_of(path) for each in (own, *self._users_attributes)}
                if found := self._objection(before, after, sorted(names - {""}), fetched):
                    yield Objection(found.verdict, f"{path} {found.reason}")

    def _objection(
        self, before: GitEntry | None, item: GitEntry, names: list[str], fetched: Callable[[], bool]
    ) -> Objection | None:
        small = self._store.small(item.oid, lfs.LARGEST_POINTER) or b""
        withheld = list(filter(None, map(self._withheld, names)))
        if small.startswith(stand_in.MARK):
            why = withheld[0].why if withheld else "needs a filter that the sandbox lacks"
            return Objection("deny", f"{why}, {_UNSEEN}")
        for each in withheld:
            if not each.commands and (found := self._unless_encrypted(item, each, fetched)):
                return found
        if self._known.secret and self._store.is_new(item.oid):
            if item.oid in self._known.secret:
                return Objection("ask", "holds the plain text of an encrypted file")
            if not any(each.encrypts for each in withheld) and self._adds_plain_text(before, item):
                return Objection("ask", "holds part of the plain text of an encrypted file")
        pointer = lfs.parse_pointer(small)
        return pointer and self._unless_kept(pointer, item, "lfs" in names, fetched)

    def _adds_plain_text(self, before: GitEntry | None, after: GitEntry) -> bool:
        """Whether the added lines have a long line of an encrypted file, or most of its words."""
        added = _lines(self._store.content(after))
        with suppress(Unreadable):
            added -= _lines(self._store.content(before)) if before else set()
        words = set(_WORD.findall(b"\n".join(added)))
        return any(
            not lines.isdisjoint(added) or 2 * _length(its_words & words) > _length(its_words)
            for lines, its_words in self._plain_texts
        )

    def _unless_encrypted(
        self, item: GitEntry, driver: filters.Filter, fetched: Callable[[], bool]
    ) -> Objection | None:
        data, is_new = self._store.content(item), self._store.is_new(item.oid)
        if not data:
            return None
        if not gitcrypt.key_name(driver.name):
            if is_new and fetched():
                return Objection(
                    "ask", f"came from a remote; nothing shows that {driver.name} made it"
                )
            return Objection("deny", f"{driver.why}, {_UNSEEN}") if is_new else None
        if not data.startswith(gitcrypt.MAGIC):
            return Objection("deny", f"is plain text, but {driver.name} must encrypt it")
        if not is_new:
            return None
        if not (keys := self._keys(driver.name)):
            unknown = Objection("ask", f"is encrypted with a key of {driver.name} that you lack")
            return None if fetched() else unknown
        if gitcrypt.decrypt(data, keys) is None:
            return Objection("deny", f"is not encrypted with your key of {driver.name}")
        return None

    def _unless_kept(
        self, pointer: lfs.Pointer, item: GitEntry, tracked: bool, fetched: Callable[[], bool]
    ) -> Objection | None:
        name = f"LFS object {pointer.oid[:12]}"
        try:
            found = _keep(pointer, self._repository, self._users_objects)
        except lfs.Damaged:
            return Objection("deny", f"has a damaged {name}")
        except (Unreadable, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            return Objection("deny", f"has an {name} that cannot be taken from the copy: {cause}")
        # A text may only look like a pointer, and the user may never have fetched an old object.
        if found or not tracked or not self._store.is_new(item.oid):
            return None
        if fetched():
            return Objection("ask", f"came from a remote without its {name}")
        return Objection("deny", f"lacks its {name}")

    def _withheld(self, name: str) -> filters.Filter | None:
        cipher = filters.Filter(name, True) if filters.is_cipher(name) else None
        return self._known.filters.get(name) or self._outside.get(name) or cipher

    def _attributes_at(
        self, commit: str | None, changed: dict[str, GitEntry | None]
    ) -> attributes.Attributes:
        def read(path: str) -> bytes:
            try:
                item = changed[path] if path in changed else self._store.item_at(commit, path)
                return self._store.content(item) if item and stat.S_ISREG(item.mode) else b""
            except Unreadable:
                return b""  # A partial clone may lack it.

        return attributes.Attributes(read, self._outer)

    @cached_property
    def _users_attributes(self) -> tuple[attributes.Attributes, ...]:
        now = attributes.in_workspace(self._repository.real, self._outer)
        return now, self._attributes_at(self._head, {})

    @cached_property
    def _outer(self) -> tuple[bytes, bytes]:
        return user_repository.attribute_files(self._repository.real, self._dirs)

    @cached_property
    def _dirs(self) -> user_repository.GitDirs | None:
        return user_repository.git_dirs(self._repository.real)

    @cached_property
    def _outside(self) -> dict[str, filters.Filter]:
        found = filters.outside_filters(self._dirs, self._repository.real) if self._dirs else []
        return {each.name: each for each in found}

    @cached_property
    def _known(self) -> filters.Known:
        return filters.load_known(self._repository.record)

    @cached_property
    def _plain_texts(self) -> list[tuple[set[bytes], set[bytes]]]:
        """The long lines and the words of each encrypted text that the command was shown."""
        keys = [key for name in self._known.filters for key in self._keys(name)]
        texts = set()
        for path in self._known.secret_paths:
            with suppress(Unreadable):
                place = join(self._repository.worktree, path)
                texts.add(read(self._repository.views.base, place, LARGE))
        for oid in self._known.plain if keys else ():
            with suppress(Unreadable):
                texts.add(gitcrypt.decrypt(self._store.read(oid)[1], keys))
        return [
            ({line for line in _lines(text) if len(line) >= _TELLING_LINE}, {*_WORD.findall(text)})
            for text in filter(None, texts)
        ]

    @cached_property
    def _users_objects(self) -> list[Path]:
        own = [user_repository.lfs_storage(self._dirs) / "objects"] if self._dirs else []
        return [*own, *(folder / lfs.BORROWED for folder in self._repository.trusted)]


def _keep(pointer: lfs.Pointer, repository: Repository, users: Sequence[Path]) -> bool:
    """Make sure that commit can get an object without the copy. False if nobody has it."""
    kept = repository.record / LFS_OBJECTS
    if any(pointer.lies_in(folder) for folder in (kept, *users)):
        return True
    return lfs.take(pointer, Subfolder(repository.copy, "lfs/objects"), kept)


def _lines(text: bytes) -> set[bytes]:
    return {line.strip() for line in text.split(b"\n")}


def _length(words: set[bytes]) -> int:
    return sum(map(len, words))
