"""The stat walk that finds what changed since an index."""

import os
import shutil
import time

import pytest

from cowtask.sandbox.shadow import index, search
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import TICK_NS, Tree


def keep_all(path, stat, known):
    return False


@pytest.fixture
def indexed(tmp_path):
    for number in range(12):
        (tmp_path / f"d{number}/é").mkdir(parents=True)
        (tmp_path / f"d{number}/é/file").write_text("old")
    time.sleep(2 * TICK_NS / 1e9)
    return index.survey(tmp_path, {}, keep_all).rows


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
    changed = index.survey(tmp_path, indexed, keep_all, trusted=True).changed
    assert set(changed) == {"d0/é/file", "d1/é", "d2", "d3", "moved", "moved/é", "moved/é/file"}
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


def test_what_was_left_out_is_asked_about_again(tmp_path, indexed):
    def files(path, stat, known):
        return stat.is_file

    known = index.survey(tmp_path, {}, files, trusted=True).rows
    assert len(index.survey(tmp_path, known, keep_all, trusted=True).changed) == 12
