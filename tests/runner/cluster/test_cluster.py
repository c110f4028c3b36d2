"""Attempts on a real scheduler with real workers. The quick tests share one such cluster."""

import json
import os
import random
import signal
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from cowtask.runner import SandboxError, SandboxOptions, TaskError, UsageError
from support.cluster import Meter, until
from support.project import TASK, snapshot

KEY = "sk-live-4f9a1c7e22b84d6f90aa"
CART = "def total(items):\n    return sum(items)\n"


@pytest.fixture
def shop(project, request):
    """No two tests have the same base."""
    return project.write(
        {"cart.py": CART, "test": request.node.name, ".gitignore": "deps/\n.env\n"}
    )


def sh(script):
    return ["sh", "-ec", script]


def noise(size):
    return random.Random(size).randbytes(size)


class Sleep:
    """A command that can be told from every other process of the machine."""

    def __init__(self):
        self.words = ["sleep", f"250.{random.SystemRandom().randrange(10**9)}"]

    def __str__(self):
        return " ".join(self.words)

    def count(self):
        return sum(p.info["cmdline"] == self.words for p in psutil.process_iter(["cmdline"]))


def start_try(project, *words):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([TASK, "try", *words], cwd=project.root, text=True, **pipes)


def test_attempts_come_back_as_tasks_with_steps_commits_and_checks(cluster, shop):
    shop.init_git().write({"notes.txt": "not committed\n"})
    script = """
        test "$(git status --short)" = "?? notes.txt"
        echo "N = $COWTASK_ATTEMPT" >> cart.py
        git commit -qm "Attempt $COWTASK_ATTEMPT" cart.py
        git rev-parse HEAD
        echo later > later.txt
    """
    check = "touch litter; echo looked; grep -q 'N = 2' cart.py"
    before = shop.snapshot()
    found = json.loads(
        shop.cli(
            *("try", "fix", "-n", "2", "--on", cluster.address, "--check", check, "--json"),
            *("--", *sh(script)),
        ).stdout
    )
    one, two = found["attempts"]
    assert [(each["state"], each["exit_code"]) for each in (one, two)] == [
        ("failed", 0),
        ("passed", 0),
    ]
    assert (two["worker"], two["checks"][0]["output"]) == (cluster.workers[0].address, "looked\n")
    assert shop.snapshot() == before
    assert shop.changes("fix-2") == {"cart.py": "modified", "later.txt": "created"}
    steps = shop.cli("steps", "fix-2").stdout
    assert steps.startswith("turn 1  sh -ec") and "+ later.txt" in steps and "processor" in steps
    shop.task("fix-2").commit()
    assert shop.git("log", "-1", "--format=%H %s %an") == f"{two['output'][:40]} Attempt 2 Tester\n"
    assert shop.git("status", "--short") == "?? later.txt\n?? notes.txt\n"
    shop.git("fsck", "--strict")


def test_a_worker_gets_the_base_as_it_is_without_ignored_files_or_history(cluster, shop):
    shop.write({"old.txt": "was removed\n"}).init_git().git("rm", "-q", "old.txt")
    shop.write({"gone/a.txt": "only in HEAD\n", "bin/run": "#!/bin/sh\n"}).git("add", "gone")
    shop.git("commit", "-qm", "second")
    shop.shell("rm -r gone; chmod 750 bin/run; ln -s ../cart.py bin/link; chmod 555 bin")
    shop.write({"deps/lib.py": "x", "empty/": "", "sub/\udcff é.txt": "", "cart.py": "edited\n"})
    look = "pwd | sed 's|.*/shop|shop|'; cd ..; git log --format=%s; git show HEAD:gone/a.txt"
    look += "; git status --short; find . -name .git -prune -o -printf '%p %y %m %l\\n' | cat -v"
    here = subprocess.check_output(sh(look), cwd=shop.root / "sub", text=True).splitlines()
    words = ("try", "t", "-n", "1", "--on", cluster.address, "--json", "--", *sh(look))
    (attempt,) = json.loads(shop.cli(*words, cwd=shop.root / "sub").stdout)["attempts"]
    there = attempt["output"].splitlines()
    assert set(there) <= set(here)
    assert {line.split()[0] for line in set(here) - set(there)} == {
        *("start", "./deps", "./deps/lib.py")
    }


