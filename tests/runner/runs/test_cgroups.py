"""Limits that the kernel holds. `tests/matrix/cgroups.py` gives these tests a machine that can."""

import os

import pytest

from cowtask.sandbox.supervise import cgroups
from support.boxes import eventually
from support.levels import LANDLOCK, need_level
from support.limits import FOREVER, ended_by, hog, python, run
from support.project import Project

# It is read while the tests are collected, before they get a scratch home.
RUNTIME = os.environ.get("XDG_RUNTIME_DIR")

pytestmark = pytest.mark.skipif(
    not os.environ.get("TEST_CGROUPS"), reason="`python tests/matrix/cgroups.py` runs this"
)


@pytest.fixture(autouse=True)
def nothing_is_left(scratch_home, monkeypatch):
    if RUNTIME:
        monkeypatch.setenv("XDG_RUNTIME_DIR", RUNTIME)
    yield
    eventually(lambda: not any("cowtask-" in folder for folder, _, _ in os.walk("/sys/fs/cgroup")))


def test_the_kernel_holds_all_three():
    assert cgroups.trial() == (("memory", "cpus", "processes"), None)


def test_memory_never_passes_the_limit(project):
    script = f"setsid {hog(80, then='print(len(held))')}; {FOREVER}"
    result, output = run(
        project, f"cat /proc/self/cgroup; echo kept > first; {script}", memory="40M"
    )
    assert (result.exit_code, result.limit, result.error) == (124, "memory", None)
    assert output.strip().endswith("/command")
    assert project.changes() == {"first": "created"}


def test_the_page_cache_ends_no_run(project):
    result, _ = run(
        project, "head -c 60000000 /dev/zero > /tmp/x; cat /tmp/x >/dev/null", memory="40M"
    )
    assert (result.exit_code, result.limit) == (0, None)


def test_no_process_is_started_past_the_limit(project):
    script = f"for n in $(seq 20); do {FOREVER} & echo $n > started; done; wait"
    assert ended_by(project, script, processes=6) == "processes"
    assert project.in_copy("started") == "5\n"


def test_a_busy_run_is_slowed_and_goes_on(project):
    spin = "import time\nwhile time.process_time() < 2: pass"
    result, _ = run(project, python(spin), cpus=0.25)
    assert (result.exit_code, result.limit) == (0, None)
    assert result.seconds > 6  # A lower bound, which load can only help to keep.


def test_a_command_cannot_lift_its_limit(tmp_path):
    project = Project(tmp_path / "shop", need_level(LANDLOCK))
    own = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"
    lift = f"echo max > {own}/../memory.max; echo $$ > {own}/../../*r/cgroup.procs"
    assert ended_by(project, f"{lift}; {hog(80)}", memory="40M") == "memory"
