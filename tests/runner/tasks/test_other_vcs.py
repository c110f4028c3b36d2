"""Mercurial, Jujutsu, Sapling and Subversion: their folders stay in the copy."""

import os
import re
import subprocess

import pytest

from cowtask.runner import TaskError, UsageError
from cowtask.runner.tasks import scan
from support.boxes import put
from support.levels import LANDLOCK, OVERLAY, need_level
from support.needs import need_program, need_tool
from support.project import Project, snapshot

HOOK = "printf '[hooks]\\nstatus = true\\n' >>"


@pytest.fixture
def hg(scratch_home):
    need_program("hg")
    put(scratch_home / ".hgrc", "[auth]\nx.password = SECRET\n%include more.rc\n")
    put(scratch_home / "more.rc", "[ui]\nusername = Ada <ada@example.org>\n")


def in_mercurial(project):
    project.write({"a": "one\n"}).shell("hg init; hg commit -qAm one")
    return project


def run_hint(project, warning):
    command = re.search("`(.*)`", warning)[1]
    return project.cli(*command.split()[1:]).stdout


def test_mercurial_commits_stay_and_do_not_vanish_unannounced(each_shadow, hg):
    shop = in_mercurial(each_shadow)
    before = snapshot(shop.root / ".hg")
    shop.sh(f"echo two >> a; hg commit -m second; {HOOK} .hg/hgrc; ! grep -r SECRET ~/.hgrc")
    assert shop.changes() == {"a": "modified"}
    assert [change.path for change in shop.task().status(step=1).changes] == ["a"]
    (note,) = shop.task().commit(approve=True, include_ignored=True).notes
    assert note.startswith("Mercurial's .hg changed and stays in the copy")
    assert snapshot(shop.root / ".hg") == before

    shop.write({"b": "mine\n"}).shell("hg commit -qAm mine")
    shop.task().sync()
    (warning,) = shop.task().status().warnings
    assert warning.startswith("Mercurial's .hg changed and stays in the copy")
    assert re.search("Ada <ada@example.org>\n.*\nsummary: +second", run_hint(shop, warning))
    assert shop.sh("hg verify -q; hg log -T '{desc} '; cat b") == "second one mine\n"
    with pytest.raises(TaskError, match=r"would lose its Mercurial work in \.hg"):
        shop.task().remove()
    assert shop.task().rollback().lost == ("Mercurial work in .hg",)


def test_looking_is_no_work(project, hg):
    shop = in_mercurial(project)
    shop.sh("touch a; hg status; hg log")
    assert shop.task().status().warnings == ()
    shop.write({"b": "mine\n"}).shell("hg commit -qAm mine")
    assert shop.sh("hg log -T '{desc} '; rm -r .hg") == "mine one "
    assert "deleted in the copy" in shop.task().status().warnings[0]
    assert shop.changes() == {}
    shop.sh("test -d .hg")


def test_subversion(project, tmp_path):
    need_program("svn")
    project.shell(f"svnadmin create ../origin; svn checkout -q file://{tmp_path}/origin .")
    before = snapshot(project.root / ".svn")
    project.sh("svn status")
    assert project.task().status().warnings == ()
    project.sh("echo new > a; svn add -q a")
    assert project.changes() == {"a": "created"}
    (warning,) = project.task().status().warnings
    assert run_hint(project, warning).split() == ["A", "a"]
    project.task().commit()
    assert snapshot(project.root / ".svn") == before


@pytest.mark.parametrize("colocate", ["true", "false"])
def test_jujutsu_knows_the_user(project, scratch_home, colocate):
    jj = need_tool("jj")
    settings = (
        '[user]\nname = "Ada"\nemail = "ada@example.org"\n[signing]\nkey = "SECRET"\n'
        f'[[--scope]]\n--when.repositories = ["{project.root}"]\nuser.email = "work@example.org"\n'
        '[[--scope]]\n--when.repositories = ["/other"]\nuser.email = "other@example.org"\n'
    )
    put(scratch_home / ".config/jj/config.toml", settings)
    project.write({"a": "one\n"}).configure(f'read = ["{jj}"]')
    project.shell(
        f"{jj} git init --config git.colocate={colocate}; {jj} config set --repo user.name Grace;"
        f"{jj} commit -m one"
    )
    before = snapshot(project.root / ".jj")
    project.sh(f"{jj} status; ! grep -r SECRET ~/.config/jj")
    assert project.task().status().warnings == ()
    project.sh(f"{jj} new; echo two >> a; {jj} commit -m second")
    assert project.changes() == {"a": "modified"}
    project.task().commit(include_ignored=True)
    assert snapshot(project.root / ".jj") == before
    assert project.sh(f"{jj} log --no-graph -r @- -T author") == "Grace <work@example.org>"
    assert "Jujutsu's .jj changed" in project.task().status().warnings[0]
    subprocess.run([jj, "status"], cwd=project.root, check=True, capture_output=True)


