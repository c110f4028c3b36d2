"""Which paths count, and what becomes of those that do not."""

import os
import random
import subprocess

import pytest

from cowtask.runner import ConflictError
from cowtask.runner.tasks.ignores import workspace_ignores
from cowtask.sandbox.shadow.freeze import LARGE_COUNT
from cowtask.sandbox.tree import Tree

PACKAGES = {f"web/node_modules/p{number}.js": "old\n" for number in range(LARGE_COUNT)}


def test_ignored_paths_stay_in_the_copy_unless_included(each_shadow):
    project = each_shadow.write({".gitignore": "build/\n*.log\n", "a": "1\n"})
    project.sh("mkdir build; echo out > build/out; echo log > run.log; echo 2 > a")
    assert project.task().status().ignored == ("build/", "run.log")
    project.task().commit()
    assert sorted(os.listdir(project.root)) == [".gitignore", "a"]
    project.write({"newer": "so that the next run freezes anew\n"})
    assert project.sh("cat build/out run.log") == "out\nlog\n"
    project.task().commit(include_ignored=True, only=["build"])
    assert sorted(os.listdir(project.root)) == [".gitignore", "a", "build", "newer"]
    project.task().undo()
    assert not (project.root / "build").exists()


def test_the_command_cannot_hide_a_change_by_ignoring_it(each_shadow):
    project = each_shadow.write({"src/a.py": "x = 1\n", "src/b.py": "y = 1\n"})
    project.sh("echo src/ > .gitignore; echo 'x = 2' > src/a.py; rm src/b.py; touch src/new.py")
    assert project.changes() == {
        ".gitignore": "created",
        "src/a.py": "modified",
        "src/b.py": "deleted",
    }
    assert project.task().status().ignored == ("src/new.py",)


def test_removing_the_rules_does_not_delete_ignored_files(each_shadow):
    project = each_shadow.write({".gitignore": "*.db\n", "local.db": "mine\n"})
    project.sh("rm .gitignore local.db")
    project.task().commit(approve=True)
    assert os.listdir(project.root) == ["local.db"]


def test_tracked_files_are_never_ignored(each_shadow):
    project = each_shadow.write({"dist/kept.js": "1\n"}).init_git()
    project.write({".gitignore": "dist/\n"})
    project.sh("echo 2 > dist/kept.js; touch dist/loose.js dist/added.js; git add -f dist/added.js")
    assert project.changes() == {"dist/added.js": "created", "dist/kept.js": "modified"}


def test_a_folder_that_ignores_itself_is_no_change(each_shadow):
    each_shadow.sh("mkdir -p .cache/v; echo '*' > .cache/.gitignore; touch .cache/v/x")
    status = each_shadow.task().status()
    assert (status.changes, status.ignored) == ((), (".cache/",))


def test_the_repositorys_and_the_users_own_rules_hold(project, scratch_home):
    project.init_git().write({".git/info/exclude": "*.tmp\n"})
    (scratch_home / ".config/git").mkdir(parents=True)
    (scratch_home / ".config/git/ignore").write_text("*.swp\n")
    project.sh("touch a.tmp a.swp a.txt")
    assert project.changes() == {"a.txt": "created"}


@pytest.mark.ordinary
def test_a_large_ignored_folder_is_usable_without_being_mirrored(each_shadow):
    project = each_shadow.write({".gitignore": "node_modules\n", "web/app.js": "1\n", **PACKAGES})
    project.sh("echo new > web/node_modules/p0.js; rm web/node_modules/p1.js; touch mine")
    assert not list(project.state.glob("layers/*/files/web/node_modules"))
    project.write({"later": "x\n", "web/later": "x\n", "web/app.js": "2\n"})
    script = "ls . web; cd web; cat app.js node_modules/p0.js node_modules/p2.js"
    assert project.sh(script) == ".:\nmine\nweb\n\nweb:\napp.js\nnode_modules\n1\nnew\nold\n"
    assert project.changes() == {"mine": "created"}
    assert project.read("web/node_modules/p0.js") == "old\n"
    project.task().commit(include_ignored=True, approve=True)
    assert project.read("web/node_modules/p0.js") == "new\n"
    assert not (project.root / "web/node_modules/p1.js").exists()


@pytest.mark.parametrize("freezes_anew", [False, True])
def test_an_ignored_file_that_both_changed_conflicts(each_shadow, freezes_anew):
    project = each_shadow.write({".gitignore": "node_modules\n", **PACKAGES})
    project.sh("echo task > web/node_modules/p0.js")
    project.write({"web/node_modules/p0.js": "user\n", "other": "x\n"})
    if freezes_anew:
        project.sh("test -f other")
    with pytest.raises(ConflictError, match=r"p0\.js"):
        project.task().commit(include_ignored=True)
    assert project.read("web/node_modules/p0.js") == "user\n"


