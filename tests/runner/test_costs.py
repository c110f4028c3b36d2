"""What a command may cost, in counts that do not depend on the machine."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from importlib.util import cache_from_source

import pytest

from cowtask.runner import ConflictError, DamageError
from cowtask.runner.cli.changes import listing, paths_listed
from cowtask.runner.state import store
from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper
from cowtask.sandbox.tree import TICK_NS
from cowtask.semantic.workers import Worker

SIZE = 2 << 20
OLD, NEW = b"o" * SIZE, b"n" * SIZE
WRITE_NEW = f"head -c {SIZE} /dev/zero | tr '\\0' n >"


@pytest.fixture
def hashed(monkeypatch):
    """How often each large content was hashed. These are too large to be labelled."""
    counts, real = Counter(), store.measure

    def measure(fd):
        digest, size = real(fd)
        counts[digest] += size >= SIZE
        return digest, size

    monkeypatch.setattr(store, "READ_LIMIT", SIZE - 1)
    for module in ("state.store", "apply.targets"):
        monkeypatch.setattr(f"cowtask.runner.{module}.measure", measure)
    return counts


@pytest.mark.parametrize("path", ["old.bin", "new.bin"])
def test_a_large_file_is_hashed_twice_in_a_run_and_a_commit(project, hashed, path):
    project.write({"old.bin": OLD}).sh(WRITE_NEW + path)
    project.task().status()
    project.task().commit()
    assert (project.root / path).read_bytes() == NEW
    versions = [NEW, OLD] if path == "old.bin" else [NEW]
    assert +hashed == {hashlib.sha256(data).hexdigest(): 2 for data in versions}


def test_labels_hash_a_large_file_no_third_time(project, monkeypatch):
    counts, real = Counter(), hashlib.sha256

    def sha256(data=b""):
        counts[len(data)] += 1
        return real(data)

    project.write({"old.bin": OLD}).sh(WRITE_NEW + "old.bin")
    monkeypatch.setattr(hashlib, "sha256", sha256)
    assert project.task().status().changes[0].added == 1
    assert counts and not counts[SIZE]


def test_a_large_blob_that_was_damaged_is_not_shown(project):
    project.sh(WRITE_NEW + "new.bin")
    project.task().status()
    time.sleep(TICK_NS / 1e9)
    (project.state / "blobs" / hashlib.sha256(NEW).hexdigest()).write_bytes(OLD)
    with pytest.raises(DamageError):
        list(project.task().diff(step=1))


def test_a_large_file_that_differs_in_its_last_byte_is_not_recognised(project):
    project.write({"old.bin": OLD}).sh(WRITE_NEW + "old.bin")
    project.write({"old.bin": OLD[:-1] + b"x"})
    with pytest.raises(ConflictError):
        project.task().commit()
    assert (project.root / "old.bin").read_bytes() == OLD[:-1] + b"x"


def test_an_edit_of_a_large_file_during_the_commit_is_kept(project, monkeypatch):
    project.write({"old.bin": OLD}).sh(WRITE_NEW + "old.bin")
    exchange, edits = disk.exchange, [OLD[:-1] + b"x"]

    def edit_first(spare, target):
        if edits:
            project.write({"old.bin": edits.pop()})
        exchange(spare, target)

    monkeypatch.setattr(disk, "exchange", edit_first)
    with pytest.raises(ConflictError, match="just while"):
        project.task().commit()
    assert (project.root / "old.bin").read_bytes() == OLD[:-1] + b"x"


def test_a_damaged_large_blob_is_saved_again_by_the_commit(project):
    project.sh(WRITE_NEW + "new.bin")
    (project.state / "blobs" / hashlib.sha256(NEW).hexdigest()).write_bytes(OLD)
    project.task().commit()
    assert (project.root / "new.bin").read_bytes() == NEW


MODULES = {f"m{n}.py": f"def f{n}():\n    return 1\n\n\ndef g():\n    pass\n" for n in range(25)}
TOP = "import os\n\n\ndef f():\n" + "    print(os)\n" * 9
QUOTED = 'x = """\npass\n\ndef f():\n' + "    print(x)\n" * 9 + '"""\n'
EDIT_ALL = "sed -i 's/return 1/return 2/' m*.py; "


@pytest.fixture
def jobs(monkeypatch):
    """How often each job was given to a parser."""
    counts, start = Counter(), Worker.start

    def counting(job, language, *arguments):
        counts[job] += 1
        return start(job, language, *arguments)

    monkeypatch.setattr(Worker, "start", counting)
    return counts


def test_a_commit_that_shows_no_labels_makes_none(project, jobs):
    project.write(MODULES).sh(EDIT_ALL + "echo 'x = 1' > new.py")
    result = project.task().commit(labels=False)
    assert jobs == {"screen": len(MODULES)}
    assert len(result.applied) == len(MODULES) + 1
    assert "return 2" in project.read("m7.py")


@pytest.mark.parametrize(
    ("before", "script", "held"),
    [
        ({}, "sed -i '/pass/d' m3.py", ["m3.py"]),
        ({"a.py": TOP}, "sed -i 's/^import os/import (os/' a.py", ["a.py"]),
        ({"a.py": TOP}, "sed -i 's/^import os/if os:/' a.py", ["a.py"]),
        ({"a.py": TOP}, "sed -i 's/^import os/import sys/' a.py", []),
        ({"a.py": QUOTED}, "sed -i 1d a.py", ["a.py"]),
        ({"a.c": "int a;\n"}, "echo 'int b(' >> a.c", ["a.c"]),
        ({"a.py": "def test_a():\n    pass\n"}, "echo 'x = 1' > a.py", ["a.py"]),
        ({"a.js": "it('adds', () => {});\n"}, "echo 'f();' > a.js", ["a.js"]),
        ({"a.py": "def test_a():\n    pass\n"}, "cat a.py >> m1.py; echo 'x = 1' > a.py", []),
        ({}, "printf 'x = 1 # \\342\\200\\256\\n' | tee -a m2.py > new.py", ["m2.py", "new.py"]),
    ],
    ids=[
        *("python", "top broken", "top left open", "top whole", "definition in a string", "c"),
        *("test by name", "test by kind", "moved test", "contents"),
    ],
)
def test_without_labels_policy_holds_what_status_says(project, before, script, held):
    project.write(MODULES | before).sh(EDIT_ALL + script)
    result = project.task().commit(labels=False, dry_run=True)
    asked = [change for change in project.task().status().changes if change.verdict != "pass"]
    assert [change.path for change in result.held] == held
    assert [(c.reasons, c.symbols) for c in result.held] == [(c.reasons, c.symbols) for c in asked]


def test_a_rule_about_symbols_gets_its_labels(project):
    project.configure('[[rules]]\nverdict = "deny"\npath = "*.py::f3"\n')
    project.write(MODULES).sh(EDIT_ALL)
    assert [change.path for change in project.task().commit(labels=False).held] == ["m3.py"]


def test_without_labels_a_break_is_still_found(project):
    project.write(MODULES).sh(EDIT_ALL + "sed -i 's/def f3(/def f3(x/' m3.py")
    project.write({"mine.py": "from m3 import f3\n\nf3()\n"})
    assert [each.path for each in project.task().commit(labels=False).breaks] == ["mine.py"]


MANY = {f"p{n // 25}/m{n}.py": MODULES[f"m{n % 25}.py"].replace("pass", f"{n}") for n in range(50)}
EDIT_MANY = "sed -i 's/return 1/return 2/' p?/*.py; echo 'x = 1' > p0/new.py; "
TAX = "def tax(amount):\n    return amount * 19 // 100\n"


def test_a_folded_status_and_its_commit_label_only_what_is_listed(project, jobs):
    project.write(MANY | {"a.py": TAX}).sh(EDIT_MANY + "sed -i s/19/7/ a.py")
    status = project.task().status(labels=paths_listed)
    assert [each.path for each in status.changes if each.symbols] == ["a.py"]
    assert sum(each.added for each in status.changes) == len(MANY) + 2
    project.task().commit(labels=False)
    assert jobs == {"screen": len(MANY) + 1, "label": 1}


@pytest.mark.parametrize(
    "script",
    [
        "sed -i s/19/7/ a.py",
        "cat a.py >> p1/m30.py; echo 'x = 1' > a.py",
        "cat a.py >> p1/m30.py; rm a.py",
        "echo 'def (' >> p0/m3.py",
        "mv p1 moved",
    ],
)
def test_a_folded_status_lists_what_one_with_all_labels_does(project, script):
    project.write(MANY | {"a.py": TAX}).sh(EDIT_MANY + script)
    sparing, whole = (
        [*listing(found.changes, found.moved_folders, everything=False)]
        for found in (project.task().status(labels=choice) for choice in (paths_listed, True))
    )
    assert sparing == whole


@pytest.mark.parametrize(
    ("ours", "theirs", "broken"),
    [
        ("sed -i 's/def tax/def vat/' a.py", "echo 'from a import tax; tax(1)' > b.py", ["b.py"]),
        ("echo 'from a import tax; tax(1)' > b.py", "sed -i 's/def tax/def vat/' a.py", ["b.py"]),
        ("", "sed -i s/19/7/ a.py", []),
    ],
    ids=["changer", "caller", "neither"],
)
def test_a_large_task_is_read_for_breaks_only_if_another_may_meet_it(
    project, jobs, ours, theirs, broken
):
    project.write(MANY | {"a.py": TAX}).sh(EDIT_MANY + ours, "large")
    project.sh(theirs, "small")
    assert [each.path for each in project.task("large").status(labels=False).breaks] == broken
    assert (jobs["label_with_references"] > len(MANY)) == bool(broken)


def test_a_large_task_sees_a_call_from_a_module_far_away(project):
    cart, main = "core/src/com/core/Cart.java", "app/src/com/app/Main.java"
    project.write(
        MANY
        | {
            cart: "package com.core;\npublic class Cart { public static void total() {} }\n",
            main: "package com.app;\nimport com.core.Cart;\nclass Main { void f() { } }\n",
        }
    )
    project.sh(f"{EDIT_MANY} sed -i s/total/amount/ {cart}", "large")
    project.sh(f"sed -i 's/{{ }}/{{ Cart.total(); }}/' {main}", "small")
    assert [each.path for each in project.task("large").status(labels=False).breaks] == [main]


def test_a_status_with_nothing_new_loads_nothing_slow(project):
    project.write(MODULES).init_git().sh(EDIT_ALL)
    command = [sys.executable, "-X", "importtime", "-m", "cowtask.runner.cli", "status"]
    project.task().status()
    report = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}
    assert "cowtask.runner.review.status" in loaded
    assert not loaded & {"anyio", "dulwich", "rich", "socket", "cowtask.sandbox.confine.host"}


def test_a_run_compiles_the_helper_that_an_installer_left_as_source(project, tmp_path, monkeypatch):
    folder = shutil.copytree(helper.FOLDER, tmp_path / "inside", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(helper, "FOLDER", str(folder))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    project.sh("true")
    assert all(os.path.exists(cache_from_source(file)) for file in folder.glob("*.py"))


# However loaded the machine is, the command must count as brief, or the event loop would load.
LIST_MODULES = """if True:
    import sys
    from cowtask.runner.cli import app
    if sys.argv[1] == "run":
        from cowtask.sandbox.supervise import job
        job._MOMENT = 60
    code = app._run()
    print(*sys.modules)
    sys.exit(code)
