"""How a copy remembers the access rights of the workspace.

A copy cannot have those rights itself. Other users and groups have no ids in a sandbox, so an
overlay would refuse to change such a file, and `cp -p` and `sed -i` would fail on its ACL. So a
path with more than a mode gets three things, which follow it through a command as its rights would:

- its own `user.*` attributes;
- in place of each ACL, a stand-in that names only the user, and so has the same effect on modes;
- an attribute that names its origin: the path whose rights it has.

A command can forge these. That gets it the rights of another path, as `cp -a` would.
"""

import errno
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.sandbox import acl, disk, rights
from cowtask.sandbox.paths import ancestors
from cowtask.sandbox.rights import AS_MADE, Rights
from cowtask.sandbox.tree import Tree, View

_ORIGIN = "user.cowtask.origin"
_OVERLAYS = "user.overlay."

Attributes = Mapping[str, bytes]


class Origin(NamedTuple):
    rights: str
    """The digest of the rights that the path had in the workspace."""
    attributes: str
    """The digest of the other attributes that it was given in the copy."""
    path: str


def digest(real: Rights) -> str:
    text = rights.dump(real._replace(mode=real.mode & 0o7000))
    return hashlib.sha256(str(text).encode()).hexdigest()[:12]


def _digest_of(attributes: Attributes) -> str:
    others = {name: value for name, value in attributes.items() if name != _ORIGIN}
    return digest(Rights(0, 0, others, 0))


def is_plain(real: Rights) -> bool:
    return not real.attributes and real.mode <= 0o777 and real[:2] == rights.our_ids()


def own(attributes: Attributes) -> dict[str, bytes]:
    """The attributes without overlayfs's own, which it would obey if a layer had them."""
    return {name: value for name, value in attributes.items() if not name.startswith(_OVERLAYS)}


def attributes_at(target: int | disk.Place) -> dict[str, bytes]:
    return rights.attributes_of(target, without=(_OVERLAYS,))


def attributes_in(view: View, path: str) -> dict[str, bytes]:
    try:
        found = view.find(path)
        return attributes_at(found.tree.place(path)) if found else {}
    except (PermissionError, FileNotFoundError, NotADirectoryError):
        return {}  # A running command has closed or removed its folder.


def new_mode(copy: View, path: str, usual: int, asked: int) -> int:
    """The mode of a new path: a default ACL decides in place of the umask."""
    folder = next((above for above in ancestors(path) if copy.find(above)), "")
    default = attributes_in(copy, folder).get(acl.DEFAULT)
    return asked & acl.mode_of(default) if default else usual


def _signs(name: str) -> list[acl.Rule]:
    """The rules that mark a stand-in ACL. They grant nothing.

    A default ACL gets a second one, so that an inherited ACL can be told from a copied one.
    """
    user = acl.Rule(acl.NAMED_USER, 0, rights.our_ids()[0])
    return (
        [user, acl.Rule(acl.NAMED_GROUP, 0, rights.our_ids()[1])] if name == acl.DEFAULT else [user]
    )


def _stand_in(name: str, real: bytes) -> bytes:
    kept = [rule for rule in acl.rules(real) if rule.kind in (acl.OWNER, acl.GROUP, acl.OTHER)]
    return acl.pack([*kept, acl.Rule(acl.MASK, acl.mode_of(real) >> 3 & 7), *_signs(name)])


def for_copy(real: Rights, path: str) -> dict[str, bytes]:
    """The attributes that stand for the rights of a path of the workspace."""
    if is_plain(real):
        return {}
    given = {
        name: _stand_in(name, value) if name in (acl.ACCESS, acl.DEFAULT) else value
        for name, value in own(real.attributes).items()
    }
    return _with_origin(given, digest(real), path)


def _with_origin(given: Attributes, real: str, path: str) -> dict[str, bytes]:
    return {**given, _ORIGIN: os.fsencode(f"{real}:{_digest_of(given)}:{path}")}


def put(fd: int, attributes: Attributes, mode: int, now: Rights | None = None) -> None:
    """Set the attributes and the mode of a path in a copy, whose disk may hold fewer of them."""
    choices = [attributes]
    if found := origin(attributes):
        acls = {name: value for name, value in attributes.items() if not name.startswith("user.")}
        choices += [_with_origin(given, found.rights, found.path) for given in (acls, {})] + [acls]
    for choice in (*choices, {}):
        try:
            now = now or rights.of_open(fd)
            if not rights.give(fd, Rights(AS_MADE, AS_MADE, choice, mode), mode, now):
                return
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.ERANGE) or not choice:
                raise
        now = None


def origin(attributes: Attributes) -> Origin | None:
    fields = os.fsdecode(attributes.get(_ORIGIN, b"")).split(":", 2)
    if len(fields) < 3 or "\0" in fields[2]:
        return None
    names = fields[2].split("/") if fields[2] else []
    sound = all(name.lower() not in ("", ".", "..", ".git") for name in names)
    return Origin(*fields) if sound and all(len(os.fsencode(n)) < 256 for n in names) else None


def brought_acl(attributes: Attributes) -> bool:
    """Whether it has the ACL of a path of the workspace. `sed -i` copies that, and no origin."""
    return acl.named(attributes.get(acl.ACCESS, b"")) == _signs(acl.ACCESS)


def inherited_acl(attributes: Attributes) -> bool:
    """Whether it was made under a default ACL of the workspace."""
    return acl.named(attributes.get(acl.ACCESS, b"")) == _signs(acl.DEFAULT)


def altered(attributes: Attributes) -> bool:
    """Whether a command has set or removed an ACL or an attribute."""
    attributes = own(attributes)
    if found := origin(attributes):
        return found.attributes != _digest_of(attributes)
    stand_ins = (_signs(acl.ACCESS), _signs(acl.DEFAULT))
    return any(
        name.startswith("user.") or acl.named(value) not in stand_ins
        for name, value in attributes.items()
    )


def give_to_top(workspace: Path, top: Path) -> None:
    """Let the top of a copy stand for the workspace's, whose default ACL new files inherit."""
    with Tree(workspace) as tree:
        _put_on_top(top, for_copy(rights.of_open(tree.folder("")), ""))


def copy_top(other: Tree, top: Path) -> None:
    _put_on_top(top, attributes_at(other.folder("")))


def _put_on_top(top: Path, attributes: Attributes) -> None:
    with Tree(top) as tree:
        now = rights.of_open(tree.folder(""))
        put(tree.folder(""), attributes, now.mode & 0o777, now)


def top_mark(workspace: Path) -> int:
    with Tree(workspace) as tree:
        return folder_mark(tree.place(""), os.fstat(tree.folder("")))


def folder_mark(place: disk.Place, status: os.stat_result) -> int:
    """A number that changes with a folder's rights, which the rest of its stat does not tell."""
    if rights.are_plain(place, status):
        return 0
    real = rights.of(place, status)
    return 0 if is_plain(real) else int(digest(real), 16)
