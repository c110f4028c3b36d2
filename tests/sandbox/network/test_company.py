"""Real package managers and ssh in a task, on a network whose only host has a private address."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import mirrors, packages
from support.boxes import put
from support.levels import LANDLOCK, OVERLAY, at_levels
from support.mirrors import ADDRESS, NAME, PLAIN, SECURE
from support.needs import need_client, need_program, need_root
from support.user import User

slow = pytest.mark.slow
pytestmark = pytest.mark.timeout(900)

HTTP, HTTPS = f"http://{NAME}:{PLAIN}", f"https://{NAME}:{SECURE}"
LOCAL = f"http://localhost:{PLAIN}"
URLS = (HTTP, HTTPS, LOCAL)
SSH_PORT = 2222


class Employee(User):
    def __init__(self, network, top, level, url=HTTP):
        super().__init__(top, level)
        self.inside, self.served = [*network[0], "env", "-C", self.project], network[1] / "served"
        self._earlier = len(mirrors.requests(self.served))
        packages.publish(self.served, url)
        if url == HTTPS:
            names = ("SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO")
            self.env |= dict.fromkeys(names, str(network[1] / "ca.pem"))

    def call(self, *argv, code=0):
        return super().call(*self.inside, *argv, code=code)

    def uses(self, program):
        self.add_to_path(Path(program).parent)

    @property
    def requests(self):
        return mirrors.requests(self.served)[self._earlier :]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    need_root("make a network")
    for program in ("ip", "openssl", "curl"):
        need_program(program)
    top = tmp_path_factory.mktemp("company")
    with mirrors.private_network(top) as inside:
        yield inside, top


def pip(user, url):
    put(user.home / ".config/pip/pip.conf", f"[global]\nindex-url = {url}/simple\n")
    user.uses(sys.executable)
    options = "--no-deps --disable-pip-version-check" + f" --trusted-host {NAME}" * (url == HTTP)
    return f"python -m pip install {options} --target got tiny; test -f got/tiny.py"


def pip_by_variable(user, url):
    """The file is where no sandbox sees it, and its login and its proxy stay outside."""
    script = pip(user, url)
    (user.home / ".config/pip/pip.conf").unlink()
    index = url.replace("//", "//ada:hunter2@")
    settings = f"[global]\nindex-url = {index}/simple\nproxy = http://{ADDRESS}:1\n"
    user.env["PIP_CONFIG_FILE"] = str(put(user.home / "work/pip.conf", settings))
    return f'grep -Fx "index-url = {url}/simple" "$PIP_CONFIG_FILE"; {script}'


def uv(user, url):
    put(user.home / ".config/uv/uv.toml", f'[[index]]\nurl = "{url}/simple"\ndefault = true\n')
    user.uses(sys.executable)
    python = shlex.quote(sys.executable)
    return f"uv pip install --python {python} --target got tiny; test -f got/tiny.py"


def npm(user, url):
    put(user.home / ".npmrc", f"registry={url}/npm/\nupdate-notifier=false\n")
    put(user.project / "package.json", "{}")
    user.uses(need_program("npm"))
    return "npm install tiny; test -f node_modules/tiny/package.json"


def cargo(user, url):
    index = f'[registries.shop]\nindex = "sparse+{url}/cargo/"\n'
    put(user.home / ".cargo/config.toml", index)
    needs = '[dependencies]\ntiny = { version = "1", registry = "shop" }\n'
    put(user.project / "Cargo.toml", f'[package]\nname = "app"\nversion = "0.1.0"\n{needs}')
    put(user.project / "src/lib.rs", "")
    user.uses(need_program("cargo"))
    user.env["RUSTUP_HOME"] = RUSTUP
    return "cargo fetch; ls ~/.cargo/registry/cache/*/tiny-1.0.0.crate"


def go(user, url):
    put(user.home / ".config/go/env", f"GOPROXY={url}/go\nGOSUMDB=off\n")
    put(user.project / "go.mod", "module app\n")
    user.uses(need_client("go"))
    module = "shop.test/tiny@v1.0.0"
    return f"go env GOPROXY | grep {url}; go mod download {module}; ls ~/go/pkg/mod/{module}/go.mod"


def maven(user, url):
    mirror = f"<mirror><id>m</id><mirrorOf>*</mirrorOf><url>{url}/maven</url></mirror>"
    login = "<servers><server><id>m</id><password>hunter2</password></server></servers>"
    settings = f"<settings>{login}<mirrors>{mirror}</mirrors></settings>"
    put(user.home / ".m2/settings.xml", settings)
    parent = "<groupId>shop</groupId><artifactId>tiny</artifactId><version>1</version>"
    put(user.project / "pom.xml", packages.POM.format("app", f"<parent>{parent}</parent>"))
    user.uses(need_program("mvn"))
    if url == HTTPS:
        store = user.home / "company.p12"
        trust = f"-importcert -noprompt -storepass changeit -file {user.env['SSL_CERT_FILE']}"
        plain = [f"-J-Dkeystore.pkcs12.{each}Algorithm=NONE" for each in ("certProtection", "mac")]
        user.call("keytool", *trust.split(), "-keystore", store, *plain)
        user.env["JAVA_TOOL_OPTIONS"] = f"-Djavax.net.ssl.trustStore={store}"
        put(user.home / ".config/cowtask/config.toml", f'read = ["{store}"]')
    seen = f"grep {url} ~/.m2/settings.xml; grep -c hunter2 ~/.m2/settings.xml | grep -x 0"
    return f"{seen}; mvn -B validate; ls ~/.m2/repository/shop/tiny/1/tiny-1.pom"


def recent_maven(user, url):
    script = maven(user, url)
    user.uses(need_client("mvn"))
    return script


def gradle(user, url):
    """Only the user's settings of Maven name the repository to cowtask."""
    maven(user, url)
    put(user.project / "settings.gradle", "")
    put(
        user.project / "build.gradle",
        f"""repositories {{ maven {{ url = "{url}/maven"; allowInsecureProtocol = true }} }}
        configurations {{ wanted }}
        dependencies {{ wanted "shop:tiny:1@pom" }}
        tasks.register("fetch", Copy) {{ from configurations.wanted; into "got" }}""",
    )
    user.uses(need_client("gradle"))
    return "gradle fetch; test -f got/tiny-1.pom"


