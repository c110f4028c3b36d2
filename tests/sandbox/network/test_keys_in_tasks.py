"""`--secret` in real sandboxes, with real clients."""

import os
import shlex
import subprocess
import sys
from base64 import b64decode
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from cowtask.runner import SettingsError, UsageError
from support.agents import stand_in, stand_in_program, wait_until
from support.boxes import put
from support.keyed_server import serving
from support.levels import LANDLOCK, OVERLAY, need_level
from support.needs import need_client, need_program
from support.project import Project

REAL, OTHER = "tok-k3Jd8sLq0PzX7vB2nM5t", "tok-7c1d90e4b2aaR5uY8wQ1"
MASK = "cowtask-mask-"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts servers whose authorities the user trusts."""
    file = tmp_path / "company.pem"
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    with ExitStack() as stack:

        def serve(host="localhost"):
            server = stack.enter_context(serving(host))
            with file.open("a") as roots:
                roots.write(server.root)
            server.site = f"{host or 'localhost'}:{server.port}"
            server.url = f"{'https' if host else 'http'}://{server.site}"
            return server

        yield serve


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", REAL)
    return Project(tmp_path / "shop", need_level(OVERLAY))


def curl(server, variable="TOKEN", more=""):
    login = f'-H "Authorization: ${variable}"'
    return f"{need_program('curl')} -sS {more} {login} {server.url}/"


def sh(project, script, *secrets, env=None, **options):
    sandbox = replace(project.sandbox, secrets=secrets or None, **options)
    return project.sh(script, sandbox=sandbox, env=env)


def stored(value):
    """The files of the state folder that hold a value."""
    files = (
        Path(top, name) for top, _, names in os.walk(os.environ["COWTASK_HOME"]) for name in names
    )
    return [file for file in files if file.is_file() and value.encode() in file.read_bytes()]


def test_a_key_is_used_but_not_read_nor_stored(shop, serve, scratch_home, monkeypatch):
    api, other = serve(), serve("127.0.0.1")
    monkeypatch.setenv("GREETING", f"hello {REAL}")
    (scratch_home / ".vimrc").write_text(f"let g:thing = '{REAL}'\n")
    script = f"{curl(api)}; {curl(other)}; env; cat /proc/*/environ ~/.vimrc 2>&1 | tee seen"
    flags = ["--secret", f"TOKEN={api.site}", "--allow-host", other.site, "--net", "listed"]
    done = shop.cli("run", *shop.flags, *flags, "-m", f"use {REAL}", "--", "sh", "-c", script)
    assert done.stdout.startswith(f"<{MASK}TOKEN-"), done.stderr
    assert REAL not in done.stdout + done.stderr
    assert (api.logins, other.logins[0][: len(MASK)]) == ([REAL], MASK)
    # It is remembered, and the value is looked up anew.
    monkeypatch.setenv("TOKEN", OTHER)
    monkeypatch.delenv("GREETING")
    (scratch_home / ".vimrc").unlink()
    shop.sh(curl(api))
    assert api.logins == [REAL, OTHER]
    assert stored(REAL) == stored(OTHER) == stored("PRIVATE KEY") == []
    assert "trust" not in shop.sh("env", sandbox=replace(shop.sandbox, secrets=[]))


def test_keys_of_masked_files_and_the_setting(shop, serve):
    api, plain = serve(), serve(None)
    shop.write({".env": f"API_KEY={OTHER}\nSHOP_URL=https://ada:p%40ss-Zq81vB0n@{api.site}/\n"})
    shop.write({"a/.env": f"TWICE_KEY={REAL}a\n", "b/.env": f"TWICE_KEY={REAL}b\n"})
    names = f'API_KEY = ["{api.site}", "{plain.site}"]\nSHOP_URL = "{api.site}"\n'
    shop.configure(f'[secrets]\n{names}TWICE_KEY = "localhost"\nUNSET_KEY = "api.test"\n')
    script = (
        f'{curl(api, "API_KEY")}; {curl(plain, "API_KEY")}; test -z "$TWICE_KEY"; . ./.env;'
        f'curl -sS "$SHOP_URL"; . b/.env; {curl(api, "TWICE_KEY")}'
    )
    assert OTHER not in sh(shop, script, allow_hosts=[api.site, plain.site])
    first, login, last = api.logins
    assert (first, last, plain.logins) == (OTHER, f"{REAL}b", [OTHER])
    assert b64decode(login.split()[1]) == b"ada:p@ss-Zq81vB0n"
    assert shop.notices.messages == []
    assert sh(shop, "echo $API_KEY", env={"API_KEY": "mine"}) == "mine\n"


@pytest.mark.parametrize("host", ["localhost", "mirror.localhost"])
def test_a_key_opens_no_registry_for_uploads(shop, serve, monkeypatch, host):
    mirror = serve(host)
    monkeypatch.setenv("PIP_INDEX_URL", f"{mirror.url}/simple")
    shop.configure(f'secrets = ["TOKEN={mirror.site}"]')
    more = "--noproxy ''" * (host != "localhost")
    said = shop.sh(f"{curl(mirror, more=more)}; {curl(mirror, more=f'{more} -d package')}")
    assert "is open only for downloads" in said
    assert ([each.command for each in mirror.seen], mirror.logins) == (["GET"], [REAL])
    sh(shop, curl(mirror, more=f"{more} -d package"), allow_hosts=[mirror.site])
    assert mirror.seen[-1].command == "POST"


def test_npm_logs_in_with_the_key_that_its_settings_refer_to(shop, serve, scratch_home):
    mirror = serve()
    login = f"//{mirror.site}/:_authToken=${{TOKEN}}\r\n"
    more = f"//b.test/:_authToken={OTHER}\r\nupdate-notifier=false\r\n"
    (scratch_home / ".npmrc").write_text(f"registry={mirror.url}/\r\n{login}{more}")
    assert "_authToken" not in shop.sh("cat ~/.npmrc")
    script = f"{need_program('npm')} view tiny > /dev/null 2>&1 || true; cat ~/.npmrc"
    assert OTHER not in sh(shop, script, f"TOKEN={mirror.site}", net="listed")
    assert mirror.logins == [f"Bearer {REAL}"]


def test_a_project_cannot_name_a_secret(shop):
    shop.write({".cowtask.toml": 'secrets = ["TOKEN=api.test"]\n'})
    with pytest.raises(SettingsError, match="`secrets` cannot be set by a workspace"):
        shop.sh("true")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("TOKEN", {}, "write NAME=HOST"),
        (REAL, {}, "write NAME=HOST"),
        (f"TOKEN={REAL}", {}, "not by the value"),
        (f"TOKEN={REAL}/+", {}, "must be followed by hosts"),
        ("TOKEN=a.test,,b.test", {}, "must be followed by hosts"),
        ("MISSING=api.test", {}, "neither a variable nor a masked key"),
        ("LINES_KEY=api.test", {}, "no header can hold it"),
        ("TOKEN=api.test", {"net": "host"}, "needs the proxy, which a run with --net host"),
        ("TOKEN=api.test", {"no_sandbox": True, "shadow": None, "isolation": None}, "no-sandbox"),
    ],
)
def test_what_is_refused(shop, monkeypatch, text, options, message):
    monkeypatch.setenv("LINES_KEY", f"{REAL}\r\nHost: else.test")
    with pytest.raises(UsageError, match=message) as refusal:
        sh(shop, "true", text, **options)
    assert REAL.lower() not in f"{refusal.value} {refusal.value.hint}".lower()


def test_without_a_network_or_a_proxy_the_value_stays_outside(shop, monkeypatch):
    monkeypatch.setenv("COLOUR", "swordfish")
    assert sh(shop, "echo $COLOUR", "COLOUR=api.test", net="none").startswith(MASK)
    assert sh(shop, "echo $COLOUR", net="host") == "\n"
    assert "needs the proxy" in shop.notices.messages[-1]


def test_detached_and_joined_runs(shop, serve, monkeypatch):
    api, late = serve(), serve("127.0.0.1")
    sandbox = replace(shop.sandbox, secrets=[f"TOKEN={api.site}"], allow_hosts=[late.site])
    start = shop.task().run_detached(["sh", "-c", f"{curl(api)}; sleep 200"], sandbox=sandbox)
    try:
        assert start.secrets[0].startswith(f"TOKEN={api.site}")
        wait_until(lambda: api.logins)
        monkeypatch.delenv("TOKEN")
        assert shop.sh(curl(api)).startswith(f"<{MASK}")
        # A command that joins can bring a key of its own, even under the same name.
        mask = sh(
            shop,
            f"{curl(late)} >/dev/null; echo $TOKEN",
            f"TOKEN={late.site}",
            env={"TOKEN": OTHER},
        )
        shop.sh(f"T={mask.strip()}; {curl(late, 'T')}")
        assert (api.logins, late.logins) == ([REAL, REAL], [OTHER, mask.strip()])
    finally:
        shop.task().stop()
    assert stored(REAL) == stored(OTHER) == []


def test_an_agent_that_joins_a_sandbox_with_no_keys(shop, serve, monkeypatch):
    api = serve()
    monkeypatch.setenv("ANTHROPIC_API_KEY", OTHER)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    sandbox = replace(shop.sandbox, allow_hosts=[api.site])
    sandbox = replace(sandbox, read=[stand_in_program()])
    shop.task().run_detached(["sleep", "200"], sandbox=sandbox)
    try:
        with stand_in(shop) as agent:
            assert OTHER not in agent.sh(
                f"{curl(api, 'ANTHROPIC_API_KEY')}; cat /proc/*/environ || :"
            )
    finally:
        shop.task().stop()
    assert api.logins == [OTHER]


def test_under_landlock(tmp_path, serve, monkeypatch):
    monkeypatch.setenv("TOKEN", REAL)
    shop, api = Project(tmp_path / "shop", need_level(LANDLOCK)), serve()
    assert sh(shop, curl(api, more="--noproxy ''"), f"TOKEN={api.site}").startswith(f"<{MASK}")
    assert api.logins == [REAL]
    assert "reach localhost without the proxy" in shop.notices.messages[0]


PYTHON = """
import os, sys, urllib.request, httpx, requests
from websockets.sync.client import connect
login = {"Authorization": os.environ["TOKEN"]}
for url in sys.argv[1:]:
    print(urllib.request.urlopen(urllib.request.Request(url, headers=login)).read().decode())
    print(requests.get(url, headers=login).text)
    print(httpx.get(url, headers=login).text)
    with connect(url.replace("https", "wss") + "/socket", additional_headers=login) as socket:
        print(f"<{socket.recv()}>")
