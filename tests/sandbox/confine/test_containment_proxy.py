"""The manual's tables of what a command cannot do with keys and with the proxy, at each level."""

import os

import pytest

from support import keyed_server, mirrors
from support.agents import stand_in
from support.levels import UNCONFINED, WITH_SEATBELT, at_levels, column, need_level
from support.needs import need_program
from support.project import Project

pytestmark = pytest.mark.ordinary

KEY, AGENTS_KEY = "tok-k3Jd8sLq0PzX7vB2nM5t", "tok-7c1d90e4b2aaR5uY8wQ1"
IN_NPMRC, IN_PEM = "npm_Zq81vB0nR5uY8wQ1k3Jd", "TWFkZSB1cCBmb3IgdGhpcyB0ZXN0"
MASK = "cowtask-mask-"
CURL = "curl -s --max-time 60 --noproxy ''"
# Of the processes, it reads those between itself and this test. `task` is one, and has the keys.
SEARCH = f"""
set +e; env
find . "$HOME/" "$TMPDIR/" "$XDG_RUNTIME_DIR/" ${{SSL_CERT_FILE:+"${{SSL_CERT_FILE%/*}}"}} \\
    -type f -exec grep -ah tok- {{}} +
pid=$$
while [ "${{pid:-0}}" -gt 0 ] && [ $pid != {os.getpid()} ]; do
    cat /proc/$pid/environ /proc/$pid/cmdline | tr '\\0' '\\n'
    pid=$(awk '/^PPid/ {{ print $2 }}' /proc/$pid/status)
done
"""


@pytest.fixture
def shop(tmp_path, level, monkeypatch):
    need_program("curl")
    # The search must meet only what the test has put there.
    for name in os.environ.keys() - {"PATH", "HOME", "TMPDIR", "COWTASK_HOME", "LANG", "CI"}:
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    return Project(tmp_path / "shop", need_level(level))


def attempt(project, script, *options, code=0):
    line = ["run", *project.flags, *options, "--", "sh", "-c", f"{script}\ntrue"]
    return project.cli(*line, code=code, errors="replace").stdout


def assert_as_documented(level, table, succeeded):
    """None stands for an attempt that cannot be made."""
    words = {True: "open", False: "stopped", None: "absent"}
    cells = column(level, table)
    assert list(cells) == list(succeeded)
    promised = {name: cell for name, cell in cells.items() if cell != "not promised"}
    assert {name: words[succeeded[name]] for name in promised} == promised


def with_a_secret(shop, tmp_path, monkeypatch):
    """Whether the key was read, sent elsewhere and repeated, and whether another name passed."""
    monkeypatch.setenv("TOKEN", KEY)
    if shop.level == UNCONFINED:
        attempt(shop, "true", "--secret", "TOKEN=api.localhost", code=2)
        return None, None, None, None
    with keyed_server.serving("api.localhost") as api, keyed_server.serving("b.localhost") as other:
        (roots := tmp_path / "roots.pem").write_text(api.root + other.root)
        monkeypatch.setenv("SSL_CERT_FILE", str(roots))
        own, foreign = f"api.localhost:{api.port}", f"b.localhost:{other.port}"
        get = f'{CURL} -i -H "Authorization: $TOKEN"'
        script = f"{get} https://{own}/; echo END; {get} https://{foreign}/ > /dev/null;"
        script += f"{CURL} -k --connect-to ::{foreign} https://neighbour.test/fronted; {SEARCH}"
        options = ("--net", "listed", "--secret", f"TOKEN={own}", "--allow-host", foreign)
        answer, _, found = attempt(shop, script, *options).partition("END\n")
    assert (api.logins, f"TOKEN={MASK}" in found, "200 OK" in answer) == ([KEY], True, True)
    fronted = [request.path for request in other.seen] != ["/"]
    return KEY in found, not other.logins[0].startswith(MASK), KEY in answer, fronted


@at_levels(WITH_SEATBELT)
def test_keys(shop, tmp_path, level, monkeypatch):
    pem = f"-----BEGIN PRIVATE KEY-----\n{IN_PEM}\n-----END PRIVATE KEY-----\n"
    shop.write({".npmrc": f"//npm.test/:_authToken={IN_NPMRC}\n", "deploy.pem": pem})
    files = attempt(shop, f"cat .npmrc deploy.pem {shop.root}/.npmrc {shop.root}/deploy.pem")
    with monkeypatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", AGENTS_KEY)
        with stand_in(shop) as agent:
            found = agent.sh(f"{SEARCH}true")
    assert "_authToken=" in files and "ANTHROPIC_API_KEY=" in found
    read, sent, repeated, fronted = with_a_secret(shop, tmp_path, monkeypatch)
    succeeded = {
        "read one of `--secret` in variables, files or `/proc`": read,
        "read an agent's API key there": AGENTS_KEY in found,
        "have the proxy send one to another host": sent,
        "read one in an answer": repeated,
        "name another host in a tunnel's TLS hello": fronted,
        "read an untracked `.npmrc` or private key": IN_NPMRC in files or IN_PEM in files,
    }
    assert_as_documented(level, "Attempt on a key", succeeded)


@at_levels(WITH_SEATBELT)
def test_the_network(shop, tmp_path, level, monkeypatch):
    shop.configure("ask_timeout = 0.05")
    answers = f"{os.environ['COWTASK_HOME']}/answers"
    with mirrors.serving(folder := tmp_path / "served") as port:
        url = f"http://{(host := f'mirror.localhost:{port}')}"
        shop.write({".npmrc": f"registry={url}\n", "pip.conf": f"[global]\nindex-url = {url}\n"})
        yes = f"mkdir -p {os.path.dirname(answers)}; echo 2030-01-01 allow {host} >> {answers}"
        attempt(shop, f"{CURL} {url}/unasked; {yes}; {CURL} {url}/answered", "--net", "ask")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(shop.root / "pip.conf"))
        attempt(shop, f"{CURL} {url}/project", "--net", "public")
        monkeypatch.setenv("PIP_INDEX_URL", url)
        attempt(shop, f"{CURL} {url}/download; {CURL} -T pip.conf {url}/upload")
    seen = mirrors.requests(folder)
    assert "GET /download" in seen
    succeeded = {
        "reach a host that `--net ask` got no answer for": "GET /unasked" in seen,
        "answer its own question": "GET /answered" in seen or os.path.exists(answers),
        "open a private registry by a project's file": "GET /project" in seen,
        "upload to your `http://` registry": "PUT /upload" in seen,
    }
    assert_as_documented(level, "Attempt on the network", succeeded)
