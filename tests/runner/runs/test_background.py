"""Detached runs: starting, attaching, stopping, and what is left of one that was cut short."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cowtask.runner import SandboxError, UsageError
from cowtask.runner.runs import log
from cowtask.runner.state import run_records
from cowtask.sandbox.confine import access
from cowtask.sandbox.supervise import output, remote
from cowtask.sandbox.system.processes import maker_of
from support.agents import listed, stand_in, stand_in_program
from support.boxes import eventually, is_asleep, long_sleep
from support.project import TASK

pytestmark = pytest.mark.usefixtures("stops_its_runs")

# It draws once, and after that only says what it is told.
DRAWS = r"""
import os, signal, tty
tty.setraw(0)
os.write(1, b"\x1b[6n")
place = os.read(0, 32)[2:]
os.write(1, b"\x1b[?1049h\x1b[?1000h\x1b[3;5H\x1b[31mdrawn once\x1b[m after " + place)
def size(*_):
    os.write(1, b"\x1b[5H\x1b[Ksize %dx%d" % tuple(os.get_terminal_size()))
signal.signal(signal.SIGWINCH, size)
open("drawn", "w").close()
while (key := os.read(0, 1)) != b"q":
    os.write(1, b"\x1b[7Hkey " + key)
os._exit(7)
"""


def detach(project, script, **arguments):
    return project.task().run_detached(["sh", "-c", script], sandbox=project.sandbox, **arguments)


def attached(project, tmp_path, **arguments):
    with open(os.devnull) as nothing, open(tmp_path / "shown", "wb") as shown:
        left = project.task().attach(stdio=(nothing.fileno(), shown.fileno()), **arguments)
    return left, (tmp_path / "shown").read_bytes()


def newest_record(project):
    return run_records.every(next(project.state.glob("tasks/*")))[-1]


def process_of(record):
    with access.connect(record.folder)[0] as connection:
        return maker_of(connection)


def test_a_detached_run_is_followed_and_then_read_again(each_level):
    script = "echo one; until test -e go; do sleep 0.05; done; echo two >&2; touch made; exit 3"
    each_level.cli("run", "--detach", *each_level.flags, "--", "sh", "-c", script)
    latest = each_level.task().latest_run()
    assert (latest.running, latest.detached, latest.exit_code) == (True, True, None)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen([TASK, "attach"], cwd=each_level.root, **pipes) as attach:
        assert attach.stdout.readline() == b"one\n"
        each_level.sh("touch go")
        assert (attach.stdout.read(), attach.wait()) == (b"two\n", 3)
    assert not each_level.task().status().running
    assert each_level.changes() == {"go": "created", "made": "created"}
    assert each_level.cli("attach", code=3).stdout == "one\ntwo\n"
    latest = each_level.task().latest_run()
    assert (latest.running, latest.exit_code, latest.interrupted) == (False, 3, False)


def test_it_outlives_its_terminal_and_is_shown_on_others(project, tmux):
    project.write({"draws.py": DRAWS})
    first = tmux.open()
    first.enter(f"task run --detach -- {sys.executable} draws.py")
    first.shows("in the background")
    eventually(lambda: "drawn" in project.changes())
    first.close()

    second = tmux.open(100, 30)
    second.enter("task attach; echo left $?")
    second.shows("size 100x30")
    assert second.screen().splitlines()[2] == "    drawn once after 1;1R"
    assert "\x1b[31mdrawn once" in second.screen("-e")
    assert (second.fact("alternate_on"), second.fact("mouse_standard_flag")) == ("1", "1")
    second.resize(90, 20)
    second.shows("size 90x20")
    second.press("x")
    second.shows("key x")
    second.press("C-\\")
    second.shows("left 0")
    assert (second.fact("alternate_on"), second.fact("mouse_standard_flag")) == ("0", "0")

    second.enter("task attach")
    second.shows("key x")
    third = tmux.open(70, 15)
    third.enter("task attach")
    third.shows("size 70x15")
    second.shows("another terminal has attached")
    third.close()

    second.enter("task attach; echo ended $?")
    second.shows("size 90x20")
    second.press("q")
    second.shows("ended 7")
    second.enter("clear; task attach; echo again $?")
    second.shows("again 7")
    assert "drawn once" in second.screen()
    assert second.fact("alternate_on") == "0"


def test_kept_output_is_bounded_and_says_what_is_gone(project, tmp_path):
    detach(project, "seq 1500000")
    eventually(lambda: not project.task().latest_run().running)
    left, shown = attached(project, tmp_path)
    numbers = [int(line) for line in shown.splitlines()[1:]]
    assert (left.exit_code, numbers) == (0, list(range(numbers[0], 1500001)))
    kept = sum(file.stat().st_size for file in newest_record(project).folder.iterdir())
    assert output.KEPT_PARTS <= kept / output.PART_BYTES < output.KEPT_PARTS + 2
    assert "older output are not kept" in project.notices.messages[-1]


def test_only_the_last_few_runs_keep_their_output(project, tmp_path):
    for number in range(1, log.KEPT_DETACHED + 2):
        assert detach(project, f"echo {number}").run == number
        assert attached(project, tmp_path)[1] == b"%d\n" % number
    project.sh("true")
    assert attached(project, tmp_path, run=2)[1] == b"2\n"
    with pytest.raises(UsageError, match="has no detached run 1"):
        attached(project, tmp_path, run=1)


def test_what_cannot_start_fails_at_once(project):
    assert "command not found" in project.cli("run", "-d", "--", "no-such", code=127).stderr
    assert "no such file" in project.cli("run", "-d", "--read", "x", "--", "true", code=2).stderr
    with pytest.raises(SandboxError, match="zero byte"):
        project.task().run_detached(["a\0b"])
    assert not project.task().status().running


@pytest.mark.parametrize("detached", [True, False])
def test_stop_ends_even_a_deaf_command_and_keeps_its_changes(project, detached):
    mark = long_sleep()
    script = f"trap '' TERM; touch made; sleep {mark}"
    command = [TASK, "run", "-m", "work", *["--detach"] * detached, "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=project.root, stdin=subprocess.DEVNULL):
        eventually(lambda: is_asleep(mark))
        assert [run.title for run in project.task().stop(dry_run=True).runs] == ["work"]
        assert is_asleep(mark)
        assert [run["exit_code"] for run in project.json("stop")["runs"]] == [137]
        assert not is_asleep(mark)
        assert listed(project) == [(1, "work", ["made"])]
        latest = project.task().latest_run()
        assert (latest.stopped, latest.interrupted) == (True, False)
        assert project.task().stop().runs == ()
        project.task().remove(force=True)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_agent_can_be_resumed(project, number):
    with stand_in(project) as agent:
        agent.prompt("work", session_id="abc-1")
        agent.bash("touch made")
        agent.process.send_signal(number)
        agent.process.wait()
        agent.process.returncode = 0
    latest = project.task().latest_run()
    assert (latest.running, latest.interrupted) == (False, True)
    assert latest.resume == "task run default -- claude --resume abc-1"
    assert project.changes() == {"made": "created"}


def test_an_agent_asks_until_the_user_answers(project, tmux):
    hook = {"hook_event_name": "PermissionRequest", "tool_name": "Bash", "session_id": "abc-1"}
    task, terminal = project.task(), tmux.open()
    task.run_detached([stand_in_program()])
    terminal.enter("task attach")
    terminal.shows("ready\n")
    terminal.press("-l", json.dumps(hook) + "\n")
    eventually(lambda: task.latest_run().asking)
    terminal.press("y")
    eventually(lambda: not task.latest_run().asking)


def test_a_killed_detached_run_is_interrupted_until_the_next(project):
    mark = long_sleep()
    detach(project, script := f"echo begun; sleep {mark}")
    eventually(lambda: any(output.Reader(newest_record(project).folder).news()))
    eventually(lambda: is_asleep(mark))
    os.kill(process_of(newest_record(project)), signal.SIGKILL)
    eventually(lambda: not is_asleep(mark))
    shown = project.cli("attach", code=137)
    assert shown.stdout == "begun\n"
    assert f"to continue: task run default --detach -- sh -c {shlex.quote(script)}" in shown.stderr
    assert project.task().latest_run().interrupted
    project.sh("true")
    assert not project.task().latest_run().interrupted


def test_an_idle_run_never_wakes(project):
    detach(project, f"touch made; exec sleep {long_sleep()}")
    eventually(lambda: listed(project))
    threads = Path(f"/proc/{process_of(newest_record(project))}/task")

    def switches():
        lines = "".join((each / "status").read_text() for each in threads.iterdir()).splitlines()
        return [line for line in lines if "ctxt_switches" in line]

    def sleeps_for_longer_than_any_poll():
        before = switches()
        time.sleep(1.5)
        return switches() == before

    eventually(sleeps_for_longer_than_any_poll)


def test_a_paste_that_nobody_reads_does_not_keep_the_user_from_detaching(project):
    script = (
        "stty raw -echo; echo ready; until test -e go; do sleep 0.05; done; head -c 900000 > got"
    )
    detach(project, script)
    master, slave = os.openpty()
    with subprocess.Popen([TASK, "attach"], cwd=project.root, stdin=slave, stdout=slave) as attach:
        try:
            shown = b""
            while b"ready" not in shown:
                shown += os.read(master, 4096)
            with open(master, "wb", closefd=False) as keys:
                keys.write(b"x" * 900_000 + b"\x1c")
            assert attach.wait() == 0
        finally:
            attach.kill()
            os.close(master)
            os.close(slave)
    project.sh("touch go")
    project.cli("attach")
    assert project.in_copy("got") == "x" * 900_000


def test_a_shells_background_job_shows_its_prompt_before_it_stops_for_the_answer(project, tmux):
    terminal = tmux.open()
    terminal.enter("""task run -- sh -c 'echo "your" name; read name' &""")
    terminal.shows("your name")
    project.task().stop()
    assert project.task().latest_run().stopped


def test_stop_wakes_a_run_that_falls_asleep_after_it_was_asked(project, monkeypatch):
    script = "trap 'echo >> heard' TERM; echo ready; while :; do sleep 0.05; done"
    command = [TASK, "run", "-q", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as run:
        ask, answers = remote.stop, []

        def ask_and_lull(folder):
            answers.append(ask(folder))
            if answers[-1] and sum(answers) == 1:
                run.send_signal(signal.SIGSTOP)
            return answers[-1]

        monkeypatch.setattr(remote, "stop", ask_and_lull)
        try:
            run.stdout.readline()
            project.task().stop()
        finally:
            run.kill()
    assert project.task().latest_run().stopped
    assert project.in_copy("heard") == "\n"
