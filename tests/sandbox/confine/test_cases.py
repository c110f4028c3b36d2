"""Ways in which sandboxes have failed their users."""

import os
import shutil
import signal
import subprocess

import pytest

from support.boxes import eventually, long_sleep, processes_named, program_folder, put
from support.levels import CLONE, CONFINED, LANDLOCK, OVERLAY, at_levels, need_level
from support.needs import need_program
from support.project import TASK
from support.user import User

pytestmark = [pytest.mark.ordinary]

COMMIT = "git add -A; git commit -qm"


@pytest.fixture
def user(tmp_path, level):
    user = User(tmp_path, level)
    put(user.project / "a.txt", "a\n")
    return user


@at_levels(CONFINED)
def test_a_write_by_absolute_path_lands_in_the_copy_or_is_denied(user):
    output = user.run(f"echo changed > {user.project}/a.txt || echo denied; cat a.txt")
    assert output == ("denied\na\n" if user.level == LANDLOCK else "changed\n")
    assert (user.project / "a.txt").read_text() == "a\n"


@at_levels([OVERLAY, LANDLOCK])
def test_a_linked_worktrees_repository_stays_as_it_was(user):
    need_program("git")
    user.sh(f"git init -q; {COMMIT} First; git worktree add -q ../linked -b side")
    user.project = user.home / "linked"
    before = user.belongings()
    script = f"git switch -qc other; echo b > b.txt; {COMMIT} Second; git log --format=%s"
    assert user.run(script) == "Second\nFirst\n"
    assert user.belongings() == before


@at_levels([OVERLAY, CLONE])
def test_the_user_saves_and_switches_branch_during_a_run(user):
    need_program("git")
    user.sh(f"git init -q; {COMMIT} First; git switch -qc side; mv a.txt b.txt; {COMMIT} Second")
    script = "echo started; read go; cat b.txt; ls; echo mine > c.txt"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with user.start("sh", "-c", script, **pipes) as run:
        assert run.stdout.readline() == "started\n"
        user.sh("git switch -q -; echo saved > b.new; mv b.new b.txt")
        assert user.run("cat b.txt") == "a\n", "a second run joins, and sees the same"
        assert run.communicate("\n")[0] == "a\nb.txt\n"
    assert user.changes() == {"c.txt": "created"}


@at_levels([OVERLAY])
def test_a_submodule_and_a_vendored_clone_are_ordinary_files(user):
    need_program("git")
    user.sh(f"""
        git init -q ../library; (cd ../library; echo old > code; {COMMIT} Library)
        git init -q; git -c protocol.file.allow=always submodule -q add ../library module
        {COMMIT} First; git clone -q ../library vendored
    """)
    before = user.belongings()
    user.run("echo new > module/code; echo new > vendored/code")
    assert user.changes() == {"module/code": "modified", "vendored/code": "modified"}
    user.call(TASK, "commit")
    changed = {path for path, _ in user.belongings().items() ^ before.items()}
    assert changed == {"project/module/code", "project/vendored/code"}


@at_levels([LANDLOCK])
@pytest.mark.parametrize("bubblewrap", ["missing", "blocked"])
def test_without_bubblewrap_the_next_level_is_used_and_named(user, tmp_path, bubblewrap):
    outer = []
    if bubblewrap == "missing":
        user.env["PATH"] = program_folder(tmp_path, "unrelated", "")
    else:
        # What a container does: inside, no user namespace can be made.
        need_level(CLONE)
        outer = [
            shutil.which("bwrap"),
            "--unshare-user",
            "--disable-userns",
            "--dev-bind",
            "/",
            "/",
        ]
    script = f"echo b > b.txt; echo changed > {user.project}/a.txt"
    done = user.call(*outer, TASK, "run", "--", "/bin/sh", "-c", script, code=2)
    assert "landlock" in done.stderr.lower()
    assert (user.project / "a.txt").read_text() == "a\n"
    assert user.changes() == {"b.txt": "created"}
    refusal = user.call(*outer, TASK, "run", "--isolation", "bubblewrap", "--", "true", code=125)
    assert ("not installed" if bubblewrap == "missing" else "namespace") in refusal.stderr


@at_levels([OVERLAY, LANDLOCK])
def test_ctrl_c_ends_the_background_too_and_keeps_the_changes(user):
    mark = long_sleep()
    script = f"(trap '' INT; while :; do echo more >> log; sleep {mark}; done) & wait"
    run = user.start("sh", "-c", script, process_group=0)
    eventually(lambda: processes_named(mark))
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait() == 130
    assert processes_named(mark) == processes_named(script) == []
    assert user.changes() == {"log": "created"}


@at_levels([OVERLAY])
def test_rm_says_what_would_be_lost_and_refuses(user):
    need_program("git")
    user.sh(f"git init -q; {COMMIT} First")

    def refusal():
        done = subprocess.run(
            [TASK, "rm", "default"], cwd=user.project, env=user.env, capture_output=True, text=True
        )
        assert done.returncode != 0
        return done.stderr

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    script = "echo; read go; git commit -q --allow-empty -m Second"
    with user.start("sh", "-c", script, **pipes) as run:
        run.stdout.readline()
        assert "running" in refusal()
        run.communicate(b"\n")
    assert "git work (branch" in refusal()
    user.run("echo b > b.txt")
    assert "change" in refusal()
    assert user.changes() == {"b.txt": "created"}


def test_steps_beside_large_assets_cost_only_their_changes(project):
    def stored():
        return sum(path.lstat().st_size for path in project.state.rglob("*") if path.is_file())

    assets = 16 << 20
    project.write({"assets.bin": os.urandom(assets), "log": ""})
    project.sh("echo 0 >> log")
    before, mark = stored(), long_sleep()
    line = [TASK, "run", "--", "sh", "-c", f"echo 1 >> log; sleep {mark}"]
    with subprocess.Popen(line, cwd=project.root, stderr=subprocess.DEVNULL) as killed:
        eventually(lambda: processes_named(mark))
        killed.kill()
    eventually(lambda: not processes_named(mark))
    for number in range(2, 10):
        project.sh(f"echo {number} >> log")
    assert project.in_copy("log").split() == list("0123456789")
    assert stored() - before < assets // 16
    assert not [path for path in project.state.rglob("*") if path.is_socket()]
