"""The folder of `task path` with its real follower."""

import os
import random
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

from cowtask.runner.operations.editor import follower
from cowtask.runner.operations.editor.place import Place
from cowtask.sandbox.system import file_events
from support.editor_folder import (
    follower_of,
    has_ended,
    is_followed,
    kill_follower,
    opened,
    save_by_rename,
    until,
)
from support.needs import need_program
from support.project import TASK, snapshot
from support.waiting_run import running

LINES = "1\n2\n3\n4\n5\n"


def texts(folder):
    return {p: e[2].decode() for p, e in snapshot(folder).items() if e[0] == "file"}


def test_it_follows_and_takes_saves_during_a_turn_at_every_level(each_level):
    project = each_level.write({"a.txt": LINES, "src/deep/b.txt": "b\n", "gone/c.txt": "c\n"})
    with running(project, "cp a.txt seen; echo B > src/deep/b.txt; rm -r gone; mkdir n; : > n/e"):
        folder = opened(project)
        assert texts(folder) == texts(project.root)
        save_by_rename(folder / "a.txt", "mine\n")
        until(lambda: project.task().stat("a.txt").size == len("mine\n"))
    wanted = {"a.txt": "mine\n", "seen": "mine\n", "src/deep/b.txt": "B\n", "n/e": ""}
    until(lambda: texts(folder) == wanted and not (folder / "gone").exists())
    (mine,) = (step for step in project.task().timeline().steps if step.turn is None)
    assert (mine.title, [file.path for file in mine.files]) == ("edit a.txt", ["a.txt"])
    assert project.read("a.txt") == LINES
    process = follower_of(folder)
    assert project.task().close_path().kept is None
    assert not folder.parent.exists()
    until(lambda: has_ended(process))


def test_it_follows_undo_sync_rollback_and_a_new_freeze(each_shadow):
    project, task = each_shadow.write({"a.txt": "0\n"}), each_shadow.task()
    project.sh("echo 1 > a.txt")
    folder = opened(project)

    def shows(**files):
        until(lambda: texts(folder) == {f"{name}.txt": text for name, text in files.items()})

    project.sh("echo 2 > a.txt")
    shows(a="2\n")
    task.undo(step=2)
    shows(a="1\n")
    project.write({"b.txt": "b\n"})
    task.sync()
    shows(a="1\n", b="b\n")
    task.rollback()
    shows(a="0\n", b="b\n")
    task.redo()
    shows(a="1\n", b="b\n")
    task.commit()
    project.write({"b.txt": "newer\n"}).sh("echo c > c.txt")
    shows(a="1\n", b="newer\n", c="c\n")
    assert project.changes() == {"c.txt": "created"}


def test_settings_arrive_with_their_commit_and_dependencies_by_themselves(project):
    packages = {f"node_modules/p/{number}.js": "user's" for number in range(510)}
    project.write({".gitignore": "node_modules\n", **packages})
    project.sh("echo it > .envrc; echo it > node_modules/p/1.js; echo it > node_modules/new.js")
    folder = opened(project)
    until(lambda: texts(folder) == texts(project.root))
    project.task().commit(approve=True)
    until(lambda: (folder / ".envrc").read_text() == "it\n")
    assert project.task().close_path().kept is None


def test_odd_paths_of_the_copy_do_not_stop_it(project):
    odd = r""" "$(printf 'd\377')" """.strip()
    project.sh(f"mkdir {odd}; mkfifo pipe")
    folder = opened(project)
    with running(project, f"echo it > {odd}/in; echo it > a"):
        (folder / "mine").write_text("me")
        until(lambda: project.task().stat("mine"))
    until(lambda: texts(folder) == {"d\udcff/in": "it\n", "a": "it\n", "mine": "me"})


@pytest.mark.parametrize("trouble", ["no watches", "lost events"])
def test_it_follows_without_events(project, no_follower, monkeypatch, trouble):
    watch, watches = file_events.watch, []

    def failing(top, folders):
        watches.append(folders)
        if trouble == "no watches":
            raise OSError("no inotify watches are left")
        events = watch(top, folders)
        wait = events.wait

        def overflowing(seconds):
            if any(path.endswith(("mine", "its")) for path in wait(seconds)):
                raise file_events.Overflow
            return set()

        events.wait = overflowing
        return events

    monkeypatch.setattr(file_events, "watch", failing)
    monkeypatch.setattr(follower, "_IDLE_SECONDS", 0.2)
    project.sh("true")
    folder = opened(project)
    (place := Place(folder.parent, folder.name)).follower_lock.touch()
    thread = threading.Thread(target=follower._Follower(project.state, place).run, daemon=True)
    thread.start()
    try:
        until(lambda: watches)
        (folder / "mine").write_text("me")
        until(lambda: project.task().stat("mine"))
        project.task().write("its", b"it")
        until(lambda: texts(folder) == {"mine": "me", "its": "it"})
    finally:
        project.task().close_path()
        thread.join()


