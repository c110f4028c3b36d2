"""A stand-in agent in a real sandbox, which a test leads through its hooks one at a time."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.project import TASK


def wait_until(condition):
    """pytest's timeout ends a wait that is in vain."""
    while not (result := condition()):
        time.sleep(0.05)
    return result


def stand_in_program(name="claude"):
    path = Path(os.environ["HOME"]).parent / "bin" / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        source = Path(__file__).with_name("agents_stand_in.py").read_text()
        path.write_text(f"#!{sys.executable} -IS\n{source}")
        path.chmod(0o755)
    return str(path)


class StandIn:
    def __init__(self, process):
        self.process = process
        self.said = ""
        """What `task run` wrote to standard error, once it has ended."""
        self._numbers = itertools.count()

    def _order(self, **order):
        print(json.dumps(order), file=self.process.stdin, flush=True)
        code, output = json.loads(self.process.stdout.readline())
        assert code == 0, output
        return output

    def sh(self, script):
        return self._order(sh=script)

    def hook(self, event, **fields):
        return self._order(hook_event_name=event, **fields)

    def prompt(self, text, **fields):
        """Returns what the model is told besides."""
        answer = self.hook("UserPromptSubmit", prompt=text, **fields)
        return answer and json.loads(answer)["hookSpecificOutput"]["additionalContext"]

    def begin(self, tool, **given):
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"c{next(self._numbers)}"}
        self.hook("PreToolUse", **call)
        return call

    def end(self, call):
        self.hook("PostToolUse", **call)

    def bash(self, script):
        call = self.begin("Bash", command=script)
        self.sh(script)
        self.end(call)

    def edit(self, path, script):
        call = self.begin("Edit", file_path=path)
        self.sh(script)
        self.end(call)

    def stop(self, reply="Done.", **fields):
        self.hook("Stop", last_assistant_message=reply, **fields)

    def turn(self, prompt, *scripts):
        told = self.prompt(prompt)
        for script in scripts:
            self.bash(script)
        self.stop()
        return told


@contextmanager
def stand_in(project, *options, command=None, greets=True):
    """Start it with the real `task run`. It exits at the end of the block."""
    command = command or [stand_in_program()]
    argv = [TASK, "run", "default", *project.flags, *options, "--", *command]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(argv, cwd=project.root, stderr=errors, text=True, **pipes) as process:
            agent = StandIn(process)
            if ready := process.stdout.readline() == "ready\n":
                if greets:
                    agent.hook("SessionStart", source="startup")
                yield agent
        errors.seek(0)
        agent.said = errors.read()
    assert ready and process.returncode <= 0, agent.said


def listed(project, name="default"):
    """Each step as its turn, its title and its paths."""
    steps = project.task(name).timeline().steps
    return [(step.turn, step.title, [file.path for file in step.files]) for step in steps]
