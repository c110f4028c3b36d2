"""Writing refs, the index and config in the user's repository. The caller holds git's locks."""

import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cowtask.runner.git import locate
from cowtask.runner.git.formats import config, files
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.formats.index import GitEntry, item, read_index, updated
from cowtask.runner.git.formats.shared_modes import UNSHARED, Sharing
from cowtask.runner.git.locate import GitDirs, text_of

_NO_OBJECT = "0" * 40


def ref_file(dirs: GitDirs, ref: str) -> Path:
    return (dirs.git if ref == "HEAD" else dirs.common) / ref


def set_ref(dirs: GitDirs, ref: str, value: str, sharing: Sharing) -> None:
    file = ref_file(dirs, ref)
    _remove_empty(file)
    files.replace(file, os.fsencode(f"{value}\n"), sharing)


def delete_ref(dirs: GitDirs, ref: str, sharing: Sharing) -> None:
    """The packed value goes first, or it would show through once the file is gone."""
    packed = dirs.common / "packed-refs"
    text = text_of(packed)
    rest = re.sub(rf"(?m)^[0-9a-f]+ {re.escape(ref)}\n(?:\^.*\n)?", "", text)
    if rest != text:
        files.replace(packed, os.fsencode(rest), sharing)
    (dirs.common / "logs" / ref).unlink(missing_ok=True)
    ref_file(dirs, ref).unlink(missing_ok=True)
    files.flush_path(ref_file(dirs, ref).parent)


def log_move(
    dirs: GitDirs, ref: str, old: str | None, new: str, message: str, sharing: Sharing
) -> None:
    """Add to the reflog, by which the user can go back. Done twice, it adds one line."""
    file = (dirs.git if ref == "HEAD" else dirs.common) / "logs" / ref
    step = f"{old or _NO_OBJECT} {new} "
    last = text_of(file).removesuffix("\n").rpartition("\n")[2]
    if last[41:81] == new and last.endswith(message):
        return
    settings = dict(locate.settings(dirs))
    name, email = (
        re.sub(r"[<>\n]", "", settings.get(f"user.{key}", "")) for key in ("name", "email")
    )
    when = f"{int(time.time())} {time.strftime('%z')}"
    sharing.make_folder(file.parent)
    _remove_empty(file)
    is_new = not file.exists()
    with file.open("ab") as log:
        if is_new:
            sharing.adjust(file)
        log.write(os.fsencode(f"{step}{name or 'cowtask'} <{email}> {when}\t{message}\n"))


def add_shallow(dirs: GitDirs, oids: Iterable[str], sharing: Sharing) -> None:
    ends = sorted({*text_of(dirs.common / "shallow").split(), *oids})
    files.replace(dirs.common / "shallow", "".join(f"{oid}\n" for oid in ends).encode(), sharing)


def update_index(
    git: Path, updates: Iterable[tuple[str, GitEntry | None, GitEntry | None]], sharing: Sharing
) -> None:
    """Replace each entry that is still what the plan found."""
    index = read_index(DiskFolder(git, trusted=True))
    staged = index.staged()
    due = {path: new for path, old, new in updates if item(staged.get(os.fsencode(path))) == old}
    set_index_entries(git, due, sharing)


def set_index_entries(
    git: Path, entries: dict[str, GitEntry | None], sharing: Sharing = UNSHARED
) -> None:
    if entries:
        written = int((git / "index").stat().st_mtime) if (git / "index").exists() else 0
        index = read_index(DiskFolder(git, trusted=True))
        files.replace(git / "index", updated(index, entries, written), sharing)


def set_config(dirs: GitDirs, settings: dict[str, list[str]]) -> None:
    """libgit2 takes the old values out of a draft, keeping the user's comments and layout.

    It does not add the new ones, because it would write a multi-valued key without quoting.
    """
    import pygit2

    file = (dirs.common / "config").resolve()
    draft = file.with_name("config.cowtask")
    try:
        draft.with_name(f"{draft.name}.lock").unlink(missing_ok=True)
        shutil.copy(file, draft)
        edited = pygit2.Config(str(draft))
        for key in settings:
            with suppress(KeyError):
                edited.delete_multivar(key, ".*")
        added = config.render((key, value) for key, values in settings.items() for value in values)
        files.replace(file, draft.read_bytes().removesuffix(b"\n") + b"\n" + os.fsencode(added))
    finally:
        draft.unlink(missing_ok=True)


def _remove_empty(path: Path) -> None:
    """Git leaves empty folders behind when a ref under them is deleted."""
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)
