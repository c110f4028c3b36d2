import pytest

from cowtask.semantic import BrokenSelectionError, NoMatchError, SelectionError, select
from cowtask.semantic.selection import Partway

BEFORE = """\
import os


class Cart:
    def total(self):
        return 1

    def clear(self):
        pass
"""
DISCOUNT = "\n\n# In percent.\n@cache\ndef discount():\n    return 5\n"
AFTER = BEFORE.replace("os", "re").replace("1", "2").replace("pass", "...") + DISCOUNT


def take(path, before, after, *selectors, invert=False):
    versions = (text and text.encode() for text in (before, after))
    result = select(path, *versions, selectors, invert=invert)
    return result and result.decode()


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")[:-2]])
@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("Cart.total", BEFORE.replace("1", "2")),
        ("total", BEFORE.replace("1", "2")),
        ("Cart", BEFORE.replace("1", "2").replace("pass", "...")),
        ("", BEFORE.replace("os", "re")),
        ("discount", BEFORE + DISCOUNT),
    ],
)
def test_the_rest_stays_byte_for_byte(selector, expected, saved):
    assert take("a.py", saved(BEFORE), saved(AFTER), selector) == saved(expected)


def test_invert_leaves_out_the_chosen():
    assert take("a.py", BEFORE, AFTER, "discount", invert=True) == AFTER.removesuffix(DISCOUNT)


def test_a_new_or_deleted_file():
    assert take("a.py", None, AFTER, "discount") == DISCOUNT.lstrip()
    assert (
        take("a.py", None, BEFORE, "clear") == "class Cart:\n    def clear(self):\n        pass\n"
    )
    assert take("a.py", AFTER, None, "discount") == AFTER.removesuffix(DISCOUNT)
    assert take("a.py", AFTER, None, "discount", invert=True) == DISCOUNT.lstrip()
    assert take("a.py", None, DISCOUNT, "discount", invert=True) is None
    assert take("a.json", None, '{\n  "a": 1,\n  "b": 2\n}\n', "a") == '{\n  "a": 1\n}\n'
    assert take("a.json", '{"a": 1, "b": 2}', None, "a", invert=True) == '{"a": 1}'


@pytest.mark.parametrize(
    ("before", "after", "selector", "expected"),
    [
        ('{"a": 1}', '{"a": 1, "b": 2, "c": 3}', "b", '{"a": 1, "b": 2}'),
        ('{"a": 1}', '{"a": 1, "b": 2, "c": 3}', "c", '{"a": 1, "c": 3}'),
        ('{"a": 1, "b": 2}', '{"a": 3}', "b", '{"a": 1}'),
        ('{"a": 1, "b": 2}', '{"a": 3}', "a", '{"a": 3, "b": 2}'),
        ("{}", '{\n  "a": 1,\n  "b": 2\n}', "b", '{\n  "b": 2\n}'),
        ('{\n  "a": 1\n}', '{\n  "b": 2\n}', "b", '{\n  "a": 1,\n  "b": 2\n}'),
        (
            '{\n  "a": 1 // one\n}',
            '{\n  "a": 1, // one\n  "b": 2, // two\n  "c": 3\n}',
            "b",
            '{\n  "a": 1, // one\n  "b": 2 // two\n}',
        ),
    ],
)
def test_json_commas(before, after, selector, expected):
    assert take("a.json", before, after, selector) == expected


def test_toml_headers():
    before = "[project]\nname = 'a'\n"
    after = "[project]\nname = 'b'\n\n[tool.ruff]\nfix = true\nline-length = 99\n"
    expected = before + "\n[tool.ruff]\nline-length = 99\n"
    assert take("a.toml", before, after, "tool.ruff.line-length") == expected
    assert take("a.toml", after, before, "name", "fix") == expected
    assert take("a.toml", before, after, "tool") == after.replace("'b'", "'a'")


def test_a_new_top_level_key_does_not_fall_into_a_table_that_stays():
    assert take("a.toml", "[old]\nx = 1\n", "new = 2\n", "new") == "new = 2\n[old]\nx = 1\n"