def test_the_base_travels_once_and_then_only_what_changed(cluster, shop):
    large = 5_000_000  # More than one piece.
    shop.write({"data/large.bin": noise(large)}).init_git()
    with Meter(cluster.address) as meter:
        first = shop.workspace.try_("a", sh("cksum data/*"), count=2, on=meter.address)
        assert large < meter.sent < 1.1 * large
        shop.write({"data/small.bin": noise(50_000)})
        meter.sent = 0
        second = shop.workspace.try_("b", sh("cksum data/*"), count=1, on=meter.address)
        assert 50_000 < meter.sent < 100_000
    sums = subprocess.check_output(sh("cksum data/*"), cwd=shop.root, text=True)
    assert [each.output for each in first.attempts] == [sums.splitlines(True)[0]] * 2
    assert second.attempts[0].output == sums


def test_the_setup_runs_once_for_a_worker_and_a_base(cluster, shop):
    setup = "mkdir deps; head -c 8 /dev/urandom | od -An -tx8 | tee deps/id > ~/id"

    def ids(name, count):
        command, checks = sh("cat ~/id; echo more >> deps/id"), ["test $(wc -l < deps/id) = 2"]
        options = {"count": count, "checks": checks, "on": cluster.address, "setup": setup}
        attempts = shop.workspace.try_(name, command, **options).attempts
        assert [(each.state, each.files) for each in attempts] == [("passed", 0)] * count
        return {each.output for each in attempts}

    assert len(first := ids("a", 2)) == 1
    assert ids("b", 1) == first
    shop.write({"cart.py": "changed\n"})
    assert ids("c", 1) != first


def test_a_failed_setup_is_told_and_leaves_no_task(cluster, shop):
    with pytest.raises(TaskError, match=r"the setup failed \(exit 3\): no such package"):
        setup = "echo no such package; exit 3"
        shop.workspace.try_("t", ["true"], count=2, on=cluster.address, setup=setup)
    assert shop.workspace.overview().tasks == ()


def test_masked_values_stay_and_only_named_variables_go(cluster, shop, monkeypatch):
    shop.write({".env": f"PORT=80\nAPI_KEY={KEY}\n"}).init_git()
    for name in ("NAMED", "UNNAMED", "HELD_TOKEN"):
        monkeypatch.setenv(name, f"{name.lower()}-value")
    command = sh('grep -c "API_KEY=cowtask-mask" .env; echo "$NAMED,$UNNAMED,$HELD_TOKEN" > seen')
    command[-1] += "; echo DEBUG=1 >> .env"
    options = {"env": {"NAMED": None}, "sandbox": SandboxOptions(secrets=["HELD_TOKEN=localhost"])}
    found = shop.workspace.try_("t", command, count=1, on=cluster.address, **options)
    assert found.attempts[0].output == "1\n"
    assert found.attempts[0].left_behind == ("its edits of the ignored .env",)
    assert "t-1: did not come back: its edits of the ignored .env" in shop.cli("compare").stdout
    assert shop.in_copy("seen", "t-1").startswith("named-value,,cowtask-mask-HELD_TOKEN-")
    kept = [entry[2] for entry in snapshot(cluster.folder, ("work",)).values() if len(entry) > 2]
    for data in kept[:]:
        with suppress(zlib.error):
            kept.append(zlib.decompress(data))
    assert any(b"PORT=80" in data for data in kept)
    for value in (KEY, "unnamed-value", "held_token-value"):
        assert not any(value.encode() in data for data in kept)


def test_a_masked_value_in_anything_else_is_refused(cluster, shop):
    shop.write({".env": f"API_KEY={KEY}\nDB_PASSWORD=sample-pw-123456\n"})
    shop.write({"compose.yml": "password: sample-pw-123456\n"}).init_git()

    def refusal(*command, **options):
        with pytest.raises(TaskError, match="real value of a masked secret") as caught:
            shop.workspace.try_("t", command or ["true"], count=1, on=cluster.address, **options)
        return caught.value

    assert "the variable K " in refusal(env={"K": KEY}).message
    assert "the command " in refusal("echo", KEY).message
    assert "a check " in refusal(checks=[f"echo {KEY}"]).message
    shop.write({"cart.py": f"KEY = '{KEY}'\n", "new.txt": KEY, "deps/built.js": KEY})
    assert refusal().paths == ("cart.py", "new.txt")
    assert shop.workspace.overview().tasks == ()


def test_ctrl_c_stops_the_remote_runs_and_keeps_their_changes(cluster, shop):
    sleep = Sleep()
    words = ("t", "-n", "3", "--on", cluster.address, "--json", "--", *sh(f"touch made; {sleep}"))
    with start_try(shop, *words) as process:
        try:
            until(lambda: sleep.count() == 2)
            states = [each.state for each in shop.workspace.compare(["t"]).attempts]
            assert sorted(states) == ["running", "running", "waiting"]
        finally:
            process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, sleep.count()) == (130, 0), errors
    ends = sorted((each["state"], each["files"]) for each in json.loads(output)["attempts"])
    assert ends == [("skipped", 0), ("stopped", 1), ("stopped", 1)]


