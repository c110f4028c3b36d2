"""`task list`: each state, and that what it remembers never outlives a change."""

import json
import os
import resource
import signal
import subprocess

import pytest

from cowtask.runner import TaskError
from cowtask.runner.review import measures
from cowtask.sandbox.tree import remove_tree
from support.agents import stand_in, wait_until
from support.project import TASK
from support.waiting_run import running


def listed(project, name="default"):
    """Asked twice, so that the second answer is a remembered one."""
    first, second = (
        {each.task: each for each in project.settle().workspace.overview().tasks}[name]
        for _ in range(2)
    )
    assert vars(first) | {"disk_bytes": 0} == vars(second) | {"disk_bytes": 0}
    return second


@pytest.fixture
def scans(monkeypatch):
    names, scan = [], measures.scan
    monkeypatch.setattr(measures, "scan", lambda task: names.append(task.name) or scan(task))
    return names


def test_the_state_follows_commit_undo_and_the_users_edits(each_shadow):
    project = each_shadow.write({"src/a.txt": "one\n"})
    project.sh("printf 'two\\nthree\\n' > src/a.txt", title="first")
    project.sh("true", title="second")
    task = listed(project)
    assert (task.state, task.exit_code, task.changes) == ("finished", 0, 1)
    assert (task.title, task.latest_title, task.added, task.removed) == ("first", "second", 2, 1)

    project.write({"src/a.txt": "uno\n"})
    assert (listed(project).state, listed(project).conflicts) == ("conflict", 1)
    project.write({"src/a.txt": "one\n"})
    assert listed(project).state == "finished"

    project.task().commit()
    assert (listed(project).state, listed(project).changes) == ("committed", 0)
    project.task().undo()
    assert listed(project).state == "finished"
    project.task().redo()
    assert listed(project).state == "committed"
    project.task().write("b.txt", b"b\n")
    assert (listed(project).state, listed(project).changes) == ("finished", 1)


def test_a_folder_that_became_a_file_is_a_conflict(project):
    project.write({"src/a.txt": "a\n"}).sh("touch src/new.txt")
    assert listed(project).state == "finished"
    remove_tree(project.root / "src")
    assert listed(project).state == "finished"
    project.write({"src": "now a file"})
    assert listed(project).state == "conflict"


def test_git_work_keeps_a_task_from_being_committed_and_the_branch_moves_on(project):
    project.write({"a": "a\n"}).init_git().sh("echo b > a")
    project.task().commit()
    assert (listed(project).state, listed(project).behind) == ("committed", 0)
    project.git("commit", "-qam", "more")
    assert (listed(project).branch, listed(project).behind) == ("main", 1)
    project.sh("git commit -q --allow-empty -m empty")
    assert (listed(project).state, listed(project).changes) == ("finished", 0)


def test_a_landing_on_another_branch_shows_while_it_stands(project):
    project.write({"a": "a\n"}).init_git().sh("echo b > a; git commit -qam b; touch rest")
    task = project.task()
    task.commit(branch="review")
    assert (listed(project).state, listed(project).landed_on) == ("finished", "review")
    assert "finished, commits on review" in project.cli("list").stdout
    assert "what landed on review is still listed" in project.cli("status").stdout
    with pytest.raises(TaskError, match="but for what has landed on review") as refusal:
        task.remove()
    _, *hinted = refusal.value.hint.split("`")[1].split()
    assert "Rest" in project.cli(*hinted).stdout
    task.undo()
    assert listed(project).landed_on is None
    task.redo()
    assert listed(project).landed_on == "review"
    project.git("branch", "-m", "review", "other")
    assert listed(project).landed_on is None
    with pytest.raises(TaskError) as refusal:
        task.remove()
    assert "landed" not in refusal.value.message
    project.git("branch", "-m", "other", "review")
    task.commit(squash=True)
    assert (listed(project).state, listed(project).landed_on) == ("committed", None)


def test_a_failure_shows_until_its_work_is_committed(project):
    project.task().run(["sh", "-c", "touch a; exit 3"])
    (task,) = project.json("list")["tasks"]
    assert (task["state"], task["exit_code"]) == ("failed", 3)
    assert "failed (3)" in project.cli("list").stdout
    assert "the last run failed with code 3; to resume: task run" in project.cli("status").stdout
    project.task().commit()
    assert listed(project).state == "committed"
    project.task().run(["false"])
    assert listed(project).state == "failed"


def test_an_agent_works_waits_and_is_interrupted(project):
    with stand_in(project) as agent:
        agent.prompt("Add a")
        assert listed(project).state == "working"
        call = agent.begin("Bash", command="touch a")
        agent.hook("PermissionRequest", **call)
        assert (listed(project).state, listed(project).activity) == ("waiting", "working")
        agent.end(call)
        assert listed(project).state == "working"
        question = agent.begin("AskUserQuestion")
        assert listed(project).state == "waiting"
        agent.end(question)
        agent.hook("Notification", notification_type="auth_success")
        assert listed(project).state == "working"
        agent.bash("touch a")
        agent.stop()
        assert (listed(project).state, listed(project).exit_code) == ("waiting", None)
        assert "waiting for you" in project.cli("list").stdout
        agent.process.kill()
        agent.process.wait()
    wait_until(lambda: not project.task().status().running)
    assert listed(project).state == "interrupted"
    resume = "task run default -- claude --resume first"
    assert resume in project.cli("list").stdout
    assert f"the last run was interrupted; to resume: {resume}" in project.cli("status").stdout


