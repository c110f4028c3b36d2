"""Many runs on one task: each joins the sandbox or starts its own, and runs exactly once."""

import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cowtask.runner.state.locks import is_held
from cowtask.sandbox.confine import access, launch
from support.boxes import eventually
from support.levels import OVERLAY, need_level
from support.needs import need_program
from support.project import TASK


@pytest.fixture
def start(project):
    """Starts a script in the task. It goes on once its input is closed."""
    with ExitStack() as stack:

        def start(script, *options):
            command = [TASK, "run", "-q", *options, "--", "sh", "-c", f"echo; read _; {script}"]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            run = stack.enter_context(subprocess.Popen(command, cwd=project.root, **pipes))
            stack.callback(run.kill)
            assert run.stdout.readline() == b"\n", run.stderr.read()
            return run

        yield start


def outlasted(first):
    first.stdin.close()
    assert b"stays for the commands that joined it" in first.stderr.readline()


def assert_each_ran_once(project, count):
    names = {f"f{number}" for number in range(count)}
    assert project.changes() == dict.fromkeys(names, "created")
    assert {project.in_copy(name) for name in names} == {"ran\n"}
    timeline = project.task().timeline()
    assert {file.path for step in timeline.steps for file in step.files} == names
    assert not project.task().status().running


def test_parallel_runs_all_succeed_at_each_level(each_level):
    def run(number):
        each_level.sh(f"sleep 0.0{number % 4 * 3}; echo ran >> f{number}")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(15)))
    assert_each_ran_once(each_level, 15)


def test_parallel_commands_all_succeed(project):
    def run(number):
        project.cli("run", "--", "sh", "-c", f"echo ran >> f{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(8)))
    assert_each_ran_once(project, 8)


def test_a_run_that_meets_a_sandbox_as_it_ends_starts_its_own(project, monkeypatch):
    ending, real, late = threading.Event(), launch.Launch.end, []

    def end(self):
        real(self)
        if not ending.is_set():
            ending.set()
            late.append(pool.submit(project.sh, "echo ran >> f1", on_start=starts.append))
            eventually(lambda: late[0].done() or is_held(project.state / "write.lock"))

    project.sh("true")  # The first run also starts sandboxes to try the levels.
    monkeypatch.setattr(launch.Launch, "end", end)
    starts = []
    with ThreadPoolExecutor(1) as pool:
        project.sh("echo ran >> f0")
        late[0].result()
    assert [each.how for each in starts] == ["continued"]
    assert_each_ran_once(project, 2)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_run_starts_its_own_if_the_one_it_joined_is_killed(project, start, asynchronous):
    first, starts = start("true"), []

    def kill_the_first(how):
        starts.append(how.how)
        first.kill()
        first.stdout.read()
        eventually(lambda: access.connect(next(project.state.glob("tasks/*/run"))) is None)

    arguments = (["sh", "-c", "echo ran >> f0"],)
    if asynchronous:
        result = asyncio.run(project.task().run_async(*arguments, on_start=kill_the_first))
    else:
        result = project.task().run(*arguments, on_start=kill_the_first)
    assert (starts, result.start.how, result.exit_code) == (["joined"], "continued", 0)
    assert_each_ran_once(project, 1)


def test_the_sandbox_and_its_services_last_until_the_last_command_ends(project, start):
    need_level(OVERLAY)
    with HTTPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        host = f"localhost:{server.server_port}"
        first = start("touch first; exit 3", "--allow-host", host)
        second = start(f"{need_program('curl')} -s {host} > second")
        outlasted(first)
        assert first.stdout.read() == b"", "the other end of a pipe must not wait for it"
        second.stdin.close()
        assert (second.wait(), first.wait()) == (0, 3)
    assert project.in_copy("second") == "hello"
    steps = project.task().timeline().steps
    assert [(s.turn, [file.path for file in s.files]) for s in steps] == [
        (1, ["first"]),
        (None, ["second"]),
    ]


def test_stop_ends_those_that_outlast_the_first(project, start):
    first, second = start("true"), start("true")
    outlasted(first)
    assert first.wait() == 0
    project.task().stop()
    assert not project.task().status().running
    assert second.wait() == 143


def test_a_program_that_cannot_leave_waits_and_can_end_the_others(project, start):
    script = (
        "from cowtask.runner import Observer, Workspace\n"
        "class Printer(Observer):\n"
        "    def notice(self, message): print(message, flush=True)\n"
        "Workspace(observer=Printer()).task(create=True).run(['sh', '-c', 'echo; cat'])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=project.root, **pipes) as first:
        first.stdout.readline()
        second = start("true")
        first.stdin.close()
        assert b"stays for the commands that joined it" in first.stdout.readline()
        first.send_signal(signal.SIGINT)
        assert (first.wait(), second.wait()) == (0, 137)
    assert b"the sandbox ended" in second.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM])
def test_interrupting_the_first_command_spares_the_others(start, number):
    first, second = start("true"), start("true")
    first.send_signal(number)
    assert b"stays for the commands that joined it" in first.stderr.readline()
    second.stdin.close()
    assert (second.wait(), first.wait()) == (0, 128 + number)


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello")
