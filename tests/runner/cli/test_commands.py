"""The command line: its output, exit codes and JSON."""

import os
import pty
import re
import socket
import subprocess
import sys

import pytest

from support.project import TASK

CART = "class Cart:\n    def total(self):\n        return 1\n"
SCRIPT = r"""
sed -i s/1/2/ cart.py; printf '\n\ndef apply_discount():\n    pass\n' >> cart.py
rm hello.txt; echo new > new.txt; printf '\n## Later\n\nMore.\n' >> notes.md
mv photos 2026; mkdir node_modules; touch node_modules/x
"""


@pytest.fixture
def shop(project):
    photos = {f"photos/{number}.jpg": f"photo {number}" for number in range(12)}
    files = {"cart.py": CART, "hello.txt": "hi\n", "notes.md": "# Notes\n\nNow.\n"}
    project.write({**files, **photos, ".gitignore": "node_modules/\n"}).sh(SCRIPT)
    return project


def on_terminal(project, *arguments, typed=b"", env=None):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "PAGER": "cat"} | (env or {})
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([TASK, *arguments], cwd=project.root, env=env, **streams) as process:
        os.close(theirs)
        os.write(ours, typed)
        output = b""
        with pytest.raises(OSError, match="Input/output"):
            while True:
                output += os.read(ours, 4096)
    os.close(ours)
    return process.returncode, output.decode()


def test_status_commit_and_undo_as_people_read_them(shop):
    assert re.sub(r"digest \w{12}\n", "digest …\n", shop.cli("status").stdout) == (
        "16 file changes: +1 ~2 -1 »12 · digest …\n"
        "  ~ cart.py\n"
        "      ~ method Cart.total\n"
        "      + function apply_discount\n"
        "  - hello.txt\n"
        "  + new.txt\n"
        "  ~ notes.md\n"
        "      + section Notes › Later\n"
        "  » photos/ → 2026/\n"
        "ignored, stays in the copy: node_modules/\n"
        "policy: passes on its own\n"
    )
    assert shop.cli("commit").stdout == "committed 16 changes · checkpoint 1\n"
    assert shop.cli("undo").stdout == (
        "undid checkpoint 1 (16 changes)\n"
        "changed the workspace and the copy; `task redo --checkpoint 1` reverses this\n"
    )


def test_status_as_programs_read_it(shop):
    status = shop.json("status")
    expected = {"task": "default", "workspace": str(shop.root), "running": False, "verdict": "pass"}
    assert expected.items() <= status.items()
    assert status["ignored"] == ["node_modules/"]
    changes = {change["path"]: change for change in status["changes"]}
    assert len(changes) == 16
    assert (changes["2026/3.jpg"]["change"], changes["2026/3.jpg"]["from"]) == (
        "moved",
        "photos/3.jpg",
    )
    notes = {"change": "modified", "from": None, "verdict": "pass", "reasons": []}
    assert notes.items() <= changes["notes.md"].items()
    (symbol,) = changes["notes.md"]["symbols"]
    later = {"name": "Notes › Later", "kind": "section", "change": "created", "from": None}
    assert later.items() <= symbol.items()


def test_every_command_that_reports_has_json(shop):
    assert shop.json("steps")["steps"][0]["files"][-1]["added"] == 4
    assert len(shop.json("diff")["files"]) == 16
    assert shop.json("list")["tasks"][0]["changes"] == 16
    assert shop.json("fork", "--as", "twin")["task"] == "twin"
    assert len(shop.json("back", "twin", "--step", "0")["paths"]) == 16
    assert shop.json("rm", "twin")["removed"]
    assert shop.json("sync")["paths"] == []
    assert len(shop.json("rollback")["paths"]) == len(shop.json("redo")["paths"]) == 16
    assert shop.json("commit")["checkpoint"] == 1
    assert shop.json("undo")["targets"] == ["workspace", "copy"]
    assert shop.json("history")["verified"]
    assert shop.json("check")["sound"]
    assert shop.json("gc")["trimmed"] == []
    assert shop.json("doctor")["isolation"] in ("bubblewrap", "landlock")


def test_an_error_in_json_names_its_kind_and_paths(shop):
    error = shop.write({"hello.txt": "edited\n"}).json("commit", code=4)["error"]
    assert (error["kind"], error["paths"]) == ("conflict", ["hello.txt"])
    assert "task sync default --markers" in error["hint"]
    assert shop.json("status", "--nonsense", code=2)["error"]["kind"] == "usage"


def test_run_passes_output_and_exit_codes_through(each_level):
    flags = each_level.flags
    result = each_level.cli(
        "run", *flags, "--", "sh", "-c", "cat; touch a; exit 7", input="in", code=7
    )
    assert result.stdout == "in"
    assert result.stderr.startswith("task: made default · ")
    assert "exit 7 · 1 file change: +1" in result.stderr
    each_level.cli("run", *flags, "--", "./a", code=126)
    assert (
        "no-such-program" in each_level.cli("run", *flags, "--", "no-such-program", code=127).stderr
    )
    quiet = each_level.cli("run", "--quiet", *flags, "--", "true").stderr
    assert bool(quiet) == (each_level.level.isolation != "bubblewrap")


