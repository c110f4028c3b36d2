"""What a command may cost, in counts that do not depend on the machine."""

import hashlib
from collections import Counter

import pytest

from cowtask.runner import ConflictError
from cowtask.runner.state import store
from cowtask.sandbox import disk

SIZE = 2 << 20
OLD, NEW = b"o" * SIZE, b"n" * SIZE
WRITE_NEW = f"head -c {SIZE} /dev/zero | tr '\\0' n >"


@pytest.fixture
def hashed(monkeypatch):
    """How often each large content was hashed. These are too large to be labelled."""
    counts, real = Counter(), store.measure

    def measure(fd):
        digest, size = real(fd)
        counts[digest] += size >= SIZE
        return digest, size

    monkeypatch.setattr(store, "READ_LIMIT", SIZE - 1)
    for module in ("state.store", "apply.targets"):
        monkeypatch.setattr(f"cowtask.runner.{module}.measure", measure)
    return counts


@pytest.mark.parametrize("path", ["old.bin", "new.bin"])
def test_a_large_file_is_hashed_twice_in_a_run_and_a_commit(project, hashed, path):
    project.write({"old.bin": OLD}).sh(WRITE_NEW + path)
    project.task().status()
    project.task().commit()
    assert (project.root / path).read_bytes() == NEW
    versions = [NEW, OLD] if path == "old.bin" else [NEW]
    assert +hashed == {hashlib.sha256(data).hexdigest(): 2 for data in versions}


def test_a_large_file_that_differs_in_its_last_byte_is_not_recognised(project):
    project.write({"old.bin": OLD}).sh(WRITE_NEW + "old.bin")
    project.write({"old.bin": OLD[:-1] + b"x"})
    with pytest.raises(ConflictError):
        project.task().commit()
    assert (project.root / "old.bin").read_bytes() == OLD[:-1] + b"x"


def test_an_edit_of_a_large_file_during_the_commit_is_kept(project, monkeypatch):
    project.write({"old.bin": OLD}).sh(WRITE_NEW + "old.bin")
    exchange, edits = disk.exchange, [OLD[:-1] + b"x"]

    def edit_first(spare, target):
        if edits:
            project.write({"old.bin": edits.pop()})
        exchange(spare, target)

    monkeypatch.setattr(disk, "exchange", edit_first)
    with pytest.raises(ConflictError, match="just while"):
        project.task().commit()
    assert (project.root / "old.bin").read_bytes() == OLD[:-1] + b"x"


def test_a_damaged_large_blob_is_saved_again_by_the_commit(project):
    project.sh(WRITE_NEW + "new.bin")
    (project.state / "blobs" / hashlib.sha256(NEW).hexdigest()).write_bytes(OLD)
    project.task().commit()
    assert (project.root / "new.bin").read_bytes() == NEW
