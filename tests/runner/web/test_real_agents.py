"""The page on turns of the real agents, against a scripted model."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from support.agents_real import KEY, PORT, RealAgent, slow
from support.levels import OVERLAY, need_level
from support.pages import press
from support.terminals import terminals

# The first use of an agent installs it.
pytestmark = [pytest.mark.timeout(1200), pytest.mark.slow]

CART = "def total():\n    return 1\n"
HOOKED = ["claude", "codex", *(pytest.param(name, marks=slow) for name in ("gemini", "opencode"))]


@pytest.fixture
def start(project, tmp_path):
    project.write({"cart.py": CART, ".gitignore": ".aider*\n"}).level = need_level(OVERLAY)
    return lambda name: RealAgent(name, project, tmp_path)


def leave_note(page, text, answer):
    press(page, "Ask for changes")
    page.get_by_role("dialog").get_by_label("Note").fill(text)
    press(page.get_by_role("dialog"), answer)
    expect(page.locator(".notes")).to_contain_text(text)


@pytest.mark.parametrize("name", HOOKED)
def test_a_turn_shows_reported_files_and_a_note_reaches_the_next(name, project, start, serve, page):
    agent = start(name)
    edit = ["edit", str(project.root / "cart.py"), "    return 1", "    return 10"]
    agent.prompt("raise-the-total", edit, ["shell", "echo made > made.txt"], ["say", "Raised."])
    page.goto(serve())
    expect(page.locator(".about")).to_contain_text(f"{name} in 1 turn")
    expect(page.locator(".last-reply")).to_contain_text("Raised.")
    page.get_by_role("link", name="Timeline").click()
    for group, path in (("Reported", "cart.py"), ("Detected", "made.txt")):
        expect(page.locator(".group", has_text=group).locator(".path")).to_have_text([path])

    leave_note(page, "Never mind this", "Queue note")
    leave_note(page, "Round half up", "Queue note")
    press(page, "Withdraw note 1")
    press(page.get_by_role("dialog"), "Withdraw")
    expect(page.locator(".notes summary")).to_have_text("1 note for the agent's next prompt")
    resume = shlex.split(page.locator(".notes .command code").inner_text())
    received = agent.prompt("go-on", ["say", "Rounded."], resume=resume[5:])
    assert "the user asked for changes: Round half up" in received
    assert "Never mind" not in received
    expect(page.locator(".last-reply")).to_contain_text("Rounded.")
    expect(page.locator(".notes")).to_have_count(0)


@slow
def test_aider_gets_a_note_only_from_the_file_as_the_page_says(start, serve, page):
    agent = start("aider")
    agent.prompt("raise-the-total", ["edit", "cart.py", "    return 1", "    return 10"])
    page.goto(serve())
    leave_note(page, "Round half up", "Save note")
    expect(page.locator(".notes")).to_contain_text("will not be told")
    reading = ["sh", "-c", 'aider --read "$COWTASK_NOTES" "$@"']
    assert "Round half up" in agent.prompt("go-on", through=reading)
    expect(page.locator(".notes")).to_have_count(0)


def test_calls_that_overlap_share_a_step(start, serve, page):
    def meeting(own, other):
        wait = f"for n in $(seq 600); do test -e /tmp/{other} && break; sleep 0.05; done"
        return f"touch /tmp/{own}; {wait}; test -e /tmp/{other} && echo x > {own}.txt"

    start("codex").prompt("both", ["together", meeting("a", "b"), meeting("b", "a")], ["say", "Ok"])
    page.goto(serve())
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".step .path")).to_have_count(2)
    expect(page.locator(".step").first).to_contain_text("several calls at once")


def test_a_turn_that_esc_interrupted_can_be_committed(project, start, scratch_home, serve, page):
    agent, dialog = start("claude"), page.get_by_role("dialog")
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(project.root): {"hasTrustDialogAccepted": True}},
    }
    (scratch_home / ".claude.json").write_text(json.dumps(answers))
    script = ["shell", "echo half > half.txt; tail -f half.txt"]
    with terminals(project.root, agent.env, agent.beside_a_model(script)) as tmux:
        try:
            terminal, network = tmux.open(110, 35), f"--net listed --allow-host localhost:{PORT}"
            terminal.enter(f"task run default {network} -- claude --permission-mode default make")
            terminal.shows("Do you want to proceed?")
            page.goto(serve())
            expect(page.locator(".standing")).to_have_text("Waiting for your answer")
            terminal.press("Enter")
            expect(page.locator("ins")).to_have_text("half")
            terminal.press("Escape")
            terminal.shows("Interrupted")

            # Claude Code tells no hook of this, so the turn stays open.
            press(page, "Commit all")
            expect(dialog).to_contain_text("Go on only if it was interrupted")
            press(dialog, "Commit anyway")
            expect(page.get_by_role("status")).to_contain_text("Committed 1 change")
            assert project.read("half.txt") == "half\n"
        finally:
            project.cli("stop")
