"""Syntax colours in `task diff`."""

import re
import subprocess
import sys
from time import process_time
from types import SimpleNamespace

from cowtask.runner.cli import palette
from cowtask.runner.cli.commands import diff
from cowtask.semantic import hunks

OLD = b"import os\nx = 1\n"
NEW = b"import os\nx = '\x1b[2J' or 2\n"


def shown(old, new, path="a.py"):
    each = SimpleNamespace(path=path, hunks=hunks(path, old, new))
    return list(diff._hunks(each, palette.Palette()))[1:]


def test_syntax_has_colours_and_the_change_keeps_red_and_green():
    context, removed, added = shown(OLD, NEW)
    assert context.startswith(" \x1b[35mimport\x1b[0m")
    assert set(re.findall(r"\x1b\[(3\d)m", removed)) == {"31"}
    assert added.startswith("\x1b[32m\x1b[7m+\x1b[0m\x1b[32mx = ")
    assert added.endswith("\x1b[35mor\x1b[0m\x1b[32m \x1b[0m\x1b[36m2\x1b[0m")
    assert re.sub(r"\x1b\[\d+m", "", added) == r"+x = '\x1b[2J' or 2"


def test_a_string_that_one_hunk_cuts_off_does_not_reach_the_next():
    old = b'a = 1\nb = """\n' + b"text\n" * 20 + b'"""\n' + b"f()\n" * 9
    assert "\x1b[35mimport" in shown(old, old.replace(b"1", b"2") + b"import os\n")[-1]


def test_an_unknown_language_is_only_red_and_green():
    assert set(re.findall(r"\x1b\[(3\d)m", "".join(shown(OLD, NEW, "a.unknown")))) == {"31", "32"}


def test_slow_lexers_are_cut_short_and_then_left_out(monkeypatch):
    calls = []

    def endless(path, *_):
        calls.append(path)
        re.match(r"(a+)+b", "a" * 30)

    monkeypatch.setattr(palette, "colours_of", endless)
    monkeypatch.setattr(palette, "_SECONDS_A_FILE", 0.1)
    monkeypatch.setattr(palette, "_SECONDS_IN_ALL", 0.05)
    colours, changes, start = palette.Palette(), hunks("a.py", OLD, NEW), process_time()
    assert [colours.spans(path, changes) for path in ("a.py", "b.py")] == [{}, {}]
    assert calls == ["a.py"]
    assert process_time() - start < 2


def test_a_piped_diff_loads_no_highlighter(project):
    project.sh("echo 'x = 1' > a.py")
    command = [sys.executable, "-X", "importtime", "-m", "cowtask.runner.cli", "diff"]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    assert "+x = 1" in result.stdout
    assert not re.search("pygments|palette", result.stderr)
