"""A run that passes a limit is ended, keeps its changes, and names the limit."""

import os
import shlex
import subprocess
import tempfile

import pytest

from cowtask.runner import SettingsError, UsageError
from cowtask.runner.settings import load_settings
from cowtask.sandbox.limits import Limits, parse
from cowtask.sandbox.supervise import cgroups, room
from cowtask.sandbox.system.usage import MEMORY
from support.boxes import eventually, is_asleep, long_sleep
from support.faults_mounts import FLOOD, mounted, with_own_mounts
from support.levels import LANDLOCK, OVERLAY, need_level
from support.limits import FOREVER, ended_by, hog, python, run
from support.project import TASK, Project


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        *(("memory", text, 512 << 20) for text in ("512M", "512m", " 512 MiB", "0.5G", "512Mi")),
        *(("memory", "500MB", 500_000_000), ("memory", 1 << 30, 1 << 30), ("disk", "64k", 65536)),
        *(("cpus", ".5", 0.5), ("cpus", 2, 2), ("processes", "100", 100), ("idle", "10m", 600)),
        *(("idle", 1.5, 1.5), ("budget", "1.5M", 1_500_000), ("budget", "None", None)),
    ],
)
def test_a_limit_is_read_as_people_write_it(name, value, meant):
    assert parse(name, value) == meant


@pytest.mark.parametrize("name", Limits._fields)
@pytest.mark.parametrize("value", ["", "0", "-1", "nan", "inf", "2 cows", "9" * 30, True, [1]])
def test_a_wrong_limit_is_refused(name, value):
    with pytest.raises(ValueError, match="must be"):
        parse(name, value)


@pytest.mark.parametrize("given", [{"memory": 512}, {"processes": 1.5}])
def test_a_wrong_limit_makes_no_task(project, given):
    with pytest.raises(UsageError, match=f"--{next(iter(given))} must be"):
        project.task().run(["true"], **given)
    assert not project.workspace.task_names()


def test_a_workspace_can_only_tighten_them(project):
    project.configure('memory = "4 GiB"\ncpus = 2\nidle = 600\nbudget = "1M"')
    project.write({".cowtask.toml": 'memory = "8G"\ncpus = 0.5\nidle = "none"\nprocesses = 50'})
    assert load_settings(project.root).limits == Limits(4 << 30, 0.5, 50, None, 600, 10**6)
    project.write({".cowtask.toml": "disk = 0"})
    with pytest.raises(SettingsError, match="`disk` must be a size"):
        load_settings(project.root)


def test_a_setting_holds_until_the_run_lifts_it(project):
    project.configure('disk = "1M"')
    write = "head -c 2000000 /dev/zero > /tmp/large"
    assert ended_by(project, write) == "disk"
    assert run(project, write, disk="none")[0].limit is None


def test_memory_counts_every_process(project):
    """None of the three passes the limit alone, and one has left its session and its parent."""
    script = f"(setsid {hog(20)} &); {hog(20)} & trap '' TERM; {hog(20)}; {FOREVER}"
    assert ended_by(project, script, memory="50M") == "memory"
    assert project.notices.messages[-1].startswith(
        "the run was ended, since it passed its memory limit of 50 MiB"
    )


def test_memory_that_forks_share_counts_once(project):
    forks = "import os, time; os.fork(); os.fork(); time.sleep(0.5)"
    result, _ = run(project, hog(30, then=forks), memory="70M")
    assert (result.exit_code, result.limit) == (0, None)


def test_files_in_memory_count(project):
    project.level = need_level(OVERLAY)
    script = f"head -c 15000000 /dev/zero | tee /dev/shm/a > /run/b; {FOREVER}"
    assert ended_by(project, script, memory="25M") == "memory"


def test_other_programs_files_in_memory_do_not_count_for_a_command_that_has_ended():
    with subprocess.Popen(["true"]) as ended:
        pass
    with tempfile.NamedTemporaryFile(dir="/dev/shm", buffering=0) as file:
        file.write(b"x" * 8192)
        assert room.in_memory([ended.pid], 0) == 0 < room.in_memory([os.getpid()], 0)


def test_no_folder_inside_can_fill_the_memory(project):
    project.level = need_level(OVERLAY)
    script = """awk '$3 == "tmpfs" && $4 ~ /^rw/ { print $2 }' /proc/mounts | while read folder; do
        test -d "$folder" && stat -fc '%b %S' "$folder"; done; true"""
    sizes = [line.split() for line in project.sh(script).splitlines()]
    assert len(sizes) >= 2
    assert sum(int(blocks) * int(size) for blocks, size in sizes) < MEMORY / 3


@pytest.mark.parametrize(
    "script",
    [
        f"for n in $(seq 12); do ({FOREVER} &); done; {FOREVER}",
        python(
            "import _thread, time\n"
            "for _ in range(12): _thread.start_new_thread(time.sleep, (600,))\ntime.sleep(600)"
        ),
    ],
    ids=["orphans", "threads"],
)
def test_processes(project, script):
    assert ended_by(project, script, processes=8) == "processes"


def test_cpus_narrows_what_a_build_takes(project):
    if "cpus" in cgroups.trial()[0]:
        pytest.skip("here the kernel slows the run instead")
    assert project.sh("nproc", cpus=1) == "1\n"


