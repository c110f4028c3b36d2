"""The levels of sandbox, for the tests that run at each."""

import functools
import tempfile
from pathlib import Path

from cowtask.sandbox.confine import probe
from support.needs import lacking

LEVELS = probe.LEVELS
CONFINED = LEVELS[:-1]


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
