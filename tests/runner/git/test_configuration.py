"""The user's git settings, held against the git program outside and inside the sandbox."""

import os
import pwd
import random
import subprocess

import pytest

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config
from support.boxes import put
from support.needs import need_tool

KEYS = ["user.name", "user.email", "alias.st", "core.abbrev", "rerere.enabled", "diff.algorithm"]
VALUES = {
    "core.abbrev": ["8", "9", "12"],
    "rerere.enabled": ["yes", "Off", "1"],
    "diff.algorithm": ["patience", "histogram", "myers"],
}
BOOLEANS = ["true", "yes", "On", "1", "-2", "0x1f", "1k", "false", "NO", "off", "0", "0k", ""]
URL = "https://example.org/team/shop.git"


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True).stdout


def glob_near(rng, text):
    """A pattern that matches `text`, or just fails to."""
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(text))
        if not text[at].isalnum() and text[at] != "/":
            continue
        letter = text[at]
        single = ["?", f"[{letter}]", f"[!{letter}]", "[a-m]", "[[:alpha:]]", f"\\{letter}", "[]x]"]
        if rng.random() < 0.5:
            text = text[:at] + rng.choice([*single, letter.upper(), "["]) + text[at + 1 :]
        else:
            end = rng.choice([at + 1, text.find("/", at) % (len(text) + 1), len(text)])
            text = text[:at] + rng.choice(["*", "**", "/**", "/", "/**/"]) + text[end:]
    return text


def condition(rng, home):
    folders = [f"{home}/real/shop/", "~/real/", "~/link/", "./real/", "shop/.git", "real/shop"]
    kind, texts = rng.choice(
        [
            ("gitdir", folders),
            ("gitdir/i", [*folders, "~/REAL/"]),
            ("onbranch", ["fix/one/two", "fix/", "main", "fix/*"]),
            ("hasconfig:remote.*.url", [URL, "https://example.org/**", "https://example.org/*"]),
            ("GitDir", folders),
        ]
    )
    return f"{kind}:{glob_near(rng, rng.choice(texts))}"


def generated(rng, home, folder, depth=0):
    settings = []
    for _ in range(rng.randrange(1, 6)):
        if depth < 2 and rng.random() < 0.6:
            file = folder / f"{rng.getrandbits(32):x}.inc"
            put(file, config.render(generated(rng, home, folder, depth + 1)))
            path = rng.choice([str(file), file.name, f"~/{os.path.relpath(file, home)}", "none"])
            key = "include" if rng.random() < 0.2 else f"includeif.{condition(rng, home)}"
            settings.append((f"{key}.path", path))
        else:
            key = rng.choice(KEYS)
            settings.append((key, rng.choice(VALUES.get(key, [f"v{rng.getrandbits(16)} ;x"]))))
    return settings


@pytest.fixture
def shop(scratch_home, project, monkeypatch):
    """A repository in the home, which the user has reached through a link."""
    (scratch_home / "real").mkdir()
    (scratch_home / "link").symlink_to("real")
    shop = type(project)(scratch_home / "real/shop").write({"a": "a\n"}).init_git()
    for key in ("user.name", "user.email"):
        shop.git("config", "--unset", key)
    shop.git("checkout", "-qb", "fix/one/two")
    shop.git("remote", "add", "origin", URL)
    shop.plain_config = shop.read(".git/config")
    monkeypatch.chdir(shop.root)
    monkeypatch.setenv("PWD", str(scratch_home / "link/shop"))
    return shop


def configure(shop, seed, home, patch):
    rng = random.Random(seed)
    files = [home / ".gitconfig", home / "xdg/git/config", home / "system", home / "global"]
    for file in (*files, shop.root / ".git/config.worktree"):
        put(file, config.render(generated(rng, home, file.parent)))
    own = [*generated(rng, home, shop.root / ".git")]
    own.append(("extensions.worktreeConfig", rng.choice(BOOLEANS)))
    put(shop.root / ".git/config", shop.plain_config + config.render(own))
    for name, value in [
        ("XDG_CONFIG_HOME", str(home / "xdg")),
        ("GIT_CONFIG_GLOBAL", str(home / "global")),
        ("GIT_CONFIG_PARAMETERS", "'Alias.St'='it'\\''s' 'user.name=A=B' 'rerere.enabled'='on'"),
        ("GIT_CONFIG_COUNT", "2"),
    ]:
        if rng.random() < 0.35:
            patch.setenv(name, value)
    patch.setenv("GIT_CONFIG_SYSTEM", str(home / "system"))
    patch.setenv("GIT_CONFIG_NOSYSTEM", rng.choice(BOOLEANS))
    for number, (key, value) in enumerate([("USER.email", "e"), ("include.path", "~/system")]):
        patch.setenv(f"GIT_CONFIG_KEY_{number}", key)
        patch.setenv(f"GIT_CONFIG_VALUE_{number}", value)


def test_generated_configs_read_as_git_reads_them(shop, scratch_home, monkeypatch):
    for seed in range(int(os.environ.get("CONFIG_SEEDS", "100"))):
        with monkeypatch.context() as patch:
            configure(shop, seed, scratch_home, patch)
            rows = git(shop.root, "config", "-z", "--list").split("\0")[:-1]
            listed = [tuple(row.split("\n", 1)) for row in rows if not row.startswith("include")]
            assert listed
            assert user_repository.settings(user_repository.git_dirs(shop.root)) == listed, seed