"""
NEVER_NEEDED = {
    *(
        "click",
        "dataclasses",
        "inspect",
        "asyncio",
        "bz2",
        "logging",
        "shutil",
        "ssl",
        "tempfile",
        "pygit2",
        "tree_sitter",
    ),
    *("cowtask.runner.tasks.questions", "cowtask.runner.tasks.space"),
    *("cowtask.runner.review.measures", "cowtask.runner.git.formats.index"),
    *("cowtask.sandbox.shadow.freeze", "cowtask.sandbox.shadow.index"),
}


@pytest.mark.parametrize(
    ("words", "most", "unneeded"),
    [
        (["run", "--", "true"], 198, {"cowtask.sandbox.network.proxy"}),
        (["status"], 128, {"cowtask.sandbox.spec", "subprocess"}),
    ],
    ids=["run", "status"],
)
def test_a_short_command_loads_few_modules(project, words, most, unneeded):
    project.write(MODULES).init_git().sh(EDIT_ALL)
    command = [sys.executable, "-c", LIST_MODULES, *words]
    for _ in range(2):  # The first works out what the second remembers.
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "cowtask.runner.review.status" in loaded
    assert not loaded & (NEVER_NEEDED | unneeded)
    assert sum(name.startswith("cowtask.") for name in loaded) <= most
