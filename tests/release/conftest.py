"""These tests use only what is public: the command, the page's server and the API."""

import functools
import os

import pytest

from cowtask.runner import diagnose
from support.needs import lacking, need_program


@functools.cache
def _level():
    found = diagnose("/")
    return found.shadow, found.isolation


@pytest.fixture
def top(scratch_home):
    """The folder of the scratch home and state, on a machine like the one that made the pins."""
    need_program("git")
    if _level() != ("overlay", "bubblewrap"):
        lacking("overlay+bubblewrap does not work here")
    umask = os.umask(0o022)
    yield scratch_home.parent
    os.umask(umask)
