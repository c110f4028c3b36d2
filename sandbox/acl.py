"""POSIX ACLs, in the form in which Linux keeps them as attributes.

With an ACL, the group bits of a mode are its mask: the most that the group and any named user or
group may do. The same mode without the ACL gives all of that to the group.
"""

import struct
from collections.abc import Iterable

from cowtask.lazy import NamedTuple

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
OWNER, NAMED_USER, GROUP, NAMED_GROUP, MASK, OTHER = 1, 2, 4, 8, 16, 32

_VERSION = struct.pack("<I", 2)
_RULE = struct.Struct("<HHI")


class Rule(NamedTuple):
    kind: int
    bits: int
    id: int = 0xFFFFFFFF


def rules(acl: bytes) -> list[Rule]:
    return list(map(Rule._make, _RULE.iter_unpack(acl[len(_VERSION) :])))


def pack(given: Iterable[Rule]) -> bytes:
    ordered = sorted(given, key=lambda rule: (rule.kind, rule.id))
    return _VERSION + b"".join(_RULE.pack(*rule) for rule in ordered)


def bits(acl: bytes, kind: int) -> int | None:
    return next((rule.bits for rule in rules(acl) if rule.kind == kind), None)


def named(acl: bytes) -> list[Rule]:
    return [rule for rule in rules(acl) if rule.kind in (NAMED_USER, NAMED_GROUP)]


def mode_of(acl: bytes) -> int:
    mask = bits(acl, MASK)
    group = bits(acl, GROUP) if mask is None else mask
    return (bits(acl, OWNER) or 0) << 6 | (group or 0) << 3 | (bits(acl, OTHER) or 0)


def with_mode(acl: bytes, mode: int) -> bytes:
    """The ACL as a chmod to this mode leaves it."""
    new = {OWNER: mode >> 6 & 7, MASK: mode >> 3 & 7, OTHER: mode & 7}
    return pack(rule._replace(bits=new.get(rule.kind, rule.bits)) for rule in rules(acl))


def mode_without(acl: bytes, mode: int) -> int:
    """The mode under which the group may do no more than this ACL let it."""
    return mode & ~0o070 | mode & (bits(acl, GROUP) or 0) << 3


def naming_group(acl: bytes | None, mode: int, group: int) -> bytes:
    """For a file that must leave its group: that group keeps its access, and no other gains."""
    old = rules(acl) if acl else [Rule(kind, 7) for kind in (OWNER, GROUP, MASK, OTHER)]
    had = next(rule.bits for rule in old if rule.kind == GROUP)
    new = {(rule.kind, rule.id): rule for rule in old}
    new.setdefault((NAMED_GROUP, group), Rule(NAMED_GROUP, had & mode >> 3, group))
    return pack(r._replace(bits=had & mode & 7) if r.kind == GROUP else r for r in new.values())