def test_a_killed_worker_costs_a_retry(cluster, shop):
    """The command sleeps only where the doomed worker's variable is set."""
    sleep, doomed = Sleep(), cluster.add_worker(env={"DOOMED": "1"}).await_start()
    script = f'if [ "$DOOMED" ]; then touch half; {sleep}; fi; touch whole'
    with start_try(shop, "t", "--on", cluster.address, "--json", "--", *sh(script)) as process:
        try:
            until(sleep.count)
        finally:
            doomed.kill()
        output, errors = process.communicate()
    attempts = json.loads(output)["attempts"]
    survivor = cluster.workers[0].address
    assert [(each["state"], each["worker"]) for each in attempts] == [("passed", survivor)] * 3
    assert [shop.changes(each["task"]) for each in attempts] == [{"whole": "created"}] * 3
    assert f"its worker was lost, so it starts again on {survivor}" in errors
    until(lambda: not sleep.count())


@pytest.mark.slow
def test_a_worker_sees_no_workspace_and_a_command_no_other_base(cluster, shop):
    worker = cluster.workers[0]
    (dask,) = psutil.Process(worker.process.pid).children()
    assert Path(f"/proc/{dask.pid}/root{worker.folder}").exists()
    assert not Path(f"/proc/{dask.pid}/root{shop.root}").exists()
    port = cluster.address.rpartition(":")[2]
    script = f"ls {worker.kept}/blobs || echo hidden; : > /dev/tcp/127.0.0.1/{port} || echo shut"
    found = shop.workspace.try_("t", ["bash", "-c", script], count=1, on=cluster.address)
    assert {"hidden", "shut"} <= set(found.attempts[0].output.splitlines())


@pytest.mark.slow
def test_the_runs_end_when_the_users_process_is_killed(cluster, shop):
    sleep = Sleep()
    with start_try(shop, "t", "-n", "1", "--on", cluster.address, "--", *sleep.words) as process:
        try:
            until(sleep.count)
        finally:
            process.kill()
    until(lambda: not sleep.count())
    assert shop.workspace.compare(["t"]).attempts[0].state == "interrupted"


@pytest.mark.slow
def test_first_stops_the_other_remote_runs(cluster, shop):
    sleep = Sleep()
    options = {"count": 30, "first": True, "on": cluster.address}
    found = shop.workspace.try_("t", sleep.words, *[["true"]] * 29, **options)
    states = [each.state for each in found.attempts]
    assert states[0] in ("stopped", "skipped") and "passed" in states
    assert states.count("skipped") > 10 and set(states) <= {"passed", "stopped", "skipped"}
    assert not sleep.count()


@pytest.mark.slow
def test_a_detached_try_is_stopped_by_name_and_keeps_an_edit_made_meanwhile(cluster, shop):
    sleep = Sleep()
    words = ("-n", "1", "-d", "--on", cluster.address, "--", *sh(f"touch theirs; {sleep}"))
    try:
        assert "attach" not in shop.cli("try", "t", *words).stderr
        until(sleep.count)
        shop.sh("touch mine", "t-1")
    finally:
        shop.cli("stop", "t")
    assert not sleep.count()
    assert shop.changes("t-1") == {"mine": "created", "theirs": "created"}


@pytest.mark.slow
def test_attempts_start_from_a_branch_and_keep_to_the_options_of_run(cluster, shop):
    shop.init_git().git("switch", "-qc", "side")
    shop.write({"side/a.txt": "a\n"}).shell("git add side; git commit -qm side; git switch -q main")
    shop.write({"cart.py": "uncommitted\n"})
    command = sh(f"git branch --show-current; git status -s; cat cart.py; rm -r side; {Sleep()}")
    options = {"start_from": "side", "timeout": 5, "title": "My title", "setup": "touch lock"}
    (attempt,) = shop.workspace.try_("t", command, count=1, on=cluster.address, **options).attempts
    assert (attempt.timed_out, attempt.output) == (True, f"side\n?? lock\n{CART}")
    assert shop.changes("t-1") == {"lock": "created", "side/a.txt": "deleted"}
    steps = shop.cli("steps", "t-1").stdout
    assert "setup" in steps and "My title" in steps


