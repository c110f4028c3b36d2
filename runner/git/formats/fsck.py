"""What an object from the copy must satisfy, so that the user's `git fsck` accepts it.

Dulwich checks the trees. It does not check the commits, because it accepts dates and NUL bytes
that git refuses.
"""

import hashlib
import os
import re
import stat
from urllib.parse import unquote

from dulwich.errors import ObjectFormatException
from dulwich.objects import Tree

from cowtask import lazy
from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry
from cowtask.runner.git.formats.unpack import COMMIT, TAG, TREE, TYPE_NAMES

_PERSON = rb"[^<>\n\0]* <[^<>\n\0]*> (?:0|[1-9][0-9]{0,17}) [+-][0-9]{4}\n"
_SHAPES = {
    COMMIT: re.compile(
        rb"tree [0-9a-f]{40}\n(?:parent [0-9a-f]{40}\n)*author %scommitter %s" % (_PERSON, _PERSON)
        + rb"(?:[^\n\0]+\n|(?!))*+(?:\n[^\0]*)?"
    ),
    TAG: re.compile(
        rb"object [0-9a-f]{40}\ntype (?:commit|tag)\ntag [^\n\0]+\n(?:tagger %s)?" % _PERSON
        + rb"(?:\n[^\0]*)?"
    ),
}
_FILE_MODES = (0o100644, 0o100755, 0o100664, stat.S_IFLNK, GITLINK)
# macOS passes over these characters in a name, and Windows over what follows the name proper.
_UNSEEN = lazy.pattern("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = lazy.pattern(r"(?is)(?:.*\\)?(?:\.git|git~1)[. ]*(?:[:\\].*)?")
_DOT_GITMODULES = lazy.pattern(
    r"(?is)(?:.*\\)?(?:\.gitmodules|gitmod~[1-4]|gi7eba~[1-9])[. ]*(?::.*)?"
)
_LONGEST_ATTRIBUTE_LINE = 2047


def object_id(kind: int, data: bytes) -> str:
    digest = hashlib.sha1(b"%s %d\0" % (TYPE_NAMES[kind], len(data)))
    digest.update(data)
    return digest.hexdigest()


def check_object(oid: str, kind: int, data: bytes) -> None:
    if object_id(kind, data) != oid:
        raise Unreadable(f"object {oid[:12]} does not match its name")
    if not (
        _sound_tree(data) if kind == TREE else kind not in _SHAPES or _SHAPES[kind].fullmatch(data)
    ):
        raise Unreadable(f"{TYPE_NAMES[kind].decode()} {oid[:12]} is malformed")


def reaches_git(path: str) -> bool:
    """Whether some filesystem takes a part of this path for `.git`."""
    return any(map(_DOT_GIT.fullmatch, _UNSEEN.sub("", path).split("/")))


def check_entry(path: str, item: GitEntry) -> None:
    """Refuse an entry of a tree or of the index that git could not safely check out."""
    names = _UNSEEN.sub("", path).split("/")
    if reaches_git(path) or any(name in ("", ".", "..") for name in names):
        raise Unreadable(f"git does not allow the path {path}")
    special = _DOT_GITMODULES.fullmatch(names[-1]) and not stat.S_ISREG(item.mode)
    if special or item.mode not in (*_FILE_MODES, stat.S_IFDIR) or not item.oid.strip("0"):
        raise Unreadable(f"git does not allow the entry at {path}")


def check_content(path: str, data: bytes) -> None:
    """Git itself reads some tracked files, and holds them to rules."""
    name = _UNSEEN.sub("", path).rpartition("/")[2]
    if _DOT_GITMODULES.fullmatch(name):
        if not all(_sound_module(*setting) for setting in config.parse(os.fsdecode(data))):
            raise Unreadable(f"{path} holds a setting that git refuses")
    elif name.lower() == ".gitattributes" and (
        max(map(len, data.split(b"\n"))) > _LONGEST_ATTRIBUTE_LINE
    ):
        raise Unreadable(f"{path} has a line that is too long for git")


def _sound_tree(data: bytes) -> bool:
    try:
        tree = Tree.from_raw_string(TREE, data)
        tree.check()
    except (ObjectFormatException, ValueError):
        return False
    # Written out again, a tree with a name twice, or with a padded mode, comes out different.
    again = Tree()
    for name, mode, oid in tree.items() if isinstance(tree, Tree) else ():
        again.add(name, mode, oid)
    return again.as_raw_string() == data


def _sound_module(key: str, value: str) -> bool:
    section, module, name = config.split(key)
    if section != "submodule" or module is None:
        return True
    if not module or ".." in re.split(r"[/\\]", module):
        return False
    if name == "url" and ("\n" in unquote(value) or re.match(r"(?:\.\.?/)*\.\./[:/]", value)):
        return False
    return not value.startswith({"url": "-", "path": "-", "update": "!"}.get(name, "\0"))
