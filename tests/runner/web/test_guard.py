"""Who is served, and what."""

import json
import stat
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.levels import LANDLOCK, OVERLAY, need_level
from support.needs import need_program
from support.project import Project


class Client:
    def __init__(self, address):
        parts = urlsplit(address)
        self.port, self.prefix, self.origin = parts.port, parts.path, f"http://{parts.netloc}"

    def send(self, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.data = response.read()
        connection.close()
        return response

    def call(self, name, /, **fields):
        response = self.send(f"{self.prefix}api/{name}", json.dumps(fields), Origin=self.origin)
        return response.status, json.loads(response.data)


def test_only_the_page_itself_is_served(project, serve):
    project.sh("echo a > a.txt")
    earlier, client = Client(serve()), Client(serve())
    own, commit = client.prefix, f"{client.prefix}api/commit"
    body = json.dumps({"task": "default", "reviewed": project.task().status().digest})
    refused = [
        client.send("/"),
        client.send("/main.js"),
        client.send(earlier.prefix),
        client.send(own[:-2] + "/"),
        client.send("/api/commit", body, Origin=client.origin),
        client.send(own, Host=f"example.com:{client.port}"),
        client.send(own, Origin="http://example.com"),
        client.send(commit, body),
        client.send(commit, body, Origin="null"),
        # As a page that `--publish` serves would.
        client.send(commit, body, Origin=earlier.origin),
        client.send(commit, body, Origin="http://example.com", Host="example.com"),
    ]
    assert [response.status for response in refused] == [403] * len(refused)
    assert project.snapshot() == {}

    page = client.send(own)
    assert page.status == 200
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert "unsafe" not in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers
    assert client.send(commit, body, Origin=client.origin).status == 200
    assert project.read("a.txt") == "a\n"


def test_bad_requests_get_clear_errors_and_only_changed_files_are_served(project, serve):
    project.write({"same.txt": "unchanged\n"}).sh("echo '<svg/>' > a.png")
    client = Client(serve())
    shown = client.call("task", task="default")[1]
    digest, key = shown["digest"], shown["changes"][0]["key"]
    for name, fields, words in (
        ("commit", {}, "lacks: reviewed"),
        ("commit", {"reviewed": digest, "only": []}, "wrong value for: only"),
        ("commit", {"reviewed": digest, "markers": True}, "unknown field: markers"),
        ("undo", {"step": "1"}, "wrong value for: step"),
        ("undo", {"step": True}, "wrong value for: step"),
        ("undo", {"step": "\udcff"}, "wrong value for: step"),
        ("undo", {"only": [""]}, "wrong value for: only"),
        ("file", {"key": "same.txt"}, "changed again"),
        ("step-file", {"step": 1, "path": "same.txt"}, "did not change"),
        ("task", {"task": "other"}, "no task other"),
    ):
        status, answer = client.call(name, **{"task": "default"} | fields)
        assert status >= 400
        assert words in answer["error"]["message"]
    assert client.send(f"{client.prefix}pictures/default/{key}/after").status == 400
    assert client.send(f"{client.prefix}../guard.py").status == 404
    assert list(project.snapshot()) == ["same.txt"]


@pytest.mark.parametrize("level", [OVERLAY, LANDLOCK], ids=lambda level: level.isolation)
def test_a_task_cannot_learn_the_token(project, serve, tmp_path, monkeypatch, level):
    need_level(level)
    need_program("curl")
    browser, noted = tmp_path / "browser", tmp_path / "noted"
    browser.write_text(f'#!/bin/sh\necho "$@" > {noted}.new; mv {noted}.new {noted}\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    client = Client(serve("--"))
    while not noted.exists():
        time.sleep(0.02)
    token, leader = client.prefix.strip("/"), Path(urlsplit(noted.read_text().strip()).path)
    assert token in leader.read_text()
    assert token not in noted.read_text()
    assert stat.S_IMODE(leader.stat().st_mode) == 0o600

    server = f"/proc/{serve.process.pid}"
    script = f"cat {leader} {server}/cmdline || true; curl -s --noproxy '*' {client.origin}/"
    inside = Project(project.root, level)
    seen = inside.cli("run", *inside.flags, "--net", "host", "--", "sh", "-c", script).stdout
    assert "Refused: open the whole address" in seen
    assert token not in seen

    serve.process.terminate()
    assert serve.process.wait() == 0
    assert not leader.exists()


def test_a_wrong_task_or_a_taken_port_is_explained(project, serve):
    assert "there is no task fix" in project.cli("ui", "fix", code=2).stderr
    taken = str(Client(serve()).port)
    assert "address already in use" in project.cli("ui", "--port", taken, code=1).stderr


def test_a_cell_is_not_taken_for_a_file_that_is_named_like_its_selector(project, serve):
    project.write({"a.py": "def f():\n    return 0\n"}).sh("sed -i s/0/1/ a.py; echo x > a.py::=f")
    _, cell = Client(serve()).call("cell", task="default", path="a.py", name="f")
    assert [each["path"] for each in cell["files"]] == ["a.py"]
