"""A proxy in the user's own settings must not take the place of the sandbox's."""

import http.server
import importlib.util
import sys
import threading

import pytest

from cowtask.sandbox.confine.proxies import without_proxies, without_proxy_variables
from support.boxes import put, reserved_port
from support.levels import OVERLAY
from support.needs import lacking, need_program
from support.user import User


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (".bashrc", "export http_proxy=a HTTPS_PROXY=$http_proxy", None),
        (".bashrc", "export {http,https}_proxy=${all_proxy}", None),
        (".bashrc", "if x; then unset no_proxy; fi", None),
        (".config/fish/config.fish", "set -gx ALL_PROXY a", None),
        (".zshrc", ". ~/.http_proxy; no_proxy() { :; }; export GOPROXY=a", ""),
        (".gitconfig", '[http "https://a"] proxy = b\n\tProxy=c\nx=y', '[http "https://a"]\n\nx=y'),
        (".npmrc", "https-proxy=a\nnoproxy[]=b\nregistry=proxy", "\n\nregistry=proxy"),
        (".pip/pip.conf", "[global]\nproxy: a\ntimeout = 1", "[global]\n\ntimeout = 1"),
        (".config/uv/uv.toml", 'no-proxy = [\n"a",\n]\noffline = true', "\noffline = true"),
    ],
)
def test_only_what_sets_a_proxy_is_changed(tmp_path, name, before, after):
    put(tmp_path / name, before)
    text = without_proxies({}, str(tmp_path), {})[name][0].decode()
    if after is None:
        assert text.replace("_outside", "") == before
        assert text.count("_outside") == before.lower().count("_proxy") - before.count("$")
    else:
        assert text == (after or before)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.json", '{"https_proxy":"a\\"b", "B": "c"}', '{"https_proxy_outside":"", "B": "c"}'),
        ("a.json", '{"command": "HTTP_PROXY=\\"a\\" b", "MY_HTTP_PROXY": "c"}', None),
        ("a.toml", 'env = { A = "b", NO_PROXY = "*" }', 'env = { A = "b", NO_PROXY_outside = "" }'),
        (".codex/.env", "A=b\nexport ALL_PROXY=a\r\nGOPROXY=c", "A=b\n\nGOPROXY=c"),
    ],
)
def test_only_an_agents_proxy_variables_are_changed(name, before, after):
    assert without_proxy_variables(name, before.encode()).decode() == (after or before)


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path.split("/")[1])
            self.send_error(404)

    asked = set()
    with http.server.ThreadingHTTPServer(("127.0.0.2", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.2:{server.server_address[1]}", asked
        server.shutdown()


def test_real_programs_get_through_and_the_hosts_network_keeps_the_settings(tmp_path, server):
    for program in ("git", "curl", "npm"):
        need_program(program)
    pip = f"{sys.executable} -m pip"
    if not importlib.util.find_spec("pip"):
        lacking("this Python has no pip")
    user, (address, asked) = User(tmp_path, OVERLAY), server
    with reserved_port() as port:
        dead = f"http://127.0.0.1:{port}"
        put(user.home / ".gitconfig", f"[http]\nproxy = {dead}\n")
        put(user.home / ".npmrc", f"proxy={dead}\nfetch-retries=0\nupdate-notifier=false\n")
        put(user.home / ".pip/pip.conf", f"[global]\nproxy = {dead}\nretries = 0\n")
        put(user.home / ".profile", f"export http_proxy={dead}\n")
        user.env |= {"npm_config_proxy": dead, "PIP_PROXY": dead, "GIT_CONFIG_COUNT": "1"}
        user.env |= {"GIT_CONFIG_KEY_0": "http.proxy", "GIT_CONFIG_VALUE_0": dead}
        script = f"""set +e
            git ls-remote http://{address}/git
            npm view --registry http://{address}/npm/ a
            {pip} index versions --disable-pip-version-check -i http://{address}/pip/ a
            . ~/.profile; curl -s http://{address}/shell
            test -z "$PIP_PROXY"
        """
        user.run(script, ["--net", "listed", "--allow-host", address])
        assert asked == {"git", "npm", "pip", "shell"}
        script = ". ~/.profile; git config --global http.proxy; echo $http_proxy $PIP_PROXY"
        assert user.run(script, ["--net", "host"]).split() == [dead] * 3
