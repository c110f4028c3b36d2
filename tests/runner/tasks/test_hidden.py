"""A task's own ignored file must not hide the user's newer one in silence."""

import re
import shlex

import pytest

from cowtask.sandbox.shadow import freeze

DEP = "node_modules/dep.js"


@pytest.fixture(params=["frozen", "live"])
def hiding(request, each_shadow, monkeypatch):
    if request.param == "live":
        monkeypatch.setattr(freeze, "LARGE_COUNT", 2)
    files = {".gitignore": "node_modules\n", DEP: "old\n", "node_modules/other.js": "other\n"}
    each_shadow.write(files).settle().sh(
        f"echo task > {DEP}; echo own > node_modules/own.js; touch a"
    )
    return each_shadow


@pytest.mark.parametrize("pending", [False, True])
def test_it_is_named_and_the_hint_drops_it(hiding, pending):
    project = hiding
    if not pending:
        project.task().commit()
    project.settle().write({DEP: "user\n"})
    assert project.sh(f"cat {DEP}") == "task\n"
    (notice,) = project.notices.messages
    assert f"hide your newer {DEP}" in notice
    assert project.task().sync().notes == (notice,)
    project.shell(re.search("`(.*)`", notice)[1])
    project.notices.messages.clear()
    assert project.sh(f"cat {DEP} node_modules/o*.js") == "user\nother\nown\n"
    assert project.notices.messages == []
    assert project.changes() == ({"a": "created"} if pending else {})


def test_nothing_is_said_while_the_users_file_is_older_or_the_same(hiding):
    assert hiding.task().sync().notes == ()
    assert hiding.settle().write({DEP: "task\n"}).task().sync().notes == ()


def test_an_ignored_file_goes_only_if_it_is_named(hiding):
    assert hiding.task().rollback(only=".").paths == ("a",)
    assert hiding.in_copy(DEP) == "task\n"
    assert hiding.task().rollback(only="node_modules").lost == ("ignored files",)
    assert hiding.sh("cat node_modules/*") == "old\nother\n"


@pytest.mark.parametrize("count", [4, 13])
def test_the_hint_takes_no_other_file_without_saying_so(project, count):
    names = [f"dist/{number}" for number in range(count)]
    project.write({".gitignore": "dist\n", "dist/.keep": ""}).settle()
    project.sh(f"touch a; echo task | tee {' '.join(names)} dist/model")
    project.settle().write(dict.fromkeys(names, "user\n"))
    (note,) = project.task().sync().notes
    project.shell(re.search("`(.*)`", note)[1])
    assert ("model" in project.sh("ls dist")) != ("also files that hide nothing" in note)
    assert ("model" in project.sh("ls dist")) == (count == 4)


def test_a_glob_drops_no_ignored_file_but_says_how(project):
    project.write({".gitignore": "*.log\n"}).sh("touch a x.log")
    hint = project.json("rollback", "--only", "*.log", code=2)["error"]["hint"]
    output = project.cli(*shlex.split(re.search("`task (.*)`", hint)[1])).stdout
    assert "x.log went for good" in output and "task redo" not in output
    assert project.sh("ls") == "a\n"
