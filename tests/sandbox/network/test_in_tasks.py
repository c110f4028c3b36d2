"""The network options of the real command, against a loopback server opened here."""

import socket
import socketserver
import subprocess
import sys
import threading

import pytest

from support.boxes import reserved_port
from support.levels import LEVELS, need_level
from support.project import TASK, Project

CLIENT = """
import http.client, os, socket, sys
port = int(sys.argv[1])

def direct():
    return socket.create_connection(("127.0.0.1", port), 20).recv(99).split()[1].decode()

def proxied():
    proxy = http.client.HTTPConnection(os.environ["HTTP_PROXY"].removeprefix("http://"))
    proxy.request("GET", f"http://127.0.0.1:{port}/")
    return proxy.getresponse().status

for way in (direct, proxied):
    try:
        print(way())
    except (OSError, KeyError):
        print("closed")
"""
SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 8000))
print("ready", flush=True)
server.accept()[0].sendall(b"from inside")
input()
"""


class Greeter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        while self.request.recv(4096):
            pass


@pytest.fixture
def port():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    need_level(LEVELS[0])
    return Project(tmp_path / "shop", LEVELS[0])


def reach(project, port, *options):
    """What the command gets from the server: directly, and through the proxy."""
    command = (sys.executable, "-c", CLIENT, str(port))
    return project.cli("run", *project.flags, *options, "--", *command).stdout.split()


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ("--net listed", ["closed", "403"]),
        ("--net listed --allow-host localhost:{}", ["204", "204"]),
        ("--net none --allow-host localhost:{}", ["closed", "closed"]),
        ("--net host", ["204", "closed"]),
    ],
)
def test_each_mode(project, port, options, outcome):
    assert reach(project, port, *options.format(port).split()) == outcome


def test_status_names_the_flag_that_opens_a_refused_host_and_the_task_remembers_it(project, port):
    assert reach(project, port) == ["closed", "403"]
    assert f"--allow-host 127.0.0.1:{port}" in project.cli("status").stdout
    assert reach(project, port, "--allow-host", f"127.0.0.1:{port}") == ["204", "204"]
    assert reach(project, port) == ["204", "204"]


def test_the_workspaces_file_closes_what_the_users_opens(project, port):
    project.configure(f'allow_hosts = "localhost:{port}"')
    assert reach(project, port) == ["204", "204"]
    project.write({".cowtask.toml": 'net = "none"'})
    assert reach(project, port) == ["closed", "closed"]


def test_a_bad_pattern_is_a_usage_error(project):
    result = project.cli("run", "--allow-host", "https://example.com", "--", "true", code=2)
    assert "HOST:PORT" in result.stderr


@pytest.fixture
def free():
    with reserved_port() as port:
        yield port


def test_a_published_server_is_reachable_on_loopback(project, free):
    command = [TASK, "run", "--publish", f"{free}:8000", "--", sys.executable, "-c", SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project.root, **pipes) as run:
        assert run.stdout.readline() == b"ready\n"
        with socket.create_connection(("127.0.0.1", free), 20) as connection:
            assert connection.recv(99) == b"from inside"
        run.communicate(b"\n")
    assert run.returncode == 0
