import pytest

from cowtask.semantic import Merge, merge

BASE = "import os\n\n\ndef a():\n    return 1\n"
F, G = (f"\n\ndef {name}():\n    return '{name}'\n" for name in "fg")


def merged(path, *versions):
    return merge(path, *(text.encode() for text in versions))


def test_lines_come_first():
    result = merge("a.txt", b"\xe9\n2\n3", b"\xff\n2\n3", b"\xe9\n2\n4")
    assert result == Merge(b"\xff\n2\n4")


def test_a_conflict_names_the_lines_of_the_base_and_marks_them():
    result = merge(
        "a.txt", b"0\r\n1\r\n2", b"0\r\nx\r\n2", b"0\r\n1\r\ny", names=("workspace", "task")
    )
    assert (result.content, result.conflicts) == (None, ("both changed lines 2–3",))
    assert result.marked == (
        b"0\r\n<<<<<<< workspace\r\nx\r\n2\r\n=======\r\n1\r\ny\r\n>>>>>>> task\r\n"
    )


def test_binary_files():
    assert merge("a", b"\0", b"\0a", b"\0b") == Merge(None, ("both changed this binary file",))
    assert merge("a", b"\0", b"\0", b"\0b") == Merge(b"\0b")


# In each row, the base is the text with nothing at `@`; the sides put their own there.
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs"),
    [
        ("a.py", BASE + "@", F, G),
        ("a.py", "import os\n@\nx = 1\n", "import re\n", "from a import (\n    b,\n)\n"),
        ("a.py", "from a import (\n    b,\n@)\n", "    c,\n", "    d,\n"),
        ("a.py", "A = 1\n@", "B = 2\n", "C = 3\n"),
        ("a.py", "class A:\n    x = 1\n@", "    y = 2\n", "\n    def f(self):\n        pass\n"),
        ("a.ts", "import a from 'a'\n@", "import b from 'b'\n", "import { c } from 'c'\n"),
        ("a.js", "describe('a', () => {\n@})\n", "  it('b', () => {})\n", "  it('c', f)\n"),
        ("a.go", 'package a\n\nimport (\n\t"a"\n@)\n', '\t"b"\n', '\t"c"\n'),
        ("a.rs", "struct A {\n    a: u8,\n@}\n", "    b: u8,\n", "    /// C.\n    c: u8,\n"),
        ("A.cs", "class A\n{\n@}\n", "    void F(int a) { }\n", "    void F(char a) { }\n"),
        ("a.json", '{\n  "a": 1@\n}\n', ',\n  "b": 2', ',\n  "c": {\n    "d": 3\n  }'),
        ("a.toml", "[a]\nx = 1\n@", "y = 2\n", "\n[b]\nz = 3\n"),
        ("a.yaml", "a:\n  x: 1\n@", "  y: 2\n", "  z:\n    - 3\n"),
        ("a.md", "# A\n\nText.\n@", "\n## B\n\nb\n", "\n## C\n\nc\n"),
        ("a.md", "# A\n\nText.\n@", "More text.\n", "\n## C\n\nc\n"),
        (".env", "A=1\n@", "B=2\n", "C=3\n"),
    ],
)
def test_both_add_at_one_place(path, text, ours, theirs, ending):
    base, left, right, both = (
        text.replace("@", new).replace("\n", ending) for new in ("", ours, theirs, ours + theirs)
    )
    assert merged(path, base, left, right) == Merge(both.encode(), by_symbol=True)


@pytest.mark.parametrize(
    ("path", "base", "ours", "theirs", "expected"),
    [
        (
            "a.js",
            "function a() { 1 }\nfunction b() { 1 }\n",
            "function a() { 2 }\nfunction b() { 1 }\n",
            "function a() { 1 }\nfunction b() { 3 }\n",
            "function a() { 2 }\nfunction b() { 3 }\n",
        ),
        (
            "a.toml",
            "x = 1\n",
            "x = 1\n[t]\ny = 2\n",
            "x = 1\nz = 3\n",
            "x = 1\nz = 3\n[t]\ny = 2\n",
        ),
        ("a.json", "{}", '{\n "a": 1\n}', '{\n "b": 2\n}', '{\n "a": 1,\n "b": 2\n}'),
        ("a.py", BASE, BASE + F, BASE + F + G, BASE + F + G),
        ("a.py", BASE, BASE.replace("1", "2"), BASE + G, BASE.replace("1", "2") + G),
        (
            "a.py",
            "import a\nimport c\n",
            "import b\nimport a\nimport c\n",
            "import a\nimport c\nimport b\n",
            "import b\nimport a\nimport c\n",
        ),
        (
            "a.py",
            BASE + F + G,
            BASE + G + F,
            BASE + F.replace("'f'", "0") + G,
            BASE + G + F.replace("'f'", "0"),
        ),
    ],
)
def test_merges_by_symbol(path, base, ours, theirs, expected):
    assert merged(path, base, ours, theirs).content == expected.encode()


