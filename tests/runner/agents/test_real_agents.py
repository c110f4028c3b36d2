"""The real agents, through `task run`, against a scripted model."""

import shlex

import pytest

from support.agents_real import KEY, RealAgent, slow
from support.levels import LANDLOCK, OVERLAY, need_level
from support.project import Project, snapshot

# The first use of an agent installs it.
pytestmark = pytest.mark.timeout(1200)

CART = "def total():\n    return 1\n\n\ndef tax():\n    return 2\n"


def start(name, tmp_path, level=OVERLAY):
    project = Project(tmp_path / "shop", need_level(level)).write({"cart.py": CART})
    return project, RealAgent(name, project, tmp_path)


def files(step):
    return {file.path: file.reported for file in step.files}


@pytest.mark.parametrize(
    "name",
    ["claude", "codex", pytest.param("gemini", marks=slow), pytest.param("opencode", marks=slow)],
)
def test_turns_steps_undo_and_the_note(name, tmp_path, scratch_home):
    project, agent = start(name, tmp_path)
    before = project.snapshot(), snapshot(scratch_home)
    cart = str(project.root / "cart.py")

    agent.prompt(
        "raise-the-total",
        ["edit", cart, "    return 1", "    return 10"],
        ["shell", "ls"],
        ["shell", "echo made > made.txt"],
        ["shell", "echo half > half.txt; exit 3"],
        ["say", f"Raised it with {KEY}."],
    )
    timeline = project.task().timeline()
    (turn,) = timeline.turns
    assert (turn.title, turn.agent) == ("raise-the-total", name), agent.output
    assert turn.reply == "Raised it with [secret]."
    assert turn.seconds > 0
    assert [files(step) for step in timeline.steps] == [
        {"cart.py": True},
        {"made.txt": False},
        {"half.txt": False},
    ]
    assert [(step.turn, step.overlapping) for step in timeline.steps] == [(1, False)] * 3
    assert timeline.steps[0].title.endswith(": cart.py")
    assert timeline.steps[2].title.endswith(": echo half > half.txt; exit 3")
    assert "no hook" not in agent.output

    words = shlex.split(turn.resume)
    assert words[:5] == ["task", "run", "default", "--", name]
    edit = ["edit", cart, "    return 2", "    return 20"]
    received = agent.prompt("raise-the-tax", edit, ["say", "Done."], resume=words[5:])
    assert "raise-the-total" in received
    assert "cowtask: since" not in received

    project.cli("undo", "--turn", "1")
    assert project.changes() == {"cart.py": "modified"}
    assert project.in_copy("cart.py") == CART.replace("2", "20")

    received = agent.prompt("what-now", ["say", "Noted."], resume=words[5:])
    assert "the user undid turn 1 (cart.py, half.txt, made.txt)" in received
    assert [(turn.title, turn.reply) for turn in project.task().timeline().turns[1:]] == [
        ("raise-the-tax", "Done."),
        ("what-now", "Noted."),
    ]
    assert (project.snapshot(), snapshot(scratch_home)) == before


def test_claude_under_landlock_and_from_a_script(tmp_path):
    project, agent = start("claude", tmp_path, LANDLOCK)
    agent.prompt(
        "raise-the-total",
        ["edit", "cart.py", "    return 1", "    return 10"],
        ["say", "Done."],
        through=["sh", "-c", 'echo a > first; claude "$@"; echo z > last'],
    )
    timeline = project.task().timeline()
    assert [turn.agent for turn in timeline.turns] == [None, "claude", None]
    assert [(step.turn, files(step)) for step in timeline.steps] == [
        (1, {"first": False}),
        (2, {"cart.py": True}),
        (3, {"last": False}),
    ]


def test_codex_without_mounts_is_one_turn_and_says_so(tmp_path):
    project, agent = start("codex", tmp_path, LANDLOCK)
    agent.prompt("make-it", ["shell", "echo made > made.txt"], ["say", "Done."])
    assert "codex gets no hooks" in agent.output
    timeline = project.task().timeline()
    assert [turn.resume for turn in timeline.turns] == ["task run default -- codex resume --last"]
    assert [(step.turn, files(step)) for step in timeline.steps] == [(1, {"made.txt": False})]


@slow
def test_aider_has_a_turn_for_each_run(tmp_path):
    project, agent = start("aider", tmp_path)
    project.write({".gitignore": ".aider*\n"})
    agent.prompt("raise-the-total", ["edit", "cart.py", "    return 1", "    return 10"])
    (turn,) = project.task().timeline().turns
    assert turn.agent == "aider"
    edit = ["edit", "cart.py", "    return 2", "    return 20"]
    received = agent.prompt("raise-the-tax", edit, resume=shlex.split(turn.resume)[5:])
    assert "raise-the-total" in received
    project.cli("undo", "--turn", "1")
    assert project.in_copy("cart.py") == CART.replace("2", "20")
