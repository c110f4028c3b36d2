"""A run's limits: which are in force, and what is said when one has ended it."""

from collections.abc import Mapping

from cowtask.runner.errors import UsageError
from cowtask.runner.wording import counted, size
from cowtask.sandbox.limits import Limits, Passed, parse


def in_force(settings: Limits, given: Mapping[str, object]) -> Limits:
    """Those that are given for one run take the place of the settings."""
    chosen = settings._asdict()
    for name in Limits._fields:
        if given.get(name) is not None:
            try:
                chosen[name] = parse(name, given[name])
            except ValueError as error:
                raise UsageError(f"--{name} {error}") from None
    return Limits(**chosen)


def explain(passed: Passed, limits: Limits) -> str:
    if not passed.by_default:
        value = getattr(limits, passed.limit)
        why = {
            "memory": f"it passed its memory limit of {size(value)}",
            "cpus": f"it passed its limit of {value:g} cpus",
            "processes": f"it passed its limit of {value:,} processes and threads",
            "disk": f"it passed its disk limit of {size(value)}",
            "idle": f"it was idle for its limit of {value:g} s",
            "budget": f"it passed its budget of {counted(value, 'token')}",
        }[passed.limit] + f" (--{passed.limit})"
    elif passed.limit == "disk":
        why = "the disk of the state folder was nearly full"
    else:
        why = "its files in /dev/shm and /run took a third of the memory"
    return f"the run was ended, since {why}; the changes so far are kept"
