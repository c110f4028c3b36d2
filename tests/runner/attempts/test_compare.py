"""`task compare`: which tasks agree on a symbol, and which have edited what judges them."""

import pytest

from cowtask.runner import UsageError

F = "def f(a, b):\n    return {}\n"
JS = "function f(a) {{\n  {}\n}}\n"
CLASS = "class C:\n    def f(self):\n        return {}\n\n    def g(self):\n        return {}\n"
TEST = "from a import f\n\n\ndef test_f():\n    assert f(1, 2) == 3\n"


def rows(found):
    return {(each.path, each.name): ["".join(g) for g in each.groups] for each in found.symbols}


def test_formatting_and_comments_make_no_difference(versions):
    # Each is a file, its base, and two versions.
    alike = {
        "spaces.py": (F.format(0), F.format("a+b"), F.format("a + b  # the sum")),
        "quotes.py": (F.format(0), F.format("g('x', 1)"), F.format('(g(\n"x",\n1,\n))')),
        "crlf.py": (F.format(0), F.format(1), F.format(1).replace("\n", "\r\n")),
        "bom.py": (F.format(0), F.format(1), "\ufeff" + F.format(1)),
        "indent.py": (F.format(0), F.format(1), F.format(1).replace("    ", "\t")),
        "a.js": (JS.format(""), JS.format("return 'x';"), JS.format('/* x */ return "x"')),
        "a.c": ("int f() { return 0; }\n", "int f() { return 1; }\n", "int f()\n{\n\treturn 1;\n}"),
        "a.json": ('{"f": 0}\n', '{"f": [1,2]}\n', '{\n  "f": [\n    1,\n    2\n  ]\n}\n'),
        "a.go": (
            "package a\n",
            "package a\nfunc f() { g(1) }",
            "package a\nfunc f() {\ng(1,\n)\n}",
        ),
        "class.ts": ("", "class C { f() {} }", "class C {\n  // why\n  f() {\n  }\n}\n"),
        "a.txt": ("0\n", "1\n", "1\r\n"),
    }
    block = "def f(a, b):\n    if a:\n        g()\n{}    h()\n"
    unlike = {
        "order.py": (F.format(0), F.format("(a + b) * 2"), F.format("a + b * 2")),
        "tuple.py": (F.format(0), F.format("(a,)"), F.format("(a)")),
        "text.py": (F.format(0), F.format("'a b'"), F.format("'a  b'")),
        "hash.py": (F.format(0), F.format("'a # b'"), F.format("'a # c'")),
        "block.py": (F.format(0), block.format(""), block.format("    ")),
        "decorator.py": (F.format(0), F.format(1), "@cache\n" + F.format(1)),
        "broken.py": (F.format(0), F.format("(1"), F.format("(2")),
        "b.js": (JS.format(""), JS.format("return a"), JS.format("return\n a")),
        "lines.py": (F.format(0), F.format("a"), F.format("\n    a")),
        "b.txt": ("0\n", "a b\n", "a  b\n"),
        "b.bin": (b"\0", b"\0\n", b"\0\r\n"),
    }
    base, a, b = ({path: each[n] for path, each in (alike | unlike).items()} for n in range(3))
    found = versions(base, a=a, b=b).workspace.compare(["a", "b"])
    assert {each.path for each in found.symbols} == set(base)
    assert {path for (path, _), groups in rows(found).items() if groups != ["ab"]} == set(unlike)


def test_a_symbol_that_was_only_formatted_counts_as_unchanged(versions):
    project = versions(
        {"a.py": CLASS.format(0, 0)},
        a={"a.py": CLASS.format(1, "0  # none")},
        b={"a.py": CLASS.format(" 0", " 0")},
    )
    found = project.workspace.compare(["a", "b"])
    assert [(each.name, each.groups, each.changes) for each in found.symbols] == [
        ("", (("b",),), ("formatted",)),
        ("C.f", (("a",),), ("modified",)),
    ]


def test_each_symbol_has_its_own_groups(versions):
    project = versions(
        {"a.py": CLASS.format(0, 0), "old.py": F.format(0)},
        a={"a.py": CLASS.format(1, 1), "old.py": None},
        b={"a.py": "import os\n\n\n" + CLASS.format(2, 0), "old.py": None, "new.py": "X = 1\n"},
        c={"a.py": CLASS.format(2, 1), "old.py": F.format(1)},
        d={},
    )
    found = project.workspace.compare(["a", "b", "c", "d"])
    assert {row: groups for row, groups in rows(found).items() if row[0] != "new.py"} == {
        ("a.py", ""): ["b"],
        ("a.py", "C.f"): ["bc", "a"],
        ("a.py", "C.g"): ["ac"],
        ("old.py", ""): ["ab"],
        ("old.py", "f"): ["ab", "c"],
    }
    assert [(each.files, each.added) for each in found.attempts] == [(2, 2), (3, 5), (2, 3), (0, 0)]
    lines = [" ".join(line.split()) for line in project.cli("compare", *"abcd").stdout.split("\n")]
    assert {"a b c d", "C.f B A A ·", "f deleted deleted B ·", "files 2 3 2 0"} <= set(lines)


