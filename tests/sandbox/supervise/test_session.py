"""Running, joining and ending, at every level."""

import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from cowtask.sandbox.confine import access, helper
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.network.rules import Network
from cowtask.sandbox.spec import Exit
from cowtask.sandbox.supervise import job, supervisor
from cowtask.sandbox.supervise.sandbox import Sandbox
from support.boxes import Box, is_asleep, long_sleep, processes_named, put, reserved_port
from support.levels import CONFINED, LANDLOCK, OVERLAY, at_levels

CLIENT = """
import os, socket
def ask(request):
    with socket.socket(socket.AF_UNIX) as hook:
        hook.connect(os.environ["COWTASK_SOCKET"])
        try:
            hook.sendall(request)
            hook.shutdown(socket.SHUT_WR)
            return hook.makefile("rb").read()
        except ConnectionError:
            return b""
"""


@at_levels()
def test_exit_codes_are_a_shells(tmp_path, level):
    box = Box(tmp_path, level)
    put(box.workspace / "data")
    put(box.workspace / "no-shebang", "exit 9", 0o755)

    with Sandbox.start(box.spec(), box.command("sh", "-c", "exit 7")) as sandbox:
        others = [["sh", "-c", "kill -TERM $$"], ["nowhere"], ["./data"], ["./no-shebang"]]
        exits = [Sandbox(box.spec().runtime, box.command(*argv)).run() for argv in others]
        for wait in (Sandbox.run, lambda joined: anyio.run(joined.run_async)):
            with pytest.raises(SandboxError, match="cannot enter gone in the copy"):
                wait(Sandbox(box.spec().runtime, box.command("true", cwd="gone")))
        first = sandbox.run()

    assert [first, *exits] == [
        Exit(7),
        Exit(143),
        Exit(127, not_found=True, error="nowhere: command not found"),
        Exit(126, error="./data: Permission denied"),
        Exit(9),
    ]


@at_levels()
def test_pipes_pass_untouched_and_nothing_else_is_inherited(tmp_path, level):
    box = Box(tmp_path, level)
    data = bytes(range(256)) * 100
    script = "cat; ls /proc/$$/fd >/dev/stderr; grep -E '^Sig(Blk|Ign)' /proc/self/status >&2"
    source, feed = os.pipe()
    os.write(feed, data)
    os.close(feed)

    with open(tmp_path / "out", "wb") as out, open(tmp_path / "err", "ab") as err:
        streams = (source, out.fileno(), err.fileno())
        command = box.command("bash", "-c", script + "; true")._replace(stdio=streams)
        with Sandbox.start(box.spec(), command) as sandbox:
            assert sandbox.run() == Exit(0)
    os.close(source)
    assert (tmp_path / "out").read_bytes() == data
    *fds, _, blocked, _, ignored = (tmp_path / "err").read_text().split()
    assert fds == ["0", "1", "2"]
    assert int(blocked, 16) == 0
    assert not int(ignored, 16) & 1 << 12, "SIGPIPE is ignored"


@pytest.mark.ordinary
@at_levels()
def test_joined_commands_share_the_sandbox_and_end_with_it(tmp_path, level):
    box, mark = Box(tmp_path, level), long_sleep()
    spec = box.spec()
    first = box.command("sh", "-c", 'until [ -e "$TMPDIR/joined" ]; do sleep 0.02; done; cat given')
    second = box.command("sh", "-c", f'setsid sleep {mark} & : > "$TMPDIR/joined"; sleep {mark}')

    with ThreadPoolExecutor(1) as pool, Sandbox.start(spec, first) as sandbox:
        copy = access.running_copy(spec.runtime)
        os.close(os.open("given", os.O_CREAT | os.O_WRONLY, 0o644, dir_fd=copy))
        os.close(copy)
        joined = pool.submit(Sandbox(spec.runtime, second).run)
        assert sandbox.run() == Exit(0)

    assert joined.result().code == 137
    assert joined.result().error.startswith("the sandbox ended")
    assert processes_named(mark) == []
    assert access.running_copy(spec.runtime) is None
    with pytest.raises(SandboxError, match="no longer running"):
        Sandbox(spec.runtime, second).run()


