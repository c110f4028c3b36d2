"""The signed history: a hash chain of every commit, undo and redo in a workspace.

A chain cannot show that its end was cut off. So the newest entry is also named, and signed, in
a head file that lies outside the ledger, with the key.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cowtask.lazy import dataclass
from cowtask.runner.errors import DamageError
from cowtask.runner.patch import Patch, dump
from cowtask.runner.state import journal
from cowtask.runner.state.ledger import REPAIR
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.places import write_durably
from cowtask.runner.state.state import State
from cowtask.sandbox import disk
from cowtask.sandbox.tree import Tree

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_START = "0" * 64
_KEY_BYTES = 32


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """A commit, undo, redo or repair. `body` is the signed text, which holds the fields above."""

    number: int
    action: str
    task: str
    checkpoint: int | None
    time: float
    paths: tuple[str, ...]
    approved: tuple[str, ...]
    body: str
    hash: str
    signature: str


@dataclass(frozen=True, kw_only=True)
class History:
    """A workspace's history, verified. `problem` says what is wrong at entry `first_bad`."""

    entries: tuple[HistoryEntry, ...] = ()
    public_key: str | None = None
    head: Mapping[str, Any] | None = None
    verified: bool = True
    first_bad: int | None = None
    problem: str | None = None
    key_lost: bool = False
    """The key that signed it is gone, which is no sign of tampering."""


def _key_file(state: State) -> Path:
    return state.home / "keys" / "signing.key"


def _head_file(state: State) -> Path:
    return state.home / "keys" / f"{state.folder.name}.head"


def signing_key(state: State) -> "Ed25519PrivateKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    file = _key_file(state)
    if not file.exists():
        with Lock(state.home / "lock").take(), Tree(state.home) as home:
            disk.make_folders(file.parent, 0o700)
            disk.flush(home.folder(""))
            if not file.exists():
                if any(file.parent.glob("*.head")):
                    state.observer.notice(f"the signing key {file} was missing; made a new one")
                write_durably(file, Ed25519PrivateKey.generate().private_bytes_raw())
    try:
        return Ed25519PrivateKey.from_private_bytes(file.read_bytes())
    except ValueError:
        hint = f"restore it from a backup, or {REPAIR}"
        raise DamageError(f"the signing key {file} is damaged", hint=hint) from None


def key_problem(state: State) -> str | None:
    """What is wrong with the key, as far as this workspace's history shows."""
    file, head = _key_file(state), _read_head(state)
    if not file.exists():
        signed = head or state.ledger.value("SELECT 1 FROM history")
        return f"the key {file} is missing" if signed else None
    if file.stat().st_size != _KEY_BYTES:
        return f"the key {file} is damaged"
    if head is None or _is_signed_head(state, head):
        return None
    # The head's signature failed. If the entry that it names fails too, the key was replaced: one
    # edit could not spoil both.
    query = "SELECT body, signature FROM history WHERE hash = ?"
    for body, signature in state.ledger.rows(query, head["hash"]):
        if not _is_signed(state, str(body).encode(errors="replace"), signature):
            return f"the key that signed it was lost, and {file} is another"
    return None


def begin_anew(state: State, aside: Path) -> None:
    """Move the history to a file. The new one opens by saying so, so that this hides nothing."""
    rows = state.ledger.rows("SELECT * FROM history ORDER BY number")
    earlier = json.dumps({"entries": rows, "head": _read_head(state)}).encode()
    write_durably(aside, earlier)
    if (key := _key_file(state)).exists() and key.stat().st_size != _KEY_BYTES:
        disk.rename(key, aside.with_name(key.name))
    disk.discard(_head_file(state))
    with state.ledger.transaction(durable=True):
        state.ledger.run("DELETE FROM history")
        replaces = hashlib.sha256(earlier).hexdigest()
        append(state, "repair", "", {}, checkpoint=None, replaces=replaces)
    advance_head(state)


def _read_head(state: State) -> dict[str, Any] | None:
    try:
        head = json.loads(_head_file(state).read_text())
        return {name: kind(head[name]) for name, kind in _HEAD_FIELDS}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


_HEAD_FIELDS: tuple[tuple[str, type], ...] = (("number", int), ("hash", str), ("signature", str))


def _head_text(state: State, number: int, digest: str) -> bytes:
    return f"cowtask head {state.folder.name} {number} {digest}".encode()


def _is_signed(state: State, text: bytes, signature: str) -> bool:
    from cryptography.exceptions import InvalidSignature

    try:
        signing_key(state).public_key().verify(bytes.fromhex(signature), text)
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


