"""What a disk may hold after a power cut, worked out from one run of an action.

The disk is as unkind as POSIX and SQLite allow:

- A file's contents, mode and rights are safe once it is flushed; its name, once its folder is.
- A rename is all or nothing, and is safe only once both of its folders are flushed.
- Any of the unsafe changes may be lost. Only those to one name keep their order, and a folder
  is not removed before it was emptied.
- The ledger keeps its transactions in order, up to the last flushed one at least.

Changes are found by comparing the folder before each call, so those that go around the seam
are seen too. That needs a filesystem that does not reuse inode numbers, as tmpfs.
"""

import os
import random
import re
import sqlite3
import stat
from contextlib import closing, contextmanager
from typing import NamedTuple

from support.faults import FLUSHES, intercepted
from support.faults_image import Node, can_have_twins, entries, read_node


class Effect(NamedTuple):
    """One change that reaches the disk whole or not at all."""

    names: dict
    """By (folder's inode, name), the inode that stands there now, or None."""
    nodes: dict
    after: frozenset = frozenset()
    """The effects without which it cannot have reached the disk."""


class Moment(NamedTuple):
    """Just before a flush, when more is unsafe than at any time since the last one."""

    effects: int
    unsafe: frozenset
    ledgers: tuple
    returned: bool = False


class Recording:
    def __init__(self, top, ledger):
        self.moments = []
        self._top, self._ledger_file = str(top), str(ledger)
        self._effects, self._unsafe, self._waiting = [], set(), {}
        self._names, self._nodes, self._born = {}, {}, {}
        self._ledgers, self._durable = [], False

    @contextmanager
    def watching(self):
        with closing(sqlite3.connect(self._ledger_file)) as self._db:
            self._look()
            self._make_safe(set(self._unsafe))
            with intercepted(self._before):
                yield self
            self._look()
            self._note(returned=True)

    def _before(self, name, arguments):
        self._look()
        if name == "commit":
            # What SQLite was told counts, not what the caller meant. 2 is FULL.
            self._durable = arguments[0].value("PRAGMA synchronous") >= 2
        if name in FLUSHES or self._durable:
            self._note()
        if name == "flush_filesystem":
            self._make_safe(set(self._unsafe))
        elif name == "flush":
            for number in self._unsafe:
                self._waiting[number].discard(os.fstat(arguments[0]).st_ino)
            self._make_safe({number for number in self._unsafe if not self._waiting[number]})

    def _note(self, returned=False):
        unsafe = frozenset(self._unsafe)
        self.moments.append(Moment(len(self._effects), unsafe, tuple(self._ledgers), returned))

    def _make_safe(self, numbers):
        self._unsafe -= self._with_causes(numbers)

    def _with_causes(self, numbers):
        return set(numbers).union(*(self._effects[number].after for number in numbers))

    def _look(self):
        ledger = self._db.serialize()
        if ledger not in self._ledgers[-1:]:
            self._ledgers = [ledger] if self._durable else [*self._ledgers, ledger]
        self._durable = False
        names, inodes = {}, {self._top: os.stat(self._top).st_ino}
        for path, found in entries(self._top):
            folder, _, name = path.rpartition("/")
            # Git's locks count, and so do the drafts that are named like them.
            is_flock = name.endswith(".lock") and not re.search(r"/\.git/|\.cowtask\.lock$", path)
            if not name.startswith(("ledger.db", "cache-")) and not is_flock:
                names[inodes[folder], name] = inodes[path] = found.st_ino
                self._look_at_node(path, found)
        changed = {
            key: names.get(key) for key in self._names | names
            if names.get(key) != self._names.get(key)
        }  # fmt: skip
        while changed:
            self._add_renaming(changed)
        self._names = names

    def _look_at_node(self, path, found):
        inode, node = found.st_ino, read_node(path, found)
        if inode not in self._nodes:
            empty = node._replace(data=b"") if stat.S_ISREG(node.mode) else node
            self._nodes[inode] = self._born[inode] = empty
        if node != self._nodes[inode]:
            self._nodes[inode] = node
            earlier = [n for n in self._unsafe if inode in self._effects[n].nodes]
            self._add(Effect({}, {inode: node}), earlier, {inode})

    def _add_renaming(self, changed):
        """Take the names between which the same inodes went."""
        first = next(iter(changed))
        inodes = {changed[first], self._names.get(first)} - {None}
        keys = [key for key in changed if {changed[key], self._names.get(key)} & inodes]
        names = {key: changed.pop(key) for key in keys}
        gone = inodes - set(names.values())
        earlier = [
            number
            for number in self._unsafe
            if any(key in names or key[0] in gone for key in self._effects[number].names)
        ]
        self._add(Effect(names, {}), earlier, {folder for folder, _ in names})

    def _add(self, effect, earlier, flushes):
        number = len(self._effects)
        self._effects.append(effect._replace(after=frozenset(self._with_causes(earlier))))
        self._unsafe.add(number)
        self._waiting[number] = flushes

    def extremes(self, moment):
        """The disks on which each sort of write is wholly kept or wholly lost."""
        contents = {number for number in moment.unsafe if self._effects[number].nodes}
        for lost in (moment.unsafe, contents, set(), moment.unsafe - contents):
            for ledger in moment.ledgers[::-1]:
                yield self._image(moment, lost, ledger)

    def mixtures(self, moment):
        """The disks that lose one write, those that keep one, and some that lose half."""
        chance, unsafe = random.Random(moment.effects), sorted(moment.unsafe)
        for number in unsafe:
            half = {each for each in unsafe if chance.random() < 0.5}
            for lost in ({number}, moment.unsafe - self._with_causes({number}), half):
                yield self._image(moment, lost, chance.choice(moment.ledgers))

    def _image(self, moment, lost, ledger):
        names, nodes, folders = {}, dict(self._born), {}
        for number, effect in enumerate(self._effects[: moment.effects]):
            if number not in lost and effect.after.isdisjoint(lost):
                names |= effect.names
                nodes |= effect.nodes
        for (folder, name), inode in sorted(names.items()):
            if inode:
                folders.setdefault(folder, []).append((name, inode))
        image, first = {}, {}

        def fill(path, folder):
            for name, inode in folders.get(folder, ()):
                below = f"{path}/{name}"
                image[below] = nodes[inode]
                if can_have_twins(nodes[inode]) and first.setdefault(inode, below) != below:
                    image[below] = nodes[inode]._replace(twin=first[inode])
                fill(below, inode)

        fill(self._top, os.stat(self._top).st_ino)
        return image | {self._ledger_file: Node(stat.S_IFREG | 0o644, ledger)}
