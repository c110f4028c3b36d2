"""An open task gets the git settings that the user has when each run starts."""

import pytest

from cowtask.runner.git.private import config_file
from support.boxes import put


@pytest.fixture
def shop(project):
    project.write({"a": "a\n"}).init_git()
    project.sh("echo 2 > a")
    return project


def git_lines(project):
    return [(line.kind, line.name) for line in project.task().status().git]


def test_commits_get_the_new_author(each_level):
    shop = each_level.write({"a": "a\n"}).init_git()
    shop.sh("echo 2 > a")
    shop.git("config", "user.email", "work@example.org")
    shop.sh("git commit -qam two")
    assert "config" not in dict(git_lines(shop))
    shop.task().commit()
    assert shop.git("log", "-1", "--format=%ae %s").strip() == "work@example.org two"


def test_settings_are_added_changed_and_removed_wherever_they_stand(shop, scratch_home):
    keys = "user.name user.email alias.st remote.origin.url"
    script = f"for key in {keys}; do git config $key || echo none; done"
    shop.git("config", "alias.st", "status")
    shop.git("remote", "add", "origin", "https://me:SECRET@example.org/a")
    assert shop.sh(script).split()[-2:] == ["status", "https://example.org/a"]
    for section in ("user", "alias"):
        shop.git("config", "--remove-section", section)
    put(scratch_home / "more", "[user]\nemail = main@example.org\n")
    put(scratch_home / ".gitconfig", '[user]\nname = G\n[includeIf "onbranch:*"]\npath = more\n')
    assert shop.sh(script).split() == ["G", "main@example.org", "none", "https://example.org/a"]
    assert git_lines(shop) == []


def test_a_setting_that_the_task_changed_stays_its_change(shop):
    shop.sh("git config user.name Agent; git config own.key 1; git config --unset user.email")
    before = git_lines(shop)
    for key in ("user.name", "user.email", "alias.st"):
        shop.git("config", key, "new")
    script = "git config user.name; git config --local user.email; git config alias.st"
    assert shop.sh(f"set +e; {script}; git config own.key").split() == ["Agent", "new", "1"]
    assert git_lines(shop) == before != []


def test_a_submodule_follows_too(project, tmp_path):
    inner = type(project)(tmp_path / "inner").write({"b": "b\n"}).init_git()
    shop = project.write({"a": "a\n"}).init_git()
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner.root), "sub")
    shop.sh("echo 2 > a")
    shop.git("-C", "sub", "config", "user.name", "Grace")
    assert shop.sh("git -C sub config user.name; git -C sub status -s") == "Grace\n"
    assert git_lines(shop) == []


def test_the_layout_and_a_new_cipher_do_not_follow(shop):
    shop.git("config", "core.sparseCheckout", "true")
    shop.git("config", "filter.crypt.clean", "openssl enc -k SECRET")
    shop.git("config", "alias.st", "status")
    text = shop.sh("cat .git/config")
    assert "status" in text
    assert not any(word in text for word in ("sparse", "SECRET", "crypt"))


@pytest.mark.parametrize(
    "damage",
    [
        "ln -sf {outside} .git/config",
        "rm .git/config; mkfifo .git/config",
        "echo '[' > .git/config",
        "ln -s {outside} .git/config.cowtask",
        "mkdir .git/config.cowtask",
    ],
)
def test_a_damaged_config_stops_no_run_and_leads_nowhere(shop, tmp_path, damage):
    put(outside := tmp_path / "outside", "[user]\nname = Other\n")
    shop.sh(damage.format(outside=outside))
    before = git_lines(shop)
    shop.git("config", "user.name", "Grace")
    assert shop.sh("cat a") == "2\n"
    assert outside.read_text() == "[user]\nname = Other\n"
    assert git_lines(shop) == before


def test_an_interrupted_update_is_finished_by_the_next_command(shop, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shop.git("config", "user.name", "Grace")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(config_file, "save_state", interrupt)
        shop.sh("true")
    assert git_lines(shop) == []
    assert shop.sh("git config user.name") == "Grace\n"


def test_a_worktree_with_relative_paths_changes_no_setting(pair, new_git):
    pair.agent("git worktree add -q --relative-paths ../more -b fix")
    assert pair.agent("git config extensions.relativeWorktrees") == "true"
    assert pair.lines() == [("branch", "fix", "pass")]
    pair.commit()
    assert "relative" not in pair.user("cat .git/config").lower()
