"""Time cowtask, installed from its wheel, beside its peers. Prints medians and ratios."""

import argparse
import json
import os
import shutil
import statistics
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
GIT_COMMIT = "git {0} add -A; git {0} commit -qm edits"
GIT_SETTINGS = "[user]\nname = Benchmark\nemail = benchmark@example.com\n[gc]\nauto = 0\n"
# It prints the nanoseconds of a search that finds nothing, and of the same search again.
SEARCH = """for each in 1 2; do
    began=$(date +%s%N)
    grep -rq --exclude-dir=.git no_such_name . || [ $? = 1 ]
    echo $(($(date +%s%N) - began))
done"""
# Half of the tree lies under drivers/, so its folders are shared out too.
COPY = "ls -d drivers/* * | grep -vx drivers | xargs -P$(nproc) -n4 cp -a --parents -t {}"
STANDARD = "import _sqlite3, hashlib, json, pathlib, re, socket, subprocess, typing"
# It prints the seconds of each run but the first, which loads all that a run needs.
THROUGH_API = """if True:
    import sys, time
    from cowtask.runner import Workspace
    count, name, origin = sys.argv[1:]
    for number in range(int(count) + 1):
        began = time.perf_counter()
        task = Workspace().task(name.format(number), create=True)
        task.run(["true"], start_from=origin or None)
        task.status_if_any(labels=False)
        print(time.perf_counter() - began if number else "")
"""
BUILD = "make -s O=.build tinyconfig >/dev/null; make -s -j$(nproc) O=.build mm/; rm -r .build"


def disk_use(folder):
    """What is used for this folder alone: a hard link shares its blocks."""
    find = ["find", folder, "(", "-type", "d", "-o", "-links", "1", ")", "-printf", "%b\n"]
    return 512 * sum(map(int, subprocess.run(find, capture_output=True).stdout.split()))


def through_api(bench, tree, name, origin=""):
    """What `task run` would take if starting Python and loading modules cost nothing."""
    command = [bench.python, "-c", THROUGH_API, str(bench.runs), name, origin]
    return statistics.median(map(float, bench.output(command, tree).split()))


def start(bench):
    tree, worktree = bench.tree("linux"), bench.folder / "worktree"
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
    row("each further task, Linux", ours, "`git worktree add`", peer, 0.04)
    each = (disk_use(bench.folder / "state") - before) / bench.runs
    row("each further task, on disk", each, "the tree", size, 0.01, "MB")
    ours = through_api(bench, tree, "api{}")
    row("a further task in a process that has all loaded", ours, "`git worktree add`", peer)

    bench.shell(tree, f"{edit(tree, 100)}; git commit -qam away; git tag -f away")
    bench.shell(tree, "git reset -q --hard HEAD~; git status; sync")

    def from_away(number):
        return [bench.cowtask(tree, "run", f"f_{number}", "--from", "away", "--", "true")]

    (ours,) = from_away("first")
    row("`run --from` a commit 100 files away, first and once", ours, "`git worktree add`", peer)
    (ours,) = bench.medians(from_away)
    row("each further one from that commit", ours, "`git worktree add`", peer, 0.1)
    ours = through_api(bench, tree, "from{}", "away")
    row("the same in a process that has all loaded", ours, "`git worktree add`", peer)


def search(bench):
    tree = bench.tree("linux")

    def both(_):
        # Each run mounts the overlay anew, so the kernel has looked up none of its paths.
        in_task = [bench.task, "run", "search", "--quiet", "--"]
        printed = (bench.output([*way, "sh", "-ec", SEARCH], tree) for way in (in_task, []))
        return [int(word) / 1e9 for text in printed for word in text.split()]

    both(0)
    first, second, _, outside = bench.medians(both, SLOW_RUNS)
    row("first `grep -r` of Linux in a run", first, "outside", outside)
    row("the second", second, "the same", outside)


def attempts(bench):
    tree = bench.tree("linux")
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

    one, made, whole = bench.medians(three, SLOW_RUNS)
    row("making 10 attempts and running one, Linux", made, "one further task", one, 3)
    row("making and running all 10", whole, "one further task", one)


