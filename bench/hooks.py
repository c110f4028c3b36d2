"""What a hook costs, beside a bare Python start.

Usage: python bench/hooks.py WORKSPACE [--steps N] [--ignored N] [--repeats N]

A stand-in agent calls the injected hook in a real sandbox, as Claude Code does: through a shell,
with JSON on standard input. The state goes in a scratch folder and nothing is committed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

_FOLDER = "hook-bench"
_PER_FOLDER = 100


def measure(workspace, *, steps=1000, ignored=50_000, repeats=40, files=None):
    """Median milliseconds, as {"plain" or "loaded": {"python", "before", "after": …}}.

    `before` is a hook that finds nothing changed, and `after` one that records a step.
    The loaded copy has had `steps` steps, spread over `files` files (by default a new one each).
    """
    from cowtask.sandbox.tree import remove_tree

    task = Path(sys.executable).with_name("task")
    sizes = json.dumps([steps, ignored, repeats, files or steps])
    state = Path(tempfile.mkdtemp(prefix="cowtask-bench-", dir="/var/tmp"))
    options = {"cwd": workspace, "env": os.environ | {"COWTASK_HOME": str(state)}, "input": b""}
    script = str(Path(__file__).resolve())
    try:
        inside = [sys.executable, script, "--inside", sizes]
        run = [task, "run", "bench", "--quiet", "--read", script, "--", *inside]
        figures = json.loads(subprocess.check_output(run, **options))
        recorded = json.loads(subprocess.check_output([task, "steps", "--json"], **options))
    finally:
        remove_tree(state)
    # A hook that fails is quick, too.
    of_calls = sum(step["title"].startswith("Write") for step in recorded["steps"])
    if of_calls != steps + 2 * repeats:
        raise RuntimeError(f"{steps + 2 * repeats} calls were made, and {of_calls} recorded")
    return figures


def _milliseconds(command, **options):
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
    return (time.perf_counter() - started) * 1000


def _act_as_agent(steps, ignored, repeats, files):
    plugin = Path(os.environ["CLAUDE_CODE_PLUGIN_DIRS"].split(os.pathsep)[-1])
    hooks = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"]

    # What is installed beside cowtask may slow Python's start, which would flatter the hook.
    bare = tempfile.mkdtemp()
    venv.create(bare, symlinks=True)

    def hook(event, **fields):
        payload = json.dumps({"hook_event_name": event, "session_id": "bench", **fields})
        command = hooks[event][0]["hooks"][0]["command"]
        return _milliseconds(command, shell=True, input=payload.encode())

    def call(name):
        path = Path(_FOLDER, name).absolute()
        fields = {"tool_name": "Write", "tool_input": {"file_path": str(path)}}
        before = hook("PreToolUse", **fields)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {time.time_ns()}\n")
        return before, hook("PostToolUse", **fields)

    def medians():
        # In turns, so that a busy moment weighs on both.
        python = [f"{bare}/bin/python", "-c", "pass"]
        rounds = [(_milliseconds(python), *call("measured.py")) for _ in range(repeats)]
        columns = map(statistics.median, zip(*rounds, strict=True))
        return dict(zip(("python", "before", "after"), columns, strict=True))

    hook("SessionStart")
    hook("UserPromptSubmit", prompt="measure the hooks")
    plain = medians()
    Path(_FOLDER, ".gitignore").write_text("ignored/\n")
    for number in range(ignored):
        path = Path(_FOLDER, "ignored", str(number // _PER_FOLDER), f"{number}.js")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("0")
    for number in range(steps):
        call(f"{number % files // _PER_FOLDER}/{number % files}.py")
    print(json.dumps({"plain": plain, "loaded": medians()}))
    hook("Stop")


def main():
    if sys.argv[1:2] == ["--inside"]:
        return _act_as_agent(*json.loads(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    for name, default in (("steps", 1000), ("ignored", 50_000), ("repeats", 40), ("files", None)):
        parser.add_argument(f"--{name}", type=int, default=default)
    for name, figures in measure(**vars(parser.parse_args())).items():
        python = figures.pop("python")
        hooks = (f"{when} a call {ms:.1f} ms ({ms / python:.1f}×)" for when, ms in figures.items())
        print(f"{name}: Python {python:.1f} ms, hook {', '.join(hooks)}")
    return None


if __name__ == "__main__":
    main()
