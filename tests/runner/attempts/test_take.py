"""`task take` and `task diff A B`."""

import subprocess

import pytest

from cowtask.runner import BusyError, UsageError
from support.waiting_run import running


def code(*functions):
    """Each `f=1` is a function that returns that."""
    pairs = (each.split("=") for each in functions)
    return "\n\n".join(f"def {name}(a):\n    return {value}\n" for name, value in pairs)


def methods(*functions):
    lines = code(*functions).replace("\n\n\n", "\n\n").splitlines(keepends=True)
    return "class C:\n" + "".join(f"    {line}" if line.strip() else line for line in lines)


BASE = code("f=0", "g=0")
# The taker's file, the giver's, what is taken, and the taker's file afterwards.
CASES = {
    "both changed": (code("f=1", "g=1"), code("f=2", "g=2"), "f", code("f=2", "g=1")),
    "only the taker changed": (code("f=1", "g=1"), code("f=0", "g=2"), "f", code("f=0", "g=1")),
    "the giver left the file": (code("f=1", "g=1"), BASE, "f", code("f=0", "g=1")),
    "the taker left the file": (BASE, code("f=2", "g=2"), "g", code("f=0", "g=2")),
    "added": (code("f=1", "g=0"), code("f=0", "h=2", "g=2"), "h", code("f=1", "h=2", "g=0")),
    "both added": (
        code("f=1", "g=0", "h=1"),
        code("f=0", "g=0", "h=2"),
        "h",
        code("f=1", "g=0", "h=2"),
    ),
    "deleted": (code("f=1", "g=1"), code("g=2"), "f", code("g=1")),
    "restored": (code("g=1"), code("f=2", "g=2"), "f", code("f=2", "g=1")),
    "one body, two names": (
        code("f=0", "g=0", "mine=a*a+7"),
        code("f=0", "g=0", "theirs=a*a+7"),
        "theirs",
        code("f=0", "g=0", "mine=a*a+7", "theirs=a*a+7"),
    ),
    "the taker deleted the file": (None, code("f=2", "g=2"), "f", code("f=2")),
    "the giver deleted the file": (code("f=1", "g=1"), None, "f", code("g=1")),
    "a method": (methods("f=1", "g=1"), methods("f=2", "g=2"), "C.g", methods("f=1", "g=2")),
    "a class": (methods("f=1", "g=1"), methods("f=2", "h=a+2"), "C", methods("f=2", "h=a+2")),
    "the top level": (
        "import a\n\n\n" + code("f=1", "g=0"),
        "import b\n\n\n" + code("f=2", "g=0"),
        "",
        "import b\n\n\n" + code("f=1", "g=0"),
    ),
    "crlf": (
        code("f=1", "g=1").replace("\n", "\r\n"),
        code("f=2", "g=2").replace("\n", "\r\n"),
        "f",
        code("f=2", "g=1").replace("\n", "\r\n"),
    ),
}


@pytest.mark.parametrize(("taker", "giver", "symbol", "wanted"), CASES.values(), ids=CASES)
def test_a_symbol_is_replaced_and_nothing_else(versions, taker, giver, symbol, wanted):
    project = versions({"a.py": BASE}, to={"a.py": taker}, giver={"a.py": giver})
    task, before = project.task("to"), list(project.task("to").diff())
    outcome = task.take("giver", only=[f"a.py::{symbol}"])
    assert project.in_copy("a.py", "to") == wanted
    task.undo(step=outcome.step)
    assert list(task.diff()) == before and project.read("a.py") == BASE


@pytest.mark.ordinary
def test_files_of_every_kind_are_taken_as_one_step(each_shadow):
    project = each_shadow.write({"gone": "gone\n", "run": "run\n", "kind": "kind\n", "mine": "0\n"})
    giver = "rm gone kind; chmod +x run; mkdir -p d/e kind; printf '\\0' > d/e/b; ln -s run link"
    project.sh(f"{giver}; echo 1 > kind/a; echo 2 > mine", "giver")
    project.sh("echo 1 > mine; echo 1 > gone; mkdir d; echo 1 > d/extra", "to")
    task, only = project.task("to"), ["gone", "run", "d", "link", "kind"]
    before = project.changes("to")
    foreseen = task.take("giver", only=only, dry_run=True)
    assert project.changes("to") == before
    outcome = task.take("giver", only=only)
    assert outcome.paths == foreseen.paths and outcome.step == 2
    assert [each.path for each in task.diff(to="giver")] == ["mine"]
    task.undo(step=2)
    assert project.changes("to") == before
    task.redo()
    assert [each.path for each in task.diff(to="giver")] == ["mine"]


