"""Secrets that no name gives away: behind a link, or in a folder that is not frozen."""

import gzip
import json
import os

import pytest

from cowtask.runner import TaskError
from cowtask.runner.state import secret_files
from cowtask.sandbox.shadow import freeze, search

REAL = "API_KEY=hunter2-a\nDEBUG=true\n"
EDITED = REAL.replace("true", "false")
MASK = "API_KEY=cowtask-mask-API_KEY-"
DEEP = "big/a/b/.env"


def edit(path):
    """Write in place, as `sed -i` does not."""
    return f"sed -i --follow-symlinks s/true/false/ {path}"


def link(project, links):
    for name, target in links.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).symlink_to(target)
    return project


def linked(project, ignored=""):
    project.write({"conf/dev": REAL, ".gitignore": ignored})
    return link(project, {".env": "conf/dev"})


@pytest.fixture
def live(each_shadow, monkeypatch):
    monkeypatch.setattr(freeze, "LARGE_COUNT", 5)
    packages = {f"big/p{number}/index.js": "x\n" for number in range(5)}
    return each_shadow.write(packages | {".gitignore": "big/\n", DEEP: REAL, "big/a/b/c": "c\n"})


def test_every_kind_of_link_is_masked_under_both_names(each_level):
    targets = ["relative", "absolute", "chain", "real/folder", "outer", "hard"]
    project = each_level.write(dict.fromkeys([*targets, "e/prod.env"], REAL) | {"plain": "A=b\n"})
    (project.root.parent / "alias").symlink_to(project.root)
    links = {
        "a/.env": "../relative",
        "b/.env": project.root / "absolute",
        "c/.env.local": "../middle",
        "middle": "chain",
        "d/.env": "../linked/folder",
        "linked": "real",
        "f/.env": project.root.parent / "alias/outer",
        "loop/.env": ".env",
        "dangling/.env": "nothing",
        "venv/.env": "../real",
    }
    link(project, links)
    os.link(project.root / "hard", project.root / ".env")
    os.link(project.root / "e/prod.env", project.root / "e/twin")
    names = " ".join([*targets, "e/twin", ".env", "a/.env", "c/.env.local", "d/.env"])
    # With no sandbox an absolute link leads out of the copy.
    absolute = "" if project.level.isolation == "none" else "cat b/.env f/.env || true"
    seen = project.sh(f"cat {names} plain; {absolute}")
    assert "hunter2" not in seen
    assert seen.count(MASK) >= 11
    assert "A=b\n" in seen
    assert project.changes() == {}
    frozen = [file for file in (project.state / "layers").rglob("*") if not file.is_symlink()]
    assert [file for file in frozen if file.is_file() and b"hunter2" in file.read_bytes()] == []


@pytest.mark.parametrize("ignored", ["", "dev\n.env\n", "conf/\n"])
def test_an_edit_through_a_link_commits_with_real_values(each_shadow, ignored):
    project = linked(each_shadow, ignored)
    project.sh(edit(".env"))
    if ignored:
        assert "conf/dev" in project.task().status().ignored
        project.sh("true")
    project.write({"conf/dev": REAL.replace("hunter2-a", "hunter2-b")})
    project.task().commit(include_ignored=True)
    assert project.read("conf/dev") == EDITED.replace("hunter2-a", "hunter2-b")
    assert os.readlink(project.root / ".env") == "conf/dev"
    project.workspace.undo()
    assert project.read("conf/dev") == REAL.replace("hunter2-a", "hunter2-b")
    seen = project.sh("cat .env")
    assert (MASK in seen, "DEBUG=true" in seen) == (True, True)


def test_nothing_shows_the_values_behind_a_link(project, tmp_path):
    linked(project).sh(edit(".env"))
    project.write({"conf/dev": "B_KEY=hunter2-n\n" + REAL, "later": REAL})
    link(project, {"late.env": "later"}).task().sync()
    shown = [project.sh("cat .env late.env"), project.cli("diff").stdout]
    assert "B_KEY=cowtask-mask" in shown[0]
    (change,) = project.task().status().changes
    shown.append(project.task().contents(change, "workspace").decode())
    project.cli("export", "--to", str(tmp_path / "out.task"))
    packed = (tmp_path / "out.task").read_bytes()
    shown.append(gzip.decompress(packed[packed.index(b"\x1f\x8b") :]).decode())
    assert "DEBUG=false" in shown[-1]
    project.task().commit()
    project.task().remove()
    (project.root / ".env").unlink()
    shown += [project.cli("diff", "--checkpoint", "1").stdout, project.sh("cat conf/dev")]
    assert "DEBUG=false" in shown[-2]
    assert [text for text in shown if "hunter2" in text] == []


def test_a_file_that_replaces_the_link_gets_real_values(project):
    linked(project).sh("sed -i s/true/false/ .env")
    assert project.task().commit(approve=True).held == ()
    assert (project.read(".env"), project.read("conf/dev")) == (EDITED, REAL)
    project.write({"other": ""}).sh("echo new > new")
    project.sh("echo PORT=80 >> .env")
    assert project.task().commit().held == ()
    assert project.read(".env") == EDITED + "PORT=80\n"


def test_a_link_replaced_twice_in_one_base_keeps_its_values(project):
    linked(project).sh("sed -i s/true/false/ .env; echo new > new")
    project.task().commit(approve=True, only=[".env"])
    project.sh("echo PORT=80 >> .env")
    assert project.task().commit().held == ()
    assert project.read(".env") == EDITED + "PORT=80\n"


def test_real_values_never_take_the_place_of_a_tracked_link(project):
    linked(project, "conf/\n").init_git().sh("sed -i s/true/false/ .env")
    (change,) = project.task().status().changes
    assert change.verdict == "deny"