# It is read before the tests get a scratch home.
RUSTUP = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
QUICK = [(uv, HTTPS, OVERLAY), (pip_by_variable, HTTP, OVERLAY), (maven, HTTP, OVERLAY)]
EVERY = [
    *((tool, url, OVERLAY) for tool in (pip, uv, npm, cargo, go) for url in URLS),
    *((tool, url, OVERLAY) for tool in (maven, recent_maven, gradle) for url in URLS),
    *((tool, HTTP, LANDLOCK) for tool in (pip, uv, npm, cargo, go, maven, recent_maven)),
    *((pip_by_variable, HTTP, level) for level in (OVERLAY, LANDLOCK)),
]


def case(tool, url, level):
    where = {HTTP: "http", HTTPS: "https", LOCAL: "localhost"}[url]
    marks = [] if (tool, url, level) in QUICK else [slow]
    return pytest.param(tool, url, level, marks=marks, id=f"{tool.__name__}-{where}-{level[1]}")


@pytest.mark.parametrize(("tool", "url", "level"), [case(*each) for each in EVERY])
def test_a_tool_downloads_from_the_users_mirror(network, tmp_path, tool, url, level):
    user = Employee(network, tmp_path, level, url)
    user.run(tool(user, url))
    assert any(line.startswith("GET") and "tiny" in line for line in user.requests)
    assert all(host["allowed"] for host in user.status()["hosts"])


def test_a_mirror_takes_no_upload_and_a_project_opens_none(network, tmp_path):
    user = Employee(network, tmp_path, OVERLAY)
    put(user.project / ".npmrc", f"registry={HTTP}/npm/\n")
    curl = f"curl -s -o /dev/null -w '%{{http_code}} ' {HTTP}/npm/tiny"
    assert user.run(f"cp .npmrc ~; {curl}") == user.run(curl) == "403 "
    user.env["PIP_INDEX_URL"] = f"{HTTP}/simple"
    assert user.run(f"{curl}; {curl} -T .npmrc; {curl} -d a=b") == "200 403 403 "
    assert user.run(curl, ("--net", "listed")) == "403 "
    assert user.requests == ["GET /npm/tiny"]


@pytest.fixture
def sshd(network, tmp_path):
    """It lets `git` in with the key at `tmp_path/key`, and runs as that made-up user."""
    program = need_client("sshd")
    for name in ("host", "key"):
        keygen = [need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f"]
        subprocess.run([*keygen, tmp_path / name], check=True)
    put(tmp_path / "passwd", f"git:x:4242:4242::{tmp_path}:/bin/sh\n")
    options = {"ListenAddress": f"{ADDRESS}:{SSH_PORT}", "HostKey": tmp_path / "host"}
    options |= {"AuthorizedKeysFile": tmp_path / "key.pub", "StrictModes": "no", "PidFile": "none"}
    options |= {"PasswordAuthentication": "no", "SetEnv": "PATH=/usr/bin:/bin"}
    as_git = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "4242", "--gid", "4242"]
    as_git += ["--ro-bind", tmp_path / "passwd", "/etc/passwd", "--die-with-parent"]
    serve = [program, "-De", "-f", os.devnull, *(f"-o{k}={v}" for k, v in options.items())]
    with subprocess.Popen([*network[0], *as_git, *serve], stderr=subprocess.PIPE) as server:
        try:
            assert b"listening" in (said := server.stderr.readline()), said
            yield
        finally:
            server.kill()


@slow
@at_levels([OVERLAY, LANDLOCK])
def test_git_over_ssh_needs_an_allowed_host_and_a_given_key(network, tmp_path, sshd, level):
    user = Employee(network, tmp_path, level)
    key = user.home / ".ssh/deploy key"
    put(key, (tmp_path / "key").read_text())
    key.chmod(0o600)
    put(key.with_name("known_hosts"), f"[{NAME}]:{SSH_PORT} {(tmp_path / 'host.pub').read_text()}")
    user.sh(
        f"git init -q --bare {tmp_path}/shop.git; git init -q -b main;"
        "head -c 300000 /dev/urandom > large; git add large; git commit -qm start;"
        f"git remote add origin ssh://git@{NAME}:{SSH_PORT}{tmp_path}/shop.git"
    )
    allowed, given = ("--allow-host", f"{NAME}:{SSH_PORT}"), ("--read", str(key))
    push = "! git push origin main 2>&1"
    assert f"--allow-host {NAME}:{SSH_PORT} opens it" in user.run(push, given)
    unchecked = 'GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh} -o StrictHostKeyChecking=no"'
    assert "Permission denied" in user.run(
        f"export {unchecked}; {push}; rm -f ~/.ssh/known_hosts", (*allowed, "--read", "")
    )
    clone = 'git clone -b main "$(git remote get-url origin)" again; cmp large again/large'
    user.run(f"git push origin main; {clone}", (*allowed, *given))


@at_levels([OVERLAY, LANDLOCK])
def test_gits_ssh_goes_through_the_proxy(network, tmp_path, level):
    need_program("ssh")
    user = Employee(network, tmp_path, level)
    said = user.run(f"! git ls-remote git@{NAME}:shop.git 2>&1")
    assert f"--allow-host {NAME}:22 opens it" in said
