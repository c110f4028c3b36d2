"""What the user does from another terminal, while an agent's sandbox runs."""

import pytest

from cowtask.runner.state import notes
from support.agents import listed, stand_in, wait_until

WRITERS = (
    ["commit"],
    ["undo", "--step", "1"],
    ["back", "--step", "0"],
    ["rollback"],
    ["sync"],
)


@pytest.mark.ordinary
def test_a_waiting_agent_sees_each_result_and_is_told(each_level):
    project = each_level.write({"a": "old\n", "mine": "old\n"})
    task = project.task()
    with stand_in(project) as agent:
        assert not agent.turn("one", "echo new > a", "echo b > b")

        task.undo(step=1)
        assert agent.sh("cat a b") == "old\nb\n"
        task.redo()
        assert agent.sh("cat a") == "new\n"
        task.back(1)
        assert agent.sh("ls") == "a\nmine\n"
        told = agent.turn("two", "echo c > c")
        assert "\n" not in told
        assert "undid step 1 (a); the user restored step 1 (a); the user put the files back" in told

        task.commit(only=["a"])
        assert project.read("a") == "new\n"
        project.write({"mine": "edited\n"})
        task.sync()
        assert agent.sh("cat mine") == "edited\n"
        task.rollback()
        assert agent.sh("ls") == "a\nmine\n"
        told = agent.turn("three")
        assert "committed a" in told
        assert "mine" in told
        assert "discarded the changes to c" in told
        assert "undid" not in told

        task.redo()
        assert agent.sh("cat c") == "c\n"
        task.undo(checkpoint=1)
        assert agent.sh("cat a") == project.read("a") == "old\n"
    assert project.changes() == {"c": "created"}
    # Nothing that the user did was taken for the agent's, or for nobody's.
    assert "outside" not in {step.kind for step in task.timeline().steps}


def test_an_interrupted_turn_refuses_writers_until_forced(each_shadow):
    project = each_shadow
    with stand_in(project) as agent:
        agent.turn("one", "echo a > a", "echo b > b")
        project.task().undo(step=2)
        agent.prompt("two")
        agent.begin("Write", file_path="c")
        agent.sh("echo c > c")
        for command in (*WRITERS, ["redo"]):
            assert "--force" in project.cli(*command, code=5).stderr
        assert project.snapshot() == {}
        project.cli("undo", "--step", "1", "--force")
        project.cli("commit", "--force")
        assert list(project.snapshot()) == ["c"]
        assert "committed c" in agent.turn("three")
        project.cli("sync")
    assert (2, "Write: c", ["c"]) in listed(project)


def test_a_joined_shell_is_tied_to_no_turn(each_level):
    with stand_in(each_level) as agent:
        agent.turn("one", "touch a")
        each_level.cli("shell", *each_level.flags, "-m", "by hand", input="rm a; touch b\n")
        assert agent.sh("ls") == "b\n"
        agent.turn("two", "touch c")
    assert [(turn, title) for turn, title, _ in listed(each_level)] == [
        (1, "Bash: touch a"),
        (None, "by hand"),
        (2, "Bash: touch c"),
    ]


def test_the_call_of_a_killed_run_keeps_its_changes(project):
    with stand_in(project) as agent:
        agent.prompt("one")
        agent.begin("Write", file_path="a")
        agent.sh("touch a")
        agent.process.kill()
    wait_until(lambda: not project.task().status().running)
    project.sh("touch b", title="later")
    assert listed(project) == [(1, "Write: a", ["a"]), (2, "later", ["b"])]


def test_notes_are_one_bounded_line_and_none_is_lost(project):
    project.sh("true")
    with project.workspace._workspace.open() as state:
        for number in range(300):
            notes.tell(
                state.ledger,
                1,
                f"the user edited note {number} on a\nname\x1b with " + "words " * 10,
            )
        lines = list(iter(lambda: notes.take(state.ledger, 1), None))
    assert len(lines) > 1
    assert all(len(line) < 10_000 and line.isprintable() for line in lines)
    assert all(f"note {number} on" in " ".join(lines) for number in range(300))