def _is_signed_head(state: State, head: dict[str, Any] | None) -> bool:
    if head is None:
        return False
    return _is_signed(state, _head_text(state, head["number"], head["hash"]), head["signature"])


def _newest(state: State) -> tuple[int, str]:
    """Follows the head if the ledger lags it, so that a new entry cannot hide a cut."""
    rows = state.ledger.rows("SELECT number, hash FROM history ORDER BY number DESC LIMIT 1")
    head = _read_head(state) or {"number": 0, "hash": _START}
    return max([(head["number"], head["hash"]), *rows], key=lambda pair: pair[0])


def append(state: State, action: str, task: str, patch: Patch, **fields: object) -> None:
    """Add an entry, within the transaction of its commit point. `advance_head` follows."""
    number, previous = _newest(state)
    body = json.dumps(
        {
            "number": number + 1,
            "previous": previous,
            "workspace": state.folder.name,
            "time": time.time(),
            "action": action,
            "task": task,
            "changes": [[path, dump(old), dump(new)] for path, (old, new) in sorted(patch.items())],
            **fields,
        },
        separators=(",", ":"),
    )
    digest = hashlib.sha256(body.encode()).hexdigest()
    signature = signing_key(state).sign(body.encode()).hex()
    state.ledger.run("INSERT INTO history VALUES (?, ?, ?, ?)", number + 1, body, digest, signature)


def advance_head(state: State) -> None:
    (number, digest), old = _newest(state), _read_head(state)
    if number > 1 and not _is_signed_head(state, old):
        return  # A new head would vouch for whatever was cut off when the old one went.
    signature = signing_key(state).sign(_head_text(state, number, digest)).hex()
    head = {"number": number, "hash": digest, "signature": signature}
    write_durably(_head_file(state), json.dumps(head).encode())


def read(state: State) -> History:
    # The head is read first: it may lag a commit that is ending now, but must never lead.
    writing = journal.any_unfinished(state.ledger)
    head = _read_head(state)
    rows = state.ledger.rows("SELECT * FROM history ORDER BY number")
    entries = tuple(_entry(*row) for row in rows)
    if why := key_problem(state):
        problem = f"it cannot be verified, since {why}"
        return History(entries=entries, verified=False, first_bad=1, problem=problem, key_lost=True)
    if not rows and not _head_file(state).exists():
        return History()
    fault = _first_fault(state, entries, head, writing)
    return History(
        entries=entries,
        public_key=signing_key(state).public_key().public_bytes_raw().hex(),
        head=head and {"workspace": state.folder.name, **head},
        verified=fault is None,
        first_bad=fault[0] if fault else None,
        problem=fault[1] if fault else None,
    )


def _entry(number: int, body: str, digest: str, signature: str) -> HistoryEntry:
    stored: dict[str, Any] = {
        "number": number,
        "body": body,
        "hash": digest,
        "signature": signature,
    }
    try:
        fields = json.loads(body)
        return HistoryEntry(
            action=str(fields["action"]),
            task=str(fields["task"]),
            checkpoint=fields["checkpoint"],
            time=float(fields["time"]),
            paths=tuple(str(change[0]) for change in fields["changes"]),
            approved=tuple(map(str, fields.get("approved", ()))),
            **stored,
        )
    except (ValueError, LookupError, TypeError):
        blank: dict[str, Any] = {"checkpoint": None, "time": 0.0, "paths": (), "approved": ()}
        return HistoryEntry(action="unreadable", task="", **blank, **stored)


def _first_fault(
    state: State, entries: tuple[HistoryEntry, ...], head: dict[str, Any] | None, writing: bool
) -> tuple[int, str] | None:
    previous = _START
    for number, entry in enumerate(entries, 1):
        body = str(entry.body).encode(errors="replace")
        if entry.number != number:
            return number, "it was removed"
        whole = hashlib.sha256(body).hexdigest() == entry.hash
        if not whole or not _is_signed(state, body, entry.signature):
            return number, "it was changed"
        fields = json.loads(body)
        if fields["number"] != number:
            return number, f"it was removed or reordered: entry {fields['number']} is in its place"
        if (fields["previous"], fields["workspace"]) != (previous, state.folder.name):
            return number, "it belongs to another history"
        previous = entry.hash
    if head is None and writing:
        return None
    after = len(entries) + 1
    if not head or not _is_signed_head(state, head):
        return after, "it may have been cut off: the signed head is missing or was changed"
    if head["number"] >= after:
        return after, f"it was cut off: the signed head names entry {head['number']}"
    if head["number"] and entries[head["number"] - 1].hash != head["hash"]:
        return head["number"], "it is not the entry that the signed head names"
    return None
