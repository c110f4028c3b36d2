"""Time cowtask, installed from its wheel, beside its peers. Prints medians and ratios."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import processes
import trees
from timing import Bench, header, row

ROOT = Path(__file__).resolve().parents[1]
SLOW_RUNS = 3
IDLE_SECONDS = 15
GIT_COMMIT = f"git {{0}} add -A; git {{0}} {' '.join(trees.AUTHOR)} -c gc.auto=0 commit -qm edits"
# Half of the tree lies under drivers/, so its folders are shared out too.
COPY = "ls -d drivers/*/ * | grep -vx drivers | xargs -P$(nproc) -n4 cp -a --parents -t {}"
BUILD = "make -s O=.build tinyconfig >/dev/null; make -s -j$(nproc) O=.build mm/; rm -r .build"


def disk_use(folder):
    """What is used for this folder alone: a hard link shares its blocks."""
    find = ["find", folder, "(", "-type", "d", "-o", "-links", "1", ")", "-printf", "%b\n"]
    return 512 * sum(map(int, subprocess.run(find, capture_output=True).stdout.split()))


def start(bench):
    tree, worktree = trees.get(bench.folder, "linux"), bench.folder / "worktree"
    remove = f"rm -rf {worktree}; git worktree prune; sync"
    read = "find . -name .git -prune -o -type f -exec cat {} + >/dev/null"
    bench.shell(tree, remove)

    def first(_):
        # Each follows the removal of another's files, and reads its source from the page cache.
        bench.fresh_state()
        bench.shell(tree, "cat .git/objects/pack/* >/dev/null")
        peer = bench.shell(tree, f"git worktree add -q --detach {worktree}")
        bench.shell(tree, f"sync; {remove}; {read}")
        copied = bench.shell(tree, f"mkdir -p {worktree}/drivers; {COPY.format(worktree)}")
        bench.shell(tree, f"sync; {remove}; {read}")
        return bench.cowtask(tree, "run", "first", "--", "true"), peer, copied

    ours, peer, copied = bench.medians(first, SLOW_RUNS)
    row("first `task run -- true`, Linux", ours, "`git worktree add`", peer, 0.35)
    row("the same", ours, "`cp -a` on all cores", copied)
    size, before = disk_use(tree) - disk_use(tree / ".git"), disk_use(bench.folder / "state")
    bench.shell(tree, "sync; git status")
    (ours,) = bench.medians(lambda number: [bench.cowtask(tree, "run", f"t{number}", "--", "true")])
    row("each further task, Linux", ours, "`git worktree add`", peer, 0.05)
    each = (disk_use(bench.folder / "state") - before) / bench.runs
    row("each further task, on disk", each, "the tree", size, 0.01, "MB")


def attempts(bench):
    tree = trees.get(bench.folder, "linux")
    bench.cowtask(tree, "run", "first", "--", "true")
    bench.shell(tree, "sync; git status")

    def three(number):
        one = bench.cowtask(tree, "run", f"one{number}", "--", "true")
        # The first passes at once, so the other nine are made and never run.
        quick = ("--jobs", "1", "--first")
        made = bench.cowtask(tree, "try", f"made{number}", "-n", "10", *quick, "--", "true")
        whole = bench.cowtask(tree, "try", f"whole{number}", "-n", "10", "--", "true")
        bench.cowtask(tree, "rm", f"one{number}", f"made{number}", f"whole{number}")
        os.sync()
        return one, made, whole

    one, made, whole = bench.medians(three)
    row("making 10 attempts and running one, Linux", made, "one further task", one, 3)
    row("making and running all 10", whole, "one further task", one)


def edit(tree, count):
    """A script that changes one function in each of some files, spread over the tree."""
    mark = time.time_ns() % 10**9  # Or git would have the results from an earlier run.
    if tree.name == "linux":
        paths = trees.git(tree, "grep", "-l", "^\treturn 0;$", "--", "fs/*.c", "net/*.c").split()
        change = f"0,/^\\treturn 0;/s//\\treturn 0; \\/* {mark} *\\//"
    else:
        paths = trees.git(tree, "ls-files", "*.py", "*.ts").split()
        change = f"0,/  return /s//  return {mark} + /"
    (tree.parent / "paths").write_text("\n".join(paths[:: len(paths) // count][:count]))
    return f"xargs sed -i '{change}' < {tree.parent}/paths"


def change_in_task(bench, tree, name, script):
    reading = ("--read", bench.folder / "paths")
    return bench.cowtask(tree, "run", name, "--quiet", *reading, "--", "sh", "-ec", script)


def review(bench):
    statuses = {}
    for name in ("small", "javascript", "linux"):
        tree = trees.get(bench.folder, name)
        change_in_task(bench, tree, "review", edit(tree, 10))
        bench.shell(tree, f"{bench.task} status review; git status; sync")

        def next_run(_, tree=tree):
            bare = bench.seconds([bench.python, "-c", "pass"], tree)
            return bench.cowtask(tree, "run", "review", "--", "true"), bare

        ours, bare = bench.medians(next_run)
        row(f"next run of a task with changes, {name}", ours, "bare Python", bare, 15)
        statuses[name] = tree

    def status(_):
        times = [bench.cowtask(statuses[name], "status", "review") for name in ("linux", "small")]
        return *times, bench.seconds(["git", "status"], tree)

    ours, small, peer = bench.medians(status)
    row("`task status`, 10 files, Linux", ours, "`git status`", peer, 1)
    row("the same", ours, "on 1,000 files", small, 1.2)

    def commit(_):
        script = edit(tree, 10)
        bench.cowtask(tree, "rollback", "review")
        change_in_task(bench, tree, "review", script)
        bench.shell(tree, f"{bench.task} status review; sync")
        times = [bench.cowtask(tree, command, "review") for command in ("commit", "undo")]
        bench.shell(tree, f"{script}; sync")
        return *times, bench.shell(tree, GIT_COMMIT.format(""))

    committed, undone, peer = bench.medians(commit)
    row("`task commit` of those", committed, "`git add -A; git commit`", peer, 1.5)
    row("`task undo` of those", undone, "`git add -A; git commit`", peer, 1.5)


def many_files(bench):
    def label_and_commit(tree, count, number):
        script = edit(tree, count)
        change_in_task(bench, tree, f"many{number}", script)
        os.sync()
        labelled, committed = (
            bench.cowtask(tree, c, f"many{number}") for c in ("status", "commit")
        )
        peer = bench.shell(tree, GIT_COMMIT.format("-c core.fsync=all"))
        return labelled + committed, committed, peer

    def both(number):
        return *label_and_commit(small, 1_000, number), label_and_commit(large, 10_000, number)[0]

    small, large = (trees.get(bench.folder, name) for name in ("small", "large"))
    ours, committed, peer, tenfold = bench.medians(both, SLOW_RUNS)
    row("labelling and committing 1,000 files", ours, "git, `core.fsync=all`", peer, 3)
    row("of that, committing", committed, "the same", peer)
    row("labelling and committing 10,000 files", tenfold, "1,000 files", ours, 11)


def long_history(bench):
    """Two copies of a project get 100 and 1,000 steps and checkpoints, through the API."""
    grow = """if True:
        import sys
        from cowtask.runner import Workspace
        task = Workspace().task("long", create=True)
        for number in range(int(sys.argv[1])):
            task.write(f"log/{number % 10}.txt", b"%d\\n" % number)
            task.commit()
    """
    small, copies = trees.get(bench.folder, "small"), {}
    for count in (100, 1_000):
        tree = copies[count] = bench.folder / f"history-{count}"
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(small, tree)
        bench.seconds([bench.python, "-c", grow, str(count)], tree)
        change_in_task(bench, tree, "long", edit(tree, 10))
        bench.cowtask(tree, "status", "long")
    short, long = bench.medians(
        lambda _: [bench.cowtask(tree, "status", "long") for tree in copies.values()]
    )
    row("status after 1,000 steps and checkpoints", long, "after 100", short, 1.5)


def build(bench):
    tree = trees.get(bench.folder, "linux")
    bench.cowtask(tree, "run", "build", "--", "true")

    def both(_):
        return bench.cowtask(tree, "run", "build", "--", "sh", "-ec", BUILD), bench.shell(
            tree, BUILD
        )

    ours, outside = bench.medians(both, SLOW_RUNS)
    row("building the kernel's `mm/` in a task", ours, "outside", outside, 1.15)


def many(bench, tasks=100, idle=20):
    """Two copies of a project get one task and many, each of which changes three files."""
    make = """if True:
        import sys
        from cowtask.runner import Workspace
        for number in range(int(sys.argv[1])):
            modules = (number, number + 300, number + 600)
            paths = [f"package_{each // 25}/module_{each}.py" for each in modules]
            task = Workspace().task(f"t{number}", create=True)
            assert task.run(["sed", "-i", "s/VERSION = 1/VERSION = 2/", *paths]).exit_code == 0
    """
    small, copies = trees.get(bench.folder, "small"), []
    for count in (1, tasks):
        tree = bench.folder / f"tasks-{count}"
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(small, tree)
        bench.seconds([bench.python, "-c", make, str(count)], tree)
        copies.append(tree)

    def listing(_):
        return [bench.cowtask(each, "list") for each in copies]

    one, ours = listing(0)
    row(f"first `task list` after {tasks} tasks have all changed", ours, "1 task", one)
    one, ours = bench.medians(listing)
    row(f"`task list`, {tasks} tasks", ours, "1 task", one, 2)

    processes.adopt_orphans()
    before, started = set(processes.descendants()), []
    try:
        for name in (f"t{number}" for number in range(idle)):
            bench.cowtask(tree, "run", name, "--detach", "--", "sleep", "600")
            started.append(name)
        time.sleep(5)  # A run begins to watch its copy after two seconds, and then takes a step.
        pids = set(processes.descendants()) - before
        used = processes.processor_seconds(pids)
        time.sleep(IDLE_SECONDS)
        used = processes.processor_seconds(pids) - used
        shared_out, resident = processes.memory(pids)
        listed = json.loads(subprocess.check_output([bench.task, "list", "--json"], cwd=tree))
        if sum(task["running"] for task in listed["tasks"]) != idle or len(pids) < 2 * idle:
            sys.exit("the background tasks are not all running beneath the benchmark")
        each = f"each of {idle} idle background tasks"
        row(f"memory of {each} (PSS)", shared_out / idle, "the limit", 60e6, 1, "MB")
        row(
            "the same, with shared pages counted in full",
            resident / idle,
            "the limit",
            60e6,
            None,
            "MB",
        )
        row(f"processor time of all {idle}", used, "the time that passed", IDLE_SECONDS, 0.01)
        one, ours = bench.medians(listing)
        row(f"`task list`, {tasks} tasks of which {idle} run", ours, "1 task", one, 2)
    finally:
        for name in started:
            subprocess.run([bench.task, "stop", name], cwd=tree, capture_output=True, check=False)


PARTS = {
    part.__name__: part for part in (start, attempts, review, many_files, long_history, many, build)
}


def install(folder):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    shutil.rmtree(ROOT / "build/lib", ignore_errors=True)
    subprocess.run([*uv, "build", "--wheel", "--clear", "-o", folder / "wheel", ROOT], check=True)
    if not (folder / "venv").exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, folder / "venv"], check=True)
    (wheel,) = (folder / "wheel").glob("*.whl")
    options = ["--python", folder / "venv", "--compile-bytecode", "--reinstall-package", "cowtask"]
    subprocess.run([*uv, "pip", "install", *options, wheel], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=9, help="of each quick command")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build/bench", help="needs several GB"
    )
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    folder = given.folder.resolve()
    (folder / "home").mkdir(parents=True, exist_ok=True)
    install(folder)
    for name in ["small"] if given.parts == ["many"] else trees.MAKERS:
        trees.get(folder, name)
    os.environ.update(COWTASK_HOME=str(folder / "state"), HOME=str(folder / "home"))
    os.environ["PATH"] = os.defpath
    bench = Bench(folder, given.runs)
    bench.fresh_state()
    header()
    for name in given.parts or PARTS:
        PARTS[name](bench)
    row(f"peak memory ({bench.peak[1]})", bench.peak[0], "the limit", 300e6, 1, "MB")


if __name__ == "__main__":
    main()