@pytest.mark.parametrize(
    ("check", "edits", "marked"),
    [
        (
            "pytest",
            {
                "test_weakened.py": (TEST, TEST.replace("== 3", "")),
                "test_deleted.py": (TEST + "# gone\n", None),
                "test_skipped.py": (TEST, TEST.replace("def", "@skip\ndef")),
                "test_shadowed.py": (TEST, TEST + "\n\ndef test_f():\n    pass\n"),
                "tests/expected.txt": ("3\n", "4\n"),
                "conftest.py": (None, "collect_ignore = ['tests']\n"),
                "pyproject.toml": ("[project]\n", "[project]\n[tool.pytest]\naddopts = '-k no'\n"),
                "web/a.test.js": ("test('f', () => { f() })\n", "test('f', () => {})\n"),
            },
            True,
        ),
        ("CI=1 sh ./verify.sh && true", {"verify.sh": ("false\n", "true\n")}, True),
        (
            "ruff check a.py; pytest",
            {
                "a.py": (F.format(0), F.format(1)),
                "test_new.py": (None, TEST),
                "test_more.py": (TEST, TEST + "\n\ndef test_g():\n    assert f(0, 0) == 0\n"),
                "pyproject.toml": ("[project]\nname = 'a'\n", "[project]\nname = 'b'\n"),
            },
            False,
        ),
    ],
    ids=["tests", "script", "honest"],
)
def test_an_attempt_that_edits_what_judges_it_is_marked(project, check, edits, marked):
    project.write({path: old for path, (old, _) in edits.items() if old})
    project.workspace.try_("fix", ["true"], count=1, checks=[f"exit; {check}"])
    task = project.task("fix-1")
    for path, (_, new) in edits.items():
        task.delete(path) if new is None else task.write(path, new.encode())
    (attempt,) = project.workspace.compare().attempts
    assert set(attempt.edited_tests) == (set(edits) if marked else set())


def test_a_test_that_is_moved_out_of_sight_counts(project):
    project.write({"test_a.py": TEST})
    found = project.workspace.try_("fix", ["mv", "test_a.py", "off.py"], count=1)
    assert found.attempts[0].edited_tests == ("test_a.py",)
    assert "fix-1 edited what judges it: test_a.py" in project.cli("compare").stdout


def test_checks_go_stale_with_a_change_but_not_with_a_commit(project):
    workspace = project.workspace
    workspace.try_("fix", ["touch", "a"], count=2, checks=["test -e a"])
    project.task("fix-1").commit()
    project.task("fix-2").delete("a")

    def standing(**options):
        return [(a.state, a.passed) for a in workspace.compare(["fix"], **options).attempts]

    assert standing() == standing(check=True, dry_run=True) == [("passed", True), ("stale", False)]
    assert standing(check=True) == [("passed", True), ("failed", False)]


def test_any_task_is_judged_by_the_checks_of_the_attempts_beside_it(project):
    project.workspace.try_("fix", ["true"], count=1, checks=["test -e a"])
    project.sh("touch a", "own")
    found = project.workspace.compare(["fix", "own"], check=True)
    assert [(a.task, a.exit_code, a.passed) for a in found.attempts] == [
        ("fix-1", 0, False),
        ("own", 0, True),
    ]
    assert (found.name, project.workspace.tries()) == (None, {"fix": ["fix-1"]})


def test_policy_is_shown_and_an_attempts_text_stays_text(project):
    project.configure('[[rules]]\npath = "locked*"\nverdict = "deny"\n')
    script = r"touch $(printf 'locked\033[2J'); printf '\033]0;x\a\033[2J\033cboom'; exit 1"
    (attempt,) = project.workspace.try_("fix", ["sh", "-c", script], count=1).attempts
    assert attempt.verdict == "deny" and "locked" in attempt.reasons[0]
    said = project.cli("compare", "--output").stdout
    assert "denies" in said and "boom" in said and "\x1b" not in said and "\a" not in said


def test_what_cannot_be_compared_is_refused(project):
    with pytest.raises(UsageError, match="has no task"):
        project.workspace.compare()
    project.task("a").write("a", b"")
    for names, options, cause in [
        ([], {}, "no attempts"),
        (["a", "b"], {}, "no task b"),
        (["a"], {"check": True}, "no checks"),
        (["a"], {"dry_run": True}, "needs --check"),
    ]:
        with pytest.raises(UsageError, match=cause):
            project.workspace.compare(names, **options)
