"""The signed history, and tampering with it."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


@pytest.fixture
def lived_in(project):
    for number in (1, 2):
        project.sh(f"echo {number} > a")
        project.task().commit()
    project.task().undo()
    project.task().redo()
    return project


def tamper(project, script):
    with closing(sqlite3.connect(project.state / "ledger.db")) as db:
        db.executescript(script)


def test_a_third_party_can_verify_the_json(lived_in):
    history = lived_in.json("history")
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(history["public_key"]))
    previous = "0" * 64
    for number, entry in enumerate(history["entries"], 1):
        key.verify(bytes.fromhex(entry["signature"]), entry["body"].encode())
        body = json.loads(entry["body"])
        assert (body["number"], body["previous"]) == (number, previous)
        previous = hashlib.sha256(entry["body"].encode()).hexdigest()
    head = history["head"]
    text = f"cowtask head {head['workspace']} {len(history['entries'])} {previous}"
    key.verify(bytes.fromhex(head["signature"]), text.encode())
    assert [entry["action"] for entry in history["entries"]] == ["commit", "commit", "undo", "redo"]


@pytest.mark.parametrize(
    ("script", "number", "word"),
    [
        ("UPDATE history SET body = replace(body, 'default', 'x') WHERE number = 2", 2, "changed"),
        ("UPDATE history SET body = 'junk' WHERE number = 1", 1, "changed"),
        ("UPDATE history SET signature = 'zz' WHERE number = 3", 3, "changed"),
        ("DELETE FROM history WHERE number = 2", 2, "removed"),
        (
            "UPDATE history SET number = 9 WHERE number = 2;"
            "UPDATE history SET number = 2 WHERE number = 3;"
            "UPDATE history SET number = 3 WHERE number = 9",
            2,
            "reordered",
        ),
        ("DELETE FROM history WHERE number > 2", 3, "cut off"),
        ("DELETE FROM history", 1, "cut off"),
    ],
)
def test_the_first_bad_entry_is_named(lived_in, script, number, word):
    tamper(lived_in, script)
    error = lived_in.cli("history", code=1).stderr
    assert f"entry {number} fails" in error
    assert word in error
    assert not lived_in.workspace.check().sound


def test_a_later_entry_does_not_hide_a_cut(lived_in):
    tamper(lived_in, "DELETE FROM history WHERE number = 4")
    lived_in.task().undo()
    assert lived_in.workspace.history().first_bad == 4


def test_removing_the_head_does_not_hide_a_cut(lived_in):
    tamper(lived_in, "DELETE FROM history WHERE number = 4")
    (head,) = Path(os.environ["COWTASK_HOME"], "keys").glob("*.head")
    head.unlink()
    assert lived_in.workspace.history().first_bad == 4
    lived_in.task().undo()
    assert not lived_in.workspace.history().verified


def test_the_state_is_closed_to_other_users(lived_in):
    home = Path(os.environ["COWTASK_HOME"])
    for path in (home, home / "keys", home / "keys/signing.key", lived_in.state):
        assert path.stat().st_mode & 0o077 == 0
