"""`task try`: making attempts, running and checking them, stopping and removing them."""

import json
import os
import signal
import socket
import subprocess
import threading

import pytest

from cowtask.runner import BusyError, SandboxOptions, TaskError, UsageError, Workspace
from cowtask.sandbox.shadow import freeze
from support.boxes import eventually
from support.keyed_server import serving
from support.needs import need_program
from support.project import TASK, snapshot
from support.terminals import terminals

NUMBER = "echo $COWTASK_ATTEMPT > n"


def sh(script):
    return ["sh", "-c", script]


def states(found):
    return [each.state for each in found.attempts]


def comes_to(project, *wanted):
    eventually(
        lambda: states(project.workspace.compare()) == list(wanted),
        lambda: f"{wanted}, after {states(project.workspace.compare())},",
    )


def held(progress):
    return [each.task for each in progress if each.detail == "held"]


@pytest.mark.ordinary
def test_each_attempt_has_its_number_and_its_checks_leave_nothing(each_level):
    project = each_level.write({"a": "a\n", ".gitignore": "cache\n"}).init_git()
    before = snapshot(project.root, skip=())
    writes = "echo x > a; echo x > cache; echo x > junk; git commit -qam check"
    found = project.workspace.try_(
        "fix", sh(NUMBER), count=2, checks=[writes, "cat n; grep -q 2 n"], sandbox=project.sandbox
    )
    assert [(a.task, a.exit_code, a.passed) for a in found.attempts] == [
        ("fix-1", 0, False),
        ("fix-2", 0, True),
    ]
    assert [(c.passed, c.output) for c in found.attempts[0].checks] == [(True, ""), (False, "1\n")]
    assert project.task("fix-2").listdir("") and not project.task("fix-2").status().ignored
    assert (project.changes("fix-2"), project.task("fix-2").git_work()) == ({"n": "created"}, ())
    assert len(list((project.state / "tasks").iterdir())) == 2
    assert snapshot(project.root, skip=()) == before
    project.task("fix-2").commit()
    assert project.git("status", "--short") == "?? n\n"


def test_a_check_sees_ignored_files_and_cannot_reach_the_workspace(project, tmp_path):
    project.write({".gitignore": "built\n"})
    (tmp_path / "private").write_text("x")
    checks = ["test -e built", f"test ! -e {tmp_path}/private", f"touch {project.root}/escaped"]
    found = project.workspace.try_("fix", sh("touch built"), count=1, checks=checks)
    assert states(found) == ["passed"] and not (project.root / "escaped").exists()


def test_attempts_run_side_by_side_up_to_the_jobs_and_from_one_base(project, gate, monkeypatch):
    project.write({"a": "old\n"})
    freezes, real, most = [], freeze.freeze, []
    monkeypatch.setattr(freeze, "freeze", lambda *given: freezes.append(1) or real(*given))

    def watch(progress):
        most.append(sum(each.state in ("running", "checking") for each in progress))
        if held(progress) == ["fix-1", "fix-2"] and project.read("a") == "old\n":
            assert progress[2].state == "waiting"
            assert {each.state for each in project.workspace.overview().tasks} == {"working"}
            project.write({"a": "new\n"})
            gate.open()

    found = project.workspace.try_(
        "fix",
        sh(f"{gate.wait}; cp a b"),
        jobs=2,
        checks=["grep old a"],
        sandbox=gate.sandbox,
        on_progress=watch,
    )
    assert (states(found), max(most), len(freezes)) == (["passed"] * 3, 2, 1)
    assert project.in_copy("b", "fix-3") == "old\n"


def test_a_failure_ends_no_other_attempt(project):
    commands = sh("echo half > a; echo broke; exit 7"), ["no-such-program"], sh("kill -9 $$")
    found = project.workspace.try_("fix", *commands, sh(NUMBER), jobs=1)
    assert [each.exit_code for each in found.attempts] == [7, 127, 137, 0]
    assert states(found) == ["failed", "failed", "failed", "passed"]
    assert found.attempts[0].output == "broke\n" and "no-such-program" in found.attempts[1].error
    assert project.in_copy("a", "fix-1") == "half\n"


def test_a_failed_attempt_passes_once_a_later_run_has_finished_its_work(project):
    workspace = project.workspace
    workspace.try_("fix", sh("touch half; exit 1"), sh("touch done"), checks=["test -e done"])
    project.sh("ls", "fix-1")
    assert workspace.compare().attempts[0].exit_code == 1
    project.sh("touch done", "fix-1")
    # A later command that fails, such as a search, takes nothing from an attempt.
    assert project.task("fix-2").run(["false"]).exit_code == 1
    assert states(workspace.compare()) == ["stale", "passed"]
    assert states(workspace.compare(check=True)) == ["passed", "passed"]