@pytest.mark.slow
def test_a_worker_keeps_only_its_latest_bases(cluster, shop):
    for number in range(5):
        shop.write({"data": f"version {number} of the data"})
        assert shop.workspace.try_(f"t{number}", ["true"], count=1, on=cluster.address).attempts
    kept = cluster.workers[0].kept
    assert len(os.listdir(kept / "bases")) == 4
    blobs = {file.read_bytes() for file in (kept / "blobs").iterdir()}
    assert [b"version %d of the data" % n in blobs for n in range(5)] == [False, *[True] * 4]


@pytest.mark.slow
def test_a_worker_with_no_sandbox_refuses_and_the_others_take_its_share(new_cluster, shop):
    with new_cluster() as cluster:
        # It may not fall back on Landlock, and finds no bubblewrap.
        bare = cluster.add_worker(settings='isolation = "bubblewrap"', env={"PATH": "/nowhere"})
        bare.await_start()
        with pytest.raises(SandboxError, match=f"{bare.address} refuses: no sandbox works here"):
            shop.workspace.try_("t", ["true"], count=2, on=cluster.address)
        assert shop.workspace.overview().tasks == ()
        assert not os.listdir(bare.kept / "blobs")
        fit = cluster.add_worker().await_start()
        found = shop.workspace.try_("t", ["true"], count=2, on=cluster.address)
        assert [(each.state, each.worker) for each in found.attempts] == [
            ("passed", fit.address)
        ] * 2
        assert any("the others take its share" in each for each in shop.notices.messages)


def test_a_worker_of_another_version_refuses_before_it_gets_a_file(cluster, shop, monkeypatch):
    monkeypatch.setattr("cowtask.runner.cluster.client.VERSION", 0)
    shop.write({"data": noise(100_000)})
    with Meter(cluster.address) as meter, pytest.raises(SandboxError, match="another release"):
        shop.workspace.try_("t", ["true"], count=2, on=meter.address)
    assert meter.sent < 20_000 and shop.workspace.overview().tasks == ()


@pytest.mark.slow
def test_attempts_wait_for_a_first_worker_and_fail_when_the_scheduler_goes(new_cluster, shop):
    sleep = Sleep()
    with (
        new_cluster() as cluster,
        start_try(shop, "t", "-n", "1", "--on", cluster.address, "--", *sleep.words) as process,
    ):
        try:
            assert "has no worker yet" in process.stderr.readline()
            cluster.add_worker()
            until(sleep.count)
        finally:
            cluster.scheduler.kill()
        errors = process.communicate()[1]
        until(lambda: not sleep.count())
    assert process.returncode == 1 and "Traceback" not in errors, errors
    assert f"the connection to {cluster.address} was lost" in errors


@pytest.mark.slow
def test_a_worker_that_dies_with_a_result_costs_a_retry_too(new_cluster, shop, monkeypatch):
    import distributed

    with new_cluster() as cluster:
        doomed, fetch = cluster.add_worker().await_start(), distributed.Future.result

        def fetch_too_late(future):
            doomed.kill()
            until(lambda: not future.client.nthreads())
            cluster.add_worker()
            return fetch(future)

        monkeypatch.setattr(distributed.Future, "result", fetch_too_late)
        (attempt,) = shop.workspace.try_("t", ["touch", "a"], count=1, on=cluster.address).attempts
        assert (attempt.passed, attempt.files) == (True, 1)
        assert attempt.worker == cluster.workers[1].address


@pytest.mark.slow
def test_a_worker_without_cowtask_is_passed_over_and_lives(new_cluster, shop):
    with new_cluster() as cluster:
        (cluster.folder / "sitecustomize.py").write_text(
            "import sys; sys.modules['cowtask'] = None"
        )
        bare = cluster.add_worker(env={"PYTHONPATH": str(cluster.folder)}).await_start()
        with pytest.raises(SandboxError, match=f"{bare.address} refuses: it cannot load cowtask"):
            shop.workspace.try_("t", ["true"], count=1, on=cluster.address)
        cluster.add_worker().await_start()
        found = shop.workspace.try_("t", ["true"], count=2, on=cluster.address)
        assert [each.state for each in found.attempts] == ["passed"] * 2
        assert bare.process.poll() is None