def test_what_a_running_command_writes_shows_before_any_step(each_shadow):
    project = each_shadow.write({"src/a": "a\n", ".gitignore": "*.log\n"})
    with stand_in(project) as agent:
        for script, expected in (
            ("true", (0, 0)),
            ("echo b >> src/a; echo x > x.log", (1, 1)),
            ("echo c >> src/a", (1, 2)),
            ("echo d > src/d", (2, 3)),
            ("rm src/d", (1, 2)),
            (": > .gitignore", (3, 3)),
        ):
            agent.sh(script)
            task = listed(project)
            assert (task.changes, task.added) == expected, script


def test_only_what_may_have_changed_is_scanned(project, scans):
    project.write({"a": "a\n", "b": "b\n"})
    for name in "ab":
        project.sh(f"echo more >> {name}", name)
    with running(project, name="c"):
        on_overlay = listed(project, "c").shadow == "overlay"
        scans.clear()
        project.write({"other": "", "b": "mine\n"})
        listed(project, "a")
        assert scans == ["b"] if on_overlay else set(scans) == {"b", "c"}


def test_new_ignore_rules_and_damage_are_noticed(project, scratch_home):
    project.init_git().sh("touch a.tmp b")
    assert listed(project).changes == 2
    (scratch_home / ".config/git").mkdir(parents=True)
    (scratch_home / ".config/git/ignore").write_text("*.tmp\n")
    assert listed(project).changes == 1
    remove_tree(next(project.state.glob("layers/mirror-*")) / "files")
    assert "missing or damaged" in listed(project).problem


def test_the_disk_follows_a_run_and_a_dropped_ignored_folder(project):
    project.write({".gitignore": "build/\n"}).sh("true")
    before = listed(project).disk_bytes
    project.sh("mkdir build; head -c 3000000 /dev/urandom > build/big")
    assert listed(project).disk_bytes > before + 2_900_000
    project.task().rollback(only=["build"])
    assert listed(project).disk_bytes < before + 1_000_000


def test_many_tasks_need_few_descriptors(project):
    project.write({"a": "a\n"}).sh("true")
    for number in range(15):
        project.task().fork(f"t{number}")

    def few():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    tasks = json.loads(project.cli("list", "--json", preexec_fn=few).stdout)["tasks"]
    assert [task["problem"] for task in tasks] == [None] * 16
    assert project.cli("rm", "--older-than", "0s", preexec_fn=few).stdout.count("removed") == 16


def test_a_title_stays_text(project):
    project.sh("true", title="a\x1b[2Jb\nc")
    assert "a\\x1b[2Jb c" in project.cli("list").stdout


def test_watching_prints_each_change_and_ends_with_its_reader(project):
    project.write({"a": "a\n"}).sh("echo b > a")
    command = [TASK, "list", "--watch", "--json"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as watcher:
        states = (json.loads(line)["tasks"][0]["state"] for line in watcher.stdout)
        assert next(states) == "finished"
        project.task().commit()
        assert "committed" in states


def test_watching_on_a_terminal_gives_the_screen_back(project):
    project.write({"a": "a\n"}).sh("echo b > a")
    (ours, its), seen = os.openpty(), b""
    with subprocess.Popen(
        [TASK, "list", "--watch"],
        cwd=project.root,
        env=os.environ | {"TERM": "xterm"},
        stdout=its,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watcher:
        os.close(its)
        try:
            while b"finished" not in seen:
                seen += os.read(ours, 4096)
            project.write({"a": "c\n"})
            while b"in conflict" not in seen:
                seen += os.read(ours, 4096)
            watcher.send_signal(signal.SIGINT)
            while b"\x1b[?1049l" not in seen:
                seen += os.read(ours, 4096)
            assert watcher.wait() == 0
        finally:
            watcher.kill()
            os.close(ours)


def test_the_list_agrees_with_status_after_every_kind_of_write(project):
    project.write({"a": "1\n2\n3\n", "b": "b\n"}).init_git()
    task = project.task()
    for act in (
        lambda: project.sh("sed -i s/2/two/ a; git mv b c; git commit -qam work; echo d > d"),
        lambda: project.write({"a": "1\nzwei\n3\n"}),
        lambda: task.sync(markers=True),
        task.undo,
        lambda: task.resolve(["a"], "mine"),
        lambda: task.commit(only=["d"], git=False),
        task.undo,
        task.redo,
        task.rollback,
        task.redo,
        lambda: task.back(1),
        project.workspace.gc,
    ):
        act()
        summary, changes = listed(project), task.status().changes
        assert (summary.changes, summary.conflicts, summary.added, summary.removed) == (
            len(changes),
            sum(bool(change.conflicts) for change in changes),
            sum(change.added for change in changes),
            sum(change.removed for change in changes),
        )