def test_a_like_file_under_another_name_is_no_move(versions):
    text = code("f=a*a+7", "g=a*a+8")
    project = versions({}, to={"mine.py": text}, giver={"theirs.py": text})
    project.task("to").take("giver", only=["theirs.py"])
    assert project.changes("to") == {"mine.py": "created", "theirs.py": "created"}


def test_a_move_is_taken_with_both_its_ends(versions):
    project = versions({"a.py": BASE}, to={"b": ""}, giver={"a.py": None, "c.py": BASE})
    project.task("to").take("giver", only=["c.py"])
    assert project.changes("to") == {"b": "created", "c.py": "moved"}


def test_what_neither_task_changed_is_left_out_though_their_bases_differ(versions):
    project = versions({"a.py": BASE, "user": "old\n"}, to={"a.py": code("f=1", "g=0")})
    versions({"user": "new\n"}, giver={"a.py": code("f=2", "g=0")})
    assert [each.path for each in project.task("to").diff(to="giver")] == ["a.py"]


def test_a_committed_attempt_can_still_give(versions):
    project = versions({"a.py": BASE}, to={"b": ""}, giver={"a.py": code("f=2", "g=2")})
    project.task("giver").commit()
    project.task("to").take("giver", only=["a.py::f"])
    assert project.in_copy("a.py", "to") == code("f=2", "g=0")


def test_taking_what_both_have_changes_nothing(versions):
    same = {"a.py": code("f=1", "g=0")}
    task = versions({"a.py": BASE}, to=same, giver=same).task("to")
    outcome = task.take("giver", only=["a.py::f"])
    assert (outcome.paths, outcome.step, list(task.diff(to="giver", only="a.py"))) == ((), None, [])


def test_a_wrong_take_changes_nothing(versions):
    project = versions({"a.py": BASE}, to={"b": ""}, giver={"a.py": code("f=2", "g=0")})
    task = project.task("to")
    for source, only, cause in [
        ("to", ["a.py"], "from itself"),
        ("nobody", ["a.py"], "no task nobody"),
        ("giver", [], "--only"),
        ("giver", ["a.py", "absent"], "no change matches absent"),
        ("giver", ["a.py::absent"], "absent"),
        ("giver", ["../a.py"], "outside the workspace"),
    ]:
        with pytest.raises(UsageError, match=cause):
            task.take(source, only=only)
    for name in ("to", "giver"):
        with running(project, name=name), pytest.raises(BusyError, match=name):
            task.take("giver", only=["a.py"])
    assert project.changes("to") == {"b": "created"}


def test_the_commands(versions):
    giver = code("f=helper(a)", "g=2", "helper=2")
    project = versions({"a.py": BASE}, to={"a.py": code("f=1", "g=1")}, giver={"a.py": giver})
    other = project.root.with_name("other")
    other.mkdir()
    (other / "a.py").write_text(code("f=1", "g=1"))
    patch = project.cli("diff", "to", "giver").stdout
    subprocess.run(["git", "apply"], cwd=other, input=patch, text=True, check=True)
    assert (other / "a.py").read_text() == giver
    (part,) = project.json("diff", "to", "giver", "--only", "a.py::f")["files"]
    assert "helper(a)" in str(part) and "def helper" not in str(part)
    said = project.cli("take", "giver", "--into", "to", "--only", "a.py::f").stdout
    assert "`task undo to --step 2`" in said
    assert "hint: task take giver --into to --only a.py::helper" in said
    taken = project.json("take", "giver", "--into", "to", "--only", "a.py::helper")
    assert (taken["task"], taken["paths"], taken["step"]) == ("to", ["a.py"], 3)
    assert project.in_copy("a.py", "to") == code("f=helper(a)", "g=1", "helper=2")
    assert "only" in project.cli("diff", "to", "giver", "--step", "1", code=2).stderr
