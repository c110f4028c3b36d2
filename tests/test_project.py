"""The project as a whole: where its SQL is, and what a user gets by installing it."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support.needs import lacking, need_program

ROOT = Path(__file__).parents[1]
PACKAGES = ("lazy", "runner", "sandbox", "semantic")
UV = [sys.executable, "-m", "uv", "--quiet", "--cache-dir", str(ROOT / "build/uv-cache")]
# The scratch home has no settings, and these may say where packages come from.
USERS_ENVIRONMENT = dict(os.environ)


def modules(*packages):
    for package in packages or PACKAGES:
        for file in sorted((ROOT / package).rglob("*.py")):
            yield str(file.relative_to(ROOT)), ast.parse(file.read_bytes())


def test_all_sql_is_in_state():
    sql = re.compile(r"\b(SELECT .+ FROM|(INSERT|REPLACE) INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA) ")
    holding = {
        name
        for name, tree in modules()
        for node in ast.walk(tree)
        if (isinstance(node, ast.Constant) and sql.search(str(node.value)))
        or (isinstance(node, ast.alias) and node.name.lstrip("_") == "sqlite3")
    }
    assert "runner/state/records.py" in holding
    outside = {name for name in holding if not name.startswith("runner/state/")}
    # A frozen layer's index of stats is a file of that layer, and no part of the ledger.
    assert outside == {"sandbox/shadow/index.py"}


def test_a_group_that_is_repeated_possessively_ends_in_a_choice_that_fails():
    """Before 3.11.5, and so on Debian 12, Python keeps the text that a failed last round has read.

    A choice that fails at once, `|(?!)`, puts the position back.
    """
    unguarded = re.compile(r"(?<!\\)(?<!\|\(\?!\))\)[*+?]\+")
    assert unguarded.search("(?:ab)*+") and not unguarded.search(r"(?:ab|(?!))*+\)*+")
    texts = (
        (name, os.fsdecode(node.value))
        for name, tree in modules()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    )
    assert [(name, text) for name, text in texts if unguarded.search(text)] == []


def test_every_package_opens_with_a_docstring():
    packages = {name: tree for name, tree in modules() if name.endswith("__init__.py")}
    assert packages and [name for name in packages if not ast.get_docstring(packages[name])] == []


def install(source, folder):
    subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
    python = folder / "bin/python"
    command = [*UV, "pip", "install", "--python", python, "--reinstall-package", "cowtask", source]
    subprocess.run(command, check=True, env=USERS_ENVIRONMENT)
    return python


def assert_runs_the_demo(python, tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    demo = [python, examples / "demo.py"]
    output = subprocess.run(demo, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert "      ~ method Cart.total\n      + function apply_discount\n" in output
    assert "committed 16 changes · checkpoint 1" in output
    assert "undid checkpoint 1 (16 changes)" in output


def test_the_wheel_holds_every_source_file_and_runs_the_demo(tmp_path):
    source = tmp_path / "source"
    for package in PACKAGES:
        unwanted = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, source / package, ignore=unwanted)
    files = {f"cowtask/{p.relative_to(source)}" for p in source.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [*UV, "build", "--wheel", "--python", sys.executable, "-o", tmp_path, source]
    subprocess.run(build, check=True, env=USERS_ENVIRONMENT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert files - set(archive.namelist()) == set()
    assert_runs_the_demo(install(wheel, tmp_path / "venv"), tmp_path)


def test_an_install_from_git_runs_the_demo(tmp_path):
    need_program("git")
    if not (ROOT / ".git").exists():
        lacking("this is not a git checkout")
    assert_runs_the_demo(install(f"git+{ROOT.as_uri()}", tmp_path / "venv"), tmp_path)