def test_first_stops_those_that_run_and_skips_those_that_wait(project, gate):
    def watch(progress):
        if held(progress) == ["fix-2", "fix-3"]:
            gate.open()

    found = project.workspace.try_(
        "fix",
        sh("true"),
        sh(f"{NUMBER}; {gate.wait}"),
        sh(f"{NUMBER}; echo held; sleep 600"),
        sh(NUMBER),
        checks=["test -e n"],
        jobs=2,
        first=True,
        sandbox=gate.sandbox,
        on_progress=watch,
    )
    assert states(found) == ["failed", "passed", "stopped", "skipped"]
    assert (project.in_copy("n", "fix-3"), project.changes("fix-4")) == ("3\n", {})


@pytest.mark.slow
def test_the_timeout_holds_for_the_command_and_for_a_check(project):
    found = project.workspace.try_(
        "fix", ["sleep", "600"], count=1, timeout=0.2, checks="sleep 600"
    )
    (attempt,) = found.attempts
    assert (attempt.exit_code, attempt.timed_out, attempt.checks[0].timed_out) == (124, True, True)


def test_from_starts_all_from_that_commit(project):
    project.write({"a": "first\n"}).init_git().git("tag", "v1")
    project.write({"a": "second\n"}).git("commit", "-qam", "second")
    project.write({"a": "uncommitted\n"})
    script = "cp a b; git add b; git commit -qm copy"
    found = project.workspace.try_(
        "fix", sh(script), count=2, start_from="v1", checks=["grep first a b"]
    )
    assert states(found) == ["passed"] * 2
    assert [(each.path, each.groups) for each in found.symbols] == [("b", (("fix-1", "fix-2"),))]
    project.task("fix-2").commit(branch="pr")
    assert project.git("log", "--format=%s", "pr").split() == ["copy", "start"]


@pytest.mark.slow
def test_the_checks_of_the_settings_judge_from_the_top(project):
    project.write({"sub/a": "a\n"}).configure('checks = ["test -e sub/n"]')
    below = Workspace(project.init_git().root / "sub")
    assert below.try_("fix", sh(NUMBER), count=1).attempts[0].checks[0].passed
    assert below.try_("own", sh(NUMBER), count=1, checks=["test -e n"]).attempts[0].passed
    assert states(project.workspace.compare(["fix", "own"], check=True)) == ["passed"] * 2


