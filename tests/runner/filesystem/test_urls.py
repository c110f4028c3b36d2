"""`cowtask://TASK/path`."""

import errno
import io
import pickle
import subprocess
import sys

import fsspec
import pytest

from support.waiting_run import running


@pytest.fixture
def fs(project):
    project.write({"data.csv": "n\n1\n", "src/a.py": "a"})
    return fsspec.filesystem("cowtask", workspace=project.root)


def test_pandas_reads_and_writes_with_no_import(project, fs):
    project.sh("echo 2 >> data.csv", "fix")
    program = (
        "import pandas\n"
        "now = pandas.read_csv('cowtask://fix/data.csv')\n"
        "base = pandas.read_csv('cowtask://fix/data.csv', storage_options={'step': 0})\n"
        "(now * 10).to_csv('cowtask://fix/out/tens.csv', index=False)\n"
        "print(len(now), len(base))\n"
    )
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=project.root / "src") == b"2 1\n"
    assert project.in_copy("out/tens.csv", "fix") == "n\n10\n20\n"


def test_tasks_are_the_top_folders_and_only_a_write_makes_one(project, fs):
    with pytest.raises(FileNotFoundError):
        fs.cat_file("typo/data.csv")
    with fs.open("cowtask://new/data.csv", "a") as file:
        file.write("2\n")
    assert fs.ls("", detail=False) == ["new"]
    assert fs.find("new") == ["new/data.csv", "new/src/a.py"]
    assert fs.cat_file("new/data.csv", -4, -1) == b"1\n2"
    assert pickle.loads(pickle.dumps(fs)).size("new/data.csv") == 6


def test_a_step_is_read_as_it_was_and_cannot_be_written(project, fs):
    fs.pipe("fix/data.csv", b"first")
    fs.rm("fix/src", recursive=True)
    earlier = fsspec.filesystem("cowtask", workspace=project.root, step=1)
    assert earlier.cat("fix", recursive=True, on_error="omit") == {
        "fix/data.csv": b"first",
        "fix/src/a.py": b"a",
    }
    assert not fs.exists("fix/src")
    with pytest.raises(OSError, match="only be read"):
        earlier.pipe("fix/data.csv", b"")


def test_symlinks_are_followed_within_the_copy(project, fs):
    project.sh(f"ln -s src lib; ln -s ../data.csv src/up; ln -s {project.root}/src/a.py full", "t")
    fs.pipe("t/lib/up", b"through")
    fs.pipe("t/full", b"in the copy")
    assert fs.cat_file("t/data.csv") == b"through"
    assert (fs.cat_file("t/lib/a.py"), project.read("src/a.py")) == (b"in the copy", "a")
    fs.rm("t/lib", recursive=True)
    assert fs.exists("t/src/a.py") and not fs.exists("t/lib")


@pytest.mark.parametrize("path", ["../mine", "src/../../mine", "file", "up/mine", "full/mine"])
def test_nothing_leads_out_of_the_copy(project, fs, tmp_path, path):
    (tmp_path / "mine").write_text("mine")
    project.sh(f"ln -s ../mine file; ln -s .. up; ln -s {tmp_path} full", "t")
    for use in (fs.cat_file, fs.ls, fs.touch):
        with pytest.raises(PermissionError, match="out of the copy"):
            use(f"t/{path}")
    assert (tmp_path / "mine").read_text() == "mine"


def test_errors_are_those_of_a_filesystem(project, fs):
    project.init_git().sh("ln -s loop loop; ln -s .git door; mkfifo pipe", "t")
    for code, call in [
        (errno.EISDIR, lambda: fs.open("t/src")),
        (errno.ENOTDIR, lambda: fs.pipe("t/data.csv/x", b"")),
        (errno.ENOTEMPTY, lambda: fs.rmdir("t/src")),
        (errno.EEXIST, lambda: fs.mkdir("t/src")),
        (errno.ELOOP, lambda: fs.open("t/loop")),
        (errno.EINVAL, lambda: fs.open("t/pipe")),
        (errno.EACCES, lambda: fs.pipe("t/door/config", b"")),
    ]:
        with pytest.raises(OSError) as caught:
            call()
        assert caught.value.errno == code
    with running(project, name="t"), pytest.raises(OSError, match="middle of a turn"):
        fs.pipe("t/a", b"")


def test_a_failed_block_or_transaction_writes_nothing(project, fs):
    fs.makedirs("t")
    with pytest.raises(KeyError), fs.open("t/data.csv", "wb") as file:
        file.write(b"half")
        raise KeyError
    with pytest.raises(KeyError), fs.transaction:
        fs.pipe("t/a", b"a")
        raise KeyError
    assert project.changes("t") == {}
    with fs.transaction:
        fs.pipe("t/b", b"b")
        assert not fs.exists("t/b")
    assert fs.cat_file("t/b") == b"b"


def test_a_move_keeps_modes_and_symlinks(project, fs):
    project.sh("chmod +x src/a.py; ln -s a.py src/link; ln -s /nowhere src/far", "t")
    fs.mv("t/src", "t/lib", recursive=True)
    assert project.sh("test -x lib/a.py; readlink lib/link lib/far; ls", "t").split() == [
        *("a.py", "/nowhere", "data.csv", "lib")
    ]


@pytest.mark.parametrize("target", ["gone", "../mine", "/usr/bin/env", "bad"])
def test_a_symlink_to_nothing_in_the_copy_stops_no_whole_tree_call(project, fs, tmp_path, target):
    (tmp_path / "mine").write_text("mine")
    project.sh(f"ln -s {target} bad; ln -s data.csv good", "t")
    info = fs.info("t/bad")
    assert (info["type"], info["destination"]) == ("link", target)
    assert fs.du("t") == 4 + 4 + 1 + len(target)
    with pytest.warns(UserWarning, match="skipped t/bad"):
        fs.get("t", str(tmp_path / "got"), recursive=True)
    got = sorted(path.name for path in (tmp_path / "got").rglob("*"))
    assert got == ["a.py", "data.csv", "good", "src"]
    fs.copy("t/", "t/twin", recursive=True)
    assert fs.cat_file("t/twin/src/a.py") == b"a"
    for read in (fs.cat_file, lambda path: fs.get_file(path, io.BytesIO())):
        with pytest.raises(OSError):
            read("t/bad")


def test_a_step_that_never_was_is_not_found(project, fs):
    fs.pipe("t/a", b"a")
    later = fsspec.filesystem("cowtask", workspace=project.root, step=99)
    for use in (later.cat_file, later.info, later.ls):
        with pytest.raises(FileNotFoundError, match="no step 99"):
            use("t/a")
