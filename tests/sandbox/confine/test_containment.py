"""What each level stops. Every target is one that the proof itself sets up."""

import subprocess
import sys

import pytest

from cowtask.sandbox.confine import isolation, proof
from support.levels import (
    LANDLOCK,
    SEATBELT,
    WITH_SEATBELT,
    at_levels,
    column,
)
from support.user import User

landlock = pytest.importorskip("cowtask.sandbox.inside.landlock")


def documented(level):
    """Whether each attempt is stopped here."""
    if level == SEATBELT:
        # On Linux the library uses Landlock, but not its rule for sockets.
        stopped = documented(LANDLOCK)
        return {name: stopped[name] and "reach a socket" not in name for name in stopped}
    verdicts = {"stopped": True, "open": False}
    verdicts |= {f"ABI {version}": landlock.abi() >= version for version in range(20)}
    return {attempt: verdicts[cell] for attempt, cell in column(level).items()}


@pytest.mark.ordinary
@pytest.mark.root_too
@at_levels(WITH_SEATBELT)
def test_the_manuals_table_is_what_happens(tmp_path, level):
    user = User(tmp_path, level)

    def start(argv, readable, network, stdin):
        line = user.run_line(*argv, options=("--read", readable, "--net", network))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(line, cwd=user.project, env=user.env, stdin=stdin, **pipes)

    outcomes = proof.attempt_all(level, start, user.project, user.home, user.state)
    assert {each.attempt: each.promised for each in outcomes} == documented(level)
    stopped = {each.attempt: each.stopped for each in outcomes}
    if level == SEATBELT:
        # The library's seccomp filter stops UDP on kernels whose Landlock cannot.
        stopped["send UDP"] &= documented(level)["send UDP"]
    assert stopped == documented(level)


def test_the_manual_has_what_seatbelt_promises_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    promises, cells = isolation.named("seatbelt").promises, column(SEATBELT)
    assert list(cells) == list(proof.ATTEMPTS.values())
    for name, words in proof.ATTEMPTS.items():
        assert cells[words] in ("absent", "stopped" if promises(name) else "not promised")
