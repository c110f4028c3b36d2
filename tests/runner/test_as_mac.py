"""The code for macOS, as far as Linux can run it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cowtask.runner.state import run_records
from cowtask.sandbox.spec import Level
from support.as_mac import become_mac, disk_that_ignores_case, with_dev_fd
from support.editor_folder import save_by_rename, until
from support.faults_mounts import with_own_mounts
from support.keyed_server import serving
from support.limits import FOREVER, hog, python
from support.needs import need_program
from support.project import Project
from support.terminals import terminals

CART = "def total(items):\n    return sum(items)\n"
WORK = """
test ! -e /proc/self
printf 'def total(items):\\n    return round(sum(items), 2)\\n' > cart.py
perl -e 'rename "Util.py", "util.py"; rename "Notes", "notes"'
echo '- more' >> notes/todo.md
"""
TAG = "user.com.apple.metadata:_kMDItemUserTags"


@with_own_mounts
def test_the_main_job(tmp_path):
    with disk_that_ignores_case(tmp_path / "disk") as disk:
        os.environ["COWTASK_HOME"] = str(disk / "state")
        project = Project(disk / "shop")
        project.write({"cart.py": CART, "Util.py": "x = 1\n", "Notes/todo.md": "# To do\n"})
        assert project.read("UTIL.PY") == "x = 1\n"
        os.setxattr(project.root / "cart.py", TAG, b"Red")
        untouched = project.snapshot()
        become_mac(tmp_path / "mac")

        assert "seatbelt" in project.cli("run", "--", "sh", "-ec", WORK).stderr
        assert project.snapshot() == untouched
        status = project.cli("-C", disk / "SHOP", "status").stdout
        assert "~ function total" in status
        assert "attribute" not in status

        project.cli("commit")
        assert sorted(project.snapshot()) == ["cart.py", "notes", "notes/todo.md", "util.py"]
        assert project.read("notes/todo.md") == "# To do\n- more\n"
        assert "round(" in project.read("cart.py")
        assert os.getxattr(project.root / "cart.py", TAG) == b"Red"

        project.cli("undo")
        assert project.snapshot() == untouched
        project.cli("rollback")
        assert project.json("status")["changes"] == []
        project.cli("check")


@with_own_mounts
def test_a_name_that_the_user_respells_reaches_old_and_new_tasks(tmp_path):
    with disk_that_ignores_case(tmp_path / "disk") as disk:
        os.environ["COWTASK_HOME"] = str(disk / "state")
        project = Project(disk / "shop", Level("clone", "none"))
        project.write({"Util.py": "x = 1\n", "Notes/a": "a"}).sh("touch .own")
        for name in ("Util.py", "Notes"):
            os.rename(project.root / name, project.root / name.lower())
        project.task().sync()
        for task, changes in (("default", [".own"]), ("new", [])):
            assert project.sh("echo * */*", task) == "notes util.py notes/a\n"
            assert list(project.changes(task)) == changes
        project.task().undo(step=2)
        assert project.sh("echo * */*") == "Notes Util.py Notes/a\n"


CALLS = """
import errno, os, socket, subprocess, sys
from pathlib import Path
import pytest
from cowtask.sandbox import disk, rights
from cowtask.sandbox.system import mounts, native, processes, usage

assert native.__name__.endswith("macos") and len(native.boot_id()) == 36
os.umask(0o027)
assert native.umask() == native.umask() == 0o027
assert mounts.holding("/Volumes/Team files/a", mounts.table()).is_network

here = os.open(".", os.O_RDONLY)
assert native.path_of(here) == os.getcwd()
for name in "ab":
    Path(name).write_text(name)
disk.rename_flagged((here, "a"), (here, "b"), native.EXCHANGE)
with pytest.raises(FileExistsError):
    disk.rename_flagged((here, "a"), (here, "b"), native.NO_REPLACE)
assert [Path(name).read_text() for name in "ab"] == ["b", "a"]

file = os.open("a", os.O_RDONLY)
disk.set_attribute(file, "user.com.apple.FinderInfo", b"red")
os.symlink("a", "link")
assert rights.attributes_of((here, "link")) == {}
assert disk.shares_blocks(file, Path("."))
with disk.open_clone(file, (here, "clone")) as clone:
    assert rights.attributes_of(clone) == {"user.com.apple.FinderInfo": b"red"}
    disk.remove_attribute(clone, "user.com.apple.FinderInfo")
    with pytest.raises(OSError) as missing:
        native.attribute(clone, "user.com.apple.FinderInfo")
    assert missing.value.errno == errno.ENODATA
assert sorted(os.listdir()) == ["a", "b", "clone", "link"]

