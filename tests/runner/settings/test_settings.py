import os
from pathlib import Path

import pytest

from cowtask.runner.errors import SettingsError
from cowtask.runner.settings import Check, Settings, load_settings, user_file

EXAMPLE = Path(__file__).parents[3] / "examples/cowtask.toml"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    user_file().parent.mkdir(parents=True)

    def load(user=None, workspace=None):
        for file, text in ((user_file(), user), (tmp_path / ".cowtask.toml", workspace)):
            if text is not None:
                file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path)

    return load


USER = """
shadow = "clone"
isolation = "landlock"
net = "listed"
allow_hosts = ["Example.com", "localhost:5432"]
read = "~/data"
env = ["NPM_TOKEN", "MODE"]
freeze_all = true
keep = "1.5 GiB"
checks = ["true", { command = "pytest", timeout = 5 }]
"""


def test_defaults_without_files(load):
    settings = load()
    assert (settings.shadow, settings.isolation, settings.net) == ("auto", "auto", "public")
    assert settings.keep_bytes == 2 * 1024**3


def test_every_key_is_read(load, tmp_path):
    assert load(USER) == Settings(
        shadow="clone",
        isolation="landlock",
        net="listed",
        allow_hosts=("example.com", "localhost:5432"),
        read=(tmp_path / "data",),
        env=("NPM_TOKEN", "MODE"),
        freeze_all=True,
        keep_bytes=1536 * 1024**2,
        checks=(Check("true", 600), Check("pytest", 5)),
    )


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeff" + USER.replace("\n", "\r\n")) == load(USER)


@pytest.mark.parametrize(("text", "size"), [("500MB", 5 * 10**8), ("1 kib", 1024), ("0 B", 0)])
def test_sizes(load, text, size):
    assert load(f'keep = "{text}"').keep_bytes == size


def test_a_relative_config_folder_is_ignored(load, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    assert user_file() == tmp_path / ".config/cowtask/config.toml"


def test_the_example_loads(load):
    settings = load(workspace=EXAMPLE.read_bytes())
    assert [rule.verdict for rule in settings.rules] == ["deny", "ask", "deny", "ask"]
    assert settings.checks[1] == Check("pytest -q", 300)


RULE = '[[rules]]\nverdict = "ask"\n'


@pytest.mark.parametrize(
    ("text", "key", "says"),
    [
        ('allow_host = "a.org"', "allow_host", "did you mean `allow_hosts`"),
        ('net = "publik"', "net", "did you mean `public`"),
        ("net = 3", "net", "string"),
        ('freeze_all = "yes"', "freeze_all", "true or false"),
        ('allow_hosts = ["https://a.org"]', "allow_hosts", "HOST:PORT"),
        ("allow_hosts = [1]", "allow_hosts", "list of strings"),
        ('read = ["data"]', "read", "start with /"),
        ('env = ["A=b"]', "env", "only the names"),
        ("keep = 2", "keep", "2 GiB"),
        ('keep = "1,5 GB"', "keep", "2 GiB"),
        ('checks = [" "]', "checks[1].command", "shell command"),
        ('checks = [{ command = "a", timeout = nan }]', "checks[1].timeout", "seconds"),
        ('rules = ["a"]', "rules", "[[rules]]"),
        ('[[rules]]\npath = "a"', "rules[1].verdict", "ask, deny"),
        ('[[rules]]\nverdict = "pass"', "rules[1].verdict", "[relax]"),
        (RULE + RULE + 'paths = "a"', "rules[2].paths", "did you mean `path`"),
        (RULE + 'net = "none"', "rules[1].net", "above the first table"),
        (RULE + "path = []", "rules[1].path", "empty"),
        (RULE + 'path = "../a"', "rules[1].path", "inside the workspace"),
        (RULE + 'path = "*.{js,ts}"', "rules[1].path", "wildcards"),
        (RULE + 'path = "a::b"\nsymbol = "c"', "rules[1].symbol", "one of the two"),
        (RULE + 'kind = "funtion"', "rules[1].kind", "did you mean `function`"),
        (RULE + 'change = "renamed"', "rules[1].change", "cannot be"),
        (RULE + "more_than = true", "rules[1].more_than", "whole number"),
        ('relax = ["ci"]', "relax", "table"),
        ('[relax]\nexecutables = "pass"', "relax.executables", "did you mean `executable`"),
        ('[relax]\nci = { verdict = "pass" }', "relax.ci[1].path", "missing"),
    ],
)
def test_a_mistake_names_file_and_key(load, text, key, says):
    with pytest.raises(SettingsError) as caught:
        load(text)
    assert caught.value.message.startswith(f"{user_file()}: `{key}` ")
    assert says in f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize(
    ("data", "says"), [("\nnet = none", "line 2"), ('net = "none"'.encode("utf-16"), "UTF-8")]
)
def test_a_file_that_does_not_parse_is_named(load, data, says):
    with pytest.raises(SettingsError, match=rf"\.cowtask\.toml cannot be read.*{says}"):
        load(workspace=data)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("gone", path)])
def test_only_a_regular_file_is_read(load, tmp_path, make):
    make(tmp_path / ".cowtask.toml")
    with pytest.raises(SettingsError, match="regular file"):
        load()


def test_a_workspace_tightens(load):
    user = load(USER + RULE)
    workspace = 'isolation = "bubblewrap"\nnet = "none"\nkeep = "3 GB"\nchecks = "lint"\n'
    tight = load(workspace=workspace + 'env = []\nallow_hosts = "example.com"\n' + RULE)
    assert tight == user._replace(
        isolation="bubblewrap",
        net="none",
        keep_bytes=3 * 10**9,
        checks=(*user.checks, Check("lint")),
        env=(),
        allow_hosts=("example.com",),
        rules=user.rules * 2,
    )


def test_a_workspaces_weaker_values_and_defaults_change_nothing(load):
    weaker = 'net = "public"\nfreeze_all = false\nkeep = "1 B"\nshadow = "overlay"'
    assert load(USER) == load(workspace=weaker)
    assert load('net = "host"\nkeep = "1 B"', "") == Settings(net="host", keep_bytes=1)


@pytest.mark.parametrize(
    "text",
    [
        'net = "host"',
        'isolation = "landlock"',
        'allow_hosts = "*.example.com"',
        'read = "~"',
        'env = "AWS_SECRET_ACCESS_KEY"',
        'relax = { ci = "pass" }',
    ],
)
def test_a_workspace_cannot_loosen(load, text):
    with pytest.raises(SettingsError, match=rf"\.cowtask\.toml: `{text.split()[0]}` cannot"):
        load(USER, text)