@pytest.mark.parametrize(
    ("path", "base", "ours", "theirs"),
    [
        ("a.py", BASE, BASE.replace("1", "2"), BASE.replace("1", "3")),
        ("a.py", BASE, BASE + "    x()\n", BASE + "    y()\n"),
        ("a.py", BASE, BASE + "x()\n", BASE + "y()\n"),
        ("a.py", BASE, BASE + F, BASE + "main()\n"),
        ("a.py", BASE + F, BASE, BASE + F.replace("'f'", "0")),
        ("a.py", BASE, BASE.replace("a()", "b()"), BASE.replace("a()", "c()")),
        ("a.py", BASE, BASE.replace("os", "re"), BASE.replace("os", "io")),
        ("a.py", "X = [\n    1,\n]\n", "X = [\n    1,\n    2,\n]\n", "X = [\n    1,\n    3,\n]\n"),
        ("a.py", BASE, BASE + F, BASE + "\n\ndef g(:\n    pass\n"),
        ("a.py", "a()\nb()\n", "if x:\n    a()\n    b()\n", "a()\nb()\nc()\n"),
        ("a.md", "x\ny\n", "x  \ny\n", "x \ny\n"),
        ("a.md", "x\ny\n", "x\n\ny\n", "x\nz\n"),
        ("a.yaml", "a:\n- 1\n", "a:\n- 1\n- 2\n", "a:\n- 1\n- 3\n"),
        ("a.md", "# A\n\nx\n", "# A\n\nx\ny\n", "# A\n\nx\nz\n"),
    ],
)
def test_refuses_rather_than_guess(path, base, ours, theirs):
    for sides in ((ours, theirs), (theirs, ours)):
        result = merged(path, base, *sides)
        assert result.content is None
        assert result.conflicts[0].startswith("both ")
        assert b"<<<<<<< ours" in result.marked


def test_a_function_that_both_add_in_different_places_comes_once():
    result = merged("a.py", BASE, BASE + F, BASE.replace("os\n", "os\n" + F))
    assert result.content.count(F.encode()) == 1


def test_both_add_an_import_and_a_function_f_in_different_places():
    their_f = F.replace("'f'", "0")
    ours = "import re\n" + BASE + F
    theirs = BASE.replace("os\n", "os\nimport io\n" + their_f)
    result = merged("a.py", BASE, ours, theirs)
    assert (result.content, result.conflicts) == (None, ("both define f",))
    assert result.marked.count(b"<<<<<<< ours") == result.marked.count(b">>>>>>> theirs") > 0


@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs", "name"),
    [
        ("a.py", "@x()\ny()\n@", "from a import f\n", "from b import f\n", "f"),
        ("a.py", "@x()\ny()\n@", "N = 1\n", "N = 2\n", "N"),
        ("a.json", '{\n@"a": 1,\n"b": 1,\n@"c": 1\n}', '"k": 1,\n', '"k": 2,\n', "k"),
        ("A.java", "class A {\n@int x;\n@}\n", "void f(int a) {}\n", "void f(int b) {}\n", "A.f"),
        ("a.rs", "@struct A;\n@", "impl A { fn f() {} }\n", "impl A { fn f() { 1; } }\n", "A.f"),
    ],
)
def test_a_clean_line_merge_may_not_define_a_name_twice(path, text, ours, theirs, name):
    template = text.replace("{", "{{").replace("}", "}}").replace("@", "{}")
    versions = (template.format(*new) for new in (("", ""), (ours, ""), ("", theirs)))
    assert merged(path, *versions).conflicts == (f"both define {name}",)


def test_each_entry_of_an_array_has_subtables_of_its_own():
    a, b, c = (f'[[package]]\nname = "{n}"\n\n[package.source]\nurl = "{n}"\n\n' for n in "abc")
    assert merged("uv.lock", b, a + b, b + c).content == (a + b + c).encode()


def test_a_clean_line_merge_must_parse():
    base = "class A:\n    x = 1\n\n    # and\n\n    y = 2\n"
    result = merged("a.py", base, base.replace("    x = 1\n", ""), base.replace("    y = 2\n", ""))
    assert result.conflicts == ("the merged file would not parse",)
    assert b"<<<<<<< ours" in result.marked


def test_a_file_that_one_side_broke_still_merges_by_lines():
    broken = BASE.replace("import os", "import (")
    assert merged("a.py", BASE, broken, BASE + F).content == (broken + F).encode()