def test_the_command_starts_in_the_same_subfolder(project, tmp_path):
    project.write({"src/a": ""}).init_git()
    project.cli("-C", str(project.root / "src"), "run", "--", "touch", "b", cwd=tmp_path)
    assert project.changes() == {"src/b": "created"}


def test_shell_runs_the_users_shell(project, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    project.cli("shell", input="echo typed > a\n")
    assert project.cli("show", "--file", "a").stdout == "typed\n"


def test_a_task_remembers_its_options_but_not_to_run_unconfined(project):
    project.cli("run", "--net", "none", "--", "touch", "a")
    assert "network none" in project.cli("run", "--", "true").stderr
    assert "unconfined" in project.cli("run", "--no-sandbox", "--", "true").stderr
    assert "unconfined" not in project.cli("run", "--", "true").stderr


def test_which_task_is_meant(project, monkeypatch):
    assert "no task" in project.cli("status", code=2).stderr
    assert not os.path.exists(os.environ["COWTASK_HOME"])
    project.sh("touch a", "one")
    assert project.json("status")["task"] == "one"
    project.sh("touch b", "two")
    assert "one, two" in project.cli("commit", code=2).stderr
    assert "one, two" in project.cli("status", "three", code=2).stderr
    monkeypatch.setenv("COWTASK_TASK", "two")
    assert project.json("status")["task"] == "two"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "claude"], "`task run -- claude`"),
        (["run", "../x", "--", "true"], "cannot name a task"),
        (["run", "--publish", "http", "--", "true"], "HOSTPORT:PORT"),
        (["run", "--read", "missing", "--", "true"], "no such file"),
        (["stauts"], "did you mean `task status`"),
        (["run", "fix", "--"], "`task run fix -- COMMAND`"),
        (["undo", "--step", "0"], "--step"),
    ],
)
def test_wrong_usage_exits_2_and_makes_no_task(project, arguments, said):
    assert said in project.cli(*arguments, code=2).stderr
    assert project.workspace.task_names() == []


def test_rm_says_what_would_be_lost(project):
    project.init_git().sh("touch a", "files")
    project.sh("git commit -q --allow-empty -m work", "commits")
    assert "1 uncommitted change (a)" in project.cli("rm", "files", code=1).stderr
    assert "git work" in project.cli("rm", "commits", code=1).stderr
    project.cli("rm", "files", "--force")
    assert project.workspace.task_names() == ["commits"]
    assert len(os.listdir(project.state / "tasks")) == 1


@pytest.mark.parametrize(
    ("answer", "code", "files"),
    [(b"a\n", 0, ["a", "package.json"]), (b"r\n", 3, ["a"]), (b"no\n", 1, [])],
)
def test_on_a_terminal_commit_offers_a_choice(project, answer, code, files):
    project.sh("touch a; echo '{}' > package.json")
    exit_code, output = on_terminal(project, "commit", typed=answer)
    assert "[a]pprove, apply the [r]est, or [c]ancel" in output
    assert (exit_code, sorted(project.snapshot())) == (code, files)


def test_rollback_warns_of_what_no_redo_brings_back(project):
    project.write({".gitignore": "out\n"}).init_git()
    project.sh("touch a out; git add a; git commit -qm work")
    warning = "its ignored files and git work would go too"
    assert warning in project.cli("rollback", "--dry-run").stdout
    code, output = on_terminal(project, "rollback", typed=b"\n")
    assert (code, "lost for good" in output, project.changes()) == (1, True, {"a": "created"})
    assert on_terminal(project, "rollback", typed=b"y\n")[0] == 0
    assert project.changes() == {}


def test_rollback_asks_before_it_drops_a_worktree_that_is_named(project):
    project.write({"a": "1\n", ".gitignore": ".worktrees/\n"}).init_git()
    project.sh("git worktree add -q .worktrees/x -b f; echo 2 > .worktrees/x/a; echo 3 > a")
    code, output = on_terminal(project, "rollback", "--only", ".worktrees", typed=b"n\n")
    assert (code, "work in a worktree of task default would be lost" in output) == (1, True)
    assert project.sh("cat .worktrees/x/a") == "2\n"
    both = ("--only", ".worktrees", "--only", "a")
    code, output = on_terminal(project, "rollback", *both, typed=b"y\n")
    assert (code, "`task redo default` brings back the rest" in output) == (0, True)
    project.cli("redo", "default")
    assert project.sh("cat a; test ! -e .worktrees/x") == "3\n"


