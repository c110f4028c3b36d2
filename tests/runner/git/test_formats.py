"""The config and index readers, held against the git program."""

import os

import pytest

from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, item, read_index, updated
from cowtask.runner.git.formats.tracked import Tracked

CONFIG = r"""
# comment
[Core] bare
  Name = two  words   # trailing
  quoted = " kept ;# " tail\n\"\\
  long = first \
second
  empty =
[remote "Odd \"name\".x"]
  url = a
  url = b
[old.Style]
  key=1
"""
INDEXES = [
    "true",
    "git update-index --index-version 4",
    "git update-index --skip-worktree b",
    "git update-index --split-index; git config splitIndex.maxPercentChange 100; "
    "git rm -q many/7*; echo x > many/5; echo x > new; git add many new",
]


def test_config_reads_and_writes_as_git_does(plain):
    def listed(text):
        (plain.workspace / "f").write_text(text)
        rows = plain.user("git config -z --list -f f").split("\0")[:-1]
        return [tuple(row.split("\n", 1)) if "\n" in row else (row, "true") for row in rows]

    settings = list(config.parse(CONFIG))
    assert settings == listed(CONFIG) == listed(config.render(settings))


@pytest.mark.parametrize("text", ["key = 1", "[a\nb = 1", '[a]\nb = "open', "[a]\nb = \\q", "\0"])
def test_broken_config_is_refused(text):
    with pytest.raises(Unreadable, match="does not parse"):
        list(config.parse(text))


@pytest.mark.parametrize("setup", INDEXES)
def test_the_index_reads_and_writes_as_git_does(repo, setup):
    def listed():
        rows = [row.split(maxsplit=3) for row in repo.user("git ls-files -sz").split("\0")[:-1]]
        return {os.fsencode(path): GitEntry(int(mode, 8), oid) for mode, oid, _, path in rows}

    repo.user("mkdir many; (cd many; touch $(seq 200)); git add .; git commit -qm many; " + setup)
    index = read_index(DiskFolder(repo.workspace / ".git"))
    before, flags = listed(), repo.user("git ls-files -t b")
    assert {name: item(staged) for name, staged in index.staged().items()} == before
    changes = {"a": None, "d.x": before[b"a"], "b": before[b"a"]}
    (repo.workspace / ".git/index").write_bytes(updated(index, changes, 0))
    old = before.pop(b"a")
    assert listed() == before | {b"d.x": old, b"b": old}
    assert repo.user("git ls-files -t b") == flags
    repo.assert_sound()


@pytest.mark.parametrize("setup", [*INDEXES, "rm -rf .git; git init -q --object-format=sha256"])
def test_tracked_knows_files_and_their_folders(repo, setup):
    repo.user("mkdir many; touch many/7 many/5 \"$(printf 'caf\\351')\" d.x d-y; git add .")
    repo.user(f"git commit -qm more; {setup}; git add d d.x d-y caf*")
    tracked = Tracked(repo.workspace / ".git/index")
    for _ in range(3):
        assert all(map(tracked.holds, ["d", "d/c", "d.x", "caf\udce9"]))
        assert not any(map(tracked.holds, ["c", "d.", "zzz"]))
        assert not any(map(tracked.holds, ["ca", "d/c/e"]))


@pytest.mark.parametrize(
    "damage",
    [
        "rm .git/index",
        "rm .git/index; mkfifo .git/index",
        "mv .git/index .git/real; ln -s real .git/index",
        "mv .git real; ln -s real .git",
        "truncate -s 90 .git/index",
        "truncate -s 100G .git/index",
    ],
)
def test_an_unreadable_index_tracks_nothing(repo, damage):
    repo.user(damage)
    assert not Tracked(repo.workspace / ".git/index").holds("a")
