"""`task merge-file`, by itself and as git's merge driver."""

import json
import shlex
import subprocess

import pytest
from click.testing import CliRunner

from cowtask.runner import TaskError
from cowtask.runner.cli.parser import cli
from support.project import TASK

IMPORTS = [f"from a import {names}\n".encode() for names in ("b, d", "b", "b, c")]
MERGED = b"from a import b, c, d\n"
CLASH = [b"1\n2\n3\n4\n%b\n" % word for word in (b"ours", b"base", b"theirs")]
FILES = ["ours", "base", "theirs"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(versions, *words):
        for name, data in zip(FILES, versions, strict=True):
            (tmp_path / name).write_bytes(data)
        done = CliRunner().invoke(
            cli, ["merge-file", *FILES, *words], standalone_mode=False, catch_exceptions=False
        )
        return done.return_value, (tmp_path / "ours").read_bytes(), done.stdout

    return run


def test_the_result_replaces_ours_and_keeps_its_mode(run, tmp_path):
    (tmp_path / "ours").touch(0o750)
    assert run(IMPORTS, "--path", "a.py") == (0, MERGED, "")
    assert (tmp_path / "ours").stat().st_mode & 0o777 == 0o750
    assert not list(tmp_path.glob(".cowtask*"))


def test_only_the_conflicts_that_remain_get_markers(run):
    versions = [code + b"\nx = %d\n" % number for number, code in enumerate(IMPORTS)]
    marked = MERGED + b"\n<<<<<<< ours\nx = 0\n=======\nx = 2\n>>>>>>> theirs\n"
    assert run(versions, "--path", "a.py", "--no-diff3") == (1, marked, "")


def test_a_dry_run_and_stdout_leave_ours(run):
    assert run(IMPORTS, "--path", "a.py", "-p") == (0, IMPORTS[0], MERGED.decode())
    code, ours, output = run(CLASH, "--dry-run", "--json")
    assert (code, ours) == (1, CLASH[0])
    assert json.loads(output) == {
        "path": "ours",
        "merged": False,
        "conflicts": ["both changed line 5"],
        "by_symbol": False,
        "dry_run": True,
    }


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--diff3"],
        ["--zdiff3", "--marker-size=12"],
        ["--diff3", "-L", "a", "-L", "b", "-L", "c"],
    ],
)
@pytest.mark.parametrize(
    "versions",
    [
        CLASH,
        [text + text for text in CLASH],
        [text.replace(b"\n", b"\r\n") for text in CLASH],
        [b"a\n", b"", b"b\n"],
        [b"a", b"b", b"c"],
        [b"a\nb\nend\n", b"", b"a\nc\nend\n"],
    ],
)
def test_markers_and_exit_code_are_those_of_git(run, versions, words):
    code, _, _ = run(versions, *words, "--dry-run")
    git = subprocess.run(["git", "merge-file", "-p", *words, *FILES], capture_output=True)
    assert run(versions, *words)[:2] == (git.returncode, git.stdout)
    assert code == git.returncode


def test_a_binary_file_stays_ours(run):
    assert run([b"\0a", b"\0", b"\0b"])[:2] == (1, b"\0a")
    assert run([b"\0", b"\0", b"\0b"])[:2] == (0, b"\0b")


def test_a_missing_file_is_not_taken_for_a_conflict(tmp_path):
    with pytest.raises(TaskError, match=r"could not read .*gone") as raised:
        cli.main(["merge-file", *[str(tmp_path / "gone")] * 3], standalone_mode=False)
    assert raised.value.exit_code == 255


def test_git_merges_and_rebases_with_it(tmp_path):
    def git(*words):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        return subprocess.run(["git", *who, *words], cwd=tmp_path, capture_output=True).returncode

    def commit(index):
        code.write_bytes(IMPORTS[index])
        assert (git("add", "."), git("commit", "-m", "Change")) == (0, 0)

    code, text = tmp_path / "a b.py", tmp_path / "notes.txt"
    git("init", "-b", "main")
    driver = "merge-file %A %O %B --path %P --marker-size %L -L %X -L %S -L %Y"
    git("config", "merge.cowtask.driver", f"{shlex.quote(TASK)} {driver}")
    (tmp_path / ".gitattributes").write_text("* merge=cowtask conflict-marker-size=9\n")
    text.write_bytes(CLASH[1])
    commit(1)
    git("checkout", "-b", "topic")
    commit(2)
    git("checkout", "main")
    text.write_bytes(CLASH[0])
    commit(0)
    git("checkout", "-b", "rebased", "topic")
    assert (git("rebase", "main"), code.read_bytes()) == (0, MERGED)
    git("checkout", "topic")
    text.write_bytes(CLASH[2])
    commit(2)
    assert git("-c", "merge.conflictStyle=diff3", "merge", "main") == 1
    assert code.read_bytes() == MERGED
    assert b"\nbase\n=========\nours\n>>>>>>>>> " in text.read_bytes()
    assert b"%" not in text.read_bytes()
