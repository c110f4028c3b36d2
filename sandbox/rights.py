"""A path's access rights: its owner, its group, its ACLs and its `user.*` attributes."""

import errno
import functools
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.sandbox import acl, disk
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import Tree

AS_MADE = -1
"""The owner or group that the system gives to a new file."""

_KEPT = ("user.", acl.ACCESS, acl.DEFAULT)
_SETID = stat.S_ISUID | stat.S_ISGID
# The filesystem lacks it, the user may not, or the id has no meaning in this user namespace.
_REFUSALS = {errno.ENOTSUP, errno.ENOSYS, errno.EPERM, errno.EACCES, errno.EINVAL, errno.E2BIG}
_GONE = {errno.ENOENT, errno.ENODATA}


class Rights(NamedTuple):
    owner: int
    group: int
    attributes: Mapping[str, bytes]
    """The access ACL is held as for the mode 0, so that a chmod does not change it."""
    mode: int

    @property
    def acl(self) -> bytes | None:
        return self.attributes.get(acl.ACCESS)

    def same(self, other: "Rights") -> bool:
        """Whether they differ in nothing but the bits that a task's chmod can change."""
        ids = zip(self[:2], other[:2], strict=True)
        return (
            all(one == two or AS_MADE in (one, two) for one, two in ids)
            and self.attributes == other.attributes
            and self.mode >> 9 == other.mode >> 9
        )


@functools.cache
def our_ids() -> tuple[int, int]:
    """Cached, since asking for each file would double the system calls that rights cost."""
    return os.geteuid(), os.getegid()


def dump(rights: Rights | None) -> str | None:
    if rights is None:
        return None
    pairs = sorted(rights.attributes.items())
    attributes = (f"{os.fsencode(name).hex()}={value.hex()}" for name, value in pairs)
    return ":".join((str(rights.owner), str(rights.group), f"{rights.mode:o}", *attributes))


def load(text: str | None) -> Rights | None:
    if text is None:
        return None
    owner, group, mode, *rest = text.split(":")
    pairs = (map(bytes.fromhex, pair.split("=")) for pair in rest)
    attributes = {os.fsdecode(name): value for name, value in pairs}
    return Rights(int(owner), int(group), attributes, int(mode, 8))


def attributes_of(target: int | disk.Place, without: tuple[str, ...] = ()) -> dict[str, bytes]:
    """The rights of an open file, or of a name, which is not followed if it is a link."""
    found: dict[str, bytes] = {}
    for name in _unless_absent(native.attribute_names, target) or ():
        if name.startswith(_KEPT) and not name.startswith(without):
            value = _unless_absent(native.attribute, target, name)
            if value is not None:
                found[name] = acl.with_mode(value, 0) if name == acl.ACCESS else value
    return found


def _unless_absent(call: Callable[..., Any], *arguments: object) -> Any:
    try:
        return call(*arguments)
    except OSError as error:
        if error.errno not in _REFUSALS and error.errno not in _GONE:
            raise
        return None


def of(target: int | disk.Place, status: os.stat_result) -> Rights:
    attributes = {} if stat.S_ISLNK(status.st_mode) else attributes_of(target)
    return Rights(status.st_uid, status.st_gid, attributes, stat.S_IMODE(status.st_mode))


def are_plain(target: int | disk.Place, status: os.stat_result) -> bool:
    """A quick look that says of most files that they have no rights but their mode."""
    if status.st_mode & 0o7000 or (status.st_uid, status.st_gid) != our_ids():
        return False
    try:
        return not native.attribute_names(target)
    except OSError:
        return False


def of_open(fd: int) -> Rights:
    return of(fd, os.fstat(fd))


def at(tree: Tree, path: str) -> Rights | None:
    status = tree.lstat(path)
    return None if status is None else of(tree.place(path), status)


def inherited(folder: Rights, mode: int, is_folder: bool) -> Rights:
    """What a file or folder gets by being made in a folder."""
    attributes = {}
    if default := folder.attributes.get(acl.DEFAULT):
        if acl.bits(default, acl.MASK) is not None:
            attributes[acl.ACCESS] = acl.with_mode(default, 0)
        if is_folder:
            attributes[acl.DEFAULT] = default
    if not folder.mode & stat.S_ISGID:
        return Rights(AS_MADE, AS_MADE, attributes, mode)
    return Rights(AS_MADE, folder.group, attributes, mode | stat.S_ISGID * is_folder)


def give(fd: int, wanted: Rights, mode: int, now: Rights) -> list[str]:
    """Give rights and a mode to an open file or folder, and name what the system refused.

    What has the rights `now` is closed to others, and opens only with the last call that is made.
    Whatever is refused, nobody gets access that `wanted` would not give.
    """
    lost, attributes = [], dict(wanted.attributes)
    closed = mode
    if access := attributes.pop(acl.ACCESS, None):
        closed = acl.mode_without(access, mode)
    if wanted.group not in (AS_MADE, now.group) and not _done(disk.set_owner, fd, -1, wanted.group):
        lost.append("group")
        if closed >> 3 & ~mode & 7 or access:
            access = acl.naming_group(access, mode, wanted.group)
            closed &= ~0o070 | mode << 3
    if wanted.owner not in (AS_MADE, now.owner) and not _done(disk.set_owner, fd, wanted.owner, -1):
        lost.append("owner")
    if lost:
        mode, closed = mode & ~_SETID, closed & ~_SETID
    for name in sorted(now.attributes.keys() - attributes.keys()):
        if name != acl.ACCESS or not access:
            _done(disk.remove_attribute, fd, name)
    for name, value in sorted(attributes.items()):
        if now.attributes.get(name) != value and not _done(disk.set_attribute, fd, name, value):
            lost.append("default ACL" if name == acl.DEFAULT else f"attribute {name}")
    changed = access != now.acl
    if (
        access
        and changed
        and not _done(disk.set_attribute, fd, acl.ACCESS, acl.with_mode(access, mode))
    ):
        lost.append("ACL")
        mode = closed
        if now.acl:
            _done(disk.remove_attribute, fd, acl.ACCESS)
    # A chmod would cost a folder its setgid bit if we are not in its group.
    if mode != now.mode or changed:
        # It is ours, so only a filesystem that has no modes refuses.
        with suppress(PermissionError):
            disk.set_mode(fd, mode)
    return lost


def give_to_link(place: disk.Place, wanted: Rights) -> bool:
    """Whether it changed. Who owns a link decides nobody's access, so a refusal costs nothing."""
    now, changed = os.lstat(place[1], dir_fd=place[0]), False
    if wanted.group not in (AS_MADE, now.st_gid):
        changed |= _done(disk.set_link_owner, place, -1, wanted.group)
    if wanted.owner not in (AS_MADE, now.st_uid):
        changed |= _done(disk.set_link_owner, place, wanted.owner, -1)
    return changed


def _done(call: Callable[..., None], *arguments: object) -> bool:
    try:
        call(*arguments)
    except OSError as error:
        if error.errno not in _REFUSALS:
            raise
        return False
    return True