@at_levels([OVERLAY, LANDLOCK])
def test_a_timeout_ends_even_a_deaf_command_and_keeps_its_work(tmp_path, level, monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE", 0.1)
    box, mark = Box(tmp_path, level), long_sleep()
    time_out = supervisor._Follower._time_out

    async def once_it_has_worked(follower, deadline):
        while not is_asleep(mark):
            await anyio.sleep(0.02)
        await time_out(follower, deadline)

    monkeypatch.setattr(supervisor._Follower, "_time_out", once_it_has_worked)
    ran = box.run("sh", "-c", f"trap '' TERM; echo kept > work; sleep {mark}", timeout=0.1)
    monkeypatch.setattr(supervisor._Follower, "_time_out", time_out)
    assert ran.exit == Exit(124, timed_out=True)
    assert processes_named(mark) == []
    assert box.sh("cat work") == "kept\n"


def test_a_timeout_may_pass_before_the_event_loop_is_up(tmp_path):
    assert Box(tmp_path, OVERLAY).run("sleep", "100", timeout=1e-6).exit.timed_out


def test_a_brief_command_needs_no_event_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_MOMENT", 60)
    monkeypatch.delattr(supervisor, "follow_blocking")
    assert Box(tmp_path, OVERLAY).sh("echo brief") == "brief\n"


@at_levels()
def test_hooks_get_a_reply_unless_they_are_too_long(tmp_path, level):
    script = f"print(ask(b'hello'), ask(bytes({supervisor.MAX_REQUEST + 1})), ask(b'again'))"
    assert (
        Box(tmp_path, level).python(CLIENT + script, listen=bytes.upper)
        == "b'HELLO' b'' b'AGAIN'\n"
    )


def test_eight_sandboxes_run_at_once_from_threads(tmp_path):
    boxes = [Box(tmp_path / str(number), CONFINED[number % 3]) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda box: box.sh(f"echo {box.top.name} > mine; cat mine"), boxes)
        assert list(outputs) == [f"{number}\n" for number in range(8)]


def test_the_callers_error_comes_out_as_it_is(tmp_path):
    box = Box(tmp_path, OVERLAY)

    with pytest.raises(KeyError, match="mine"), Sandbox.start(box.spec(), box.command("true")):
        raise KeyError("mine")
    assert access.running_copy(box.spec().runtime) is None


def test_the_control_socket_ignores_a_client_without_the_key(tmp_path):
    box = Box(tmp_path, LANDLOCK)
    spec = box.spec()

    with Sandbox.start(spec, box.command("true")):
        card = spec.runtime / "card.json"
        card.write_text('["0' + card.read_text()[2:])
        assert access.running_copy(spec.runtime) is None


@at_levels(CONFINED)
def test_an_allowed_local_port_is_reached_directly_and_by_the_proxy(tmp_path, level):
    box = Box(tmp_path, level)
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryFile() as out:
        port = server.getsockname()[1]
        script = f"""
import os, socket
print(socket.create_connection(("127.0.0.1", {port})).recv(5))
proxy = socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].split(":")[2])))
proxy.sendall(b"CONNECT localhost:{port} HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
print(proxy.makefile("rb").read()[-5:])
"""
        command = box.command(sys.executable, "-Sc", script, out=out.fileno())
        spec = box.spec(network=Network("listed", (f"localhost:{port}",)))

        async def greet():
            while True:
                await anyio.wait_readable(server)
                with server.accept()[0] as client:
                    client.sendall(b"hello")

        async def supervise():
            async with anyio.create_task_group() as group:
                group.start_soon(greet)
                with Sandbox.start(spec, command) as sandbox:
                    await sandbox.run_async()
                group.cancel_scope.cancel()
            return sandbox.traffic

        assert anyio.run(supervise) == (("localhost", port, True),)
        out.seek(0)
        assert out.read() == b"b'hello'\nb'hello'\n"


@pytest.fixture
def two_ports():
    with reserved_port() as one, reserved_port() as other:
        yield one, other


@at_levels([OVERLAY, LANDLOCK])
def test_a_published_port_carries_the_last_answer(tmp_path, level, two_ports, monkeypatch):
    async def late(client, server, real=supervisor.splice):
        await anyio.sleep(0.3)
        await real(client, server)

    monkeypatch.setattr(supervisor, "splice", late)
    monkeypatch.setattr(supervisor, "_LINGER", 60)
    box, (outer, inner) = Box(tmp_path, level), two_ports
    with (
        socket.create_server(("127.0.0.1", outer)),
        pytest.raises(SandboxError, match=f"port {outer} cannot be published"),
    ):
        box.run("true", publish=((outer, inner),))
    script = f"""
import socket
server = socket.create_server(("127.0.0.1", {inner}))
print(flush=True)
server.accept()[0].sendall(b"from inside")
"""
    listening, out = os.pipe()
    command = box.command(sys.executable, "-Sc", script, out=out)

    spec = box.spec(publish=((outer, inner),))
    with Sandbox.start(spec, command) as sandbox, ThreadPoolExecutor(1) as pool:
        pool.submit(sandbox.run)
        os.read(listening, 1)
        with socket.create_connection(("127.0.0.1", outer)) as browser:
            assert browser.recv(64) == b"from inside"
    os.close(listening)
    os.close(out)


def test_running_unconfined_loads_no_linux_module(tmp_path):
    script = f"""
import sys
from pathlib import Path
import anyio, subprocess
from cowtask.sandbox.spec import *
from cowtask.sandbox.confine import helper, probe
from cowtask.sandbox.supervise.sandbox import Sandbox
real = helper.command_line
def as_on_macos(module):
    argv = real(module)
    argv[-2] = "import sys; sys.platform = 'darwin'; sys.modules['ctypes'] = None;" + argv[-2]
    return argv
helper.command_line = as_on_macos
top, sys.platform = Path({str(tmp_path)!r}), "darwin"
print([found.works for found in probe.levels(top).values()], flush=True)
spec = Spec(top / "workspace", top, "none", top / "home", top / "run", top)
with Sandbox.start(spec, Command(("echo", "ran"), "", {{}})) as sandbox:
    sandbox.run()
print([name for name in sys.modules if name.endswith("inside.linux")])
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "[False, False, False, True]\nran\n[]\n"


@pytest.mark.parametrize("abi", [3, 4, 6, 9])
def test_the_rules_fit_older_versions_of_landlock(tmp_path, monkeypatch, abi):
    box, real = Box(tmp_path, LANDLOCK), helper.command_line

    def on_an_older_kernel(module):
        *options, start, folder = real(module)
        older = f"from inside import landlock as l; v = min(l.abi(), {abi}); l.abi = lambda: v; "
        return [*options, start.removesuffix("main()") + older + "main()", folder]

    monkeypatch.setattr(helper, "command_line", on_an_older_kernel)
    outside = put(tmp_path / "outside", "text")
    assert box.sh(f"mkdir a; : > b; mv b a; ls a; ! truncate -s0 {outside} 2>/dev/null") == "b\n"
    assert outside.read_text() == "text"