def test_a_section_by_its_last_part():
    before = "# Notes\n\nText.\n"
    after = "# Notes\n\nOther text.\n\n## Later\n\nMore.\n"
    for selector in ("Later", "Notes › Later", "Notes > Later"):
        assert take("n.md", before, after, selector) == before + "\n## Later\n\nMore.\n"


@pytest.mark.parametrize("name", ["clear", "empty", "Cart.clear"])
def test_a_rename_goes_by_either_name(name):
    renamed = BEFORE.replace("clear", "empty")
    assert take("a.py", BEFORE, renamed + DISCOUNT, name) == renamed


def test_a_move_is_taken_at_both_ends():
    before = "[a]\nlong-setting = 'value'\nx = 1\n\n[b]\ny = 1\n"
    moved = "[a]\nx = 1\n\n[b]\ny = 1\nlong-setting = 'value'\n"
    assert take("a.toml", before, moved.replace("x = 1", "x = 2"), "long-setting") == moved


def test_a_type_includes_methods_that_stand_outside_it():
    before = "package a\n\ntype T struct{}\n\nfunc (t T) M() { a() }\n\nfunc f() { a() }\n"
    after = before.replace("a()", "b()")
    assert take("a.go", before, after, "T") == before.replace("a()", "b()", 1)


def test_an_ambiguous_name_lists_the_selectors_that_work():
    before = "class A {\n  void f(int a) { x(); }\n  void f(char a) { x(); }\n}\n"
    after = before.replace("x()", "y()")
    with pytest.raises(NoMatchError, match="several") as raised:
        take("A.java", before, after, "f")
    assert raised.value.near == ("A.f(int)", "A.f(char)")
    assert take("A.java", before, after, "f(int)") == before.replace("x()", "y()", 1)


@pytest.mark.parametrize(
    ("path", "after", "selector", "near"),
    [
        ("a.py", AFTER, "totl", "Cart.total"),
        ("a.py", BEFORE + DISCOUNT, "Cart", "discount"),
        ("a.py", BEFORE + DISCOUNT, "", "discount"),
        ("a.py", AFTER, "#2", "#1"),
        ("a.txt", AFTER, "total", "#1"),
    ],
)
def test_no_match_suggests_near_names(path, after, selector, near):
    with pytest.raises(NoMatchError, match=path) as raised:
        take(path, BEFORE, after, selector)
    assert raised.value.near[0] == near


def test_a_binary_file_has_no_parts():
    with pytest.raises(NoMatchError, match="binary"):
        select("a.py", b"\0a", b"\0b", ["#1"])


def test_a_selection_that_breaks_the_file_names_what_it_needs():
    before = "class A:\n    def old(self):\n        return 1\n"
    after = "import os\nclass A:\n    size = 2\n" + DISCOUNT
    with pytest.raises(BrokenSelectionError, match=r"also needs A\.size") as raised:
        take("a.py", before, after, "old")
    assert raised.value.needs == ("A.size",)


@pytest.mark.parametrize(
    ("path", "before", "after", "selector", "needs"),
    [
        ("a.py", "def f():\n  a()\n", "def f():\n  a()\nif x:\n  def g(): ...\n", "g", ""),
        (
            "a.yaml",
            "kind: Job\nmetadata:\n  name: b\n",
            "a: 1\n---\nkind: Job\nmetadata:\n  name: b\n",
            "document",
            "Job/b",
        ),
    ],
)
def test_a_symbol_may_not_slip_into_its_neighbour(path, before, after, selector, needs):
    with pytest.raises(BrokenSelectionError, match="wrong place") as raised:
        take(path, before, after, selector)
    assert raised.value.needs == (needs,)


def test_a_key_does_not_include_one_whose_name_only_begins_alike():
    before, after = '{"lodash": 1, "lodash.merge": 1}', '{"lodash": 2, "lodash.merge": 2}'
    assert take("a.json", before, after, "lodash") == '{"lodash": 2, "lodash.merge": 1}'


