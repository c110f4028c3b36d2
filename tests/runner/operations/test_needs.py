"""What a part of a task needs of the rest: in status, and in a commit, rollback or undo of it."""

import subprocess
import sys

import pytest

from support.terminals import on_terminal

BEFORE = {
    "cart.py": "def total(prices):\n    return sum(prices)\n\n\ndef count(prices):\n    return 0\n",
    "money.py": "def show(price):\n    return str(price)\n",
}
AFTER = {
    "cart.py": """\
import json
from money import rounded

TAX = 2


def total(prices):
    return rounded(sum(prices) * TAX)


def count(prices):
    return json.dumps(len(prices))
""",
    "money.py": """\
import math
import os


def show(price):
    return str(price) + os.linesep


def rounded(price):
    return math.ceil(price)
""",
}


def write(task, files):
    with task.step("edit"):
        for path, text in files.items():
            task.write(path, text.encode())
    return task


@pytest.fixture
def task(project):
    return write(project.write(BEFORE).task(), AFTER)


def pairs(result):
    return {(need.selector, need.needs) for need in result.unmet_needs}


def total_in(project):
    program = [sys.executable, "-Bc", "import cart; print(cart.total([1.2]))"]
    return subprocess.check_output(program, cwd=project.root, text=True).strip()


def test_status_gives_each_symbol_selectors_that_commit_takes(project, task):
    changes = project.json("status")["changes"]
    needs = {f"{c['path']}::{s['name']}": set(s["needs"]) for c in changes for s in c["symbols"]}
    assert needs == {
        "cart.py::": {"money.py::rounded"},
        "cart.py::total": {"cart.py::", "money.py::rounded"},
        "cart.py::count": {"cart.py::"},
        "money.py::": set(),
        "money.py::show": {"money.py::"},
        "money.py::rounded": {"money.py::"},
    }
    only = ["cart.py::total", *needs["cart.py::total"], *needs["money.py::rounded"]]
    assert not task.commit(only=only).unmet_needs
    assert total_in(project) == "3"


def test_without_a_terminal_it_commits_warns_and_gives_the_way_on(project, task):
    said = project.cli("commit", "--only", "cart.py::total").stdout
    assert "cart.py::total needs what stays in the copy" in said and "money.py::rounded" in said
    assert "TAX =" not in project.read("cart.py") and "TAX)" in project.read("cart.py")
    project.shell(said.partition("hint: `")[2].partition("`")[0])
    assert total_in(project) == "3"


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_is_offered_what_is_needed(project, task, answer):
    said = on_terminal(project, f"{answer}\n", "commit", "--only", "cart.py::total")
    assert "money.py::rounded" in said.partition("take that too?")[0]
    assert ("def rounded" in project.read("money.py")) == (answer == "y")


def test_with_needs_takes_the_closure_and_only_the_needed_lines(project, task):
    before = project.snapshot()
    dry = task.commit(only=["cart.py::total"], with_needs=True, dry_run=True)
    assert project.snapshot() == before
    result = task.commit(only=["cart.py::total"], with_needs=True)
    assert (result.also_taken, result.unmet_needs) == (dry.also_taken, ())
    assert set(result.also_taken) == {"cart.py::", "money.py::", "money.py::rounded"}
    cart = AFTER["cart.py"].replace("import json\n", "").replace("json.dumps(len(prices))", "0")
    money = AFTER["money.py"].replace("import os\n", "").replace(" + os.linesep", "")
    assert (project.read("cart.py"), project.read("money.py")) == (cart, money)
    task.commit()
    assert {path: project.read(path) for path in AFTER} == AFTER


def test_a_hunk_has_the_needs_of_its_symbols(project):
    filler = "".join(f"\n\ndef f{n}():\n    return {n}\n" for n in range(4))
    project.write({"a.py": f"import re\n{filler}"})
    text = "import os\nimport re\nimport sys\n" + filler.replace("return 3", "return os.sep")
    task = write(project.task(), {"a.py": text})
    assert pairs(task.commit(only=["a.py::#2"], dry_run=True)) == {("a.py::f3", "a.py::")}
    task.commit(only=["a.py::#2"], with_needs=True)
    assert project.read("a.py") == text.replace("import sys\n", "")


def test_a_member_of_a_new_class_needs_the_members_that_it_calls(project):
    needed = "class C:\n    def a(self):\n        return self.b()\n\n    def b(self): ...\n"
    task = write(project.task(), {"a.py": needed + "\n    def c(self): ...\n"})
    assert pairs(task.commit(only=["a.py::C.a"], dry_run=True)) == {("a.py::C.a", "a.py::C.b")}
    task.commit(only=["a.py::C.a"], with_needs=True)
    assert project.read("a.py") == needed