@pytest.mark.slow
def test_the_network_options_hold_for_command_and_checks(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        knock = f"bash -c ': > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        for net, reaches in (("host", True), ("none", False)):
            (attempt,) = project.workspace.try_(
                net, sh(knock), count=1, checks=[knock], sandbox=SandboxOptions(net=net)
            ).attempts
            assert (attempt.exit_code == 0, attempt.checks[0].passed) == (reaches, reaches)


def test_a_secret_reaches_command_and_checks_but_is_not_kept(project):
    key = "sk-ant-api03-" + "x7Kq" * 10
    found = project.workspace.try_(
        "fix", sh("echo $MY_TOKEN"), count=1, env={"MY_TOKEN": key}, checks=["printenv MY_TOKEN"]
    )
    assert found.attempts[0].passed and key not in repr(found)
    assert key not in (project.state / "tasks/1/attempt").read_text()


def test_the_value_of_a_key_is_not_kept_under_any_name(project):
    options = {"env": {"FOO": "plainvalue"}, "sandbox": SandboxOptions(secrets=["FOO=api.test"])}
    command = "echo $FOO"
    (attempt,) = project.workspace.try_(
        "t", sh(command), count=1, checks=[command], **options
    ).attempts
    assert (
        attempt.output.startswith("cowtask-mask-FOO-")
        and attempt.checks[0].output == attempt.output
    )
    assert "plainvalue" not in (project.state / "tasks/1/attempt").read_text()


def test_one_answer_holds_for_all_attempts_of_a_try_and_for_their_checks(project):
    with serving() as server:
        target = f"127.0.0.1:{server.port}"
        get = f"{need_program('curl')} -fs --noproxy '' http://{target}/"
        try:
            project.cli("try", "t", "-d", "-j2", "--net", "ask", "--check", get, "--", *sh(get))
            eventually(lambda: all(project.task(name).questions() for name in ("t-1", "t-2")))
            assert "t-1 waits for" in project.cli("allow", "t", code=2).stderr
            assert len(project.json("allow", "t", target, "--dry-run")["answered"]) == 2
            assert project.task("t-1").questions()
            answer = project.json("allow", "t", target)
            assert (answer["task"], len(answer["answered"])) == ("t", 2)
            comes_to(project, "passed", "passed", "passed")
        finally:
            project.cli("stop", "t")


def test_a_key_reaches_its_host_from_each_command_and_check(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "real-value-123456")
    with serving() as server:
        target = f"localhost:{server.port}"
        get = f'{need_program("curl")} -fs -H "Authorization: $SHOP_TOKEN" http://{target}/'
        sandbox = SandboxOptions(secrets=[f"SHOP_TOKEN={target}"])
        found = project.workspace.try_("t", sh(get), count=2, checks=[get], sandbox=sandbox)
    assert server.logins == ["real-value-123456"] * 4
    assert all(each.output.startswith("<cowtask-mask-SHOP_TOKEN-") for each in found.attempts)


def test_a_check_can_use_what_its_attempt_has_installed_at_any_level(each_level):
    each_level.write({".gitignore": "deps/\n", "code": "old\n"})
    install = """
        mkdir deps; printf '#!/bin/sh\\ncat %s/code\\n' "$PWD" > deps/run; chmod 555 deps/run
        ln -s "$PWD/deps/run" ~/run; echo "$PWD" > where
    """
    checks = ["echo new > code; ~/run; cat where"]
    options = {"count": 1, "checks": checks, "sandbox": each_level.sandbox}
    (attempt,) = each_level.workspace.try_("t", sh(install), **options).attempts
    assert attempt.checks[0].output == "new\n" + each_level.in_copy("where", "t-1")


def test_a_fork_uses_its_own_code_through_what_its_source_has_installed(each_level):
    each_level.write({".gitignore": "deps/\n", "code": "old\n"})
    each_level.sh("""mkdir deps; echo "cat $PWD/code" > deps/run""")
    each_level.task().fork("other")
    assert each_level.sh("echo new > code; sh deps/run", "other") == "new\n"


def test_only_the_end_of_long_output_is_kept(project):
    found = project.workspace.try_("fix", sh(r"seq 200000; printf '\033[31m\377red\n'"), count=1)
    output = found.attempts[0].output
    assert len(output) == 16_000 and output.endswith("200000\n\ufffdred\n")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("fix", {"count": 0}, "from 1 to 1,000"),
        ("fix", {"count": 1001}, "from 1 to 1,000"),
        ("fix", {"jobs": 0}, "--jobs"),
        ("fix", {"checks": [" "]}, "check is empty"),
        ("fix", {"checks": ["a\0"]}, "zero byte"),
        ("fix", {"start_from": "nowhere"}, "nowhere"),
        ("fix", {"agent": "nobody"}, "nobody"),
        ("fix", {"memory": "much"}, "much"),
        ("fix", {"env": {"": "x"}}, "environment variable"),
        ("fix", {"sandbox": SandboxOptions(publish=["8000:80"])}, "port 8000"),
        ("fix", {"sandbox": SandboxOptions(read=["absent"])}, "absent"),
        ("a/b", {}, "cannot name a task"),
        ("x" * 63, {}, "cannot name a task"),
        ("taken", {}, "already a task taken-2"),
        ("taken-2", {}, "already a task taken-2"),
    ],
)
def test_bad_input_makes_no_task(project, name, arguments, cause):
    project.init_git().task("taken-2").write("a", b"a")
    with pytest.raises(UsageError, match=cause):
        project.workspace.try_(name, ["true"], **arguments)
    assert project.workspace.task_names() == ["taken-2"]
    assert len(list((project.state / "tasks").iterdir())) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["echo", "hi"], "`task try fix -- echo hi`"),
        (["--with", "true", "--", "true"], "either --with or"),
        (["--with", ""], "is empty"),
        (["-n", "3", "--with", "true", "--with", "false"], "cannot share -n 3"),
    ],
)
def test_a_wrong_command_line_is_explained(project, words, cause):
    assert cause in project.cli("try", "fix", *words, code=2).stderr


def test_the_exit_code_and_the_json(project):
    said = project.cli("try", "fix", "--json", "--with", "exit 3", "--with", NUMBER)
    found = json.loads(said.stdout)
    assert [(a["task"], a["exit_code"], a["passed"]) for a in found["attempts"]] == [
        ("fix-1", 3, False),
        ("fix-2", 0, True),
    ]
    assert [(s["path"], s["name"], s["groups"]) for s in found["symbols"]] == [
        ("n", "", [["fix-2"]])
    ]
    assert said.stderr == "" and project.json("compare", "fix") == found
    said = project.cli("try", "bad", "-n1", "--check", "echo why; false", "--", "true", code=1)
    assert "task: bad-1 failed" in said.stderr and "│ why" in said.stdout


def test_a_dry_run_makes_nothing(project):
    said = project.cli("try", "fix", "-n2", "--dry-run", "--check", "make", "--", "echo", "a b")
    assert said.stdout.splitlines() == [
        "would run fix-1: echo 'a b'",
        "would run fix-2: echo 'a b'",
        "would check each with: make",
    ]
    assert project.workspace.task_names() == []


