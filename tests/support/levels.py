"""The levels of sandbox, for the tests that run at each."""

import functools
import tempfile
from pathlib import Path

import pytest

from cowtask.sandbox.confine import probe
from support.needs import lacking

LEVELS = probe.LEVELS
CONFINED = LEVELS[:-1]
OVERLAY, CLONE, LANDLOCK, UNCONFINED = LEVELS


def level_id(level):
    return "+".join(level)


@functools.cache
def _probes():
    with tempfile.TemporaryDirectory() as state:
        return probe.levels(Path(state))


def need_level(level):
    found = _probes()[level]
    if not found.works:
        lacking(f"{level_id(level)} does not work here: {found.why}")
    return level


def at_levels(levels=LEVELS):
    """Run a test once for each level, which it takes as `level`."""
    return pytest.mark.parametrize("level", levels, ids=level_id)