def test_a_symbol_that_is_itself_broken_is_refused_while_its_neighbour_is_not():
    after = AFTER.replace("return 5", "return 5 +")
    assert take("a.py", BEFORE, after, "total") == BEFORE.replace("1", "2")
    with pytest.raises(BrokenSelectionError) as raised:
        take("a.py", BEFORE, after, "discount")
    assert raised.value.needs == ()


LONG = "def f():\n    x = g(\n" + "        1,\n" * 9 + "    )\n" + "\n" * 7 + "def h():\n    pass\n"


def test_hunks_and_symbols_together():
    after = LONG.replace("x =", "y =").replace("pass", "return")
    assert take("a.txt", LONG, after, "#2") == LONG.replace("pass", "return")
    assert take("a.py", LONG, after, "#2", invert=True) == LONG.replace("x =", "y =")
    assert take("a.py", LONG, after, "#1", "h") == after


def test_half_a_bracket_needs_the_other_hunk():
    after = LONG.replace("g(", "[").replace("    )", "    ]").replace("pass", "return")
    with pytest.raises(BrokenSelectionError) as raised:
        take("a.py", LONG, after, "#1")
    assert raised.value.needs == ("#2",)


def test_a_hunk_that_overlaps_a_symbol_in_part_is_refused():
    before = "a = 1\ndef f():\n" + "    x()\n" * 9 + "    pass\n"
    after = before.replace("a = 1\ndef f()", "a = 2\ndef f(y)").replace("pass", "return")
    with pytest.raises(SelectionError, match="overlap"):
        take("a.py", before, after, "#1", "f")


OLD_TOP = "from a import x\n\nN = 1\n\n\ndef f():\n    return x\n"
NEW_TOP = "import os\nimport re\nfrom a import x, y\n\nN = 2\n\n\ndef f():\n    return y\n"


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("selectors", "invert", "expected"),
    [
        (["#L2"], False, "import re\n" + OLD_TOP),
        (["#L3", "#L-1", "f"], False, OLD_TOP.replace("t x", "t x, y").replace("n x", "n y")),
        (["#L1-9", "#L-1-9"], False, NEW_TOP.replace("n y", "n x")),
        (["#L2", ""], False, NEW_TOP.replace("n y", "n x")),
        (["#L1"], True, NEW_TOP.replace("import os\n", "")),
        (["#L5", "#L-3"], True, NEW_TOP.replace("2", "1")),
    ],
)
def test_single_lines_of_the_top_level(selectors, invert, expected, saved):
    versions = saved(OLD_TOP), saved(NEW_TOP)
    assert take("a.py", *versions, *selectors, invert=invert) == saved(expected)


def test_a_bracket_stays_with_its_statement_and_a_blank_line_with_its_group():
    before = 'package a\n\nimport (\n\t"fmt"\n)\n'
    after = before.replace(")", '\t"os"\n)\n\nvar a = 1\nvar (\n\tb = 2\n)')
    assert take("a.go", before, after, "#L5") == before.replace(")", '\t"os"\n)')
    assert take("a.go", before, after, "#L9-11") == before + "\nvar (\n\tb = 2\n)\n"


def test_lines_of_a_file_with_no_symbols_and_lines_with_no_change():
    assert take("a.py", "import a\n", "import a\nimport b\nimport c\n", "#L3") == (
        "import a\nimport c\n"
    )
    with pytest.raises(NoMatchError, match="no change at #L9"):
        take("a.py", OLD_TOP, NEW_TOP, "#L9")


def test_a_version_partway_tells_what_it_has_and_lacks():
    after = NEW_TOP + "\n\nclass C:\n    def a(self): ...\n\n    def b(self): ...\n"
    middle = take("a.py", OLD_TOP, after, "#L3", "#L-1", "C.a")
    partway = Partway("a.py", OLD_TOP.encode(), middle.encode(), after.encode())
    selectors = ["#L1", "#L3", "#L-1", "#L-3", "f", "C", "C.a", "C.b"]
    assert list(filter(partway.has, selectors)) == ["#L3", "#L-1", "C", "C.a"]
    assert list(filter(partway.lacks, selectors)) == ["#L1", "#L-3", "f", "C", "C.b"]
