"""Which registries the user's settings name, and what of those settings a task gets."""

import pytest

from cowtask.sandbox.confine import maven, registries
from cowtask.sandbox.confine.proxies import without_java_proxy
from cowtask.sandbox.confine.registries import UserSettings

MAVEN = """<?xml version="1.0"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <localRepository>/elsewhere</localRepository>
  <servers><server><id>m</id><password>hunter2</password></server></servers>
  <proxies><proxy><host>proxy.corp</host></proxy></proxies>
  <mirrors>
    <!-- <mirror><url>http://old.corp</url></mirror> -->
    <mirror><id>m</id><mirrorOf>*</mirrorOf><url> https://a.corp/maven/ </url></mirror>
    <mirror><url>http://blocked.corp/</url><blocked>True</blocked></mirror>
  </mirrors>
  <profiles><profile>
    <properties><base>http://b.corp:81</base><sonar.login>hunter2</sonar.login></properties>
    <repositories><repository><url>${base}/x?a&amp;b</url></repository></repositories>
    <pluginRepositories><pluginRepository>
      <url>http://${env.MIRROR}/</url>
    </pluginRepository></pluginRepositories>
  </profile></profiles>
</settings>
"""
FILES = {
    ".config/pip/pip.conf": """[global]
index-url = https://me:pw@A.corp/simple
proxy = http://proxy.corp
# index-url = http://old.corp
[install]
extra_index_url =
    http://b.corp:81/simple
    http://c.corp/simple
""",
    ".config/uv/uv.toml": """index-url = "https://a.corp/simple"
publish-url = "https://upload.corp"
[[index]]
url = "http://b.corp:81/simple"
publish-url = "https://upload.corp"
[pip]
extra-index-url = ["http://c.corp"]
""",
    ".npmrc": """registry = "https://a.corp/npm/"
; registry=http://old.corp
@shop:registry=http://b.corp:81 # not http://old.corp
@more:registry=http://${MIRROR}/
https-proxy=http://proxy.corp
//old.corp/:_authToken=hunter2
""",
    ".cargo/config.toml": """[registries.shop]
index = "sparse+https://a.corp/index/"
[registries.by-ssh]
index = "ssh://git.corp/index"
[source.crates-io]
replace-with = "m"
[source.m]
registry = "http://b.corp:81/index.git"
[source.n]
registry = "sparse+http://c.corp/"
[http]
proxy = "http://proxy.corp"
""",
    ".config/go/env": """GOPROXY=https://a.corp,http://b.corp:81|direct
GOSUMDB=sum.corp+033de0ae+Ac4z http://c.corp
GOPRIVATE=git.corp
""",
    ".m2/settings.xml": MAVEN,
}
ALL = [("a.corp", 443, True), ("b.corp", 81, False), ("c.corp", 80, False)]
SAVED = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").replace(" = ", "\t=\t").rstrip().encode(),
}


@pytest.fixture
def settings(scratch_home, tmp_path, monkeypatch):
    monkeypatch.setattr(registries, "SYSTEM_FILES", {})

    def settings(files=None, **variables):
        for name, data in (files or {}).items():
            (scratch_home / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch_home / name).write_bytes(data)
        env = {"HOME": str(scratch_home), "MIRROR": "c.corp", **variables}
        return UserSettings(env, str(tmp_path))

    return settings


def named(settings):
    return sorted(each[:3] for each in settings.registries())


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_each_tools_file_names_its_registries_and_nothing_else(settings, name, saved):
    found = settings({name: SAVED[saved](FILES[name])})
    assert named(found) == ALL
    assert not found.name_loopback()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("junk", [b"\xff\0[<", b"index = 5\npip = [1]\nsource = 2", b"<a>" * 5000])
def test_a_broken_file_opens_nothing_and_spares_the_others(settings, name, junk):
    assert named(settings({name: junk}, GOPROXY="https://a.corp")) == ALL[:1]


@pytest.mark.parametrize(
    "variable",
    [
        "PIP_INDEX_URL=https://a.corp/simple",
        "PIP_EXTRA_INDEX_URL=http://:99999 https://a.corp:443",
        "UV_INDEX=shop=https://a.corp/simple",
        "UV_DEFAULT_INDEX=https://a.corp",
        "NPM_CONFIG_REGISTRY=https://a.corp",
        "npm_config_registry=https://a.corp",
        "npm_config_@shop:registry=https://a.corp",
        "CARGO_REGISTRIES_SHOP_INDEX=sparse+https://a.corp/",
        "GOPROXY=https://a.corp,direct",
    ],
)
def test_variables(settings, variable):
    name, _, value = variable.partition("=")
    assert named(settings(**{name: value}, UV_PUBLISH_URL="https://upload.corp")) == ALL[:1]


def test_a_projects_files_open_nothing_however_they_are_reached(
    settings, scratch_home, tmp_path, monkeypatch
):
    for name in (".npmrc", ".config/pip/pip.conf", ".config/uv/uv.toml"):
        (tmp_path / name.rpartition("/")[2]).write_text(FILES[name])
    (scratch_home / ".npmrc").symlink_to(tmp_path / ".npmrc")
    (scratch_home / "other").write_text(FILES[".config/go/env"])
    (tmp_path / "link").symlink_to(scratch_home / "other")
    monkeypatch.chdir(tmp_path)
    variables = {
        "PIP_CONFIG_FILE": str(tmp_path / "pip.conf"),
        "UV_CONFIG_FILE": "uv.toml",
        "GOENV": str(tmp_path / "link"),
        # As `npm run` exports them from the project's `.npmrc`.
        "npm_command": "run-script",
        "npm_config_registry": "https://a.corp",
    }
    assert named(settings(**variables)) == []
    assert named(settings(**variables | {"GOENV": str(scratch_home / "other")})) == ALL


def test_the_quick_look_finds_a_loopback_address_behind_a_variable(settings):
    assert settings({".npmrc": FILES[".npmrc"].encode()}, MIRROR="LocalHost:4873").name_loopback()


def test_mavens_copy_has_the_repositories_but_no_login_proxy_or_variable():
    copy = maven.without_logins(MAVEN.encode())
    urls = ["https://a.corp/maven/", "http://b.corp:81/x?a&b", "http://${env.MIRROR}/"]
    assert list(maven.urls(maven.read(copy, {}))) == urls
    assert b"<mirrorOf>*</mirrorOf>" in copy
    assert not any(word in copy for word in (b"hunter2", b"proxy.corp", b"/elsewhere"))


def test_a_jvms_options_lose_the_proxy_and_its_login():
    given = '-Xmx1g -Dhttps.proxyHost=p -Dhttp.proxyPassword="a b" -Dhttp.nonProxyHosts=a|b -Dx=y'
    assert without_java_proxy(given).split() == ["-Xmx1g", "-Dx=y"]
