"""The folder of hard links that keeps the base's objects alive through the user's `git gc`."""

import json
import os
import time
from pathlib import Path

from cowtask import lazy
from cowtask.runner.git.user_repository import text_of
from cowtask.sandbox import disk
from cowtask.sandbox.tree import remove_tree

_FAN_OUT = lazy.pattern(r"[0-9a-f]{2}")
_KEPT = lazy.pattern(r"[0-9a-f]{38,62}|[^.].*\.(?:pack|idx|rev|promisor)")
# A folder's time can miss a change made in the same tick, and some disks tick every two seconds.
SETTLED_NS = 2_000_000_000
_ATTEMPTS = 5
_MEMO = "info/linked.json"


def share_objects(real: Path, shared: Path) -> None:
    """Give `shared` every object of `real` and of its alternates. Nothing is removed."""
    disk.make_folders(shared / "info")
    disk.make_folders(shared / "pack")
    memo = shared / _MEMO
    try:
        before = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        before = {}
    seen = dict(before)
    for source in object_folders(real):
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                _link_new(source, shared, seen)
                break
            except FileNotFoundError:
                # A repack is under way: what vanished is in a new pack by now.
                if not attempts_left:
                    raise
    if seen != before:
        disk.save(memo, json.dumps(seen).encode())


def drop_stale(real: Path, shared: Path) -> None:
    """Remove what `real` no longer has. No copy may depend on `shared` until it is filled again."""

    def stale(folder: str) -> set[str]:
        found = [
            set(os.listdir(top / folder)) if (top / folder).is_dir() else set() for top in tops
        ]
        return found[0].difference(*found[1:])

    tops = [shared, *object_folders(real)]
    # A gc shows as a pack or a whole folder that has gone, which spares a look at every file.
    if stale("pack") or any(map(_FAN_OUT.fullmatch, stale(""))):
        disk.discard(shared / _MEMO)
        for folder in [*filter(_FAN_OUT.fullmatch, os.listdir(shared)), "pack"]:
            for name in stale(folder):
                disk.remove(shared / folder / name)
            if not os.listdir(shared / folder):
                disk.remove_folder(shared / folder)


def object_folders(real: Path) -> list[Path]:
    """One of the user's object folders, and those that it borrows from."""
    folders = [real.resolve()]
    for folder in folders:
        for line in text_of(folder / "info/alternates").splitlines():
            other = (folder / line).resolve()
            if not line.startswith("#") and other not in folders and other.is_dir():
                folders.append(other)
    return folders


def _link_new(source: Path, shared: Path, seen: dict[str, int]) -> None:
    settled = time.time_ns() - SETTLED_NS
    linked, copies = {}, []
    # Packs come last, since objects move from loose files into packs.
    for name in [*filter(_FAN_OUT.fullmatch, os.listdir(source)), "pack"]:
        origin, target = f"{source}/{name}", f"{shared}/{name}"
        if not os.path.isdir(origin) or seen.get(origin) == (time_ := os.stat(origin).st_mtime_ns):
            continue
        disk.make_folders(target)
        missing = filter(_KEPT.fullmatch, set(os.listdir(origin)) - set(os.listdir(target)))
        # Git finds a pack by its index, so that must appear last.
        for file in sorted(missing, key=lambda file: file.endswith(".idx")):
            try:
                disk.hard_link(f"{origin}/{file}", f"{target}/{file}")
            except FileExistsError:
                continue
            except OSError:
                copies.append((f"{origin}/{file}", f"{target}/{file}"))
        if time_ < settled:
            linked[origin] = time_
    copy_durably(copies, shared / f"info/copying-{os.getpid()}")
    seen.update(linked)


def copy_durably(copies: list[tuple[str, str]], staging: Path) -> None:
    """A copy gets its name only once it is on disk, because a name is never looked at again."""
    if not copies:
        return
    disk.make_folders(staging)
    try:
        with disk.Flush() as flush:
            for number, (origin, _) in enumerate(copies):
                draft = staging / str(number)
                with open(origin, "rb") as source, disk.create(draft, 0o666, os.O_TRUNC) as copy:
                    disk.copy(source.fileno(), copy)
                    flush.add(copy)
        for number, (_, target) in enumerate(copies):
            disk.rename(staging / str(number), target)
    finally:
        remove_tree(staging)
