import random

import pygit2
import pytest

from cowtask.semantic import hunks, merge

BEFORE = b"import os\n" + b"\n" * 8 + b"class Cart:\n    def total(self):\n        return 1\n"


def edited(lines, chance):
    result = []
    for line in lines:
        roll = chance.random()
        result += [] if roll < 0.04 else [line] if roll < 0.94 else [line, b"new %f\n" % roll]
    return b"".join(result)[: chance.choice([None, None, -1])]


@pytest.fixture
def repository(tmp_path):
    return pygit2.init_repository(tmp_path)


def test_the_header_names_the_changed_symbol():
    first, second = hunks("a.py", BEFORE, BEFORE.replace(b"os", b"re").replace(b"1\n", b"2"))
    assert (first.number, first.symbol, second.number) == (1, "", 2)
    assert second.patch() == (
        b"@@ -9,4 +9,4 @@ Cart.total\n \n class Cart:\n     def total(self):\n"
        b"-        return 1\n+        return 2\n\\ No newline at end of file\n"
    )


def test_a_comma_does_not_name_the_hunk():
    (hunk,) = hunks("a.json", b'{\n"a": 1\n}\n', b'{\n"a": 1,\n"b": 2\n}\n')
    assert hunk.symbol == "b"


def test_whole_files():
    assert hunks("a", None, b"x\r\n")[0].patch() == b"@@ -0,0 +1,1 @@\n+x\r\n"
    assert hunks("a", b"x\n", None)[0].patch() == b"@@ -1,1 +0,0 @@\n-x\n"
    assert hunks("a", b"\0", b"x") == hunks("a", b"x", b"x") == ()


def test_libgit2_applies_the_patch(repository, tmp_path):
    chance = random.Random(1)
    lines = [b"line %d\n" % number for number in range(60)]
    for _ in range(50):
        before, after = edited(lines, chance), edited(lines, chance)
        (tmp_path / "a").write_bytes(before)
        patch = b"".join(hunk.patch() for hunk in hunks("a", before, after))
        repository.apply(pygit2.Diff.parse_diff(b"diff --git a/a b/a\n--- a/a\n+++ b/a\n" + patch))
        assert (tmp_path / "a").read_bytes() == after


def test_the_line_merge_agrees_with_libgit2(repository):
    chance = random.Random(2)
    outcomes = set()
    for _ in range(300):
        lines = [b"line %d\n" % chance.randrange(12) for _ in range(20)]
        versions = [b"".join(lines), edited(lines, chance), edited(lines, chance)]
        entries = (
            pygit2.IndexEntry("a", repository.create_blob(data), pygit2.enums.FileMode.BLOB)
            for data in versions
        )
        expected = repository.merge_file_from_index(*entries)
        outcomes.add(expected.automergeable)
        content = expected.contents.encode() if expected.automergeable else None
        assert merge("a", *versions).content == content
    assert outcomes == {True, False}
