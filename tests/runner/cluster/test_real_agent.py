"""A real agent on a worker, with the worker's key. All of it runs beside the scripted model."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.agents_real import KEY, PORT, RealAgent, _headless
from support.cluster import Cluster
from support.levels import OVERLAY, need_level
from support.project import TASK, Project
from support.scripted_model import SENT, WRITTEN


@pytest.mark.slow
def test_its_steps_reply_and_tokens_come_back(tmp_path):
    project = Project(tmp_path / "shop", need_level(OVERLAY)).write({"cart.py": "one\n"})
    agent = RealAgent("claude", project, tmp_path)
    scene = ["env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable, __file__]
    agent.run(scene, ["shell", "touch first"], ["shell", "touch second"], ["say", "Done."])
    timeline = project.task("t-1").timeline()
    (turn,) = timeline.turns
    assert (turn.title, turn.reply, len(timeline.steps)) == ("begin", "Done.", 2), agent.output
    assert (turn.tokens, agent.keys) == (3 * (SENT + WRITTEN), {KEY})
    assert project.changes("t-1") == {"first": "created", "second": "created"}


if __name__ == "__main__":
    users = ("HOME", "COWTASK_HOME", "PATH")
    for_worker = {name: value for name, value in os.environ.items() if name not in users}
    with Cluster(Path(tempfile.mkdtemp()), Path.cwd()) as cluster:
        cluster.add_worker(env=for_worker)
        words = ["try", "t", "-n", "1", "--on", cluster.address, "--timeout", "150"]
        words += ["--net", "listed", "--allow-host", f"localhost:{PORT}"]
        command = [TASK, *words, "--", "claude", *_headless("claude", "begin", ())]
        subprocess.run(command, env={name: os.environ[name] for name in users}, check=True)
