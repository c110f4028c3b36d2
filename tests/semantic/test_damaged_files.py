"""In a file that is no UTF-8, or has a syntax error, a symbol still stands for itself alone."""

import pytest

from cowtask.semantic import label, merge, select

# What stands before the symbols, one symbol, and what stands after them.
FORMS = {
    "a.toml": ("", '%s = "%s"\n', ""),
    "lists.toml": ("[t]\n", '%s = ["%s"]\n', ""),
    "tables.toml": ("", '[%s]\nx = "%s"\n', ""),
    "a.yaml": ("", '%s: "%s"\n', ""),
    "nested.yaml": ("", '%s:\n  x: ["%s"]\n', ""),
    "a.json": ("{\n", '  "%s": ["%s"],\n', '  "z": 0\n}\n'),
    "a.ini": ("[t]\n", '%s = "%s"\n', ""),
    ".env": ("", '%s="%s"\n', ""),
    "a.md": ("", "# %s\n\n%s\n\n", ""),
    "a.py": ("", 'def %s():\n    return f("""%s""")\n\n', ""),
    "a.js": ("", "function %s() {\n  return f(`%s`)\n}\n", ""),
    "a.ts": ("class T {\n", '  %s() {\n    return f("%s")\n  }\n', "}\n"),
    "a.c": ("", 'int %s() {\n  return f("%s");\n}\n', ""),
    "a.go": ("package p\n", "func %s() {\n\tf(`%s`)\n}\n", ""),
    "a.rs": ("", 'fn %s() {\n  f("%s");\n}\n', ""),
    "A.java": ("class T {\n", '  void %s() {\n    f("%s");\n  }\n', "}\n"),
    "a.rb": ("", 'def %s\n  f("%s")\nend\n', ""),
    "a.sh": ("", '%s() {\n  echo "%s"\n}\n', ""),
    "a.css": ("", '.%s {\n  content: "%s";\n}\n', ""),
    "a.sql": ("", "CREATE TABLE %s (\n  x TEXT DEFAULT '%s'\n);\n", ""),
}
NAMES = ("aa", "bb", "cc")


def written(path, values, first=None):
    before, form, after = FORMS[path]
    forms = (first or form, form, form)
    symbols = (f % (n, v) for f, n, v in zip(forms, NAMES, values, strict=True))
    return "".join((before, *symbols, after)).encode("latin-1")


def names(path, before, after):
    return [symbol.name for symbol in label(path, before, after).symbols]


@pytest.mark.parametrize("path", FORMS)
def test_latin_1_is_labelled_selected_and_merged_as_utf_8_is(path):
    old, only_a, only_b, new = (
        written(path, (f"café {a}", f"Ünï {b}", "ß")) for b in (1, 2) for a in (1, 2)
    )
    found = names(path, old, new)
    assert found == names(path, *(data.decode("latin-1").encode() for data in (old, new)))
    assert [select(path, old, new, [name]) for name in found] == [only_a, only_b]
    assert merge(path, old, only_a, only_b).content == new


def test_names_that_differ_in_a_latin_1_letter_stay_apart():
    old = b'"caf\xe9" = 1\n"caf\xe8" = 1\n'
    new = old.replace(b"1", b"2")
    assert names("a.toml", old, new) == [r"caf\xe9", r"caf\xe8"]
    assert select("a.toml", old, new, [r"caf\xe8"]) == b'"caf\xe9" = 1\n"caf\xe8" = 2\n'


@pytest.mark.parametrize("path", FORMS)
def test_a_broken_symbol_does_not_take_the_changes_of_the_next(path):
    form = FORMS[path][1]
    broken = [form[:at] + form[at + 1 :] for at, sign in enumerate(form) if sign in "\"'`)]}"]
    # The second byte of this Shift JIS letter reads as a backslash.
    for first in [*broken, "%s\x95\\".join(form.rsplit("%s", 1)), form.replace("end\n", "")]:
        old, new = (written(path, (f"A{n}", f"B{n}", f"C{n}"), first) for n in (1, 2))
        found = names(path, old, new)
        for name in filter(lambda name: "aa" in name, found):
            shown = " ".join(each for each in found if each.startswith(name))
            taken = select(path, old, new, [name])
            assert b"B2" not in taken or "bb" in shown, first
            assert b"C2" not in taken or "cc" in shown, first


def test_a_header_with_a_comment_begins_a_table_in_a_large_file():
    old = b"[a]\nx = '%s'\n  [b]  # Note.\ny = 1\n" % (b"." * (1 << 20))
    assert names("a.toml", old, old.replace(b"y = 1", b"y = 2")) == ["b"]
