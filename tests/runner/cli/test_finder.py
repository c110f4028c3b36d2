"""The short way to compiled code gives what Python's own search would."""

import compileall
import json
import os
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

import pytest

from cowtask.runner.cli import finder


@pytest.fixture
def find(tmp_path):
    (tmp_path / "package").mkdir()
    for name in ("module.py", "package/__init__.py"):
        (tmp_path / name).write_text("x = 1\n")
    compileall.compile_dir(tmp_path, quiet=1)
    return lambda name: finder._Finder().find_spec(f"cowtask.{name}", [str(tmp_path)])


@pytest.mark.parametrize("name", ["module", "package"])
def test_it_finds_what_python_finds(find, name, tmp_path):
    ours, usual = find(name), PathFinder.find_spec(f"cowtask.{name}", [str(tmp_path)])
    facts = ("origin", "cached", "has_location", "submodule_search_locations", "parent")
    assert [getattr(ours, fact) for fact in facts] == [getattr(usual, fact) for fact in facts]
    ours.loader.exec_module(module := module_from_spec(ours))
    assert module.x == 1


@pytest.mark.parametrize(("text", "later"), [("x = 2\n", 5), ("x = 22\n", 0)])
def test_stale_code_is_left_to_python(find, tmp_path, text, later):
    source = tmp_path / "module.py"
    when = source.stat().st_mtime + later
    source.write_text(text)
    os.utime(source, (when, when))
    assert find("module") is None and find("missing") is None


@pytest.mark.parametrize("name", ["json", "json.decoder", "shlex"])
def test_it_finds_the_standard_library_where_python_does(name):
    path = json.__path__ if "." in name else None
    ours, usual = finder._Finder().find_spec(name, path), PathFinder.find_spec(name, path)
    if not os.path.exists(usual.cached):
        pytest.skip("this Python's library is not compiled")
    assert (ours.origin, ours.parent) == (usual.origin, usual.parent)


def test_other_libraries_are_left_to_python():
    assert finder._Finder().find_spec("pytest.__main__", pytest.__path__) is None
