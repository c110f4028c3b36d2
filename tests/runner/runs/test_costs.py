"""What each turn has cost, and the budget."""

import json
import shlex

import pytest

from cowtask.runner import SandboxOptions
from support.agents import stand_in, stand_in_program
from support.boxes import long_sleep
from support.limits import hog, python, run

SPIN = python("import time\nwhile time.process_time() < 0.3: pass")


def answer(name, tokens):
    usage = {"input_tokens": tokens - 30, "cache_read_input_tokens": 20, "output_tokens": 10}
    return {"type": "assistant", "message": {"id": name, "usage": usage}}


def written(*lines):
    return f"printf '%s\\n' {shlex.join(map(json.dumps, lines))} >> /tmp/first.jsonl"


def serve(project):
    readable = SandboxOptions(read=[stand_in_program()])
    project.task().run_detached(["sleep", long_sleep()], sandbox=readable)


def turns(project):
    return project.task().timeline().turns


def test_a_turn_has_the_time_and_the_memory_of_all_its_processes(project):
    project.sh(f"{SPIN} & {SPIN}; wait; {hog(40, then='pass')}")
    project.sh("true")
    large, small = turns(project)
    assert large.cpu_seconds >= 0.6 > small.cpu_seconds
    assert large.peak_memory_bytes >= 40 << 20 > small.peak_memory_bytes
    assert (large.tokens, large.price) == (None, None)


@pytest.mark.parametrize("joins", [False, True], ids=["alone", "joined"])
def test_each_prompt_is_charged_its_own(project, joins):
    told = {"transcript_path": "/tmp/first.jsonl"}
    if joins:
        serve(project)
    try:
        with stand_in(project, greets=False) as agent:
            agent.sh(written(answer("earlier", 5000), {"type": "cost-state", "totalCostUSD": 1}))
            agent.hook("SessionStart", **told)
            agent.prompt("heavy", **told)
            agent.sh(f"{SPIN}; {SPIN}; {written(answer('a', 100), answer('a', 300))}")
            agent.stop(**told)
            agent.prompt("light", **told)
            agent.stop(**told)
            # As the real one does, it writes its last answer down after the hook.
            agent.sh(written(answer("b", 100)))
            agent.hook("SessionEnd", **told)
            agent.sh(written({"type": "cost-state", "totalCostUSD": 3}))
    finally:
        project.task().stop()
    heavy, light = [turn for turn in turns(project) if turn.agent]
    assert heavy.cpu_seconds >= 0.55 > light.cpu_seconds
    assert light.peak_memory_bytes
    assert (heavy.tokens, heavy.cached_tokens, heavy.output_tokens) == (300, 20, 10)
    assert (light.tokens, heavy.price, light.price) == (100, 1.5, 0.5)
    if not joins:
        shown = project.cli("steps").stdout
        assert all(word in shown for word in ("processor", "peak memory", "300 tokens", "$1.50"))


@pytest.mark.parametrize("joins", [False, True], ids=["alone", "joined"])
def test_the_budget_ends_a_run_after_the_step_that_passes_it(project, joins):
    told = {"transcript_path": "/tmp/first.jsonl"}
    orders = [{"hook_event_name": "UserPromptSubmit", "prompt": "go"} | told]
    for name in "abcd":
        call = {"tool_name": "Bash", "tool_use_id": name} | told
        orders += [{"sh": written(answer(name, 100))}, {"hook_event_name": "PreToolUse"} | call]
        orders += [{"sh": f"touch {name}"}, {"hook_event_name": "PostToolUse"} | call]
    if joins:
        serve(project)
    try:
        typed = "".join(f"{json.dumps(order)}\n" for order in orders)
        ran = project.cli("run", "--budget", "200", "--", stand_in_program(), input=typed, code=124)
        assert project.task().status().running == joins
    finally:
        project.task().stop()
    assert "passed its budget of 200 tokens" in ran.stderr
    assert sorted(project.changes()) == ["a", "b", "c"]
    assert turns(project)[-1].tokens == 300


def test_a_budget_that_cannot_hold_says_so(project):
    run(project, "true", budget=100)
    assert project.notices.messages.pop().startswith("sh reports no tokens, so --budget")
    project.configure("budget = 100")
    run(project, "true")
    assert not project.notices.messages
    with stand_in(project) as agent:
        agent.turn("go")
    assert "claude reported no tokens, so --budget did not hold" in agent.said
