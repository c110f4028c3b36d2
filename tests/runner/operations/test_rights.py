"""Access rights are as if the command had run in the real folder, and undo restores them."""

import errno
import os
import stat
from unittest.mock import patch

import pytest

from cowtask.sandbox import acl, disk
from support import faults
from support.rights import need_acls, other_ids, rights_of, shell, with_ids

pytestmark = [pytest.mark.ordinary, pytest.mark.root_too]

# Each case works in a folder of its own, which starts like this.
START = """
for name in a b plain grouped; do seq -f "${PWD##*/} $name %g" 20 > $name; done
chmod 600 a; setfacl -m u:1:rw a; setfattr -n user.tag -v x a; chown $OWNER:$GROUP a
chmod 640 b; setfacl -m g:4:rwx b; setfattr -n user.other -v y b
chmod 640 grouped; chown $OWNER:$GROUP grouped
ln -s "${PWD##*/}" link; chown -h $OWNER:$GROUP link
for name in d e shared team narrow open; do mkdir $name; echo "in ${PWD##*/} $name" > $name/in; done
mkdir d/empty; setfacl -m u:5:rx d/empty
setfacl -m u:1:rwx,d:u:1:rx d; setfattr -n user.tag -v d d; setfacl -m u:6:r d/in
chgrp $GROUP d; chmod g+s,+t d
setfacl -m u:7:rwx e
setfacl -m d:u:1:rwx,d:g::rx,d:o::- shared
chgrp $GROUP team; chmod 2775 team
setfacl -m d:u::rwx,d:g::rwx,d:o::- narrow
"""
CASES = {
    "move": "mv a moved; mv grouped regrouped; mv link relinked",
    "move-and-edit": "mv a moved; echo more >> moved",
    "move-and-rewrite": "mv a moved; echo other > moved; mv grouped g; echo another > g",
    "move-and-sed": "mv a moved; sed -i 1d moved",
    "move-folder": "mv d moved",
    "swap": "mv a t; mv b a; mv t b",
    "swap-and-edit": "mv a t; mv b a; mv t b; echo 1 >> a; echo 2 >> b",
    "swap-folders": "mv d t; mv e d; mv t e",
    "move-over": "mv a b",
    "move-plain-over": "mv plain a",
    "move-over-plain": "mv a plain; echo more >> plain",
    "move-and-make-anew": "mv a a.old; echo anew > a",
    "edit": "echo more >> a; echo other > b; echo more >> grouped",
    "sed": "sed -i 1d a b grouped shared/in",
    "chmod": "chmod 640 a; chmod +x b; chmod g-w,o-r d",
    "delete": "rm -r a link grouped d shared/in team/in",
    "make-anew": "rm a; echo anew > a; echo saved > t; mv t b",
    "make-folder-anew": "rm -r e; mkdir -m 775 e; echo anew > e/new",
    "copy": "cp b copied; cp -a b kept; cp -p b b.bak",
    "copy-and-delete": "cp b copied; rm b",
    "default": "cd shared; echo 1 > new; mkdir -p x/y; echo 2 > x/y/new; ln -s in link",
    "default-and-mode": "cd shared; echo 3 >f; chmod 644 f; echo 4 >g; chmod +x g; mkdir -m 700 p",
    "default-and-umask": "umask 077; echo 5 > shared/new; echo 6 > new",
    "default-without-names": "echo 7 > narrow/new; mkdir narrow/x; echo 8 > narrow/x/new",
    "setgid": "cd team; echo 9 > new; mkdir -p x/y; echo 10 > x/y/new; ln -s nowhere link",
    "move-under-default": "mv plain a open shared; echo 11 > t; mv t shared",
    "move-into-setgid": "mv plain open b team",
    "move-out": "mv shared/in out; mv team/in away",
    "new-in-moved": "mv d moved; echo 12 > moved/new; mkdir moved/x",
    "kind": "rm a; mkdir a; rm -r d; echo 13 > d",
}


def in_each(cases):
    return "\n".join(f"(cd {name}; {script.strip()})" for name, script in cases.items())


def differences(root, expected):
    found = rights_of(root)
    pairs = {path: (found.get(path), expected.get(path)) for path in sorted(found | expected)}
    return "\n".join(f"{p}\n  is {a}\n not {b}" for p, (a, b) in pairs.items() if a != b)


def assert_rights(project, expected):
    if text := differences(project.root, expected):
        pytest.fail(text)


def commit(project, **options):
    result = project.task().commit(approve=True, **options)
    assert not result.held
    return result


class Twins:
    """A workspace, and a real folder in which the same commands run."""

    def __init__(self, project, cases=None):
        self.project, self.twin = project, project.root.with_name("twin")
        need_acls(project.root)
        folders = (
            f"mkdir {' '.join(cases)}\n{in_each(dict.fromkeys(cases, START))}" if cases else ""
        )
        shell(project.root, f"{folders or START}\ncp -a . ../twin")
        self.start = rights_of(project.root)

    def run(self, script):
        assert self.project.sh(with_ids(script)) == ""
        shell(self.twin, script)

    def as_user(self, script):
        shell(self.project.root, script)
        shell(self.twin, script)

    def assert_alike(self):
        assert_rights(self.project, rights_of(self.twin))