@pytest.mark.parametrize(
    ("script", "verdict"),
    [("rm conf/dev", "ask"), ("echo A=1 > .env", "ask"), ("mv conf/dev conf/open", "deny")],
)
def test_policy_guards_the_target_of_a_link(project, script, verdict):
    linked(project).sh(script)
    assert [change.verdict for change in project.task().status().changes] == [verdict]


def test_a_hard_link_stays_masked_when_a_commit_parts_it(project):
    project.write({".env": REAL})
    os.link(project.root / ".env", project.root / "twin")
    project.sh(edit(".env"))
    project.task().commit()
    assert project.read(".env") == EDITED
    assert MASK in project.sh("cat twin")


def test_a_link_to_a_file_that_is_already_frozen(project):
    project.write({"conf": REAL}).settle().sh("echo new > new", "early")
    link(project, {".env": "conf"})
    assert MASK in project.sh("cat conf")
    assert project.task().status().warnings == ()
    (warning,) = project.task("early").status().warnings
    assert "conf are not masked" in warning


def test_a_file_in_a_live_folder_is_masked_and_commits(live):
    link(live.write({"big/p1/creds": REAL}), {".env": "big/p1/creds"})
    seen = live.sh(f"cat {DEEP} .env big/p1/index.js; ls -A big/a/b")
    assert (seen.count(MASK), "hunter2" in seen) == (2, False)
    assert seen.endswith("x\n.env\nc\n")
    assert not list((live.state / "layers").glob("*/files/big/p1/index.js"))
    assert live.task().status().ignored == ()
    live.sh(edit(DEEP))
    live.write({"new": "so that the next run freezes anew"}).sh("true")
    live.write({DEEP: REAL.replace("hunter2-a", "hunter2-b")})
    assert DEEP in live.task().status().ignored
    assert live.task().commit(include_ignored=True, only=[DEEP]).held == ()
    assert live.read(DEEP) == EDITED.replace("hunter2-a", "hunter2-b")


def test_a_file_that_enters_a_live_folder_later_is_hidden_until_a_sync(live):
    live.sh("echo new > new")
    late = ["big/p2/.env", "big/q/r/prod.env"]
    live.write(dict.fromkeys(late, REAL))
    assert "hunter2" not in live.sh("grep -r . big")
    with pytest.raises(TaskError, match=late[0]):
        live.in_copy(late[0])
    live.task().sync()
    seen = live.sh(f"cat {late[0]}; grep -r . big")
    assert (seen.startswith(MASK), "hunter2" in seen) == (True, False)
    assert live.changes() == {"new": "created"}


def test_a_run_lists_only_the_live_folders_that_changed(live, monkeypatch):
    listed = []
    real = search._list
    monkeypatch.setattr(search, "_list", lambda *given: listed.append(given[1]) or real(*given))
    live.settle().sh("true")
    assert len(listed) == len(set(listed)) == 9
    for script in ("true", "echo new > new", "true"):
        listed.clear()
        live.sh(script)
        assert listed == []
    live.write({"big/p3/.env": REAL}).settle().sh("true")
    assert listed == ["big/p3"]


def test_a_live_folder_can_take_the_place_of_a_frozen_file(live):
    live.write({"was": "a file\n", ".gitignore": "big/\nwas/\n"}).sh("true")
    (live.root / "was").unlink()
    (live.root / "big").rename(live.root / "was")
    assert live.sh("cat was/a/b/c was/a/b/.env").startswith("c\n" + MASK)


def test_a_sync_brings_the_target_of_a_new_link_but_no_stump_of_a_package(project):
    project.write({".gitignore": "conf/\nvendor/\n"}).sh("echo new > new")
    link(project.write({"conf/dev": REAL, "vendor/p/.env": REAL}), {".env": "conf/dev"})
    project.task().sync()
    assert project.sh("cat .env; test ! -e vendor").startswith(MASK)
    assert project.changes() == {"new": "created"}


def test_a_task_that_kept_real_values_through_a_new_freeze_says_so(project):
    project.write({"conf/dev": REAL, ".gitignore": "conf/\n"}).sh(edit("conf/dev"))
    link(project, {".env": "conf/dev"}).sh("true")
    (warning,) = project.task().status().warnings
    assert "conf/dev are not masked" in warning


def test_an_older_base_keeps_the_live_files_that_it_never_masked(live, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(secret_files, "find", lambda *_: [])
        older.setattr(secret_files, "holds_secrets", lambda *_: False)
        live.sh("echo new > new")
    (about,) = live.state.glob("layers/delta-*/about")
    about.write_text(json.dumps(json.loads(about.read_text()) | {"guarded": False}))
    assert live.sh(f"cat {DEEP}; {edit(DEEP)}") == REAL
    (warning,) = live.task().status().warnings
    assert f"{DEEP} are not masked" in warning
    live.task().commit(include_ignored=True)
    assert live.read(DEEP) == EDITED


def test_the_name_of_the_link_selects_its_target(project):
    linked(project, "conf/\n.env\n").sh(f"{edit('.env')}; echo new > new")
    project.cli("commit", "--include-ignored", "--only", ".env")
    assert (project.read("conf/dev"), project.changes()) == (EDITED, {"new": "created"})


def test_the_git_crypt_keys_of_ignored_repositories_stay_out(live):
    repositories = ["big/sub/.git", "big/sub/.git/modules/a/b", "small/.git"]
    for folder in repositories:
        live.write({f"{folder}/git-crypt/keys/default": "GITCRYPTKEY", f"{folder}/HEAD": "head\n"})
    live.write({".gitignore": "big/\nsmall/\n"})
    for _ in range(2):
        seen = live.sh("grep -rh . big/sub small; echo new > new")
        assert seen == "head\n" * 3
