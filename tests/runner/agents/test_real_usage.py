"""What the real agents report of a scripted model's answers, and the budget."""

import json
import shlex
from pathlib import Path

import pytest

from support.agents_real import RealAgent, _headless
from support.levels import OVERLAY, need_level
from support.project import Project
from support.scripted_model import CACHED, SENT, WRITTEN

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

ANSWER = SENT + WRITTEN
WITH_HOOKS = ("claude", "codex", "gemini", "opencode")


def start(name, tmp_path):
    project = Project(tmp_path / "shop", need_level(OVERLAY)).write({"cart.py": "one\n"})
    return project, RealAgent(name, project, tmp_path)


def with_budget(agent, budget, *script, resume=()):
    command = [*agent.task("run"), "--budget", str(budget), "--", agent.name]
    agent.run([*command, *_headless(agent.name, "go-on", resume)], *script, check=False)


@pytest.mark.parametrize("name", WITH_HOOKS)
def test_a_resumed_session_is_charged_and_ended_for_its_own_tokens(name, tmp_path):
    project, agent = start(name, tmp_path)
    agent.prompt("begin", ["shell", "touch first"], ["say", "Done."])
    (first,) = project.task().timeline().turns
    used = (first.tokens, first.cached_tokens, first.output_tokens)
    assert used == (2 * ANSWER, 2 * CACHED, 2 * WRITTEN), agent.output
    assert bool(first.price) == (name in ("claude", "opencode"))
    assert first.cpu_seconds > 0.1 and first.peak_memory_bytes > 20 << 20

    resume = shlex.split(first.resume)[5:]
    agent.prompt("again", ["say", "Done."], resume=resume)
    again = project.task().timeline().turns[1]
    assert (again.tokens, again.price) == (ANSWER, first.price and pytest.approx(first.price / 2))

    script = [["shell", f"sleep 0.5; touch {file}"] for file in "abcde"]
    with_budget(agent, ANSWER * 3 // 2, *script, resume=resume)
    run = project.task().latest_run()
    assert (run.limit, run.exit_code) == ("budget", 124), agent.output
    assert sorted(project.changes()) == ["a", "b", "first"]
    assert project.task().timeline().turns[2].tokens == 2 * ANSWER


def test_aider(tmp_path):
    project, agent = start("aider", tmp_path)
    facts = Path.home() / ".aider.model.metadata.json"
    prices = {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-5}
    models = json.loads(facts.read_text())
    facts.write_text(json.dumps({name: model | prices for name, model in models.items()}))
    with_budget(agent, ANSWER - 1, ["edit", "cart.py", "one", "two"])
    assert project.task().latest_run().limit == "budget", agent.output
    assert project.in_copy("cart.py") == "two\n"
    (turn,) = project.task().timeline().turns
    assert (turn.tokens, turn.output_tokens) == (ANSWER, WRITTEN)
    assert turn.price
    assert not list(project.state.glob("tasks/*/home/files/.aider-*"))
