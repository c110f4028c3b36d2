"""A dev server in a task: it holds no turn, its ports can be reached, and agents outlast it."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from urllib.request import ProxyHandler, build_opener

import pytest

from cowtask.runner import BusyError, SandboxError, SandboxOptions
from support.agents import listed, stand_in, stand_in_program
from support.boxes import eventually, is_asleep, long_sleep, reserved_port
from support.levels import OVERLAY, need_level
from support.project import TASK

pytestmark = pytest.mark.usefixtures("stops_its_runs")


@pytest.fixture
def port():
    with reserved_port() as port:
        yield port


@pytest.fixture
def shop(project):
    need_level(OVERLAY)
    project.configure(f"read = [{stand_in_program()!r}]")
    return project.write({"page": "first"})


def server(port):
    return [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]


def publishing(*ports):
    return SandboxOptions(publish=[str(port) for port in ports])


def page(address):
    def fetch():
        try:
            with build_opener(ProxyHandler({})).open(f"{address}/page") as answer:
                return answer.read().decode()
        except OSError:
            return None

    return eventually(fetch)


def test_commit_and_sync_work_beside_a_server(each_level, port):
    project = each_level.write({"page": "first"})
    task = project.task()
    task.run_detached(
        ["sh", "-c", 'touch built; "$@"', "-", *server(port)], sandbox=project.sandbox
    )
    eventually(lambda: task.latest_run().serving)
    project.write({"page": "second"})
    task.sync()
    task.commit(approve=True)
    assert (project.in_copy("page"), project.read("built")) == ("second", "")
    assert task.latest_run().running


def test_a_servers_turn_ends_and_those_who_join_have_theirs(shop, port):
    task = shop.task()
    task.run_detached(server(port))
    eventually(lambda: task.timeline().turns[0].seconds is not None)
    with stand_in(shop) as agent:
        agent.turn("one", "touch a")
        task.commit()
        agent.prompt("two")
        with pytest.raises(BusyError):
            task.commit()
        agent.bash("touch b")
    task.commit()  # The agent has gone without ending its turn.
    latest = task.latest_run()
    assert (latest.agent, latest.exit_code) == ("claude", 0)

    joined = task.run_detached(["sleep", long_sleep()])
    with pytest.raises(BusyError):
        task.sync()
    task.stop(run=joined.run)
    task.sync()
    assert task.latest_run().serving


def test_codex_finds_its_hooks_in_a_detached_run(shop, monkeypatch):
    codex = stand_in_program("codex")
    monkeypatch.setenv("PATH", os.path.dirname(codex), prepend=os.pathsep)
    shop.task().run_detached(["sleep", long_sleep()])
    assert "client.py codex" in shop.sh("cat /etc/codex/config.toml")


def test_a_command_that_does_not_listen_holds_its_turn(shop, port):
    mark = long_sleep()
    shop.task().run_detached(["sleep", mark], sandbox=publishing(port))
    eventually(lambda: is_asleep(mark))
    shop.cli("commit", code=5)


def test_ctrl_c_gives_the_prompt_back_and_spares_the_agent(shop, port, tmux):
    terminal = tmux.open(120)
    terminal.enter(f"task run --publish {port} -- {' '.join(server(port))}; echo left $?")
    terminal.shows(f"port {port} is at http://127.0.0.1:{port}")
    assert page(f"http://127.0.0.1:{port}") == "first"
    with stand_in(shop) as agent:
        agent.prompt("work")
        terminal.press("C-c")
        terminal.shows("left 0")
        terminal.press("C-c", "C-c")
        terminal.enter(f"task run --publish {port} -- {' '.join(server(port))}")
        agent.bash("echo second > page")
        assert page(f"http://127.0.0.1:{port}") == "second\n"
        call = agent.begin("Bash", command="touch later")
        agent.sh("touch later")
        terminal.close()
        eventually(lambda: len(shop.task().stop(dry_run=True).runs) == 1)
        agent.end(call)
        agent.stop()
    assert agent.process.returncode == 0
    eventually(lambda: not shop.task().status().running)
    timeline = shop.task().timeline()
    turn = next(turn.turn for turn in timeline.turns if turn.title == "work")
    steps = [step for step in timeline.steps if step.turn == turn]
    assert [file.path for step in steps for file in step.files] == ["page", "later"]


def test_an_open_connection_lasts_when_the_first_run_leaves(shop):
    pipes = {"cwd": shop.root, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with socket.create_server(("127.0.0.1", 0)) as service:
        port = service.getsockname()[1]
        script = f"import socket; print(socket.create_connection(('127.0.0.1', {port})).recv(5))"
        first = ["--allow-host", f"localhost:{port}", "--", "sh", "-c", "echo; cat"]
        with subprocess.Popen([TASK, "run", *first], **pipes) as owner:
            owner.stdout.readline()
            second = [TASK, "run", "--", sys.executable, "-c", script]
            with subprocess.Popen(second, **pipes) as joined, service.accept()[0] as connection:
                owner.stdin.close()
                assert owner.wait() == 0
                connection.sendall(b"hello")
                assert joined.stdout.read() == b"b'hello'\n"
    assert not shop.task().status().running


def test_a_port_is_added_to_a_running_task(shop):
    task = shop.task()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        task.run_detached(server(port))
        with pytest.raises(SandboxError, match=f"port {port} cannot be published"):
            shop.sh("touch ran", sandbox=publishing(f"{port}:{port}"))
        said = shop.cli("run", "-q", "--publish", str(port), "--", "true").stderr
        (published,) = task.latest_run().ports
        assert published.host_port != port == published.port
        assert f"port {port} is at {published.address}" in said
        assert page(published.address) == "first"
        assert task.run(["true"], sandbox=publishing(port)).start.ports == (published,)
        task.stop()
        assert (task.latest_run().ports, shop.changes()) == ((), {})
    assert [each.port for each in task.run(["true"]).start.ports] == [port]


@pytest.mark.parametrize("same", [True, False])
def test_a_fork_leaves_a_fixed_host_port_to_its_source(shop, port, same):
    with reserved_port() as other:
        inner = port if same else other
        shop.sh("true", sandbox=publishing(f"{port}:{inner}"))
        (forks,) = shop.task().fork("fork").run_detached(server(inner)).ports
        (sources,) = shop.task().run(["true"]).start.ports
        assert forks.host_port != sources.host_port == port
        assert page(forks.address) == "first"


# It writes the files that it is told to.
LISTENER = """
import socket, sys, time
held = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print(flush=True)
for order in map(str.strip, sys.stdin):
    if order == "close":
        held.close()
    else:
        open(order, "w").close()
    print(flush=True)
