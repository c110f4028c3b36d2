"""One module knows the isolations by name, and one function starts bubblewrap."""

import ast
import functools
from pathlib import Path

import pytest

from cowtask.sandbox.confine import bubblewrap, isolation
from support.boxes import program_folder
from support.levels import OVERLAY, need_level

TOP = Path(__file__).parents[3]
# "none" is also a network mode, so it is only found where it is compared with an isolation.
NAMES = {each.name for each in isolation.ALL if each.confines}
CLASSES = {type(each).__name__ for each in isolation.ALL}


@functools.cache
def sources():
    files = [file for part in ("runner", "sandbox") for file in (TOP / part).rglob("*.py")]
    return {str(file.relative_to(TOP)): file.read_text() for file in files}


def singles_out_an_isolation(node):
    if isinstance(node, ast.Constant):
        return node.value in NAMES
    if isinstance(node, ast.Name | ast.Attribute):
        return ast.unparse(node).rpartition(".")[2] in CLASSES
    if not isinstance(node, ast.Compare):
        return False
    sides = [ast.unparse(side) for side in (node.left, *node.comparators)]
    if any("UNCONFINED" in side or "BEST" in side for side in sides):
        return True
    return any("'none'" in side for side in sides) and any(
        "isolation" in side or "level" in side for side in sides
    )


def offences(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if singles_out_an_isolation(node)]


@pytest.mark.parametrize(
    "line",
    [
        "name == 'landlock'",
        "{'bubblewrap': 1}",
        "row.isolation != 'none'",
        "level in ('none', other)",
        "found is isolation.UNCONFINED",
        "isinstance(found, isolation.Landlock)",
    ],
)
def test_each_way_to_single_one_out_is_noticed(line):
    assert offences(line)


def test_only_one_module_tells_the_isolations_apart():
    words = {*NAMES, *CLASSES, "none", "UNCONFINED", "BEST"}
    found = {
        name: lines
        for name, source in sources().items()
        if any(word in source for word in words) and (lines := offences(source))
    }
    assert list(found) == ["sandbox/confine/isolation.py"], found


def test_the_page_knows_no_isolation_by_name():
    for script in (TOP / "runner/web").rglob("*.js"):
        assert not any(name in script.read_text().lower() for name in NAMES), script


def test_only_one_module_names_the_program():
    naming = [name for name, source in sources().items() if '"bwrap"' in source]
    assert naming == ["sandbox/confine/bubblewrap.py"]


def test_probes_runs_and_checks_start_bubblewrap_in_one_way(project, tmp_path, monkeypatch):
    need_level(OVERLAY)
    log, starts = tmp_path / "log", []
    script = f'echo >> {log}\nexec {bubblewrap.find()} "$@"'
    monkeypatch.setenv("PATH", program_folder(tmp_path, "bwrap", script), prepend=":")

    def start(*arguments, real=bubblewrap.start, **options):
        starts.append(arguments)
        return real(*arguments, **options)

    monkeypatch.setattr(bubblewrap, "start", start)
    project.configure('checks = ["test -e a"]')
    project.sh("touch a")
    assert [check.passed for check in project.task().commit().checks] == [True]
    assert len(starts) == log.read_text().count("\n") >= 3
