"""The store tells a large file by comparing it with blobs, which must not outlast their damage."""

import hashlib
from contextlib import closing

from cowtask.runner.state import store
from cowtask.runner.state.cache import Cache

SIZE = 2 * store.LARGE
OLD, NEW = b"o" * SIZE, bytes(SIZE)


def test_a_damaged_large_blob_is_not_taken_for_the_file_that_it_now_equals(project):
    project.sh(f"head -c {SIZE} /dev/zero > new.bin")
    project.write({"mine.bin": OLD}).settle()
    (project.state / "blobs" / hashlib.sha256(NEW).hexdigest()).write_bytes(OLD)
    with (
        closing(Cache(project.state)) as cache,
        closing(store.Store(project.state, cache)) as blobs,
        open(project.root / "mine.bin", "rb") as file,
    ):
        assert blobs.put_file(file.fileno()) == (hashlib.sha256(OLD).hexdigest(), SIZE)
