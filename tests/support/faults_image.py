"""A picture of a folder, and putting the folder back to it in place."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from cowtask.sandbox.shadow.copier import OPAQUE
from cowtask.sandbox.tree import remove_tree

_OURS = (os.geteuid(), os.getegid(), ())


class Node(NamedTuple):
    mode: int
    data: bytes = b""
    """A file's contents, a link's target, or a folder's mark of being opaque."""
    twin: str | None = None
    """An earlier name of the same file."""
    rights: tuple = ()
    """Its owner, its group and its attributes, unless it is ours and has none."""


def _attribute_names(path):
    names = os.listxattr(path, follow_symlinks=False)
    kept = (name for name in names if name.startswith(("user.", "system.posix_acl")))
    return sorted(name for name in kept if not name.startswith("user.overlay."))


def read_rights(path, found):
    attributes = tuple((name, os.getxattr(path, name)) for name in _attribute_names(path))
    rights = (found.st_uid, found.st_gid, attributes)
    return () if rights == _OURS else rights


def _write_rights(path, node):
    owner, group, attributes = node.rights or _OURS
    os.chown(path, owner, group, follow_symlinks=False)
    for name in _attribute_names(path):
        os.removexattr(path, name)
    for name, value in reversed(attributes):
        os.setxattr(path, name, value)
    if not stat.S_ISLNK(node.mode):
        os.chmod(path, stat.S_IMODE(node.mode))


def read_node(path, found):
    mode = found.st_mode
    if stat.S_ISREG(mode):
        with open(path, "rb", buffering=0) as file:
            data = file.readall()
    elif stat.S_ISLNK(mode):
        data = os.fsencode(os.readlink(path))
    else:
        data = b"y" * (stat.S_ISDIR(mode) and OPAQUE in os.listxattr(path))
    return Node(mode, data, None, read_rights(path, found))


def can_have_twins(node):
    return stat.S_ISREG(node.mode) or stat.S_ISLNK(node.mode)


def entries(top):
    """Each path and its stat, a folder before what it holds. An overlay's scratch is left out."""
    for entry in sorted(os.scandir(top), key=lambda entry: entry.name):
        if not entry.path.endswith("/work/work"):
            yield entry.path, entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                yield from entries(entry.path)


def take(top):
    image, first = {}, {}
    for path, found in entries(top):
        image[path] = read_node(path, found)
        if can_have_twins(image[path]) and first.setdefault(found.st_ino, path) != path:
            image[path] = image[path]._replace(twin=first[found.st_ino])
    return image


def restore(top, image):
    """Write only what differs, so that a stat that was trusted mostly still matches."""
    now = take(top)
    folders = {path for path, node in now.items() if stat.S_ISDIR(node.mode)}
    linked = {node.twin for node in (*now.values(), *image.values())}
    closed = {path for path in folders if now[path].mode & 0o700 != 0o700}
    for path in closed:
        os.chmod(path, 0o700)
    kept = set()
    for path, node in reversed(now.items()):
        wanted = image.get(path)
        if path not in folders:
            if wanted == node and not node.twin and path not in linked:
                kept.add(path)
            else:
                os.unlink(path)
        elif wanted and stat.S_ISDIR(wanted.mode):
            kept.add(path)
        else:
            remove_tree(Path(path))
    for path, node in image.items():
        if path not in kept:
            _make(path, node)
    for path, node in reversed(image.items()):
        if stat.S_ISDIR(node.mode) and (path in closed or path not in kept or node != now[path]):
            if node.data:
                os.setxattr(path, OPAQUE, node.data)
            elif OPAQUE in os.listxattr(path):
                os.removexattr(path, OPAQUE)
            _write_rights(path, node)


def _make(path, node):
    if node.twin:
        os.link(node.twin, path, follow_symlinks=False)
    elif stat.S_ISDIR(node.mode):
        os.mkdir(path)
    elif stat.S_ISLNK(node.mode):
        os.symlink(node.data, os.fsencode(path))
        _write_rights(path, node)
    elif stat.S_ISREG(node.mode):
        with open(path, "wb") as file:
            file.write(node.data)
        _write_rights(path, node)
    else:
        os.mknod(path, node.mode, 0)