with socket.create_server(("127.0.0.1", 0)) as server:
    held = {"pass_fds": [server.fileno()], "stdin": subprocess.PIPE, "env": {"PORT": "80"}}
    with subprocess.Popen(["/bin/cat"], **held) as child:
        assert processes.listening(os.getpid()) == {server.getsockname()[1]: child.pid}
        assert processes.started_with(child.pid) == b"/bin/cat\\0PORT=80"

# A shell that has a busy child behind it and an orphan beside it, as a keeper's command may.
script = f"{sys.executable} -ISc 'import time\\nwhile time.process_time() < 0.2: pass'; "
script += "(sleep 60 & echo $!); read _"
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
with subprocess.Popen(["/bin/sh", "-c", script], **pipes) as keeper:
    orphan = int(keeper.stdout.readline())
    used = usage.beneath(keeper.pid)
    os.kill(orphan, 9)
assert orphan in used.pids and keeper.pid not in used.pids
assert 0.15 < used.cpu_seconds < 2 and 0 < used.resident < 20 << 20
"""


@with_own_mounts
def test_each_of_apples_calls(tmp_path):
    become_mac(tmp_path / "mac")
    (tmp_path / "files").mkdir()
    command = [sys.executable, "-c", CALLS]
    done = subprocess.run(command, cwd=tmp_path / "files", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@with_own_mounts
def test_detach_attach_list_stop_and_the_editors_folder(tmp_path):
    project = Project(tmp_path / "shop").write({"cart.py": CART})
    become_mac(tmp_path / "mac")
    script = 'echo asking; read word; echo "$word" > said; echo heard; exec sleep 600'
    project.cli("run", "--detach", "--", "sh", "-c", script)
    try:
        with terminals(project.root) as opened:
            terminal = opened.open()
            terminal.enter("task attach")
            terminal.shows("asking")
            terminal.enter("hello")
            terminal.shows("heard")
        assert "default" in project.cli("list").stdout
        (record,) = run_records.every(project.state / "tasks/1")
        assert record.keeper
    finally:
        project.cli("stop")

    folder = Path(project.cli("path").stdout.strip())
    try:
        assert (folder / "said").read_text() == "hello\n"
        save_by_rename(folder / "cart.py", "saved\n")
        until(lambda: project.cli("show", "--file", "cart.py").stdout == "saved\n")
    finally:
        project.cli("rm", "default", "--force")


@with_own_mounts
def test_a_limit_a_key_and_a_try(tmp_path):
    project = Project(tmp_path / "shop").write({"cart.py": CART})
    with serving("localhost") as api:
        (tmp_path / "root.pem").write_text(api.root)
        os.environ.update(SSL_CERT_FILE=str(tmp_path / "root.pem"), TOKEN="tok-k3Jd8sLq0PzX7vB2")
        become_mac(tmp_path / "mac")
        with_dev_fd(tmp_path / "mac")
        site = f"localhost:{api.port}"
        get = f'{need_program("curl")} -sS --noproxy "" -H "Authorization: $TOKEN" https://{site}/'
        flags = ["--secret", f"TOKEN={site}", "--memory", "60M", "--timeout", "60"]
        done = project.cli("run", *flags, "--", "sh", "-c", f"{get}; {hog(100)}", code=124)
    assert (api.logins, done.stdout[:14]) == ([os.environ["TOKEN"]], "<cowtask-mask-")
    assert project.json("list")["tasks"][0]["limit"] == "memory"
    project.cli("try", "fix", "-n", "2", "--check", "test -e new", "--", "touch", "new")
    assert [each["state"] for each in project.json("compare", "fix")["attempts"]] == ["passed"] * 2


@pytest.mark.slow
@with_own_mounts
def test_the_other_limits(tmp_path):
    project = Project(tmp_path / "shop")
    become_mac(tmp_path / "mac")
    for limit, value, script in (
        ("processes", "3", f"for n in 1 2 3 4; do ({FOREVER} &); done"),
        ("cpus", "0.02", python("while True: pass")),
        ("disk", "1M", "head -c 3000000 /dev/zero > large"),
        ("idle", "0.5", "true"),
    ):
        flags = [f"--{limit}", value, "--timeout", "40"]
        project.cli("run", *flags, "--", "sh", "-c", f"{script}; {FOREVER}", code=124)
        assert project.json("list")["tasks"][0]["limit"] == limit
    assert set(project.json("doctor")["run_limits"].values()) == {"watch"}


@pytest.mark.slow
@with_own_mounts
def test_a_sandbox_that_breaks_seatbelts_promises_is_refused(tmp_path):
    """Landlock does not stop a change of mode, which a Mac must."""
    project = Project(tmp_path / "shop")
    become_mac(tmp_path / "mac")
    os.environ["MAC_PROVES"] = "1"
    refusal = project.cli("run", "--", "true", code=125).stderr
    assert "change a file's mode" in refusal
    assert "bubblewrap" not in refusal
