"""Seatbelt is used only once it is proved. Here its library applies Landlock, or is a mock."""

import json
import os
import subprocess
import sys

import pytest

from cowtask.sandbox.confine import isolation, probe, proof
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import seatbelt
from support.boxes import Box, put
from support.levels import (
    OVERLAY,
    SEATBELT,
    UNCONFINED,
    need_level,
)
from support.project import TASK
from support.user import User

# Stands in for the library: it takes every grant, notes it, and confines nothing.
IDLE_LIBRARY = """
import os, types
AccessMode = types.SimpleNamespace(READ="r", WRITE="w", READ_WRITE="rw")
class CapabilitySet(list):
    def __getattr__(self, name):
        return lambda *arguments: self.append((name, *arguments))
applied = []
apply = apply_seccomp = applied.append
"""


def test_with_no_sandbox_and_no_warden_every_attempt_gets_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start(argv, readable, network, stdin):
        return subprocess.Popen(argv, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    monkeypatch.setattr(isolation.UNCONFINED, "promises", lambda attempt: False)
    outcomes = proof.attempt_all(UNCONFINED, start, tmp_path / "w", tmp_path / "h", tmp_path / "s")
    assert [each.attempt for each in outcomes if not each.stopped] == [*proof.ATTEMPTS.values()]


@pytest.mark.parametrize("program", ["true", "false"])
def test_a_command_that_tries_nothing_proves_nothing(tmp_path, program):
    def start(argv, readable, network, stdin):
        return subprocess.Popen([program], stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    with pytest.raises(SandboxError, match="could not be made: its command ended early"):
        proof.attempt_all(OVERLAY, start, tmp_path / "w", tmp_path / "h", tmp_path / "s")


def with_library(user, source):
    """From now on the user's nono-py is this one."""
    folder = user.home.parent / "packages"
    put(folder / "nono_py/__init__.py")
    put(folder / "nono_py/_nono_py.py", source)
    user.env["PYTHONPATH"] = str(folder)


def test_a_level_that_leaks_is_refused_though_it_was_sound_before(tmp_path):
    user = User(tmp_path, SEATBELT)
    assert user.run("echo ran") == "ran\n"
    with_library(user, IDLE_LIBRARY)
    refusal = user.call(*user.run_line("touch", str(tmp_path / "ran")), code=125).stderr
    assert "the proof failed, as a command could write to the real workspace" in refusal
    assert not (tmp_path / "ran").exists()

    put(user.home / ".config/cowtask/config.toml", 'isolation = "seatbelt"')
    found = json.loads(user.call(TASK, "doctor", "--prove", "--json", code=1).stdout)
    *others, leaky = found["levels"]
    assert (found["isolation"], leaky["isolation"], leaky["works"]) == (None, "seatbelt", False)
    assert {"attempt": "read a key in the home", "stopped": False, "promised": True} in leaky[
        "proof"
    ]
    assert "read a key in the home" in leaky["proof_problem"]
    assert [level["proof_problem"] for level in others] == [None] * len(others)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("def apply_seccomp(_): raise RuntimeError('no profile')", "RuntimeError: no profile"),
        # The sandbox starts, but no command does.
        ("del os.execve", "the proof could not be made"),
    ],
)
def test_a_level_that_cannot_be_proved_is_refused(tmp_path, fault, cause):
    user = User(tmp_path, SEATBELT)
    with_library(user, IDLE_LIBRARY + fault)
    assert cause in user.call(*user.run_line("touch", str(tmp_path / "ran")), code=125).stderr
    assert not (tmp_path / "ran").exists()


def test_without_the_library_the_level_says_so(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nono_py", None)
    with pytest.raises(SandboxError, match="nono-py is not installed"):
        probe.choose(tmp_path, isolation="seatbelt")


def test_a_proof_is_remembered_until_the_system_changes(tmp_path, monkeypatch):
    need_level(SEATBELT)
    proved = []
    monkeypatch.setattr(proof, "prove", lambda state, level: proved.append(level) or ())
    probe.levels(tmp_path)
    assert probe.choose(tmp_path) != SEATBELT
    assert proved == []
    for _ in range(2):
        assert probe.choose(tmp_path, isolation="seatbelt") == SEATBELT
    assert proved == [SEATBELT]
    monkeypatch.setattr(probe, "_machine", lambda: ["another"])
    probe.choose(tmp_path, isolation="seatbelt")
    assert proved == [SEATBELT] * 2


def test_doctor_prints_the_table_and_leaves_nothing(tmp_path):
    user = User(tmp_path, OVERLAY)
    table = user.call(TASK, "doctor", "--prove").stdout.partition("\n\n")[2].splitlines()
    assert (table[0].split()[0], table[1].split()[1]) == OVERLAY
    rows = zip(table[2:], proof.ATTEMPTS.values(), strict=True)
    cells = {attempt: line.removeprefix(attempt).split() for line, attempt in rows}
    *confined, unconfined = cells["read a key in the home"]
    assert (set(confined), unconfined) == ({"stopped"}, "open")
    assert os.listdir(user.state) == ["levels.json"]


def test_the_library_takes_any_path_and_follows_no_link(tmp_path):
    box = Box(tmp_path / 'a "b) \\ ;c', SEATBELT)
    key = put(box.home / ".ssh/id_ed25519", "planted")
    put(box.home / ".nvm/.npmrc", "withheld")
    put(box.home / ".nvm/nvm.sh", "shown")
    (box.home / ".nvm/link").symlink_to(key)
    assert box.sh("cd ~/.nvm; cat nvm.sh; ! cat link .npmrc 2>/dev/null") == "shown"


def test_on_macos_the_hosts_network_comes_without_its_sockets(tmp_path, monkeypatch):
    library = type(sys)("_nono_py")
    exec(IDLE_LIBRARY, vars(library))
    monkeypatch.setitem(sys.modules, "_nono_py", library)
    monkeypatch.setattr(sys, "platform", "darwin")
    for ports in (None, [5432]):
        rules = {"read": [], "listed": [], "write": ['/a "b'], "devices": [], "ports": ports}
        seatbelt.restrict(str(tmp_path), rules, 0)
    host, proxied = (
        [call for call in calls if "network" in str(call)] for calls in library.applied
    )
    opening = ("platform_rule", "(allow network-outbound (remote ip))")
    assert ("block_network",) in host
    assert opening in host
    assert opening not in proxied
    assert [call[1] for call in proxied if "network-outbound" in str(call)] == [
        r'(allow network-outbound (remote unix-socket (subpath "/a \"b")))'
    ]