def test_a_setting_freezes_everything(project):
    project.write({".gitignore": "node_modules\n", **PACKAGES}).configure("freeze_all = true\n")
    project.sh("touch mine")
    project.write({"web/node_modules/p0.js": "user\n"})
    assert project.sh("cat web/node_modules/p0.js") == "old\n"


def test_git_in_another_letter_case_is_named_and_never_committed(project):
    project.sh("mkdir -p .GIT/hooks; touch .GIT/hooks/pre-commit")
    assert project.task().status().ignored == (".GIT/",)
    project.task().commit(approve=True, include_ignored=True)
    assert project.snapshot() == {}


def test_pipes_are_named_and_never_opened(each_shadow):
    os.mkfifo(each_shadow.root / "users-pipe")
    each_shadow.sh("test ! -e users-pipe; mkfifo pipe .gitignore; touch file")
    status = each_shadow.task().status()
    assert status.special == (".gitignore", "pipe")
    assert [change.path for change in status.changes] == ["file"]


def test_the_rules_agree_with_git(project):
    paths = ["a", "b/a", "b/c.x", "b/d/a", "b/d/e.x", "c.x", "d/b/f", "d/c.x/g", "e f", "é.x"]
    project.write(dict.fromkeys(paths, ""))
    project.git("init", "-q")
    parts = ["a", "b", "d", "*.x", "*", "**", "?", "[ac]*", "b/d", "d/**", "**/a", "b/*", "e\\ f"]
    chance = random.Random(1)
    for _ in range(150):
        for folder in ("", "b/"):
            rules = (
                chance.choice(["", "", "!"])
                + chance.choice(["", "", "/"])
                + chance.choice(parts)
                + chance.choice(["\n", "\n", "/\n", "\r\n"])
                for _ in range(chance.randrange(5))
            )
            project.write({f"{folder}.gitignore": chance.choice(["", "\ufeff"]) + "".join(rules)})
        command = ["git", "check-ignore", "-z", "--stdin"]
        said = subprocess.run(
            command, input="\0".join(paths), cwd=project.root, capture_output=True, text=True
        )
        with Tree(project.root) as tree:
            ignores = workspace_ignores(project.root, tree, None, "")
            ours = [path for path in paths if ignores.ignored(path, False)]
        assert ours == said.stdout.split("\0")[:-1], project.read(".gitignore")


def test_ignored_files_last_when_their_folder_gets_a_tracked_file(each_shadow):
    project = each_shadow.write({".gitignore": "data/\n"}).init_git()
    project.sh("mkdir data; echo precious > data/model")
    project.write({"data/.gitkeep": ""}).git("add", "-f", "data/.gitkeep")
    assert project.sh("ls -A data; cat data/model") == ".gitkeep\nmodel\nprecious\n"


def test_a_task_keeps_its_base_rather_than_lose_an_ignored_file(each_shadow):
    project = each_shadow.write({".gitignore": "model\n"})
    project.sh("echo precious > model")
    project.write({".gitignore": "", "model": "the user's\n"})
    assert project.sh("cat model") == "precious\n"
    assert "keeps its old base" in project.notices.messages[-1]


def test_ignored_files_can_be_committed_round_after_round(each_shadow):
    project = each_shadow.write({".gitignore": "*.db\nout/\n", "a.db": "one\n"})
    for word in ("two", "three"):
        project.sh(f"mkdir -p out; echo {word} | tee a.db out/a")
        project.task().commit(include_ignored=True)
        assert project.read("a.db") == project.read("out/a") == f"{word}\n"
    (project.root / "out/a").unlink()
    project.sh("true")
    assert project.task().commit(include_ignored=True).applied == ()


def test_ignored_files_that_the_task_never_saw_are_not_deleted(each_shadow, tmp_path):
    (tmp_path / "older").mkdir()
    (tmp_path / "older/mine").write_text("mine\n")
    project = each_shadow.write({".gitignore": "build/\n", "build/old": ""}).settle()
    project.sh("rm -r build; mkdir build; touch build/new")
    (tmp_path / "older").rename(project.root / "build/older")
    project.sh("true")
    with pytest.raises(ConflictError, match="build/older/mine"):
        project.task().commit(include_ignored=True)


def test_a_folder_that_only_ignored_files_keep_is_no_change_after_an_undo(each_shadow):
    project = each_shadow.write({".gitignore": "*.db\n", "src/a": "a\n", "src/l.db": ""})
    project.sh("mv src lib")
    project.task().commit()
    project.sh("true")
    project.task().undo()
    assert project.changes() == {}
