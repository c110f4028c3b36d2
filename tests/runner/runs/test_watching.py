"""Steps in runs without hooks."""

import os
import subprocess
import sys

import pytest

from cowtask.runner.runs import watcher
from cowtask.sandbox.system import file_events
from support.agents import listed, stand_in, stand_in_program, wait_until


def test_a_step_closes_whenever_writing_goes_quiet(each_shadow):
    project = each_shadow.write({".gitignore": "*.log\n", "src/old": ""})
    command = [stand_in_program("build")]
    with stand_in(project, "-m", "build", command=command, greets=False) as build:
        build.sh("(while :; do echo line >> busy.log; sleep 0.1; done) >/dev/null 2>&1 &")
        # Made under an ignored name, so that no step can close on half of it.
        make = "mkdir -p new.log/b; touch new.log/b/c; mv new.log src/a"
        for number, script in enumerate((make, "rm src/a/b/c"), 1):
            build.sh(script)
            wait_until(lambda number=number: len(listed(project)) >= number)
    assert [step[:2] for step in listed(project)] == [(1, "build")] * 2
    assert listed(project)[0][2] == ["src/a/b/c"]


def test_codex_waits_for_its_first_prompt_unless_it_writes_unheard(project):
    with stand_in(project, "-m", "run", command=[stand_in_program("codex")], greets=False) as codex:
        assert project.task().status().activity == "waiting"
        codex.sh("touch a")
        wait_until(lambda: listed(project))
        assert project.task().status().activity == "working"
    assert listed(project) == [(1, "run", ["a"])]
    assert "no hook of codex was heard" in codex.said


def test_ignored_folders_are_not_watched(project, monkeypatch):
    project.sh("echo deps/ > .gitignore; mkdir -p deps/a/b src/c .git/d")
    watched, real = [], file_events.watch

    def watch(top, folders):
        watched.append(folders)
        os.write(writing, b"\n")
        return real(top, folders)

    monkeypatch.setattr(file_events, "watch", watch)
    monkeypatch.setattr(watcher, "LONG_SECONDS", 0)
    reading, writing = os.pipe()
    with open(reading), open(writing), open(os.devnull, "w") as nothing:
        project.sh("read line", stdio=(reading, nothing.fileno(), nothing.fileno()))
    assert watched == [["", "src", "src/c"]]


def test_a_watcher_that_fails_loses_nothing(project, monkeypatch):
    reading, writing = os.pipe()

    def refuse(top, folders):
        os.write(writing, b"\n")
        raise OSError("no watches are left")

    monkeypatch.setattr(file_events, "watch", refuse)
    monkeypatch.setattr(watcher, "LONG_SECONDS", 0)
    with open(reading), open(writing), open(os.devnull, "w") as nothing:
        stdio = (reading, nothing.fileno(), nothing.fileno())
        project.sh("touch a; read line; touch b", title="build", stdio=stdio)
    assert listed(project) == [(1, "build", ["a", "b"])]
    assert "no watches are left" in project.notices.messages[-1]


@pytest.mark.parametrize("kind", [file_events._Inotify, file_events._Watchfiles])
def test_each_source_of_events_names_what_changed(tmp_path, kind):
    (tmp_path / "src").mkdir()
    with kind(str(tmp_path), ["", "src"]) as events:
        assert events.wait(0) == set()
        (tmp_path / "src/a").touch()
        assert wait_until(lambda: events.wait(None)) == {"src/a"}
        events.wake()
        wait_until(lambda: not events.wait(None))


def test_a_short_run_does_not_load_the_watcher_and_has_a_step(project):
    script = (
        "import sys; from cowtask.runner import Workspace;"
        " from cowtask.runner.runs import watcher; watcher.LONG_SECONDS = 600;"
        " Workspace('.').task(create=True).run(['true']); print('watchfiles' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.root) == b"False\n"
    assert listed(project) == [(1, "true", [])]
