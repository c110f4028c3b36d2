"""Cutting the power under a trial, and leaving out one flush or journal write to see it fail."""

import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox import disk
from cowtask.sandbox.system import native
from support.faults import sample
from support.powercut import Recording

_PLUMBING = {"__exit__", "__enter__", "transaction"}


def record(trial, action, start=None):
    trial.reset(start)
    with Recording(trial.top, trial.ledger_file).watching() as recording:
        action()
    return recording


def disks(recording, one_in):
    """Each disk that a cut may leave, once, and whether the command had returned by then."""
    moments = recording.moments
    # Between two flushes that follow one another, less is unsafe than before the first.
    peaks = [
        moment
        for before, moment in zip([None, *moments], moments, strict=False)
        if before is None or moment.returned or moment._replace(unsafe=before.unsafe) != before
    ]
    extremes = [(m.returned, image) for m in peaks for image in recording.extremes(m)]
    mixtures = [(m.returned, image) for m in peaks for image in recording.mixtures(m)]
    seen = set()
    for returned, image in (*reversed(extremes), *sample(mixtures, one_in)):
        if (key := (returned, frozenset(image.items()))) not in seen:
            seen.add(key)
            yield returned, image


def rebooted():
    return patch.object(native, "boot_id", lambda: "another-boot")


def _site():
    """The two innermost functions of cowtask that asked for a write, and the line of each."""
    frames, frame = [], sys._getframe(2)
    while frame and len(frames) < 2:
        module, name = frame.f_globals["__name__"], frame.f_code.co_name
        if module.startswith("cowtask.runner") and name not in _PLUMBING:
            frames.append(f"{module.rpartition('.')[2]}.{name}:{frame.f_lineno}")
        frame = frame.f_back
    return " in ".join(frames)


@contextmanager
def safeguards(without=None):
    """Collect the places in the source that flush or write the journal, and leave one out."""
    found = []

    def wanted(site):
        if site not in found:
            found.append(site)
        return site != without

    add, flush, transaction, commit = disk.Flush.add, disk.flush, Ledger.transaction, Ledger.commit

    def maybe_add(batch, fd):
        if wanted(f"flush by {_site()}"):
            add(batch, fd)

    def maybe_flush(fd):
        if _in_batch() or wanted(f"flush by {_site()}"):
            flush(fd)

    def maybe_durable(ledger, *, durable=False):
        return transaction(ledger, durable=durable and wanted(f"ledger flush by {_site()}"))

    def maybe_commit(ledger, durable):
        site = _site()
        if not site.startswith("journal.") or wanted(f"journal write by {site}"):
            commit(ledger, durable)

    with ExitStack() as stack:
        stack.enter_context(patch.object(disk.Flush, "add", maybe_add))
        stack.enter_context(patch.object(disk, "flush", maybe_flush))
        stack.enter_context(patch.object(Ledger, "transaction", maybe_durable))
        stack.enter_context(patch.object(Ledger, "commit", maybe_commit))
        yield found


def _in_batch():
    frame = sys._getframe()
    while frame and frame.f_code is not disk.Flush.__exit__.__code__:
        frame = frame.f_back
    return frame is not None