def test_generated_configs_give_the_same_values_inside(shop, scratch_home, monkeypatch):
    values = f"for key in {' '.join(KEYS)}; do git config $key || echo none; done"
    script = f"{values}; git checkout -q main; {values}; git checkout -q fix/one/two"
    for seed in range(int(os.environ.get("CONFIG_SEEDS", "100")) // 10):
        with monkeypatch.context() as patch:
            configure(shop, seed, scratch_home, patch)
            assert shop.sh(script) == subprocess.check_output(["sh", "-ec", script], text=True), (
                seed
            )


def test_nested_and_new_repositories_get_their_own_author(each_level, scratch_home):
    for name in ("work", "team"):
        put(scratch_home / name, f"[user]\nemail = {name}@example.org\n")
    put(
        scratch_home / ".gitconfig",
        f'[user]\nemail = home@example.org\n[includeIf "gitdir:{each_level.root}/"]\npath = work\n'
        '[includeIf "hasconfig:remote.*.url:https://*/team/**"]\npath = team\n',
    )
    each_level.git("init", "-q", "nested")
    script = (
        "git -C nested config user.email;"
        f"git init -q new; cd new; git remote add origin {URL}; git config user.email"
    )
    assert each_level.sh(script) == "work@example.org\nteam@example.org\n"


def test_a_reftable_repository_has_a_branch_too(project, scratch_home):
    subprocess.run([need_tool("git"), "init", "-qb", "fix", "--ref-format=reftable", project.root])
    put(scratch_home / ".gitconfig", '[includeIf "onbranch:fix"]\npath = more\n')
    put(scratch_home / "more", "[user]\nname = Ada\n")
    assert ("user.name", "Ada") in user_repository.settings(user_repository.git_dirs(project.root))


def test_a_path_may_start_at_a_named_users_home(shop, scratch_home):
    me = pwd.getpwuid(os.getuid())
    put(scratch_home / "more", "[user]\nname = Ada\n")
    way = os.path.relpath(scratch_home / "more", os.path.realpath(me.pw_dir))
    shop.git("config", "include.path", f"~{me.pw_name}/{way}")
    found = dict(user_repository.settings(user_repository.git_dirs(shop.root)))
    assert found.get("user.name", "") == git(shop.root, "config", "user.name").strip()


def test_files_that_settings_name_are_there(each_level, scratch_home, tmp_path):
    shop = each_level.write({"a": "a\n", "ours": "From the project\n"}).init_git()
    put(scratch_home / ".gitmessage", "From the template\n")
    put(scratch_home / "dotfiles/attributes", "a marked\n")
    put(tmp_path / "elsewhere/mailmap", "Mapped <tester@example.com>\n")
    put(shop.root / ".git/revisions", "")
    put(scratch_home / ".githooks/commit-msg", '#!/bin/sh\necho hooked >> "$1"\n')
    (scratch_home / ".githooks/commit-msg").chmod(0o755)
    put(
        scratch_home / ".gitconfig",
        "[commit]\ntemplate = ~/.gitmessage\ngpgsign\n"
        f"[mailmap]\nfile = {tmp_path}/elsewhere/mailmap\n"
        f"[core]\nattributesFile = {scratch_home}/dotfiles/attributes\nhooksPath = ~/.githooks\n",
    )
    shop.git("config", "blame.ignoreRevsFile", ".git/revisions")
    commit = "GIT_EDITOR='sed -i 1s/$/!/' git commit -q --allow-empty; git log -1 --format=%aN:%s"
    assert shop.sh(f"{commit}; git check-attr marked a; git blame -s a | wc -l") == (
        "Mapped:From the template!\na: marked: set\n1\n"
    )
    assert "hooked" in shop.sh("git log -1")
    assert shop.task().status().outside == ()
    shop.git("config", "commit.template", str(shop.root / "ours"))
    assert shop.sh(commit, "other") == "Mapped:From the project!\n"


def test_no_secret_comes_with_an_include_or_a_variable(project, scratch_home, monkeypatch):
    project.write({"a": "a\n"}).init_git()
    put(scratch_home / ".gitconfig", "[github]\nuser = old\n[include]\npath = private\n")
    put(
        scratch_home / "private",
        "[github]\nuser = SECRET\n[credential]\nhelper = !echo SECRET\n[alias]\nst = status\n"
        '[filter "x"]\nclean = openssl enc -k SECRET\n[alias]\n'
        "pr = \"!curl -H 'Authorization: Bearer SECRETSECRET'\"\n",
    )
    given = [("http.extraHeader", "Authorization: Bearer SECRETSECRET"), ("user.name", "Grace")]
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    for number, (key, value) in enumerate(given):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)
    listed = project.sh("git config --list; env; find ~ -type f -exec cat {} +")
    assert "SECRET" not in listed
    assert "github.user" not in listed
    assert project.sh("git config user.name; git config alias.st") == "Grace\nstatus\n"