def test_what_a_diverted_commit_leaves_alone_is_not_said_to_be_brought_over(project):
    project.write({"a": "1\n"}).init_git()
    project.sh("echo 2 > a; git commit -qam x; echo 3 > b; git add b")
    project.git("commit", "--allow-empty", "-qm", "mine")
    brought, _, rest = project.cli("commit").stdout.partition("not brought over:\n")
    assert "git branch" in brought and "not changed" not in brought
    assert "  git index: not changed" in rest


def test_moves_do_not_crowd_out_the_edits(shop):
    assert "~ cart.py" in shop.cli("steps").stdout
    assert "  » photos/ → 2026/\n" in shop.cli("commit", "--dry-run").stdout
    part = shop.cli("commit", "--dry-run", "--only", "2026/1.jpg").stdout
    assert part == "would commit 1 change:\n  » photos/1.jpg → 2026/1.jpg\n"


def test_status_says_what_stands_between_it_and_a_commit(project):
    project.write({"a": "1\n"}).sh("echo 2 > a")
    project.configure('checks = ["true"]')
    assert "policy: passes so far; commit will run 1 check\n" in project.cli("status").stdout
    assert "--markers" in project.write({"a": "3\n"}).cli("status").stdout
    project.task().sync(markers=True)
    status = project.cli("status").stdout
    assert "markers remain in 1 file" in status and "--markers" not in status


def test_inside_a_task_the_command_says_so(project):
    inside = os.environ | {"COWTASK_INSIDE": "fix"}
    assert "the copy of task fix" in project.cli("status", code=2, env=inside).stderr
    assert project.sh("echo $COWTASK_INSIDE", "fix") == "fix\n"


def test_colour_is_for_terminals_and_the_copys_text_stays_text(project):
    project.sh(r"printf 'def f():\n    return \"\033[2J\342\200\256\"\n' > a.py")
    for command in (["diff"], ["show", "--file", "a.py"]):
        plain = on_terminal(project, *command, env={"NO_COLOR": "1"})[1]
        assert "\x1b" not in plain
        assert r"\x1b[2J\u202e" in plain
    assert "\x1b[32m" in on_terminal(project, "diff")[1]


def test_slow_work_gets_a_progress_bar_on_a_terminal(capfd, monkeypatch):
    from cowtask.runner.cli import terminal

    clock = iter([0.0, 0.0, 0.5, 0.5, 1.5, 1.5])
    monkeypatch.setattr(terminal, "monotonic", lambda: next(clock))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    reporter = terminal.Reporter()
    reporter.progress("freezing", 1, 10)
    reporter.progress("freezing", 2, 10)
    assert capfd.readouterr().err == ""
    reporter.progress("freezing", 5, 10)
    reporter.progress("freezing", 10, 10)
    assert "freezing" in capfd.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["status"]])
def test_a_status_with_nothing_new_loads_no_parser_and_no_git_library(shop, arguments):
    shop.settle().cli("status")
    profile = shop.cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = set(re.findall(r"\| +(\w+)$", profile, re.MULTILINE))
    assert "_sqlite3" in loaded or arguments == ["--help"]
    assert not loaded & {"tree_sitter", "pygit2", "dulwich", "rich", "anyio", "cryptography"}


def test_a_plain_run_status_and_commit_do_not_load_msgspec(project):
    for arguments in (["run", "--", "touch", "a"], ["status"], ["commit"]):
        profile = project.cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "sqlite3" in profile and "msgspec" not in profile


def test_a_command_never_runs_in_another_folder_than_it_was_meant_for(project):
    project.sh("touch pending")
    project.write({"later/": ""})
    refusal = project.cli("run", "--", "touch", "x", cwd=project.root / "later", code=2)
    assert "has no folder later" in refusal.stderr
    assert project.changes() == {"pending": "created"}


def test_a_checkpoint_is_not_undone_under_another_tasks_name(shop):
    shop.cli("commit")
    assert "belongs to task default" in shop.cli("undo", "typo", "--checkpoint", "1", code=2).stderr


def test_a_changed_setting_beats_a_remembered_option(project):
    project.cli("run", "--net", "host", "--", "true")
    project.write({".cowtask.toml": 'net = "none"\n'})
    assert "network none" in project.cli("run", "--", "true").stderr


def test_options_that_did_not_work_are_not_remembered(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        project.cli("run", "--publish", f"{taken.getsockname()[1]}:8000", "--", "true", code=125)
        project.cli("run", "--", "true")


def test_doctor_reports_the_level_despite_bad_settings(project):
    report = project.write({".cowtask.toml": "nett = 1\n"}).cli("doctor", code=1).stdout
    assert "level in force" in report
    assert "nett" in report


def test_checks_also_guard_a_commit_of_git_work_alone(project):
    project.init_git().configure('checks = ["false"]\n')
    project.sh("git commit -q --allow-empty -m work")
    assert "1 check would run first" in project.cli("commit", "--dry-run").stdout
    project.cli("commit", code=3)
    assert project.git("log", "--format=%s") == "start\n"