def test_a_real_editor_leaves_only_its_save(project):
    project.write({"a.txt": LINES}).sh("true")
    folder = opened(project)
    script = [
        "+set backup backupskip= undofile backupcopy=no directory=. backupdir=.",
        "+2d",
        "+wq",
    ]
    subprocess.run([need_program("vim"), "-Nu", "NONE", "-es", *script, "a.txt"], cwd=folder)
    assert (folder / "a.txt~").exists()
    assert project.changes() == {"a.txt": "modified"}
    assert project.in_copy("a.txt") == "1\n3\n4\n5\n"


def test_any_command_takes_what_was_saved_while_no_follower_ran_and_starts_one(project):
    project.write({"a.txt": LINES}).sh("true")
    # This returns only when nothing holds the command's streams any more.
    kill_follower(folder := Path(project.cli("path").stdout.removesuffix("\n")))
    (folder / "a.txt").write_text("mine\n")
    project.task().commit()
    assert project.read("a.txt") == "mine\n"
    assert is_followed(folder)
    kill_follower(folder)
    (folder / "a.txt").write_text("later\n")
    (listed,) = project.workspace.overview().tasks
    assert (listed.state, listed.changes, is_followed(folder)) == ("finished", 1, True)
    assert project.json("path", "--close")["kept"] is None
    assert not folder.exists()


@pytest.mark.parametrize("removed", ["task", "folder"])
def test_the_follower_ends_with_its_task_or_folder(project, removed):
    project.write({"a.txt": LINES}).sh("true")
    process = follower_of(folder := opened(project))
    if removed == "task":
        project.task().remove()
    else:
        shutil.rmtree(folder)
    until(lambda: has_ended(process))
    assert not folder.exists()
    if removed == "folder":
        assert texts(opened(project)) == {"a.txt": LINES}
        assert project.changes() == {}


def test_an_idle_follower_sleeps(project):
    project.write({"a.txt": LINES}).sh("true")
    folder = opened(project)
    (folder / "a.txt").write_text("mine\n")
    until(lambda: project.task().stat("a.txt").size == len("mine\n"))
    # It holds the count of the times that the process has woken.
    counters = Path(f"/proc/{follower_of(folder)}/status")

    def is_still():
        nonlocal seen, since
        if (now := re.findall(r"ctxt_switches:.*", counters.read_text())) != seen:
            seen, since = now, time.monotonic()
        return time.monotonic() - since > 2  # Longer than any of its own delays.

    seen, since = None, 0.0
    until(is_still)


# It checks the file again just before it replaces it, as agents do.
AGENT = """
import os, random, sys, time
rng, number = random.Random(int(sys.argv[1])), 0
print("ready", flush=True)
while not os.path.exists("stop"):
    name = f"{rng.randrange(3)}.txt"
    old = open(name).read()
    number += 1
    with open("draft.ignored", "w") as file:
        file.write(old.replace("agent:\\n", f"agent:\\nwritten {number}\\n", 1))
    if open(name).read() == old:
        os.rename("draft.ignored", name)
    time.sleep(rng.random() * 0.2)
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("RACE_SEEDS", "1"))))
def test_no_saved_line_is_lost_in_a_race_with_the_agent(project, seed):
    start = "agent:\n" + "".join(f"between {number}\n" for number in range(5)) + "user:\n"
    project.write({f"{number}.txt": start for number in range(3)})
    project.write({"agent.py": AGENT, ".gitignore": "*.ignored\n"}).sh("true")
    folder, rng, saved = opened(project), random.Random(seed), []
    command = [TASK, "run", "-q", "--", "python3", "agent.py", str(seed)]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as agent:
        try:
            assert agent.stdout.readline() == b"ready\n"
            for number in range(24):
                file, line = folder / f"{rng.randrange(3)}.txt", f"{rng.getrandbits(64):x}\n"
                way, text = rng.randrange(3), file.read_text() + line
                time.sleep(rng.random() * 0.15)
                if way == 0:
                    save_by_rename(file, text)
                elif way == 1:
                    file.write_text(text)
                else:
                    with file.open("a") as end:
                        end.write(line)
                saved.append((file.name, line))
                if number % 10 == 9:
                    kill_follower(folder)
                    opened(project)
        finally:
            project.task().write("stop", b"", force=True)
    assert project.task().close_path().kept is None
    # The agent can overwrite a save in the moment after its check. The save's step holds it then.
    steps = [step.step for step in project.task().timeline().steps if step.turn is None]
    for name, line in saved:
        if line not in project.in_copy(name):
            held = {
                tuple(line in project.in_copy(name, step=each) for each in (step - 1, step))
                for step in steps
            }
            assert (False, True) in held, f"no step of the user's added {line}"
            assert (True, False) not in held, f"a step of the user's removed {line}"
    assert any("written" in project.in_copy(f"{number}.txt") for number in range(3))