def test_a_rename_needs_the_callers_that_follow_it(project):
    files = {**BEFORE, "main.py": "import cart\n\n\ndef main():\n    return cart.total([])\n"}
    renamed = {path: text.replace("total", "amount") for path, text in files.items()}
    task = write(project.write(files).task(), renamed)
    assert pairs(task.commit(only=["cart.py"], dry_run=True)) == {
        ("cart.py::amount", "main.py::main")
    }
    task.commit(only=["cart.py"], with_needs=True)
    assert project.read("main.py") == renamed["main.py"]


def test_a_new_go_file_arrives_without_the_imports_that_nothing_taken_uses(project):
    head, imports = "package shop\n\n", 'import (\n\t"os"\n\t"strings"\n)\n'
    upper = "\nfunc Upper(s string) string { return strings.ToUpper(s) }\n"
    text = head + imports + upper + "\nfunc Quit() { os.Exit(1) }\n"
    write(project.task(), {"a.go": text}).commit(only=["a.go::Upper"], with_needs=True)
    assert project.read("a.go") == head + imports.replace('\t"os"\n', "") + upper


def test_policy_judges_what_is_needed_and_holds_what_needs_it(project, task):
    project.configure('[[rules]]\nverdict = "ask"\npath = "money.py::rounded"\n')
    result = task.commit(only=["cart.py::total"], with_needs=True)
    assert ([c.path for c in result.held], result.applied) == (["cart.py", "money.py"], ())
    assert "needs the change to money.py" in result.held[0].reasons
    assert ("cart.py::total", "money.py::rounded") in pairs(task.commit(dry_run=True))
    task.commit(only=["cart.py::total"], with_needs=True, approve=True)
    assert total_in(project) == "3"


def test_a_squash_holds_what_is_needed(project):
    task = write(project.write(BEFORE).init_git().task(), AFTER)
    task.commit(only=["cart.py::total"], with_needs=True, squash=True)
    assert (project.git("status", "--porcelain"), total_in(project)) == ("", "3")


def test_a_rollback_warns_only_if_what_stays_uses_what_goes(project, task):
    assert not task.rollback(only=["cart.py::count"]).unmet_needs
    said = project.cli("rollback", "--only", "money.py::rounded").stdout
    assert "cart.py::total needs what was taken out: money.py::rounded" in said
    assert "rounded" not in project.in_copy("money.py")
    assert not task.rollback(only=["money.py::show"]).unmet_needs


def test_an_undo_and_a_redo_of_a_part_of_a_commit_warn(task):
    task.commit()
    assert pairs(task.undo(only=["money.py::"], dry_run=True)) == {
        ("money.py::show", "money.py::"),
        ("money.py::rounded", "money.py::"),
    }
    assert not task.undo(only=["money.py::show"]).unmet_needs
    task.undo()
    redone = task.redo(checkpoint=1, only=["money.py::rounded"])
    assert pairs(redone) == {("money.py::rounded", "money.py::")}


LATER = {"late.py": "import money\n\n\ndef late():\n    return money.rounded(1)\n"}


def test_an_undo_knows_the_uses_that_later_steps_wrote(task):
    write(task, LATER)
    undone = task.undo(step=1, only=["money.py::rounded"])
    assert ("late.py::late", "money.py::rounded") in pairs(undone)


def test_an_undo_knows_the_uses_that_the_user_wrote_since(project, task):
    task.commit()
    project.write(LATER)
    assert ("late.py::late", "money.py::rounded") in pairs(task.undo(only=["money.py::rounded"]))


def test_a_new_style_sheet_comes_with_the_function_that_uses_it(project):
    code = "import styles from './a.css';\n\nexport function f() {\n  return styles.a;\n}\n"
    task = project.write({"a.js": "export function f() {\n  return 1;\n}\n"}).task()
    write(task, {"a.js": code, "a.css": ".a { top: 0 }\n", "b.css": ".b { left: 0 }\n"})
    assert ("a.js::", "a.css") in pairs(task.commit(only=["a.js::"], dry_run=True))
    assert "a.css" in task.commit(only=["a.js::f"], with_needs=True).also_taken
    assert (project.root / "a.js").read_text() == code
    assert [path.name for path in project.root.glob("*.css")] == ["a.css"]
