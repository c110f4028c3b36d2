"""The manual's table of what a run cannot take from the machine, at each level."""

import os
from pathlib import Path

import pytest

from cowtask.sandbox.supervise import meter
from support.faults_mounts import FLOOD, mounted, with_own_mounts
from support.levels import UNCONFINED, at_levels, need_level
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
FILL_MEMORY, FILL_DISK = "fill the memory with files", "fill the state folder's disk"


def documented(level):
    page = (Path(__file__).parents[3] / "docs/sandbox.md").read_text()
    table = page[page.index("| Attempt on the machine |") :].partition("\n\n")[0].splitlines()
    head, _, *rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table]
    title = "unconfined" if level == UNCONFINED else level.isolation
    return {row[0]: row[[cell.lower() for cell in head].index(title)] for row in rows}


@pytest.mark.ordinary
@at_levels()
def test_a_run_is_ended_at_each_limit(tmp_path, level, monkeypatch):
    assert documented(level) == dict.fromkeys((*ATTEMPTS, FILL_MEMORY, FILL_DISK), "stopped")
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
@with_own_mounts
def test_a_run_leaves_room_on_the_disk(tmp_path, level):
    with mounted("ext4", tmp_path / "disk") as disk:
        os.environ["COWTASK_HOME"] = str(disk / "state")
        project = Project(tmp_path / "shop", need_level(level))
        assert ended_by(project, f"{FLOOD} > ~/large; {FOREVER}") == "disk"
        project.task().commit()
        assert project.read("first") == "kept\n"
