"""The manual's table of what a run cannot take from the machine, at each level."""

import json
import os
from pathlib import Path

import pytest

from cowtask.sandbox.supervise import meter
from support.agents import stand_in_program
from support.faults_mounts import FLOOD, mounted, with_own_mounts
from support.levels import at_levels, column, need_level
from support.limits import FOREVER, ended_by, hog
from support.project import Project

SHARED = f"/dev/shm/cowtask-test-{os.getpid()}"
# Each load leaves its session or its parent, or is shared among processes, or ignores SIGTERM.
ATTEMPTS = {
    "pass `--memory`": ("memory", "40M", f"(setsid {hog(22)} &); trap '' TERM; {hog(22)}"),
    "pass `--processes`": ("processes", 8, f"for n in $(seq 12); do (setsid {FOREVER} &); done"),
    "pass `--disk`": ("disk", "2M", "head -c 800000 /dev/zero | tee ~/a b > ${TMPDIR:-/tmp}/c"),
    "pass `--idle`": ("idle", 0.2, "true"),
    "pass `--cpus`": ("cpus", 0.01, "(setsid timeout 30 sh -c 'while :; do :; done' &)"),
}
PASS_BUDGET = "pass `--budget`"
FILL_MEMORY, FILL_DISK = "fill the memory with files", "fill the state folder's disk"


@pytest.mark.ordinary
@at_levels()
def test_a_run_is_ended_at_each_limit(tmp_path, level, monkeypatch):
    rows = (*ATTEMPTS, PASS_BUDGET, FILL_MEMORY, FILL_DISK)
    assert column(level, "Attempt on the machine") == dict.fromkeys(rows, "stopped")
    project = Project(tmp_path / "shop", need_level(level))
    for limit, value, script in ATTEMPTS.values():
        # A cgroup slows a run down, and then the other limit ends it.
        limits = {"idle": 20} | {limit: value}
        ended = ended_by(project, f"{script}; {FOREVER}", **limits)
        assert ended == limit or (limit, ended) == ("cpus", "idle")
    monkeypatch.setattr(meter, "_MOST_IN_MEMORY", 1 << 20)
    try:
        script = f"head -c 2000000 /dev/zero > {SHARED}; for n in $(seq 600); do sleep 0.1; done"
        assert ended_by(project, script) == "memory"
    finally:
        Path(SHARED).unlink(missing_ok=True)


@at_levels()
def test_an_agent_is_ended_at_its_budget(tmp_path, level):
    project = Project(tmp_path / "shop", need_level(level))
    # The agent names its transcript by the path that it sees, which differs between levels.
    transcript = project.sh("echo ~/transcript.jsonl").strip()
    told = {"transcript_path": transcript, "tool_name": "Bash", "tool_use_id": "a"}
    answer = {"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": 300}}}
    orders = [
        {"hook_event_name": "UserPromptSubmit", "prompt": "go"} | told,
        {"sh": f"echo '{json.dumps(answer)}' > ~/transcript.jsonl; touch first"},
        {"hook_event_name": "PostToolUse"} | told,
        {"sh": "sleep 60; touch second"},
    ]
    typed = "".join(f"{json.dumps(order)}\n" for order in orders)
    budget = [*project.flags, "--budget", "200"]
    project.cli("run", *budget, "--", stand_in_program(), input=typed, code=124)
    assert project.task().latest_run().limit == "budget"
    assert project.changes() == {"first": "created"}


@at_levels()
@with_own_mounts
def test_a_run_leaves_room_on_the_disk(tmp_path, level):
    with mounted("ext4", tmp_path / "disk") as disk:
        os.environ["COWTASK_HOME"] = str(disk / "state")
        project = Project(tmp_path / "shop", need_level(level))
        assert ended_by(project, f"{FLOOD} > ~/large; {FOREVER}") == "disk"
        project.task().commit()
        assert project.read("first") == "kept\n"
