"""`--net ask` and `task allow`, with real sandboxes and a server on loopback."""

import os
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cowtask.runner import SandboxOptions, SettingsError, UsageError
from cowtask.runner.settings import load_settings
from support.levels import LEVELS, need_level
from support.mirrors import requests, serving
from support.needs import need_program
from support.project import TASK, Project
from support.waiting_run import running


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    need_level(LEVELS[0])
    need_program("curl")
    project = Project(tmp_path / "shop", LEVELS[0])
    project.configure('net = "ask"\nask_timeout = 90')
    return project


@pytest.fixture
def host(tmp_path):
    with serving(tmp_path / "served") as port:
        yield f"shop.localhost:{port}"


def fetch(host):
    return f"curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' http://{host}/"


def until(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_a_detached_run_waits_tells_and_goes_on_when_allowed(project, host, tmp_path):
    told = tmp_path / "told"
    tell = f'echo "$COWTASK_STATE,$COWTASK_HOST,$COWTASK_MESSAGE" >> {told}'
    project.configure(f"ask_timeout = 90\nnotify = '{tell}'")
    project.cli("run", "fix", "--net", "ask", "--detach", "--", "sh", "-c", f"{fetch(host)} > got")
    task = project.task("fix")
    try:
        (question,) = until(task.questions)
        assert (question.target, question.private) == (host, True)
        assert question.expires - question.asked == pytest.approx(90)
        listed = project.cli("list").stdout
        assert "waiting for you" in listed
        assert f"task allow fix {host}" in listed
        until(lambda: told.exists() and told.read_text())
        assert told.read_text() == f"waiting,{host},fix asks to reach {host}\n"

        assert task.allow(host, dry_run=True).answered == task.questions() == (question,)
        assert requests(tmp_path / "served") == []
        project.sh("true", "other")
        assert project.json("allow", host) == {
            "task": "fix",
            "host": host,
            "allowed": True,
            "always": False,
            "answered": [vars(question)],
            "dry_run": False,
        }
        assert task.questions() == ()
        until(lambda: not task.latest_run().running)
    finally:
        task.stop()
    assert project.in_copy("got", "fix") == "200"


def test_a_joined_command_asks_and_cannot_answer_itself(project, host, tmp_path):
    task, state = project.task(), os.environ["COWTASK_HOME"]
    allow = f"{shlex.quote(TASK)} allow {host} --always"
    own = f"COWTASK_HOME={state} {allow}; env -u COWTASK_HOME -u COWTASK_INSIDE {allow}"
    with running(project), ThreadPoolExecutor(1) as pool:
        got = pool.submit(project.sh, f"({own}) > /dev/null 2>&1 || true; {fetch(host)}")
        until(task.questions)
        assert any(
            f"task allow default {host}" in each for each in until(lambda: project.notices.messages)
        )
        task.allow(host, deny=True)
        assert got.result() == "403"
    assert requests(tmp_path / "served") == []


def test_an_answer_lasts_for_its_task_its_forks_and_checks_and_always_for_all(project, host):
    check = f"[[checks]]\ncommand = {'test $(' + fetch(host) + ') = 200'!r}"
    project.configure(f'net = "ask"\nask_timeout = 0.05\n{check}')
    assert project.sh(f"touch new; {fetch(host)}", "fix") == "403"
    assert [(h.target, h.allowed) for h in project.task("fix").status().hosts] == [(host, False)]
    assert project.task("fix").allow(host).answered == ()
    project.task("fix").fork("twin")
    assert [project.sh(fetch(host), name) for name in ("twin", "other")] == ["200", "403"]
    assert [each.passed for each in project.task("fix").commit().checks] == [True]

    elsewhere = Project(project.root.with_name("elsewhere"), project.level)
    elsewhere.cli("allow", host, "--always")
    assert project.sh(fetch(host), "other") == "200"
    elsewhere.task().allow(host, deny=True, always=True)
    assert project.sh(fetch(host), "twin") == "403"


def test_a_killed_run_leaves_no_question(project, host):
    task = project.task()
    project.sh("true")
    with subprocess.Popen([TASK, "run", "--", "sh", "-c", fetch(host)], cwd=project.root) as run:
        try:
            until(task.questions)
        finally:
            run.send_signal(signal.SIGKILL)
    assert task.questions() == ()
    with running(project):
        assert task.questions() == ()


def test_what_cannot_be_answered_is_refused(project):
    project.sh("true", sandbox=SandboxOptions(net="listed", allow_hosts=["b.example"]))
    with pytest.raises(UsageError, match=r"opens b\.example:80 for task default"):
        project.task().allow("b.example:80", deny=True, always=True)
    with pytest.raises(UsageError, match="`listed`, which asks about no host"):
        project.task().allow("a.example")
    with pytest.raises(UsageError, match="is not a host"):
        project.task().allow("https://a.example/", always=True)
    assert "name one host" in project.cli("allow", "default", code=2).stderr
    assert not Path(os.environ["COWTASK_HOME"], "answers").exists()


def test_a_workspace_can_only_tighten_the_asking(project):
    def in_force(text):
        settings = load_settings(project.write({".cowtask.toml": text}).root)
        return settings.net, settings.ask_timeout

    assert in_force('net = "public"\nask_timeout = 9000') == ("ask", 90)
    assert in_force('net = "listed"\nask_timeout = 5') == ("listed", 5)
    with pytest.raises(SettingsError, match="seconds above 0"):
        in_force('ask_timeout = "soon"')
