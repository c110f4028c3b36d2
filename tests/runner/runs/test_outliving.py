"""A run owns all that it needs, so it goes on after whoever started it has gone."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cowtask.runner import Observer, SandboxError, SandboxOptions
from cowtask.runner.runs.run import Run
from cowtask.runner.runs.setup import RunRequest
from cowtask.runner.state.locks import is_held
from cowtask.runner.state.state import State
from cowtask.runner.tasks.workspace import OpenWorkspace
from support.boxes import eventually
from support.levels import OVERLAY, need_level
from support.needs import need_program


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")


@pytest.fixture
def host():
    need_level(OVERLAY)
    with HTTPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"localhost:{server.server_port}"


@pytest.fixture
def workspace(project):
    project.sh("true")
    return OpenWorkspace(project.root, "", project.state.parent.parent, Observer())


def fetching(host):
    """A request whose command waits for its input to end, and then needs the proxy."""
    script = f"read _; {need_program('curl')} -s --noproxy '' http://{host} > $FILE; echo done"
    sandbox = SandboxOptions(net="listed", allow_hosts=[host])
    return RunRequest(["sh", "-c", script], "fetch", sandbox, {"FILE": "fetched"})


def held_locks(project):
    return {file.stem for file in project.state.rglob("*.lock") if is_held(file)}


def assert_fetched(project, host):
    assert held_locks(project) == set()
    assert project.in_copy("fetched") == "hello"
    step = project.task().timeline().steps[-1]
    assert (step.title, [file.path for file in step.files]) == ("fetch", ["fetched"])
    assert [(each.target, each.allowed) for each in project.task().status().hosts] == [(host, True)]


def on_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_a_run_outlives_the_thread_that_started_it(project, workspace, host, tmp_path):
    def start():
        def on_start(_):
            pass

        with open(os.devnull) as nothing, open(tmp_path / "log", "w") as log:
            stdio = (nothing.fileno(), log.fileno(), log.fileno())
            request = fetching(host)._replace(stdio=stdio, on_start=on_start)
            run = Run(workspace, "default", request)
            assert run.start().how == "continued"
        request.argv.clear()
        request.env.clear()
        return run, weakref.ref(on_start)

    def states():
        gc.collect()
        return sum(type(each) is State for each in gc.get_objects())

    before = states()
    run, callers = on_a_thread(start)
    with closing(run):
        assert (states(), callers()) == (before, None), "it keeps nothing of its starter's"
        assert held_locks(project) == {"run", "mount", "command"}
        assert on_a_thread(run.follow).exit_code == 0
        on_a_thread(run.close)
    assert (tmp_path / "log").read_text() == "done\n"
    assert_fetched(project, host)


_STARTER = """
import os, pickle, sys
from contextlib import closing
from cowtask.runner.runs.run import Run

run = Run(*pickle.loads(bytes.fromhex(sys.argv[1])))
started, tell = os.pipe()
if os.fork():
    os.close(tell)
    sys.exit(os.read(started, 1) != b".")
os.setsid()
with closing(run):
    run.start()
    os.write(tell, b".")
    run.follow()
"""


def test_a_run_outlives_the_process_that_asked_for_it(project, workspace, host):
    data = pickle.dumps((workspace, "default", fetching(host))).hex()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _STARTER, data], **pipes) as starter:
        assert starter.wait() == 0
        assert project.task().status().activity == "working"
        starter.stdin.close()
        assert starter.stdout.read() == b"done\n"
    eventually(lambda: not held_locks(project), "the run's end")
    assert_fetched(project, host)


@pytest.mark.parametrize("stage", ["made", "refused", "started", "followed"])
def test_closing_releases_everything_at_each_stage(project, workspace, stage):
    options = SandboxOptions(read=["/proc"] if stage == "refused" else None)
    gc.collect()
    before = set(os.listdir("/proc/self/fd"))
    with closing(Run(workspace, "default", RunRequest(["true"], sandbox=options))) as run:
        if stage == "refused":
            with pytest.raises(SandboxError, match="cannot be made readable"):
                run.start()
        elif stage != "made":
            run.start()
        if stage == "followed":
            run.follow()
    assert held_locks(project) == set()
    assert set(os.listdir("/proc/self/fd")) <= before