@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)],
    ids=str,
)
def test_a_signal_ends_all_attempts_and_keeps_their_changes(project, gate, number):
    words = ["try", "fix", "-j2", *gate.flags, "--", *sh(f"{NUMBER}; {gate.wait}")]
    with subprocess.Popen([TASK, *words], cwd=project.root, start_new_session=True) as process:
        eventually(lambda: project.workspace.tries())
        eventually(lambda: project.changes("fix-1") and project.changes("fix-2"))
        os.killpg(process.pid, number)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    killed = number == signal.SIGKILL
    comes_to(project, *["interrupted"] * 3 if killed else ["stopped", "stopped", "skipped"])
    assert project.in_copy("n", "fix-2") == "2\n"
    eventually(lambda: not any(each.running for each in project.workspace.overview().tasks))
    assert len(project.workspace.remove_tasks(["fix"], force=True).tasks) == 3


@pytest.mark.parametrize("where", ["progress", "signal handler"])
def test_a_fault_of_the_callers_stops_the_attempts(project, gate, where, request):
    former = signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
    request.addfinalizer(lambda: signal.signal(signal.SIGUSR1, former))
    later = threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGUSR1))

    def watch(progress):
        if held(progress) and where == "progress":
            raise ZeroDivisionError
        if held(progress) and not later.ident:
            later.start()

    with pytest.raises(ZeroDivisionError):
        project.workspace.try_(
            "fix", sh(gate.wait), jobs=1, sandbox=gate.sandbox, on_progress=watch
        )
    assert states(project.workspace.compare()) == ["stopped", "skipped", "skipped"]


def test_a_detached_try_goes_on_and_can_be_stopped_in_part(project, gate):
    words = ["-j1", "--check", "test -e n", *gate.flags, "--", *sh(f"{NUMBER}; {gate.wait}")]
    assert "in the background" in project.cli("try", "fix", "--detach", *words).stderr
    workspace = project.workspace
    assert states(workspace.compare()) == ["running", "waiting", "waiting"]
    with pytest.raises(BusyError, match="still waiting"):
        workspace.remove_tasks(["fix-3"], force=True)
    with pytest.raises(BusyError, match="still at work"):
        workspace.compare(check=True)
    assert project.task("fix-2").stop().attempt == "waiting"
    gate.open()
    comes_to(project, "passed", "skipped", "passed")
    assert workspace.compare().attempts[2].output == "held\n"


@pytest.mark.slow
def test_stop_takes_the_name_of_a_try_and_ends_checks_too(project, gate):
    project.workspace.try_(
        "fix", sh(NUMBER), count=2, jobs=1, checks=[gate.wait], sandbox=gate.sandbox, detach=True
    )
    comes_to(project, "checking", "waiting")
    assert project.cli("stop", "fix").stdout.splitlines() == [
        "stopped the checks of fix-1",
        "stopped fix-2 before its start",
    ]
    assert states(project.workspace.compare()) == ["unchecked", "skipped"]
    assert len(list((project.state / "tasks").iterdir())) == 2
    gate.open()
    assert states(project.workspace.compare(["fix-1"], check=True)) == ["passed"]


def test_a_terminal_shows_live_progress_until_ctrl_c(project, gate):
    project.write({"agent": rf"{NUMBER}; printf '\033]0;title\a'; {gate.wait}"})
    with terminals(project.root) as opened:
        terminal = opened.open(120, 30)
        terminal.enter(f"clear; task try fix -j2 {' '.join(gate.flags)} -- sh agent; echo code $?")
        terminal.shows("2 running, 1 waiting")
        eventually(lambda: terminal.screen().count("held") == 2, terminal.screen)
        assert terminal.screen().count("fix-1") == 1 and terminal.fact("pane_title") != "title"
        terminal.press("C-c")
        terminal.shows("code 130")
        screen = " ".join(terminal.screen().split())
    assert "result stopped stopped skipped" in screen and "running" not in screen


def test_rm_takes_all_attempts_or_none(project):
    workspace = project.workspace
    workspace.try_("fix", ["true"], sh(NUMBER), sh("touch m"))
    project.task("fix-9").write("own", b"")
    with pytest.raises(UsageError, match="already attempts named fix"):
        workspace.try_("fix", ["true"])
    with pytest.raises(UsageError, match="fix is a try") as error:
        workspace.task("fix").status()
    assert "fix-1" in error.value.hint
    project.task("fix-2").commit()
    with pytest.raises(TaskError, match=r"fix-3 would lose 1 uncommitted change \(m\)"):
        workspace.remove_tasks(["fix"])
    assert len(workspace.remove_tasks(["fix"], force=True, dry_run=True).tasks) == 3
    assert len(workspace.task_names()) == 4
    assert project.cli("rm", "fix", "--force").stdout.count("removed task") == 3
    assert (workspace.task_names(), workspace.tries()) == (["fix-9"], {})
    workspace.undo()
    assert not (project.root / "n").exists()