@pytest.fixture
def twins(each_shadow):
    return Twins(each_shadow)


def test_as_in_a_real_folder(each_shadow):
    project, twins = each_shadow, Twins(each_shadow, CASES)
    twins.run(in_each(CASES))
    assert project.task().status().warnings == ()
    assert commit(project).notes == ()
    twins.assert_alike()
    project.workspace.gc()
    for _ in range(2):
        project.task().undo()
        assert_rights(project, twins.start)
        project.task().redo()
        twins.assert_alike()
    assert project.changes() == {} and project.notices.messages == []


def test_through_a_fork(each_shadow):
    cases = {name: CASES[name] for name in ("move-and-rewrite", "swap-folders", "default")}
    twins = Twins(each_shadow, cases)
    twins.run(in_each(cases))
    each_shadow.task().fork("other").commit(approve=True)
    twins.assert_alike()


@pytest.mark.parametrize(
    "away", [lambda task: task.undo(turn=1), lambda task: task.rollback()], ids=["undo", "rollback"]
)
def test_through_a_redo_in_the_copy(each_shadow, away):
    names = ("move-and-rewrite", "move-folder", "swap-and-edit", "move-plain-over", "default")
    cases = {name: CASES[name] for name in names}
    twins = Twins(each_shadow, cases)
    twins.run(in_each(cases))
    away(each_shadow.task())
    each_shadow.task().redo()
    commit(each_shadow)
    twins.assert_alike()


def test_what_was_undone_in_the_copy_has_its_own_rights_again(twins):
    twins.run("echo pending > new")
    twins.project.sh("mv a t; mv b a; mv t b; echo 1 >> a; rm -r d grouped")
    twins.project.task().undo(turn=2)
    twins.run("echo 2 >> a; mv b c; echo 3 > c; mv d f; echo 4 >> grouped")
    commit(twins.project)
    twins.assert_alike()


def test_a_file_that_was_committed_moves_on(twins):
    twins.run("mv a t; mv b a; mv t b; mv grouped g; echo pending > new")
    commit(twins.project, only=["a", "b", "g"])
    twins.run("echo 1 >> a; mv b c; echo 2 > c; mv g h; echo 3 > h")
    commit(twins.project)
    twins.assert_alike()


def test_what_the_user_changes_during_the_task_counts(twins):
    twins.run("mv a moved; echo 1 >> b; mv plain p; mv e f; echo 2 > open/new; mkdir open/x")
    shell(
        twins.project.root, "setfacl -x u:1 a; setfacl -m u:8:r b plain; setfacl -m d:u:8:rw open"
    )
    shell(twins.twin, "setfacl -x u:1 moved; setfacl -m u:8:r b p; setfacl -m d:u:8:rw open")
    shell(twins.project.root, "chmod 700 e")
    shell(twins.twin, "chmod 700 f; rm -r open/new open/x; echo 2 > open/new; mkdir open/x")
    commit(twins.project)
    twins.assert_alike()


def test_a_later_run_sees_a_folders_new_rights(twins):
    twins.run("true")
    twins.as_user("setfacl -m d:u:8:rwx,d:o::- open .; setfacl -k shared")
    twins.run("umask 077; for f in open/new shared/new new; do echo $f > $f; done; mv plain open")
    commit(twins.project)
    twins.assert_alike()


def test_what_the_user_changes_after_a_commit_outlasts_undo_and_redo(project):
    twins = Twins(project)
    project.sh("mv a moved; echo 1 >> b; mv e f; echo new > new")
    commit(project)
    change = "setfacl -m u:8:rwx {0}; setfacl -x u:1 {0}; setfattr -n user.late -v z b {1}"
    shell(project.root, change.format("moved", "f") + "; setfacl -m u:8:rw new; setfacl -b b")
    changed = rights_of(project.root)
    shell(twins.twin, change.format("a", "e") + "; setfacl -b b")
    for _ in range(2):
        project.task().undo()
        twins.assert_alike()
        project.task().redo()
        assert_rights(project, changed)


@pytest.mark.parametrize(
    ("script", "paths"),
    [
        ("setfattr -n user.new -v 1 plain a open .", "., a, open, plain"),
        ("setfattr -x user.tag a; setfacl -b b; setfacl -k shared", "a, b, shared"),
        ("echo 1 > new; chmod 600 new; setfacl -m u:$(id -u):rw new", "new"),
        ("chmod g+s open; chmod u+s plain", "open, plain"),
        ("cat b > t; chmod 670 t; mv t b", "b"),
    ],
)
def test_rights_that_the_task_sets_are_named_and_not_applied(twins, script, paths):
    project = twins.project
    project.sh(script)
    (warning,) = project.task().status().warnings
    assert f"access rights of {paths} (" in warning and "commit does not apply that" in warning
    assert warning in commit(project).notes
    after = rights_of(project.root)
    if "new" in after:
        assert after.pop("new") == ["-rw-------", os.geteuid(), os.getegid()]
    if "b" in paths:
        del after["b"], twins.start["b"]  # Its mode changed too.
    assert after == twins.start


