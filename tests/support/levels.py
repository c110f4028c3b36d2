"""The levels of sandbox, for the tests that run at each."""

import functools
import tempfile
from pathlib import Path

import pytest

from cowtask.sandbox.confine import probe
from cowtask.sandbox.spec import Level
from support.needs import lacking

LEVELS = probe.LEVELS
CONFINED = LEVELS[:-1]
OVERLAY, CLONE, LANDLOCK, *_, UNCONFINED = LEVELS
SEATBELT = Level("clone", "seatbelt")
"""On Linux it is not among `LEVELS`, so only the tests that name it run at it."""
WITH_SEATBELT = tuple(dict.fromkeys((*LEVELS, SEATBELT)))


def level_id(level):
    return "+".join(level)


@functools.cache
def _probe(level):
    with tempfile.TemporaryDirectory() as state:
        return probe.examine(Path(state), level)


def need_level(level):
    found = _probe(level)
    if not found.works:
        lacking(f"{level_id(level)} does not work here: {found.why}")
    return level


def column(level, table="Attempt"):
    """The level's column of a table in the manual. Some tables name only the isolation."""
    page = (Path(__file__).parents[2] / "docs/sandbox.md").read_text()
    lines = page[page.index(f"| {table} |") :].partition("\n\n")[0].splitlines()
    head, _, *rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    titles = ["unconfined"] if level == UNCONFINED else [" + ".join(level), level.isolation]
    (at,) = [at for at, cell in enumerate(head) if cell.lower() in titles]
    return {row[0]: row[at] for row in rows}


def at_levels(levels=LEVELS):
    """Run a test once for each level, which it takes as `level`."""
    return pytest.mark.parametrize("level", levels, ids=level_id)
