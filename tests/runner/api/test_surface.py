"""What is public, who may use what, and that the API is silent."""

import ast
import re
import shlex
from pathlib import Path

import click
import pytest

from cowtask import runner, semantic
from cowtask.runner import ConflictError, Workspace
from cowtask.runner.cli.parser import cli

TOP = Path(__file__).parents[3]
MANUAL = (TOP / "docs/api.md").read_text


def documented(heading):
    """The names in the first column of the table under a heading."""
    section = re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^## |\Z)", MANUAL())[1]
    cells = re.findall(r"(?m)^\| (.*?) \|", section)
    return {name for cell in cells for name in re.findall(r"`(\w+)[^`]*`", cell)}


@pytest.mark.parametrize("package", [runner, semantic], ids=lambda package: package.__name__)
def test_the_manual_names_exactly_what_a_package_exports(package):
    assert documented(f"Names in {package.__name__}") == set(package.__all__)
    assert all(hasattr(package, name) for name in package.__all__)


@pytest.mark.parametrize("name", ["Workspace", "Task"])
def test_the_manual_names_exactly_the_public_members(name):
    assert documented(name) == {each for each in dir(getattr(runner, name)) if each[0] != "_"}


def test_type_checkers_see_every_public_name():
    tree = ast.parse((TOP / "runner/__init__.py").read_text())
    seen = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert seen == set(runner.__all__)


def imports(file):
    package = ["cowtask", *file.relative_to(TOP).parent.parts]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            module = ".".join([*start, *filter(None, [node.module])])
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "runner":
            yield f"cowtask.runner.{node.attr}"


@pytest.mark.parametrize(
    ("files", "own"),
    [
        ("cli/**/*.py", ("cli", "web.server")),
        ("web/*.py", ("web",)),
        ("filesystem/*.py", ("filesystem",)),
    ],
)
def test_the_thin_callers_use_only_the_public_api(files, own):
    public = {f"{p.__name__}.{name}" for p in (runner, semantic) for name in p.__all__}
    public |= {runner.__name__, semantic.__name__}
    folders = tuple(f"cowtask.runner.{folder}." for folder in (*own, "colours", "wording"))
    # These know nothing of tasks: one describes the levels, and the others make writes.
    folders += ("cowtask.sandbox.confine.isolation.", "cowtask.sandbox.disk.")
    folders += ("cowtask.sandbox.tree.remove_tree.", "cowtask.lazy.")
    used = {(file.name, name) for file in (TOP / "runner").glob(files) for name in imports(file)}
    ours = {(file, name) for file, name in used if name.startswith("cowtask")}
    assert ours
    assert {(f, n) for f, n in ours if n not in public and not f"{n}.".startswith(folders)} == set()


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_each_command_has_an_example_in_its_help(name):
    command = cli.get_command(None, name)
    _, heading, examples = command.get_help(click.Context(command)).partition("Example:")
    assert heading and f"task {name}" in examples
    for line in re.findall(rf"(?m)^ *task {name}\b([^|>#\n]*)", examples):
        command.make_context(name, shlex.split(line))


def test_the_api_prints_nothing(project, tmp_path, capfd):
    project.write({"a.py": "x = 1\n", "broken.py": "def (\n"}).init_git()
    workspace = Workspace(project.root)
    task = workspace.task("quiet", create=True)
    with task.step("edit"):
        task.write("broken.py", b"class (\n")
        task.run(["sh", "-c", "echo y = 2 >> a.py; git commit -qam more"])
    assert task.run(["no-such-program"]).exit_code == 127
    assert task.status().changes and list(task.diff()) and task.timeline().steps
    task.export(tmp_path / "bundle")
    workspace.import_task(tmp_path / "bundle", name="again")
    other = task.fork("other", step=0)
    other.delete("a.py")
    task.commit(approve=True)
    with pytest.raises(ConflictError):
        other.commit(approve=True)
    other.rollback()
    workspace.undo()
    workspace.gc()
    assert workspace.check() and workspace.history() and workspace.overview() and runner.diagnose()
    assert capfd.readouterr() == ("", "")