def test_a_file_that_a_program_writes_inherits_the_default_acl(twins):
    twins.project.task().write("shared/new", b"new")
    shell(twins.twin, "echo new > shared/new")
    commit(twins.project)
    twins.assert_alike()


def test_an_empty_file_that_a_program_moves_keeps_its_rights(twins):
    twins.as_user("touch empty; chmod 600 empty; setfacl -m u:1:rw empty")
    twins.project.task().move("empty", "moved")
    shell(twins.twin, "mv empty moved")
    commit(twins.project)
    twins.assert_alike()


def test_a_save_that_copies_only_the_mode_does_not_open_the_file_to_its_group(twins):
    twins.project.sh("echo saved > t; chmod --reference=a t; mv t a")
    commit(twins.project)
    assert rights_of(twins.project.root)["a"] == twins.start["a"][:-1]


def test_an_acl_that_cannot_be_traced_leaves_the_group_no_more(twins):
    twins.project.sh("echo new > shared/t; mv shared/t out; chmod 660 out")
    assert "the ACL of out could not be brought along" in commit(twins.project).notes[0]
    assert rights_of(twins.project.root)["out"][0] == "-rw-r-----"


@pytest.mark.parametrize("origin", ["../twin/b", "/etc/passwd", "..", "d", "a/b", "x" * 300])
def test_an_origin_that_names_no_file_of_the_workspace_gives_nothing(project, origin):
    Twins(project)
    project.sh(f"echo 1 > new; setfattr -n user.cowtask.origin -v 0:0:{origin} new")
    commit(project)
    assert rights_of(project.root)["new"] == ["-rw-r--r--", os.geteuid(), os.getegid()]


def refusing(name, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    return patch.object(disk, name, refuse)


def test_a_disk_that_refuses_attributes_leaves_the_group_no_more(project):
    Twins(project)
    project.sh("mv a moved")
    with refusing("set_attribute", errno.ENOTSUP):
        commit(project)
    assert rights_of(project.root)["moved"] == ["-rw-------", *other_ids()]
    assert "the system did not let moved keep the ACL" in project.notices.messages


def test_a_copy_on_a_disk_without_attributes_still_carries_moves(each_shadow):
    twins = Twins(each_shadow)
    with refusing("set_attribute", errno.ENOTSUP):
        twins.run("mv a t; mv b a; mv t b; mv d moved; echo 1 > shared/new; echo 2 >> grouped")
    commit(each_shadow)
    twins.assert_alike()


def test_a_group_that_we_may_not_give_keeps_its_access_and_ours_gains_none(project):
    if other_ids()[1] == os.getegid():
        return  # Only a second group can show it.
    Twins(project)
    project.sh("echo 1 >> grouped")
    with refusing("set_owner", errno.EPERM):
        commit(project)
    mode, _, group, *rules = rights_of(project.root)["grouped"]
    assert (mode, group) == ("-rw-r-----", os.getegid())
    assert {"group::---", f"group:{other_ids()[1]}:r--"} < set(rules)
    assert "the system did not let grouped keep the group" in project.notices.messages


def readable_by_others(top):
    """The contents of each file that a stranger can reach, or our group, or the user 1."""
    found = set()
    for path in top.iterdir():
        status = path.lstat()
        rules = rights_of_one(path) if status.st_mode & 0o070 else ()
        opened = status.st_mode & 0o007 or any(rules)
        if opened and stat.S_ISDIR(status.st_mode):
            found |= readable_by_others(path)
        elif opened and stat.S_ISREG(status.st_mode):
            found.add(path.read_text())
    return found


def rights_of_one(path):
    if acl.ACCESS not in os.listxattr(path):
        return [True]
    rules = acl.rules(os.getxattr(path, acl.ACCESS))
    return [rule.bits for rule in rules if rule.kind == acl.GROUP or rule.id == 1]


def test_nobody_gains_access_at_any_moment(project):
    need_acls(project.root)
    shell(
        project.root,
        """mkdir -m 700 closed opened listed; mkdir closing; setfacl -m u:5:rx listed
        for name in a closed/in opened/in listed/in; do echo secret $name > $name; done
        chmod 600 a; setfacl -m u:5:rw a; echo public > public; setfacl -m d:u:1:rwx .""",
    )
    project.sh(
        """mv a b; rm -r closed opened/in; chmod 755 opened; mv listed moved
        chmod 700 closing; echo secret > closing/new; mkdir -m 700 made; echo secret > made/new"""
    )
    seen = set()
    with faults.intercepted(lambda *_: seen.update(readable_by_others(project.root))):
        commit(project)
        project.task().undo()
        project.task().redo()
    assert seen == {"public\n"}
