"""What labelling leaves out for speed must make no difference."""

from itertools import pairwise
from pathlib import Path

import pytest

from cowtask.semantic import label
from cowtask.semantic.languages import language_of
from cowtask.semantic.lines import count_changes, edits
from cowtask.semantic.parsing import readers
from cowtask.semantic.parsing.readers import parse, parse_versions

FIXTURES = sorted(p for p in (Path(__file__).parent / "fixtures").iterdir() if p.is_file())
MODULE = b"".join(b"def f%d():\n    return %d\n\n\n" % (number, number) for number in range(9))


def versions(data):
    """Each line deleted, doubled and with a letter changed."""
    lines = data.splitlines(keepends=True)
    for index, line in enumerate(lines):
        for new in (b"", line * 2, line.replace(b"e", b"ee", 1)):
            yield b"".join([*lines[:index], new, *lines[index + 1 :]])


def assert_read_as_afresh(path, before, after):
    language = language_of(path, before, after)
    _, updated = parse_versions(language, before, after)
    assert updated._replace(bindings=()) == parse(language, after)._replace(bindings=()), after


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_a_second_version_reads_as_it_does_afresh(path):
    data = path.read_bytes()
    for other in versions(data):
        assert_read_as_afresh(path.name, data, other)
        assert_read_as_afresh(path.name, other, data)


def test_a_version_that_was_just_read_is_not_parsed_again(monkeypatch):
    language, parsed, real = language_of("a.py"), [], readers.syntax_tree
    chain = [MODULE.replace(b"return", b"return -", count) + b"# chain\n" for count in range(6)]
    fresh = [parse(language, data) for data in chain]
    monkeypatch.setattr(readers, "syntax_tree", lambda *args: parsed.append(args) or real(*args))
    assert [parse_versions(language, *two) for two in pairwise(chain)] == list(pairwise(fresh))
    assert len(parsed) == 1


def test_an_edit_to_a_decorator_keeps_its_class():
    data = b"@Page({\n  a: 1,\n  b() {},\n  c() {},\n})\nexport class A {\n  d() {}\n  e() {}\n}\n"
    data += b"function f() {}\nfunction g() {}\n"
    assert_read_as_afresh("a.ts", data, data.replace(b"1", b"12"))


def test_two_edits_can_make_a_string_of_the_text_between_them():
    assert_read_as_afresh("a.py", b"a\n" + MODULE + b"b\n", b'"""\n' + MODULE + b'"""\n')


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_lines_are_counted_as_the_diff_has_them(path):
    data = path.read_bytes()
    for other in versions(data):
        found = edits(data, other, readable=True)
        counts = sum(len(edit.new) for edit in found), sum(e.stop - e.start for e in found)
        assert count_changes(data, other) == counts


@pytest.mark.parametrize("number", [0, 4, 8])
def test_an_emptied_block_is_noticed_anywhere_in_a_file(number):
    broken = MODULE.replace(b"    return %d\n" % number, b"")
    assert label("a.py", MODULE, broken).marks == ("no longer parses",)
    assert label("a.py", broken, broken.replace(b"return 2", b"return 3")).marks == ()
