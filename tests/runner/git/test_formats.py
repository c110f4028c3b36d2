"""The readers of config, globs and the index, held against the git program."""

import itertools
import os

import pytest

from cowtask.runner.git.formats import config, wildmatch
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, SortedIndex, Tracked, item, read_index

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


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff[a]\r\nb\r\nc = x\\\r\n y\r\r\n",
        '[a][b]c = "x\\\n y" # comment\\\nd = 1\n[a]\ne\n[b]\nc = last\\',
    ],
)
def test_config_reads_and_writes_as_git_does(plain, text):
    def listed(text):
        (plain.workspace / "f").write_text(text)
        rows = plain.user("git config -z --list -f f").split("\0")[:-1]
        return [tuple(row.split("\n", 1)) if "\n" in row else (row, "true") for row in rows]

    settings = list(config.parse(text))
    assert settings == listed(text) == listed(config.render(settings))


@pytest.mark.parametrize("text", ["key = 1", "[a\nb = 1", '[a]\nb = "open', "[a]\nb = \\q", "\0"])
def test_broken_config_is_refused(text):
    with pytest.raises(Unreadable, match="does not parse"):
        list(config.parse(text))


@pytest.mark.parametrize("any_case", [False, True])
def test_globs_match_as_in_git(plain, any_case):
    pieces = ["a", "B", "/", "*", "**", "***", "?", "\\a", "\\B", "\\/", "[", "[ab]", "[!a]", "[B]"]
    pieces += ["[A-C]", "[!B]", "[]a]", "[c-a]", "[[:upper:]]", "[[:none:]]", "[Ba-a]", "[B-]"]
    patterns = ["".join(parts) for parts in itertools.product(pieces, repeat=3)]
    plain.user("git init -q a/B; printf '[is]\\nmatched' > a/B/.git/more")
    top, kind = f"{plain.workspace}/", "gitdir/i" if any_case else "gitdir"
    settings = []
    for pattern in patterns:
        settings += [("a.pattern", pattern), (f"includeif.{kind}:{top}{pattern}/.git.path", "more")]
    (plain.workspace / "a/B/.git/config").write_text(config.render(settings))
    answers = plain.user("git -C a/B config --list").split("a.pattern=")[1:]
    assert [p for p, answer in zip(patterns, answers, strict=True) if "is.matched" in answer] == [
        pattern
        for pattern in patterns
        if wildmatch.matches(f"/{pattern}/.git".encode(), b"/a/B/.git", any_case=any_case)
    ]


@pytest.mark.parametrize("written", [0, 2**32], ids=["all young", "none young"])
@pytest.mark.parametrize("setup", INDEXES)
def test_the_index_reads_and_writes_as_git_does(repo, setup, written):
    def listed():
        rows = [row.split(maxsplit=3) for row in repo.user("git ls-files -sz").split("\0")[:-1]]
        return {os.fsencode(path): GitEntry(int(mode, 8), oid) for mode, oid, _, path in rows}

    repo.user("mkdir many; (cd many; touch $(seq 200)); git add .; git commit -qm many; " + setup)
    index = read_index(DiskFolder(repo.workspace / ".git"))
    before, flags = listed(), repo.user("git ls-files -t b")
    assert {name: item(staged) for name, staged in index.staged().items()} == before
    quick = SortedIndex.read(DiskFolder(repo.workspace / ".git"))
    assert {name: quick.entry(name) for name in before} == before
    assert (quick.staged(), quick.skipped()) == (index.staged(), index.skipped())
    assert list(quick.names_from(b"many/")) == [n for n in before if n.startswith(b"many/")]
    changes = {"a": None, "d.x": before[b"a"], "b": before[b"a"]}
    (repo.workspace / ".git/index").write_bytes(quick.updated(changes, written))
    old = before.pop(b"a")
    assert listed() == before | {b"d.x": old, b"b": old}
    assert repo.user("git ls-files -t b") == flags
    repo.assert_sound()


@pytest.mark.parametrize("flag", ["true", "git update-index --skip-worktree n*", "git add -N o*"])
def test_the_usual_index_is_split_without_parsing_each_entry(repo, monkeypatch, flag):
    names = " ".join(letter * length for letter in "no" for length in range(1, 110))
    repo.user(f"touch {names}; git add n*; git write-tree; {flag}")
    folder = DiskFolder(repo.workspace / ".git")
    index = read_index(folder)
    monkeypatch.setattr("cowtask.runner.git.formats.index.parse_index", None)
    quick = SortedIndex.read(folder)
    assert list(quick.rows()) == [name for name, _ in index.rows]
    assert (quick.staged(), quick.skipped()) == (index.staged(), index.skipped())


def test_only_the_trees_that_git_still_vouches_for_are_known(repo):
    repo.user("mkdir -p p/q p/r p.x; touch p/q/f p/r/f p.x/f p0; git add .; git commit -qm more")
    trees = {f"{p}/".encode(): repo.user(f"git rev-parse HEAD:{p}") for p in ("d", "p/r", "p.x")}
    repo.user("echo new > p/q/f; git add p/q/f")
    index = SortedIndex.read(DiskFolder(repo.workspace / ".git"))
    assert index.known_trees() == {folder: bytes.fromhex(oid) for folder, oid in trees.items()}
    assert set(index.rows()) - set(index.without([b"p/"]).rows()) == {b"p/q/f", b"p/r/f"}
    assert not index.without([b""]).rows()


@pytest.mark.parametrize("setup", [*INDEXES, "rm -rf .git; git init -q --object-format=sha256"])
def test_tracked_knows_files_and_their_folders(repo, setup, monkeypatch):
    monkeypatch.setattr("cowtask.runner.git.formats.index._LOOKUPS", 12)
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
