"""The project as a whole: its layers, and what a user gets by installing it."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.needs import lacking, need_program

ROOT = Path(__file__).parents[1]
PACKAGES = ("runner", "sandbox", "semantic")
UV = [sys.executable, "-m", "uv", "--quiet", "--cache-dir", str(ROOT / "build/uv-cache")]
# The scratch home has no settings, and these may say where packages come from.
USERS_ENVIRONMENT = dict(os.environ)


def imported_by(package):
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", ["sandbox", "semantic"])
def test_the_lower_layers_import_no_other(package):
    own = {name.split(".")[1] for name in imported_by(package) if name.startswith("cowtask.")}
    assert own <= {package}


def test_the_runner_uses_both_lower_layers():
    own = {name.split(".")[1] for name in imported_by("runner") if name.startswith("cowtask.")}
    assert own == set(PACKAGES)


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