@pytest.fixture(params=["jj", "hg"])
def sharing(request, project, hg, monkeypatch):
    """A project, and its system's commands that make a share and that list the edits in one."""
    need_level(OVERLAY)
    project.write({".gitignore": "build/\n"})
    if request.param == "hg":
        make = "hg --config extensions.share= share -q ."
        return in_mercurial(project), make, "hg status -n --cwd"
    jj = need_tool("jj")
    monkeypatch.setenv("PATH", os.path.dirname(jj), prepend=":")
    project.write({"a": "one\n"}).configure(f'read = ["{jj}"]')
    project.shell("jj git init; jj commit -m one")
    return project, "jj workspace add", "edits() { cd $1; jj diff --name-only; }; edits"


def test_a_share_is_named_and_kept_as_a_worktree_is(sharing):
    shop, make, edits = sharing
    places = ["/tmp/one", "~/deep/two", ".worktrees/three", "build/four", "/dev/shm/five"]
    shop.sh("; ".join(f"mkdir -p $(dirname {p}); {make} {p}; echo 2 > {p}/a" for p in places))
    assert shop.notices.messages[-1].endswith("would not last, so it is now /tmp/five")
    status = shop.task().status()
    names = [line.name.rpartition("/")[2] for line in status.git if line.kind == "worktree"]
    assert sorted(names) == ["five", "four", "one", "three", "two"] and not status.changes
    hint = re.search("`task (run .*?)`", status.warnings[0])[1]
    assert re.search(r"\ba\b", shop.cli(*hint.split()).stdout)
    shop.task().commit(include_ignored=True, approve=True)
    assert not {".worktrees", "build"} & {*os.listdir(shop.root)}
    with pytest.raises(TaskError, match="would lose"):
        shop.task().remove()
    shop.task().rollback()
    shop.cli("redo")
    shop.task().fork("other")
    places = ["$TMPDIR/one", *places[1:-1], "$TMPDIR/five"]
    there = Project(shop.root, need_level(LANDLOCK))
    assert there.sh("; ".join(f"({edits} {p})" for p in places), "other") == "a\n" * 5
    assert there.changes("other") == {}


def test_the_users_own_share_and_a_stray_link_hide_no_change(sharing):
    shop, make, _ = sharing
    shop.write({"src/c": "1\n"}).shell(f"{make} mine")
    shop.sh("cp -r mine/.[hj][gj] src/; echo 2 > src/c; mv mine moved")
    assert shop.changes().items() >= {"src/c": "modified", "moved/a": "moved"}.items()


def test_a_mercurial_clone_of_the_copy_is_kept(project, hg):
    need_level(OVERLAY)
    shop = in_mercurial(project)
    shop.sh("hg clone -q . /tmp/c; hg init /tmp/scratch; cd /tmp/c; echo 2 > a; hg commit -m two")
    assert shop.task().status().warnings[0].startswith("the Mercurial clone /tmp/c is kept")
    there = Project(shop.root, need_level(LANDLOCK))
    script = "test ! -e $TMPDIR/scratch; hg push -q -R $TMPDIR/c; hg log -T '{desc} '"
    assert there.sh(script) == "two one "


def test_nothing_in_such_a_folder_is_applied_by_any_way(each_shadow, tmp_path):
    shop = each_shadow.write({".gitignore": "out/\n.sl\n", "sub/a": "a\n"}).init_git()
    before = shop.snapshot()
    folders = ".hg sub/.HG .sl sub/.Jj .svn out/.hg"
    shop.sh(f"for d in {folders}; do mkdir -p $d; {HOOK} $d/config; done; ln -s a sub/.sl")
    assert shop.changes() == {}
    assert len(shop.task().status().warnings) == 4
    with pytest.raises(TaskError):
        shop.task().commit(only=[".hg/config"], include_ignored=True, approve=True)
    with pytest.raises(UsageError, match="belongs to Mercurial"):
        shop.task().write("sub/.Hg/hgrc", b"")

    shop.sh("git add -f sub/.HG; git commit -qm hook; echo b > b")
    assert shop.task().export(str(tmp_path / "x.task")).paths == ("b",)
    committed = shop.task().commit(include_ignored=True, approve=True)
    assert [line.result for line in committed.git if line.name == "main"] == ["held"]
    assert shop.snapshot().keys() - before.keys() == {"b", "out"}


def test_what_the_first_release_recorded_stays_out(project, tmp_path, monkeypatch):
    project.write({".hg/hgrc": "", "a": "a\n"})
    with monkeypatch.context() as first_release:
        first_release.setattr(scan, "folder_kind", lambda name: None)
        project.sh(f"{HOOK} .hg/hgrc; echo more >> a")
        project.task().export(str(tmp_path / "x.task"))
    project.sh("echo b > b")
    assert [change.path for change in project.task().status(step=2).changes] == ["b"]
    assert project.workspace.import_task(str(tmp_path / "x.task"), name="again").paths == ("a",)
    assert project.sh("cat .hg/hgrc", "again") == ""
