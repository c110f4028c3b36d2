"""On a worker: getting the contents of a base that it lacks, and making a workspace of them."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from cowtask.runner.cluster import messages
from cowtask.runner.cluster.messages import GIT_OBJECT, Base, Git, Item, Wanted
from cowtask.runner.errors import TaskError
from cowtask.runner.git.formats import config, lfs, refs
from cowtask.runner.git.formats.unpack import BLOB
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.patch import FILE, FOLDER, SYMLINK, Entry
from cowtask.runner.state.store import Store
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join
from cowtask.sandbox.tree import Tree
from cowtask.semantic.libgit2 import pygit2

Ask = Callable[[Wanted], bytes]

_MOST_WANTED, _MOST_WANTED_BYTES = 4000, 8 << 20
# The worker's own ignore rules would keep files from coming back.
_SETTINGS = (
    ("core.repositoryformatversion", "0"),
    ("core.bare", "false"),
    ("core.excludesfile", os.devnull),
)
_LFS_SETTINGS = (
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
)


def fetch(base: Base, store: Store, ask: Ask) -> list[tuple[str, Item]]:
    """Put all contents of a base into the store. Returns its items by path, each folder first."""
    items = level = [("", base.top)]
    while level:
        _fetch_missing((item for _, item in level), store, ask)
        level = [
            (join(path, row[0]), Item(*row))
            for path, folder in level
            if folder.kind == FOLDER
            for row in json.loads(store.read(_contents(folder), path))
        ]
        items = items + level
    return items


def _fetch_missing(items: Iterable[Item], store: Store, ask: Ask) -> None:
    sizes = {item.digest: item.size for item in items}
    missing = deque(digest for digest in sizes if not store.is_whole(digest))
    arrived: deque[bytes] = deque()

    def next_few() -> Iterator[str]:
        room = _MOST_WANTED_BYTES
        for digest in islice(missing, _MOST_WANTED):
            yield digest
            if (room := room - sizes[digest]) <= 0:
                return

    def pieces_of_first() -> Iterator[bytes]:
        done = 0
        while True:
            if not arrived:
                arrived.extend(messages.unpack_pieces(ask(Wanted(list(next_few()), done))))
            yield (piece := arrived.popleft())
            done += len(piece)
            if not piece or done >= sizes[missing[0]]:
                return

    while missing:
        if store.put_chunks(pieces_of_first())[0] != missing.popleft():
            raise TaskError("a file of the base has arrived with other contents than were listed")


def check_out(root: Path, base: Base, items: list[tuple[str, Item]], store: Store) -> None:
    disk.make_folders(root)
    with Tree(root) as tree:
        for path, item in items[1:]:
            if item.kind == FOLDER:
                disk.make_folder(tree.place(path))
            elif item.kind == SYMLINK:
                disk.make_link(tree.place(path), store.read(_contents(item), path))
            elif item.kind == FILE:
                with (
                    store.open(_contents(item), path) as kept,
                    disk.create(tree.place(path)) as new,
                ):
                    disk.copy(kept, new, item.size)
                    disk.set_mode(new, item.mode)
        if base.git:
            _make_repository(root / ".git", base.git, items, store)
        # Last, since a folder may be read-only.
        for path, item in reversed(items):
            if item.kind == FOLDER:
                disk.set_mode(tree.folder(path), item.mode)


def _make_repository(folder: Path, git: Git, items: list[tuple[str, Item]], store: Store) -> None:
    """A shallow one, so the commits that an attempt makes have the parent that the user has."""
    for name in ("objects/info", "objects/pack", "refs/heads", "info"):
        disk.make_folders(folder / name)
    settings = [*_SETTINGS, *_LFS_SETTINGS * git.lfs, *git.settings]
    texts = {"HEAD": f"{git.head}\n", "config": config.render(settings)}
    texts["info/exclude"] = git.excludes
    texts["shallow"] = f"{git.commit}\n" if git.commit else ""
    if git.commit and (branch := refs.branch_of(git.head)):
        texts[branch] = f"{git.commit}\n"
    for name, text in texts.items():
        disk.make_folders((folder / name).parent)
        disk.write_file(folder / name, os.fsencode(text))
    if git.lfs:
        _add_lfs_objects(folder / "lfs/objects", items, store)
    objects = ObjectStore(folder, None)
    try:
        for path, item in items:
            if item.committed or item.kind == GIT_OBJECT:
                objects.put(
                    BLOB if item.committed else item.mode, store.read(_contents(item), path)
                )
        index = objects.repository.index
        if git.commit:
            index.read_tree(objects.commit(git.commit).tree)
        for path, item in items:
            if item.added:
                disk.delegate(index.add, path)
        # With the files' stats in the index, git need not read them all again in each attempt.
        disk.delegate(index.diff_to_workdir, pygit2.enums.DiffOption.UPDATE_INDEX)
        disk.delegate(index.write)
    finally:
        objects.repository.free()


def _add_lfs_objects(folder: Path, items: list[tuple[str, Item]], store: Store) -> None:
    """Those that are files of the base. LFS names an object by the same digest as the store."""
    files = {item.digest: item for _, item in items if item.kind == FILE}
    for path, item in items:
        if (item.kind, item.mode) == (GIT_OBJECT, BLOB) and item.size <= lfs.LARGEST_POINTER:
            pointer = lfs.parse_pointer(store.read(_contents(item), path))
            if pointer and (file := files.pop(pointer.oid, None)):
                with open(store.open(_contents(file), path), "rb") as kept:
                    lfs.save(kept, pointer, folder / pointer.path)


def _contents(item: Item) -> Entry:
    return Entry(FILE, 0, item.digest, item.size)
