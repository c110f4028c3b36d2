"""Selectors that mean one change alone, through the commands."""

import shlex

import pytest

from cowtask.runner import UsageError

BODY = "".join(f"    step({number})\n" for number in range(10))
OLD = f"def f():\n    return 'f1'\n\n\ndef long():\n{BODY}\n\ndef g():\n    return 'g1'\n"
WITH_F, NEW = OLD.replace("f1", "f2"), OLD.replace("f1", "f2").replace("g1", "g2")
CLASS = "class Cart(A):\n    def total(self):\n        return 1\n"


def files(project):
    return {path: entry[2].decode() for path, entry in project.snapshot().items()}


@pytest.fixture
def moved(project):
    project.write({"old.py": OLD}).sh("sed 's/f1/f2/; s/g1/g2/' old.py > new.py; rm old.py")
    return project.task()


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["=f"], {"old.py": WITH_F}),
        (["#=1"], {"old.py": WITH_F}),
        (["#0"], {"new.py": OLD}),
        (["#0", "=f"], {"new.py": WITH_F}),
        (["f"], {"new.py": WITH_F}),
        (["#1"], {"new.py": WITH_F}),
    ],
)
def test_a_move_and_its_symbols_are_committed_apart(project, moved, parts, expected):
    only = [f"new.py::{part}" for part in parts]
    assert [diff.path for diff in moved.diff(only=only)] == [*expected]
    moved.commit(only=only)
    assert files(project) == expected
    moved.commit()
    assert files(project) == {"new.py": NEW}


def test_a_move_is_discarded_without_its_edits(project, moved):
    moved.rollback(only=["new.py::#0", "new.py::=g"])
    assert project.changes() == {"old.py": "modified"}
    assert project.in_copy("old.py") == WITH_F


def test_a_hint_leaves_the_move_out_too(moved):
    with pytest.raises(UsageError) as refusal:
        moved.commit(only=["new.py::=ff"])
    assert refusal.value.hint == "did you mean new.py::=f or new.py::=g"


def test_a_mode_is_taken_alone(project):
    project.write({"a.py": OLD, "b.py": "x = 1\n"}).sh("chmod 755 a.py; sed -i s/1/2/ ?.py")
    project.task().commit(only=["a.py::#0"], approve=True)
    assert project.snapshot()["a.py"] == ("file", 0o755, OLD.encode())
    with pytest.raises(UsageError, match="was not moved, and keeps its mode"):
        project.task().commit(only=["b.py::#0"])


def test_status_gives_each_symbol_its_selector(project):
    project.write({"a.py": CLASS, "b.md": "# #1\n\nOne.\n"})
    project.sh("sed -i 's/(A)/(B)/; s/n 1/n 2/; s/One/Two/' a.py b.md")
    words = shlex.split(project.cli("status", "--selectors").stdout)
    assert words == ["a.py", "a.py::=Cart", "a.py::Cart.total", "b.md", "b.md::=#1"]
    changes = project.json("status")["changes"]
    assert [s["selector"] for c in changes for s in c["symbols"]] == [w for w in words if ":" in w]
    project.cli("commit", "--only", "a.py::=Cart")
    assert project.read("a.py") == CLASS.replace("(A)", "(B)")


@pytest.mark.parametrize(("selector", "left"), [("b.py::=f", 1), ("b.py::f", 0)])
def test_a_bare_name_takes_both_ends_of_a_move(project, selector, left):
    project.write({"a.py": OLD, "b.py": "x = 1\n"}).sh("head -2 a.py >> b.py; sed -i 1,4d a.py")
    project.task().commit(only=[selector])
    assert [project.read(path).count("def f") for path in ("a.py", "b.py")] == [left, 1]


def test_a_need_of_a_class_leaves_its_other_members(project):
    old = "class Cart:\n    x = 0\n\n    def total(self):\n        return 1\n"
    project.write({"a.py": old})
    project.sh(
        r"sed -i 's/n 1/n 2/; s/x = 0/x, N = 0, 9/' a.py; printf 'def f():\n  Cart.N\n' >> a.py"
    )
    task = project.task()
    (needs,) = (each.needs for each in task.status().changes[0].symbols if each.name == "f")
    assert needs == ("a.py::=Cart",)
    assert task.commit(only=["a.py::f"], with_needs=True).also_taken == needs
    assert "N = 0, 9" in project.read("a.py") and "return 1" in project.read("a.py")


def test_a_need_within_a_moved_file_leaves_the_move(project):
    project.write({"old.py": OLD})
    project.sh("(echo import os; sed \"s/'f1'/os.sep/\" old.py) > new.py; rm old.py")
    (need,) = project.task().commit(only=["new.py::=f"], dry_run=True).unmet_needs
    assert (need.selector, need.needs) == ("new.py::=f", "new.py::=")
    project.task().commit(only=["new.py::=f"], with_needs=True)
    assert files(project) == {"old.py": "import os\n" + OLD.replace("'f1'", "os.sep")}


def test_a_class_is_taken_and_undone_without_its_members(project):
    project.write({"a.py": CLASS}).sh("sed -i 's/(A)/(B)/; s/n 1/n 2/' a.py", "giver")
    project.sh("true")
    project.cli("take", "giver", "--into", "default", "--only", "a.py::=Cart")
    assert project.in_copy("a.py") == CLASS.replace("(A)", "(B)")
    project.task("giver").undo(turn=1, only=["a.py::=Cart"])
    assert project.in_copy("a.py", "giver") == CLASS.replace("n 1", "n 2")


def test_a_file_that_is_named_like_a_selector_takes_none_away(project):
    twin = "a.py::f::b.py"
    project.write({"a.py": OLD, "a.py::f": "1\n", twin: OLD})
    project.sh("sed -i 's/f1/f2/; s/g1/g2/; s/^1/2/' a.py*")
    printed = project.cli("status", "--selectors").stdout.split()
    assert printed == ["a.py", "a.py/::f", "a.py/::g", "a.py::f", twin, f"{twin}::f", f"{twin}::g"]
    project.cli("commit", "--only", "a.py/::f", "--only", f"{twin}::f")
    assert files(project) == {"a.py": WITH_F, "a.py::f": "1\n", twin: WITH_F}


def test_a_heading_that_reads_like_a_path_means_itself(project):
    project.write({"a.md": "# cd x/..\n\nold\n", "b.txt": "old\n"}).sh("sed -i s/old/new/ *")
    (heading,) = project.task().status().changes[0].symbols
    project.task().commit(only=[heading.selector])
    assert files(project) == {"a.md": "# cd x/..\n\nnew\n", "b.txt": "old\n"}