@pytest.mark.slow
def test_dask_decides_on_retries_and_a_restarted_worker_tidies_up(new_cluster, shop):
    sleep = Sleep()
    with new_cluster(env={"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}) as cluster:
        doomed = cluster.add_worker()
        shop.write({"data": noise(200_000)})
        words = ("t", "-n", "1", "--on", cluster.address, "--", *sleep.words)
        with start_try(shop, *words) as process:
            try:
                until(sleep.count)
            finally:
                doomed.kill()
            assert "Dask gave it up, since 1 worker died under it" in process.communicate()[1]
        until(lambda: not sleep.count())
        (tasks,) = doomed.kept.glob("bases/*/state/workspaces/*-1/tasks")
        assert len(os.listdir(tasks)) == 2
        cluster.add_worker(env={"COWTASK_HOME": str(doomed.kept.parent)})
        with Meter(cluster.address) as meter:
            assert shop.workspace.try_("u", ["true"], count=1, on=meter.address).attempts[0].passed
            assert meter.sent < 100_000
        assert len(os.listdir(tasks)) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "state",
    [
        "git init -qb main",
        "git init -q; git add .; git commit -qm a; git switch -q --detach",
        "git init -q; git config core.autocrlf true; git add .; git commit -qm a; rm cart.py;"
        " git checkout -q .",
    ],
    ids=["no commit", "detached", "converted"],
)
def test_a_commit_comes_back_from_any_state_of_git(cluster, shop, state):
    (Path.home() / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    shop.shell(state)
    command = sh("git status -s; echo a > new; git add new; git commit -qm New")
    (attempt,) = shop.workspace.try_("t", command, count=1, on=cluster.address).attempts
    assert attempt.passed and attempt.output.startswith(shop.git("status", "-s"))
    assert " M " not in attempt.output
    assert shop.sh("git log -1 --format='%an %s'", "t-1") == "Ada New\n"


def test_a_sandbox_that_the_workers_lack_is_refused(cluster, shop):
    sandbox = SandboxOptions(shadow="overlay", isolation="landlock")
    with pytest.raises(SandboxError, match="refuses: no sandbox"):
        shop.workspace.try_("t", ["true"], count=1, on=cluster.address, sandbox=sandbox)


@pytest.mark.slow
def test_this_machine_needs_no_sandbox(cluster, shop):
    shop.configure('isolation = "bubblewrap"')
    words = ("try", "t", "-n", "1", "--on", cluster.address, "--check", "test -e made")
    bare = {"env": os.environ | {"PATH": "/nowhere"}}
    shop.cli(*words, "--", "touch", "made", **bare)
    assert "no sandbox works here" in shop.cli("compare", "t", "--check", **bare).stdout
    shop.cli("commit", "t-1", **bare)
    assert shop.read("made") == ""


def test_a_dry_run_sends_nothing(cluster, shop):
    with Meter(cluster.address) as meter:
        shop.write({"data": noise(100_000)})
        found = shop.workspace.try_("t", ["true"], on=meter.address, setup="true", dry_run=True)
        assert 0 < meter.sent < 20_000
    assert len(found.attempts) == 3 and shop.workspace.overview().tasks == ()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"on": None, "setup": "make"}, "--setup needs --on"),
        ({"setup": " "}, "is empty"),
        *(
            ({"on": on}, "needs the address of a Dask scheduler")
            for on in ("", "http://localhost:8787", "tcp://localhost:x", "tcp://:1", "tcp://[")
        ),
        ({"sandbox": SandboxOptions(no_sandbox=True)}, "a worker needs a sandbox"),
        ({"sandbox": SandboxOptions(net="host")}, "could reach the scheduler"),
        ({"sandbox": SandboxOptions(net="ask")}, "nobody is at a worker"),
        ({"sandbox": SandboxOptions(publish=["80"])}, "--publish cannot"),
        ({"sandbox": SandboxOptions(read=["."])}, "--read cannot"),
        ({"sandbox": SandboxOptions(secrets=["ONLY_MASKED=localhost"])}, "never travels"),
    ],
)
def test_what_cannot_travel_is_refused(cluster, shop, options, words):
    with pytest.raises(UsageError, match=words):
        shop.workspace.try_("t", ["true"], **{"on": cluster.address} | options)


def test_dask_is_needed_only_with_on(cluster, shop):
    """An entry of None is how Python marks a module as missing."""
    program = "import sys; sys.modules.update(dask=None, distributed=None)\n"
    program += "from cowtask.runner.cli import main; main()"
    command = [sys.executable, "-c", program, "try", "t", "-n", "1"]
    options = {"cwd": shop.root, "capture_output": True, "text": True}
    remote = subprocess.run([*command, "--on", cluster.address, "--", "true"], **options)
    assert remote.returncode == 2 and "cowtask[cluster]" in remote.stderr
    assert subprocess.run([*command, "--", "true"], **options).returncode == 0
