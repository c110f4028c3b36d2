"""Changed files that pass through a git filter: encrypted ones, and those in Git LFS.

Git in the copy has no key, so it checks out an unknown version of an encrypted file as it is
stored. That text must never replace the plain file: git would encrypt it a second time.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats.folder import Unreadable, ViewFolder
from cowtask.runner.git.private.record import (
    FILTERS,
    LFS_LEFT_OUT,
    LFS_OBJECTS,
    load_modules,
    record_of,
)
from cowtask.runner.patch import Change, Entry, Patch, is_file
from cowtask.runner.policy import Judgement
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import join, within
from cowtask.sandbox.tree import read_small

if TYPE_CHECKING:
    from cowtask.runner.git.private.filters import Filter


class _File(NamedTuple):
    """One version of a file whose filter has a stand-in in the copy."""

    driver: "Filter"
    stored: bool = False
    """It is as git stores it, although the user's folder has such files as plain text."""
    plain: bytes | None = None
    """Then, its plain text, if the user's git-crypt key gives it."""
    known: bool = False
    """Git in the copy can commit this version."""


def objections(task: OpenTask, items: Sequence[ListedChange]) -> Iterator[tuple[str, Judgement]]:
    """Verdicts on encrypted text, and on moving a file to where it is not encrypted."""
    files = _filtered(task, ((each.path, each.after) for each in items))
    origins = _filtered(task, ((each.old_path, each.before) for each in items if each.old_path))
    for item in items:
        file, origin = files.get(item.path), origins.get(item.old_path or "")
        if file and file.plain is not None:
            why = "is encrypted in the copy, so review cannot show it; commit decrypts it"
            yield item.path, Judgement("ask", (why,))
        elif file and file.stored:
            why = f"is as git stores it, and {file.driver.name} has not made it plain text"
            yield item.path, Judgement("deny" if file.driver.encrypts else "ask", (why,))
        elif origin and origin.driver.encrypts and not (origin.driver.locked or file):
            why = f"{origin.driver.name} encrypts {item.old_path}, but not this path"
            yield item.path, Judgement("ask", (why,))


def decrypted(task: OpenTask, patch: Patch) -> Patch:
    """The patch with plain text in place of what git-crypt encrypted with the user's key."""

    def plain(side: int) -> dict[str, Entry | None]:
        entries = {path: change[side] for path, change in patch.items()}
        for path, file in _filtered(task, entries.items()).items():
            if file.plain is not None and (entry := entries[path]):
                digest = task.state.store.put(file.plain)
                entries[path] = entry._replace(digest=digest, size=len(file.plain))
        return entries

    before, after = plain(0), plain(1)
    return {path: Change(before[path], after[path]) for path in patch}


def filter_warnings(task: OpenTask, found: Scan) -> Iterator[str]:
    if not task.has_copy:
        return
    unread = []
    uncommittable: dict[str, tuple[Filter, list[str]]] = {}
    changed = ((path, change.after) for path, change in sorted(found.patch.items()))
    for path, file in _filtered(task, changed).items():
        if file.stored:
            unread.append(path)
        elif not (file.known or file.driver.commands):
            uncommittable.setdefault(file.driver.name, (file.driver, []))[1].append(path)
    if unread:
        yield (
            f"git in the copy could not decrypt the version of {some(unread)} that was checked out,"
            " so the command sees it as git stores it."
        )
    for driver, paths in uncommittable.values():
        lack = "encrypts with a key" if driver.encrypts else "reads a setting"
        then = "unlock the repository before you" if driver.locked else "then you can"
        yield (
            f"the change to {some(paths)} cannot be committed by git in the copy: the filter"
            f" {driver.name} {lack} that stays outside the sandbox."
            f" `task commit` applies it to your folder; {then} commit it."
        )
    record = private_git.record_folder(task)
    if (record / LFS_OBJECTS).is_dir():
        from cowtask.runner.git.formats import lfs

        settings = dict(user_repository.settings(user_repository.git_dirs(task.state.root)))
        if not lfs.has_filter(settings):
            yield (
                "the task's git work holds Git LFS files, but your git has no LFS filter."
                " `git lfs install` sets it up; without it, a push leaves their contents behind."
            )
    if (record / LFS_LEFT_OUT).exists():
        yield (
            "some of your Git LFS objects could be neither linked nor copied for the task, so git"
            " there cannot check them out. Put COWTASK_HOME on the disk that holds them."
        )


def _filtered(task: OpenTask, entries: Iterable[tuple[str, Entry | None]]) -> dict[str, _File]:
    """Those of these files whose filter has a stand-in."""
    if not task.has_copy:
        return {}
    record = private_git.record_folder(task)
    found: dict[str, _File] = {}
    files = {path: entry for path, entry in entries if entry and is_file(entry)}
    # Inner repositories first, so that each takes its own paths.
    for name in sorted(("", *load_modules(record)), reverse=True):
        own = {path: files.pop(path) for path in list(files) if within(path, name)}
        if own and (record_of(record, name) / FILTERS).exists():
            found.update(_in_repository(task, name, own))
    return found


def _in_repository(
    task: OpenTask, name: str, files: dict[str, Entry]
) -> Iterator[tuple[str, _File]]:
    from cowtask.runner.git.comparison.repositories import Views, find_repository
    from cowtask.runner.git.formats import attributes, gitcrypt
    from cowtask.runner.git.formats.index import blob_id
    from cowtask.runner.git.private import stand_in
    from cowtask.runner.git.private.filters import load_known

    state, record = task.state, private_git.record_folder(task)
    known, worktree = load_known(record_of(record, name)), state.root / name
    dirs = user_repository.git_dirs(worktree)
    outer = user_repository.attribute_files(worktree, dirs)
    # A checkout can bring new attributes along with the files that they name.
    copys = attributes.Attributes(lambda p: read_small(task.shadow, join(name, p)) or b"", outer)
    users = attributes.in_workspace(worktree, outer)
    views = Views(state.root, ViewFolder(task.shadow), ViewFolder(task.frozen))
    places = task.copy_folder / private_git.PARTS[0], record, private_git.objects_folder(state)
    unread: set[str] = set()
    with suppress(Unreadable):
        git = find_repository(name, *places, (), views).copy
        unread.update(git.entries(f"{stand_in.FOLDER}/unread"))
    committable = set(known.plain.values())
    for path, entry in files.items():
        inner = path[len(name) :].lstrip("/")
        if not (driver := known.filters.get(users.filter_of(inner) or copys.filter_of(inner))):
            continue
        if not state.store.fits(entry):
            with open(state.store.open(entry, path), "rb") as large:
                start = large.read(len(gitcrypt.MAGIC))
            yield path, _File(driver, stored=start == gitcrypt.MAGIC and not driver.locked)
            continue
        data = state.store.read(entry, path)
        oid = blob_id(data)
        if data.startswith(gitcrypt.MAGIC):
            keys = gitcrypt.read_keys(dirs, driver.name) if dirs else []
            stored = bool(keys) or not driver.locked
            yield path, _File(driver, stored, gitcrypt.decrypt(data, keys), known=True)
        else:
            stored = bool(data) and oid in unread and not driver.locked
            # git-crypt passes a blob through that was committed before its path was encrypted.
            stored = stored and not gitcrypt.key_name(driver.name)
            yield path, _File(driver, stored, known=oid in committable)
