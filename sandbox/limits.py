"""What a run may use, and how people write that down."""

import re
from collections.abc import Mapping
from typing import Literal

from cowtask.lazy import NamedTuple

Limit = Literal["memory", "cpus", "processes", "disk", "idle", "budget"]

NONE = "none"
"""As the value of a limit, it lifts the one that a setting gives."""

_QUANTITY = r"([0-9]{1,18}(?:\.[0-9]*)?|\.[0-9]+) *([a-z]*)"
_SIZES = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_MOST = 1 << 60


class Limits(NamedTuple):
    """None is no limit."""

    memory: int | None = None
    cpus: float | None = None
    processes: int | None = None
    """Threads count too, as they do for the kernel."""
    disk: int | None = None
    """The bytes by which the task's folders may grow."""
    idle: float | None = None
    budget: int | None = None
    """In tokens."""

    def tightened(self, other: "Limits") -> "Limits":
        pairs = zip(self, other, strict=True)
        return Limits._make(min(filter(None, pair), default=None) for pair in pairs)


class Passed(NamedTuple):
    """The limit that has ended a run."""

    limit: Limit
    by_default: bool = False
    """It is one that every run has: the state's disk or shared memory was nearly full."""


class _Form(NamedTuple):
    units: Mapping[str, int]
    least: float
    whole: bool
    wanted: str


_FORMS = {
    "memory": _Form(_SIZES, 1e6, True, "a size of 1 MB or more, such as 512M or 4G"),
    "cpus": _Form({"": 1}, 0.01, False, "a number from 0.01 up, such as 2 or 0.5"),
    "processes": _Form({"": 1}, 1, True, "a whole number above 0"),
    "disk": _Form(_SIZES, 1e3, True, "a size of 1 kB or more, such as 500M or 10G"),
    "idle": _Form({"": 1, "s": 1, "m": 60, "h": 3600}, 0.01, False, "a number of seconds above 0"),
    "budget": _Form({"": 1, "k": 10**3, "m": 10**6}, 1, True, "a number of tokens, such as 500k"),
}


def parse(name: str, value: object) -> float | None:
    """A limit from a number or from text. The ValueError says what it must be."""
    form, text = _FORMS[name], str(value).strip().lower()
    if text == NONE:
        return None
    found = re.fullmatch(_QUANTITY, text)
    number = float(found[1]) * form.units.get(found[2], 0) if found else 0.0
    is_fraction = form.whole and found and not found[2] and not number.is_integer()
    if is_fraction or not form.least <= number <= _MOST:
        raise ValueError(f"must be {form.wanted}, not {str(value)[:40]!r}")
    return round(number) if form.whole else number