"""


@contextmanager
def listener(project, port, *options):
    argv = [
        TASK,
        "run",
        "-m",
        "listener",
        *options,
        "--",
        sys.executable,
        "-c",
        LISTENER,
        str(port),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=project.root, **pipes) as process:

        def order(line):
            print(line, file=process.stdin, flush=True)
            process.stdout.readline()

        process.stdout.readline()
        yield order
    assert process.returncode == 0


def written(project):
    return [step for step in listed(project) if step[2]]


def await_turns_end(task):
    eventually(lambda: task.timeline().turns[-1].seconds is not None)


def test_a_test_suite_on_a_random_port_is_no_server(shop):
    with listener(shop, 0) as order:
        order("one")
        eventually(lambda: written(shop))
        shop.cli("commit", code=5)
        order("two")
    assert written(shop) == [(1, "listener", ["one"]), (1, "listener", ["two"])]


def test_what_listens_and_goes_on_writing_keeps_its_turn_until_its_port_is_published(shop, port):
    task = shop.task()
    with listener(shop, port) as order:
        await_turns_end(task)
        order("one")
        eventually(lambda: written(shop))
        assert "--publish PORT" in shop.cli("commit", code=5).stderr
        shop.sh("true", sandbox=publishing(port))
        task.commit()
        order("two")
        await_turns_end(task)
        order("last")
    assert {(turn, path) for turn, _, paths in written(shop) for path in paths} == {
        (1, "one"),
        (1, "two"),
        (1, "last"),
    }


def test_what_closes_an_unpublished_port_is_at_work_again(shop, port):
    with listener(shop, port) as order:
        await_turns_end(shop.task())
        order("close")
        shop.cli("commit", code=5)


def test_no_commit_goes_ahead_while_a_server_writes(shop, port):
    script = 'while :; do echo >> half; sleep 0.02; done & exec "$@"'
    shop.task().run_detached(["sh", "-c", script, "-", *server(port)], sandbox=publishing(port))
    eventually(lambda: shop.task().latest_run().serving)
    assert "is still changing half" in shop.cli("commit", code=5).stderr
    assert not (shop.root / "half").exists()


def test_a_second_server_holds_no_turn_even_through_a_restart(shop, port):
    task = shop.task()
    task.run_detached(server(port))
    with reserved_port() as other, listener(shop, other, "--publish", str(other)) as order:
        task.sync()
        order("generated")
        eventually(lambda: written(shop))
        await_turns_end(task)
        order("close")
        task.commit()
    assert shop.read("generated") == ""


def test_a_command_without_hooks_has_its_turn_beside_a_server(shop, port):
    task = shop.task()
    task.run_detached(server(port))
    eventually(lambda: task.latest_run().serving)
    with listener(shop, 0) as order:
        order("one")
        eventually(lambda: written(shop))
        shop.cli("commit", code=5)
        order("two")
    shop.sh("touch three")
    assert [(turn, paths) for turn, _, paths in written(shop)] == [
        (2, ["one"]),
        (2, ["two"]),
        (3, ["three"]),
    ]
    task.undo(turn=2)
    assert shop.changes() == {"three": "created"}


def test_an_agent_that_is_killed_beside_a_server_leaves_no_turn_open(shop, port):
    task = shop.task()
    task.run_detached(server(port))
    with stand_in(shop) as agent:
        agent.prompt("work")
        agent.bash("touch made")
        agent.process.kill()
    assert [each["state"] for each in shop.json("list")["tasks"]] == ["interrupted"]
    shop.sh("true")
    task.commit()
    assert shop.read("made") == ""


def test_stopping_one_run_ends_all_of_its_processes_and_no_others(each_level):
    task, others, own = each_level.task(), long_sleep(), long_sleep()
    for mark in (others, own):
        script = f"(setsid sleep {mark} &); while :; do sleep 1; done"
        start = task.run_detached(["sh", "-c", script], sandbox=each_level.sandbox)
        eventually(partial(is_asleep, mark))
    task.stop(run=start.run)
    eventually(lambda: not is_asleep(own))
    assert is_asleep(others)


def test_codex_has_hooks_beside_an_agent_and_once_it_has_missed_them(shop, monkeypatch):
    codex = stand_in_program("codex")
    monkeypatch.setenv("PATH", os.path.dirname(codex), prepend=os.pathsep)
    shop.configure(f"read = [{os.path.dirname(codex)!r}]")
    has_hooks = "grep -qs 'client.py codex' /etc/codex/config.toml && echo yes || echo no"
    with stand_in(shop) as agent:
        assert agent.sh(has_hooks) == "yes\n"
    with listener(shop, 0):
        assert shop.sh(has_hooks) == "no\n"
        assert "from the next start" in shop.cli("run", "--", codex).stderr
    assert shop.sh(has_hooks) == "yes\n"