"""
NODE = """
for (const url of process.argv.slice(2)) {
  const answer = await fetch(url, { headers: { Authorization: process.env.TOKEN } });
  console.log(await answer.text());
}
"""
JAVA = """
import java.net.URI;
import java.net.http.*;
class Get {
  public static void main(String[] urls) throws Exception {
    for (String url : urls) {
      var get = HttpRequest.newBuilder(URI.create(url)).header("Authorization", System.getenv("TOKEN"));
      System.out.println(HttpClient.newHttpClient().send(get.build(), HttpResponse.BodyHandlers.ofString()).body());
    }
  }
}
"""  # noqa: E501
GO = """
package main
import ("fmt"; "io"; "net/http"; "os")
func main() {
  for _, url := range os.Args[1:] {
    get, _ := http.NewRequest("GET", url, nil)
    get.Header.Set("Authorization", os.Getenv("TOKEN"))
    answer, err := http.DefaultClient.Do(get)
    if err != nil { panic(err) }
    body, _ := io.ReadAll(answer.Body)
    fmt.Println(string(body))
  }
}
"""
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("file", "source", "requests"),
    [
        pytest.param("get.py", PYTHON, 4, id="python", marks=slow),
        pytest.param("get.mjs", NODE, 1, id="node"),
        pytest.param("Get.java", JAVA, 1, id="java", marks=slow),
        pytest.param("get.go", GO, 1, id="go", marks=[slow, pytest.mark.timeout(1200)]),
    ],
)
def test_clients_trust_the_run_and_the_usual_roots(
    shop, serve, monkeypatch, file, source, requests
):
    opened, other = serve(), serve()
    if file.endswith(".go"):
        monkeypatch.setenv("PATH", str(Path(need_client("go")).parent), prepend=os.pathsep)
        program = "CGO_ENABLED=0 GOTOOLCHAIN=local GOPROXY=off go run"
    elif file.endswith(".py"):
        program = shlex.quote(sys.executable)
    else:
        program = need_program("node" if file.endswith(".mjs") else "java")
    script = f"{program} {file} {opened.url} {other.url}"
    output = sh(
        shop.write({file: source}), script, f"TOKEN={opened.site}", allow_hosts=[other.site]
    )
    assert output.count(f"<{MASK}TOKEN") == 2 * requests, output
    assert opened.logins == [REAL] * requests
    assert [login[: len(MASK)] for login in other.logins] == [MASK] * requests


def test_git_logs_in_and_keeps_its_own_authority(shop, serve, scratch_home, monkeypatch):
    opened, other = serve("127.0.0.1"), serve()
    settings = f"[http]\nsslCAInfo = {os.environ['SSL_CERT_FILE']}\n"
    (scratch_home / ".gitconfig").write_text(settings)
    monkeypatch.delenv("SSL_CERT_FILE")
    script = "".join(f"git ls-remote https://x:$TOKEN@{s.site}/repo;" for s in (opened, other))
    sh(shop, script, f"TOKEN={opened.site}", allow_hosts=[other.site])
    assert b64decode(opened.logins[-1].split()[1]).decode() == f"x:{REAL}"
    assert MASK.encode() in b64decode(other.logins[-1].split()[1])


def test_a_start_up_file_does_not_take_the_trust_away(shop, serve, scratch_home, monkeypatch):
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    api, file = serve(), os.environ["SSL_CERT_FILE"]
    lines = f"export SSL_CERT_FILE={file}\nCURL_CA_BUNDLE=$SSL_CERT_FILE; export CURL_CA_BUNDLE\n"
    (scratch_home / ".profile").write_text(lines)
    sh(shop, f". ~/.profile; {curl(api)}", f"TOKEN={api.site}")
    assert api.logins == [REAL]
    assert sh(shop, ". ~/.profile; echo $CURL_CA_BUNDLE", "") == f"{file}\n"


@pytest.mark.parametrize(
    ("file", "text", "trusted_with_keys"),
    [
        ("shop/.npmrc", "cafile=./certs/corp.pem\r\n", False),
        ("shop/.cargo/config.toml", '[http]\ncainfo = "certs/corp.pem"\n', False),
        ("shop/.git/config", "[http]\nsslCAInfo = certs/corp.pem\n", False),
        ("~/.npmrc", 'ca="{line}"\n', True),
        ("~/.cargo/config.toml", '[http]\ncainfo = "{outside}"\n', True),
        ("pip.ini", "[global]\ncert = {outside}\n", True),
    ],
)
def test_a_key_leaves_each_tool_the_authority_of_its_settings(
    shop, tmp_path, monkeypatch, file, text, trusted_with_keys
):
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.ini"))
    subprocess.run([need_program("git"), "init", "-q", shop.root], check=True)
    with serving("localhost") as company, serving("localhost") as api:
        for server in (company, api):
            server.url = f"https://localhost:{server.port}"
        both, outside = company.root + api.root, tmp_path / "corp.pem"
        put(outside, both), put(shop.root / "certs/corp.pem", both)
        text = text.format(line=both.replace("\n", "\\n"), outside=outside)
        put(tmp_path / os.path.expanduser(file), text)
        script = curl(company, more='--cacert "$npm_config_cafile"') + f"; {curl(api)}"
        sh(shop, script, f"TOKEN=localhost:{api.port}", allow_hosts=[f"localhost:{company.port}"])
    assert (len(company.logins), api.logins) == (1, [REAL] * trusted_with_keys)


def test_a_project_cannot_have_a_file_outside_it_shown(shop, tmp_path, monkeypatch):
    with serving("localhost") as server:
        put(outside := tmp_path / "private.pem", server.root)
    shop.write({".npmrc": f"cafile={outside}\n"})
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(shop.root / ".npmrc"))
    said = sh(shop, f'cat "$SSL_CERT_FILE" {outside} || true', "TOKEN=api.test")
    assert "BEGIN CERTIFICATE" in said
    assert server.root not in said
