"""What a remote attempt costs in time and bytes, beside a local attempt and a bare Dask task.

Usage: python bench/cluster.py [--attempts 10 100] [--workers 2] [--files 1000] [--runs 3]

It starts a scheduler and workers of one thread on loopback, each with its own state folder. Every
attempt appends a line to one file. The bytes are counted between `task` and the scheduler.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trees

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from cowtask.sandbox.tree import temporary_folder
from support.cluster import Cluster, Meter

TASK = Path(sys.executable).with_name("task")
EDITED = "package_0/module_0.py"
COMMAND = ["sh", "-c", f'echo "ATTEMPT = $COWTASK_ATTEMPT" >> {EDITED}']
BARE = """
import subprocess, sys, distributed
with distributed.Client(sys.argv[1]) as client:
    client.gather(client.map(subprocess.check_call, [["true"]] * int(sys.argv[2]), pure=False))
"""


def measured(command, tree):
    """Its seconds on the clock, and of processor time with its children."""

    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.perf_counter(), used()
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started, used() - before


def tried(tree, count, *options):
    costs = measured([TASK, "try", "t", "-n", str(count), "-q", *options, "--", *COMMAND], tree)
    compared = subprocess.check_output([TASK, "compare", "t", "--json"], cwd=tree, text=True)
    if compared.count('"state": "passed"') != count:
        sys.exit(f"not every attempt has passed:\n{compared}")
    measured([TASK, "rm", "t", "--force"], tree)
    return costs


def remote(cluster, tree, count):
    """Seconds, processor seconds on the user's side, bytes sent and bytes received."""
    with Meter(cluster.address) as meter:
        return *tried(tree, count, "--on", meter.address), meter.sent, meter.received


def bytes_of_the_base(cluster, tree):
    """With one worker, so that it is known how often the base is sent."""
    first, again = remote(cluster, tree, 1)[2], remote(cluster, tree, 1)[2]
    with open(tree / EDITED, "a") as file:
        file.write("EDITED = True\n")
    edited = remote(cluster, tree, 1)[2]
    files = sum(path.stat().st_size for path in tree.glob("*/*.py"))
    print(f"Bytes sent by a try of one attempt, with {files:,} bytes of files:")
    print(f"{first:,} at first, {again:,} again, {edited:,} after one file was edited.\n")


def row(cluster, tree, count, runs):
    jobs = str(len(cluster.workers))
    rounds = [
        (
            *remote(cluster, tree, count),
            tried(tree, count, "--jobs", jobs)[0],
            measured([sys.executable, "-P", "-c", BARE, cluster.address, str(count)], tree)[0],
        )
        for _ in range(runs)
    ]
    ours, own, sent, received, local, bare = (
        statistics.median(each) / count for each in zip(*rounds, strict=True)
    )
    times = (f"{each * 1000:,.0f} ms" for each in (ours, local, ours - local, bare, own))
    print(f"| {count} | {' | '.join(times)} | {sent:,.0f} B | {received:,.0f} B |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    with (
        temporary_folder(tempfile.gettempdir(), "bench-") as user,
        Cluster(Path(tempfile.mkdtemp(prefix="cluster-")), user) as cluster,
    ):
        tree = user / "shop"
        for folder in (tree, user / "home"):
            folder.mkdir()
        os.environ.update(HOME=str(user / "home"), COWTASK_HOME=str(user / "state"))
        trees.python_project(tree, given.files)
        trees.put_in_git(tree)
        cluster.add_worker().await_start()
        bytes_of_the_base(cluster, tree)
        for worker in [cluster.add_worker() for _ in range(given.workers - 1)]:
            worker.await_start()
        remote(cluster, tree, 2 * given.workers)  # Every worker gets the base.
        print(f"For each attempt, on {given.workers} workers that have the base:\n")
        print("| Attempts | Remote | Local | Overhead | Bare Dask task ", end="")
        print("| Processor time of `task` | Sent | Received |\n" + "|---" * 8 + "|")
        for count in given.attempts:
            row(cluster, tree, count, given.runs)


if __name__ == "__main__":
    main()
