"""Timing whole commands, and the table of results."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import trees


class Bench:
    def __init__(self, folder, runs, trial=False):
        self.folder, self.runs, self.trial = folder, 1 if trial else runs, trial
        self.python, self.task = folder / "venv/bin/python", folder / "venv/bin/task"
        self.peak = 0, ""

    def tree(self, name):
        return trees.get(self.folder, name, trees.STAND_INS if self.trial else trees.MAKERS)

    def scaled(self, count):
        return count // 10 if self.trial else count

    def output(self, command, tree):
        return subprocess.check_output(command, cwd=tree, stdin=subprocess.DEVNULL, text=True)

    def seconds(self, command, tree):
        """Run a command, which must succeed. For `task`, note its largest process."""
        with tempfile.TemporaryFile() as log:
            started = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=tree, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            elapsed = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
        if command[0] == self.task:
            self.peak = max(self.peak, (usage.ru_maxrss * 1024, f"task {command[1]}, {tree.name}"))
        return elapsed

    def cowtask(self, tree, *arguments):
        return self.seconds([self.task, *arguments], tree)

    def shell(self, tree, script):
        return self.seconds(["sh", "-ec", script], tree)

    def medians(self, one_round, runs=None):
        """A round times each contender once, so that all of them meet the same conditions."""
        rounds = [one_round(number) for number in range(min(runs or self.runs, self.runs))]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    def fresh_state(self):
        self.shell(self.folder, "mkdir -p state; chmod -R u+rwx state; rm -rf state; sync")


def header():
    print("| Work | cowtask | Peer | Ratio | Target |\n|---|---|---|---|---|")


def row(work, ours, peer, theirs, target=None, unit="s"):
    def shown(value):
        if unit == "MB":
            return f"{value / 1e6:,.0f} MB"
        return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"

    ratio = ours / theirs
    verdict = f"{target:g}×" + ("" if ratio <= target else ", **missed**") if target else ""
    print(f"| {work} | {shown(ours)} | {peer}: {shown(theirs)} | {ratio:.3g}× | {verdict} |")
    sys.stdout.flush()
