"""Standing between cowtask and the disk, to fail a call or to die at it."""

import errno
import gc
import os
import sqlite3
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox import disk

THOROUGH = bool(os.environ.get("THOROUGH"))
"""Try every case also where the ordinary run takes a sample."""

FLUSHES = ("flush", "flush_filesystem")
CALLS = (
    *("create", "write", "copy", "set_mode", "set_folder_mode", "make_link"),
    *("set_times", "make_pipe", "scratch_file", "delegate"),
    *("set_owner", "set_link_owner", "set_attribute", "remove_attribute"),
    *("make_folder", "make_whiteout", "remove", "remove_folder", "rename", "hard_link"),
    *("rename_flagged", "clone", *FLUSHES),
)
LACKS = {
    "nothing": (),
    "flags": ("rename_flagged",),
    "flags-and-links": ("rename_flagged", "hard_link"),
}
_KILLED = 77


@contextmanager
def intercepted(before):
    """Call `before(name, arguments)` ahead of each change to a disk or a ledger."""

    def wrapped(name, real):
        def call(*arguments):
            before(name, arguments)
            return real(*arguments)

        return call

    seams = [*((disk, name) for name in CALLS), (Ledger, "commit")]
    real = [getattr(*seam) for seam in seams]
    for (owner, name), function in zip(seams, real, strict=True):
        setattr(owner, name, wrapped(name, function))
    try:
        yield
    finally:
        for (owner, name), function in zip(seams, real, strict=True):
            setattr(owner, name, function)


@contextmanager
def filesystem_lacking(what):
    def refuse(*_):
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

    with ExitStack() as stack:
        for name in LACKS[what]:
            stack.enter_context(patch.object(disk, name, refuse))
        yield


def calls_of(action):
    names = []
    with intercepted(lambda name, _: names.append(name)):
        action()
    return names


def at_call(number, happen, *, onwards=False):
    """Let something happen just before call `number`, counted from 0."""
    numbers = count()

    def before(name, _):
        now = next(numbers)
        if now == number or (onwards and now > number):
            happen(name)

    return intercepted(before)


def fail(name):
    if name == "commit":
        raise sqlite3.OperationalError("disk I/O error")
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def killed_at(number, action):
    """Run an action in a child that dies at a call. False if it ended before that call."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        gc.disable()  # The parent's garbage may hold files and connections that are not ours.
        try:
            with at_call(number, lambda _: os._exit(_KILLED)):
                action()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, _KILLED), f"the child ended with {code}; see its standard error"
    return code == _KILLED


def sample(items, one_in):
    """Every one of them under THOROUGH."""
    return list(items)[:: 1 if THOROUGH else one_in]
