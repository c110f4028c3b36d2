"""The folder of `task path` holds nothing of the task's that an editor would run or follow."""

import os
import subprocess
from pathlib import Path

import pytest

from support.editor_folder import opened
from support.needs import need_program
from support.project import snapshot

pytestmark = pytest.mark.usefixtures("no_follower")


def test_what_an_editor_runs_is_the_users_or_absent(each_shadow):
    project = each_shadow.write({".vscode/tasks.json": "user", "sub/.exrc": "user", "a": "user"})
    project.init_git().sh("""
        mkdir -p .idea .cargo .husky env/bin node_modules/eslint __pycache__ sub/.git .github
        mkdir .ropeproject .bsp
        for f in .vscode/tasks.json .vscode/settings.json sub/.exrc .envrc .idea/workspace.xml \
            .cargo/config.toml .husky/pre-commit env/bin/python node_modules/eslint/index.js \
            __pycache__/a.pyc .git/hooks/post-checkout sub/.git/config .mcp.json .NVIM.lua a \
            .ropeproject/config.py .Rprofile .bsp/sbt.json .project rust-analyzer.toml
        do printf task > $f; done
    """)
    files = {p: e[2] for p, e in snapshot(opened(project), skip=()).items() if e[0] == "file"}
    assert files == {".vscode/tasks.json": b"user", "sub/.exrc": b"user", "a": b"task"}
    assert project.changes()[".envrc"] == "created"


def test_a_saved_setting_stays_the_users_while_the_copy_gets_the_merge(project):
    project.write({".editorconfig": "1\n2\n3\n4\n5\n"}).sh("sed -i s/5/it/ .editorconfig")
    file = opened(project) / ".editorconfig"
    file.write_text("me\n2\n3\n4\n5\n")
    opened(project)
    assert file.read_text() == "me\n2\n3\n4\n5\n"
    assert project.in_copy(".editorconfig") == "me\n2\n3\n4\nit\n"
    project.task().rollback()
    opened(project)
    assert file.read_text() == "1\n2\n3\n4\n5\n"
    file.unlink()
    opened(project)
    assert not file.exists() and project.changes() == {".editorconfig": "deleted"}


def test_git_finds_no_repository_above_the_folder_or_in_it(project):
    git = need_program("git")
    subprocess.run([git, "init", "-q", Path(os.environ["COWTASK_HOME"]).parent], check=True)
    project.sh("git init -q --bare planted")
    folder = opened(project)
    assert (folder / "planted/config").exists()
    for start in (folder, folder / "planted"):
        found = subprocess.run([git, "rev-parse", "--git-dir"], cwd=start, capture_output=True)
        assert found.returncode and b"task path" in found.stderr


def test_no_link_of_the_tasks_leads_out(project, tmp_path):
    (tmp_path / "outside").mkdir()
    project.write({"d/a": "a", "rc": "user"})
    (project.root / "users").symlink_to(tmp_path / "outside")
    (project.root / ".envrc").symlink_to("rc")
    project.sh(f"""
        ln -s {tmp_path}/outside absolute; ln -s ../.. d/up; ln -s users/x through
        ln -s ../d/a d/inside; ln -s later/users/x turned; ln -s later/../x back; echo it > rc
    """)

    def links():
        return {path for path, entry in snapshot(opened(project)).items() if entry[0] == "symlink"}

    assert links() == {"users", "d/inside", "turned"}
    project.sh("ln -s . later")
    assert links() == {"users", "d/inside", "later"}
    (opened(project) / "absolute").mkdir()
    (opened(project) / "absolute.cowtask-kept/x").write_text("me")
    assert project.changes()["absolute.cowtask-kept/x"] == "created"
    assert list((tmp_path / "outside").iterdir()) == []


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")
def test_a_closed_folder_of_the_copy_hides_only_itself(project):
    project.sh("mkdir closed; echo it > a")
    (project.state / "tasks/1/copy/files/closed").chmod(0)
    assert [file.name for file in opened(project).iterdir()] == ["a"]


def test_secrets_stay_masked_and_large_ignored_folders_show_only_what_the_task_wrote(each_shadow):
    data = {f"data/{number}": "" for number in range(510)}
    secret = {".gitignore": "data\n.env\n", ".env": "API_TOKEN=correct-horse-battery\n"}
    each_shadow.write(data | secret).sh("echo it > data/result")
    folder = opened(each_shadow)
    assert [file.name for file in (folder / "data").iterdir()] == ["result"]
    assert "correct-horse" not in (folder / ".env").read_text()