def edit(tree, count, skip=0):
    """A script that changes one function in each of some files, spread over the tree.

    Another `skip` gives other files.
    """
    mark = time.time_ns() % 10**9  # Or git would have the results from an earlier run.
    if tree.name == "linux":
        paths = trees.git(tree, "grep", "-l", "^\treturn 0;$", "--", "fs/*.c", "net/*.c").split()
        change = f"0,/^\\treturn 0;/s//\\treturn 0; \\/* {mark} *\\//"
    else:
        paths = trees.git(tree, "ls-files", "*.py", "*.ts").split()
        change = f"0,/  return /s//  return {mark} + /"
    (tree.parent / "paths").write_text("\n".join(paths[skip :: len(paths) // count][:count]))
    return f"xargs sed -i '{change}' < {tree.parent}/paths"


def change_in_task(bench, tree, name, script):
    reading = ("--read", bench.folder / "paths")
    return bench.cowtask(tree, "run", name, "--quiet", *reading, "--", "sh", "-ec", script)


def review(bench):
    statuses = {}
    for name in ("small", "javascript", "linux"):
        tree = bench.tree(name)
        change_in_task(bench, tree, "review", edit(tree, 10))
        bench.shell(tree, f"{bench.task} status review; git status; sync")

        def next_run(_, tree=tree):
            bare = bench.seconds([bench.python, "-c", "pass"], tree)
            return bench.cowtask(tree, "run", "review", "--", "true"), bare

        ours, bare = bench.medians(next_run)
        row(f"next run of a task with changes, {name}", ours, "bare Python", bare, 9)
        statuses[name] = tree

    def standard_library(_):
        return [bench.seconds([bench.python, "-c", code], tree) for code in (STANDARD, "pass")]

    floor, bare = bench.medians(standard_library)
    row("only importing the standard modules that a run needs", floor, "bare Python", bare)
    ours = through_api(bench, tree, "review")
    row("a run in a process that has all loaded, Linux", ours, "bare Python", bare)

    def status(_):
        times = [bench.cowtask(statuses[name], "status", "review") for name in ("linux", "small")]
        return *times, bench.seconds(["git", "status"], tree)

    ours, small, peer = bench.medians(status)
    row("`task status`, 10 files, Linux", ours, "`git status`", peer, 0.5)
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
    row("`task commit` of those", committed, "`git add -A; git commit`", peer, 0.4)
    row("`task undo` of those", undone, "`git add -A; git commit`", peer, 1.5)


def rebase(bench):
    """The task and a worktree each make five commits, while the branch gains one."""
    tree, worktree = bench.tree("linux"), bench.folder / "worktree"
    branch = trees.git(tree, "branch", "--show-current").strip()
    remove = f"rm -rf {worktree}; git worktree prune"
    bench.shell(tree, f"{remove}; git worktree add -qB side {worktree}; sync")

    def five(skip):
        change = edit(tree, 10, skip).split(" < ")[0]
        two = f"sed -n $n,$((n + 1))p {bench.folder}/paths"
        return f"for n in 1 3 5 7 9; do {two} | {change}; git commit -qam $n; done"

    def move_on():
        bench.shell(tree, f"{edit(tree, 1, 1)}; git commit -qam yours; git status; sync")

    def both(number):
        change_in_task(bench, tree, f"rebase{number}", five(2))
        move_on()
        ours = bench.cowtask(tree, "commit", f"rebase{number}", "--rebase")
        if trees.git(tree, "log", "-6", "--format=%s").split() != [*"97531", "yours"]:
            sys.exit("the commits did not land on the branch")
        bench.shell(worktree, f"git reset -q --hard {branch}; {five(3)}; git status")
        move_on()
        peer = f"git -C {worktree} rebase -q {branch}; git merge -q --ff-only side"
        return ours, bench.shell(tree, peer)

    ours, peer = bench.medians(both, SLOW_RUNS)
    row("`commit --rebase` of 5 commits, Linux", ours, "`git rebase`, fast-forward", peer, 1.5)
    bench.shell(tree, remove)


def many_files(bench):
    def review_and_commit(tree, count, name, *flags):
        """The run is quiet, and so reads none of its changes."""
        change_in_task(bench, tree, name, edit(tree, count))
        os.sync()
        reviewed = bench.cowtask(tree, "status", name, *flags)
        committed = bench.cowtask(tree, "commit", name)
        peer = bench.shell(tree, GIT_COMMIT.format("-c core.fsync=all"))
        return reviewed + committed, committed, peer

    def all_ways(number):
        times = review_and_commit(small, count, f"many{number}")
        labelled = review_and_commit(small, count, f"labelled{number}", "--all")[0]
        change_in_task(bench, small, f"unread{number}", edit(small, count))
        os.sync()
        alone = bench.cowtask(small, "commit", f"unread{number}")
        bench.shell(small, GIT_COMMIT.format(""))
        return *times, labelled, alone

    small, large, count = bench.tree("small"), bench.tree("large"), bench.scaled(1_000)
    ours, committed, peer, labelled, alone = bench.medians(all_ways, SLOW_RUNS)
    row("`task status` and `task commit`, 1,000 files", ours, "git, `core.fsync=all`", peer, 3)
    row("of that, committing", committed, "the same", peer)
    row("committing them with no status before", alone, "the same", peer, 3)
    row("with `status --all`, which labels every file", labelled, "the same", peer, 3)
    tenfold = review_and_commit(large, 10 * count, "many", "--all")[0]
    row("the same with 10,000 files, once", tenfold, "1,000 files", labelled, 11)


def steps(bench):
    """Each step changes one function of one module."""
    grow = """if True:
        import sys
        from cowtask.runner import Workspace
        task = Workspace().task(sys.argv[1], create=True)
        task.run(["true"])
        for number in range(int(sys.argv[2])):
            path = f"package_{number % 100 // 25}/module_{number % 100}.py"
            new = b"return %s + [" % sys.argv[1][-1].encode()
            with task.open(path) as file:
                task.write(path, file.read().replace(b"return [", new, 1))
    """
    tree = bench.tree("small")

    def twice(number):
        bench.seconds([bench.python, "-c", grow, f"steps{number}", str(bench.scaled(300))], tree)
        return [bench.cowtask(tree, "steps", f"steps{number}") for _ in range(2)]

    first, again = bench.medians(twice, SLOW_RUNS)
    row("first `task steps`, 300 steps", first, "the limit", 3, 1)
    row("the same with nothing new", again, "the limit", 1, 1)


def large_file(bench):
    """The task and the user each change one function of a Python file of 1 MB."""
    tree = bench.folder / "large-file"
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    (tree / "large.py").write_text(trees.module(0, bench.scaled(10_000)))
    trees.put_in_git(tree)
    commands = ("status", "diff", "commit", "undo")

    def change(function):
        return f"sed -i 's/item \\* {function} + 0/& + 1/' large.py"

    def each_twice(number):
        name, times = f"large{number}", []
        bench.cowtask(tree, "run", name, "--quiet", "--", "sh", "-ec", change(10 + number))
        bench.shell(tree, change(100 + number))
        for command in commands:
            if command == "undo":
                bench.shell(tree, change(200 + number))  # So that the undo has to merge too.
            # A dry run meets all that is new, and leaves the command itself nothing new.
            trial = ("--dry-run",) * (command in ("commit", "undo"))
            times += [bench.cowtask(tree, command, name, *flags) for flags in (trial, ())]
        bench.cowtask(tree, "rm", name, "--force")
        # This commit has no status before it, so all is new.
        bench.cowtask(tree, "run", name, "--quiet", "--", "sh", "-ec", change(300 + number))
        bench.shell(tree, change(400 + number))
        return *times, bench.cowtask(tree, "commit", name)

    *times, unread = bench.medians(each_twice, SLOW_RUNS)
    times[4] = unread
    for command, first, again in zip(commands, times[::2], times[1::2], strict=True):
        row(f"first `task {command}`, 1 MB file that both changed", first, "the limit", 3, 1)
        row("the same with nothing new", again, "the limit", 1, 1)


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
    small, copies = bench.tree("small"), {}
    for count in map(bench.scaled, (100, 1_000)):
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
    if bench.trial:
        return  # Its stand-in for Linux cannot be built.
    tree = bench.tree("linux")
    bench.cowtask(tree, "run", "build", "--", "true")

    ours = bench.cowtask(tree, "run", "build", "--", "sh", "-ec", BUILD)
    outside = bench.shell(tree, BUILD)
    row("building the kernel's `mm/` in a task, once", ours, "outside", outside, 1.15)


def many(bench):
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
    small, copies, tasks, idle = bench.tree("small"), [], bench.scaled(100), bench.scaled(20)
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


_ON_LINUX = (start, search, attempts, review, rebase, build)
PARTS = {
    part.__name__: part for part in (*_ON_LINUX, many_files, steps, large_file, long_history, many)
}


def install(folder):
    """Building writes beside the sources, so it gets a copy: the checkout may be read-only."""
    uv, source = [sys.executable, "-m", "uv", "--quiet"], folder / "source"
    shutil.rmtree(source, ignore_errors=True)
    for name in ("lazy", "runner", "sandbox", "semantic"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([*uv, "build", "--wheel", "--clear", "-o", folder / "wheel", source], check=True)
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
        "--folder", type=Path, default=ROOT / "build/bench", help="needs about 8 GB"
    )
    parser.add_argument(
        "--trial",
        action="store_true",
        help="only see that it works: one run at small sizes, whose figures mean nothing",
    )
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    folder = given.folder.resolve() / ("trial" if given.trial else "")
    (folder / "home").mkdir(parents=True, exist_ok=True)
    (folder / "home/.gitconfig").write_text(GIT_SETTINGS)
    install(folder)
    bench = Bench(folder, given.runs, given.trial)
    if not given.parts or "review" in given.parts:
        bench.tree("javascript")  # npm needs the user's own settings.
    os.environ.update(COWTASK_HOME=str(folder / "state"), HOME=str(folder / "home"))
    os.environ["PATH"] = os.defpath
    bench.fresh_state()
    header()
    for name in given.parts or PARTS:
        began = time.monotonic()
        PARTS[name](bench)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    row(f"peak memory ({bench.peak[1]})", bench.peak[0], "the limit", 300e6, 1, "MB")


if __name__ == "__main__":
    main()
