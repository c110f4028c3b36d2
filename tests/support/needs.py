"""Skipping for what a machine lacks. In CI nothing may be lacking."""

import os
import shutil
from pathlib import Path

import pytest


def lacking(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must run this test, but {reason}")
    pytest.skip(reason)


def need_program(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def need_root(purpose):
    if os.geteuid() != 0:
        pytest.skip(f"only root can {purpose}")


def need_ordinary_user(purpose):
    """Started as root, the suite runs such tests as an ordinary user."""
    if os.geteuid() == 0:
        pytest.skip(f"only an ordinary user can {purpose}")


def need_tool(name):
    """A program that is newer than Debian's, which `tests/install-packages.sh` fetches."""
    found = shutil.which(name, path=Path(__file__).parents[2] / "build/tools/bin")
    return found or lacking(f"build/tools has no {name}")


def need_client(name):
    """A large program that only slow tests use, which `./just test-slow` fetches."""
    found = shutil.which(name, path=Path(__file__).parents[2] / "build/clients/bin")
    return found or lacking(f"build/clients has no {name}")