@pytest.mark.parametrize(
    "script",
    [
        f"head -c 1500000 /dev/zero > ~/a; head -c 1500000 /dev/zero > /tmp/b; {FOREVER}",
        "head -c 3000000 /dev/zero > a; ln a b",
        f"exec 3> a; rm a; head -c 3000000 /dev/zero >&3; {FOREVER}",
    ],
    ids=["home and tmp", "ends by itself", "deleted"],
)
def test_disk(project, script):
    assert ended_by(project, script, disk="2M") == "disk"


def test_disk_counts_only_what_the_run_adds(each_shadow):
    each_shadow.write({"given": bytes(2 << 20)}).sh("head -c 2000000 /dev/zero > ~/earlier")
    assert run(each_shadow, "echo more >> ~/earlier", disk="1M")[0].exit_code == 0


@pytest.mark.parametrize(
    "script",
    [
        f"{FLOOD} > /tmp/large",
        "for n in $(seq 400); do head -c 50000 /dev/zero >> ~/log || exit; sleep 0.01; done",
    ],
    ids=["fast", "slow"],
)
@with_own_mounts
def test_by_default_a_run_leaves_room_on_the_disk(tmp_path, script):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        os.environ["COWTASK_HOME"] = str(disk / "state")
        project = Project(tmp_path / "shop", need_level(OVERLAY))
        assert ended_by(project, script) == "disk"
        assert "nearly full" in project.notices.messages[-1]
        project.sh("rm -f ~/log")
        project.task().commit()
        assert project.read("first") == "kept\n"


def test_idle(project):
    assert ended_by(project, "while sleep 0.3; do :; done", idle=0.6) == "idle"


@pytest.mark.slow
def test_a_run_that_uses_the_proxy_is_not_idle_without_a_network_of_its_own(tmp_path):
    project = Project(tmp_path / "shop", need_level(LANDLOCK))
    script = """if True:
        import os, socket, time
        proxy = ("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2]))
        with socket.create_connection(proxy) as slow:
            for byte in b"GET http://localhost/":
                slow.send(bytes([byte]))
                time.sleep(0.25)
    """
    assert ended_by(project, f"{python(script)} && touch done; {FOREVER}", idle=2) == "idle"
    assert "done" in project.changes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "output"),
    [
        *(("echo", output) for output in ("pipe", "file", "detached")),
        *((work, "pipe") for work in ("echo >&2", "date > /tmp/a", "touch b")),
        ("timeout 0.2 sh -c 'while :; do :; done'", "file"),
    ],
)
def test_a_run_that_works_is_not_idle(project, work, output):
    script = f"for n in $(seq 12); do {work}; sleep 0.25; done; touch done; {FOREVER}"
    if output == "file":
        run(project, script, idle=2)
    elif output == "pipe":
        project.cli("run", "--idle", "2", "--", "sh", "-c", script, code=124)
    else:
        project.task().run_detached(["sh", "-c", script], idle=2)
    eventually(lambda: not project.task().status().running)
    assert project.task().latest_run().limit == "idle"
    assert "done" in project.changes()


def test_output_that_is_listened_to_arrives_whole_and_ends_with_its_reader(project):
    line = shlex.join([TASK, "run", "-q", "--idle", "60", "--"])
    script = f"{line} sh -c 'seq 50000; echo last >&2' 2>&1 | tail -2"
    script += f"; ({line} seq 9999999 || echo cut > end) | head -1; cat end"
    shown = subprocess.check_output(["sh", "-c", script], cwd=project.root, text=True)
    assert shown == "50000\nlast\n1\ncut\n"


def test_a_detached_run_names_its_limit(project):
    project.cli("run", "--detach", "--memory", "20M", "--", "sh", "-c", hog(30))
    assert "memory limit of 20 MiB" in project.cli("attach", code=124).stderr
    eventually(lambda: not project.task().status().running)
    assert "failed (memory limit)" in project.cli("list").stdout
    (listed,) = project.workspace.overview().tasks
    assert (listed.limit, listed.exit_code) == ("memory", 124)


def test_a_joined_run_has_limits_of_its_own(project):
    server, left = long_sleep(), long_sleep()
    project.task().run_detached(["sleep", server], processes=3)
    try:
        eventually(lambda: is_asleep(server))
        assert ended_by(project, hog(30), memory="20M") == "memory"
        # Nothing would watch what it leaves behind.
        project.sh(f"for n in 1 2 3 4; do setsid sleep {left} & done", memory="1G")
        assert (is_asleep(server), is_asleep(left)) == (True, False)
    finally:
        project.task().stop()


def test_a_command_with_limits_that_cannot_start_says_so(project):
    result = project.task().run(["no-such-program"], memory="1G")
    assert (result.exit_code, result.limit) == (127, None)


def test_the_doctor_says_what_holds_each(project):
    found, held = project.json("doctor"), cgroups.trial()[0]
    ways = {name: "cgroup" if name in held else "watch" for name in Limits._fields}
    assert (found["run_limits"], found["cgroup_problem"] is None) == (ways, len(held) == 3)
