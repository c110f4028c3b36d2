"""Every dependency has a wheel for the machines that users have, so none needs a compiler."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet", "--cache-dir", str(ROOT / "build/uv-cache")]
# The scratch home has no settings, and these may say where packages come from.
USERS_ENVIRONMENT = dict(os.environ)


@pytest.mark.parametrize("python", ["3.11", pytest.param("3.14", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "machine", ["aarch64-apple-darwin", "x86_64-apple-darwin", "aarch64-manylinux_2_35"]
)
def test_wheels_resolve(machine, python):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["cluster"]
    target = ["--python-platform", machine, "--python-version", python, "--python", sys.executable]
    done = subprocess.run(
        [*UV, "pip", "compile", "--only-binary", ":all:", *target, "-"],
        input="\n".join(wanted),
        env=USERS_ENVIRONMENT | {"MACOSX_DEPLOYMENT_TARGET": "13.0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert ("nono-py==" in done.stdout) == machine.endswith("darwin")
