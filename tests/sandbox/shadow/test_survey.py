"""The stat walk that finds what changed since an index."""

import os
import shutil
import sys
import time

import pytest

from cowtask.sandbox.shadow import index, search
from cowtask.sandbox.system import native, stats
from cowtask.sandbox.tree import TICK_NS, Stat, Tree


def keep_all(path, stat, known):
    return False


@pytest.fixture
def indexed(tmp_path):
    for number in range(12):
        (tmp_path / f"d{number}/é").mkdir(parents=True)
        (tmp_path / f"d{number}/é/file").write_text("old")
    time.sleep(2 * TICK_NS / 1e9)
    return index.survey(tmp_path, {}, keep_all, trusted=True).rows


@pytest.mark.parametrize("processes", [1, 3])
def test_every_kind_of_change_is_found(tmp_path, indexed, processes, monkeypatch):
    monkeypatch.setattr(index, "_BATCH", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: processes)
    assert index.survey(tmp_path, indexed, keep_all, trusted=True).changed == {}
    times = (tmp_path / "d0/é/file").stat()
    (tmp_path / "d0/é/file").write_text("new")
    os.utime(tmp_path / "d0/é/file", ns=(times.st_atime_ns, times.st_mtime_ns))
    (tmp_path / "d1/é").chmod(0o700)
    shutil.rmtree(tmp_path / "d2")
    (tmp_path / "d3").rename(tmp_path / "moved")
    (tmp_path / "d3").symlink_to("moved")
    os.utime(tmp_path / "d4/é/file", ns=(0, -1))
    changed = index.survey(tmp_path, indexed, keep_all, trusted=True).changed
    moved = {"moved", "moved/é", "moved/é/file"}
    assert set(changed) == {"d0/é/file", "d1/é", "d2", "d3", "d4/é/file", *moved}
    assert changed["d2"] is None


def test_a_first_walk_and_search_find_the_same_on_several_cores(tmp_path, indexed, monkeypatch):
    def both():
        with Tree(tmp_path) as tree:
            found = search.search(tree, [""], {}, lambda _, entries: [e.name for e in entries])
        return found, index.survey(tmp_path, {}, lambda path, *_: path == "d3", trusted=True)

    alone, forks, fork = both(), [], os.fork
    for module, name in ((index, "_BATCH"), (index, "_MANY"), (search, "_BATCH")):
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    assert both() == alone
    assert len(forks) == 8
    assert alone[0]["d5/é"][2] == ("file",)
    assert "d5/é/file" in alone[1].changed


def test_a_stat_as_young_as_the_index_is_not_trusted(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("x")
    monkeypatch.setattr(time, "time_ns", lambda: (tmp_path / "file").stat().st_ctime_ns)
    known = index.survey(tmp_path, {}, keep_all).rows
    assert list(index.survey(tmp_path, known, keep_all).changed) == ["file"]


def test_only_a_folder_whose_names_may_have_changed_is_listed(tmp_path, indexed, monkeypatch):
    with Tree(tmp_path) as tree:
        if native.generation(tree.folder("")) is None:
            pytest.skip("this filesystem's folders are always listed")
    known, listed = index.survey(tmp_path, {}, keep_all, trusted=True).rows, []
    times = (tmp_path / "d0").stat()
    (tmp_path / "d0/new").touch()
    os.utime(tmp_path / "d0", ns=(times.st_atime_ns, times.st_mtime_ns))
    (tmp_path / "d1/é/file").write_text("edited")
    monkeypatch.setattr(os, "listdir", lambda fd, real=os.listdir: listed.append(fd) or real(fd))
    for generation, count in ((native.generation, 1), (lambda fd: None, 25)):
        monkeypatch.setattr(native, "generation", generation)
        listed.clear()
        changed = index.survey(tmp_path, known, keep_all, trusted=True).changed
        assert (set(changed), len(listed)) == ({"d0/new", "d1/é/file"}, count)


@pytest.fixture
def read_in_full(tmp_path, monkeypatch):
    """The inodes of the folders that the quick first look did not settle."""
    with Tree(tmp_path) as tree:
        if native.generation(tree.folder("")) is None:
            pytest.skip("this filesystem's folders are always read in full")
    inodes, real = set(), index.read_folder
    monkeypatch.setattr(
        index, "read_folder", lambda fd, *rest: inodes.add(os.fstat(fd).st_ino) or real(fd, *rest)
    )
    return inodes


@pytest.mark.parametrize(
    ("change", "path", "read"),
    [
        (lambda path: path.write_text("new"), "d4/é/file", ["d4/é"]),
        (lambda path: path.chmod(0o600), "d4/é/file", ["d4/é"]),
        (lambda path: os.utime(path, ns=(0, 1)), "d4/é/file", ["d4/é"]),
        (lambda path: path.unlink(), "d4/é/file", ["d4/é", "d4"]),
        (lambda path: os.setxattr(path, "user.x", b"1"), "d4/é", ["d4/é", "d4"]),
    ],
    ids=["contents", "mode", "time", "removal", "rights of a folder"],
)
def test_only_folders_near_a_change_are_read_in_full(
    tmp_path, indexed, read_in_full, change, path, read
):
    change(tmp_path / path)
    assert list(index.survey(tmp_path, indexed, keep_all, trusted=True).changed) == [path]
    assert read_in_full == {(tmp_path / folder).stat().st_ino for folder in read}


def test_without_statx_every_folder_is_read_in_full(tmp_path, indexed, read_in_full, monkeypatch):
    monkeypatch.setattr(stats, "_statx", lambda *_: -1)
    (tmp_path / "d4/é/file").write_text("new")
    assert list(index.survey(tmp_path, indexed, keep_all, trusted=True).changed) == ["d4/é/file"]
    assert len(read_in_full) == len(indexed)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has statx")
def test_stats_in_bulk_are_those_of_lstat(tmp_path, monkeypatch):
    monkeypatch.setattr(stats, "_ROOM", 2)
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("folder")
    with (tmp_path / "large").open("wb") as file:
        file.truncate(5 << 30)
    os.utime(tmp_path / "large", ns=(0, 4 * 10**18 + 999_999_999))
    names = ["folder", "link", "missing", "large", "folder"]
    with Tree(tmp_path) as tree:
        expected = [found.stat if (found := tree.find(n)) else Stat(0, 0, 0, 0, 0) for n in names]
        bulk = stats.Stats()
        for _ in range(2):
            bulk.add(tree.folder(""), [name.encode() for name in names])
            assert list(stats.PACKED.iter_unpack(bulk.take())) == expected


def test_what_was_left_out_is_asked_about_again(tmp_path, indexed):
    def files(path, stat, known):
        return stat.is_file

    known = index.survey(tmp_path, {}, files, trusted=True).rows
    assert len(index.survey(tmp_path, known, keep_all, trusted=True).changed) == 12
